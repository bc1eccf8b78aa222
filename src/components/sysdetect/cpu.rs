//! The CPUs, which count as one device.

use std::ffi::CString;

use super::inventory::{Inventory, Value};
use crate::abi::*;
use crate::error::Result;
use crate::machine::{self, info, topology};

pub fn detect_devices() -> Result<Inventory> {
    let (hardware, nodes) = (info::try_get_hardware()?, topology::read_nodes(machine::get_root())?);
    let mut cpu = Inventory::with_device_count(1);
    cpu.vendor_id = hardware.vendor;
    cpu.vendor = CString::new(text::to_vec(&hardware.vendor_string)).unwrap_or_default();
    cpu.push_value(PAPI_DEV_ATTR__CPU_CHAR_NAME, Value::from_text(text::to_vec(&hardware.model_string)));
    for (attribute, number) in [
        (PAPI_DEV_ATTR__CPU_UINT_FAMILY, hardware.cpuid_family),
        (PAPI_DEV_ATTR__CPU_UINT_MODEL, hardware.cpuid_model),
        (PAPI_DEV_ATTR__CPU_UINT_STEPPING, hardware.cpuid_stepping),
        (PAPI_DEV_ATTR__CPU_UINT_SOCKET_COUNT, hardware.sockets),
        (PAPI_DEV_ATTR__CPU_UINT_CORE_COUNT, hardware.cores),
    ] {
        cpu.push_value(attribute, Value::from_number(number));
    }
    add_caches(&mut cpu, &hardware.mem_hierarchy);
    add_nodes(&mut cpu, &nodes);
    Ok(cpu)
}

/// Programs interpret a size of 0 as an absent cache.
fn add_caches(cpu: &mut Inventory, hierarchy: &PAPI_mh_info_t) {
    let caches =
        [(0, PAPI_MH_TYPE_INST), (0, PAPI_MH_TYPE_DATA), (1, PAPI_MH_TYPE_DATA), (2, PAPI_MH_TYPE_DATA)];
    // Each property has four consecutive attributes, in the order of `caches`. A unified cache has both bits.
    for (offset, (level, type_bit)) in (0..).zip(caches) {
        let mut candidates = hierarchy.level[level].cache.into_iter();
        let cache = candidates.find(|cache| cache.r#type & type_bit != 0).unwrap_or_else(Zeroed::zeroed);
        for (first_attribute, number) in [
            (PAPI_DEV_ATTR__CPU_UINT_L1I_CACHE_SIZE, cache.size),
            (PAPI_DEV_ATTR__CPU_UINT_L1I_CACHE_LINE_SIZE, cache.line_size),
            (PAPI_DEV_ATTR__CPU_UINT_L1I_CACHE_LINE_COUNT, cache.num_lines),
            (PAPI_DEV_ATTR__CPU_UINT_L1I_CACHE_ASSOC, cache.associativity),
        ] {
            cpu.push_value(first_attribute + offset, Value::from_number(number));
        }
    }
}

/// Programs index arrays with these ids, so they are consecutive indices: the kernel's ids have gaps.
fn add_nodes(cpu: &mut Inventory, nodes: &[topology::Node]) {
    let mut threads = Vec::new();
    for (node_index, node) in nodes.iter().enumerate() {
        cpu.push_value(PAPI_DEV_ATTR__CPU_UINT_NUMA_MEM_SIZE, Value::from_number(node.memory_kib >> 10));
        cpu.push_value(PAPI_DEV_ATTR__CPU_UINT_THR_PER_NUMA, Value::from_number(node.cpus.len()));
        threads.extend(node.cpus.iter().map(|&thread| (thread, node_index)));
    }
    cpu.push_value(PAPI_DEV_ATTR__CPU_UINT_NUMA_COUNT, Value::from_number(nodes.len()));
    cpu.push_value(PAPI_DEV_ATTR__CPU_UINT_THREAD_COUNT, Value::from_number(threads.len()));
    threads.sort();
    for (_, node) in threads {
        cpu.push_value(PAPI_DEV_ATTR__CPU_UINT_THR_NUMA_AFFINITY, Value::from_number(node));
    }
}
