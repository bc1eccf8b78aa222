//! `papi report` and the output writer either reject a file or write well-formed output.
#![no_main]

mod scratch;

use clap::Parser;
use papi_cli::report::{self, output_writer};

#[derive(Parser)]
struct ReportCommand {
    #[command(flatten)]
    args: report::Args,
}

fn is_json_file(path: &str) -> bool {
    serde_json::from_slice::<serde_json::Value>(&std::fs::read(path).unwrap()).is_ok()
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let path = scratch::write_input_file(input);
    let path = path.to_str().unwrap();
    let run_report = |options: &[&str]| {
        report::run_report(ReportCommand::parse_from([&["report", path, "-o", "out"], options].concat()).args)
    };
    if run_report(&["--format", "json"]).is_err() {
        return;
    }
    assert!(is_json_file("out"));
    // The length selects one more mode for each input, so that a mutation can change the mode.
    match input.len() % 7 {
        0 => drop(run_report(&["--format", "html", "--compare", path]).unwrap()),
        1 => drop(run_report(&["--format", "csv", "--exclusive"]).unwrap()),
        2 => drop(run_report(&["--compare", path]).unwrap()),
        mode => {
            let (kind, output_path) =
                if mode < 5 { ("summary", "papi_sum.json") } else { ("detail", "papi.json") };
            let notation = if mode % 2 == 0 { "raw" } else { "derived" };
            let args = ["writer", "--source_file", path, "--type", kind, "--notation", notation];
            let result = output_writer::run_output_writer(args.map(Into::into).into());
            assert!(result.is_err() || is_json_file(output_path));
        }
    }
});
