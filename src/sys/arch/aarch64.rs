//! 64-bit Arm.

use std::arch::asm;
use std::ffi::c_long;
use std::mem::MaybeUninit;
use std::num::NonZeroU64;

use crate::sys::loaded_object::LoadedObject;

/// The `config1` bits that request a counter that user space may read.
pub const USER_READ_CONFIG1: u64 = 1 << 1;
/// How to enable user-space counter reads.
pub const USER_READ_HINT: &str = "run sysctl kernel.perf_user_access=1 as root, on Linux 5.17 or later";
/// Whether [`get_tick_rate`] can return a value.
pub const HAS_TICK_RATE: bool = true;

/// Returns the result of system call `number`, or the negated error number.
///
/// # Safety
/// `arguments` satisfies the contract of that system call. Those that it ignores may be uninitialized.
#[inline(always)]
pub unsafe fn invoke_syscall(number: c_long, arguments: [MaybeUninit<usize>; 6]) -> isize {
    let result;
    // SAFETY: the caller guarantees the arguments, and the kernel changes only x0.
    unsafe {
        asm!(
            "svc 0",
            in("x8") number,
            inlateout("x0") arguments[0] => result,
            in("x1") arguments[1],
            in("x2") arguments[2],
            in("x3") arguments[3],
            in("x4") arguments[4],
            in("x5") arguments[5],
            options(nostack, preserves_flags),
        );
    }
    result
}

/// Reads the constant-rate counter from which the kernel derives its perf clock.
#[inline(always)]
pub fn read_ticks() -> u64 {
    let ticks;
    // SAFETY: Linux lets user space read the virtual counter.
    unsafe { asm!("mrs {}, cntvct_el0", out(reg) ticks, options(nostack, preserves_flags)) };
    ticks
}

/// [`read_ticks`] for use instead of a clock. Like the vDSO, it first waits for earlier instructions.
#[inline(always)]
pub fn read_ticks_ordered() -> u64 {
    // SAFETY: the barrier has no other effect.
    unsafe { asm!("isb", options(nostack, preserves_flags)) };
    read_ticks()
}

/// Ticks per second, if the firmware has set the frequency register.
#[inline]
pub fn get_tick_rate() -> Option<u64> {
    let hertz: u64;
    // SAFETY: access to the virtual counter includes access to its frequency.
    unsafe { asm!("mrs {}, cntfrq_el0", out(reg) hertz, options(nostack, nomem, preserves_flags)) };
    (hertz != 0).then_some(hertz)
}

/// The address of the calling thread's control block. Unlike a Rust thread-local, it never allocates.
#[inline(always)]
pub fn read_thread_pointer() -> usize {
    let pointer;
    // SAFETY: this register is always readable.
    unsafe { asm!("mrs {}, tpidr_el0", out(reg) pointer, options(nostack, nomem, pure, preserves_flags)) };
    pointer
}

/// Reads the hardware counter that `perf_event_mmap_page.index` selects.
///
/// # Safety
/// `index` is nonzero, and comes from a page that grants user access.
#[inline(always)]
pub unsafe fn read_counter(index: u32) -> u64 {
    let value;
    // The register number is part of the instruction, so this is a jump table: indexes 1 to 31 are
    // the event counters, 32 is the cycle counter, and 33 is PMICNTR_EL0 for instructions.
    // Each 16-byte entry starts with the landing pad `bti j`, which is a no-op without BTI.
    // SAFETY: the caller guarantees that this counter exists and may be read.
    unsafe {
        asm!(
            "adr {value}, 2f - 16",
            "add {value}, {value}, {index:w}, uxtw #4",
            "br {value}",
            "2:",
            ".irp n,0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30",
            "hint #36",
            "mrs {value}, pmevcntr\\n\\()_el0",
            "b 3f",
            "nop",
            ".endr",
            "hint #36",
            "mrs {value}, pmccntr_el0",
            "b 3f",
            "nop",
            "hint #36",
            "mrs {value}, s3_3_c9_c4_0",
            "3:",
            value = out(reg) value,
            index = in(reg) index,
            options(nostack, preserves_flags),
        );
    }
    value
}

/// Arm has no `cpuid` instruction. All zeros is its result for a processor without any leaf.
pub fn read_cpuid(_leaf: u32, _subleaf: u32) -> [u32; 4] {
    [0; 4]
}

/// Executes two instructions per iteration, one of them a branch.
#[inline]
pub fn run_branch_loop(iteration_count: NonZeroU64) {
    // SAFETY: it changes only its own register and the flags.
    unsafe {
        asm!("2: subs {0}, {0}, #1", "b.ne 2b", inout(reg) iteration_count.get() => _, options(nomem, nostack));
    }
}

/// The address of the instruction that a signal interrupted.
#[inline]
pub fn get_program_counter(context: &libc::mcontext_t) -> usize {
    context.pc as usize
}

/// The body of a naked entry point: jumps to `$target` with a `CallSite` in d0 and d1.
#[doc(hidden)]
#[macro_export]
macro_rules! __forward_with_call_site {
    ($target:path) => {
        std::arch::naked_asm!(
            ".cfi_startproc",
            // bti c
            "2: hint #34",
            "fmov d0, x30",
            "adr x16, 2b",
            "fmov d1, x16",
            "b {}",
            ".cfi_endproc",
            sym $target,
        )
    };
}

fn read_instruction(object: &LoadedObject, address: usize) -> Option<u32> {
    object.read_bytes(address).map(u32::from_le_bytes)
}

/// The target of the `bl` before `return_address`.
pub fn decode_call(object: &LoadedObject, return_address: usize) -> Option<usize> {
    let address = return_address.checked_sub(4)?;
    let instruction =
        read_instruction(object, address).filter(|instruction| instruction >> 26 == 0b10_0101)?;
    Some(address.wrapping_add_signed(((instruction << 6).cast_signed() >> 4) as isize))
}

/// The target of the PLT stub `[bti c] adrp x16, page; ldr x17, [x16, offset]; add x16, ...` at `address`.
pub fn decode_plt_stub(object: &LoadedObject, address: usize) -> Option<usize> {
    const BTI_C: u32 = 0xd503_245f;
    let address = if read_instruction(object, address)? == BTI_C { address + 4 } else { address };
    let read_matching = |index: usize, mask: u32, expected: u32| {
        read_instruction(object, address + 4 * index).filter(|instruction| instruction & mask == expected)
    };
    let adrp = read_matching(0, 0x9f00_001f, 0x9000_0010)?;
    let ldr = read_matching(1, 0xffc0_03ff, 0xf940_0211)?;
    read_matching(2, 0xffc0_03ff, 0x9100_0210)?;
    let page_count = ((adrp << 8).cast_signed() >> 13 << 2) as isize | (adrp >> 29 & 3) as isize;
    let page = (address & !0xfff).wrapping_add_signed(page_count << 12);
    object.read_pointer(page.wrapping_add((ldr >> 10 & 0xfff) as usize * 8))
}
