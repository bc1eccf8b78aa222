//! The Fortran subroutines, `PAPIF_*`. Each converts its arguments and calls the C entry point.
//!
//! `include/papi.f90` is generated from their signatures and doc comments.

mod arguments;
mod counting;
mod devices;
mod events;
mod library;
mod machine;
mod rates;
mod regions;
mod sets;
mod subroutine;

pub use subroutine::Signature;

/// The signature of every subroutine.
pub fn iter_signatures() -> impl Iterator<Item = &'static Signature> {
    let groups = [
        library::SIGNATURES,
        events::SIGNATURES,
        sets::SIGNATURES,
        counting::SIGNATURES,
        rates::SIGNATURES,
        regions::SIGNATURES,
        machine::SIGNATURES,
        devices::SIGNATURES,
    ];
    groups.into_iter().flatten()
}
