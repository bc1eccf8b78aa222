//! Queries of the library's internals that several subcommands share.

use papi::internal::abi::PAPI_LOW_LEVEL_INITED;
use papi::internal::catalog::Event;

/// Must precede any use of `papi::internal`. Only the public API initializes the library on demand.
pub fn initialize_library() {
    papi::internal::runtime::initialize_or_warn(PAPI_LOW_LEVEL_INITED);
}

/// Returns the catalog's entry for `name`, which has more detail than a `papi::Event`.
pub fn resolve_event(name: &str) -> papi::Result<Event> {
    Ok(papi::Event::from_name(name)?.as_catalog_event().clone())
}
