//! Resolved events, and the expansion of a definition into a formula over native events.

use std::ffi::c_int;
use std::sync::Arc;

use super::native_registry;
use crate::components::{ComponentId, NativeEvent};
use crate::error::{Error, Result, ensure};
use crate::events::definitions::{Definition, MAX_TERMS};
use crate::events::formula::Formula;
use crate::events::presets;

/// The maximum number of combinations of alternative formulas for one definition from a file.
const MAX_VARIANTS: usize = 1024;

/// A resolved event, which an event set can count.
#[derive(Clone)]
pub enum Event {
    Native(&'static NativeEvent),
    Derived(Arc<Derived>),
}

/// A preset or user event with resolved terms.
pub struct Derived {
    pub code: c_int,
    pub definition: Definition,
    /// The distinct native events, including those of nested presets and user events.
    pub terms: Vec<&'static NativeEvent>,
    /// The formula over `terms`.
    pub formula: Formula,
    is_alternative: bool,
    /// `None` for a built-in preset.
    expression: Option<Arc<Expression>>,
}

/// A definition from a file, with its nested file definitions substituted.
struct Expression {
    /// Only native events and built-in presets, so a traversal does not recurse.
    operands: Vec<Event>,
    formula: Formula,
}

impl Event {
    pub fn get_code(&self) -> c_int {
        match self {
            Event::Native(native) => native.code,
            Event::Derived(derived) => derived.code,
        }
    }

    pub fn get_name(&self) -> &str {
        match self {
            Event::Native(native) => &native.name,
            Event::Derived(derived) => &derived.definition.name,
        }
    }

    /// The native events to count. The slice is not empty, and all belong to one component.
    pub fn get_terms(&self) -> &[&'static NativeEvent] {
        match self {
            Event::Native(native) => std::slice::from_ref(native),
            Event::Derived(derived) => &derived.terms,
        }
    }

    /// `None` if the value is that of the first term.
    pub fn get_formula(&self) -> Option<&Formula> {
        match self {
            Event::Derived(derived) if !derived.formula.is_identity() => Some(&derived.formula),
            _ => None,
        }
    }

    /// Returns one event per formula, the primary one first.
    pub fn list_variants(&self) -> Vec<Event> {
        let variants = match self {
            Event::Native(_) => Vec::new(),
            Event::Derived(derived) => derived.list_variants(),
        };
        if variants.is_empty() {
            return vec![self.clone()];
        }
        variants.into_iter().map(|variant| Event::Derived(Arc::new(variant))).collect()
    }

    /// Whether this is a variant with an alternative formula.
    pub fn is_alternative(&self) -> bool {
        matches!(self, Event::Derived(derived) if derived.is_alternative)
    }

    pub fn get_component(&self) -> ComponentId {
        self.get_terms()[0].component
    }

    /// Whether all terms are gauges.
    pub fn is_gauge(&self) -> bool {
        self.get_terms().iter().all(|term| term.get_value_kind().is_gauge())
    }

    /// Whether the value is the bit pattern of a double.
    pub fn is_float(&self) -> bool {
        self.get_terms()[0].get_value_kind().is_double()
    }

    /// Adds the name of a derived event to the subjects of `error`, which concerns its terms.
    pub fn add_context(&self, error: Error) -> Error {
        match self {
            Event::Native(_) => error,
            Event::Derived(_) => error.with_subject(self.get_name()),
        }
    }
}

impl Derived {
    /// Resolves a built-in preset. The terms of `definition` must be native events.
    pub(super) fn from_built_in(code: c_int, definition: Definition) -> Result<Derived> {
        let find_native =
            |name: &String| native_registry::find_event_by_name(name.as_bytes()).map(Event::Native);
        let operands: Vec<Event> = definition.terms.iter().map(find_native).collect::<Result<_>>()?;
        let (terms, formula) = expand_operands(&definition.formula, &operands)?;
        Ok(Derived { code, definition, terms, formula, is_alternative: false, expression: None })
    }

    /// `operands` are the events that `definition.terms` names. The caller sets `code`.
    pub(super) fn from_file(definition: Definition, operands: &[Event]) -> Result<Derived> {
        let subexpressions = operands.iter().map(|operand| match operand {
            Event::Derived(derived) if let Some(nested) = &derived.expression => {
                (nested.operands.as_slice(), Some(&nested.formula))
            }
            _ => (std::slice::from_ref(operand), None),
        });
        let (operands, formula) =
            substitute_subexpressions(&definition.formula, subexpressions, Event::get_code)?;
        let expression = Expression { operands, formula };
        let (terms, formula) = expand_operands(&expression.formula, &expression.operands)?;
        let expression = Some(Arc::new(expression));
        Ok(Derived { code: 0, definition, terms, formula, is_alternative: false, expression })
    }

    /// Returns one variant per formula, the primary one first, or none if there is only one formula.
    /// They are resolved on demand, so a program without a counter conflict never resolves an alternative.
    fn list_variants(&self) -> Vec<Derived> {
        let variants: Vec<Result<Derived>> = match &self.expression {
            None => {
                let definitions = presets::list_alternatives(&self.definition.name).into_iter();
                definitions.map(|definition| Derived::from_built_in(self.code, definition)).collect()
            }
            Some(expression) => self.combine_variants(expression),
        };
        // A variant that exceeds an expansion limit is omitted.
        let mark_variant = |(index, variant): (usize, Result<Derived>)| {
            Some(Derived { is_alternative: index > 0, ..variant.ok()? })
        };
        variants.into_iter().enumerate().filter_map(mark_variant).collect()
    }

    fn combine_variants(&self, expression: &Arc<Expression>) -> Vec<Result<Derived>> {
        let operand_variants: Vec<Vec<Event>> =
            expression.operands.iter().map(Event::list_variants).collect();
        let count = operand_variants.iter().map(Vec::len).fold(1, usize::saturating_mul);
        // The digits of `index`, a mixed-radix number, select one variant of each operand.
        let build_variant = |mut index: usize| {
            let select_operand = |variants: &Vec<Event>| {
                let operand = variants[index % variants.len()].clone();
                index /= variants.len();
                operand
            };
            let operands: Vec<Event> = operand_variants.iter().map(select_operand).collect();
            let (terms, formula) = expand_operands(&expression.formula, &operands)?;
            let (definition, expression) = (self.definition.clone(), Some(expression.clone()));
            Ok(Derived { code: self.code, definition, terms, formula, is_alternative: false, expression })
        };
        if count == 1 { Vec::new() } else { (0..count.min(MAX_VARIANTS)).map(build_variant).collect() }
    }
}

/// Converts a `formula` over `operands` into one over their native events.
fn expand_operands(formula: &Formula, operands: &[Event]) -> Result<(Vec<&'static NativeEvent>, Formula)> {
    let subexpressions = operands.iter().map(|operand| (operand.get_terms(), operand.get_formula()));
    let (terms, formula) = substitute_subexpressions(formula, subexpressions, |term| term.code)?;
    ensure!(
        terms.len() <= MAX_TERMS,
        LimitExceeded,
        "the definition expands to more than {MAX_TERMS} native events"
    );
    ensure!(
        terms.iter().all(|term| term.component == terms[0].component),
        InvalidArgument,
        "the events of a definition must all be of one component"
    );
    ensure!(
        formula.is_identity() || !terms.iter().any(|term| term.get_value_kind().is_double()),
        InvalidArgument,
        "a formula cannot use a floating-point event",
        hint = "read that one by itself"
    );
    Ok((terms, formula))
}

/// Replaces each term of `outer` by one of `subexpressions`: a list of events and a formula over them,
/// where `None` is the identity. Returns the distinct events and the resulting formula over them.
fn substitute_subexpressions<'a, T: Clone + 'a>(
    outer: &Formula,
    subexpressions: impl Iterator<Item = (&'a [T], Option<&'a Formula>)>,
    get_code: impl Fn(&T) -> c_int,
) -> Result<(Vec<T>, Formula)> {
    let (mut distinct_events, mut inner_formulas) = (Vec::<T>::new(), Vec::new());
    let identity = Formula::new_identity();
    for (events, formula) in subexpressions {
        let intern_event = |event: &T| {
            distinct_events.iter().position(|other| get_code(other) == get_code(event)).unwrap_or_else(|| {
                distinct_events.push(event.clone());
                distinct_events.len() - 1
            })
        };
        let indices: Vec<usize> = events.iter().map(intern_event).collect();
        inner_formulas.push(formula.unwrap_or(&identity).renumber_terms(|index| indices[index]));
    }
    let formula = outer.substitute_terms(distinct_events.len(), |index| inner_formulas[index].clone())?;
    Ok((distinct_events, formula))
}
