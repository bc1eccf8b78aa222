//! Property tests of the parsers of user input: formulas, definition files and event names.

use papi::ErrorKind;
use papi::internal::events::definitions::{ParsedFile, parse_file};
use papi::internal::events::formula::Formula;
use papi::internal::events::generic;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;

const COUNTS: [i64; 3] = [7, 1000, 29];
const FORMULA_TOKENS: &[&str] = &[
    "N0",
    "n2",
    "N3",
    "N",
    "1",
    ".",
    "0",
    "999999999999999999",
    "#",
    "+",
    "-",
    "*",
    "/",
    "(",
    ")",
    "|",
    " ",
];
const LINE_TOKENS: &[&str] = &[
    "EVENT,A,",
    "NOT_DERIVED,",
    "DERIVED_INFIX,",
    "DERIVED_ADD_PS,",
    "N0",
    "x",
    ",",
    ",NOTE",
    "\"",
    "[",
    "/",
    "=",
    "#",
];

/// An expression with minimal parentheses.
#[derive(Clone, Debug)]
struct Expression {
    infix: String,
    postfix: String,
    precedence: u8,
    /// The numerator and denominator, or `None` after a division by zero.
    value: Option<(i128, i128)>,
}

fn build_operand(text: String, numerator: i64, denominator: i64) -> Expression {
    let value = Some((numerator.into(), denominator.into()));
    Expression { postfix: format!("{text}|"), infix: text, precedence: 2, value }
}

fn build_operation(left: Expression, operator: char, right: Expression, padding: &str) -> Expression {
    let precedence = u8::from("*/".contains(operator));
    let format_operand = |operand: &Expression, needs_parentheses| {
        if needs_parentheses { format!("({})", operand.infix) } else { operand.infix.clone() }
    };
    let value = left.value.zip(right.value).and_then(|((a, b), (c, d))| match operator {
        '+' => Some((a * d + c * b, b * d)),
        '-' => Some((a * d - c * b, b * d)),
        '*' => Some((a * c, b * d)),
        _ => (c != 0).then_some((a * d, b * c)),
    });
    let operands = [
        format_operand(&left, left.precedence < precedence),
        format_operand(&right, right.precedence <= precedence),
    ];
    let postfix = format!("{}{}{operator}|", left.postfix, right.postfix);
    Expression { infix: operands.join(&format!("{padding}{operator}{padding}")), postfix, precedence, value }
}

fn generate_expression() -> impl Strategy<Value = Expression> {
    let operands = prop_oneof![
        (0..COUNTS.len()).prop_map(|index| build_operand(format!("N{index}"), COUNTS[index], 1)),
        (0..20i64).prop_map(|integer| build_operand(integer.to_string(), integer, 1)),
        (0..100i64).prop_map(|hundredths| build_operand(format!("0.{hundredths:02}"), hundredths, 100)),
    ];
    operands.prop_recursive(3, 8, 2, |inner| {
        (inner.clone(), select(&['+', '-', '*', '/']), inner, select(&["", " ", "\t"]))
            .prop_map(|(left, operator, right, padding)| build_operation(left, operator, right, padding))
    })
}

/// Concatenates random `tokens` and, rarely, arbitrary characters.
fn generate_text(tokens: &'static [&'static str]) -> impl Strategy<Value = String> {
    let token =
        prop_oneof![9 => select(tokens).prop_map(str::to_owned), 1 => any::<char>().prop_map(String::from)];
    vec(token, 0..12).prop_map(|tokens| tokens.concat())
}

/// The fields of a valid `EVENT` line.
fn generate_definition() -> impl Strategy<Value = Vec<String>> {
    ("[A-Z]{6}", generate_expression(), 0..3, "[a-z]{1,8}").prop_map(|(name, expression, kind, note)| {
        let derivation = match kind {
            0 => "DERIVED_ADD".to_owned(),
            1 => format!("DERIVED_INFIX,{}", expression.infix),
            _ => format!("DERIVED_POSTFIX,{}", expression.postfix),
        };
        format!("EVENT,{name},{derivation},x,y,z,NOTE,a {note}").split(',').map(str::to_owned).collect()
    })
}

fn parse_text(text: &str) -> ParsedFile {
    parse_file(text, |keyword, pmu| (keyword == "CPU").then(|| pmu.eq_ignore_ascii_case("perf")))
}

fn format_file(lines: &[Vec<String>], format_field: impl Fn(&str) -> String, line_ending: &str) -> String {
    let format_line = |fields: &Vec<String>| {
        fields.iter().map(|field| format_field(field)).collect::<Vec<_>>().join(",") + line_ending
    };
    format!("CPU,perf{line_ending}{}", lines.iter().map(format_line).collect::<String>())
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn evaluates_expressions_exactly(expression in generate_expression()) {
        let formula = Formula::parse_infix(&expression.infix, COUNTS.len()).unwrap();
        prop_assert_eq!(&formula.to_string(), &expression.postfix);
        prop_assert_eq!(&formula, &Formula::parse_postfix(&expression.postfix, COUNTS.len()).unwrap());
        let expected = expression.value.and_then(|(numerator, denominator)| i64::try_from(numerator / denominator).ok());
        prop_assert_eq!(formula.evaluate_integer(|index| COUNTS[index]).ok(), expected);
        if let Some((weights, expected)) = formula.get_weights().zip(expected) {
            let products = weights.iter().map(|&(term, weight)| i128::from(COUNTS[term]) * i128::from(weight));
            prop_assert_eq!(products.sum::<i128>(), expected.into());
        }
    }

    #[test]
    fn round_trips_every_accepted_formula(text in generate_text(FORMULA_TOKENS), counts in any::<[i64; 3]>()) {
        for formula in [Formula::parse_infix(&text, 3), Formula::parse_postfix(&text, 3)].into_iter().flatten() {
            let reparsed = Formula::parse_postfix(&formula.to_string(), 3).unwrap();
            let get_count = |index: usize| counts[index];
            prop_assert_eq!(reparsed.evaluate_integer(get_count), formula.evaluate_integer(get_count));
        }
    }

    #[test]
    fn ignores_line_endings_case_quotes_and_padding(
        lines in vec(generate_definition(), 1..4),
        byte_order_mark in select(&["", "\u{feff}"]),
        line_ending in select(&["\n", "\r\n", "\r", ",,\r\n", " \n"]),
        padding in select(&["", " ", "\t"]),
        quote in select(&["", "\"", "'"]),
        is_lowercase in any::<bool>(),
    ) {
        let expected = parse_text(&format_file(&lines, str::to_owned, "\n"));
        let format_field = |field: &str| {
            let is_name = field.len() == 6 && field.bytes().all(|byte| byte.is_ascii_uppercase());
            let field = if is_lowercase && !is_name { field.to_ascii_lowercase() } else { field.to_owned() };
            format!("{padding}{quote}{field}{quote}{padding}")
        };
        let actual = parse_text(&(byte_order_mark.to_owned() + &format_file(&lines, format_field, line_ending)));
        prop_assert_eq!((expected.definitions.len(), actual.errors.len()), (lines.len(), 0));
        prop_assert_eq!(actual.definitions, expected.definitions);
    }

    #[test]
    fn confines_errors_to_the_invalid_line(fields in generate_definition(), random_line in generate_text(LINE_TOKENS)) {
        let (random_line, valid_line) = (random_line.replace(['\r', '\n'], ""), fields.join(","));
        let expected = parse_text(&format!("CPU,perf\n\n{valid_line}"));
        let actual = parse_text(&format!("CPU,perf\n{random_line}\n{valid_line}"));
        prop_assert_eq!(actual.definitions.last(), expected.definitions.last());
        prop_assert!(actual.errors.iter().all(|(line, _)| *line == 2));
    }

    #[test]
    fn ignores_case_of_generic_names(
        name in select(generic::list_event_names().collect::<Vec<_>>()),
        qualifiers in select(&["", ":u", ":u=1:k=0", ":cpu=3", ":mg=1"]),
        uppercase_mask in any::<u64>(),
        has_prefix in any::<bool>(),
    ) {
        let name = name + qualifiers;
        let change_case = |(offset, character): (usize, char)| match uppercase_mask >> (offset % 64) & 1 {
            0 => character.to_ascii_lowercase(),
            _ => character.to_ascii_uppercase(),
        };
        let start = if has_prefix { 0 } else { "perf::".len() };
        let mixed_case_name: String = name[start..].char_indices().map(change_case).collect();
        let parse_event = |name| generic::parse_name(name).unwrap().unwrap().event.unwrap();
        prop_assert_eq!(parse_event(&mixed_case_name), parse_event(&name));
    }

    #[test]
    fn encodes_or_rejects_every_generic_name(
        base in select(&["", "perf::", "cycles", "PERF_COUNT_HW_CACHE_LL", "L1-DCACHE-", "perf_raw::r", "r"]),
        suffix in generate_text(&[":", "::", ":u", ":k=0", ":MISS", ":READ", ":WRITE", ":cpu=", "=", "1", "ffffffff", "é"]),
    ) {
        match generic::parse_name(&format!("{base}{suffix}")) {
            Some(Ok(resolved)) => {
                prop_assert!(resolved.event.is_ok_and(|event| !event.encodings.is_empty() && event.domain != Some(0)));
            }
            Some(Err(error)) => prop_assert_eq!(error.get_kind(), ErrorKind::EventNotFound),
            None => prop_assert!(!suffix.is_empty() || !["cycles", "PERF_COUNT_HW_CACHE_LL"].contains(&base)),
        }
    }
}
