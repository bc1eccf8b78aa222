//! The ELF objects that the dynamic loader has mapped.

use std::ffi::{c_char, c_int, c_void};
use std::{ptr, slice};

/// The program or a shared library, while `dl_iterate_phdr` keeps it mapped.
#[repr(transparent)]
pub struct LoadedObject(libc::dl_phdr_info);

impl LoadedObject {
    /// Nonzero, and unique among the loaded objects.
    pub fn get_id(&self) -> usize {
        self.0.dlpi_phdr.addr()
    }

    /// Null, or a C string that is valid while the object is loaded. It is empty for the program.
    pub fn get_path(&self) -> *const c_char {
        self.0.dlpi_name
    }

    /// The loadable segment that contains all `len` bytes at `address`.
    fn find_segment(&self, address: usize, len: usize) -> Option<&libc::Elf64_Phdr> {
        // SAFETY: `dlpi_phdr` points to `dlpi_phnum` program headers.
        let segments = unsafe { slice::from_raw_parts(self.0.dlpi_phdr, self.0.dlpi_phnum.into()) };
        segments.iter().find(|segment| {
            let offset = (address as u64).wrapping_sub(self.0.dlpi_addr).wrapping_sub(segment.p_vaddr);
            segment.p_type == libc::PT_LOAD && offset.saturating_add(len as u64) <= segment.p_memsz
        })
    }

    pub fn contains_address(&self, address: usize) -> bool {
        self.find_segment(address, 1).is_some()
    }

    /// `None` unless a readable segment of the object contains the `N` bytes at `address`.
    pub fn read_bytes<const N: usize>(&self, address: usize) -> Option<[u8; N]> {
        self.find_segment(address, N).filter(|segment| segment.p_flags & libc::PF_R != 0)?;
        // SAFETY: the bytes are mapped and readable.
        Some(unsafe { ptr::with_exposed_provenance::<[u8; N]>(address).read_volatile() })
    }

    pub fn read_pointer(&self, address: usize) -> Option<usize> {
        self.read_bytes(address).map(usize::from_ne_bytes)
    }
}

/// Calls `inspect` on the object that contains `address`, under a lock of the dynamic loader.
pub fn with_object<T>(address: usize, mut inspect: impl FnMut(&LoadedObject) -> T) -> Option<T> {
    type Visitor<'a> = &'a mut dyn FnMut(&LoadedObject) -> bool;
    unsafe extern "C" fn visit_object(
        object: *mut libc::dl_phdr_info,
        _: usize,
        visitor: *mut c_void,
    ) -> c_int {
        // SAFETY: the loader passes a valid `object`, and `visitor` points to the variable below.
        unsafe { (*visitor.cast::<Visitor>())(&*object.cast()).into() }
    }
    let mut result = None;
    let mut visitor: Visitor = &mut |object| {
        result = object.contains_address(address).then(|| inspect(object));
        result.is_some()
    };
    // SAFETY: `visit_object` casts the pointer back to its type.
    unsafe { libc::dl_iterate_phdr(Some(visit_object), (&raw mut visitor).cast()) };
    result
}
