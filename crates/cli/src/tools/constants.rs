//! `papi_version` and `papi_error_codes`

use std::io::Write;
use std::process::ExitCode;

use anyhow::Result;

use super::banner;
use crate::output::{Format, Output, Table};

pub fn run_version(output: &mut Output) -> Result<ExitCode> {
    if output.format == Format::Table {
        writeln!(output, "PAPI Version: {}", banner::format_version())?;
    } else {
        let mut table = Table::new(["papi", "papi_rs"]);
        table.push_row([banner::format_version().into(), env!("CARGO_PKG_VERSION").into()]);
        output.write_table(&table)?;
    }
    Ok(ExitCode::SUCCESS)
}

pub fn run_error_codes(output: &mut Output) -> Result<ExitCode> {
    let describe_code =
        |code: i32| Some((code, papi::internal::error::get_code_summary(code)?.to_str().ok()?));
    let errors: Vec<_> = (i32::MIN..=0).rev().map_while(describe_code).collect();
    if output.format == Format::Table {
        let rule = "-".repeat(34);
        writeln!(output, "\n{rule}\nFor PAPI Version: {}\n{rule}", banner::format_version())?;
        errors.iter().try_for_each(|(code, text)| writeln!(output, "Error code {code:>4}: {text}"))?;
        writeln!(output, "There are {} error codes defined\n{rule}\n", errors.len())?;
    } else {
        let mut table = Table::new(["code", "description"]);
        errors.into_iter().for_each(|(code, text)| table.push_row([code.into(), text.into()]));
        output.write_table(&table)?;
    }
    Ok(ExitCode::SUCCESS)
}
