use super::*;
use crate::output::table::Cell;

fn create_sample_table() -> Table {
    let mut table = Table::new(["name", "count", "note"]);
    table.push_row(["=1+1".into(), (-1_234_567).into(), "one two three four five six seven".into()]);
    table.push_row(["日本\"\x1b".into(), f64::NAN.into()]);
    table
}

fn capture_output(
    format: Format,
    max_width: usize,
    write: impl FnOnce(&mut Output) -> io::Result<()>,
) -> String {
    let file = tempfile::NamedTempFile::new().unwrap();
    let output = Output::new(format, Some(file.path()), io::stdout()).unwrap();
    write(&mut Output { max_width, ..output }).unwrap();
    std::fs::read_to_string(file.path()).unwrap()
}

fn render_table(format: Format, max_width: usize, table: &Table) -> String {
    capture_output(format, max_width, |output| output.write_table(table))
}

#[test]
fn aligns_and_wraps_table_to_terminal_width() {
    let expected = "name         count  note\n\
                    =1+1    -1,234,567  one two three four\n                    five six seven\n\
                    日本\"            -  -\n";
    assert_eq!(render_table(Format::Table, 40, &create_sample_table()), expected);
}

#[test]
fn splits_wide_table_into_sections() {
    let mut table = Table::new(["name", "first", "second_percent"]);
    table.push_row(["x".repeat(30).into(), 1_000_000.into(), 2_000_000.into()]);
    let expected = format!(
        "name{0:27}first\n{1}  1,000,000\nxxxxx\n\nname{0:24}second %\n{1}  2,000,000\nxxxxx\n",
        "",
        "x".repeat(25)
    );
    assert_eq!(render_table(Format::Table, 36, &table), expected);
}

#[test]
fn keeps_indentation_of_wrapped_cell() {
    let mut table = Table::new(["region", "calls"]);
    table.push_row(["    assemble the global matrix".into(), 1.into()]);
    let expected = "region                calls\n    assemble the          1\n    global matrix\n";
    assert_eq!(render_table(Format::Table, 27, &table), expected);
}

#[test]
fn wraps_emoji_sequences_without_losing_characters() {
    let mut table = Table::new(["region", "calls"]);
    table.push_row(["\u{2764}\u{fe0f}".repeat(40).into(), 1.into()]);
    assert_eq!(render_table(Format::Table, 30, &table).matches('\u{2764}').count(), 40);
}

#[test]
fn aligns_and_colors_rows_across_batches() {
    let mut table = Table::new(["status", "count"]);
    let mut expected = String::from("\x1b[1mstatus\x1b[0m  \x1b[1mcount\x1b[0m\n");
    for count in 0..1000 {
        table.push_row([Cell::Highlighted("ok".into(), Highlight::Success), count.into()]);
        expected += &format!("\x1b[32mok\x1b[0m      {count:5}\n");
    }
    let text = capture_output(Format::Table, 80, |output| {
        output.has_color = true;
        output.write_table(&table)
    });
    assert_eq!(text, expected);
}

#[test]
fn colors_header_and_highlighted_cells() {
    let mut table = Table::new(["status", "check"]);
    table.push_row([Cell::Highlighted("ok".into(), Highlight::Success), "a".into()]);
    let text = capture_output(Format::Table, 80, |output| {
        output.has_color = true;
        output.write_table(&table)
    });
    assert_eq!(text, "\x1b[1mstatus\x1b[0m  \x1b[1mcheck\x1b[0m\n\x1b[32mok\x1b[0m      a\n");
}

#[test]
fn escapes_csv_formulas_but_not_negative_numbers() {
    let expected = "name,count,note\n'=1+1,-1234567,one two three four five six seven\n\"日本\"\"\x1b\",,\n";
    assert_eq!(render_table(Format::Csv, 80, &create_sample_table()), expected);
    let fields = ["@a", " +a", "\ta", "a\t=b", "a;=b", "a\rb", ""];
    let fields = fields.map(|text| csv::format_field(text, ::csv::QuoteStyle::Necessary).unwrap());
    assert_eq!(fields, ["'@a", "' +a", "\"'\ta\"", "\"a\t=b\"", "\"a;=b\"", "\"a\rb\"", ""]);
}

#[test]
fn writes_one_typed_json_object_per_line() {
    let expected = r#"[
  {"name": "=1+1", "count": -1234567, "note": "one two three four five six seven"},
  {"name": "日本\"\u001b", "count": null, "note": null}
]
"#;
    assert_eq!(render_table(Format::Json, 80, &create_sample_table()), expected);
    assert_eq!(render_table(Format::Json, 80, &Table::new(["name"])), "[\n]\n");
}

#[test]
fn writes_header_once_for_appended_rows() {
    let table = create_sample_table();
    for (format, line_count) in [(Format::Table, 5), (Format::Csv, 5), (Format::Json, 4)] {
        let text = capture_output(format, 80, |output| (0..2).try_for_each(|_| output.append_rows(&table)));
        assert_eq!(text.lines().count(), line_count, "{text}");
    }
}
