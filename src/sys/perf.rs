//! `perf_event_open(2)` and the calls on its descriptors.

use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd, OwnedFd, RawFd};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};

use perf_event_open_sys::bindings::{self, perf_event_attr};
use rustix::io::Errno;

use super::clock;
use super::descriptor::{TrackedDescriptor, close_file};
use super::syscall::{close_descriptor, preserve_errno, read_bytes, syscall};

pub use bindings::{PERF_TYPE_HARDWARE, PERF_TYPE_SOFTWARE, PERF_TYPE_TRACEPOINT};

/// The fields of `perf_event_attr` that this library sets.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Attr {
    pub pmu: u32,
    pub config: [u64; 3],
    /// The number of events between two overflow signals, or 0.
    pub period: u64,
    /// `precise_ip`, from 0 to 3. The kernel requires 0 if `period` is 0.
    pub precise_level: u8,
    pub exclude_user: bool,
    pub exclude_kernel: bool,
    pub exclude_hypervisor: bool,
    pub exclude_guest: bool,
    pub exclude_host: bool,
    pub disabled: bool,
    pub enable_on_exec: bool,
    /// Never multiplexed: the event is either always scheduled or in an error state.
    pub pinned: bool,
    pub inherit: bool,
    /// Restricts `inherit` to new threads.
    pub inherit_thread: bool,
    /// A read returns the count of every group member.
    pub read_group: bool,
    /// A read also returns the times enabled and running.
    pub read_times: bool,
}

/// The task and the CPU to count. -1 means any.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Target {
    pub pid: i32,
    pub cpu: i32,
}

impl Target {
    pub const CALLING_THREAD: Target = Target { pid: 0, cpu: -1 };
}

/// An open perf event. Its descriptor closes on exec. Every method is async-signal-safe.
///
/// The program may close the descriptor and reuse its number. Every call then fails with `EBADF`, and
/// the program's file is neither read nor closed.
#[derive(Debug)]
pub struct Counter {
    descriptor: TrackedDescriptor,
    /// The kernel's id of the event, which every read returns beside the count.
    id: u64,
    is_closed: AtomicBool,
    is_mapped: AtomicBool,
    /// [`clock::read_ticks`] when a call last showed that the descriptor is a perf event.
    verified_at: AtomicU64,
}

/// Opens and closes the event, to test whether the kernel accepts `attr` for `target`.
pub fn probe_event(attr: &Attr, target: Target) -> Result<(), Errno> {
    open_descriptor(attr, target, -1).map(|file| _ = close_file(file))
}

/// It calls the C library's `syscall`, which is not a cancellation point, so that tests can interpose a PMU.
fn open_descriptor(attr: &Attr, Target { pid, cpu }: Target, leader: RawFd) -> Result<OwnedFd, Errno> {
    let mut raw_attr = attr.to_raw();
    let flags = bindings::PERF_FLAG_FD_CLOEXEC.into();
    preserve_errno(|| {
        // SAFETY: `raw_attr` is initialized, and its `size` is correct.
        match unsafe { perf_event_open_sys::perf_event_open(&mut raw_attr, pid, cpu, leader, flags) } {
            ..0 => Err(Errno::from_io_error(&io::Error::last_os_error()).unwrap_or(Errno::IO)),
            // SAFETY: the descriptor has just been opened.
            number => Ok(unsafe { OwnedFd::from_raw_fd(number) }),
        }
    })
}

/// The length of the buffer that [`Counter::read_group`] needs for `member_count` members.
pub const fn get_group_buffer_len(member_count: usize) -> usize {
    3 + 2 * member_count
}

impl Counter {
    /// `leader` must have passed [`Counter::verify_descriptor`], unless it has just been opened.
    pub fn open(attr: &Attr, target: Target, leader: Option<&Counter>) -> Result<Counter, Errno> {
        let file = open_descriptor(attr, target, leader.map_or(-1, Counter::get_descriptor))?;
        let mut counter = Counter {
            descriptor: TrackedDescriptor::new(file)?,
            id: 0,
            is_closed: AtomicBool::new(false),
            is_mapped: AtomicBool::new(false),
            verified_at: AtomicU64::new(0),
        };
        counter.id = counter.query_id()?;
        Ok(counter)
    }

    #[inline]
    pub fn get_descriptor(&self) -> RawFd {
        self.descriptor.as_raw_fd()
    }

    /// Fails with `EBADF` unless the descriptor still refers to this event.
    pub fn verify_descriptor(&self) -> Result<(), Errno> {
        self.check_not_closed()?;
        self.check_id(self.query_id().map_err(|errno| self.classify_failure(errno))?)
    }

    /// Records that a mapping keeps the event alive, which makes closing its descriptor fast.
    pub(super) fn mark_mapped(&self) {
        self.is_mapped.store(true, Relaxed);
    }

    /// Reads an event without `Attr::read_group`. `None` means that a pinned event is in its error
    /// state, because it could not be scheduled.
    #[inline]
    pub fn read_values<const N: usize>(&self) -> Result<Option<[u64; N]>, Errno> {
        let mut buffer = [[0; N]; 2];
        let has_counts = self.read_into_buffer(&mut buffer.as_flattened_mut()[..=N], N)?;
        Ok(has_counts.then_some(buffer[0]))
    }

    /// Reads the group of `member_count` members in which this event has the index `member_index`.
    /// `buffer` has [`get_group_buffer_len`] elements. It receives the times enabled and running at indexes
    /// 1 and 2 if `has_times`, and the counts from index 3. False means that the group is in its error state.
    #[inline]
    pub fn read_group(
        &self,
        (member_index, member_count): (usize, usize),
        has_times: bool,
        buffer: &mut [u64],
    ) -> Result<bool, Errno> {
        // Without times, the pairs of count and id directly follow the number of members.
        let start = if has_times { 0 } else { 2 };
        if !self.read_into_buffer(&mut buffer[start..], 3 - start + 2 * member_index + 1)? {
            return Ok(false);
        }
        for index in 1..member_count {
            buffer[3 + index] = buffer[3 + 2 * index];
        }
        Ok(true)
    }

    /// Fills `buffer`, and checks that the element at `id_index` is this event's id.
    #[inline]
    fn read_into_buffer(&self, buffer: &mut [u64], id_index: usize) -> Result<bool, Errno> {
        // A read of the program's pipe or file would consume its data, or block.
        if !self.is_recently_verified() {
            self.verify_descriptor()?;
        }
        match read_bytes(self.as_fd(), bytemuck::cast_slice_mut(buffer)) {
            Ok(0) => self.verify_descriptor().map(|()| false),
            Ok(byte_count) if byte_count == size_of_val(buffer) => {
                self.check_id(buffer[id_index]).map(|()| true)
            }
            // The program has closed another group member, or another thread has just replaced the descriptor.
            Ok(_) | Err(Errno::NOSPC) => Err(Errno::BADF),
            Err(errno) => Err(self.classify_failure(errno)),
        }
    }

    /// Whether too little time has passed for the program to have closed the descriptor and reused
    /// its number. Closing an unmapped event takes several microseconds.
    #[inline]
    fn is_recently_verified(&self) -> bool {
        // Half a microsecond. An unknown tick rate is assumed to be 2 GHz, the lowest in servers.
        let max_age_ticks = clock::get_tick_rate().map_or(1000, |hertz| hertz / 2_000_000);
        clock::read_ticks().wrapping_sub(self.verified_at.load(Relaxed)) < max_age_ticks
    }

    /// Enables every member of the group, the leader first. `PR_TASK_PERF_EVENTS_DISABLE` disables each one.
    #[inline]
    pub fn enable_group(&self) -> Result<(), Errno> {
        self.set_enabled_state(true)?;
        self.mark_verified();
        Ok(())
    }

    #[inline]
    pub fn disable_event(&self) -> Result<(), Errno> {
        self.set_enabled_state(false)
    }

    /// Files other than perf events reject these requests, so they need no [`Counter::verify_descriptor`].
    #[inline(always)]
    fn set_enabled_state(&self, is_enabled: bool) -> Result<(), Errno> {
        let (request, flags) = if is_enabled {
            (bindings::ENABLE, bindings::PERF_IOC_FLAG_GROUP)
        } else {
            (bindings::DISABLE, 0)
        };
        self.check_not_closed()?;
        // SAFETY: both requests take an integer and access no user memory.
        let result = unsafe { syscall!(SYS_ioctl, self.get_descriptor(), request, flags) };
        result.map(drop).map_err(|errno| self.classify_failure(errno))
    }

    fn query_id(&self) -> Result<u64, Errno> {
        let mut id = 0_u64;
        // SAFETY: this request stores one `u64`, and only perf events accept it.
        unsafe { syscall!(SYS_ioctl, self.get_descriptor(), bindings::ID, &raw mut id) }.map(|_| id)
    }

    #[inline]
    fn check_not_closed(&self) -> Result<(), Errno> {
        if self.descriptor.is_reused() || self.is_closed.load(Relaxed) { Err(Errno::BADF) } else { Ok(()) }
    }

    #[inline]
    fn check_id(&self, id: u64) -> Result<(), Errno> {
        if id != self.id {
            return Err(self.classify_failure(Errno::BADF));
        }
        self.mark_verified();
        Ok(())
    }

    #[inline]
    fn mark_verified(&self) {
        if !self.is_mapped.load(Relaxed) {
            self.verified_at.store(clock::read_ticks(), Relaxed);
        }
    }

    /// Maps each `errno` with which another file rejects a call to `EBADF`, and sets `is_closed`.
    #[cold]
    fn classify_failure(&self, errno: Errno) -> Errno {
        // These come from a seccomp filter or a security module, for any file.
        if matches!(errno, Errno::PERM | Errno::ACCESS | Errno::NOSYS | Errno::NOMEM) {
            return errno;
        }
        self.is_closed.store(true, Relaxed);
        Errno::BADF
    }
}

impl AsFd for Counter {
    #[inline]
    fn as_fd(&self) -> BorrowedFd<'_> {
        // SAFETY: it stays open until `drop`. If the program closes it, calls on it only fail.
        unsafe { BorrowedFd::borrow_raw(self.get_descriptor()) }
    }
}

impl Drop for Counter {
    fn drop(&mut self) {
        // The kernel's ids start at 1, so 0 means that `open` is failing.
        if self.id == 0 || self.verify_descriptor() != Err(Errno::BADF) {
            // SAFETY: the descriptor is ours, and is not used again.
            let _ = unsafe { close_descriptor(self.get_descriptor()) };
        }
    }
}

impl Attr {
    fn to_raw(self) -> perf_event_attr {
        let select_bits = |is_set, bits| if is_set { u64::from(bits) } else { 0 };
        let time_bits = bindings::PERF_FORMAT_TOTAL_TIME_ENABLED | bindings::PERF_FORMAT_TOTAL_TIME_RUNNING;
        let mut raw = perf_event_attr {
            type_: self.pmu,
            size: size_of::<perf_event_attr>() as u32,
            config: self.config[0],
            read_format: u64::from(bindings::PERF_FORMAT_ID)
                | select_bits(self.read_group, bindings::PERF_FORMAT_GROUP)
                | select_bits(self.read_times, time_bits),
            ..Default::default()
        };
        raw.__bindgen_anon_1.sample_period = self.period;
        raw.__bindgen_anon_3.config1 = self.config[1];
        raw.__bindgen_anon_4.config2 = self.config[2];
        // Otherwise Intel's driver buffers precise samples, and signals only when the buffer is full.
        raw.__bindgen_anon_2.wakeup_events = (self.precise_level != 0).into();
        raw.set_precise_ip(self.precise_level.into());
        raw.set_exclude_user(self.exclude_user.into());
        raw.set_exclude_kernel(self.exclude_kernel.into());
        raw.set_exclude_hv(self.exclude_hypervisor.into());
        raw.set_exclude_guest(self.exclude_guest.into());
        raw.set_exclude_host(self.exclude_host.into());
        raw.set_disabled(self.disabled.into());
        raw.set_enable_on_exec(self.enable_on_exec.into());
        raw.set_pinned(self.pinned.into());
        raw.set_inherit(self.inherit.into());
        raw.set_inherit_thread(self.inherit_thread.into());
        raw
    }
}
