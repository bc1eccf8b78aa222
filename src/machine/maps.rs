//! The address ranges of the executable and its libraries, from `/proc/thread-self/maps`.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, Read};
use std::ops::Range;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};

use super::files;

/// A file that has code in this process. The ranges are whole pages; a missing one is `0..0`.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct LoadedObject {
    /// Absolute, with links resolved. The kernel appends ` (deleted)` if the file has been unlinked.
    pub path: PathBuf,
    pub text: Range<usize>,
    /// The pages of the file that are still writable.
    pub data: Range<usize>,
    /// The anonymous pages that follow `data`. The kernel may have merged an adjacent mapping into them.
    pub bss: Range<usize>,
}

/// Reads the program's path. This module uses `thread-self`, since `self` is empty once the main thread
/// exits.
pub fn read_executable_path(root: &Path) -> io::Result<PathBuf> {
    let link = root.join("proc/thread-self/exe");
    fs::read_link(&link).map_err(|error| files::add_path_context(&link, &error))
}

/// Reads the currently loaded objects, in ascending order of address.
pub fn read_objects(root: &Path) -> io::Result<Vec<LoadedObject>> {
    let path = root.join("proc/thread-self/maps");
    let mut maps = Vec::with_capacity(16 << 10);
    // `take` avoids the system calls that query the file's size, which procfs does not report.
    let result = File::open(&path)
        .inspect_err(crate::sys::transient::record_io_error)
        .and_then(|file| file.take(u64::MAX).read_to_end(&mut maps));
    result.map_err(|error| files::add_path_context(&path, &error))?;
    Ok(parse_objects(&maps))
}

struct Mapping<'a> {
    range: Range<usize>,
    permissions: &'a [u8],
    name: &'a [u8],
}

impl Mapping<'_> {
    fn parse_line(line: &[u8]) -> Option<Mapping<'_>> {
        let mut columns = line.splitn(6, |&byte| byte == b' ');
        let (start, end) = str::from_utf8(columns.next()?).ok()?.split_once('-')?;
        let parse_address = |hex| usize::from_str_radix(hex, 16).ok();
        Some(Mapping {
            range: parse_address(start)?..parse_address(end)?,
            permissions: columns.next()?,
            name: columns.nth(3).unwrap_or_default().trim_ascii_start(),
        })
    }
}

fn parse_objects(maps: &[u8]) -> Vec<LoadedObject> {
    let mut loaded: Vec<(&[u8], LoadedObject)> = Vec::new();
    for Mapping { range, permissions, name } in
        maps.split(|&byte| byte == b'\n').filter_map(Mapping::parse_line)
    {
        let is_file = name.starts_with(b"/");
        let is_code = is_file && permissions.get(2) == Some(&b'x');
        let is_data = permissions == b"rw-p";
        match loaded.last_mut() {
            // Code after data is a second copy of the file, as dlmopen makes.
            Some((path, object)) if is_code && *path == name && object.data.is_empty() => {
                object.text.end = range.end;
            }
            _ if is_code => loaded.push((
                name,
                LoadedObject { path: unescape_path(name), text: range, ..LoadedObject::default() },
            )),
            Some((path, object)) if is_data && *path == name => {
                let start = if object.data.end == range.start { object.data.start } else { range.start };
                object.data = start..range.end;
            }
            Some((_, object)) if is_data && name.is_empty() && object.data.end == range.start => {
                object.bss = range;
            }
            _ => {}
        }
    }
    loaded.into_iter().map(|(_, object)| object).collect()
}

/// A newline is the only byte of a path that the kernel escapes.
fn unescape_path(mut name: &[u8]) -> PathBuf {
    let mut path = Vec::with_capacity(name.len());
    while let Some((&first, rest)) = name.split_first() {
        let (byte, rest) = name.strip_prefix(b"\\012").map_or((first, rest), |rest| (b'\n', rest));
        path.push(byte);
        name = rest;
    }
    OsString::from_vec(path).into()
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::os::unix::ffi::OsStrExt;

    /// Parses `lines` of `range permissions name`, and returns each object's text, data and bss.
    fn parse_segments(lines: &[&str]) -> Vec<[Range<usize>; 3]> {
        let lines = lines.iter().map(|line| line.replacen("p ", "p 00000000 fe:00 7      ", 1) + "\n");
        let objects = parse_objects(lines.collect::<String>().as_bytes());
        objects.into_iter().map(|object| [object.text, object.data, object.bss]).collect()
    }

    #[test]
    fn parses_text_data_and_bss() {
        let segments = parse_segments(&[
            "1-2 r--p /a",
            "2-3 r-xp /a",
            "3-4 r--p /a",
            "4-5 rw-p /a",
            "5-7 rw-p ",
            "7-8 rw-p [heap]",
        ]);
        assert_eq!(segments, [[2..3, 4..5, 5..7]]);
    }

    #[test]
    fn excludes_unrelated_mappings_from_bss() {
        let segments = parse_segments(&["1-2 r-xp /a", "2-3 rw-p /a", "3-4 rw-p [stack]", "5-6 rw-p "]);
        assert_eq!(segments, [[1..2, 2..3, 0..0]]);
    }

    #[test]
    fn ignores_mappings_without_executable_file() {
        assert!(parse_segments(&["1-2 rw-p /data", "2-3 r-xp [vdso]", "3-4 rwxp "]).is_empty());
    }

    #[test]
    fn merges_segments_split_by_mprotect() {
        let segments =
            parse_segments(&["1-2 r-xp /a", "2-3 rwxp /a", "3-4 r-xp /a", "5-6 rw-p /a", "6-7 rw-p /a"]);
        assert_eq!(segments, [[1..4, 5..7, 0..0]]);
    }

    #[test]
    fn lists_each_copy_of_a_library() {
        let segments = parse_segments(&["1-2 r-xp /a", "2-3 rw-p /a", "3-4 r-xp /a", "4-5 rw-p /a"]);
        assert_eq!(segments, [[1..2, 2..3, 0..0], [3..4, 4..5, 0..0]]);
    }

    #[test]
    fn preserves_special_bytes_in_paths() {
        let objects = parse_objects(b"1-2 r-xp 00000000 fe:00 7    /my  libs/a\\012b\xe9.so \n");
        assert_eq!(objects[0].path.as_os_str().as_bytes(), b"/my  libs/a\nb\xe9.so ");
    }
}
