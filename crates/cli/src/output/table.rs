//! Typed cells under named columns, independent of the output format.

use anstyle::{AnsiColor, Style};

use super::text::replace_control_characters;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Highlight {
    Heading,
    Success,
    Warning,
    Error,
}

impl Highlight {
    pub fn to_style(self) -> Style {
        match self {
            Highlight::Heading => Style::new().bold(),
            Highlight::Success => AnsiColor::Green.on_default(),
            Highlight::Warning => AnsiColor::Yellow.on_default(),
            Highlight::Error => AnsiColor::Red.on_default(),
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Cell {
    /// A dash in aligned text, an empty field in CSV, and null in JSON.
    Empty,
    Text(String),
    Highlighted(String, Highlight),
    Boolean(bool),
    Integer(i128),
    /// A value and its number of decimals in aligned text. CSV and JSON have full precision.
    /// A value that is not finite is written like `Empty`.
    Float(f64, usize),
}

macro_rules! impl_cell_from {
    ($($source:ty),+ => |$value:ident| $cell:expr) => {$(
        impl From<$source> for Cell {
            fn from($value: $source) -> Cell {
                $cell
            }
        }
    )+};
}
impl_cell_from!(&str, &String => |text| Cell::Text(text.into()));
impl_cell_from!(String => |text| Cell::Text(text));
impl_cell_from!(i32, u32, i64, u64, usize => |value| Cell::Integer(value as i128));
impl_cell_from!(f64 => |value| Cell::Float(value, 2));
impl_cell_from!(bool => |value| Cell::Boolean(value));

impl<T: Into<Cell>> From<Option<T>> for Cell {
    fn from(value: Option<T>) -> Cell {
        value.map_or(Cell::Empty, T::into)
    }
}

impl Cell {
    pub fn is_numeric(&self) -> bool {
        matches!(self, Cell::Integer(_) | Cell::Float(..))
    }

    pub fn to_display_string(&self) -> String {
        match self {
            Cell::Text(text) | Cell::Highlighted(text, _) => replace_control_characters(text),
            Cell::Boolean(value) => if *value { "yes" } else { "no" }.into(),
            Cell::Integer(value) => group_digits(value.to_string()),
            Cell::Float(value, decimals) if value.is_finite() => group_digits(format!("{value:.decimals$}")),
            Cell::Float(..) | Cell::Empty => "-".into(),
        }
    }
}

/// Inserts thousands separators into a decimal number.
fn group_digits(mut number: String) -> String {
    let sign_length = usize::from(number.starts_with('-'));
    let mut group_end = number.find('.').unwrap_or(number.len());
    while group_end > sign_length + 3 {
        group_end -= 3;
        number.insert(group_end, ',');
    }
    number
}

pub struct Table {
    /// Also the header in CSV and the keys in JSON.
    pub(super) column_names: Vec<String>,
    pub(super) rows: Vec<Vec<Cell>>,
}

impl Table {
    pub fn new(column_names: impl IntoIterator<Item = impl Into<String>>) -> Table {
        Table { column_names: column_names.into_iter().map(Into::into).collect(), rows: Vec::new() }
    }

    /// Appends `cells` as a row, padded with `Cell::Empty`.
    pub fn push_row(&mut self, cells: impl IntoIterator<Item = Cell>) {
        let mut row = Vec::from_iter(cells);
        debug_assert!(row.len() <= self.column_names.len());
        row.resize(self.column_names.len(), Cell::Empty);
        self.rows.push(row);
    }
}
