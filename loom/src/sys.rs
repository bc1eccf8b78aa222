//! The library's `sys`, as far as `SlotLock` needs it.

#[path = "../../src/sys/owner_lock.rs"]
pub mod owner_lock;

/// Loom's threads instead of the kernel's.
pub mod thread {
    use std::cell::Cell;

    pub const LOCK_TIMEOUT_NS: u64 = 1;

    loom::thread_local! {
        /// Whether this thread's waits time out immediately. Otherwise they never do.
        pub static TIMES_OUT: Cell<bool> = Cell::new(false);
        static WAIT_COUNT: Cell<u32> = Cell::new(0);
    }

    #[derive(Clone, Copy)]
    pub struct ThreadPointer(usize);

    impl ThreadPointer {
        pub fn get_current() -> ThreadPointer {
            ThreadPointer(TIMES_OUT.with(|cell| cell.as_ptr().addr()))
        }

        pub fn to_usize(self) -> usize {
            self.0
        }
    }

    pub fn wait_until(_timeout_ns: u64, mut condition: impl FnMut() -> bool) -> bool {
        // Loom lets a loop see an old value forever, unless it yields. Processors do not.
        if WAIT_COUNT.with(|count| count.replace(count.get() + 1)) >= 3 {
            loom::thread::yield_now();
        }
        while !condition() {
            if TIMES_OUT.with(Cell::get) {
                return false;
            }
            loom::thread::yield_now();
        }
        true
    }
}
