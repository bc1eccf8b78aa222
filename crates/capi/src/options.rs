//! `PAPI_get_opt` and `PAPI_set_opt`, which pass each option in a member of a union.
//!
//! Programs also pass just the member, and initialize only the fields that are inputs. So the union
//! is accessed one field at a time, through raw pointers.

use std::ffi::{OsStr, c_char, c_int, c_ulong};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::ptr;
use std::sync::atomic::Ordering::Relaxed;

use papi::internal::abi::*;
use papi::internal::components::{ComponentId, MAX_EVENTS};
use papi::internal::error::{ensure, error};
use papi::internal::eventset::options::{self, Options};
use papi::internal::eventset::overflow::POLL_INTERVAL_NS;
use papi::internal::runtime::call::{run_guarded_call, run_initialized_call};
use papi::internal::runtime::{self, component_info, last_error, release};
use papi::internal::sys::call_site::{CallSite, forward_with_call_site};
use papi::internal::sys::signal;
use papi::internal::sys::stack::with_sufficient_stack;
use papi::internal::{catalog, machine};
use papi::{EventSet, Result};

use crate::entry::{ffi_guarded, ffi_self_guarded};
use crate::machine::intern_shared_libraries;
use crate::pointers::{borrow_string, check_pointer, write_string};
use crate::settings::{
    check_getter_component, get_counter_count, set_default_domain, set_default_granularity, update_options,
};

const MIN_POLL_INTERVAL_NS: u32 = 100_000;
const MAX_PATH_LEN: usize = libc::PATH_MAX as usize - 1;

/// The raw pointer to one member of the caller's union. Returns an error if `$value` is NULL.
macro_rules! get_member {
    ($value:ident . $member:ident) => {
        &raw mut (*check_pointer($value)?.as_ptr()).$member
    };
}

/// Gets an option. Only `PAPI_LIB_VERSION` and `PAPI_DEBUG` work before `PAPI_library_init`.
///
/// @param option An option constant. Its comment names the member of `value` that it uses.
/// @param value Receives the option. For an option of an event set, the caller first sets the
///   member's `eventset`. It may be NULL if the option is returned.
/// @return The value of an option that is one number, which includes `PAPI_DEFDOM` and `PAPI_DEFGRN`;
///   1 or 0 for whether `PAPI_ATTACH`, `PAPI_DETACH`, `PAPI_CPU_ATTACH` or `PAPI_MULTIPLEX` applies;
///   otherwise `PAPI_OK`. On failure, `PAPI_ENOINIT`, `PAPI_ENOEVST`, or:
/// @retval PAPI_EINVAL `option` is not readable, or it needs `value`, which is NULL.
/// @retval PAPI_ESYS /proc or /sys cannot be read.
#[unsafe(no_mangle)]
#[unsafe(naked)]
pub unsafe extern "C" fn PAPI_get_opt(option: c_int, value: *mut PAPI_option_t) -> c_int {
    forward_with_call_site!(get_option)
}

unsafe extern "C" fn get_option(option: c_int, value: *mut PAPI_option_t, site: CallSite) -> c_int {
    // SAFETY: the contracts are the same.
    unsafe { get_component_option(option, value, ComponentId::CPU.to_index() as c_int, site) }
}

/// Like `PAPI_get_opt`, for any component instead of component 0.
///
/// @param option An option constant.
/// @param value As for `PAPI_get_opt`.
/// @param component The index of the component.
/// @return A result of `PAPI_get_opt`, or:
/// @retval PAPI_ECMP `component` is out of range.
#[unsafe(no_mangle)]
#[unsafe(naked)]
pub unsafe extern "C" fn PAPI_get_cmp_opt(
    option: c_int,
    value: *mut PAPI_option_t,
    component: c_int,
) -> c_int {
    forward_with_call_site!(get_component_option)
}

unsafe extern "C" fn get_component_option(
    option: c_int,
    value: *mut PAPI_option_t,
    component: c_int,
    site: CallSite,
) -> c_int {
    ffi_guarded(|| {
        if !matches!(option, PAPI_LIB_VERSION | PAPI_DEBUG) {
            runtime::check_initialized()?;
        }
        let id = check_getter_component(component)?;
        match option {
            PAPI_LIB_VERSION => Ok(release::resolve_release(site).to_version()),
            PAPI_CLOCKRATE => Ok(machine::cpu::get_max_mhz().cast_signed()),
            PAPI_MAX_CPUS => Ok(options::get_max_cpus()?.cast_signed()),
            PAPI_MAX_HWCTRS => get_counter_count(id),
            PAPI_MAX_MPX_CTRS => Ok(MAX_EVENTS as c_int),
            PAPI_DEFDOM => Ok(options::get_defaults(id).domain),
            PAPI_DEFGRN => Ok(options::get_defaults(id).granularity),
            // SAFETY: `value` is NULL or has the member of `option`.
            _ => unsafe { write_option(option, value, id, site) },
        }
    })
}

/// The options of `event_set`, and the component whose defaults apply to it.
fn get_options(event_set: c_int) -> Result<(Options, ComponentId)> {
    EventSet::from_handle(event_set).with_state(|state| {
        Ok((state.get_options().clone(), state.get_component().unwrap_or(ComponentId::CPU)))
    })
}

/// Stores `option` in its member of `value`. For attachment and multiplexing, returns whether it applies.
///
/// # Safety
/// `value` is NULL or has the member of `option`, with `eventset` initialized if the option needs it.
unsafe fn write_option(
    option: c_int,
    value: *mut PAPI_option_t,
    id: ComponentId,
    site: CallSite,
) -> Result<c_int> {
    let poll_interval_ns = POLL_INTERVAL_NS.load(Relaxed).cast_signed();
    // SAFETY: guaranteed by the caller.
    unsafe {
        match option {
            PAPI_ATTACH | PAPI_DETACH => {
                let member = get_member!(value.attach);
                let task = get_options((*member).eventset)?.0.task;
                (*member).tid = task.unwrap_or(0) as c_ulong;
                return Ok((task.is_some() == (option == PAPI_ATTACH)).into());
            }
            PAPI_CPU_ATTACH => {
                let member = get_member!(value.cpu);
                let cpu = get_options((*member).eventset)?.0.cpu;
                (*member).cpu_num = cpu.unwrap_or(0);
                return Ok(cpu.is_some().into());
            }
            PAPI_MULTIPLEX => {
                let member = get_member!(value.multiplex);
                let is_multiplexed = get_options((*member).eventset)?.0.multiplex;
                (*member).ns = if is_multiplexed { poll_interval_ns } else { 0 };
                (*member).flags = PAPI_MULTIPLEX_DEFAULT;
                return Ok(is_multiplexed.into());
            }
            PAPI_DOMAIN => {
                let member = get_member!(value.domain);
                let (options, id) = get_options((*member).eventset)?;
                (*member).domain = options.get_domain(id);
            }
            PAPI_GRANUL => {
                let member = get_member!(value.granularity);
                let (options, id) = get_options((*member).eventset)?;
                (*member).granularity = options.get_granularity(id);
            }
            PAPI_INHERIT => {
                let member = get_member!(value.inherit);
                let (options, id) = get_options((*member).eventset)?;
                (*member).inherit = options.is_inherited(id).into();
            }
            PAPI_DEBUG => get_member!(value.debug).write(last_error::get_debug_option()),
            PAPI_DEF_MPX_NS => (*get_member!(value.multiplex)).ns = poll_interval_ns,
            PAPI_DEF_ITIMER_NS => (*get_member!(value.itimer)).ns = poll_interval_ns,
            PAPI_DEF_ITIMER => get_member!(value.itimer).write(PAPI_itimer_option_t {
                itimer_num: libc::ITIMER_PROF,
                itimer_sig: signal::get_overflow_signal(),
                ns: poll_interval_ns,
                flags: 0,
            }),
            PAPI_PRELOAD => {
                let member = get_member!(value.preload);
                write_string((&raw mut (*member).lib_preload_env).cast(), "LD_PRELOAD")?;
                write_string((&raw mut (*member).lib_dir_env).cast(), "LD_LIBRARY_PATH")?;
                ((*member).lib_preload_sep, (*member).lib_dir_sep) = (b' ' as c_char, b':' as c_char);
            }
            PAPI_HWINFO => {
                get_member!(value.hw_info)
                    .write(ptr::from_ref(machine::info::try_get_hardware()?).cast_mut());
            }
            PAPI_EXEINFO => {
                get_member!(value.exe_info).write(ptr::from_ref(machine::info::get_executable()?).cast_mut());
            }
            PAPI_SHLIBINFO => get_member!(value.shlib_info).write(intern_shared_libraries()?.cast_mut()),
            PAPI_COMPONENTINFO => {
                let member = get_member!(value.cmp_info);
                member.write(component_info::get_info_for_release(id, release::resolve_release(site)));
            }
            _ => return Err(error!(InvalidArgument, "option {option} is not readable")),
        }
    }
    Ok(PAPI_OK)
}

/// Sets an option. An event set must be stopped, and may be empty. Only `PAPI_DEBUG` works before
/// `PAPI_library_init`.
///
/// @param option An option constant. Its comment names the member of `value` that it uses.
/// @param value The new setting. `PAPI_DOM_ALL` is narrowed to the domains that the caller may count,
///   and the granted domain is written back.
/// @return `PAPI_OK`, `PAPI_ENOINIT`, `PAPI_ENOEVST`, `PAPI_EISRUN`, `PAPI_ENOCMP`, an open error, or:
/// @retval PAPI_EINVAL `option` is not writable, or `value` is NULL or invalid.
/// @retval PAPI_ENOSUPP `option` is `PAPI_DATA_ADDRESS` or `PAPI_INSTR_ADDRESS`.
/// @retval PAPI_ESYS The file of `PAPI_USER_EVENTS_FILE` cannot be read.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn PAPI_set_opt(option: c_int, value: *mut PAPI_option_t) -> c_int {
    // SAFETY: `value` is NULL or has the member of `option`, with its input fields initialized.
    ffi_self_guarded(|| unsafe {
        if value.is_null() && option != PAPI_DEBUG {
            // These errors take precedence over the NULL pointer.
            run_initialized_call(|| Ok(()))?;
        }
        match option {
            PAPI_DOMAIN => {
                let member = get_member!(value.domain);
                let mut domain = (*member).domain;
                update_options((*member).eventset, |options, id| {
                    options.set_domain(id, domain).map(|granted_domain| domain = granted_domain)
                })
                .map(|()| (*member).domain = domain)
            }
            PAPI_GRANUL => {
                let member = get_member!(value.granularity);
                update_options((*member).eventset, |options, _| {
                    options.set_granularity((*member).granularity)
                })
            }
            PAPI_ATTACH => {
                let member = get_member!(value.attach);
                update_options((*member).eventset, |options, _| options.attach_task((*member).tid))
            }
            PAPI_DETACH => {
                update_options((*get_member!(value.attach)).eventset, |options, _| options.detach_task())
            }
            PAPI_CPU_ATTACH => {
                let member = get_member!(value.cpu);
                update_options((*member).eventset, |options, _| options.attach_cpu((*member).cpu_num))
            }
            PAPI_INHERIT => {
                let member = get_member!(value.inherit);
                update_options((*member).eventset, |options, _| {
                    options.inherit = Some((*member).inherit != PAPI_INHERIT_NONE);
                    Ok(())
                })
            }
            PAPI_MULTIPLEX => {
                EventSet::from_handle((*get_member!(value.multiplex)).eventset).enable_multiplexing()
            }
            PAPI_DEBUG => {
                run_guarded_call(|| Ok(last_error::set_debug_option(get_member!(value.debug).read())?))
            }
            _ => run_initialized_call(|| set_process_option(option, value)),
        }
    })
}

/// # Safety
/// As for [`PAPI_set_opt`].
unsafe fn set_process_option(option: c_int, value: *mut PAPI_option_t) -> Result {
    // SAFETY: guaranteed by the caller.
    unsafe {
        match option {
            PAPI_DEFDOM => {
                let member = get_member!(value.defdomain);
                set_default_domain((*member).domain, (*member).def_cidx)
                    .map(|domain| (*member).domain = domain)
            }
            PAPI_DEFGRN => {
                let member = get_member!(value.defgranularity);
                set_default_granularity((*member).granularity, (*member).def_cidx)
            }
            PAPI_DEF_MPX_NS => set_poll_interval((*get_member!(value.multiplex)).ns),
            PAPI_DEF_ITIMER | PAPI_DEF_ITIMER_NS => set_poll_interval((*get_member!(value.itimer)).ns),
            PAPI_USER_EVENTS_FILE => {
                let path = borrow_string(get_member!(value.events_file).read(), MAX_PATH_LEN + 1)?;
                ensure!(
                    path.len() <= MAX_PATH_LEN,
                    InvalidArgument,
                    "a path has at most {MAX_PATH_LEN} bytes"
                );
                with_sufficient_stack(|| catalog::load_user_events(Path::new(OsStr::from_bytes(path))))
            }
            PAPI_DATA_ADDRESS | PAPI_INSTR_ADDRESS => {
                Err(error!(Unsupported, "only Itanium can restrict counting to an address range"))
            }
            _ => Err(error!(InvalidArgument, "option {option} is not writable")),
        }
    }
}

/// An `interval_ns` of 0 keeps the current interval.
fn set_poll_interval(interval_ns: c_int) -> Result {
    ensure!(interval_ns >= 0, InvalidArgument, "the interval of {interval_ns} ns is negative");
    if interval_ns != 0 {
        POLL_INTERVAL_NS.store(interval_ns.cast_unsigned().max(MIN_POLL_INTERVAL_NS), Relaxed);
    }
    Ok(())
}
