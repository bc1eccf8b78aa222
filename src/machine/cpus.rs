//! The lists of present and online CPUs. Nothing is cached, because of CPU hotplug.

use std::io;
use std::path::Path;

use super::files;

/// Far above any kernel's `NR_CPUS`, and low enough that a malformed list cannot exhaust memory.
const MAX_ID: u32 = 0xffff;

/// The online CPUs, in ascending order. There is at least one.
pub fn get_online_cpus() -> io::Result<Vec<u32>> {
    read_online_cpus(files::get_root())
}

/// [`get_online_cpus`] under `root`.
pub fn read_online_cpus(root: &Path) -> io::Result<Vec<u32>> {
    read_nonempty_list(&root.join("sys/devices/system/cpu/online"))
}

/// One more than the highest id of a present CPU under `root`, online or not.
pub fn read_id_limit(root: &Path) -> io::Result<u32> {
    let present = read_nonempty_list(&root.join("sys/devices/system/cpu/present"))?;
    Ok(present.last().map_or(0, |last| last + 1))
}

fn read_nonempty_list(path: &Path) -> io::Result<Vec<u32>> {
    let list = read_list(path)?;
    (!list.is_empty()).ok_or_else(|| files::create_format_error(path, "any CPU"))?;
    Ok(list)
}

/// Reads `path` and parses it with [`parse_list`].
pub fn read_list(path: &Path) -> io::Result<Vec<u32>> {
    parse_list(&files::read_text(path)?)
        .ok_or_else(|| files::create_format_error(path, "a list such as 0-3,8"))
}

/// Parses the kernel's list format, such as `0-3,8`. The ids must ascend, and the list may be empty.
pub fn parse_list(text: &str) -> Option<Vec<u32>> {
    let mut ids = Vec::new();
    for range in text.split_terminator(',') {
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        let (first, last): (u32, u32) = (first.parse().ok()?, last.parse().ok()?);
        if first > last || last > MAX_ID || ids.last() >= Some(&first) {
            return None;
        }
        ids.extend(first..=last);
    }
    Some(ids)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::machine::fixtures::RootFixture;

    #[test]
    fn expands_ranges_in_list() {
        assert_eq!(parse_list("0-2,5,8-9").unwrap(), [0, 1, 2, 5, 8, 9]);
        assert_eq!(parse_list("").unwrap(), [0_u32; 0]);
    }

    #[test]
    fn rejects_malformed_lists() {
        for text in ["x", "3-1", "1-", "2,1", "0,,1", "0-4000000000"] {
            assert_eq!(parse_list(text), None, "{text}");
        }
    }

    #[test]
    fn includes_offline_cpus_in_id_limit() {
        let fixture = RootFixture::with_cpus("0-1,8-11", "1,8", &[], &[]);
        assert_eq!(read_online_cpus(fixture.get_root()).unwrap(), [1, 8]);
        assert_eq!(read_id_limit(fixture.get_root()).unwrap(), 12);
    }

    #[test]
    fn rejects_empty_online_list() {
        assert!(read_online_cpus(RootFixture::with_cpus("0", "", &[], &[]).get_root()).is_err());
    }
}
