//! Parses and evaluates the formulas of derived events.

use std::collections::BTreeSet;
use std::fmt::{self, Write};

use crate::error::{Result, SignalSafeResult, StaticError, ensure, error, static_error};
use crate::machine::clock_rate;

/// The maximum length of a formula: in bytes of text, and in steps after substitution.
pub const MAX_LENGTH: usize = 1024;
/// The maximum depth of parentheses and of the evaluation stack.
pub const MAX_DEPTH: usize = 16;
/// The maximum number of digits of a constant.
const MAX_DIGITS: usize = 18;

const OVERFLOW: &StaticError = static_error!(
    BufferTooSmall,
    "a derived event's value does not fit in 64 bits",
    hint = "scale its formula down"
);
const DIVISION_BY_ZERO: &StaticError = static_error!(
    InvalidArgument,
    "a derived event divides by a count that is still zero",
    hint = "measure for longer"
);

#[derive(Clone, Copy, Debug, PartialEq)]
enum Step {
    Term(usize),
    /// A decimal constant: its significand, and the number of digits after the point.
    Constant(u64, u8),
    /// `#`, the maximum clock rate of the processor in hertz.
    ClockRate,
    Operator(char),
}

/// An exact fraction while both parts fit in 128 bits, and a double after that.
#[derive(Clone, Copy, Debug)]
enum Number {
    Fraction(i128, i128),
    Real(f64),
}

/// A validated formula, in postfix order.
#[derive(Clone, Debug, PartialEq)]
pub struct Formula {
    steps: Vec<Step>,
    clock_rate_hz: u64,
}

impl Formula {
    /// Parses text such as `N0|N1|+|`. Term indices must be less than `term_count`.
    pub fn parse_postfix(text: &str, term_count: usize) -> Result<Formula> {
        check_length(text)?;
        let tokens = text.split('|').map(str::trim).filter(|token| !token.is_empty());
        Formula::from_steps(tokens.map(parse_step).collect::<Result<_>>()?, term_count)
    }

    /// Parses text such as `N0 + 2 * (N1 - N2)` by the shunting-yard algorithm. Operators are left-associative.
    pub fn parse_infix(text: &str, term_count: usize) -> Result<Formula> {
        check_length(text)?;
        let get_precedence = |operator| match operator {
            '(' => 0,
            '+' | '-' => 1,
            _ => 2,
        };
        let (mut steps, mut operators, mut depth) = (Vec::new(), Vec::new(), 0);
        let mut expects_operand = true;
        for token in split_infix_tokens(text) {
            let starts_operand = !matches!(token, "+" | "-" | "*" | "/" | ")");
            ensure!(
                starts_operand == expects_operand,
                InvalidArgument,
                "the formula has a misplaced {token:?}"
            );
            match token {
                "(" => {
                    depth += 1;
                    check_depth(depth)?;
                    operators.push('(');
                }
                ")" => {
                    steps.extend(
                        std::iter::from_fn(|| operators.pop_if(|top| *top != '(')).map(Step::Operator),
                    );
                    ensure!(operators.pop().is_some(), InvalidArgument, "the formula has a ) without a (");
                    depth -= 1;
                }
                _ => match parse_step(token)? {
                    Step::Operator(operator) => {
                        let precedes = |top: &mut char| get_precedence(*top) >= get_precedence(operator);
                        steps.extend(std::iter::from_fn(|| operators.pop_if(precedes)).map(Step::Operator));
                        operators.push(operator);
                        expects_operand = true;
                    }
                    operand => {
                        steps.push(operand);
                        expects_operand = false;
                    }
                },
            }
        }
        ensure!(depth == 0, InvalidArgument, "the formula has a ( without a )");
        steps.extend(operators.into_iter().rev().map(Step::Operator));
        Formula::from_steps(steps, term_count)
    }

    /// The formula `N0`.
    pub fn new_identity() -> Formula {
        Formula { steps: vec![Step::Term(0)], clock_rate_hz: 0 }
    }

    pub fn is_identity(&self) -> bool {
        self.steps == [Step::Term(0)]
    }

    /// Replaces each term by `get_formula(index)`. Those formulas range over `term_count` terms.
    pub fn substitute_terms(
        &self,
        term_count: usize,
        get_formula: impl Fn(usize) -> Formula,
    ) -> Result<Formula> {
        let steps = self.steps.iter().flat_map(|&step| match step {
            Step::Term(index) => get_formula(index).steps,
            other => vec![other],
        });
        let steps: Vec<Step> = steps.take(MAX_LENGTH + 1).collect();
        ensure!(
            steps.len() <= MAX_LENGTH,
            InvalidArgument,
            "the formula expands to more than {MAX_LENGTH} steps"
        );
        Formula::from_steps(steps, term_count)
    }

    /// Returns a copy in which each term's index is `map_index(index)`.
    pub fn renumber_terms(&self, map_index: impl Fn(usize) -> usize) -> Formula {
        let steps = self.steps.iter().map(|&step| match step {
            Step::Term(index) => Step::Term(map_index(index)),
            other => other,
        });
        Formula { steps: steps.collect(), clock_rate_hz: self.clock_rate_hz }
    }

    /// Returns each term's index and coefficient, if the formula is an integer linear combination of terms.
    pub fn get_weights(&self) -> Option<Vec<(usize, i64)>> {
        // An entry of `stack` is true if that operand contains a term.
        let (mut stack, mut terms) = (Vec::new(), BTreeSet::new());
        for &step in &self.steps {
            let has_term = match step {
                Step::Term(index) => {
                    terms.insert(index);
                    true
                }
                Step::Constant(_, 0) => false,
                Step::Operator(operator) => match (operator, stack.pop()?, stack.pop()?) {
                    ('+' | '-', right, left) if left == right => left,
                    ('*', right, left) if !(left && right) => left || right,
                    _ => return None,
                },
                _ => return None,
            };
            stack.push(has_term);
        }
        let get_weight = |term| Some((term, self.evaluate_integer(|index| (index == term).into()).ok()?));
        terms.into_iter().map(get_weight).collect::<Option<_>>().filter(|_| stack == [true])
    }

    /// Validates the term indices and the stack depth of `steps`.
    fn from_steps(steps: Vec<Step>, term_count: usize) -> Result<Formula> {
        let mut depth = 0;
        for step in &steps {
            if let Step::Term(index) = step {
                ensure!(
                    *index < term_count,
                    InvalidArgument,
                    "the formula uses N{index}, but its {term_count} events count from N0"
                );
            }
            if let Step::Operator(operator) = step {
                ensure!(depth >= 2, InvalidArgument, "the formula's {operator} lacks an operand");
                depth -= 2;
            }
            depth += 1;
            check_depth(depth)?;
        }
        ensure!(depth == 1, InvalidArgument, "the formula gives {depth} values instead of one");
        let clock_rate_mhz = if steps.contains(&Step::ClockRate) { clock_rate::get_max_mhz() } else { 0 };
        Ok(Formula { steps, clock_rate_hz: u64::from(clock_rate_mhz) * 1_000_000 })
    }

    #[inline(always)]
    fn execute_steps(&self, get_term: impl Fn(usize) -> Number) -> SignalSafeResult<Number> {
        let mut stack = [Number::Real(0.0); MAX_DEPTH];
        let mut len = 0;
        for &step in &self.steps {
            let value = match step {
                Step::Term(index) => get_term(index),
                Step::Constant(significand, scale) => {
                    Number::Fraction(significand.into(), 10i128.pow(scale.into()))
                }
                Step::ClockRate => Number::Fraction(self.clock_rate_hz.into(), 1),
                Step::Operator(operator) => {
                    len -= 2;
                    stack[len].apply_operator(operator, stack[len + 1])?
                }
            };
            stack[len] = value;
            len += 1;
        }
        Ok(stack[0])
    }

    /// Evaluates the formula in floating point.
    pub fn evaluate_real(&self, get_term: impl Fn(usize) -> f64) -> SignalSafeResult<f64> {
        self.execute_steps(|index| Number::Real(get_term(index))).map(Number::to_real)
    }

    /// Evaluates the formula in exact fractions, and truncates the result toward zero.
    pub fn evaluate_integer(&self, get_term: impl Fn(usize) -> i64) -> SignalSafeResult<i64> {
        let integer = match self.execute_steps(|index| Number::Fraction(get_term(index).into(), 1))? {
            Number::Fraction(integer, 1) => integer,
            Number::Fraction(numerator, denominator) => numerator.saturating_div(denominator),
            Number::Real(real) => real as i128,
        };
        integer.try_into().or(Err(OVERFLOW))
    }
}

/// The postfix text, as `PAPI_get_event_info` reports it.
impl fmt::Display for Formula {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.steps.iter().try_for_each(|step| {
            match step {
                Step::Term(index) => write!(f, "N{index}"),
                Step::Constant(integer, 0) => write!(f, "{integer}"),
                Step::Constant(significand, scale) => {
                    let (divisor, width) = (10u64.pow((*scale).into()), usize::from(*scale));
                    write!(f, "{}.{:0width$}", significand / divisor, significand % divisor)
                }
                Step::ClockRate => f.write_char('#'),
                Step::Operator(operator) => f.write_char(*operator),
            }?;
            f.write_char('|')
        })
    }
}

impl Number {
    fn apply_operator(self, operator: char, right: Number) -> SignalSafeResult<Number> {
        if operator == '/' && right.to_real() == 0.0 {
            return Err(DIVISION_BY_ZERO);
        }
        if let Some(fraction) = self.apply_integer_operator(operator, right) {
            return Ok(fraction);
        }
        let (left, right) = (self.to_real(), right.to_real());
        let real = match operator {
            '+' => left + right,
            '-' => left - right,
            '*' => left * right,
            _ => left / right,
        };
        // Checked at each step, because a later division by infinity would yield 0 without an error.
        real.is_finite().ok_or(OVERFLOW)?;
        Ok(Number::Real(real))
    }

    /// Computes `a/b operator c/d`. Returns `None` on overflow, or if an operand is a double.
    fn apply_integer_operator(self, operator: char, right: Number) -> Option<Number> {
        let (Number::Fraction(a, b), Number::Fraction(c, d)) = (self, right) else { return None };
        let (numerator, denominator) = match operator {
            '+' if b == d => (a.checked_add(c), Some(b)),
            '-' if b == d => (a.checked_sub(c), Some(b)),
            '+' => (a.checked_mul(d)?.checked_add(c.checked_mul(b)?), b.checked_mul(d)),
            '-' => (a.checked_mul(d)?.checked_sub(c.checked_mul(b)?), b.checked_mul(d)),
            '*' => (a.checked_mul(c), b.checked_mul(d)),
            _ => (a.checked_mul(d), b.checked_mul(c)),
        };
        Some(Number::Fraction(numerator?, denominator?))
    }

    fn to_real(self) -> f64 {
        match self {
            Number::Fraction(numerator, denominator) => numerator as f64 / denominator as f64,
            Number::Real(real) => real,
        }
    }
}

fn check_length(text: &str) -> Result {
    ensure!(text.len() <= MAX_LENGTH, InvalidArgument, "the formula is longer than {MAX_LENGTH} bytes");
    Ok(())
}

fn check_depth(depth: usize) -> Result {
    ensure!(depth <= MAX_DEPTH, InvalidArgument, "the formula nests more than {MAX_DEPTH} deep");
    Ok(())
}

fn split_infix_tokens(text: &str) -> impl Iterator<Item = &str> {
    const DELIMITERS: [char; 6] = ['+', '-', '*', '/', '(', ')'];
    (text.split_whitespace().flat_map(|word| word.split_inclusive(DELIMITERS)))
        .flat_map(|chunk| <[&str; 2]>::from(chunk.split_at(chunk.trim_end_matches(DELIMITERS).len())))
        .filter(|token| !token.is_empty())
}

fn parse_step(token: &str) -> Result<Step> {
    let build_error =
        || error!(InvalidArgument, "{token:?} in the formula is not a term, a number or one of + - * / #");
    Ok(match token.as_bytes() {
        [operator @ (b'+' | b'-' | b'*' | b'/')] => Step::Operator(char::from(*operator)),
        b"#" => Step::ClockRate,
        [b'N' | b'n', b'0'..=b'9', ..] => Step::Term(token[1..].parse().map_err(|_| build_error())?),
        [b'0'..=b'9' | b'.', ..] => {
            let (integer_part, fraction_part) = token.split_once('.').unwrap_or((token, ""));
            let digits = [integer_part, fraction_part].concat();
            let is_valid = digits.len() <= MAX_DIGITS && digits.bytes().all(|byte| byte.is_ascii_digit());
            let significand = digits.parse().ok().filter(|_| is_valid).ok_or_else(|| {
                error!(
                    InvalidArgument,
                    "{token:?} in the formula is not a number like 64 or 0.5, of at most {MAX_DIGITS} digits"
                )
            })?;
            Step::Constant(significand, fraction_part.len() as u8)
        }
        _ => return Err(build_error()),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Also checks that the postfix text parses to the same formula.
    fn evaluate_infix(text: &str, terms: &[i64]) -> i64 {
        let formula = Formula::parse_infix(text, terms.len()).unwrap();
        assert_eq!(Formula::parse_postfix(&formula.to_string(), terms.len()).unwrap(), formula);
        formula.evaluate_integer(|index| terms[index]).unwrap()
    }

    #[test]
    fn applies_precedence_and_left_associativity() {
        assert_eq!(evaluate_infix("N0-N1-3", &[10, 4]), 3);
        assert_eq!(evaluate_infix("N0 + 2*N1", &[10, 4]), 18);
        assert_eq!(evaluate_infix("(n0+2)*N1/8/2", &[10, 4]), 3);
        assert_eq!(evaluate_infix("N0/N1*100", &[1, 4]), 25);
        assert_eq!(evaluate_infix("N0*0.5", &[9]), 4);
    }

    #[test]
    fn returns_weights_only_for_integer_linear_combinations() {
        let get_weights = |text| Formula::parse_infix(text, 2).unwrap().get_weights();
        assert_eq!(get_weights("(1 + 3) * (N0 - N1) + N1"), Some(vec![(0, 4), (1, -3)]));
        for text in ["N0 + 1", "N0 * N1", "N0 / 2", "N0 * 0.5", "3"] {
            assert_eq!(get_weights(text), None, "{text}");
        }
    }

    #[test]
    fn truncates_only_the_result() {
        assert_eq!(evaluate_infix("N0/N1*100", &[29, 100]), 29);
        assert_eq!(evaluate_infix("N0/49*49", &[1]), 1);
        assert_eq!(evaluate_infix("N0*0.29", &[100]), 29);
        assert_eq!(evaluate_infix("1.05-N0/2", &[9]), -3);
    }

    #[test]
    fn approximates_fractions_beyond_128_bits() {
        assert_eq!(evaluate_infix("N0*N0*N0/N0/N0/4", &[1 << 60]), 1 << 58);
    }

    #[test]
    fn keeps_counts_beyond_53_bits_exact() {
        let count = (1 << 60) + 1;
        assert_eq!(evaluate_infix("(N0*6 - N1*2)/2 - N1", &[count, count]), count);
    }

    #[test]
    fn reports_division_by_zero_and_integer_overflow() {
        for (text, expected) in [("N0/N1", DIVISION_BY_ZERO), ("N0*N0*N0", OVERFLOW)] {
            let formula = Formula::parse_infix(text, 2).unwrap();
            assert_eq!(formula.evaluate_integer(|index| [i64::MAX, 0][index]), Err(expected));
        }
    }

    #[test]
    fn reports_infinite_intermediate_values() {
        let power = ["N0"; 17].join("*");
        for text in [power.clone(), format!("{power}/({power})"), format!("1/({power})*N0")] {
            let formula = Formula::parse_infix(&text, 1).unwrap();
            assert_eq!(formula.evaluate_integer(|_| i64::MAX), Err(OVERFLOW), "{text}");
            assert_eq!(formula.evaluate_real(|_| i64::MAX as f64), Err(OVERFLOW), "{text}");
        }
    }

    #[test]
    fn rejects_malformed_formulas() {
        let too_deep = format!("{}N0{}", "(".repeat(17), ")".repeat(17));
        let too_long = "N0+".repeat(400) + "1";
        for text in ["", "N0 N1 +", "N0+", "(N0", "N0)", "N2", "N0 % 2", "-N0", "()", &too_deep, &too_long] {
            assert!(Formula::parse_infix(text, 2).is_err(), "{text}");
        }
        for text in ["", "N0|N1|", "N0|+|", "N0|x|+|"] {
            assert!(Formula::parse_postfix(text, 2).is_err(), "{text}");
        }
    }
}
