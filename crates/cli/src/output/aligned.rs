//! Tables as aligned text, rendered by `tabled`.
//!
//! The column widths are chosen here, because `tabled` cannot split a wide table into sections, and
//! its own fitting breaks numbers and drops the indentation of a call tree.

use std::io::{self, Write};

use tabled::builder::Builder;
use tabled::grid::records::vec_records::{Cell as _, Text};
use tabled::settings::object::Columns;
use tabled::settings::{Alignment, Color, Padding, Style, Width};

use super::table::{Cell, Highlight, Table};
use super::text::{MIN_WRAP_WIDTH, get_line_width, wrap_text};

const COLUMN_GAP: usize = 2;
/// A table is split into sections before a text column becomes narrower than this.
const MIN_TEXT_WIDTH: usize = 20;
/// `tabled` renders into memory, where one long name would otherwise pad every row of the table.
const ROWS_PER_BATCH: usize = 256;

/// The display strings of one column, starting with its header.
#[derive(Clone)]
pub struct Column {
    table_index: usize,
    texts: Vec<String>,
    content_width: usize,
    is_numeric: bool,
}

impl Column {
    fn get_min_width(&self) -> usize {
        if self.is_numeric { self.content_width } else { self.content_width.min(MIN_TEXT_WIDTH) }
    }

    /// Returns the smallest width at which no word is split.
    fn compute_word_width(&self) -> usize {
        let measure =
            |text: &String| wrap_text(text, MIN_WRAP_WIDTH, false).lines().map(get_line_width).max();
        self.texts.iter().filter_map(measure).fold(MIN_WRAP_WIDTH, usize::max)
    }
}

pub fn format_columns(table: &Table) -> Vec<Column> {
    let format_column = |(table_index, name): (usize, &String)| {
        let mut cells = table.rows.iter().map(|row| &row[table_index]);
        let header = name.replace("_percent", " %");
        let texts = Vec::from_iter([header].into_iter().chain(cells.clone().map(Cell::to_display_string)));
        let content_width = texts.iter().map(|text| get_line_width(text)).max().unwrap_or(0);
        Column { table_index, texts, content_width, is_numeric: cells.any(Cell::is_numeric) }
    };
    table.column_names.iter().enumerate().map(format_column).collect()
}

fn sum_widths(widths: impl IntoIterator<Item = usize>) -> usize {
    widths.into_iter().map(|width| width + COLUMN_GAP).sum::<usize>().saturating_sub(COLUMN_GAP)
}

/// Splits `columns` into sections that fit `max_width`. Each section repeats the key columns, which
/// end with the first text column.
pub fn split_columns(mut columns: Vec<Column>, max_width: usize) -> Vec<Vec<Column>> {
    let key_count = columns.iter().position(|column| !column.is_numeric).unwrap_or(0) + 1;
    let value_columns = columns.split_off(key_count);
    let mut sections = Vec::new();
    for column in value_columns {
        let width = sum_widths(columns.iter().chain([&column]).map(Column::get_min_width));
        if columns.len() > key_count && width > max_width {
            let key_columns = columns[..key_count].to_vec();
            sections.push(std::mem::replace(&mut columns, key_columns));
        }
        columns.push(column);
    }
    sections.push(columns);
    sections
}

/// Narrows the widest text column until the total fits `max_width`. Words are split only as a last resort.
pub fn fit_column_widths(columns: &[Column], max_width: usize) -> Vec<usize> {
    let mut widths = Vec::from_iter(columns.iter().map(|column| column.content_width));
    for get_limit in [Column::compute_word_width, Column::get_min_width] {
        let total_width = sum_widths(widths.iter().copied());
        if total_width <= max_width {
            break;
        }
        let limits =
            columns.iter().map(|column| if column.is_numeric { usize::MAX } else { get_limit(column) });
        let limits = Vec::from_iter(limits);
        for _ in max_width..total_width {
            let shrinkable = widths.iter_mut().zip(&limits).filter(|(width, limit)| **width > **limit);
            let Some((width, _)) = shrinkable.max_by_key(|(width, _)| **width) else { break };
            *width -= 1;
        }
    }
    widths
}

/// Returns the color of a cell. Row 0 is the header.
fn get_color(table: &Table, row_index: usize, column: &Column) -> Option<Color> {
    let style = match row_index.checked_sub(1).map(|index| &table.rows[index][column.table_index]) {
        None => Highlight::Heading.to_style(),
        Some(Cell::Highlighted(_, highlight)) => highlight.to_style(),
        Some(_) => return None,
    };
    Some(Color::new(format!("{style}"), format!("{style:#}")))
}

/// Writes `columns` of `table`, each wrapped and padded to its entry in `widths`.
pub fn write_columns(
    output: &mut impl Write,
    table: &Table,
    columns: &[Column],
    widths: &[usize],
    with_header: bool,
    has_color: bool,
) -> io::Result<()> {
    let mut grid_widths = Vec::from_iter(widths.iter().map(|width| width + COLUMN_GAP));
    for first_row in (usize::from(!with_header)..=table.rows.len()).step_by(ROWS_PER_BATCH) {
        let row_indices = (first_row..=table.rows.len()).take(ROWS_PER_BATCH);
        let mut wrap_cell = |row_index: usize, index: usize| {
            let text =
                Text::new(wrap_text(&columns[index].texts[row_index], widths[index], true).into_owned());
            // textwrap undercounts some emoji sequences, and `tabled` must never get too small a width.
            grid_widths[index] = grid_widths[index].max(text.width() + COLUMN_GAP);
            text
        };
        let wrap_row = |row_index| (0..columns.len()).map(|index| wrap_cell(row_index, index)).collect();
        let mut grid = Builder::from_vec(row_indices.clone().map(wrap_row).collect()).build();
        grid.with(Style::empty()).with(Padding::new(0, COLUMN_GAP, 0, 0));
        for (index, column) in columns.iter().enumerate() {
            if column.is_numeric {
                grid.modify(Columns::one(index), Alignment::right());
            }
            for row_index in row_indices.clone() {
                if has_color && let Some(color) = get_color(table, row_index, column) {
                    grid.modify((row_index - first_row, index), color);
                }
            }
        }
        grid.with(Width::list(grid_widths.clone()));
        grid.to_string().lines().try_for_each(|line| writeln!(output, "{}", line.trim_end()))?;
    }
    Ok(())
}
