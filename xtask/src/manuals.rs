//! Generates `share/`: man pages and shell completions, from the command's argument definitions.

use std::collections::BTreeMap;

use anyhow::Result;
use clap::{Command, CommandFactory, Subcommand};
use clap_complete::Shell;
use papi_cli::Papi;
use papi_cli::report::output_writer;
use papi_cli::tools::Tool;

use crate::output::{GeneratedDirectory, resolve_path};

const COMPLETIONS: [(Shell, &str); 3] = [
    (Shell::Bash, "bash-completion/completions/papi"),
    (Shell::Fish, "fish/vendor_completions.d/papi.fish"),
    (Shell::Zsh, "zsh/site-functions/_papi"),
];

/// `make install` creates a link in `bin/` for each `papi_*.1`.
pub fn generate_manuals() -> Result<GeneratedDirectory> {
    let mut papi = Papi::command().disable_help_subcommand(true);
    papi.build();
    let mut files = BTreeMap::new();
    let subcommands = papi.get_subcommands().cloned().map(apply_link_name);
    for command in subcommands.chain([papi.clone(), output_writer::Args::command()]) {
        let path = format!("man/man1/{}.1", command.get_display_name().unwrap_or(command.get_name()));
        let mut page = Vec::new();
        clap_mangen::Man::new(command).source("papi-rs").render(&mut page)?;
        files.insert(path.into(), String::from_utf8(page)?);
    }
    for (shell, path) in COMPLETIONS {
        let mut script = Vec::new();
        clap_complete::generate(shell, &mut papi, "papi", &mut script);
        files.insert(path.into(), String::from_utf8(script)?);
    }
    Ok(GeneratedDirectory { path: resolve_path("share"), files })
}

/// Renames a subcommand that replaces one of PAPI's tools to that tool's name, such as `papi_avail`.
fn apply_link_name(command: Command) -> Command {
    let link_name = format!("papi_{}", command.get_name().replace('-', "_"));
    let is_tool = Tool::has_subcommand(command.get_name());
    if is_tool { command.display_name(&link_name).bin_name(&link_name) } else { command }
}
