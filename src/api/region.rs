//! Named regions as guards.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::marker::PhantomData;
use std::mem::ManuallyDrop;

use crate::error::{Result, static_error};
use crate::regions;

thread_local! {
    /// The number of the thread's open regions.
    static DEPTH: Cell<usize> = const { Cell::new(0) };
    /// By depth, the names of the open regions whose guards were dropped before those of inner regions.
    static DEFERRED_NAMES: RefCell<BTreeMap<usize, String>> = const { RefCell::new(BTreeMap::new()) };
}

/// An open, named region of the calling thread. It ends when it is dropped.
///
/// Regions count the events in the variable `PAPI_EVENTS`, and are written to `papi_hl_output` when
/// the process exits. `papi report` shows them. Regions nest: one that is dropped while inner
/// regions are open ends with the last of them.
///
/// ```no_run
/// let region = papi::Region::begin("solve")?;
/// // The code to measure.
/// region.end()?;
/// # Ok::<(), papi::Error>(())
/// ```
#[derive(Debug)]
#[must_use = "the region ends when it is dropped"]
pub struct Region<'name> {
    name: &'name str,
    /// 1 for an outermost region.
    depth: usize,
    /// A region must end on the thread that began it.
    _not_send: PhantomData<*const ()>,
}

impl<'name> Region<'name> {
    /// Begins the region `name`. Initializes the library if necessary.
    #[inline]
    pub fn begin(name: &'name str) -> Result<Region<'name>> {
        regions::begin_balanced_region(name.as_bytes())?;
        DEPTH.update(|depth| depth + 1);
        Ok(Region { name, depth: DEPTH.get(), _not_send: PhantomData })
    }

    /// Adds the values that the region has counted so far to its record.
    #[inline]
    pub fn record_values(&self) -> Result {
        regions::read_region(self.name.as_bytes())
    }

    /// Ends the region. Unlike dropping it, this returns any error.
    ///
    /// # Errors
    /// [`InvalidArgument`](crate::ErrorKind::InvalidArgument) if an inner region is open.
    #[inline]
    pub fn end(self) -> Result {
        ManuallyDrop::new(self).end_or_defer()
    }

    #[inline]
    fn end_or_defer(&self) -> Result {
        if self.depth != DEPTH.get() {
            let _ = DEFERRED_NAMES.try_with(|names| names.borrow_mut().insert(self.depth, self.name.into()));
            return Err(static_error!(
                InvalidArgument,
                "an inner region is open, so this region ends when that one does",
                hint = "end regions in reverse order"
            )
            .into());
        }
        let result = end_innermost_region(self.name);
        while let Ok(Some(name)) = DEFERRED_NAMES.try_with(|names| names.borrow_mut().remove(&DEPTH.get())) {
            // Its guard is gone, so no caller can receive an error.
            let _ = end_innermost_region(&name);
        }
        result
    }
}

#[inline]
fn end_innermost_region(name: &str) -> Result {
    DEPTH.update(|depth| depth - 1);
    regions::end_region(name.as_bytes())
}

impl Drop for Region<'_> {
    #[inline]
    fn drop(&mut self) {
        let _ = self.end_or_defer();
    }
}
