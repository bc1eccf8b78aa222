//! Strings in fixed-size C arrays.

use std::ffi::c_char;

/// Copies as much of `text` as fits into `array`, followed by a NUL. Later elements are unchanged.
pub fn copy_truncated_text(array: &mut [c_char], text: impl AsRef<[u8]>) {
    copy_bytes(bytemuck::cast_slice_mut(array), text.as_ref());
}

/// Not generic, so that it is compiled once.
fn copy_bytes(array: &mut [u8], text: &[u8]) {
    if let Some(capacity) = array.len().checked_sub(1) {
        let len = text.len().min(capacity);
        array[..len].copy_from_slice(&text[..len]);
        array[len] = 0;
    }
}

/// The bytes before the first NUL, or all of them if there is none.
pub fn to_vec(array: &[c_char]) -> Vec<u8> {
    as_bytes(array).to_vec()
}

/// Like [`to_vec`], without allocating.
pub fn as_bytes(array: &[c_char]) -> &[u8] {
    let bytes: &[u8] = bytemuck::cast_slice(array);
    &bytes[..memchr::memchr(0, bytes).unwrap_or(bytes.len())]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn copy_truncated_terminates_short_text_and_preserves_the_rest() {
        let mut field = [1; 5];
        copy_truncated_text(&mut field, "ab");
        assert_eq!(field, [97, 98, 0, 1, 1]);
    }

    #[test]
    fn copy_truncated_reserves_a_byte_for_the_nul() {
        for (size, expected) in [(0, ""), (1, ""), (4, "abc"), (5, "abcd")] {
            let mut field = vec![1; size];
            copy_truncated_text(&mut field, "abcd");
            assert_eq!(to_vec(&field), expected.as_bytes());
        }
    }
}
