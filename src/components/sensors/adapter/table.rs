//! Inputs for files in `/proc` whose lines are a key followed by columns of integers.

use std::ffi::CString;
use std::os::fd::BorrowedFd;
use std::path::Path;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Release};

use foldhash::HashMap;
use rustix::fs::OFlags;

use super::file::{self, NOT_A_NUMBER};
use super::input::{Input, InputReader};
use crate::error::{Result, SignalSafeResult, error, static_error};
use crate::sys::owned_file::OwnedFile;
use crate::sys::syscall;

/// Longer than any selected line, and small enough for a signal stack.
const BUFFER_BYTES: usize = 1024;

/// Reads the key and the integers of each line of `path`.
pub fn read_rows(path: &str) -> Result<Vec<(String, Vec<i64>)>> {
    let text = std::fs::read(path).inspect_err(crate::sys::transient::record_io_error).map_err(|cause| {
        error!(
            Unsupported,
            "cannot read {path}: {cause}",
            hint = "mount /proc, or use a kernel that has this file"
        )
    })?;
    let parse_row = |line| {
        let mut columns = split_columns(line);
        let key = String::from_utf8(columns.next()?.to_vec()).ok()?;
        Some((key, columns.map(file::parse_integer).collect::<SignalSafeResult<_>>().ok()?))
    };
    Ok(text.split(|&byte| byte == b'\n').filter_map(parse_row).collect())
}

fn split_columns(line: &[u8]) -> impl Iterator<Item = &[u8]> {
    line.split(|byte| b": \t".contains(byte)).filter(|column| !column.is_empty())
}

/// An input with one field for each of `cells`: a key, and a column index that starts at 0 after the key.
pub fn create_input(path: &'static str, cells: Vec<(String, usize)>) -> Input {
    Input::new(move |fields| Table::open(path, fields.iter().map(|&field| &cells[field])))
}

pub struct Table {
    file: OwnedFile,
    path: CString,
    /// The kernel has one text buffer for each open file, so concurrent reads cannot share a descriptor.
    is_in_use: AtomicBool,
    /// For each key, the selected columns, each with the index of its value.
    cells_by_key: HashMap<Vec<u8>, Vec<(usize, usize)>>,
}

/// The I/O that reading a table has added to the process's own statistics.
#[derive(Default)]
pub struct ReadCost {
    pub call_count: i64,
    pub byte_count: i64,
}

impl Table {
    pub fn open<'a>(path: &str, cells: impl Iterator<Item = &'a (String, usize)>) -> Result<Table> {
        let (file, path) = file::open_read_only(Path::new(path))?;
        let mut cells_by_key = HashMap::<_, Vec<_>>::default();
        for (index, (key, column)) in cells.enumerate() {
            cells_by_key.entry(key.clone().into_bytes()).or_default().push((*column, index));
        }
        Ok(Table { file, path, is_in_use: AtomicBool::new(false), cells_by_key })
    }

    pub fn read_cells(&self, values: &mut [i64]) -> SignalSafeResult<ReadCost> {
        let descriptor = self.file.get_descriptor()?;
        if self.is_in_use.swap(true, Acquire) {
            return syscall::with_open_file(&self.path, OFlags::RDONLY, |file| self.scan_lines(file, values))
                .map_err(file::to_read_error)?;
        }
        let cost = self.scan_lines(descriptor, values);
        self.is_in_use.store(false, Release);
        cost
    }

    /// Stops reading after the last selected line.
    fn scan_lines(&self, file: BorrowedFd, values: &mut [i64]) -> SignalSafeResult<ReadCost> {
        let (mut text, mut buffered_len) = ([0; BUFFER_BYTES], 0);
        let (mut cost, mut missing_count) = (ReadCost::default(), self.cells_by_key.len());
        while buffered_len < BUFFER_BYTES {
            let offset = cost.byte_count.cast_unsigned();
            let len =
                syscall::read_at(file, &mut text[buffered_len..], offset).map_err(file::to_read_error)?;
            if len == 0 {
                break;
            }
            cost = ReadCost { call_count: cost.call_count + 1, byte_count: cost.byte_count + len as i64 };
            let (mut start, end) = (0, buffered_len + len);
            while let Some(line_len) = text[start..end].iter().position(|&byte| byte == b'\n') {
                missing_count -= usize::from(self.parse_line(&text[start..][..line_len], values)?);
                if missing_count == 0 {
                    return Ok(cost);
                }
                start += line_len + 1;
            }
            text.copy_within(start..end, 0);
            buffered_len = end - start;
        }
        Err(static_error!(
            System,
            "a CPU or an interface that the set counts no longer exists",
            hint = "remove its event"
        ))
    }

    /// Stores the selected cells of `line` in `values`. Returns false if its key is not selected.
    fn parse_line(&self, line: &[u8], values: &mut [i64]) -> SignalSafeResult<bool> {
        let Some(cells) = split_columns(line).next().and_then(|key| self.cells_by_key.get(key)) else {
            return Ok(false);
        };
        for &(column, index) in cells {
            values[index] = file::parse_integer(split_columns(line).nth(column + 1).ok_or(NOT_A_NUMBER)?)?;
        }
        Ok(true)
    }
}

impl InputReader for Table {
    fn read_values(&self, values: &mut [i64]) -> SignalSafeResult {
        self.read_cells(values).map(drop)
    }
}
