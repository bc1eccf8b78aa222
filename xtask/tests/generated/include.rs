//! Access to the committed headers.

use std::process::Command;

use xtask::compiler::compile_and_run;
use xtask::output::resolve_path;

pub fn read_header(name: &str) -> String {
    std::fs::read_to_string(resolve_path("include").join(name)).unwrap()
}

/// Compiles `source` against `include/`, runs it, and returns its standard output. A warning is an error.
pub fn run_program(compiler: &str, flags: &[&str], file_name: &str, source: &str) -> String {
    let mut command = Command::new(compiler);
    command.args(["-Wall", "-Werror"]).args(flags).arg("-I").arg(resolve_path("include"));
    compile_and_run(&mut command, file_name, source).unwrap()
}
