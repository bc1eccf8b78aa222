//! `papi_cost`

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::value_parser;
use papi::{Event, EventSet};

use super::calls::{Call, time_call, to_exit_code};
use super::events;
use super::timing::{MAX_ITERATIONS, Timings};
use crate::output::progress::with_progress;
use crate::output::{Format, Output, Table};

const PERCENTILES: [usize; 4] = [25, 50, 75, 99];
const MAX_BAR_LENGTH: usize = 100;

#[derive(clap::Args)]
pub struct Args {
    /// The number of iterations of each call
    #[arg(short = 't', default_value_t = 1_000_000, value_parser = value_parser!(u32).range(1..=MAX_ITERATIONS))]
    iterations: u32,
    /// Show percentiles
    #[arg(short)]
    percentiles: bool,
    /// Show the number of calls in each of ten standard deviations above the mean
    #[arg(short = 's')]
    deviations: bool,
    /// Show a histogram
    #[arg(short)]
    distribution: bool,
    /// The number of bins in the histogram
    #[arg(short, default_value_t = 100, value_parser = value_parser!(u32).range(1..=100_000))]
    bins: u32,
    /// An event to add to the set; may be repeated
    #[arg(short, value_name = "EVENT", default_values = ["PAPI_TOT_CYC", "PAPI_TOT_INS"])]
    events: Vec<String>,
}

pub fn run_cost(args: Args, output: &mut Output) -> Result<ExitCode> {
    to_exit_code("papi_cost", measure_costs(&args, output))
}

fn measure_costs(args: &Args, output: &mut Output) -> Result<()> {
    let mut set = EventSet::new()?;
    for name in &args.events {
        let result = Event::from_name(name).and_then(|event| set.add(&event));
        result.context("cannot fill the event set (-e chooses other events, such as perf::TASK-CLOCK)")?;
    }
    let percentiles = PERCENTILES.map(|percent| format!("p{percent}"));
    let columns = ["call", "iterations"].into_iter().chain(Timings::COLUMNS);
    let mut table = Table::new(columns.chain(percentiles.iter().map(String::as_str)));
    output.write_note(&format!(
        "The cost of each call, in ticks of PAPI_get_real_cyc, with {}.",
        args.events.join(", ")
    ))?;
    let mut report_cost = |label: &str, measure: &dyn Fn() -> Result<Timings>| -> Result<()> {
        let timings = with_progress(label, measure)?;
        let cells = [label.into(), args.iterations.into()].into_iter().chain(timings.to_cells());
        table.push_row(cells.chain(PERCENTILES.map(|percent| timings.get_percentile(percent).into())));
        if output.format == Format::Table {
            write_timings(label, &timings, args, output)?;
        }
        Ok(())
    };

    report_cost("loop latency", &|| Timings::measure_call(args.iterations, || Ok(())))?;
    for call in Call::ALL {
        report_cost(&format!("{} ({} counters)", call.get_name(), args.events.len()), &|| {
            time_call(&set, call, args.iterations)
        })?;
    }
    drop(set);
    let presets = events::list_presets(None)?;
    for (label, kinds) in
        [("postfix", &["DERIVED_POSTFIX"][..]), ("[add|sub]", &["DERIVED_ADD", "DERIVED_SUB"])]
    {
        let mut set = EventSet::new()?;
        let mut candidates = presets.iter().filter(|preset| kinds.contains(&preset.kind.as_str()));
        if candidates.any(|preset| Event::from_code(preset.code).and_then(|event| set.add(&event)).is_ok()) {
            report_cost(&format!("PAPI_read (1 derived_{label} counter)"), &|| {
                time_call(&set, Call::Read, args.iterations)
            })?;
        } else {
            eprintln!("No {} preset can be counted here, so its read is not timed.", kinds.join(" or "));
        }
    }
    if output.format != Format::Table {
        output.write_table(&table)?;
    }
    Ok(())
}

fn write_timings(label: &str, timings: &Timings, args: &Args, output: &mut Output) -> io::Result<()> {
    writeln!(output, "\nTotal cost for {label} over {} iterations", args.iterations)?;
    writeln!(output, "min cycles   : {}\nmax cycles   : {}", timings.get_min(), timings.get_max())?;
    writeln!(output, "mean cycles  : {:.6}\nstd deviation: {:.6}", timings.mean, timings.stddev)?;
    for percent in PERCENTILES.into_iter().filter(|_| args.percentiles) {
        writeln!(output, "{percent}% cycles   : {}", timings.get_percentile(percent))?;
    }
    if args.deviations {
        writeln!(output, "\n{:14}--------# Standard Deviations Above the Mean--------", "")?;
        (0..9).try_for_each(|step| write!(output, "{step}-------"))?;
        writeln!(output, "9-----10")?;
        let counts = timings.build_histogram(timings.mean, timings.stddev, 10);
        counts.iter().try_for_each(|count| write!(output, "  {count}\t"))?;
        writeln!(output, "\n")?;
    }
    if args.distribution {
        let bin_width = (timings.get_max() - timings.get_min()) / u64::from(args.bins) + 1;
        let counts = timings.build_histogram(timings.get_min() as f64, bin_width as f64, args.bins);
        let max_count = counts.iter().copied().fold(1, usize::max);
        writeln!(output, "\nCost distribution profile\n")?;
        for (bin, count) in (0..).zip(counts) {
            let bar = "*".repeat((count * MAX_BAR_LENGTH).div_ceil(max_count));
            writeln!(output, "{:>8}:{bar}", timings.get_min() + bin * bin_width)?;
        }
    }
    output.flush()
}
