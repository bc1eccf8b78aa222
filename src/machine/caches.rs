//! The caches of one CPU.

use std::path::Path;

use super::files;

/// The contents of a cache or a TLB.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CacheType {
    Instruction,
    Data,
    Unified,
}

/// The number of ways of a cache or a TLB.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Associativity {
    Ways(u32),
    Full,
}

/// One cache. Firmware on Arm often reports only `level` and `cache_type`.
#[derive(Debug, PartialEq, Eq)]
pub struct Cache {
    /// 1 is the innermost level.
    pub level: u32,
    pub cache_type: CacheType,
    /// The size of one instance in bytes, however many CPUs share it.
    pub size: Option<u64>,
    pub line_size: Option<u32>,
    pub associativity: Option<Associativity>,
    pub is_write_back: bool,
    pub allocates_on_read: bool,
    pub allocates_on_write: bool,
}

impl Cache {
    pub fn get_line_count(&self) -> Option<u64> {
        self.size?.checked_div(self.line_size?.into())
    }
}

/// Reads the caches of the online `cpu`, innermost first. Empty if the kernel describes none.
pub fn read_caches(root: &Path, cpu: u32) -> Vec<Cache> {
    let cpu_directory = files::get_cpu_directory(root, cpu);
    let directories = (0..).map(|index| cpu_directory.join(format!("cache/index{index}")));
    directories.map_while(|directory| read_cache(&directory)).collect()
}

fn read_cache(directory: &Path) -> Option<Cache> {
    let read_attribute = |name| files::read_text(&directory.join(name)).unwrap_or_default();
    let read_number = |name| read_attribute(name).parse::<u32>().ok();
    let level = read_number("level")?;
    let size_kib = read_attribute("size").trim_end_matches('K').parse::<u32>().ok();
    let allocation = read_attribute("allocation_policy");
    Some(Cache {
        level,
        cache_type: match read_attribute("type").as_str() {
            "Instruction" => CacheType::Instruction,
            "Data" => CacheType::Data,
            _ => CacheType::Unified,
        },
        size: size_kib.map(|size_kib| u64::from(size_kib) * 1024),
        line_size: read_number("coherency_line_size"),
        // The kernel writes 0 for a fully associative cache.
        associativity: read_number("ways_of_associativity")
            .map(|ways| if ways == 0 { Associativity::Full } else { Associativity::Ways(ways) }),
        is_write_back: read_attribute("write_policy") == "WriteBack",
        allocates_on_read: allocation.contains("Read"),
        allocates_on_write: allocation.contains("Write"),
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::machine::fixtures::RootFixture;

    #[test]
    fn reads_caches_per_cpu_on_hybrid_processor() {
        let fixture = RootFixture::new();
        fixture
            .add_cache(0, 0, "level=1 type=Data size=48K coherency_line_size=64 ways_of_associativity=12")
            .add_cache(0, 1, "level=1 type=Instruction size=32K ways_of_associativity=0")
            .add_cache(4, 0, "level=1 type=Data size=32K coherency_line_size=64");
        let performance_caches = read_caches(fixture.get_root(), 0);
        assert_eq!(performance_caches.len(), 2);
        assert_eq!(
            (
                performance_caches[0].cache_type,
                performance_caches[0].size,
                performance_caches[0].associativity
            ),
            (CacheType::Data, Some(49152), Some(Associativity::Ways(12)))
        );
        assert_eq!(
            (performance_caches[1].cache_type, performance_caches[1].associativity),
            (CacheType::Instruction, Some(Associativity::Full))
        );
        assert_eq!(performance_caches[0].get_line_count(), Some(768));
        assert_eq!(read_caches(fixture.get_root(), 4)[0].get_line_count(), Some(512));
    }

    #[test]
    fn leaves_missing_attributes_unset() {
        let fixture = RootFixture::new();
        assert_eq!(read_caches(fixture.get_root(), 0), []);
        let l2 = &read_caches(fixture.add_cache(0, 0, "level=2 type=Unified").get_root(), 0)[0];
        assert_eq!((l2.level, l2.cache_type), (2, CacheType::Unified));
        assert_eq!((l2.size, l2.get_line_count(), l2.associativity), (None, None, None));
    }
}
