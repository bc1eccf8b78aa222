//! Converts the kernel's error numbers into a cause and a hint.

use std::fs;
use std::path::Path;

use perf_event_open_sys::bindings::PERF_COUNT_HW_CPU_CYCLES;
use rustix::io::Errno;

use super::group_plan::{MemberPlan, build_domain_attr};
use crate::abi::PAPI_DOM_USER;
use crate::error::{Error, ErrorKind, Hint, StaticError, error, static_error};
use crate::events::perf_event::Unit;
use crate::machine;
use crate::sys::owned_file::CLOSED_BY_PROGRAM;
use crate::sys::perf::{Attr, PERF_TYPE_HARDWARE, PERF_TYPE_SOFTWARE, Target, probe_event};
use crate::sys::transient;

const OUT_OF_DESCRIPTORS: &StaticError = static_error!(
    LimitExceeded,
    "out of file descriptors, and each counted event needs one",
    hint = "raise the limit with ulimit -n"
);

/// Explains why `perf_event_open` failed with `errno`. `has_leader` is true if the event was to join a group.
#[cold]
pub fn diagnose_open_error(errno: Errno, attr: &Attr, target: Target, has_leader: bool) -> Error {
    transient::record_io_error(&errno.into());
    let can_open = |attr: Attr| probe_event(&Attr { disabled: true, ..attr }, target).is_ok();
    match errno {
        Errno::ACCESS | Errno::PERM => diagnose_permission_error(attr, target),
        Errno::MFILE | Errno::NFILE => OUT_OF_DESCRIPTORS.into(),
        Errno::NOMEM => error!(OutOfMemory, "the kernel is out of memory"),
        Errno::SRCH => {
            error!(
                InvalidArgument,
                "there is no thread or process {}",
                target.pid,
                hint = "it may have exited"
            )
        }
        Errno::NOSYS => error!(
            Unsupported,
            "this kernel or sandbox has no perf_event_open",
            hint = "use a kernel with CONFIG_PERF_EVENTS and allow the call"
        ),
        Errno::BUSY => {
            error!(
                Conflict,
                "another program has exclusive use of the counters",
                hint = "wait for it to finish"
            )
        }
        _ if has_leader && can_open(*attr) => create_conflict_error(),
        _ if attr.precise_level != 0 && can_open(Attr { precise_level: 0, ..*attr }) => error!(
            Unsupported,
            "this CPU cannot sample it with precise={} ({errno})",
            attr.precise_level,
            hint = "lower or drop the qualifier"
        ),
        _ if attr.period != 0 && can_open(Attr { period: 0, precise_level: 0, ..*attr }) => {
            error!(
                Unsupported,
                "its counter cannot interrupt at this threshold",
                hint = "pass PAPI_OVERFLOW_FORCE_SW"
            )
        }
        _ if attr.inherit_thread && can_open(Attr { inherit_thread: false, ..*attr }) => {
            error!(
                Unsupported,
                "PAPI_GRN_PROC needs Linux 5.13",
                hint = "use PAPI_INHERIT before starting threads"
            )
        }
        _ if is_offline(target.cpu) => {
            error!(InvalidArgument, "CPU {} is not online", target.cpu, hint = "lscpu lists those that are")
        }
        _ if attr.pmu == PERF_TYPE_SOFTWARE => {
            error!(EventNotFound, "this kernel is too old for this event ({errno})")
        }
        _ => diagnose_unsupported_event(errno),
    }
}

/// Like [`diagnose_open_error`], with the event's name as the subject.
#[cold]
pub fn diagnose_member_error(errno: Errno, member: &MemberPlan, target: Target, has_leader: bool) -> Error {
    let error = diagnose_open_error(errno, &member.attr, target, has_leader);
    let error = match member.unit {
        Unit::Other(_) if error.get_kind() == ErrorKind::EventNotFound => error!(
            EventNotFound,
            "the driver of its PMU refuses it ({errno})",
            hint = "check its terms, and drop any qualifier u, k or h"
        ),
        _ => error,
    };
    error.with_subject(&member.event.name)
}

pub fn has_nmi_watchdog() -> bool {
    read_sysctl("nmi_watchdog") == Some(1)
}

pub fn create_conflict_error() -> Error {
    let error =
        error!(Conflict, "the events do not fit the hardware counters together", hint = Hint::Multiplex);
    if has_nmi_watchdog() { error.with_hint("or free one with sysctl kernel.nmi_watchdog=0") } else { error }
}

/// The error for a failed `ioctl` or `read` on an open event.
#[cold]
pub fn to_static_error(errno: Errno) -> &'static StaticError {
    match errno {
        Errno::MFILE | Errno::NFILE => OUT_OF_DESCRIPTORS,
        Errno::NOMEM => static_error!(OutOfMemory, "the kernel is out of memory"),
        Errno::BADF => CLOSED_BY_PROGRAM,
        _ => static_error!(
            System,
            "the kernel refused a call on an open event",
            hint = "a seccomp filter may forbid ioctl or read"
        ),
    }
}

fn read_sysctl(name: &str) -> Option<i32> {
    machine::files::read_number(&Path::new("/proc/sys/kernel").join(name))
}

fn is_offline(cpu: i32) -> bool {
    u32::try_from(cpu)
        .is_ok_and(|cpu| machine::cpus::get_online_cpus().is_ok_and(|online| !online.contains(&cpu)))
}

fn diagnose_permission_error(attr: &Attr, target: Target) -> Error {
    let (operation, max_level) = match target.pid {
        -1 => ("counting a whole CPU", 0),
        _ if !attr.exclude_kernel => ("counting in kernel mode", 1),
        _ => ("counting", 2),
    };
    let is_other_process =
        target.pid > 0 && !fs::exists(format!("/proc/self/task/{}", target.pid)).unwrap_or(true);
    match read_sysctl("perf_event_paranoid") {
        Some(level) if level > max_level => error!(
            PermissionDenied,
            "{operation} is not permitted, since perf_event_paranoid is {level}",
            hint =
                "run sysctl kernel.perf_event_paranoid={max_level} as root, or give the program CAP_PERFMON"
        ),
        _ if is_other_process => error!(
            PermissionDenied,
            "counting process {} needs the right to trace it",
            target.pid,
            hint = "run as its user, or with CAP_PERFMON"
        ),
        _ => error!(
            PermissionDenied,
            "a seccomp filter or security module forbids perf_event_open",
            hint = "in a container, add the capability PERFMON"
        ),
    }
}

fn diagnose_unsupported_event(errno: Errno) -> Error {
    let config = [PERF_COUNT_HW_CPU_CYCLES.into(), 0, 0];
    let cycles = Attr { pmu: PERF_TYPE_HARDWARE, config, disabled: true, ..build_domain_attr(PAPI_DOM_USER) };
    if probe_event(&cycles, Target::CALLING_THREAD).is_ok() {
        return error!(
            EventNotFound,
            "this CPU or its kernel driver does not support the event ({errno})",
            hint = "choose another"
        );
    }
    error!(
        EventNotFound,
        "the kernel has no PMU (hardware counters) here, as in most virtual machines",
        hint = "turn on the VM's virtual PMU, or count software events such as perf::TASK-CLOCK"
    )
}
