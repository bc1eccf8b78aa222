//! `papi_hardware_avail`

use std::ffi::c_int;
use std::io::Write;
use std::process::ExitCode;

use anyhow::Result;
use papi::internal::abi::*;
use papi::internal::components::sysdetect::{DeviceType, Inventory, Value};

use super::banner;
use crate::output::{Format, Highlight, Output, Table};

enum Attribute {
    Plain(c_int),
    Boolean(c_int),
    /// This attribute and the next two, for x, y and z.
    Axes(c_int),
    /// This attribute and the next, as the major and minor version.
    Version(c_int),
}
use Attribute::{Axes, Boolean, Plain, Version};

const CUDA_ATTRIBUTES: &[(&str, Attribute)] = &[
    ("UID", Plain(PAPI_DEV_ATTR__CUDA_ULONG_UID)),
    ("Name", Plain(PAPI_DEV_ATTR__CUDA_CHAR_DEVICE_NAME)),
    ("Warp size", Plain(PAPI_DEV_ATTR__CUDA_UINT_WARP_SIZE)),
    ("Max threads per block", Plain(PAPI_DEV_ATTR__CUDA_UINT_THR_PER_BLK)),
    ("Max blocks per multiprocessor", Plain(PAPI_DEV_ATTR__CUDA_UINT_BLK_PER_SM)),
    ("Max shared memory per block", Plain(PAPI_DEV_ATTR__CUDA_UINT_SHM_PER_BLK)),
    ("Max shared memory per multiprocessor", Plain(PAPI_DEV_ATTR__CUDA_UINT_SHM_PER_SM)),
    ("Max block dim", Axes(PAPI_DEV_ATTR__CUDA_UINT_BLK_DIM_X)),
    ("Max grid dim", Axes(PAPI_DEV_ATTR__CUDA_UINT_GRD_DIM_X)),
    ("Multiprocessor count", Plain(PAPI_DEV_ATTR__CUDA_UINT_SM_COUNT)),
    ("Multiple kernels per context", Boolean(PAPI_DEV_ATTR__CUDA_UINT_MULTI_KERNEL)),
    ("Can map host memory", Boolean(PAPI_DEV_ATTR__CUDA_UINT_MAP_HOST_MEM)),
    ("Can overlap compute and data transfer", Boolean(PAPI_DEV_ATTR__CUDA_UINT_MEMCPY_OVERLAP)),
    ("Has unified addressing", Boolean(PAPI_DEV_ATTR__CUDA_UINT_UNIFIED_ADDR)),
    ("Has managed memory", Boolean(PAPI_DEV_ATTR__CUDA_UINT_MANAGED_MEM)),
    ("Compute capability", Version(PAPI_DEV_ATTR__CUDA_UINT_COMP_CAP_MAJOR)),
];

const ROCM_ATTRIBUTES: &[(&str, Attribute)] = &[
    ("Name", Plain(PAPI_DEV_ATTR__ROCM_CHAR_DEVICE_NAME)),
    ("Wavefront size", Plain(PAPI_DEV_ATTR__ROCM_UINT_WAVEFRONT_SIZE)),
    ("SIMD per compute unit", Plain(PAPI_DEV_ATTR__ROCM_UINT_SIMD_PER_CU)),
    ("Max threads per workgroup", Plain(PAPI_DEV_ATTR__ROCM_UINT_WORKGROUP_SIZE)),
    ("Max waves per compute unit", Plain(PAPI_DEV_ATTR__ROCM_UINT_WAVE_PER_CU)),
    ("Max shared memory per workgroup", Plain(PAPI_DEV_ATTR__ROCM_UINT_SHM_PER_WG)),
    ("Max workgroup dim", Axes(PAPI_DEV_ATTR__ROCM_UINT_WG_DIM_X)),
    ("Max grid dim", Axes(PAPI_DEV_ATTR__ROCM_UINT_GRD_DIM_X)),
    ("Compute unit count", Plain(PAPI_DEV_ATTR__ROCM_UINT_CU_COUNT)),
    ("Compute capability", Version(PAPI_DEV_ATTR__ROCM_UINT_COMP_CAP_MAJOR)),
];

type Properties = Vec<(String, String)>;

fn get_number(inventory: &Inventory, attribute: c_int, id: u32) -> Option<u32> {
    match inventory.get_value(attribute, id.cast_signed()) {
        Ok(Value::Uint(number)) => Some(number),
        _ => None,
    }
}

fn format_attribute(inventory: &Inventory, attribute: c_int, id: u32) -> String {
    match inventory.get_value(attribute, id.cast_signed()) {
        Ok(Value::Uint(number)) => number.to_string(),
        Ok(Value::Ulong(number)) => number.to_string(),
        Ok(Value::Text(text)) => text.to_string_lossy().into_owned(),
        Ok(Value::Unknown) | Err(_) => "unknown".into(),
    }
}

fn list_gpu_properties(gpu: &Inventory, id: u32, layout: &[(&str, Attribute)]) -> Properties {
    let mut properties = Vec::new();
    let value = |attribute| format_attribute(gpu, attribute, id);
    for &(label, ref attribute_kind) in layout {
        match *attribute_kind {
            Plain(attribute) => properties.push((label.into(), value(attribute))),
            Boolean(attribute) => {
                let text = get_number(gpu, attribute, id).map(|flag| if flag == 0 { "no" } else { "yes" });
                properties.push((label.into(), text.unwrap_or("unknown").into()));
            }
            Axes(x) => properties.extend(
                ('x'..='z').zip(x..).map(|(axis, attribute)| (format!("{label} {axis}"), value(attribute))),
            ),
            Version(major) => {
                properties.push((label.into(), format!("{}.{}", value(major), value(major + 1))))
            }
        }
    }
    properties
}

fn list_cpu_properties(cpu: &Inventory) -> Properties {
    let get_value = |attribute| get_number(cpu, attribute, 0).unwrap_or(0);
    let [family, model, stepping] =
        [0, 1, 2].map(|offset| get_value(PAPI_DEV_ATTR__CPU_UINT_FAMILY + offset));
    let [sockets, nodes, cores, threads] =
        [0, 1, 2, 3].map(|offset| get_value(PAPI_DEV_ATTR__CPU_UINT_SOCKET_COUNT + offset));
    let cpuid = format!(
        "Family/Model/Stepping {family}/{model}/{stepping} {family:#04x}/{model:#04x}/{stepping:#04x}"
    );
    let mut properties: Properties = [
        ("Name", format_attribute(cpu, PAPI_DEV_ATTR__CPU_CHAR_NAME, 0)),
        ("CPUID", cpuid),
        ("Sockets", sockets.to_string()),
        ("Numa regions", nodes.to_string()),
        ("Cores per socket", cores.to_string()),
        ("Cores per NUMA region", (threads / nodes.max(1)).to_string()),
        ("SMT threads per core", (threads / (sockets * cores).max(1)).to_string()),
    ]
    .map(|(label, value)| (label.into(), value))
    .into();
    for (offset, name) in (0..).zip(["L1i", "L1d", "L2", "L3"]) {
        let [size, line_size, line_count, ways] = [
            PAPI_DEV_ATTR__CPU_UINT_L1I_CACHE_SIZE,
            PAPI_DEV_ATTR__CPU_UINT_L1I_CACHE_LINE_SIZE,
            PAPI_DEV_ATTR__CPU_UINT_L1I_CACHE_LINE_COUNT,
            PAPI_DEV_ATTR__CPU_UINT_L1I_CACHE_ASSOC,
        ]
        .map(|l1i_attribute| get_value(l1i_attribute + offset));
        let value = format!("Size/LineSize/Lines/Assoc {}KB/{line_size}B/{line_count}/{ways}", size >> 10);
        properties.extend((size > 0).then(|| (format!("{name} Cache"), value)));
    }
    for node in 0..nodes {
        let memory = format_attribute(cpu, PAPI_DEV_ATTR__CPU_UINT_NUMA_MEM_SIZE, node);
        let node_threads = (0..threads)
            .filter(|&id| get_number(cpu, PAPI_DEV_ATTR__CPU_UINT_THR_NUMA_AFFINITY, id) == Some(node));
        properties.push((format!("Numa Node {node} Memory"), format!("{memory}MB")));
        properties
            .push((format!("Numa Node {node} Threads"), node_threads.map(|id| format!("{id} ")).collect()));
    }
    properties
}

fn get_vendor(device_type: &DeviceType) -> String {
    device_type.vendor.unwrap_or(&device_type.get_inventory().vendor).to_string_lossy().into_owned()
}

fn iter_devices(device_type: &DeviceType) -> impl Iterator<Item = (u32, Properties)> {
    let inventory = device_type.get_inventory();
    (0..inventory.device_count as u32).map(move |id| match device_type.id {
        PAPI_DEV_TYPE_ID__CPU => (id, list_cpu_properties(inventory)),
        PAPI_DEV_TYPE_ID__CUDA => (id, list_gpu_properties(inventory, id, CUDA_ATTRIBUTES)),
        _ => (id, list_gpu_properties(inventory, id, ROCM_ATTRIBUTES)),
    })
}

pub fn run_hardware_avail(output: &mut Output) -> Result<ExitCode> {
    let device_types: Vec<&DeviceType> =
        std::iter::from_fn(|| DeviceType::get_next_device_type(PAPI_DEV_TYPE_ENUM__ALL)).collect();
    if output.format != Format::Table {
        output.write_table(&build_table(&device_types))?;
        return Ok(ExitCode::SUCCESS);
    }
    writeln!(output, "\n{:-<80}\nVendor           DevCount ", "Device Summary ")?;
    for device_type in &device_types {
        writeln!(output, "{:<18} ({})", get_vendor(device_type), device_type.get_inventory().device_count)?;
        let highlight = (device_type.get_inventory().device_count == 0).then_some(Highlight::Warning);
        output.write_hanging_line(
            " \\-> Status: ",
            highlight,
            &device_type.get_inventory().status.to_string_lossy(),
        )?;
        writeln!(output)?;
    }
    writeln!(output, "\n{:-<80}", "Device Information ")?;
    for device_type in device_types.iter().filter(|device_type| device_type.get_inventory().device_count > 0)
    {
        let code = device_type.get_inventory().vendor_id;
        let code =
            if device_type.id == PAPI_DEV_TYPE_ID__CPU { format!(" ({code},{code:#x})") } else { "".into() };
        writeln!(output, "{:<38}: {}{code}", "Vendor", get_vendor(device_type))?;
        for (id, properties) in iter_devices(device_type) {
            writeln!(output, "{:<38}: {id}", "Id")?;
            properties.iter().try_for_each(|(label, value)| writeln!(output, "{label:<38}: {value}"))?;
            writeln!(output)?;
        }
    }
    banner::write_rule(output, 80)?;
    Ok(ExitCode::SUCCESS)
}

fn build_table(device_types: &[&DeviceType]) -> Table {
    let mut table = Table::new(["vendor", "device", "property", "value"]);
    for device_type in device_types {
        let status = device_type.get_inventory().status.to_string_lossy().into_owned();
        table.push_row([get_vendor(device_type).into(), None::<u32>.into(), "Status".into(), status.into()]);
        for (id, properties) in iter_devices(device_type) {
            for (label, value) in properties {
                table.push_row([
                    get_vendor(device_type).into(),
                    id.into(),
                    label.into(),
                    value.trim_end().into(),
                ]);
            }
        }
    }
    table
}
