//! Prepares text for a terminal.

use std::borrow::Cow;

pub use tabled::grid::util::string::get_line_width;
use textwrap::{Options, WordSplitter};

/// Text is never wrapped to fewer columns than this, even on a narrower terminal.
pub const MIN_WRAP_WIDTH: usize = 16;

/// Replaces control characters, which a terminal would interpret, with spaces.
pub fn replace_control_characters(text: &str) -> String {
    text.replace(char::is_control, " ")
}

/// Wraps `text` at spaces to `width` columns, and repeats its indentation on each line.
/// A word longer than `width` is split only if `break_words` is set.
pub fn wrap_text(text: &str, width: usize, break_words: bool) -> Cow<'_, str> {
    if text.len() <= width || get_line_width(text) <= width {
        return text.into();
    }
    // Deep indentation must leave columns for the text.
    let indent = " ".repeat((text.len() - text.trim_start().len()).min(width * 3 / 4));
    let options = Options::new(width).break_words(break_words).word_splitter(WordSplitter::NoHyphenation);
    let words = Vec::from_iter(text.split_whitespace()).join(" ");
    textwrap::fill(&words, options.initial_indent(&indent).subsequent_indent(&indent)).into()
}
