//! Definitions of presets and user events, and the parser of the CSV files that contain them.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use super::formula::Formula;
use crate::error::{Error, Result, ensure, error};
use crate::sys::transient;

/// The maximum size of a definition file, in bytes. PAPI's own table has about 130,000.
pub const MAX_FILE_SIZE: u64 = 16 << 20;
/// The maximum number of terms of an event, both before and after expansion.
pub const MAX_TERMS: usize = 64;

/// A derived event whose terms are not resolved yet.
#[derive(Clone, Debug, PartialEq)]
pub struct Definition {
    pub name: String,
    /// PAPI's name for the derivation, such as `DERIVED_ADD`.
    pub kind: &'static str,
    pub formula: Formula,
    pub terms: Vec<String>,
    pub short: Option<String>,
    pub long: Option<String>,
    pub note: Option<String>,
    /// The line number in the file, or 0 for a built-in definition.
    pub line: usize,
}

impl Definition {
    /// Defines `name` as an alias of the event `target`.
    pub fn new_alias(name: &str, target: &str) -> Definition {
        Definition {
            name: name.to_owned(),
            kind: "NOT_DERIVED",
            formula: Formula::new_identity(),
            terms: vec![target.to_owned()],
            short: None,
            long: None,
            note: None,
            line: 0,
        }
    }
}

/// The definitions of a file's active sections, and its errors with their line numbers.
#[derive(Debug, Default)]
pub struct ParsedFile {
    pub definitions: Vec<Definition>,
    pub errors: Vec<(usize, Error)>,
    /// The number of definition lines in active sections, including invalid ones.
    pub applied_count: usize,
    /// The number of definition lines in inactive sections.
    pub skipped_count: usize,
}

/// Reads a definition file. Invalid UTF-8 is replaced.
pub fn read_file(path: &Path) -> Result<String> {
    let mut bytes = Vec::new();
    let file = File::open(path).inspect_err(transient::record_io_error)?;
    file.take(MAX_FILE_SIZE + 1).read_to_end(&mut bytes)?;
    ensure!(
        bytes.len() as u64 <= MAX_FILE_SIZE,
        InvalidArgument,
        "the file is larger than {MAX_FILE_SIZE} bytes"
    );
    ensure!(!bytes.is_empty(), InvalidArgument, "the file is empty");
    ensure!(
        !bytes.contains(&0),
        InvalidArgument,
        "the file contains NUL bytes",
        hint = "save it as UTF-8 text, not as UTF-16"
    );
    Ok(String::from_utf8_lossy_owned(bytes))
}

/// Parses the definitions of the active sections of `text`.
///
/// `match_section` gets the upper-case keyword and the PMU name of a possible section header. It returns
/// whether that section is active, or `None` if the keyword opens no section.
pub fn parse_file(text: &str, match_section: impl Fn(&str, &str) -> Option<bool>) -> ParsedFile {
    let mut parsed = ParsedFile::default();
    // `None` before the first section.
    let mut is_section_active = None;
    // Consecutive headers with the same keyword share the definitions that follow.
    let mut header_keyword = None;
    let lines = text.trim_start_matches('\u{feff}').lines().flat_map(|line| line.split('\r'));
    for (line_number, line) in (1..).zip(lines) {
        let line = strip_comment(line).trim().trim_end_matches([',', ' ', '\t']);
        let mut fields = line.split(',').map(strip_quotes);
        let keyword = fields.next().unwrap_or_default().to_ascii_uppercase();
        let pmu = fields.next();
        let is_shared = is_section_active == Some(true) && header_keyword.as_ref() == Some(&keyword);
        let match_header =
            || is_shared.then_some(true).or_else(|| match_section(&keyword, pmu.unwrap_or("")));
        let error = match (keyword.as_str(), is_section_active) {
            _ if line.is_empty() || keyword.starts_with('#') => None,
            ("PRESET" | "EVENT", None) => Some(error!(
                InvalidArgument,
                "no CPU line comes before this definition",
                hint = "add CPU,perf for any machine"
            )),
            ("PRESET" | "EVENT", Some(false)) => {
                (header_keyword, parsed.skipped_count) = (None, parsed.skipped_count + 1);
                None
            }
            ("PRESET" | "EVENT", Some(true)) => {
                (header_keyword, parsed.applied_count) = (None, parsed.applied_count + 1);
                parse_definition(line, line_number)
                    .map(|definition| parsed.definitions.push(definition))
                    .err()
            }
            _ if let Some(is_active) = match_header() => {
                let lacks_pmu = keyword == "CPU" && pmu.is_none();
                (is_section_active, header_keyword) = (Some(is_active), Some(keyword));
                lacks_pmu.then(|| {
                    error!(InvalidArgument, "CPU needs a PMU name", hint = "perf matches any machine")
                })
            }
            _ if !line.contains(',') && line.contains([';', '\t']) => {
                Some(error!(InvalidArgument, "fields must be separated by commas"))
            }
            _ => Some(error!(InvalidArgument, "a line begins with CPU, PRESET, EVENT or #")),
        };
        parsed.errors.extend(error.map(|error| (line_number, error)));
    }
    parsed
}

/// A `#` at the start of a word starts a comment, except in a formula or a description.
fn strip_comment(line: &str) -> &str {
    let (mut field_start, mut is_formula) = (0, false);
    for (index, field) in line.split(',').enumerate() {
        if index > 2 && is_label(field) {
            break;
        }
        let is_word_start = |&offset: &usize| offset == 0 || field[..offset].ends_with(char::is_whitespace);
        let mut offsets = field.match_indices('#').map(|(offset, _)| offset);
        if !is_formula && let Some(offset) = offsets.find(is_word_start) {
            return &line[..field_start + offset];
        }
        is_formula = index == 2 && strip_quotes(field).to_ascii_uppercase().ends_with("FIX");
        field_start += field.len() + 1;
    }
    line
}

/// The index of the description that `field` introduces: short, long or note.
fn find_label_index(field: &str) -> Option<usize> {
    ["SDESC", "LDESC", "NOTE"].iter().position(|label| label.eq_ignore_ascii_case(strip_quotes(field)))
}

fn is_label(field: &str) -> bool {
    find_label_index(field).is_some()
}

fn parse_definition(line: &str, line_number: usize) -> Result<Definition> {
    let fields: Vec<&str> = line.split(',').skip(1).collect();
    let first_label = (2..fields.len()).find(|&index| is_label(fields[index])).unwrap_or(fields.len());
    let (head, labeled_fields) = fields.split_at(first_label);
    let head: Vec<&str> = head.iter().copied().map(strip_quotes).collect();
    let [name, kind, operands @ ..] = head.as_slice() else {
        return Err(error!(InvalidArgument, "a definition needs a name, a kind and at least one event"));
    };
    ensure!(!name.is_empty(), InvalidArgument, "the definition has no name");
    let (kind, formula, terms) =
        parse_derivation(kind, operands).map_err(|error| error.with_subject(name))?;

    let mut descriptions = [None, None, None];
    // A description extends to the next label, so it may contain commas.
    for fields in labeled_fields.chunk_by(|_, next| !is_label(next)) {
        if let Some(index) = find_label_index(fields[0]) {
            descriptions[index] = Some(strip_brackets(strip_quotes(&fields[1..].join(","))).to_owned());
        }
    }
    let [short, long, note] = descriptions;
    Ok(Definition { name: (*name).to_owned(), kind, formula, terms, short, long, note, line: line_number })
}

/// Returns the normalized kind, the formula and the terms. `fields` are those after `kind`.
fn parse_derivation(kind: &str, fields: &[&str]) -> Result<(&'static str, Formula, Vec<String>)> {
    let kind = kind.to_ascii_uppercase();
    let (formula_text, term_fields) = match (kind.as_str(), fields) {
        ("DERIVED_POSTFIX" | "DERIVED_INFIX", [formula_text, terms @ ..]) => (*formula_text, terms),
        _ => ("", fields),
    };
    let terms = join_event_names(term_fields);
    let term_count = terms.len();
    ensure!(
        (1..=MAX_TERMS).contains(&term_count) && !terms.iter().any(String::is_empty),
        InvalidArgument,
        "a definition has 1 to {MAX_TERMS} events, and no empty field between them"
    );
    let join_terms = |first: usize, operator| {
        (first..term_count).map(|index| format!("N{index}")).collect::<Vec<_>>().join(operator)
    };
    let parse_infix = |text: &str| Formula::parse_infix(text, term_count);
    let (kind, formula) = match (kind.as_str(), term_count) {
        ("NOT_DERIVED", 1) => ("NOT_DERIVED", parse_infix("N0")),
        ("DERIVED_CMPD", _) => ("DERIVED_CMPD", parse_infix("N0")),
        ("DERIVED_ADD", _) => ("DERIVED_ADD", parse_infix(&join_terms(0, "+"))),
        ("DERIVED_SUB", _) => ("DERIVED_SUB", parse_infix(&join_terms(0, "-"))),
        // Rates per second: N0 counts cycles.
        ("DERIVED_PS", 2) => ("DERIVED_PS", parse_infix("N1*#/N0")),
        ("DERIVED_ADD_PS", 2..) => ("DERIVED_ADD_PS", parse_infix(&format!("({})*#/N0", join_terms(1, "+")))),
        ("DERIVED_POSTFIX", _) => ("DERIVED_POSTFIX", Formula::parse_postfix(formula_text, term_count)),
        ("DERIVED_INFIX", _) => ("DERIVED_POSTFIX", parse_infix(formula_text)),
        ("NOT_DERIVED" | "DERIVED_PS" | "DERIVED_ADD_PS", _) => {
            return Err(error!(InvalidArgument, "{kind} does not accept {term_count} events"));
        }
        _ => {
            return Err(error!(
                InvalidArgument,
                "{kind:?} is not NOT_DERIVED or DERIVED_ with ADD, SUB, PS, ADD_PS, CMPD, POSTFIX or INFIX"
            ));
        }
    };
    Ok((kind, formula?, terms))
}

/// Rejoins names in perf's syntax, such as `cpu/event=0xc0,umask=0/`, that span several fields.
fn join_event_names(fields: &[&str]) -> Vec<String> {
    let mut names: Vec<String> = Vec::new();
    let mut is_unterminated = false;
    for &field in fields {
        let slash_count = field.matches('/').count();
        match names.last_mut().filter(|_| is_unterminated) {
            Some(name) => {
                name.extend([",", field]);
                is_unterminated = slash_count == 0;
            }
            None => {
                names.push(field.to_owned());
                is_unterminated = slash_count == 1 && field.contains('=') && !field.contains(':');
            }
        }
    }
    names
}

fn strip_quotes(field: &str) -> &str {
    field.trim().trim_matches(['"', '\'']).trim()
}

fn strip_brackets(text: &str) -> &str {
    let strip_pair = |(open, close)| text.strip_circumfix(open, close);
    [('(', ')'), ('[', ']'), ('{', '}'), ('<', '>')].into_iter().find_map(strip_pair).unwrap_or(text)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The active sections are `CPU,perf` and `cuda,GH100`.
    fn parse_text(text: &str) -> ParsedFile {
        parse_file(text, |keyword, pmu| match keyword {
            "CPU" => Some(pmu.eq_ignore_ascii_case("perf")),
            "CUDA" => Some(pmu == "GH100"),
            _ => None,
        })
    }

    #[test]
    fn parses_only_active_sections() {
        let parsed = parse_text("CPU,perf\nCPU,skx\nEVENT,A,NOT_DERIVED,x\nCPU,skx\nEVENT,B,NOT_DERIVED,x\n");
        assert_eq!(parsed.definitions, [Definition { line: 3, ..Definition::new_alias("A", "x") }]);
        assert_eq!((parsed.applied_count, parsed.skipped_count, parsed.errors.len()), (1, 1, 0));
    }

    #[test]
    fn shares_sections_only_between_equal_keywords() {
        let parsed = parse_text(
            "CPU,perf\ncuda,GA100\nPRESET,A,NOT_DERIVED,x\ncuda,GH100\ncuda,GA100\nEVENT,B,NOT_DERIVED,x\n",
        );
        assert_eq!(parsed.definitions, [Definition { line: 6, ..Definition::new_alias("B", "x") }]);
        assert!(parsed.errors.is_empty());
    }

    #[test]
    fn keeps_commas_in_sysfs_event_names() {
        let parsed = parse_text(
            "CPU,perf\nEVENT,A,DERIVED_ADD,cpu/event=1, inv,umask=2/u,msr/tsc/,\"cpu/event=3,edge/\"",
        );
        let expected = ["cpu/event=1,inv,umask=2/u", "msr/tsc/", "cpu/event=3,edge/"];
        assert_eq!(parsed.definitions[0].terms, expected);
    }

    #[test]
    fn ignores_line_endings_case_quotes_and_padding() {
        let expected = parse_text("CPU,perf\n\nEVENT,A,DERIVED_INFIX,N0-N1,x,y,LDESC,one, two,NOTE,n\n");
        let actual = parse_text(
            "\u{feff}cpu , PERF,,,\r\n,,,\r\n event,\"A\",derived_infix, N0 - N1 ,x, y,ldesc,\"one, two\",NOTE,[n],,\r\n",
        );
        assert_eq!(actual.definitions, expected.definitions);
        assert_eq!(expected.definitions[0].long.as_deref(), Some("one, two"));
        assert!(actual.errors.is_empty());
    }

    #[test]
    fn strips_comments_outside_formulas_and_descriptions() {
        let expected = parse_text("CPU,perf\nEVENT,A,DERIVED_INFIX,N0*#,x\nEVENT,B,NOT_DERIVED,y#1\n");
        let actual = parse_text(
            "CPU,perf # all\nEVENT,A,DERIVED_INFIX,N0 * #,x # a, NOTE, b\nEVENT,B,NOT_DERIVED,y#1,#c\n",
        );
        assert_eq!((actual.definitions.len(), &actual.definitions), (2, &expected.definitions));
        let described = parse_text("CPU,perf\nEVENT,A,NOT_DERIVED,x,SDESC,# of loads");
        assert_eq!(described.definitions[0].short.as_deref(), Some("# of loads"));
    }

    #[test]
    fn reports_invalid_lines_and_keeps_valid_ones() {
        let parsed = parse_text(
            "EVENT,Z,NOT_DERIVED,x\nCPU,perf\nnonsense\nEVENT,A,DERIVED_MUL,x\nEVENT,B\nEVENT,C,DERIVED_ADD,x,y\nCPU",
        );
        assert_eq!(parsed.errors.iter().map(|(line, _)| *line).collect::<Vec<_>>(), [1, 3, 4, 5, 7]);
        assert_eq!(parsed.definitions[0].formula.to_string(), "N0|N1|+|");
    }
}
