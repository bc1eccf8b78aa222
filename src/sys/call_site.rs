//! Finds the loaded object that called an entry point.
//!
//! The return address is not enough: after a tail call it is in the caller's caller. So the call
//! instruction before it is decoded, and its target is compared with the entry point.

use super::arch::{decode_call, decode_plt_stub};
use super::loaded_object::{LoadedObject, with_object};

/// The body of a naked entry point. It jumps to its argument, an `extern "C"` function that takes the
/// entry point's parameters and then a [`CallSite`].
pub use crate::__forward_with_call_site as forward_with_call_site;

/// The origin of a call. It is passed in two floating-point argument registers, which no entry point
/// uses, so a trampoline does not have to move the other arguments.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct CallSite {
    return_address: f64,
    entry_address: f64,
}

/// The object that made a call.
#[derive(Clone, Copy)]
pub struct Caller {
    pub object_id: usize,
    /// False after an indirect call or a tail call, which another object may have made.
    pub is_certain: bool,
}

impl CallSite {
    #[inline]
    pub fn get_return_address(self) -> usize {
        self.return_address.to_bits() as usize
    }

    /// `None` if no loaded object contains the return address, as with generated code or after `dlclose`.
    /// It calls `dl_iterate_phdr`.
    pub fn find_caller(self) -> Option<Caller> {
        let entry_address = self.entry_address.to_bits() as usize;
        let (object_id, target) = with_object(self.get_return_address().wrapping_sub(1), |object| {
            let first_target = decode_call(object, self.get_return_address());
            let follow_stub =
                |&target: &usize| decode_plt_stub(object, target).filter(|_| target != entry_address);
            // A GOT slot may hold the address of the object's own PLT stub.
            (object.get_id(), std::iter::successors(first_target, follow_stub).take(3).last())
        })?;
        if target == Some(entry_address) {
            return Some(Caller { object_id, is_certain: true });
        }
        // The called function made a tail call to the entry point.
        let tail_caller_id = target.and_then(|target| with_object(target, LoadedObject::get_id));
        Some(Caller { object_id: tail_caller_id.unwrap_or(object_id), is_certain: false })
    }
}
