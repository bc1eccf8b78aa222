//! Compiles and runs small programs against a set of headers.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};

/// Compiles `source` under the name `file_name` with `compiler`, runs it, and returns its standard output.
pub fn compile_and_run(compiler: &mut Command, file_name: &str, source: &str) -> Result<String> {
    let directory = tempfile::tempdir()?;
    fs::write(directory.path().join(file_name), source)?;
    run_command(compiler.args([file_name, "-o", "program"]).current_dir(&directory))?;
    run_command(&mut Command::new(directory.path().join("program")))
}

/// Runs C `statements` as the body of `main`, with the `papi.h` in `include_directory`.
pub fn run_c_statements(include_directory: &Path, statements: &str) -> Result<String> {
    let source = format!(
        "#include <stddef.h>\n#include <stdio.h>\n#include <string.h>\n#include <papi.h>\n\
         int main(void) {{\n{statements}return 0;\n}}\n"
    );
    let flags = ["-std=c11", "-Wall", "-Werror", "-I"];
    compile_and_run(Command::new("cc").args(flags).arg(include_directory), "probe.c", &source)
}

fn run_command(command: &mut Command) -> Result<String> {
    let output = command.output().with_context(|| format!("cannot run {command:?}"))?;
    let stderr = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "{command:?}: {}\n{stderr}", output.status);
    Ok(String::from_utf8(output.stdout)?)
}
