//! The machine description that precedes a listing, and the rules and headings of PAPI's layout.

use std::ffi::c_char;
use std::io::{self, Write};

use papi::internal::abi::{PAPI_VERSION, component_flag, text};
use papi::internal::catalog::component_status;

use papi::internal::components::{ComponentId, MAX_EVENTS, get_component};
use papi::internal::machine::info;

use crate::output::{Format, Output};

pub fn decode_c_string(field: &[c_char]) -> String {
    String::from_utf8_lossy(&text::to_vec(field)).into_owned()
}

pub fn format_version() -> String {
    PAPI_VERSION.to_be_bytes().map(|part| part.to_string()).join(".")
}

pub fn write_rule(output: &mut Output, width: usize) -> io::Result<()> {
    writeln!(output, "{}", "-".repeat(width))
}

pub fn write_heading(output: &mut Output, title: &str, width: usize) -> io::Result<()> {
    writeln!(output, "{0}\n{title}\n{0}", "=".repeat(width))
}

/// Writes `title` and the machine description. CSV and JSON omit both.
pub fn write_banner(output: &mut Output, title: &str) -> io::Result<()> {
    if output.format != Format::Table {
        return Ok(());
    }
    let (cpu, system) = (info::get_hardware(), rustix::system::uname());
    let is_usable = component_status::check_usable(ComponentId::CPU).is_ok();
    let capabilities =
        if is_usable { get_component(ComponentId::CPU).get_capabilities() } else { Default::default() };
    let format_with_code =
        |name: &[c_char], code: i32| format!("{} ({code}, {code:#x})", decode_c_string(name));
    let format_flag = |flag: bool| if flag { "yes" } else { "no" }.to_owned();
    let (family, model, stepping) = (cpu.cpuid_family, cpu.cpuid_model, cpu.cpuid_stepping);
    let cpuid = format!(
        "Family/Model/Stepping {family}/{model}/{stepping}, {family:#04x}/{model:#04x}/{stepping:#04x}"
    );
    let mut properties = vec![
        ("PAPI version", format_version()),
        ("Operating system", format!("Linux {}", system.release().to_string_lossy())),
        ("Vendor string and code", format_with_code(&cpu.vendor_string, cpu.vendor)),
        ("Model string and code", format_with_code(&cpu.model_string, cpu.model)),
        ("CPU revision", format!("{:.6}", cpu.revision)),
        ("CPUID", cpuid),
        ("CPU Max MHz", cpu.cpu_max_mhz.to_string()),
        ("CPU Min MHz", cpu.cpu_min_mhz.to_string()),
        ("Total cores", cpu.totalcpus.to_string()),
        ("SMT threads per core", cpu.threads.to_string()),
        ("Cores per socket", cpu.cores.to_string()),
        ("Sockets", cpu.sockets.to_string()),
        ("Cores per NUMA region", cpu.ncpu.to_string()),
        ("NUMA regions", cpu.nnodes.to_string()),
        ("Running in a VM", format_flag(cpu.virtualized != 0)),
    ];
    properties
        .extend((cpu.virtualized != 0).then(|| ("VM Vendor", decode_c_string(&cpu.virtual_vendor_string))));
    properties.extend([
        ("Number Hardware Counters", capabilities.counter_count.to_string()),
        ("Max Multiplex Counters", if is_usable { MAX_EVENTS } else { 0 }.to_string()),
        (
            "Fast counter read (rdpmc)",
            format_flag(capabilities.flags & component_flag::FAST_COUNTER_READ != 0),
        ),
    ]);
    writeln!(output, "{title}")?;
    write_rule(output, 80)?;
    properties.iter().try_for_each(|(label, value)| writeln!(output, "{label:<25}: {value}"))?;
    write_rule(output, 80)?;
    writeln!(output)
}
