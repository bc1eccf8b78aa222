//! The TLBs. The kernel does not list them, so they are decoded from `cpuid`, on x86 only.
//!
//! 4 MiB pages are omitted: 64-bit mode has none. The raw-cpuid crate is not used, since it gives the
//! descriptors of leaf 2 only as English text and lacks the scale factor of Zen 5's L2 TLB.

use super::caches::{Associativity, CacheType};
use super::cpuinfo::{CpuIdentity, Cpuid};

/// One TLB at one page size. A TLB that supports several sizes appears once for each.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Tlb {
    /// 1 is the innermost level.
    pub level: u32,
    pub cache_type: CacheType,
    /// In bytes.
    pub page_size: u32,
    pub entry_count: u32,
    pub associativity: Associativity,
}

const KIB_4: u32 = 4 << 10;
const MIB_2: u32 = 2 << 20;
const GIB_1: u32 = 1 << 30;

/// Decodes the TLBs that `cpuid` describes.
pub fn read_tlbs(identity: &CpuIdentity, cpuid: Cpuid) -> Vec<Tlb> {
    let CpuIdentity::X86 { vendor, family, .. } = identity else {
        return Vec::new();
    };
    let mut tlbs = match vendor.as_str() {
        "AuthenticAMD" | "HygonGenuine" => decode_amd_tlbs(*family, cpuid),
        "GenuineIntel" => decode_intel_tlbs(cpuid),
        _ => Vec::new(),
    };
    tlbs.retain(|tlb| tlb.entry_count > 0);
    tlbs
}

const fn create_tlb(
    level: u32,
    cache_type: CacheType,
    page_size: u32,
    entry_count: u32,
    ways: Associativity,
) -> Tlb {
    Tlb { level, cache_type, page_size, entry_count, associativity: ways }
}

/// Leaves 0x80000005 and 0x80000006 have a register for each page size: its low half is for instructions, and
/// its high half for data.
fn decode_amd_tlbs(family: u32, cpuid: Cpuid) -> Vec<Tlb> {
    let is_scaled_by_32 = family >= 0x1a && cpuid(0x8000_0021, 0)[0] & (1 << 14) != 0;
    let mut tlbs = Vec::new();
    for (level, leaf) in [(1, 0x8000_0005), (2, 0x8000_0006)] {
        let [large, small, ..] = cpuid(leaf, 0);
        for (page_size, register) in [(KIB_4, small), (MIB_2, large)] {
            for (cache_type, half) in
                [(CacheType::Instruction, register & 0xffff), (CacheType::Data, register >> 16)]
            {
                let (entry_count, ways) = match level {
                    1 => (half & 0xff, decode_amd_l1_associativity(half >> 8)),
                    _ => (
                        (half & 0xfff) * if is_scaled_by_32 { 32 } else { 1 },
                        decode_amd_l2_associativity(half >> 12),
                    ),
                };
                tlbs.extend(ways.map(|ways| create_tlb(level, cache_type, page_size, entry_count, ways)));
            }
        }
    }
    tlbs
}

fn decode_amd_l1_associativity(code: u32) -> Option<Associativity> {
    match code {
        0 => None,
        0xff => Some(Associativity::Full),
        ways => Some(Associativity::Ways(ways)),
    }
}

fn decode_amd_l2_associativity(code: u32) -> Option<Associativity> {
    match [0, 1, 2, 3, 4, 6, 8, 0, 16, 0, 32, 48, 64, 96, 128].get(code as usize) {
        Some(0) => None,
        Some(&ways) => Some(Associativity::Ways(ways)),
        None => Some(Associativity::Full),
    }
}

/// The descriptors of leaf 2 from Nehalem to Cascade Lake. Later cores have leaf 0x18.
#[rustfmt::skip]
const INTEL_DESCRIPTORS: [(u8, Tlb); 15] = [
    (0x03, create_tlb(1, CacheType::Data, KIB_4, 64, Associativity::Ways(4))),
    (0x55, create_tlb(1, CacheType::Instruction, MIB_2, 7, Associativity::Full)),
    (0x5a, create_tlb(1, CacheType::Data, MIB_2, 32, Associativity::Ways(4))),
    (0x63, create_tlb(1, CacheType::Data, MIB_2, 32, Associativity::Ways(4))),
    (0x63, create_tlb(1, CacheType::Data, GIB_1, 4, Associativity::Ways(4))),
    (0x76, create_tlb(1, CacheType::Instruction, MIB_2, 8, Associativity::Full)),
    (0xb2, create_tlb(1, CacheType::Instruction, KIB_4, 64, Associativity::Ways(4))),
    (0xb5, create_tlb(1, CacheType::Instruction, KIB_4, 64, Associativity::Ways(8))),
    (0xb6, create_tlb(1, CacheType::Instruction, KIB_4, 128, Associativity::Ways(8))),
    (0xc1, create_tlb(2, CacheType::Unified, KIB_4, 1024, Associativity::Ways(8))),
    (0xc1, create_tlb(2, CacheType::Unified, MIB_2, 1024, Associativity::Ways(8))),
    (0xc3, create_tlb(2, CacheType::Unified, KIB_4, 1536, Associativity::Ways(6))),
    (0xc3, create_tlb(2, CacheType::Unified, MIB_2, 1536, Associativity::Ways(6))),
    (0xc3, create_tlb(2, CacheType::Unified, GIB_1, 16, Associativity::Ways(4))),
    (0xca, create_tlb(2, CacheType::Unified, KIB_4, 512, Associativity::Ways(4))),
];

fn decode_intel_tlbs(cpuid: Cpuid) -> Vec<Tlb> {
    const SEE_LEAF_0X18: u8 = 0xfe;

    let mut registers = cpuid(2, 0);
    // The lowest byte is not a descriptor, and a register with its top bit set holds none.
    registers[0] &= !0xff;
    let valid = registers.into_iter().filter(|register| register >> 31 == 0);
    let descriptors: Vec<u8> = valid.flat_map(u32::to_le_bytes).collect();
    // A hypervisor may pass the descriptor through but hide the leaf.
    if descriptors.contains(&SEE_LEAF_0X18) && cpuid(0, 0)[0] >= 0x18 {
        return decode_intel_leaf_0x18(cpuid);
    }
    let rows = INTEL_DESCRIPTORS.iter().filter(|row| descriptors.contains(&row.0));
    rows.map(|row| row.1).collect()
}

fn decode_intel_leaf_0x18(cpuid: Cpuid) -> Vec<Tlb> {
    let first = cpuid(0x18, 0);
    let others = (1..=first[0].min(32)).map(|subleaf| cpuid(0x18, subleaf));
    let mut tlbs = Vec::new();
    for [_, ebx, set_count, edx] in std::iter::once(first).chain(others) {
        let cache_type = match edx & 0x1f {
            // 4 serves only loads and 5 only stores.
            1 | 4 | 5 => CacheType::Data,
            2 => CacheType::Instruction,
            3 => CacheType::Unified,
            _ => continue,
        };
        let (level, entry_count) = ((edx >> 5) & 7, set_count.saturating_mul(ebx >> 16));
        let ways = if edx & (1 << 8) != 0 { Associativity::Full } else { Associativity::Ways(ebx >> 16) };
        for (bit, page_size) in [(0, KIB_4), (1, MIB_2), (3, GIB_1)] {
            if ebx & (1 << bit) != 0 {
                tlbs.push(create_tlb(level, cache_type, page_size, entry_count, ways));
            }
        }
    }
    tlbs
}

#[cfg(test)]
mod tests {
    use super::*;

    fn decode_zen_5_tlbs(extended_features: u32) -> Vec<Tlb> {
        decode_amd_tlbs(0x1a, &|leaf, _| match leaf {
            0x8000_0005 => [0xff60_ff40, 0xff60_ff40, 0, 0],
            0x8000_0006 => [0x4080_2040, 0x6080_4040, 0, 0],
            _ => [extended_features, 0, 0, 0],
        })
    }

    #[test]
    fn decodes_amd_levels_and_page_sizes() {
        let tlbs = decode_zen_5_tlbs(0);
        assert_eq!(tlbs.len(), 8);
        assert_eq!(tlbs[1], create_tlb(1, CacheType::Data, KIB_4, 96, Associativity::Full));
        assert_eq!(tlbs[5], create_tlb(2, CacheType::Data, KIB_4, 128, Associativity::Ways(8)));
        assert_eq!(tlbs[6], create_tlb(2, CacheType::Instruction, MIB_2, 64, Associativity::Ways(2)));
    }

    #[test]
    fn scales_zen_5_l2_entries_by_32() {
        let tlbs = decode_zen_5_tlbs(1 << 14);
        assert_eq!((tlbs[1].entry_count, tlbs[5].entry_count), (96, 4096));
    }

    #[test]
    fn decodes_intel_leaf_2_descriptors() {
        let tlbs = decode_intel_tlbs(&|_, _| [0x7603_6301, 0x00f0_b5ff, 0x8000_00ca, 0x00c3_0000]);
        let entry_count: Vec<u32> = tlbs.iter().map(|tlb| tlb.entry_count).collect();
        assert_eq!(entry_count, [64, 32, 4, 8, 64, 1536, 1536, 16]);
    }

    #[test]
    fn decodes_intel_leaf_0x18_unless_hidden() {
        let decode_with_max_leaf = |max_leaf| {
            decode_intel_tlbs(&move |leaf, subleaf| match (leaf, subleaf) {
                (0, _) => [max_leaf, 0, 0, 0],
                (2, _) => [0x00fe_ff01, 0xf0, 0, 0],
                (_, 0) => [2, 0, 0, 0],
                (_, 1) => [0, 0x0010_0001, 1, 0x125],
                _ => [0, 0x0008_0009, 128, 0x43],
            })
        };
        let expected = [
            create_tlb(1, CacheType::Data, KIB_4, 16, Associativity::Full),
            create_tlb(2, CacheType::Unified, KIB_4, 1024, Associativity::Ways(8)),
            create_tlb(2, CacheType::Unified, GIB_1, 1024, Associativity::Ways(8)),
        ];
        assert_eq!(decode_with_max_leaf(0x20), expected);
        assert_eq!(decode_with_max_leaf(0x16), []);
    }
}
