//! `papi_component_avail`

use std::ffi::CStr;
use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::Result;
use papi::internal::abi::{PAPI_component_info_t, component_flag};
use papi::internal::components::ComponentId;
use papi::internal::runtime::component_info;

use super::banner::{self, decode_c_string};
use crate::output::{Format, Highlight, Output, Table};

const INDENT: &str = "                                ";

#[derive(clap::Args)]
pub struct Args {
    /// Also show each component's version and other details
    #[arg(short)]
    detail: bool,
}

pub fn run_component_avail(args: Args, output: &mut Output) -> Result<ExitCode> {
    // SAFETY: the structs are never freed, and no other thread refreshes them.
    let components =
        Vec::from_iter(ComponentId::iter_all().map(|id| unsafe { &*component_info::get_info(id) }));
    if output.format != Format::Table {
        output.write_table(&build_table(&components))?;
        return Ok(ExitCode::SUCCESS);
    }
    banner::write_banner(output, "This machine, and the library's components.")?;
    writeln!(output, "Compiled-in components:")?;
    for component in &components {
        write_name(output, component)?;
        if component.disabled != 0 {
            output.write_hanging_line(
                "   \\-> Disabled: ",
                Some(Highlight::Error),
                &decode_c_string(&component.disabled_reason),
            )?;
        }
        if args.detail {
            writeln!(output, "{INDENT}Version:\t\t\t{}", decode_c_string(&component.version))?;
            writeln!(output, "{INDENT}Number of native events:\t{}", component.num_native_events)?;
            writeln!(output, "{INDENT}Number of preset events:\t{}\n", component.num_preset_events)?;
        }
    }
    writeln!(output, "\nActive components:")?;
    for component in components.iter().filter(|component| component.disabled == 0) {
        write_name(output, component)?;
        let (native_count, preset_count) = (component.num_native_events, component.num_preset_events);
        writeln!(
            output,
            "{INDENT}Native: {native_count}, Preset: {preset_count}, Counters: {}",
            component.num_cntrs
        )?;
        let pmu_list = get_pmu_names(component);
        if !pmu_list.is_empty() {
            output.write_hanging_line(&format!("{INDENT}PMUs supported: "), None, &pmu_list.join(", "))?;
        }
        writeln!(output)?;
        if args.detail {
            writeln!(output, "{INDENT}Version:\t\t\t{}", decode_c_string(&component.version))?;
            writeln!(output, "{INDENT}Fast counter read:\t\t{}\n", u8::from(has_fast_read(component)))?;
        }
    }
    writeln!(output)?;
    banner::write_rule(output, 80)?;
    Ok(ExitCode::SUCCESS)
}

fn write_name(output: &mut Output, component: &PAPI_component_info_t) -> io::Result<()> {
    output.write_hanging_line(
        &format!("Name:   {:<23} ", decode_c_string(&component.name)),
        None,
        &decode_c_string(&component.description),
    )
}

fn has_fast_read(component: &PAPI_component_info_t) -> bool {
    component.get_flags() & component_flag::FAST_COUNTER_READ != 0
}

fn get_pmu_names(component: &PAPI_component_info_t) -> Vec<String> {
    let names = component.pmu_names.iter().filter(|name| !name.is_null());
    // SAFETY: the names are C strings that are never freed.
    names.map(|&name| unsafe { CStr::from_ptr(name) }.to_string_lossy().into_owned()).collect()
}

fn build_table(components: &[&PAPI_component_info_t]) -> Table {
    let mut table = Table::new([
        "index",
        "name",
        "active",
        "natives",
        "presets",
        "counters",
        "fast_read",
        "pmus",
        "description",
        "disabled_reason",
    ]);
    for component in components {
        table.push_row([
            component.CmpIdx.into(),
            decode_c_string(&component.name).into(),
            (component.disabled == 0).into(),
            component.num_native_events.into(),
            component.num_preset_events.into(),
            component.num_cntrs.into(),
            has_fast_read(component).into(),
            get_pmu_names(component).join(" ").into(),
            decode_c_string(&component.description).into(),
            (component.disabled != 0).then(|| decode_c_string(&component.disabled_reason)).into(),
        ]);
    }
    table
}
