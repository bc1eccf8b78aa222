//! Streams nested JSON objects to a file and to standard output.
//!
//! The reader pushes regions one at a time, so this drives serde_json's formatter instead of
//! serializing a value that would hold the whole run.

use std::io::{self, Write, stdout};
use std::path::Path;

use anyhow::Result;
use serde_core::Serialize;
use serde_json::ser::{Formatter, PrettyFormatter};

use crate::output::{Format, Output};

struct Tee {
    file: Output,
    stdout: Output,
}

impl Write for Tee {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.file.write_all(bytes)?;
        self.stdout.write_all(bytes).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush().and_then(|()| self.stdout.flush())
    }
}

pub struct Document {
    output: io::BufWriter<Tee>,
    formatter: PrettyFormatter<'static>,
    /// The number of open objects.
    depth: usize,
    is_first_member: bool,
}

impl Document {
    /// Creates the file at `path`, and begins the root object.
    pub fn new(path: &str) -> Result<Document> {
        let file = Output::new(Format::Json, Some(Path::new(path)), stdout())?;
        let mut output = io::BufWriter::new(Tee { file, stdout: Output::new(Format::Json, None, stdout())? });
        let mut formatter = PrettyFormatter::with_indent(b"    ");
        formatter.begin_object(&mut output)?;
        Ok(Document { output, formatter, depth: 1, is_first_member: true })
    }

    fn write_key(&mut self, key: &str) -> io::Result<()> {
        self.formatter.begin_object_key(&mut self.output, std::mem::take(&mut self.is_first_member))?;
        serde_json::to_writer(&mut self.output, key)?;
        self.formatter.begin_object_value(&mut self.output)
    }

    pub fn write_member(&mut self, key: &str, scalar: impl Serialize) -> io::Result<()> {
        self.write_key(key)?;
        serde_json::to_writer(&mut self.output, &scalar)?;
        self.formatter.end_object_value(&mut self.output)
    }

    pub fn begin_object(&mut self, key: &str) -> io::Result<()> {
        self.write_key(key)?;
        (self.depth, self.is_first_member) = (self.depth + 1, true);
        self.formatter.begin_object(&mut self.output)
    }

    pub fn end_object(&mut self) -> io::Result<()> {
        (self.depth, self.is_first_member) = (self.depth - 1, false);
        self.formatter.end_object(&mut self.output)?;
        self.formatter.end_object_value(&mut self.output)
    }

    /// Ends objects until `depth` remain open.
    pub fn end_objects_to_depth(&mut self, depth: usize) -> io::Result<()> {
        (depth..self.depth).try_for_each(|_| self.end_object())
    }

    /// Ends all objects. As with PAPI's script, only standard output gets a final newline.
    pub fn end_document(mut self) -> io::Result<()> {
        self.end_objects_to_depth(0)?;
        let mut tee = self.output.into_inner()?;
        writeln!(tee.stdout)?;
        tee.flush()
    }
}
