//! `papi_multiplex_cost`

use std::fs::File;
use std::io::Write;
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use clap::value_parser;
use papi::internal::components::{ComponentId, MAX_EVENTS};
use papi::{Event, EventSet};

use super::calls::{Call, time_call, to_exit_code};
use super::events;
use super::timing::{MAX_ITERATIONS, Timings};
use crate::output::progress::with_progress;
use crate::output::{Format, Output, Table};

/// In the order of [`Call::ALL`].
const FILE_NAMES: [&str; 5] =
    ["papi_startstop.dat", "papi_read.dat", "papi_read_ts.dat", "papi_accum.dat", "papi_reset.dat"];
const HEADER: &str = "#number of events\tmin cycles\tmax cycles\tmean cycles\tstd deviation\t\
                      sw min cycles\tsw max cycles\tsw avg cycles\tsw std dev";

#[derive(clap::Args)]
pub struct Args {
    /// Begin with a set of this many events
    #[arg(short, long, default_value_t = 1)]
    min: usize,
    /// Stop before a set of this many events
    #[arg(short = 'x', long, default_value_t = MAX_EVENTS + 1)]
    max: usize,
    /// Do not time a set with the default multiplexing
    #[arg(short = 'k', conflicts_with = "no_software")]
    no_kernel: bool,
    /// Do not time a set for PAPI_MULTIPLEX_FORCE_SW
    #[arg(short = 's')]
    no_software: bool,
    /// The number of iterations of each call
    #[arg(short = 't', default_value_t = 100_000, value_parser = value_parser!(u32).range(1..=MAX_ITERATIONS))]
    iterations: u32,
}

pub fn run_multiplex_cost(args: Args, output: &mut Output) -> Result<ExitCode> {
    to_exit_code("papi_multiplex_cost", measure_costs(&args, output))
}

fn create_files() -> Result<Vec<File>> {
    let create_file = |(name, call): (&str, Call)| {
        let mut file = File::create(name).with_context(|| format!("cannot write {name}"))?;
        writeln!(file, "###Multiplexed {}()\n{HEADER}", call.get_name())?;
        Ok(file)
    };
    FILE_NAMES.into_iter().zip(Call::ALL).map(create_file).collect()
}

fn format_file_columns(timings: Option<&Timings>) -> String {
    let Some(timings) = timings else { return "\t       nan".repeat(4) };
    format!(
        "\t{:>10}\t{:>10}\t{:>10.6}\t{:>10.6}",
        timings.get_min(),
        timings.get_max(),
        timings.mean,
        timings.stddev
    )
}

fn create_multiplexed_set() -> papi::Result<EventSet> {
    let mut set = EventSet::new()?;
    set.enable_multiplexing().map(|()| set)
}

/// Returns the first native CPU events that a multiplexed set accepts, up to `max_count`.
fn choose_events(max_count: usize) -> papi::Result<Vec<Event>> {
    let (mut set, mut chosen_events, mut last_error) = (create_multiplexed_set()?, Vec::new(), None);
    for native_event in events::iter_native_events(ComponentId::CPU) {
        if chosen_events.len() == max_count {
            break;
        }
        match Event::from_code(native_event.code).and_then(|event| set.add(&event).map(|()| event)) {
            Ok(event) => chosen_events.push(event),
            Err(error) => last_error = Some(error),
        }
    }
    last_error.filter(|_| chosen_events.is_empty()).map_or(Ok(chosen_events), Err)
}

fn measure_costs(args: &Args, output: &mut Output) -> Result<()> {
    let min_size = args.min.max(1);
    ensure!(min_size < args.max, "-x is an exclusive limit, so it must be greater than {min_size}");
    let events = choose_events(args.max - 1)?;
    ensure!(min_size <= events.len(), "only {} events can be counted here; lower -m", events.len());
    let mut sets = Vec::new();
    // The library ignores `PAPI_MULTIPLEX_FORCE_SW`, so both sets are created in the same way.
    for (name, is_skipped) in [("default", args.no_kernel), ("software", args.no_software)] {
        sets.push((name, (!is_skipped).then(create_multiplexed_set).transpose()?));
    }
    let mut files = if output.format == Format::Table { create_files()? } else { Vec::new() };
    output.write_note(&format!(
        "Costs in ticks of PAPI_get_real_cyc. They also go to {}.",
        FILE_NAMES.join(", ")
    ))?;

    let mut table = Table::new([&["events", "call", "multiplexing"][..], &Timings::COLUMNS].concat());
    for (size, event) in (1..).zip(&events) {
        sets.iter_mut().flat_map(|(_, set)| set).try_for_each(|set| set.add(event))?;
        for call in Call::ALL.into_iter().filter(|_| size >= min_size) {
            let mut line = format!("{size:>20}");
            for (name, set) in &sets {
                let progress = format!("{size} of {} events: {}", events.len(), call.get_name());
                let timings = set
                    .as_ref()
                    .map(|set| with_progress(&progress, || time_call(set, call, args.iterations)));
                let timings = timings.transpose()?;
                line += &format_file_columns(timings.as_ref());
                if let Some(timings) = timings {
                    let key_cells = [size.into(), call.get_name().into(), (*name).into()];
                    table.push_row(key_cells.into_iter().chain(timings.to_cells()));
                }
            }
            files.get_mut(call as usize).map(|file| writeln!(file, "{line}")).transpose()?;
        }
    }
    Ok(output.write_table(&table)?)
}
