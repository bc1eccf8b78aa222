//! `papi_decode`

use std::io::Write;
use std::process::ExitCode;

use anyhow::Result;
use csv::QuoteStyle;

use super::events::{self, Definition};
use crate::output::csv::format_field;
use crate::output::{Format, Output};

#[derive(clap::Args)]
pub struct Args {
    /// List only the presets that are available
    #[arg(short)]
    avail: bool,
}

pub fn run_decode(args: Args, output: &mut Output) -> Result<ExitCode> {
    let mut presets = events::list_presets(None)?;
    presets.retain(|preset| preset.is_available || !args.avail);
    if output.format != Format::Table {
        output.write_table(&Definition::build_table(&presets))?;
        return Ok(ExitCode::SUCCESS);
    }
    writeln!(output, "name,derived,postfix,short_descr,long_descr,note,[native,...]\n")?;
    for Definition { name, kind, postfix, short_description, long_description, note, terms, .. } in &presets {
        write!(output, "{name},{kind},{postfix}")?;
        // PAPI quotes every description that is not empty.
        for description in [short_description, long_description, note] {
            write!(output, ",{}", format_field(description, QuoteStyle::Always)?)?;
        }
        for term in terms {
            write!(output, ",{}", format_field(&term.name, QuoteStyle::Necessary)?)?;
        }
        writeln!(output)?;
    }
    Ok(ExitCode::SUCCESS)
}
