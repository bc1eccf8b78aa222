//! Paths in environment variables.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

/// The value of `variable` without surrounding whitespace, or `None` if that is empty or unset.
pub fn get_env_path(variable: &str) -> Option<PathBuf> {
    let value = std::env::var_os(variable)?;
    let path = value.as_bytes().trim_ascii();
    (!path.is_empty()).then(|| OsStr::from_bytes(path).into())
}
