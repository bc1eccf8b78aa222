//! Structured errors: a kind, subjects, a cause and hints. Each front end renders them; no code parses them.

mod hint;
mod kind;
mod macros;
mod static_errors;

use std::borrow::Cow;
use std::ffi::c_int;
use std::{fmt, io};

pub use hint::Hint;
pub use kind::{ErrorKind, get_code_summary};
pub use macros::{ensure, error, static_error};
pub use static_errors::{StaticError, VendorStatus};

/// The result of a call that can fail with an [`Error`].
pub type Result<T = (), E = Error> = std::result::Result<T, E>;
/// The result of a call that a signal handler may make.
pub type SignalSafeResult<T = ()> = Result<T, &'static StaticError>;

/// Why a call failed, and what the user can do about it.
///
/// It displays as `subject: cause; hint`.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{}", self.render(Hint::to_string))]
pub struct Error(Representation);

#[derive(Clone, Debug)]
enum Representation {
    /// Needs no allocation, so it can report a call from inside `malloc` or a signal handler.
    Static(&'static StaticError),
    Owned(Box<Details>),
}

#[derive(Clone, Debug)]
struct Details {
    kind: ErrorKind,
    subjects: Vec<String>,
    cause: Cow<'static, str>,
    hints: Vec<Hint>,
    vendor_status: Option<VendorStatus>,
}

impl Error {
    /// The category to branch on.
    pub fn get_kind(&self) -> ErrorKind {
        match &self.0 {
            Representation::Static(error) => error.get_kind(),
            Representation::Owned(details) => details.kind,
        }
    }

    /// The status code of the C interface.
    pub fn get_code(&self) -> c_int {
        self.get_kind().to_code()
    }

    /// What the error concerns, outermost first: for example, a preset and then one of its native events.
    pub fn get_subjects(&self) -> &[String] {
        match &self.0 {
            Representation::Static(_) => &[],
            Representation::Owned(details) => &details.subjects,
        }
    }

    /// What went wrong.
    pub fn get_cause(&self) -> &str {
        match &self.0 {
            Representation::Static(error) => error.get_cause(),
            Representation::Owned(details) => &details.cause,
        }
    }

    /// The remedies, the most specific first.
    pub fn get_hints(&self) -> Vec<Hint> {
        match &self.0 {
            Representation::Static(error) => error.get_hint().map(Hint::from).into_iter().collect(),
            Representation::Owned(details) => details.hints.clone(),
        }
    }

    /// The status of the vendor library's call that failed, if one did.
    pub fn get_vendor_status(&self) -> Option<VendorStatus> {
        match &self.0 {
            Representation::Static(error) => error.get_vendor_status(),
            Representation::Owned(details) => details.vendor_status,
        }
    }

    /// Formats `subject: cause; hint`, with each hint worded by `render_hint`.
    pub fn render(&self, render_hint: impl Fn(&Hint) -> String) -> String {
        let mut message: String = self.get_subjects().iter().flat_map(|subject| [subject, ": "]).collect();
        message += self.get_cause();
        message.extend(self.get_vendor_status().map(|status| format!(" ({status})")));
        message.extend(self.get_hints().iter().map(|hint| format!("; {}", render_hint(hint))));
        message
    }

    #[cold]
    fn update_details(self, update: impl FnOnce(&mut Details)) -> Error {
        let mut details = match self.0 {
            Representation::Owned(details) => details,
            Representation::Static(error) => {
                let mut details = Details::new(error.get_kind(), error.get_cause().into(), self.get_hints());
                details.vendor_status = error.get_vendor_status();
                details
            }
        };
        update(&mut details);
        Error(Representation::Owned(details))
    }
}

/// Construction, for the library and its own front ends.
#[doc(hidden)]
impl Error {
    #[cold]
    pub fn new(kind: ErrorKind, cause: fmt::Arguments) -> Error {
        Error(Representation::Owned(Details::new(kind, format_text(cause), Vec::new())))
    }

    pub fn as_static(&self) -> Option<&'static StaticError> {
        if let Representation::Static(error) = self.0 { Some(error) } else { None }
    }

    pub fn with_kind(self, kind: ErrorKind) -> Error {
        self.update_details(|details| details.kind = kind)
    }

    /// Adds `subject`, such as an event name or a path, in front of the existing subjects.
    pub fn with_subject(self, subject: &str) -> Error {
        self.update_details(|details| details.subjects.insert(0, subject.to_owned()))
    }

    /// Removes the `count` outermost subjects, for a message that names them itself.
    pub fn remove_subjects(self, count: usize) -> Error {
        self.update_details(|details| drop(details.subjects.drain(..count.min(details.subjects.len()))))
    }

    /// Adds `hint` after the existing hints.
    pub fn with_hint(self, hint: impl Into<Hint>) -> Error {
        self.update_details(|details| details.hints.push(hint.into()))
    }

    /// Replaces each hint, for a front end that passes the error on.
    pub fn map_hints(self, map: impl FnMut(Hint) -> Hint) -> Error {
        self.update_details(|details| details.hints = details.hints.drain(..).map(map).collect())
    }

    pub fn with_vendor_status(self, library: &'static str, code: i64) -> Error {
        self.update_details(|details| details.vendor_status = Some(VendorStatus { library, code }))
    }
}

impl Details {
    fn new(kind: ErrorKind, cause: Cow<'static, str>, hints: Vec<Hint>) -> Box<Details> {
        Box::new(Details { kind, subjects: Vec::new(), cause, hints, vendor_status: None })
    }
}

/// Borrows `text` if it has no arguments.
pub fn format_text(text: fmt::Arguments) -> Cow<'static, str> {
    text.as_str().map_or_else(|| text.to_string().into(), Cow::from)
}

impl From<&'static StaticError> for Error {
    #[inline]
    fn from(error: &'static StaticError) -> Error {
        Error(Representation::Static(error))
    }
}

impl From<io::Error> for Error {
    fn from(cause: io::Error) -> Error {
        error!(System, "{cause}")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn display_joins_subjects_cause_status_and_hints() {
        let counter_count = 4;
        let error = error!(Conflict, "{} events exceed {counter_count} counters", 5, hint = Hint::Multiplex)
            .with_hint("disable the watchdog")
            .with_vendor_status("CUPTI", 35)
            .with_subject("inner")
            .with_subject("outer");
        assert_eq!(
            error.to_string(),
            "outer: inner: 5 events exceed 4 counters (CUPTI status 35); \
             count fewer, or call PAPI_set_multiplex; disable the watchdog"
        );
        assert_eq!(error.get_code(), crate::abi::PAPI_ECNFLCT);
        assert_eq!(error.remove_subjects(1).get_subjects(), ["inner"]);
    }

    #[test]
    fn static_error_gets_one_copy_for_each_vendor_status() {
        let original = static_error!(System, "a; b", hint = "retry");
        let copy = original.with_vendor_status("CUPTI", 35);
        assert_eq!(copy.get_message(), c"a; b (CUPTI status 35); retry");
        assert_eq!(Error::from(copy).with_subject("set").to_string(), "set: a; b (CUPTI status 35); retry");
        assert!(std::ptr::eq(copy, original.with_vendor_status("CUPTI", 35)));
        assert_ne!(copy, original.with_vendor_status("CUPTI", 36));
    }

    #[test]
    fn render_replaces_only_the_hints() {
        let error = error!(EventNotFound, "PAPI_enum_event is no event", hint = Hint::ListEvents);
        assert_eq!(error.render(|_| "run papi_avail".into()), "PAPI_enum_event is no event; run papi_avail");
    }

    #[test]
    fn static_error_keeps_its_parts_when_a_subject_is_added() {
        let static_error = static_error!(Busy, "a; b", hint = "retry");
        assert_eq!(static_error.get_message(), c"a; b; retry");
        let error = Error::from(static_error).with_subject("set");
        assert_eq!((error.get_kind(), error.get_cause()), (ErrorKind::Busy, "a; b"));
        assert_eq!(error.get_hints(), [Hint::from("retry")]);
        assert_eq!(static_error!(Busy, "a; b").get_hint(), None);
    }
}
