//! Pooled stacks, for code that would overflow a 16 KiB thread stack. Switching to one may allocate.

use std::ptr::NonNull;

use corosensei::stack::DefaultStack;

use super::pool::Pool;

/// Less than a huge page, which the kernel would otherwise populate at the first access.
const LARGE_STACK_BYTES: usize = (2 << 20) - (64 << 10);
const SMALL_STACK_BYTES: usize = 128 << 10;

/// Both pools hold leaked boxes.
static LARGE_STACKS: Pool<DefaultStack, 2> = Pool::new();
static SMALL_STACKS: Pool<DefaultStack, 64> = Pool::new();

/// Runs `operation`, which calls foreign code, on a stack of about 2 MiB.
pub fn with_large_stack<T>(operation: impl FnOnce() -> T) -> T {
    run_on_pooled_stack(Some(&LARGE_STACKS), LARGE_STACK_BYTES, operation)
}

/// Runs `operation`, a deep call chain such as opening an event, on a stack of 128 KiB. The main thread
/// keeps its own stack, so that a single-threaded program maps none.
pub fn with_sufficient_stack<T>(operation: impl FnOnce() -> T) -> T {
    run_on_pooled_stack((!is_on_initial_stack()).then_some(&SMALL_STACKS), SMALL_STACK_BYTES, operation)
}

/// The kernel stores the bytes of `AT_RANDOM` at the top of that stack, and maps nothing within 1 MiB below it.
fn is_on_initial_stack() -> bool {
    // SAFETY: it only reads the auxiliary vector.
    let stack_top = unsafe { libc::getauxval(libc::AT_RANDOM) } as usize;
    stack_top.wrapping_sub((&raw const stack_top).addr()) < 1 << 20
}

/// Runs `operation` on the caller's stack if `pool` is `None`, or if no stack can be mapped.
fn run_on_pooled_stack<T, const CAPACITY: usize>(
    pool: Option<&Pool<DefaultStack, CAPACITY>>,
    stack_bytes: usize,
    operation: impl FnOnce() -> T,
) -> T {
    /// Emits one copy of `operation`, and keeps its locals out of the caller's frame.
    #[inline(never)]
    fn call_in_own_frame<T>(operation: impl FnOnce() -> T) -> T {
        operation()
    }
    // SAFETY: the pool holds leaked boxes, and transfers each to one thread.
    let restore_box = |stack: NonNull<DefaultStack>| unsafe { Box::from_raw(stack.as_ptr()) };
    let map_stack = || DefaultStack::new(stack_bytes).ok().map(Box::new);
    let acquired = pool.and_then(|pool| Some((pool, pool.take_item().map(restore_box).or_else(map_stack)?)));
    let Some((pool, mut stack)) = acquired else { return call_in_own_frame(operation) };
    let result = corosensei::on_stack(&mut *stack, || call_in_own_frame(operation));
    let stack = NonNull::from(Box::leak(stack));
    if !pool.release_item(stack) {
        drop(restore_box(stack));
    }
    result
}
