//! Writes tables and lines of text in the selected format.

use std::io::{self, BufWriter, IsTerminal, Write};
use std::os::fd::AsFd;
use std::path::Path;

use anstream::{AutoStream, ColorChoice};
use anyhow::Result;

use super::destination::Destination;
use super::table::{Highlight, Table};
use super::text::{MIN_WRAP_WIDTH, get_line_width, replace_control_characters, wrap_text};
use super::{aligned, csv, json};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    #[default]
    Table,
    Csv,
    Json,
}

/// A buffered destination. A caller that uses `Write` must flush it to detect a write error.
pub struct Output {
    pub format: Format,
    file: BufWriter<Destination>,
    /// The terminal's width, or `usize::MAX` if the destination is not a terminal.
    max_width: usize,
    has_color: bool,
    /// The column widths of the rows from `append_rows`. `None` until its first call.
    appended_widths: Option<Vec<usize>>,
}

impl Output {
    /// Opens `path`, or `default_stream` if it is `None`.
    pub fn new(format: Format, path: Option<&Path>, default_stream: impl AsFd) -> Result<Output> {
        let destination = Destination::new(path, default_stream)?;
        let terminal_size = terminal_size::terminal_size_of(&destination.file);
        Ok(Output {
            format,
            max_width: terminal_size.map_or(usize::MAX, |(width, _)| width.0.into()),
            has_color: destination.file.is_terminal()
                && AutoStream::choice(&destination.file) != ColorChoice::Never,
            file: BufWriter::new(destination),
            appended_widths: None,
        })
    }

    /// Truncates the file now, so that stale results do not remain if nothing is written.
    pub fn truncate_file(&mut self) -> io::Result<()> {
        self.file.get_mut().truncate_file_once()
    }

    /// Wraps `text` in the escape sequences of `highlight`, if color is enabled.
    pub fn style_text(&self, text: &str, highlight: Option<Highlight>) -> String {
        let style = highlight.filter(|_| self.has_color).map(Highlight::to_style).unwrap_or_default();
        format!("{style}{text}{style:#}")
    }

    /// Writes `text`, wrapped to the terminal. CSV and JSON omit it.
    pub fn write_note(&mut self, text: &str) -> io::Result<()> {
        if self.format == Format::Table {
            writeln!(self.file, "{}", wrap_text(&replace_control_characters(text), self.max_width, false))?;
        }
        self.flush()
    }

    /// Like `write_note`, but with CSV and JSON `text` goes to standard error.
    pub fn write_diagnostic(&mut self, text: &str) -> io::Result<()> {
        if self.format != Format::Table {
            eprintln!("{}", replace_control_characters(text));
        }
        self.write_note(text)
    }

    /// Writes `prefix` and `text`, with continuation lines indented by the width of `prefix`.
    pub fn write_hanging_line(
        &mut self,
        prefix: &str,
        highlight: Option<Highlight>,
        text: &str,
    ) -> io::Result<()> {
        let indent = get_line_width(prefix);
        let width = self.max_width.saturating_sub(indent).max(MIN_WRAP_WIDTH);
        let text = wrap_text(&replace_control_characters(text), width, false)
            .replace('\n', &format!("\n{:indent$}", ""));
        writeln!(self.file, "{}{text}", self.style_text(prefix, highlight))
    }

    /// Writes a complete table. In JSON it is an array of objects.
    pub fn write_table(&mut self, table: &Table) -> io::Result<()> {
        match self.format {
            Format::Table => {
                let sections = aligned::split_columns(aligned::format_columns(table), self.max_width);
                for (index, columns) in sections.iter().enumerate() {
                    self.file.write_all(if index == 0 { b"" } else { b"\n" })?;
                    let widths = aligned::fit_column_widths(columns, self.max_width);
                    aligned::write_columns(&mut self.file, table, columns, &widths, true, self.has_color)?;
                }
            }
            Format::Csv => csv::write_table(&mut self.file, table, true)?,
            Format::Json => json::write_array(&mut self.file, table)?,
        }
        self.flush()
    }

    /// Writes the `tables` that have rows, separated by blank lines. Only for `Format::Table`.
    pub fn write_tables(&mut self, tables: &[Table]) -> io::Result<()> {
        for (index, table) in tables.iter().filter(|table| !table.rows.is_empty()).enumerate() {
            self.file.write_all(if index == 0 { b"" } else { b"\n" })?;
            self.write_table(table)?;
        }
        Ok(())
    }

    /// Continues a streamed table with the rows of `table`. Only the first call writes the header, columns
    /// never become narrower, and JSON is written as JSON Lines.
    pub fn append_rows(&mut self, table: &Table) -> io::Result<()> {
        let with_header = self.appended_widths.is_none();
        let widths = self.appended_widths.get_or_insert_with(|| vec![0; table.column_names.len()]);
        match self.format {
            Format::Table => {
                let columns = aligned::format_columns(table);
                for (width, fitted) in
                    widths.iter_mut().zip(aligned::fit_column_widths(&columns, self.max_width))
                {
                    *width = fitted.max(*width);
                }
                aligned::write_columns(&mut self.file, table, &columns, widths, with_header, self.has_color)?;
            }
            Format::Csv => csv::write_table(&mut self.file, table, with_header)?,
            Format::Json => json::write_lines(&mut self.file, table)?,
        }
        self.flush()
    }
}

impl Write for Output {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.file.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}

#[cfg(test)]
mod tests;
