//! Groups the online CPUs into cores, sockets and NUMA nodes.

use std::io::{self, ErrorKind};
use std::path::Path;

use super::{cpus, files};

/// The online CPUs, grouped. Every list of CPUs is in ascending order.
#[derive(Debug)]
pub struct Topology {
    pub cpus: Vec<u32>,
    /// The CPUs of each core.
    pub cores: Vec<Vec<u32>>,
    /// The CPUs of each socket.
    pub sockets: Vec<Vec<u32>>,
}

/// A NUMA node. It may lack CPUs or memory.
#[derive(Debug, PartialEq, Eq)]
pub struct Node {
    /// The kernel's id, which may differ from the node's index.
    pub id: u32,
    pub cpus: Vec<u32>,
    pub memory_kib: u64,
}

impl Topology {
    /// Reads one file for each core and each socket.
    pub fn from_root(root: &Path) -> io::Result<Topology> {
        let cpus = cpus::read_online_cpus(root)?;
        // Sibling lists, not ids: core ids repeat across dies and Arm clusters, and may be -1.
        let cores = group_siblings(root, &cpus, "topology/thread_siblings_list", |cpu| vec![cpu])?;
        let sockets = group_siblings(root, &cpus, "topology/core_siblings_list", |_| cpus.clone())?;
        Ok(Topology { cpus, cores, sockets })
    }

    /// The maximum number of CPUs in a core.
    pub fn count_threads_per_core(&self) -> usize {
        self.cores.iter().map(Vec::len).max().unwrap_or(0)
    }

    /// The maximum number of cores in a socket, of all core types together.
    pub fn count_cores_per_socket(&self) -> usize {
        let count_cores = |socket: &Vec<u32>| {
            self.cores.iter().filter(|core| socket.binary_search(&core[0]).is_ok()).count()
        };
        self.sockets.iter().map(count_cores).max().unwrap_or(0)
    }
}

/// Partitions `online` by the sibling list in `file`. Sandboxes omit that file, and `default_siblings`
/// replaces it.
fn group_siblings(
    root: &Path,
    online: &[u32],
    file: &str,
    default_siblings: impl Fn(u32) -> Vec<u32>,
) -> io::Result<Vec<Vec<u32>>> {
    let mut groups = Vec::new();
    let mut remaining = online.to_vec();
    while let Some(&first) = remaining.first() {
        let siblings = ignore_not_found(cpus::read_list(&files::get_cpu_directory(root, first).join(file)))?;
        let siblings = siblings.unwrap_or_else(|| default_siblings(first));
        let is_sibling = |cpu: &mut u32| *cpu == first || siblings.binary_search(cpu).is_ok();
        groups.push(remaining.extract_if(.., is_sibling).collect());
    }
    Ok(groups)
}

/// The id of the package that contains `cpu`.
pub fn read_cpu_package(cpu: u32) -> Option<u32> {
    files::read_number(&files::get_cpu_directory(files::get_root(), cpu).join("topology/physical_package_id"))
}

/// Reads the ids of the NUMA nodes. Returns `None` if the kernel is built without NUMA.
pub fn read_node_ids(root: &Path) -> io::Result<Option<Vec<u32>>> {
    ignore_not_found(cpus::read_list(&root.join("sys/devices/system/node/online")))
}

/// Every NUMA node, with its online CPUs. Without NUMA, the whole machine is node 0.
pub fn read_nodes(root: &Path) -> io::Result<Vec<Node>> {
    let online = cpus::read_online_cpus(root)?;
    let Some(ids) = read_node_ids(root)? else {
        let memory_kib = read_total_memory_kib(&root.join("proc/meminfo"))?;
        return Ok(vec![Node { id: 0, cpus: online, memory_kib }]);
    };
    let read_node = |id| {
        let directory = root.join(format!("sys/devices/system/node/node{id}"));
        let mut cpus = cpus::read_list(&directory.join("cpulist"))?;
        cpus.retain(|cpu| online.binary_search(cpu).is_ok());
        let memory_kib = read_total_memory_kib(&directory.join("meminfo"))?;
        Ok(Node { id, cpus, memory_kib })
    };
    ids.into_iter().map(read_node).collect()
}

fn read_total_memory_kib(meminfo: &Path) -> io::Result<u64> {
    let text = files::read_text(meminfo)?;
    let total = files::parse_fields(&text).find(|(name, _)| name.ends_with("MemTotal"));
    total
        .and_then(|(_, value)| files::parse_kib(value))
        .ok_or_else(|| files::create_format_error(meminfo, "MemTotal"))
}

fn ignore_not_found<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        result => result.map(Some),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::machine::fixtures::RootFixture;

    /// The number of sockets, cores per socket, threads per core, and CPUs.
    fn read_counts(fixture: &RootFixture) -> [usize; 4] {
        let topology = Topology::from_root(fixture.get_root()).unwrap();
        [
            topology.sockets.len(),
            topology.count_cores_per_socket(),
            topology.count_threads_per_core(),
            topology.cpus.len(),
        ]
    }

    #[test]
    fn groups_two_sockets_with_smt() {
        let fixture = RootFixture::with_cpus(
            "0-7",
            "0-7",
            &[&[0, 4], &[1, 5], &[2, 6], &[3, 7]],
            &[&[0, 1, 4, 5], &[2, 3, 6, 7]],
        );
        assert_eq!(read_counts(&fixture), [2, 2, 2, 8]);
        assert_eq!(Topology::from_root(fixture.get_root()).unwrap().sockets, [[0, 1, 4, 5], [2, 3, 6, 7]]);
    }

    #[test]
    fn ignores_offline_cpus() {
        let smt_off = RootFixture::with_cpus("0-7", "0-3", &[&[0], &[1], &[2], &[3]], &[&[0, 1, 2, 3]]);
        assert_eq!(read_counts(&smt_off), [1, 4, 1, 4]);
        let first_cpu_off = RootFixture::with_cpus("0-3", "1-3", &[&[1, 3], &[2]], &[&[1, 2, 3]]);
        assert_eq!(read_counts(&first_cpu_off), [1, 2, 2, 3]);
    }

    #[test]
    fn counts_all_hybrid_cores() {
        let fixture = RootFixture::with_cpus(
            "0-7",
            "0-7",
            &[&[0, 1], &[2, 3], &[4], &[5], &[6], &[7]],
            &[&[0, 1, 2, 3, 4, 5, 6, 7]],
        );
        assert_eq!(read_counts(&fixture), [1, 6, 2, 8]);
    }

    #[test]
    fn assumes_one_socket_without_topology_files() {
        assert_eq!(read_counts(&RootFixture::with_cpus("0-2", "0-2", &[], &[])), [1, 3, 1, 3]);
    }

    #[test]
    fn reads_sparse_and_empty_numa_nodes() {
        let fixture = RootFixture::with_cpus("0-3", "0-2", &[], &[]);
        fixture
            .write_system_attribute("node/online", "0-1,8")
            .add_node(0, "0-1", 1 << 33)
            .add_node(1, "2-3", 0)
            .add_node(8, "", 4096);
        let nodes = read_nodes(fixture.get_root()).unwrap();
        let node = |id, cpus: &[u32], memory_kib| Node { id, cpus: cpus.to_vec(), memory_kib };
        assert_eq!(nodes, [node(0, &[0, 1], 1 << 33), node(1, &[2], 0), node(8, &[], 4096)]);
    }

    #[test]
    fn reports_one_node_without_numa() {
        let fixture = RootFixture::with_cpus("0-1", "0-1", &[], &[]);
        fixture.write_file("proc/meminfo", "MemTotal:  2048 kB\nMemFree:  1 kB\n");
        assert_eq!(
            read_nodes(fixture.get_root()).unwrap(),
            [Node { id: 0, cpus: vec![0, 1], memory_kib: 2048 }]
        );
    }
}
