//! The file or stream that results are written to.

use std::fs::{File, OpenOptions};
use std::io::{self, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::path::Path;

use anyhow::{Context, Result};

/// Truncates a regular file on the first write, so an earlier error leaves its content intact.
pub struct Destination {
    pub file: File,
    display_name: String,
    needs_truncation: bool,
}

/// Whether `path` names a standard stream. Reopening one would truncate the file that it is redirected to.
pub fn is_standard_stream(path: &Path) -> bool {
    ["-", "/dev/stdout", "/dev/stderr"].iter().any(|name| path == Path::new(name))
}

impl Destination {
    pub fn new(path: Option<&Path>, default_stream: impl AsFd) -> Result<Destination> {
        match path {
            None => Destination::from_stream(default_stream.as_fd()),
            Some(path) if path == Path::new("/dev/stderr") => Destination::from_stream(io::stderr().as_fd()),
            Some(path) if is_standard_stream(path) => Destination::from_stream(io::stdout().as_fd()),
            Some(path) => {
                let display_name = path.display().to_string();
                let file = OpenOptions::new().write(true).create(true).truncate(false).open(path);
                let file = file.with_context(|| format!("cannot write {display_name}"))?;
                Ok(Destination { needs_truncation: file.metadata()?.is_file(), file, display_name })
            }
        }
    }

    fn from_stream(stream: BorrowedFd) -> Result<Destination> {
        let file = stream.try_clone_to_owned()?.into();
        Ok(Destination { file, display_name: "the results".into(), needs_truncation: false })
    }

    pub fn truncate_file_once(&mut self) -> io::Result<()> {
        if std::mem::take(&mut self.needs_truncation) { self.file.set_len(0) } else { Ok(()) }
    }
}

impl Write for Destination {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.truncate_file_once().and_then(|()| self.file.write(bytes)).map_err(|error| {
            io::Error::new(error.kind(), format!("cannot write {}: {error}", self.display_name))
        })
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
