//! CSV in which a spreadsheet never takes text for a formula.

use std::io::{self, Write};

use csv::{QuoteStyle, WriterBuilder};

use super::table::{Cell, Table};

/// Formats one field, with an apostrophe before text that would start a formula. Empty text is never quoted.
///
/// Each field has its own `csv::Writer`, because a writer's `QuoteStyle` is fixed.
pub fn format_field(text: &str, quote_style: QuoteStyle) -> io::Result<String> {
    if text.is_empty() {
        return Ok(String::new());
    }
    let is_formula = text.starts_with(['\t', '\r']) || text.trim_start().starts_with(['=', '+', '-', '@']);
    // Spreadsheets may also split an unquoted field at these characters.
    let quote_style = if text.contains([';', '\t']) { QuoteStyle::Always } else { quote_style };
    let mut record = Vec::new();
    WriterBuilder::new()
        .quote_style(quote_style)
        .buffer_capacity(text.len() + 4)
        .from_writer(&mut record)
        .write_record([if is_formula { format!("'{text}") } else { text.into() }])?;
    Ok(String::from_utf8_lossy(record.trim_suffix(b"\n")).into())
}

fn format_cell(cell: &Cell) -> io::Result<String> {
    Ok(match cell {
        Cell::Text(text) | Cell::Highlighted(text, _) => format_field(text, QuoteStyle::Necessary)?,
        Cell::Boolean(value) => value.to_string(),
        Cell::Integer(value) => value.to_string(),
        Cell::Float(value, _) if value.is_finite() => value.to_string(),
        Cell::Float(..) | Cell::Empty => String::new(),
    })
}

pub fn write_table(output: &mut impl Write, table: &Table, with_header: bool) -> io::Result<()> {
    let header = with_header.then(|| Vec::from_iter(table.column_names.iter().map(Cell::from)));
    for row in header.iter().chain(&table.rows) {
        writeln!(output, "{}", row.iter().map(format_cell).collect::<io::Result<Vec<_>>>()?.join(","))?;
    }
    Ok(())
}
