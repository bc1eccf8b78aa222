//! The environment variables that configure regions.

use std::path::PathBuf;

use crate::events::list;
use crate::sys::{get_env_path, print_warning};

pub struct Settings {
    /// The comma-separated items of `PAPI_EVENTS`.
    pub events: Vec<String>,
    /// The parent of `papi_hl_output`.
    pub output_directory: PathBuf,
    pub multiplex: bool,
    pub is_summary: bool,
    /// Whether all threads share one recorder.
    pub single_record: bool,
    pub print_report: bool,
    pub verbose: bool,
}

/// The value of `variable` without a byte order mark or surrounding whitespace, unless that is empty.
pub fn get_env_text(variable: &str) -> Option<String> {
    let value = std::env::var_os(variable)?;
    let value = value.to_string_lossy();
    Some(value.trim_start_matches('\u{feff}').trim().to_owned()).filter(|text| !text.is_empty())
}

impl Settings {
    /// `None` if `PAPI_EVENTS` is `NONE`, which disables regions.
    pub fn from_environment() -> Option<Settings> {
        let events = get_env_text("PAPI_EVENTS").unwrap_or_default();
        let events: Vec<String> =
            events.lines().flat_map(list::split_event_list).map(str::to_owned).collect();
        if matches!(&events[..], [only] if only.eq_ignore_ascii_case("NONE")) {
            return None;
        }
        let is_set = |variable| std::env::var_os(variable).is_some();
        Some(Settings {
            events,
            output_directory: get_env_path("PAPI_OUTPUT_DIRECTORY").unwrap_or(".".into()),
            multiplex: is_set("PAPI_MULTIPLEX"),
            is_summary: is_summary_mode(),
            single_record: get_env_text("PAPI_HL_THREAD_MULTIPLE")
                .is_some_and(|text| !is_true_keyword(&text)),
            print_report: is_set("PAPI_REPORT"),
            verbose: is_set("PAPI_HL_VERBOSE"),
        })
    }
}

fn is_true_keyword(text: &str) -> bool {
    ["1", "true", "yes", "on"].iter().any(|keyword| keyword.eq_ignore_ascii_case(text))
}

fn is_summary_mode() -> bool {
    let Some(mode) = get_env_text("PAPI_HL_MODE") else { return false };
    let is_summary = mode.eq_ignore_ascii_case("summary");
    if !is_summary && !mode.eq_ignore_ascii_case("detail") {
        print_warning(format_args!("PAPI_HL_MODE: {mode:?} is neither detail nor summary; using detail"));
    }
    is_summary
}
