//! `papi_event_chooser`

use std::io::Write;
use std::process::ExitCode;

use anyhow::Result;
use papi::internal::catalog::Event;
use papi::internal::components::ComponentId;

use super::banner;
use super::compatibility::CompatibilityCheck;
use super::events::{self, Definition, NativeTable};
use crate::output::{Format, Output};

const RULE_WIDTH: usize = 73;

#[derive(Clone, clap::ValueEnum)]
#[value(rename_all = "UPPER")]
enum Kind {
    Native,
    Preset,
}

#[derive(clap::Args)]
pub struct Args {
    /// The kind of event to list
    #[arg(ignore_case = true)]
    kind: Kind,
    /// The events that each listed event must be compatible with
    #[arg(required = true, value_name = "EVENT")]
    events: Vec<String>,
}

pub fn run_event_chooser(args: Args, output: &mut Output) -> Result<ExitCode> {
    let compatibility = CompatibilityCheck::new(&args.events)?;
    let is_compatible =
        |event: Event| !compatibility.is_required(&event) && compatibility.is_compatible(event);
    banner::write_banner(output, "Event Chooser: what can be counted together with the given events.")?;
    let event_count = match args.kind {
        Kind::Preset => write_presets(is_compatible, output)?,
        Kind::Native => write_native_events(is_compatible, output)?,
    };
    if output.format == Format::Table {
        banner::write_rule(output, RULE_WIDTH)?;
        writeln!(output, "Total events reported: {event_count}")?;
    }
    Ok(ExitCode::SUCCESS)
}

fn write_presets(is_compatible: impl Fn(Event) -> bool, output: &mut Output) -> Result<usize> {
    let mut presets = events::list_presets(None)?;
    presets.retain(|preset| preset.is_available && Event::from_code(preset.code).is_ok_and(&is_compatible));
    if output.format == Format::Table {
        Definition::write_header(output, false)?;
        presets.iter().try_for_each(|preset| preset.write_row(output, false))?;
    } else {
        output.write_table(&Definition::build_table(&presets))?;
    }
    Ok(presets.len())
}

fn write_native_events(is_compatible: impl Fn(Event) -> bool, output: &mut Output) -> Result<usize> {
    let (mut table, mut event_count) = (NativeTable::new(), 0);
    for event in events::iter_native_events(ComponentId::CPU)
        .filter(|event| events::has_matching_variant(event, &is_compatible))
    {
        let masks: Vec<_> =
            events::iter_masks(event).filter(|mask| is_compatible(Event::Native(mask.event))).collect();
        event_count += 1;
        if output.format != Format::Table {
            table.push_event(event, None, Some(is_compatible(Event::Native(event))));
            masks.iter().for_each(|mask| table.push_event(event, Some(mask), Some(true)));
            continue;
        }
        writeln!(output, "{}\t{:#x}\n |{}|", event.name, event.code, event.get_description())?;
        for mask in masks {
            writeln!(output, "    {:#x}{}  |{}|", mask.event.code, mask.suffix, mask.description)?;
        }
        banner::write_rule(output, RULE_WIDTH)?;
    }
    if output.format != Format::Table {
        output.write_table(&table.0)?;
    }
    Ok(event_count)
}
