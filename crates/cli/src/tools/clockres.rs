//! `papi_clockres`

use std::hint::black_box;
use std::io::Write;
use std::process::ExitCode;

use anyhow::Result;
use papi_capi::timers::{PAPI_get_real_cyc, PAPI_get_real_usec, PAPI_get_virt_cyc, PAPI_get_virt_usec};

use super::banner;
use super::timing::Timings;
use crate::output::progress::with_progress;
use crate::output::{Format, Output, Table};

const SAMPLE_COUNT: usize = 1_000_000;

const TIMERS: [(&str, extern "C" fn() -> i64); 4] = [
    ("PAPI_get_real_cyc", PAPI_get_real_cyc),
    ("PAPI_get_real_usec", PAPI_get_real_usec),
    ("PAPI_get_virt_cyc", PAPI_get_virt_cyc),
    ("PAPI_get_virt_usec", PAPI_get_virt_usec),
];

/// Returns the differences between consecutive readings of `timer`.
fn measure_increments(timer: extern "C" fn() -> i64) -> Timings {
    let mut readings = vec![u64::MAX; SAMPLE_COUNT];
    readings.fill_with(|| black_box(timer)().cast_unsigned());
    Timings::new(readings.windows(2).map(|pair| pair[1].saturating_sub(pair[0])).collect())
}

pub fn run_clockres(output: &mut Output) -> Result<ExitCode> {
    let mut table = Table::new([&["timer"][..], &Timings::COLUMNS, &["resolution"]].concat());
    if output.format == Format::Table {
        writeln!(output, "The cost of each timer, then its resolution, in its own unit.")?;
        banner::write_rule(output, 47)?;
    }
    for (name, timer) in TIMERS {
        output.flush()?;
        let increments = with_progress(name, || measure_increments(timer));
        let change_count = increments.samples.iter().filter(|&&increment| increment > 0).count();
        // If every reading differs from the previous one, the resolution is too fine to measure.
        let resolution = (change_count < increments.samples.len())
            .then(|| increments.mean * increments.samples.len() as f64 / change_count as f64);
        table.push_row([name.into()].into_iter().chain(increments.to_cells()).chain([resolution.into()]));
        if output.format == Format::Table {
            let Timings { mean, stddev, .. } = increments;
            writeln!(output, "{name}: min {}.000  max {}.000 ", increments.get_min(), increments.get_max())?;
            writeln!(output, "{:19}average {mean:.3} std {stddev:.3}", "")?;
            let resolution = resolution.map_or(format!("<{mean:7.3}"), |size| format!(" {size:7.3}"));
            writeln!(output, "{name} : {mean:7.3}   {resolution}")?;
        }
    }
    if output.format != Format::Table {
        output.write_table(&table)?;
    }
    Ok(ExitCode::SUCCESS)
}
