//! PAPI's tools: `papi_avail` is `papi avail`. Scripts parse their output, so their `table` format has
//! PAPI's labels and columns.

mod banner;
#[allow(unsafe_code)]
mod calls;
mod compatibility;
mod events;
#[allow(unsafe_code)]
mod sde;
mod timing;

mod avail;
mod clockres;
mod command_line;
#[allow(unsafe_code)]
mod component_avail;
mod constants;
mod cost;
mod decode;
mod event_chooser;
mod hardware_avail;
mod mem_info;
mod multiplex_cost;
mod native_avail;
mod xml_event_info;

use std::ffi::OsString;
use std::io::Write;
use std::process::ExitCode;

use anyhow::Result;
use clap::error::{ContextKind, ErrorKind};
use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

use crate::library;
use crate::output::{Output, OutputArgs};

#[derive(Parser)]
pub enum Tool {
    /// List the presets and user events, and whether each can be counted
    Avail(ToolArgs<avail::Args>),
    /// List the native events of every component
    NativeAvail(ToolArgs<native_avail::Args>),
    /// List the components, and why any is disabled
    ComponentAvail(ToolArgs<component_avail::Args>),
    /// Describe the CPUs and GPUs
    HardwareAvail(OutputArgs),
    /// Describe the caches and TLBs
    MemInfo(OutputArgs),
    /// List the events that can be counted together with the given events
    EventChooser(ToolArgs<event_chooser::Args>),
    /// List the definitions of the presets, as comma-separated fields
    Decode(ToolArgs<decode::Args>),
    /// List the events that can be counted, as XML
    XmlEventInfo(ToolArgs<xml_event_info::Args>),
    /// Count events over a built-in workload
    CommandLine(ToolArgs<command_line::Args>),
    /// Measure the cost and the resolution of the timers
    Clockres(OutputArgs),
    /// Measure the cost of starting, reading and resetting an event set
    Cost(ToolArgs<cost::Args>),
    /// Measure the cost of calls on multiplexed event sets of growing size
    MultiplexCost(ToolArgs<multiplex_cost::Args>),
    /// List the error codes
    ErrorCodes(OutputArgs),
    /// Print the release of PAPI that the library implements
    Version(OutputArgs),
}

#[derive(clap::Args)]
pub struct ToolArgs<Options: clap::Args> {
    #[command(flatten)]
    options: Options,
    #[command(flatten)]
    output: OutputArgs,
}

impl<Options: clap::Args> ToolArgs<Options> {
    fn run_tool(self, tool: fn(Options, &mut Output) -> Result<ExitCode>) -> Result<ExitCode> {
        run_with_output(&self.output, |output| tool(self.options, output))
    }
}

fn run_with_output(
    output_args: &OutputArgs,
    tool: impl FnOnce(&mut Output) -> Result<ExitCode>,
) -> Result<ExitCode> {
    let mut output = output_args.open_output()?;
    library::initialize_library();
    let status = tool(&mut output)?;
    output.flush()?;
    Ok(status)
}

impl Tool {
    pub fn run_tool(self) -> Result<ExitCode> {
        match self {
            Tool::Avail(args) => args.run_tool(avail::run_avail),
            Tool::NativeAvail(args) => args.run_tool(native_avail::run_native_avail),
            Tool::ComponentAvail(args) => args.run_tool(component_avail::run_component_avail),
            Tool::HardwareAvail(output) => run_with_output(&output, hardware_avail::run_hardware_avail),
            Tool::MemInfo(output) => run_with_output(&output, mem_info::run_mem_info),
            Tool::EventChooser(args) => args.run_tool(event_chooser::run_event_chooser),
            Tool::Decode(args) => args.run_tool(decode::run_decode),
            Tool::XmlEventInfo(args) => args.run_tool(xml_event_info::run_xml_event_info),
            Tool::CommandLine(args) => args.run_tool(command_line::run_command_line),
            Tool::Clockres(output) => run_with_output(&output, clockres::run_clockres),
            Tool::Cost(args) => args.run_tool(cost::run_cost),
            Tool::MultiplexCost(args) => args.run_tool(multiplex_cost::run_multiplex_cost),
            Tool::ErrorCodes(output) => run_with_output(&output, constants::run_error_codes),
            Tool::Version(output) => run_with_output(&output, constants::run_version),
        }
    }
}

/// As in PAPI, these tools exit with status 1 after `-h`.
const TOOLS_WITH_FAILING_HELP: [&str; 8] = [
    "avail",
    "command-line",
    "component-avail",
    "cost",
    "decode",
    "event-chooser",
    "hardware-avail",
    "native-avail",
];
/// As in PAPI, these tools reject an unknown argument. The others ignore it.
const STRICT_TOOLS: [&str; 4] = ["command-line", "event-chooser", "native-avail", "xml-event-info"];

/// Returns the subcommand for a link named `program`.
pub fn find_linked_tool(program: &str) -> Option<String> {
    Some(program.strip_prefix("papi_")?.replace('_', "-")).filter(|name| Tool::has_subcommand(name))
}

/// Runs `tool` with PAPI's exit statuses, which differ from clap's.
pub fn run_linked_tool(tool: &str, mut args: Vec<OsString>) -> Result<ExitCode> {
    let program = format!("papi_{}", tool.replace('-', "_"));
    args.iter_mut().filter(|arg| *arg == "-sde").for_each(|arg| *arg = "--sde".into());
    args.insert(1, tool.into());
    let mut command = Tool::command().args_override_self(true).mut_subcommand(tool, |subcommand| {
        let usage = subcommand.clone().bin_name(&program).render_usage().to_string();
        subcommand.override_usage(usage.trim_start_matches("Usage: ").to_owned())
    });
    loop {
        let error = match command.try_get_matches_from_mut(&args) {
            Ok(matches) => return Tool::from_arg_matches(&matches)?.run_tool(),
            Err(error) => error,
        };
        if error.kind() == ErrorKind::UnknownArgument
            && !STRICT_TOOLS.contains(&tool)
            && let Some(unknown) = error.get(ContextKind::InvalidArg).map(ToString::to_string)
            && let Some(position) = args[2..].iter().position(|arg| *arg == *unknown)
        {
            eprintln!("{program}: ignoring {unknown:?}; --help lists the options");
            args.remove(position + 2);
            continue;
        }
        error.print()?;
        return Ok(u8::from(error.use_stderr() || TOOLS_WITH_FAILING_HELP.contains(&tool)).into());
    }
}
