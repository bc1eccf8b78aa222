//! Formulas as weighted sums of events, so that equivalent formulas compare equal.

use std::collections::BTreeMap;

/// The weight of each event. The empty name holds the constant term.
pub type Sum<'a> = BTreeMap<&'a str, i64>;

/// Evaluates an infix formula with space-separated tokens.
pub fn evaluate_infix(formula: &str) -> Sum<'_> {
    let get_precedence = |token| match token {
        "*" => 2,
        "+" | "-" => 1,
        _ => 0,
    };
    let (mut output, mut operators) = (Vec::new(), Vec::new());
    for token in formula.split_whitespace() {
        match token {
            "(" => operators.push(token),
            ")" | "+" | "-" | "*" => {
                let min_precedence = get_precedence(token).max(1);
                while let Some(operator) = operators.pop_if(|top| get_precedence(top) >= min_precedence) {
                    output.push(operator);
                }
                match token {
                    ")" => assert_eq!(operators.pop(), Some("("), "{formula}"),
                    _ => operators.push(token),
                }
            }
            _ => output.push(token),
        }
    }
    evaluate_postfix(output.into_iter().chain(operators.into_iter().rev()))
}

pub fn evaluate_postfix<'a>(tokens: impl IntoIterator<Item = &'a str>) -> Sum<'a> {
    let mut stack: Vec<Sum> = Vec::new();
    for token in tokens {
        let value = if matches!(token, "+" | "-" | "*" | "/") {
            let (right, left) = (stack.pop(), stack.pop());
            apply_operator(token, left.expect("an operand"), right.expect("an operand"))
        } else {
            Sum::from([token.parse().map_or((token, 1), |number| ("", number))])
        };
        stack.push(value);
    }
    assert_eq!(stack.len(), 1, "an operator is missing: {stack:?}");
    stack.remove(0)
}

fn apply_operator<'a>(operator: &str, mut left: Sum<'a>, mut right: Sum<'a>) -> Sum<'a> {
    if let "+" | "-" = operator {
        for (name, weight) in right {
            *left.entry(name).or_default() += if operator == "+" { weight } else { -weight };
        }
        return left;
    }
    let is_constant = |sum: &Sum| sum.keys().eq([&""]);
    if operator == "*" && is_constant(&left) {
        std::mem::swap(&mut left, &mut right);
    }
    assert!(is_constant(&right), "{left:?} {operator} {right:?}");
    for weight in left.values_mut() {
        if operator == "*" {
            *weight *= right[""];
        } else {
            assert_eq!(*weight % right[""], 0, "a weight is not an integer");
            *weight /= right[""];
        }
    }
    left
}

#[test]
fn applies_precedence_and_left_associativity() {
    let expected = Sum::from([("a", 1), ("b", -7), ("0c", 5)]);
    assert_eq!(evaluate_infix("a - b - 0c - 2 * ( b - 0c ) * 3"), expected);
}
