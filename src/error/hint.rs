//! Remedies. Those that name a part of the C interface are variants, so that a front end can name its own.

use std::borrow::Cow;

/// A remedy for an [`Error`](crate::Error). `Display` words it for a caller of the C interface.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Hint {
    /// A remedy that reads the same in every front end.
    #[error("{0}")]
    Text(Cow<'static, str>),
    /// Count fewer events, or multiplex them.
    #[error("count fewer, or call PAPI_set_multiplex")]
    Multiplex,
    /// Compare the name with the list of all events.
    #[error("check its spelling against the list from PAPI_enum_event")]
    ListEvents,
    /// Compare the name with the list of its component's events.
    #[error("PAPI_enum_cmp_event lists those that it has")]
    ListComponentEvents,
    /// An existing event has a similar name.
    #[error("the nearest {category} is {name}")]
    SimilarName {
        /// For example, `preset`.
        category: &'static str,
        /// The name of that event.
        name: String,
    },
    /// Count every task on a CPU instead of one thread.
    #[error("{alternative}, or use PAPI_GRN_SYS")]
    CountWholeCpu {
        /// Another remedy.
        alternative: &'static str,
    },
}

impl From<&'static str> for Hint {
    fn from(text: &'static str) -> Hint {
        Hint::Text(text.into())
    }
}

impl From<String> for Hint {
    fn from(text: String) -> Hint {
        Hint::Text(text.into())
    }
}
