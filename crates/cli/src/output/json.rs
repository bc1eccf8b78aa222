//! JSON with one object for each row, and one row on each line.

use std::io::{self, Write};

use serde_core::{Serialize, Serializer};
use serde_json::ser::Formatter;

use super::table::{Cell, Table};

impl Serialize for Cell {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Cell::Empty => serializer.serialize_none(),
            Cell::Text(text) | Cell::Highlighted(text, _) => serializer.serialize_str(text),
            Cell::Boolean(value) => serializer.serialize_bool(*value),
            Cell::Integer(value) => serializer.serialize_i128(*value),
            Cell::Float(value, _) => serializer.serialize_f64(*value),
        }
    }
}

struct Row<'a>(&'a Table, &'a [Cell]);

impl Serialize for Row<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.column_names.iter().zip(self.1))
    }
}

/// Breaks lines between array elements only, and writes floats as the CSV format does.
struct RowFormatter;

impl Formatter for RowFormatter {
    fn begin_array_value<W: ?Sized + Write>(&mut self, output: &mut W, is_first: bool) -> io::Result<()> {
        output.write_all(if is_first { b"\n  " } else { b",\n  " })
    }

    fn end_array<W: ?Sized + Write>(&mut self, output: &mut W) -> io::Result<()> {
        output.write_all(b"\n]")
    }

    fn begin_object_key<W: ?Sized + Write>(&mut self, output: &mut W, is_first: bool) -> io::Result<()> {
        output.write_all(if is_first { b"" } else { b", " })
    }

    fn begin_object_value<W: ?Sized + Write>(&mut self, output: &mut W) -> io::Result<()> {
        output.write_all(b": ")
    }

    fn write_f64<W: ?Sized + Write>(&mut self, output: &mut W, value: f64) -> io::Result<()> {
        write!(output, "{value}")
    }
}

fn write_value(output: &mut impl Write, value: impl Serialize) -> io::Result<()> {
    value.serialize(&mut serde_json::Serializer::with_formatter(&mut *output, RowFormatter))?;
    writeln!(output)
}

pub fn write_array(output: &mut impl Write, table: &Table) -> io::Result<()> {
    write_value(output, Vec::from_iter(table.rows.iter().map(|cells| Row(table, cells))))
}

/// Writes the rows as JSON Lines.
pub fn write_lines(output: &mut impl Write, table: &Table) -> io::Result<()> {
    table.rows.iter().try_for_each(|cells| write_value(output, Row(table, cells)))
}
