//! `PAPI_exe_info_t`, the entries of `PAPI_shlib_info_t`, and `PAPI_dmem_info_t`.

use std::io;
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use once_cell::race::OnceBox;

use crate::abi::{PAPI_address_map_t, PAPI_dmem_info_t, PAPI_exe_info_t, Zeroed, text, vptr_t};
use crate::machine::files;
use crate::machine::maps::{self, LoadedObject};
use crate::sys::stack::with_sufficient_stack;

static EXECUTABLE: OnceBox<PAPI_exe_info_t> = OnceBox::new();

/// The result of [`get_executable`], if it has succeeded.
#[inline]
pub fn get_cached_executable() -> Option<&'static PAPI_exe_info_t> {
    EXECUTABLE.get()
}

/// The program's path and segments. The path is truncated to 1,023 bytes.
pub fn get_executable() -> io::Result<&'static PAPI_exe_info_t> {
    EXECUTABLE.get_or_try_init(|| with_sufficient_stack(|| read_executable(files::get_root()).map(Box::new)))
}

/// The currently loaded libraries, in ascending order of address.
pub fn get_shared_libraries() -> io::Result<Vec<PAPI_address_map_t>> {
    with_sufficient_stack(|| read_shared_libraries(files::get_root()))
}

/// The process's current memory usage.
pub fn get_memory_usage() -> io::Result<PAPI_dmem_info_t> {
    read_memory_usage(files::get_root(), rustix::param::page_size() as i64)
}

fn read_executable(root: &Path) -> io::Result<PAPI_exe_info_t> {
    let path = maps::read_executable_path(root)?;
    let objects = maps::read_objects(root)?;
    let object = objects
        .iter()
        .find(|object| object.path == path)
        .ok_or_else(|| io::Error::other(format!("no code is mapped from {}", path.display())))?;
    let mut info = PAPI_exe_info_t::zeroed();
    text::copy_truncated_text(&mut info.fullname, path.as_os_str().as_bytes());
    info.address_info = to_address_map(object, path.file_name().unwrap_or_default().as_bytes());
    Ok(info)
}

fn read_shared_libraries(root: &Path) -> io::Result<Vec<PAPI_address_map_t>> {
    let executable = maps::read_executable_path(root)?;
    let mut libraries = maps::read_objects(root)?;
    libraries.retain(|object| object.path.as_os_str() != executable);
    Ok(libraries.iter().map(|library| to_address_map(library, library.path.as_os_str().as_bytes())).collect())
}

fn to_address_map(object: &LoadedObject, name: &[u8]) -> PAPI_address_map_t {
    let to_bounds = |range: &Range<usize>| (range.start as vptr_t, range.end as vptr_t);
    let mut map = PAPI_address_map_t::zeroed();
    text::copy_truncated_text(&mut map.name, name);
    (map.text_start, map.text_end) = to_bounds(&object.text);
    (map.data_start, map.data_end) = to_bounds(&object.data);
    (map.bss_start, map.bss_end) = to_bounds(&object.bss);
    map
}

fn read_memory_usage(root: &Path, page_size: i64) -> io::Result<PAPI_dmem_info_t> {
    let path = root.join("proc/thread-self/status");
    let mut info = PAPI_dmem_info_t::zeroed();
    info.pagesize = page_size;
    let status = files::read_text(&path)?;
    // Filter before splitting, since most lines are not sizes.
    let sizes = status.split('\n').filter(|line| line.starts_with("Vm") || line.starts_with("Rss"));
    for (name, value) in sizes.filter_map(files::parse_field) {
        let field = match name {
            "VmPeak" => &mut info.peak,
            "VmSize" => &mut info.size,
            "VmRSS" => &mut info.resident,
            "VmHWM" => &mut info.high_water_mark,
            // Their sum is statm's `shared`, so statm need not be opened.
            "RssFile" | "RssShmem" => &mut info.shared,
            "VmExe" => &mut info.text,
            "VmLib" => &mut info.library,
            "VmData" => &mut info.heap,
            "VmLck" => &mut info.locked,
            "VmStk" => &mut info.stack,
            "VmPTE" => &mut info.pte,
            _ => continue,
        };
        let kib = files::parse_kib(value).ok_or_else(|| files::create_format_error(&path, "sizes in kB"))?;
        *field = field.saturating_add_unsigned(kib);
    }
    if info.size == 0 {
        return Err(files::create_format_error(&path, "VmSize"));
    }
    Ok(info)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::machine::fixtures::RootFixture;

    #[test]
    fn distinguishes_executable_from_library_with_same_name() {
        let fixture = RootFixture::new();
        fixture.write_file(
            "proc/thread-self/maps",
            "10-20 r-xp 0 0:0 1 /lib/my app\n30-40 r-xp 0 0:0 2 /my dir/my app\n\
             40-50 rw-p 0 0:0 2 /my dir/my app\n50-60 rw-p 0 0:0 0\n",
        );
        std::os::unix::fs::symlink("/my dir/my app", fixture.get_root().join("proc/thread-self/exe"))
            .unwrap();

        let program = read_executable(fixture.get_root()).unwrap();
        let map = program.address_info;
        assert_eq!(text::to_vec(&program.fullname), b"/my dir/my app");
        assert_eq!(text::to_vec(&map.name), b"my app");
        let addresses =
            [map.text_start, map.text_end, map.data_start, map.data_end, map.bss_start, map.bss_end];
        assert_eq!(addresses.map(|address| address.addr()), [0x30, 0x40, 0x40, 0x50, 0x50, 0x60]);

        let libraries = read_shared_libraries(fixture.get_root()).unwrap();
        assert_eq!(libraries.len(), 1);
        assert_eq!(text::to_vec(&libraries[0].name), b"/lib/my app");
    }

    #[test]
    fn parses_each_memory_field() {
        let lines = "VmPeak VmSize VmRSS VmHWM RssFile VmExe VmLib VmData VmLck VmStk VmPTE RssShmem RssAnon";
        let mut status = b"Name:\t\xff\xfe\n".to_vec();
        for (name, kib) in lines.split(' ').zip(1..) {
            status.extend(format!("{name}:\t{kib:8} kB\n").bytes());
        }
        let usage = read_memory_usage(
            RootFixture::new().write_file("proc/thread-self/status", status).get_root(),
            65536,
        )
        .unwrap();
        assert_eq!(
            [usage.peak, usage.size, usage.resident, usage.high_water_mark, usage.shared],
            [1, 2, 3, 4, 5 + 12]
        );
        assert_eq!(
            [usage.text, usage.library, usage.heap, usage.locked, usage.stack, usage.pte],
            [6, 7, 8, 9, 10, 11]
        );
        assert_eq!(usage.pagesize, 65536);
    }

    #[test]
    fn rejects_status_without_sizes() {
        let fixture = RootFixture::new();
        assert!(
            read_memory_usage(fixture.write_file("proc/thread-self/status", "Name:\tx\n").get_root(), 4096)
                .is_err()
        );
    }
}
