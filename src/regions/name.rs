//! Region names, which are arbitrary bytes.

use crate::error::{SignalSafeResult, static_error};

/// The maximum length of a region's name, in bytes.
pub const MAX_NAME_LEN: usize = 16_383;

#[inline]
pub fn check_name_length(name: &[u8]) -> SignalSafeResult {
    match name.len() {
        ..=MAX_NAME_LEN => Ok(()),
        _ => Err(static_error!(InvalidArgument, "a region's name has at most 16383 bytes")),
    }
}

/// Formats `name` for a message: quoted, escaped and truncated.
pub fn quote_name(name: &[u8]) -> String {
    const MAX_QUOTED_LEN: usize = 200;
    let ellipsis = if name.len() > MAX_QUOTED_LEN { "..." } else { "" };
    format!("{:?}{ellipsis}", String::from_utf8_lossy(&name[..name.len().min(MAX_QUOTED_LEN)]))
}
