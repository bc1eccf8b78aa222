//! Reads procfs and sysfs files with as few system calls as possible.

use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::path::{Path, PathBuf};
use std::str::FromStr;

/// The directory that contains the real `proc` and `sys`.
pub fn get_root() -> &'static Path {
    Path::new("/")
}

/// The sysfs directory of one CPU.
pub fn get_cpu_directory(root: &Path, cpu: u32) -> PathBuf {
    root.join(format!("sys/devices/system/cpu/cpu{cpu}"))
}

/// Reads `path` up to the first short read, and trims it. That covers a whole attribute or status file, and
/// at least the first CPU of cpuinfo. Reading on would cost another call, or a record for every CPU.
pub fn read_text(path: &Path) -> io::Result<String> {
    let bytes = read_until_short_read(path).map_err(|error| add_path_context(path, &error))?;
    let bytes = bytes.trim_ascii();
    // The strict check is several times faster than the lossy one.
    Ok(str::from_utf8(bytes).map_or_else(|_| String::from_utf8_lossy(bytes).into_owned(), str::to_owned))
}

fn read_until_short_read(path: &Path) -> io::Result<Vec<u8>> {
    let mut file = File::open(path).inspect_err(crate::sys::transient::record_io_error)?;
    let mut bytes = Vec::new();
    // Not on the stack, which may have only 16 KiB.
    let mut buffer = vec![0; 4096];
    loop {
        let len = match file.read(&mut buffer) {
            Err(error) if error.kind() == ErrorKind::Interrupted => continue,
            result => result?,
        };
        bytes.extend_from_slice(&buffer[..len]);
        if len < buffer.len() {
            return Ok(bytes);
        }
    }
}

/// Lists the file names in `directory`. Empty if it does not exist.
pub fn list_unsorted_entries(directory: &Path) -> Vec<String> {
    let entries = std::fs::read_dir(directory).inspect_err(crate::sys::transient::record_io_error);
    entries.into_iter().flatten().flatten().filter_map(|entry| entry.file_name().into_string().ok()).collect()
}

/// Lists the file names in `directory` in natural order: `x2` precedes `x10`.
pub fn list_entries(directory: impl AsRef<Path>) -> Vec<String> {
    let mut names = list_unsorted_entries(directory.as_ref());
    names.sort_by_cached_key(|name| {
        let runs = name.as_bytes().chunk_by(|left, right| left.is_ascii_digit() == right.is_ascii_digit());
        runs.map(|run| (if run[0].is_ascii_digit() { run.len() } else { 0 }, run.to_vec()))
            .collect::<Vec<_>>()
    });
    names
}

/// Reads the number in `path`. Returns `None` if the file is absent or malformed.
pub fn read_number<T: FromStr>(path: &Path) -> Option<T> {
    read_text(path).ok()?.parse().ok()
}

/// The `name: value` lines of `text`, trimmed.
pub fn parse_fields(text: &str) -> impl Iterator<Item = (&str, &str)> {
    text.lines().filter_map(parse_field)
}

/// Splits one `name: value` line.
pub fn parse_field(line: &str) -> Option<(&str, &str)> {
    line.split_once(':').map(|(name, value)| (name.trim_ascii(), value.trim_ascii()))
}

/// The number in a value such as `1024 kB`.
pub fn parse_kib(value: &str) -> Option<u64> {
    value.strip_suffix(" kB")?.parse().ok()
}

/// Adds `path` to the message of `error`.
pub fn add_path_context(path: &Path, error: &io::Error) -> io::Error {
    io::Error::new(error.kind(), format!("cannot read {}: {error}", path.display()))
}

/// The error for a file that does not contain `expected`.
pub fn create_format_error(path: &Path, expected: &str) -> io::Error {
    io::Error::new(ErrorKind::InvalidData, format!("{} does not contain {expected}", path.display()))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::machine::fixtures::RootFixture;

    #[test]
    fn reads_files_around_buffer_size() {
        let fixture = RootFixture::new();
        for len in [0, 4095, 4096, 4097, 20_000] {
            fixture.write_file("file", "x".repeat(len));
            assert_eq!(read_text(&fixture.get_root().join("file")).unwrap().len(), len);
        }
    }

    #[test]
    fn preserves_error_kind_and_adds_path() {
        let error = read_text(&RootFixture::new().get_root().join("absent")).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::NotFound);
        assert!(error.to_string().contains("/absent"));
    }
}
