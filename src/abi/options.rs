//! The options of `PAPI_get_opt` and `PAPI_set_opt`, and their arguments.

use std::ffi::{c_char, c_int, c_uint, c_ulong};

use super::{
    PAPI_MAX_STR_LEN, PAPI_component_info_t, PAPI_debug_handler_t, PAPI_exe_info_t, PAPI_hw_info_t,
    PAPI_shlib_info_t, vptr_t,
};

/// Option: undo PAPI_ATTACH. Uses `attach`.
pub const PAPI_DETACH: c_int = 1;
/// Option: how errors are reported. Uses `debug`.
pub const PAPI_DEBUG: c_int = 2;
/// Option: whether an event set multiplexes. Uses `multiplex`.
pub const PAPI_MULTIPLEX: c_int = 3;
/// Option: the domain of new event sets. Uses `defdomain`.
pub const PAPI_DEFDOM: c_int = 4;
/// Option: the domain of one event set. Uses `domain`.
pub const PAPI_DOMAIN: c_int = 5;
/// Option: the granularity of new event sets. Uses `defgranularity`.
pub const PAPI_DEFGRN: c_int = 6;
/// Option: the granularity of one event set. Uses `granularity`.
pub const PAPI_GRANUL: c_int = 7;
/// Option: the default multiplexing interval. Uses `multiplex`.
pub const PAPI_DEF_MPX_NS: c_int = 8;
/// Option: returns how many events a multiplexed set can hold.
pub const PAPI_MAX_MPX_CTRS: c_int = 11;
/// Option: reserved; call PAPI_profil.
pub const PAPI_PROFIL: c_int = 12;
/// Option: the dynamic loader's variables. Uses `preload`.
pub const PAPI_PRELOAD: c_int = 13;
/// Option: returns the maximum CPU frequency in MHz.
pub const PAPI_CLOCKRATE: c_int = 14;
/// Option: returns the number of counters.
pub const PAPI_MAX_HWCTRS: c_int = 15;
/// Option: the machine's description. Uses `hw_info`.
pub const PAPI_HWINFO: c_int = 16;
/// Option: the executable's segments. Uses `exe_info`.
pub const PAPI_EXEINFO: c_int = 17;
/// Option: returns the number of CPUs.
pub const PAPI_MAX_CPUS: c_int = 18;
/// Option: the thread that an event set counts. Uses `attach`.
pub const PAPI_ATTACH: c_int = 19;
/// Option: the shared libraries' segments. Uses `shlib_info`.
pub const PAPI_SHLIBINFO: c_int = 20;
/// Option: returns all four parts of the version.
pub const PAPI_LIB_VERSION: c_int = 21;
/// Option: a component's description. Uses `cmp_info`.
pub const PAPI_COMPONENTINFO: c_int = 22;
/// Option: count only for data in a range. Uses `addr`.
pub const PAPI_DATA_ADDRESS: c_int = 23;
/// Option: count only for code in a range. Uses `addr`.
pub const PAPI_INSTR_ADDRESS: c_int = 24;
/// Option: the timer that polls for software overflows. Uses `itimer`.
pub const PAPI_DEF_ITIMER: c_int = 25;
/// Option: that timer's interval. Uses `itimer`.
pub const PAPI_DEF_ITIMER_NS: c_int = 26;
/// Option: the CPU that an event set counts. Uses `cpu`.
pub const PAPI_CPU_ATTACH: c_int = 27;
/// Option: whether an event set counts child threads and processes. Uses `inherit`.
pub const PAPI_INHERIT: c_int = 28;
/// Option: a file of user-defined events. Uses `events_file`.
pub const PAPI_USER_EVENTS_FILE: c_int = 29;

/// The dynamic loader's environment variables, and the separator of each.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct _papi_preload_option {
    pub lib_preload_env: [c_char; PAPI_MAX_STR_LEN as usize],
    pub lib_preload_sep: c_char,
    pub lib_dir_env: [c_char; PAPI_MAX_STR_LEN as usize],
    pub lib_dir_sep: c_char,
}
pub type PAPI_preload_info_t = _papi_preload_option;

/// How errors are reported.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct _papi_debug_option {
    /// PAPI_QUIET, PAPI_VERB_ECONT or PAPI_VERB_ESTOP.
    pub level: c_int,
    pub handler: PAPI_debug_handler_t,
}
pub type PAPI_debug_option_t = _papi_debug_option;

/// Whether an event set counts child threads and processes.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct _papi_inherit_option {
    pub eventset: c_int,
    /// PAPI_INHERIT_NONE or PAPI_INHERIT_ALL.
    pub inherit: c_int,
}
pub type PAPI_inherit_option_t = _papi_inherit_option;

/// A granularity, of an event set or as a component's default.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct _papi_granularity_option {
    /// The component, for PAPI_DEFGRN.
    pub def_cidx: c_int,
    /// The event set, for PAPI_GRANUL.
    pub eventset: c_int,
    pub granularity: c_int,
}
pub type PAPI_granularity_option_t = _papi_granularity_option;

/// A domain, of an event set or as a component's default.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct _papi_domain_option {
    /// The component, for PAPI_DEFDOM.
    pub def_cidx: c_int,
    /// The event set, for PAPI_DOMAIN.
    pub eventset: c_int,
    pub domain: c_int,
}
pub type PAPI_domain_option_t = _papi_domain_option;

/// The thread or process that an event set counts.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct _papi_attach_option {
    pub eventset: c_int,
    /// The kernel's id for it, from gettid(2).
    pub tid: c_ulong,
}
pub type PAPI_attach_option_t = _papi_attach_option;

/// The CPU that an event set counts.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct _papi_cpu_option {
    pub eventset: c_int,
    pub cpu_num: c_uint,
}
pub type PAPI_cpu_option_t = _papi_cpu_option;

/// How an event set multiplexes.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct _papi_multiplex_option {
    pub eventset: c_int,
    /// The multiplexing interval in nanoseconds.
    pub ns: c_int,
    /// PAPI_MULTIPLEX_DEFAULT or PAPI_MULTIPLEX_FORCE_SW.
    pub flags: c_int,
}
pub type PAPI_multiplex_option_t = _papi_multiplex_option;

/// An interval timer: its setitimer(2) number, its signal and its period.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct _papi_itimer_option {
    pub itimer_num: c_int,
    pub itimer_sig: c_int,
    pub ns: c_int,
    pub flags: c_int,
}
pub type PAPI_itimer_option_t = _papi_itimer_option;

/// A multiplexing timer. No function takes one; it exists for source compatibility.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct _papi_mpx_info {
    pub timer_sig: c_int,
    pub timer_num: c_int,
    pub timer_us: c_int,
}
pub type PAPI_mpx_info_t = _papi_mpx_info;

/// The addresses to which an event set is restricted.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct _papi_addr_range_option {
    pub eventset: c_int,
    pub start: vptr_t,
    pub end: vptr_t,
    /// Out: how far the hardware moved the start.
    pub start_off: c_int,
    /// Out: how far the hardware moved the end.
    pub end_off: c_int,
}
pub type PAPI_addr_range_option_t = _papi_addr_range_option;

/// The path of a file of user-defined events.
pub type PAPI_user_defined_events_file_t = *mut c_char;

/// The argument of PAPI_get_opt and PAPI_set_opt. The comment of each option names the member that it uses.
#[repr(C)]
#[derive(Clone, Copy)]
pub union _papi_option {
    pub preload: PAPI_preload_info_t,
    pub debug: PAPI_debug_option_t,
    pub inherit: PAPI_inherit_option_t,
    pub granularity: PAPI_granularity_option_t,
    pub defgranularity: PAPI_granularity_option_t,
    pub domain: PAPI_domain_option_t,
    pub defdomain: PAPI_domain_option_t,
    pub attach: PAPI_attach_option_t,
    pub cpu: PAPI_cpu_option_t,
    pub multiplex: PAPI_multiplex_option_t,
    pub itimer: PAPI_itimer_option_t,
    pub hw_info: *mut PAPI_hw_info_t,
    pub shlib_info: *mut PAPI_shlib_info_t,
    pub exe_info: *mut PAPI_exe_info_t,
    pub cmp_info: *mut PAPI_component_info_t,
    pub addr: PAPI_addr_range_option_t,
    pub events_file: PAPI_user_defined_events_file_t,
}
pub type PAPI_option_t = _papi_option;
