//! The description of the machine.

use std::ffi::{c_char, c_float, c_int};

use super::{PAPI_MAX_MEM_HIERARCHY_LEVELS, PAPI_MAX_STR_LEN, PAPI_MH_MAX_LEVELS};

/// `vendor` in PAPI_hw_info_t is a PAPI_VENDOR_ constant.
pub const PAPI_VENDOR_UNKNOWN: c_int = 0;
pub const PAPI_VENDOR_INTEL: c_int = 1;
pub const PAPI_VENDOR_AMD: c_int = 2;
pub const PAPI_VENDOR_IBM: c_int = 3;
pub const PAPI_VENDOR_CRAY: c_int = 4;
pub const PAPI_VENDOR_SUN: c_int = 5;
pub const PAPI_VENDOR_FREESCALE: c_int = 6;
pub const PAPI_VENDOR_ARM: c_int = 7;
pub const PAPI_VENDOR_MIPS: c_int = 8;
/// Arm vendors are identified by their implementer code.
pub const PAPI_VENDOR_ARM_ARM: c_int = 0x41;
pub const PAPI_VENDOR_ARM_BROADCOM: c_int = 0x42;
pub const PAPI_VENDOR_ARM_CAVIUM: c_int = 0x43;
pub const PAPI_VENDOR_ARM_FUJITSU: c_int = 0x46;
pub const PAPI_VENDOR_ARM_HISILICON: c_int = 0x48;
pub const PAPI_VENDOR_ARM_APM: c_int = 0x50;
pub const PAPI_VENDOR_ARM_QUALCOMM: c_int = 0x51;

/// PAPI_MH_CACHE_TYPE: the entry is unused.
pub const PAPI_MH_TYPE_EMPTY: c_int = 0;
/// PAPI_MH_CACHE_TYPE: holds instructions.
pub const PAPI_MH_TYPE_INST: c_int = 0x1;
/// PAPI_MH_CACHE_TYPE: holds data.
pub const PAPI_MH_TYPE_DATA: c_int = 0x2;
/// PAPI_MH_CACHE_TYPE: holds both.
pub const PAPI_MH_TYPE_UNIFIED: c_int = PAPI_MH_TYPE_INST | PAPI_MH_TYPE_DATA;
/// PAPI_MH_CACHE_TYPE: holds vectors.
pub const PAPI_MH_TYPE_VECTOR: c_int = 0x4;
/// PAPI_MH_CACHE_TYPE: holds decoded instructions.
pub const PAPI_MH_TYPE_TRACE: c_int = 0x8;
/// PAPI_MH_CACHE_WRITE_POLICY: write-through, or not known.
pub const PAPI_MH_TYPE_WT: c_int = 0;
/// PAPI_MH_CACHE_WRITE_POLICY: write-back.
pub const PAPI_MH_TYPE_WB: c_int = 0x10;
/// PAPI_MH_CACHE_REPLACEMENT_POLICY: not known.
pub const PAPI_MH_TYPE_UNKNOWN: c_int = 0;
/// PAPI_MH_CACHE_REPLACEMENT_POLICY: least recently used.
pub const PAPI_MH_TYPE_LRU: c_int = 0x100;
/// PAPI_MH_CACHE_REPLACEMENT_POLICY: pseudo-LRU.
pub const PAPI_MH_TYPE_PSEUDO_LRU: c_int = 0x200;
/// PAPI_MH_CACHE_REPLACEMENT_POLICY: first in, first out.
pub const PAPI_MH_TYPE_FIFO: c_int = 0x400;
/// The entry is a TLB.
pub const PAPI_MH_TYPE_TLB: c_int = 0x1000;
/// The entry is a prefetch buffer.
pub const PAPI_MH_TYPE_PREF: c_int = 0x2000;
/// PAPI_MH_CACHE_ALLOCATION_POLICY: read-allocate.
pub const PAPI_MH_TYPE_RD_ALLOC: c_int = 0x1_0000;
/// PAPI_MH_CACHE_ALLOCATION_POLICY: write-allocate.
pub const PAPI_MH_TYPE_WR_ALLOC: c_int = 0x2_0000;
/// PAPI_MH_CACHE_ALLOCATION_POLICY: read-allocate and write-allocate.
pub const PAPI_MH_TYPE_RW_ALLOC: c_int = 0x4_0000;

/// One TLB.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct _papi_mh_tlb_info {
    /// A mask of PAPI_MH_TYPE_ constants.
    pub r#type: c_int,
    pub num_entries: c_int,
    /// In bytes.
    pub page_size: c_int,
    /// The number of ways; SHRT_MAX if fully associative.
    pub associativity: c_int,
}
pub type PAPI_mh_tlb_info_t = _papi_mh_tlb_info;

/// One cache.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct _papi_mh_cache_info {
    /// A mask of PAPI_MH_TYPE_ constants.
    pub r#type: c_int,
    /// In bytes.
    pub size: c_int,
    /// In bytes.
    pub line_size: c_int,
    pub num_lines: c_int,
    /// The number of ways; SHRT_MAX if fully associative.
    pub associativity: c_int,
}
pub type PAPI_mh_cache_info_t = _papi_mh_cache_info;

/// The TLBs and caches of one level. Unused entries have the type PAPI_MH_TYPE_EMPTY.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct _papi_mh_level_info {
    pub tlb: [PAPI_mh_tlb_info_t; PAPI_MH_MAX_LEVELS as usize],
    pub cache: [PAPI_mh_cache_info_t; PAPI_MH_MAX_LEVELS as usize],
}
pub type PAPI_mh_level_t = _papi_mh_level_info;

/// The memory hierarchy, from L1 outwards.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct _papi_mh_info {
    /// The entries of `level` in use.
    pub levels: c_int,
    pub level: [PAPI_mh_level_t; PAPI_MAX_MEM_HIERARCHY_LEVELS as usize],
}
pub type PAPI_mh_info_t = _papi_mh_info;

/// The result of PAPI_get_hardware_info. A CPU is one hardware thread.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct _papi_hw_info {
    /// CPUs in a NUMA node.
    pub ncpu: c_int,
    /// CPUs in a core.
    pub threads: c_int,
    /// Cores in a socket.
    pub cores: c_int,
    pub sockets: c_int,
    /// NUMA nodes.
    pub nnodes: c_int,
    /// CPUs in the machine.
    pub totalcpus: c_int,
    pub vendor: c_int,
    pub vendor_string: [c_char; PAPI_MAX_STR_LEN as usize],
    pub model: c_int,
    pub model_string: [c_char; PAPI_MAX_STR_LEN as usize],
    pub revision: c_float,
    /// On Arm, the architecture.
    pub cpuid_family: c_int,
    /// On Arm, the part number.
    pub cpuid_model: c_int,
    /// On Arm, the variant.
    pub cpuid_stepping: c_int,
    pub cpu_max_mhz: c_int,
    pub cpu_min_mhz: c_int,
    pub mem_hierarchy: PAPI_mh_info_t,
    /// Nonzero in a virtual machine.
    pub virtualized: c_int,
    pub virtual_vendor_string: [c_char; PAPI_MAX_STR_LEN as usize],
    pub virtual_vendor_version: [c_char; PAPI_MAX_STR_LEN as usize],
    /// A copy of `cpu_max_mhz`, for source compatibility.
    pub mhz: c_float,
    /// A copy of `cpu_max_mhz`, for source compatibility.
    pub clock_mhz: c_int,
    pub reserved: [c_int; 8],
}
pub type PAPI_hw_info_t = _papi_hw_info;
