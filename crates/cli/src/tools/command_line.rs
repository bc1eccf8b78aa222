//! `papi_command_line`

use std::hint::black_box;
use std::io::Write;
use std::process::ExitCode;

use anyhow::Result;
use papi::internal::error::get_code_summary;
use papi::{Event, EventSet};

use super::banner;
use crate::errors::render_error;
use crate::output::{Cell, Format, Output, Table};

const MULTIPLY_ADD_COUNT: usize = 20_000_000;
/// Larger than most caches.
const BUFFER_SIZE: usize = 32 << 20;

#[derive(clap::Args)]
pub struct Args {
    /// Show the values as unsigned
    #[arg(short)]
    unsigned: bool,
    /// Show the values in hexadecimal
    #[arg(short = 'x')]
    hexadecimal: bool,
    /// The events to count together
    #[arg(value_name = "EVENT")]
    events: Vec<String>,
}

fn run_workload() {
    let mut sum = 1.0_f64;
    for _ in 0..MULTIPLY_ADD_COUNT {
        sum = black_box(sum * 0.5 + 1.0);
    }
    black_box(vec![1_u8; BUFFER_SIZE]);
}

fn get_units(event: &Event) -> &str {
    let event = event.as_catalog_event();
    if event.get_formula().is_none() { &event.get_terms()[0].description.units } else { "" }
}

pub fn run_command_line(args: Args, output: &mut Output) -> Result<ExitCode> {
    let mut set = EventSet::new()?;
    output.write_note("Adding each event to one set, and counting a built-in workload.")?;
    let (mut events, mut errors) = (Vec::new(), Vec::new());
    for name in &args.events {
        match Event::from_name(name).and_then(|event| set.add(&event).map(|()| events.push(event))) {
            Ok(()) => output.write_note(&format!("Successfully added: {name}"))?,
            Err(error) => {
                let summary = get_code_summary(error.get_code()).unwrap_or_default().to_string_lossy();
                let message = render_error(&error);
                output.write_diagnostic(&format!("Failed adding: {name}"))?;
                output.write_diagnostic(&format!("because: {summary} ({message})"))?;
                errors.push((name, message));
            }
        }
    }
    let mut values = vec![0; events.len()];
    if !events.is_empty() {
        set.start()?;
        run_workload();
        set.stop(&mut values)?;
    }
    let results = events.iter().zip(values);
    let to_float = |value: i64| f64::from_bits(value.cast_unsigned());

    if output.format != Format::Table {
        let mut table = Table::new(["event", "value", "units", "error"]);
        for (event, value) in results {
            let value = if event.is_float() { to_float(value).into() } else { value.into() };
            table.push_row([event.get_name().into(), value, get_units(event).into()]);
        }
        for (name, message) in errors {
            table.push_row([name.into(), Cell::Empty, Cell::Empty, message.into()]);
        }
        output.write_table(&table)?;
    } else if events.is_empty() {
        writeln!(
            output,
            "No events specified!\nName some that `papi avail -a` or `papi native-avail` lists.\n"
        )?;
    } else {
        writeln!(output)?;
        for (event, value) in results {
            let text = match value {
                _ if args.hexadecimal => format!("0X{value:X}"),
                _ if args.unsigned => value.cast_unsigned().to_string(),
                _ if event.is_float() => format!("{:.3} {}", to_float(value), get_units(event)),
                _ => format!("{value} {}", get_units(event)),
            };
            writeln!(output, "{} : \t{text}", event.get_name())?;
        }
        writeln!(output)?;
        banner::write_rule(output, 34)?;
    }
    Ok(ExitCode::SUCCESS)
}
