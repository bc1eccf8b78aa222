//! Temporary `proc` and `sys` directories for tests.

use std::fs;
use std::path::Path;

use tempfile::TempDir;

pub struct RootFixture(TempDir);

impl RootFixture {
    pub fn new() -> RootFixture {
        RootFixture(TempDir::new().unwrap())
    }

    pub fn get_root(&self) -> &Path {
        self.0.path()
    }

    pub fn write_file(&self, path: &str, content: impl AsRef<[u8]>) -> &RootFixture {
        let path = self.get_root().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
        self
    }

    /// Writes an attribute under `sys/devices/system`.
    pub fn write_system_attribute(&self, path: &str, value: &str) -> &RootFixture {
        self.write_file(&format!("sys/devices/system/{path}"), format!("{value}\n"))
    }

    /// `present` and `online` are CPU lists. `cores` and `sockets` have the CPUs of each.
    pub fn with_cpus(present: &str, online: &str, cores: &[&[u32]], sockets: &[&[u32]]) -> RootFixture {
        let fixture = RootFixture::new();
        fixture.write_system_attribute("cpu/present", present).write_system_attribute("cpu/online", online);
        for (file, groups) in [("thread_siblings_list", cores), ("core_siblings_list", sockets)] {
            for group in groups {
                let list = group.iter().map(u32::to_string).collect::<Vec<_>>().join(",");
                for cpu in *group {
                    fixture.write_system_attribute(&format!("cpu/cpu{cpu}/topology/{file}"), &list);
                }
            }
        }
        fixture
    }

    pub fn add_node(&self, id: u32, cpus: &str, memory_kib: u64) -> &RootFixture {
        let meminfo = format!("\nNode {id} MemTotal: {memory_kib:8} kB\nNode {id} MemFree: 0 kB");
        self.write_system_attribute(&format!("node/node{id}/cpulist"), cpus)
            .write_system_attribute(&format!("node/node{id}/meminfo"), &meminfo)
    }

    /// Adds a cache of `cpu`. `attributes` is a space-separated list of `name=value`.
    pub fn add_cache(&self, cpu: u32, index: u32, attributes: &str) -> &RootFixture {
        for (name, value) in attributes.split(' ').filter_map(|pair| pair.split_once('=')) {
            self.write_system_attribute(&format!("cpu/cpu{cpu}/cache/index{index}/{name}"), value);
        }
        self
    }
}

/// Two CPUs that differ, to show that only the first is read.
pub const X86_CPUINFO: &str = "processor\t: 0\nvendor_id\t: GenuineIntel\ncpu family\t: 6\n\
    model\t\t: 85\nmodel name\t: Intel(R) Xeon(R) Gold 6148 CPU @ 2.40GHz\nstepping\t: 4\n\
    cpu MHz\t\t: 2399.998\nflags\t\t: fpu tsc\n\n\
    processor\t: 1\nmodel\t\t: 1\ncpu MHz\t\t: 1000.0\nflags\t\t: fpu hypervisor\n";

pub const ARM_CPUINFO: &str = "processor\t: 0\nBogoMIPS\t: 2100.00\nFeatures\t: fp asimd\n\
    CPU implementer\t: 0x41\nCPU architecture: 8\nCPU variant\t: 0x3\nCPU part\t: 0xd0c\n\
    CPU revision\t: 1\n";
