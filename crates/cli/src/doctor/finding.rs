//! The result of one check.

use crate::errors::render_hint;

#[derive(Clone, Copy, PartialEq)]
pub enum Status {
    Ok,
    /// The machine has no such device or library. This does not affect the exit status.
    Absent,
    Limited,
}

pub struct Finding {
    pub status: Status,
    pub description: String,
    pub remedy: Option<String>,
}

impl Finding {
    pub fn new_ok(description: impl Into<String>) -> Finding {
        Finding { status: Status::Ok, description: description.into(), remedy: None }
    }

    pub fn new_limited(description: impl Into<String>, remedy: &str) -> Finding {
        Finding { status: Status::Limited, description: description.into(), remedy: Some(remedy.into()) }
    }

    /// Takes the description from the subjects and the cause of `error`, and the remedy from its hints.
    pub fn from_error(error: papi::Error) -> Finding {
        let mut description: String =
            error.get_subjects().iter().flat_map(|subject| [subject, ": "]).collect();
        description += error.get_cause();
        description.extend(error.get_vendor_status().map(|status| format!(" ({status})")));
        let remedy = error.get_hints().iter().map(render_hint).reduce(|first, second| first + "; " + &second);
        Finding { status: Status::Limited, description, remedy }
    }

    pub fn from_result<T>(result: papi::Result<T>, ok_description: &str) -> Finding {
        result.map_or_else(Finding::from_error, |_| Finding::new_ok(ok_description))
    }
}
