//! The `--format` and `--output` options.

use std::io;
use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::ValueEnum;

use super::writer::{Format, Output};

#[derive(Clone, Default, clap::Args)]
pub struct OutputArgs {
    /// Output format [default: inferred from FILE's extension, or else table]
    #[arg(long, value_enum, ignore_case = true)]
    format: Option<Format>,
    /// Write the results to this file; - is standard output
    #[arg(short, long, value_name = "FILE")]
    pub output: Option<PathBuf>,
}

impl OutputArgs {
    pub fn get_format(&self) -> Format {
        self.format.unwrap_or_else(|| infer_format(self.output.as_deref()))
    }

    /// Opens the file that `-o` names, or else standard output.
    pub fn open_output(&self) -> Result<Output> {
        Output::new(self.get_format(), self.output.as_deref(), io::stdout())
    }
}

/// Returns the format that the extension of `path` names, or else the default format.
pub fn infer_format<F: ValueEnum + Default>(path: Option<&Path>) -> F {
    path.and_then(|path| F::from_str(path.extension()?.to_str()?, true).ok()).unwrap_or_default()
}
