//! The sources of a sensor's values, and combinators on them.

use std::sync::Arc;

use crate::error::{Result, SignalSafeResult};

/// An open [`Input`]. Its methods must be signal-safe: no lock, no allocation, and reentrant.
pub trait InputReader: Send + Sync {
    /// Writes one element of `values` for each field that the input was opened with.
    fn read_values(&self, values: &mut [i64]) -> SignalSafeResult;

    /// Sets the field at `index` to `value`. A read-only input ignores the call.
    fn write_value(&self, _index: usize, _value: i64) -> SignalSafeResult {
        Ok(())
    }

    /// Called when the event set starts or stops.
    fn set_running_state(&self, _is_running: bool) {}

    /// Reads an input that has a single field.
    fn read_single_value(&self) -> SignalSafeResult<i64> {
        let mut value = [0];
        self.read_values(&mut value).map(|()| value[0])
    }
}

impl<F: Fn(&mut [i64]) -> SignalSafeResult + Send + Sync> InputReader for F {
    fn read_values(&self, values: &mut [i64]) -> SignalSafeResult {
        self(values)
    }
}

type OpenFn = dyn Fn(&[usize]) -> Result<Box<dyn InputReader>> + Send + Sync;

/// Describes how to open a source of one or more values, its fields. Events that have clones of one `Input`
/// share each read. It owns no descriptor.
#[derive(Clone)]
pub struct Input(Arc<OpenFn>);

impl Input {
    /// `open_reader` gets the distinct field indices that an event set needs.
    pub fn new<P: InputReader + 'static>(
        open_reader: impl Fn(&[usize]) -> Result<P> + Send + Sync + 'static,
    ) -> Input {
        Input(Arc::new(move |fields| Ok(Box::new(open_reader(fields)?))))
    }

    pub fn from_constant(value: i64) -> Input {
        Input::new(move |_| {
            Ok(move |values: &mut [i64]| {
                values.fill(value);
                Ok(())
            })
        })
    }

    /// The sum of `parts`, each of which has a single field.
    pub fn from_sum(parts: Vec<Input>) -> Input {
        Input::new(move |_| {
            Ok(SumReader(parts.iter().map(|part| part.open_reader(&[0])).collect::<Result<_>>()?))
        })
    }

    /// Applies `transform` to each value. Its error fails the read.
    pub fn map_values(
        self,
        transform: impl Fn(i64) -> SignalSafeResult<i64> + Copy + Send + Sync + 'static,
    ) -> Input {
        Input::new(move |fields| Ok(MappedReader(self.open_reader(fields)?, transform)))
    }

    pub fn scale_values(self, factor: f64) -> Input {
        self.map_values(move |value| Ok((value as f64 * factor) as i64))
    }

    pub fn open_reader(&self, fields: &[usize]) -> Result<Box<dyn InputReader>> {
        self.0(fields)
    }

    pub(super) fn is_same_input(&self, other: &Input) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

struct SumReader(Vec<Box<dyn InputReader>>);

impl InputReader for SumReader {
    fn read_values(&self, values: &mut [i64]) -> SignalSafeResult {
        let add_part = |sum: i64, part: &dyn InputReader| Ok(sum.wrapping_add(part.read_single_value()?));
        self.0.iter().map(Box::as_ref).try_fold(0, add_part).map(|sum| values[0] = sum)
    }

    fn set_running_state(&self, is_running: bool) {
        self.0.iter().for_each(|part| part.set_running_state(is_running));
    }
}

struct MappedReader<F>(Box<dyn InputReader>, F);

impl<F: Fn(i64) -> SignalSafeResult<i64> + Send + Sync> InputReader for MappedReader<F> {
    fn read_values(&self, values: &mut [i64]) -> SignalSafeResult {
        self.0.read_values(values)?;
        values.iter_mut().try_for_each(|value| self.1(*value).map(|transformed| *value = transformed))
    }

    fn set_running_state(&self, is_running: bool) {
        self.0.set_running_state(is_running);
    }
}
