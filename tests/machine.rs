//! Compares `machine`'s description of this machine and this process with `lscpu` and the dynamic loader.

use std::ffi::CString;
use std::fs;
use std::hint::black_box;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::process::Command;

use papi::internal::abi::{PAPI_address_map_t, text};
use papi::internal::machine::cpu::{self, CpuIdentity};
use papi::internal::machine::topology::{self, Topology};
use papi::internal::machine::{self, caches, cpus, info};

fn run_lscpu(arguments: &[&str]) -> String {
    let output = Command::new("lscpu").args(arguments).env("LC_ALL", "C").output();
    let output = output.expect("these tests need lscpu, from util-linux");
    assert!(output.status.success(), "lscpu {arguments:?}");
    String::from_utf8(output.stdout).unwrap()
}

/// The online CPUs, grouped by their value in one of lscpu's columns.
fn group_by_lscpu_column(column: &str) -> Vec<Vec<u32>> {
    let table = run_lscpu(&[&format!("--parse=CPU,{column}")]);
    let mut groups: Vec<(&str, Vec<u32>)> = Vec::new();
    for line in table.lines().filter(|line| !line.starts_with('#')) {
        let (cpu, key) = line.split_once(',').unwrap();
        let cpu = cpu.parse().unwrap();
        match groups.iter_mut().find(|group| group.0 == key) {
            Some(group) => group.1.push(cpu),
            None => groups.push((key, vec![cpu])),
        }
    }
    groups.into_iter().map(|group| group.1).collect()
}

#[test]
fn topology_matches_lscpu() {
    let actual = Topology::from_root(machine::get_root()).unwrap();
    assert_eq!(actual.cores, group_by_lscpu_column("CORE"));
    assert_eq!(actual.sockets, group_by_lscpu_column("SOCKET"));
    assert_eq!([cpus::get_online_cpus().unwrap()], *group_by_lscpu_column("ONLINE"));

    let nodes = topology::read_nodes(machine::get_root()).unwrap();
    assert!(nodes.iter().any(|node| node.memory_kib > 0));
    for group in group_by_lscpu_column("NODE") {
        assert!(nodes.iter().any(|node| node.cpus == group), "{group:?}");
    }
}

#[test]
fn caches_match_lscpu() {
    let table = run_lscpu(&["--bytes", "--caches=LEVEL,ONE-SIZE,WAYS,COHERENCY-SIZE"]);
    let numbers = |line: &str| line.split_whitespace().map(|cell| cell.parse().unwrap()).collect();
    let mut expected: Vec<Vec<u64>> = table.lines().skip(1).map(numbers).collect();
    let row = |cache: &caches::Cache| -> Vec<u64> {
        let ways = match cache.associativity {
            Some(caches::Associativity::Ways(ways)) => Some(ways.into()),
            _ => None,
        };
        let cells = [Some(cache.level.into()), cache.size, ways, cache.line_size.map(u64::from)];
        cells.into_iter().flatten().collect()
    };
    let first_cpu = cpus::get_online_cpus().unwrap()[0];
    let mut actual: Vec<_> = caches::read_caches(machine::get_root(), first_cpu).iter().map(row).collect();
    expected.sort();
    actual.sort();
    assert_eq!(actual, expected);
}

#[test]
fn processor_identity_matches_lscpu() {
    let summary = run_lscpu(&[]);
    let field = |name: &str| {
        let mut lines = summary.lines().filter_map(|line| line.split_once(':'));
        lines.find(|line| line.0.trim() == name).map(|line| line.1.trim())
    };
    let number = |name| field(name).unwrap().parse::<i32>().unwrap();
    let hardware = info::get_hardware();
    assert!(hardware.totalcpus >= number("CPU(s)"));
    assert_eq!(hardware.threads, number("Thread(s) per core"));
    assert_eq!(hardware.model, number("Model"));
    assert_eq!(hardware.cpu_max_mhz as u32, cpu::get_max_mhz());
    if let CpuIdentity::X86 { vendor, name, .. } = cpu::get_identity().unwrap() {
        assert_eq!(field("Vendor ID"), Some(vendor.as_str()));
        assert_eq!(field("Model name"), Some(name.as_str()));
        assert_eq!(hardware.cpuid_family, number("CPU family"));
        assert_eq!(hardware.virtualized == 1, field("Hypervisor vendor").is_some());
    }
}

#[test]
fn executable_text_segment_contains_test_code() {
    let program = info::get_executable().unwrap();
    let path = std::env::current_exe().unwrap();
    assert_eq!(text::to_vec(&program.fullname), path.as_os_str().as_bytes());
    let map = &program.address_info;
    assert!((map.text_start..map.text_end).contains(&(run_lscpu as *mut _)));
    assert!(map.text_end <= map.data_start && map.data_start < map.data_end);
}

fn find_library(path: &Path) -> Option<PAPI_address_map_t> {
    let mut libraries = info::get_shared_libraries().unwrap().into_iter();
    libraries.find(|library| text::to_vec(&library.name) == path.as_os_str().as_bytes())
}

#[test]
fn lists_library_only_while_loaded() {
    let directory = tempfile::tempdir().unwrap();
    let source = directory.path().join("library.c");
    let path = directory.path().canonicalize().unwrap().join("my library.so");
    fs::write(&source, "int data = 1; char bss[1 << 20]; void code(void) {}").unwrap();
    let status = Command::new("cc").args(["-shared", "-fPIC", "-o"]).args([&path, &source]).status();
    assert!(status.unwrap().success());
    assert!(find_library(&path).is_none());

    let c_path = CString::new(path.as_os_str().as_bytes()).unwrap();
    // SAFETY: the strings end in NUL, the library has no initializer, and no symbol is dereferenced.
    let (handle, [code, data, bss]) = unsafe {
        let handle = libc::dlopen(c_path.as_ptr(), libc::RTLD_NOW);
        assert!(!handle.is_null());
        (handle, [c"code", c"data", c"bss"].map(|name| libc::dlsym(handle, name.as_ptr())))
    };
    let map = find_library(&path).unwrap();
    assert!((map.text_start..map.text_end).contains(&code));
    assert!((map.data_start..map.data_end).contains(&data));
    assert!((map.bss_start..map.bss_end).contains(&bss.wrapping_byte_add(1 << 19)));

    // SAFETY: the handle is open, and nothing of the library is in use.
    unsafe { libc::dlclose(handle) };
    assert!(find_library(&path).is_none());
}

#[test]
fn reports_written_pages_as_resident() {
    let before = info::get_memory_usage().unwrap();
    let block = black_box(vec![1_u8; 64 << 20]);
    let after = info::get_memory_usage().unwrap();
    drop(block);
    // Other tests run concurrently, and the kernel's per-CPU RSS counters lag.
    assert!((48 << 10..128 << 10).contains(&(after.resident - before.resident)));
    assert!(after.peak >= after.size && after.size >= after.resident);
}
