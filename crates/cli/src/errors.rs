//! Renders errors for a user of the command, and maps them to exit statuses.

use std::ffi::OsStr;
use std::io;
use std::process::ExitCode;

use papi::Hint;

/// Formats `hint` with the command's options and tools instead of the C interface's functions.
pub fn render_hint(hint: &Hint) -> String {
    match hint {
        Hint::Multiplex => "count fewer, or let papi stat multiplex them".into(),
        Hint::ListEvents => "check its spelling against papi_avail and papi_native_avail".into(),
        Hint::ListComponentEvents => "papi_native_avail lists those that it has".into(),
        Hint::CountWholeCpu { alternative } => format!("{alternative}, or use --cpus"),
        _ => hint.to_string(),
    }
}

pub fn render_error(error: &papi::Error) -> String {
    error.render(render_hint)
}

/// Prints `error` and its sources as one message on standard error.
pub fn print_error(program: &str, error: &anyhow::Error) {
    let messages =
        error.chain().map(|source| source.downcast_ref().map_or_else(|| source.to_string(), render_error));
    eprintln!("{program}: {}", Vec::from_iter(messages).join(": "));
}

#[derive(Debug, thiserror::Error)]
#[error("cannot run {program}: {cause}")]
pub struct SpawnError {
    program: String,
    cause: io::Error,
}

impl SpawnError {
    pub fn new(program: &OsStr, cause: io::Error) -> SpawnError {
        SpawnError { program: program.to_string_lossy().into(), cause }
    }
}

/// Prints an error of `papi stat` or `papi run`. They pass on the exit status of the program that they
/// wrap, so their own statuses are the rarely used ones of env(1).
pub fn report_wrapper_error(error: anyhow::Error) -> ExitCode {
    print_error("papi", &error);
    ExitCode::from(match error.downcast_ref::<SpawnError>().map(|error| error.cause.kind()) {
        Some(io::ErrorKind::NotFound) => 127,
        Some(_) => 126,
        None => 125,
    })
}
