//! Process-wide state: initialization, shutdown, threads, forks and last errors.

pub mod call;
pub mod component_info;
#[expect(unsafe_code, reason = "it registers the fork handlers")]
mod fork;
mod init_level;
#[expect(unsafe_code, reason = "it owns thread-specific data, and calls the program's handler")]
pub mod last_error;
mod lifecycle;
mod measurement;
pub mod rates;
pub mod release;
#[expect(unsafe_code, reason = "it owns thread-specific data, and calls the program's id function")]
pub mod threads;
pub mod user_locks;

pub use init_level::check_initialized;
pub use lifecycle::{
    disable_component, enter_high_level, get_init_level, initialize_or_warn, shut_down_library,
    try_initialize_library,
};
