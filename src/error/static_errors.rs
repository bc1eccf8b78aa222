//! Errors that exist at compile time.

use std::ffi::{CStr, c_int};

use once_cell::race::OnceBox;

use super::kind::ErrorKind;

/// The status code that a vendor's library returned.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{library} status {code}")]
pub struct VendorStatus {
    /// For example, `NVML`.
    pub library: &'static str,
    /// The value in that library's own enumeration.
    pub code: i64,
}

/// An error with constant text. Signal-safe calls return only these, since reporting one allocates nothing.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("{}", self.get_message().to_string_lossy())]
pub struct StaticError {
    kind: ErrorKind,
    /// `cause (vendor status); hint`, where only the cause is required.
    message: &'static CStr,
    cause_len: usize,
    vendor_status: Option<VendorStatus>,
}

impl StaticError {
    /// For `static_error!`. `message` ends in NUL, and its first `cause_len` bytes are the cause.
    pub const fn new(kind: ErrorKind, message: &'static str, cause_len: usize) -> StaticError {
        let Ok(message) = CStr::from_bytes_with_nul(message.as_bytes()) else {
            panic!("`message` must end in its only NUL")
        };
        StaticError { kind, message, cause_len, vendor_status: None }
    }

    /// This error with a vendor's status. It takes no lock, but is not signal-safe: the first call for each
    /// error and status allocates a permanent copy. After 256 copies, further statuses are omitted.
    #[cold]
    pub fn with_vendor_status(&'static self, library: &'static str, code: i64) -> &'static StaticError {
        const MAX_COPY_COUNT: usize = 256;
        /// Each copy, with the error that it was made from.
        static COPIES: [OnceBox<(&StaticError, StaticError)>; MAX_COPY_COUNT] = [const { OnceBox::new() }; _];

        let status = VendorStatus { library, code };
        let create_copy = || {
            let hint = self.get_hint().map(|hint| format!("; {hint}")).unwrap_or_default();
            let message = format!("{} ({status}){hint}\0", self.get_cause()).leak();
            let copy = StaticError::new(self.kind, message, self.cause_len);
            Box::new((self, StaticError { vendor_status: Some(status), ..copy }))
        };
        let mut copies = COPIES.iter().map(|slot| slot.get_or_init(create_copy));
        let found = copies.find(|(original, copy)| *original == self && copy.vendor_status == Some(status));
        found.map_or(self, |(_, copy)| copy)
    }

    pub fn get_vendor_status(&self) -> Option<VendorStatus> {
        self.vendor_status
    }

    pub fn get_kind(&self) -> ErrorKind {
        self.kind
    }

    pub fn get_code(&self) -> c_int {
        self.kind.to_code()
    }

    /// The cause and the hint, as the C interface shows them.
    pub fn get_message(&self) -> &'static CStr {
        self.message
    }

    pub fn get_cause(&self) -> &'static str {
        &self.message.to_str().unwrap_or_default()[..self.cause_len]
    }

    pub fn get_hint(&self) -> Option<&'static str> {
        Some(self.message.to_str().ok()?[self.cause_len..].split_once("; ")?.1)
    }
}
