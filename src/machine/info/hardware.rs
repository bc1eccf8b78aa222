//! `PAPI_hw_info_t`.

use std::ffi::{c_int, c_short};
use std::path::Path;

use once_cell::race::OnceBox;

use crate::abi::*;
use crate::error::Result;
use crate::machine::caches::{self, Associativity, Cache, CacheType};
use crate::machine::cpuinfo::{CpuIdentity, Cpuid, Cpuinfo};
use crate::machine::tlbs::{self, Tlb};
use crate::machine::topology::{self, Topology};
use crate::machine::{clock_rate, cpus, files, hypervisor};
use crate::sys::arch::read_cpuid;
use crate::sys::stack::with_sufficient_stack;
use crate::sys::transient;

static HARDWARE: OnceBox<PAPI_hw_info_t> = OnceBox::new();

/// The result of [`try_get_hardware`], if it has succeeded.
#[inline]
pub fn get_cached_hardware() -> Option<&'static PAPI_hw_info_t> {
    HARDWARE.get()
}

/// Describes the machine at the first call. Fails, and caches nothing, after a transient failure.
///
/// Where `/proc` or `/sys` cannot be read, the vendor is unknown, there are no caches, and the
/// CPUs that the process may use count as the cores of one socket.
pub fn try_get_hardware() -> Result<&'static PAPI_hw_info_t> {
    HARDWARE.get_or_try_init(|| transient::run_with_failure_check(describe_host))
}

/// Like [`try_get_hardware`], but returns a partial description if no descriptor is available.
pub fn get_hardware() -> &'static PAPI_hw_info_t {
    try_get_hardware().unwrap_or_else(|_| Box::leak(describe_host()))
}

fn describe_host() -> Box<PAPI_hw_info_t> {
    // The first query caches the clock rate, so skip it while no descriptor is available.
    let max_mhz = transient::check_descriptor_available().map_or(0, |()| clock_rate::get_max_mhz());
    with_sufficient_stack(|| {
        Box::new(describe_hardware(
            files::get_root(),
            Cpuinfo::get_cached_cpu_info().ok(),
            &read_cpuid,
            max_mhz,
        ))
    })
}

fn describe_hardware(root: &Path, cpuinfo: Option<&Cpuinfo>, cpuid: Cpuid, max_mhz: u32) -> PAPI_hw_info_t {
    let mut info = PAPI_hw_info_t::zeroed();
    let topology = Topology::from_root(root).ok();
    set_counts(&mut info, root, topology.as_ref());

    info.cpu_max_mhz = saturate_to_int(max_mhz);
    info.cpu_min_mhz = saturate_to_int(clock_rate::read_min_mhz(root).unwrap_or(max_mhz));
    info.clock_mhz = info.cpu_max_mhz;
    info.mhz = max_mhz as f32;

    for cache in caches::read_caches(root, topology.map_or(0, |topology| topology.cpus[0])) {
        add_cache(&mut info.mem_hierarchy, &cache);
    }
    if let Some(cpuinfo) = cpuinfo {
        set_identity(&mut info, &cpuinfo.identity);
        for tlb in tlbs::read_tlbs(&cpuinfo.identity, cpuid) {
            add_tlb(&mut info.mem_hierarchy, &tlb);
        }
        if let Some(vendor) = hypervisor::detect_vendor(root, cpuinfo, cpuid) {
            info.virtualized = 1;
            text::copy_truncated_text(&mut info.virtual_vendor_string, vendor);
        }
    }
    info
}

fn saturate_to_int(number: impl TryInto<c_int>) -> c_int {
    number.try_into().unwrap_or(c_int::MAX)
}

fn set_counts(info: &mut PAPI_hw_info_t, root: &Path, topology: Option<&Topology>) {
    let count_usable_cpus =
        || std::thread::available_parallelism().map_or(1, |count| saturate_to_int(count.get()));
    // Programs iterate over the CPU ids below this, so it includes offline CPUs.
    info.totalcpus = cpus::read_id_limit(root).map_or_else(|_| count_usable_cpus(), saturate_to_int);
    info.sockets = topology.map_or(1, |topology| saturate_to_int(topology.sockets.len()));
    info.cores =
        topology.map_or(info.totalcpus, |topology| saturate_to_int(topology.count_cores_per_socket()));
    info.threads = topology.map_or(1, |topology| saturate_to_int(topology.count_threads_per_core()));
    let nodes = topology::read_node_ids(root).ok().flatten();
    info.nnodes = nodes.map_or(1, |ids| saturate_to_int(ids.len()).max(1));
    info.ncpu = (info.totalcpus / info.nnodes).max(1);
}

/// PAPI's id and name of the processor's vendor.
pub fn get_vendor(identity: &CpuIdentity) -> (c_int, &str) {
    match identity {
        CpuIdentity::X86 { vendor, .. } => match vendor.as_str() {
            name @ "GenuineIntel" => (PAPI_VENDOR_INTEL, name),
            name @ "AuthenticAMD" => (PAPI_VENDOR_AMD, name),
            name => (PAPI_VENDOR_UNKNOWN, name),
        },
        CpuIdentity::Arm { implementer, .. } => {
            let id = saturate_to_int(*implementer);
            let name = match id {
                PAPI_VENDOR_ARM_ARM => "ARM_ARM",
                PAPI_VENDOR_ARM_BROADCOM => "ARM_BROADCOM",
                PAPI_VENDOR_ARM_CAVIUM => "ARM_CAVIUM",
                PAPI_VENDOR_ARM_FUJITSU => "ARM_FUJITSU",
                PAPI_VENDOR_ARM_HISILICON => "ARM_HISILICON",
                PAPI_VENDOR_ARM_APM => "ARM_APM",
                PAPI_VENDOR_ARM_QUALCOMM => "ARM_QUALCOMM",
                _ => "ARM_UNKNOWN",
            };
            (id, name)
        }
    }
}

fn set_identity(info: &mut PAPI_hw_info_t, identity: &CpuIdentity) {
    let (vendor_id, vendor_name) = get_vendor(identity);
    info.vendor = vendor_id;
    text::copy_truncated_text(&mut info.vendor_string, vendor_name);
    text::copy_truncated_text(&mut info.model_string, identity.get_name());
    let (cpuid, model, revision) = match *identity {
        CpuIdentity::X86 { family, model, stepping, .. } => ([family, model, stepping], model, stepping),
        // PAPI repeats the revision in `model`.
        CpuIdentity::Arm { architecture, part, variant, revision, .. } => {
            ([architecture, part, variant], revision, revision)
        }
    };
    [info.cpuid_family, info.cpuid_model, info.cpuid_stepping] = cpuid.map(saturate_to_int);
    info.model = saturate_to_int(model);
    info.revision = revision as f32;
}

/// The entry for `level`, counted from 1, or `None` if the struct has too few.
fn get_level_mut(hierarchy: &mut PAPI_mh_info_t, level: u32) -> Option<&mut PAPI_mh_level_t> {
    let entry = hierarchy.level.get_mut(level.checked_sub(1)? as usize)?;
    hierarchy.levels = hierarchy.levels.max(saturate_to_int(level));
    Some(entry)
}

fn add_cache(hierarchy: &mut PAPI_mh_info_t, cache: &Cache) -> Option<()> {
    let mut slots = get_level_mut(hierarchy, cache.level)?.cache.iter_mut();
    let write_policy = if cache.is_write_back { PAPI_MH_TYPE_WB } else { PAPI_MH_TYPE_WT };
    let allocation = match (cache.allocates_on_read, cache.allocates_on_write) {
        (true, true) => PAPI_MH_TYPE_RW_ALLOC,
        (true, false) => PAPI_MH_TYPE_RD_ALLOC,
        (false, true) => PAPI_MH_TYPE_WR_ALLOC,
        (false, false) => 0,
    };
    *slots.find(|slot| slot.r#type == PAPI_MH_TYPE_EMPTY)? = PAPI_mh_cache_info_t {
        r#type: to_type_bits(cache.cache_type) | write_policy | allocation,
        size: cache.size.map_or(0, saturate_to_int),
        line_size: cache.line_size.map_or(0, saturate_to_int),
        num_lines: cache.get_line_count().map_or(0, saturate_to_int),
        associativity: cache.associativity.map_or(0, to_papi_associativity),
    };
    Some(())
}

fn add_tlb(hierarchy: &mut PAPI_mh_info_t, tlb: &Tlb) -> Option<()> {
    let mut slots = get_level_mut(hierarchy, tlb.level)?.tlb.iter_mut();
    *slots.find(|slot| slot.r#type == PAPI_MH_TYPE_EMPTY)? = PAPI_mh_tlb_info_t {
        r#type: to_type_bits(tlb.cache_type),
        num_entries: saturate_to_int(tlb.entry_count),
        page_size: saturate_to_int(tlb.page_size),
        associativity: to_papi_associativity(tlb.associativity),
    };
    Some(())
}

fn to_type_bits(cache_type: CacheType) -> c_int {
    match cache_type {
        CacheType::Instruction => PAPI_MH_TYPE_INST,
        CacheType::Data => PAPI_MH_TYPE_DATA,
        CacheType::Unified => PAPI_MH_TYPE_UNIFIED,
    }
}

fn to_papi_associativity(ways: Associativity) -> c_int {
    match ways {
        Associativity::Ways(ways) => saturate_to_int(ways),
        Associativity::Full => c_short::MAX.into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::machine::fixtures::{ARM_CPUINFO, RootFixture, X86_CPUINFO};

    fn describe_fixture(fixture: &RootFixture) -> PAPI_hw_info_t {
        let cpuid = |_, _| [0x0301, 0, 0, 0];
        describe_hardware(
            fixture.get_root(),
            Cpuinfo::from_root(fixture.get_root()).ok().as_ref(),
            &cpuid,
            3000,
        )
    }

    fn get_counts(info: &PAPI_hw_info_t) -> [c_int; 6] {
        [info.totalcpus, info.sockets, info.cores, info.threads, info.nnodes, info.ncpu]
    }

    #[test]
    fn describes_two_socket_xeon_with_first_cpu_offline() {
        let fixture = RootFixture::with_cpus(
            "0-7",
            "1-7",
            &[&[4], &[1, 5], &[2, 6], &[3, 7]],
            &[&[1, 4, 5], &[2, 3, 6, 7]],
        );
        fixture
            .write_file("proc/cpuinfo", X86_CPUINFO)
            .write_system_attribute("node/online", "0-1")
            .write_system_attribute("cpu/cpu0/cpufreq/cpuinfo_min_freq", "800000")
            .add_cache(1, 0, "level=1 type=Data size=32K")
            .add_cache(1, 1, "level=1 type=Instruction size=32K")
            .add_cache(
                1,
                2,
                "level=2 type=Unified size=1024K coherency_line_size=64 ways_of_associativity=16",
            );
        let info = describe_fixture(&fixture);
        assert_eq!(get_counts(&info), [8, 2, 2, 2, 2, 4]);
        assert_eq!((info.vendor, info.model, info.revision), (PAPI_VENDOR_INTEL, 85, 4.0));
        assert_eq!((info.cpu_min_mhz, info.cpu_max_mhz, info.virtualized), (800, 3000, 0));

        let [l1, l2, ..] = info.mem_hierarchy.level;
        assert_eq!(info.mem_hierarchy.levels, 2);
        assert_eq!(l1.cache.map(|cache| cache.r#type), [PAPI_MH_TYPE_DATA, PAPI_MH_TYPE_INST, 0, 0, 0, 0]);
        let (l2, tlb) = (l2.cache[0], l1.tlb[0]);
        assert_eq!([l2.size, l2.line_size, l2.num_lines, l2.associativity], [1 << 20, 64, 16384, 16]);
        assert_eq!([tlb.r#type, tlb.num_entries, tlb.page_size], [PAPI_MH_TYPE_DATA, 64, 4096]);
    }

    #[test]
    fn describes_arm_server_with_more_nodes_than_cpus() {
        let fixture = RootFixture::with_cpus("0-1", "0-1", &[&[0], &[1]], &[&[0, 1]]);
        fixture
            .write_file("proc/cpuinfo", ARM_CPUINFO)
            .write_system_attribute("node/online", "0-8")
            .add_cache(0, 0, "level=1 type=Data write_policy=WriteBack allocation_policy=ReadWriteAllocate")
            .add_cache(0, 1, "level=5 type=Unified");
        let info = describe_fixture(&fixture);
        assert_eq!(get_counts(&info), [2, 1, 2, 1, 9, 1]);
        assert_eq!((info.vendor, info.model, info.revision), (PAPI_VENDOR_ARM_ARM, 1, 1.0));
        assert_eq!([info.cpuid_family, info.cpuid_model, info.cpuid_stepping], [8, 0xd0c, 3]);
        assert_eq!(text::to_vec(&info.vendor_string), b"ARM_ARM");
        assert_eq!(text::to_vec(&info.model_string), b"Neoverse-N1");
        assert_eq!(info.mem_hierarchy.levels, 1);
        let l1 = info.mem_hierarchy.level[0].cache[0];
        assert_eq!(l1.r#type, PAPI_MH_TYPE_DATA | PAPI_MH_TYPE_WB | PAPI_MH_TYPE_RW_ALLOC);
    }

    #[test]
    fn reports_nonzero_counts_without_proc_and_sys() {
        let info = describe_fixture(&RootFixture::new());
        assert!(get_counts(&info).iter().all(|&count| count >= 1));
        assert_eq!((info.vendor, info.mem_hierarchy.levels), (PAPI_VENDOR_UNKNOWN, 0));
    }
}
