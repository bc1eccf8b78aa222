//! x86-64.

use std::arch::asm;
use std::arch::x86_64::{__cpuid_count, _rdtsc};
use std::ffi::c_long;
use std::mem::MaybeUninit;
use std::num::NonZeroU64;

use crate::sys::loaded_object::LoadedObject;

/// The `config1` bits that request a counter that user space may read. x86 needs none.
pub const USER_READ_CONFIG1: u64 = 0;
/// How to enable user-space counter reads.
pub const USER_READ_HINT: &str = "run echo 1 | tee /sys/bus/event_source/devices/cpu*/rdpmc as root";
/// Whether [`get_tick_rate`] can return a value.
pub const HAS_TICK_RATE: bool = false;

/// Returns the result of system call `number`, or the negated error number.
///
/// # Safety
/// `arguments` satisfies the contract of that system call. Those that it ignores may be uninitialized.
#[inline(always)]
pub unsafe fn invoke_syscall(number: c_long, arguments: [MaybeUninit<usize>; 6]) -> isize {
    let result;
    // SAFETY: the caller guarantees the arguments, and the kernel clobbers only rcx and r11.
    unsafe {
        asm!(
            "syscall",
            inlateout("rax") number as isize => result,
            in("rdi") arguments[0],
            in("rsi") arguments[1],
            in("rdx") arguments[2],
            in("r10") arguments[3],
            in("r8") arguments[4],
            in("r9") arguments[5],
            lateout("rcx") _,
            lateout("r11") _,
            options(nostack, preserves_flags),
        );
    }
    result
}

/// Reads the constant-rate counter from which the kernel derives its perf clock.
#[inline(always)]
pub fn read_ticks() -> u64 {
    // SAFETY: Linux lets user space read the time stamp counter.
    unsafe { _rdtsc() }
}

/// [`read_ticks`] for use instead of a clock. That never happens without a tick rate, so it has no barrier.
#[inline(always)]
pub fn read_ticks_ordered() -> u64 {
    read_ticks()
}

/// Ticks per second. No register reports it on every x86 processor.
#[inline]
pub fn get_tick_rate() -> Option<u64> {
    None
}

/// The address of the calling thread's control block. Unlike a Rust thread-local, it never allocates.
#[inline(always)]
pub fn read_thread_pointer() -> usize {
    let pointer;
    // SAFETY: the TLS ABI stores the block's own address in its first word.
    unsafe { asm!("mov {}, fs:0", out(reg) pointer, options(nostack, readonly, pure, preserves_flags)) };
    pointer
}

/// Reads the hardware counter that `perf_event_mmap_page.index` selects.
///
/// # Safety
/// `index` is nonzero, and comes from a page that grants user access.
#[inline(always)]
pub unsafe fn read_counter(index: u32) -> u64 {
    let (low, high): (u32, u32);
    // SAFETY: the caller guarantees that the kernel allows rdpmc.
    unsafe {
        asm!("rdpmc", in("ecx") index - 1, out("eax") low, out("edx") high, options(nostack, preserves_flags));
    }
    u64::from(high) << 32 | u64::from(low)
}

/// EAX, EBX, ECX and EDX for `leaf` and `subleaf`. It traps in a VM, so prefer `/proc` and `/sys`.
pub fn read_cpuid(leaf: u32, subleaf: u32) -> [u32; 4] {
    let result = __cpuid_count(leaf, subleaf);
    [result.eax, result.ebx, result.ecx, result.edx]
}

/// Executes two instructions per iteration, one of them a branch.
#[inline]
pub fn run_branch_loop(iteration_count: NonZeroU64) {
    // SAFETY: it changes only its own register and the flags.
    unsafe { asm!("2: dec {0}", "jnz 2b", inout(reg) iteration_count.get() => _, options(nomem, nostack)) };
}

/// The address of the instruction that a signal interrupted.
#[inline]
pub fn get_program_counter(context: &libc::mcontext_t) -> usize {
    context.gregs[libc::REG_RIP as usize] as usize
}

/// The body of a naked entry point: jumps to `$target` with a `CallSite` in xmm0 and xmm1.
#[doc(hidden)]
#[macro_export]
macro_rules! __forward_with_call_site {
    ($target:path) => {
        std::arch::naked_asm!(
            ".cfi_startproc",
            "2: endbr64",
            "movq xmm0, qword ptr [rsp]",
            "lea r11, [rip + 2b]",
            "movq xmm1, r11",
            "jmp {}",
            ".cfi_endproc",
            sym $target,
        )
    };
}

/// The address to which the 32-bit displacement that ends at `end` refers.
fn resolve_displacement(object: &LoadedObject, end: usize) -> Option<usize> {
    let displacement = i32::from_ne_bytes(object.read_bytes(end.checked_sub(4)?)?);
    Some(end.wrapping_add_signed(displacement as isize)).filter(|&address| object.contains_address(address))
}

/// The target of the `call rel32` or `call [rip + disp32]` that ends at `return_address`.
pub fn decode_call(object: &LoadedObject, return_address: usize) -> Option<usize> {
    let operand = resolve_displacement(object, return_address)?;
    match object.read_bytes(return_address.checked_sub(6)?)? {
        [0xff, 0x15] => object.read_pointer(operand),
        [_, 0xe8] => Some(operand),
        _ => None,
    }
}

/// The target of the PLT stub `[endbr64] [bnd] jmp [rip + disp32]` at `address`.
pub fn decode_plt_stub(object: &LoadedObject, address: usize) -> Option<usize> {
    let code: [u8; 7] = object.read_bytes(address)?;
    let rest = code.strip_prefix(&[0xf3, 0x0f, 0x1e, 0xfa]).unwrap_or(&code);
    let rest = rest.strip_prefix(&[0xf2]).unwrap_or(rest).strip_prefix(&[0xff, 0x25])?;
    object.read_pointer(resolve_displacement(object, address + code.len() - rest.len() + 4)?)
}
