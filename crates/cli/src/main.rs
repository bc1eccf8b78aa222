//! The entry point of the `papi` command.

fn main() -> std::process::ExitCode {
    papi_cli::run_command_line()
}
