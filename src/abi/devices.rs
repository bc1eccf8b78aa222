//! Device queries. The `_e` types are integers, since C may pass any value for an enum.

use std::ffi::c_int;

/// A PAPI_DEV_TYPE_ID__ constant.
pub type PAPI_dev_type_id_e = c_int;
/// A PAPI_DEV_TYPE_ATTR__ constant.
pub type PAPI_dev_type_attr_e = c_int;
/// A PAPI_DEV_ATTR__ constant.
pub type PAPI_dev_attr_e = c_int;

/// The PAPI_DEV_TYPE_ID__ constants identify the device types.
pub const PAPI_DEV_TYPE_ID__CPU: c_int = 0;
pub const PAPI_DEV_TYPE_ID__CUDA: c_int = 1;
pub const PAPI_DEV_TYPE_ID__ROCM: c_int = 2;
pub const PAPI_DEV_TYPE_ID__MAX_NUM: c_int = 3;

/// PAPI_enum_dev_type: restart. The other modifiers are bits that select device types.
pub const PAPI_DEV_TYPE_ENUM__FIRST: c_int = 0;
pub const PAPI_DEV_TYPE_ENUM__CPU: c_int = 1;
pub const PAPI_DEV_TYPE_ENUM__CUDA: c_int = 2;
pub const PAPI_DEV_TYPE_ENUM__ROCM: c_int = 4;
pub const PAPI_DEV_TYPE_ENUM__ALL: c_int = 7;

/// Attributes of a device type. INT stores an int, and CHAR a const char pointer.
pub const PAPI_DEV_TYPE_ATTR__INT_PAPI_ID: c_int = 0;
pub const PAPI_DEV_TYPE_ATTR__INT_VENDOR_ID: c_int = 1;
pub const PAPI_DEV_TYPE_ATTR__CHAR_NAME: c_int = 2;
pub const PAPI_DEV_TYPE_ATTR__INT_COUNT: c_int = 3;
pub const PAPI_DEV_TYPE_ATTR__CHAR_STATUS: c_int = 4;

/// Attributes of the CPU. UINT stores an unsigned int; cache sizes are in bytes.
pub const PAPI_DEV_ATTR__CPU_CHAR_NAME: c_int = 0;
pub const PAPI_DEV_ATTR__CPU_UINT_L1I_CACHE_SIZE: c_int = 1;
pub const PAPI_DEV_ATTR__CPU_UINT_L1D_CACHE_SIZE: c_int = 2;
pub const PAPI_DEV_ATTR__CPU_UINT_L2U_CACHE_SIZE: c_int = 3;
pub const PAPI_DEV_ATTR__CPU_UINT_L3U_CACHE_SIZE: c_int = 4;
pub const PAPI_DEV_ATTR__CPU_UINT_L1I_CACHE_LINE_SIZE: c_int = 5;
pub const PAPI_DEV_ATTR__CPU_UINT_L1D_CACHE_LINE_SIZE: c_int = 6;
pub const PAPI_DEV_ATTR__CPU_UINT_L2U_CACHE_LINE_SIZE: c_int = 7;
pub const PAPI_DEV_ATTR__CPU_UINT_L3U_CACHE_LINE_SIZE: c_int = 8;
pub const PAPI_DEV_ATTR__CPU_UINT_L1I_CACHE_LINE_COUNT: c_int = 9;
pub const PAPI_DEV_ATTR__CPU_UINT_L1D_CACHE_LINE_COUNT: c_int = 10;
pub const PAPI_DEV_ATTR__CPU_UINT_L2U_CACHE_LINE_COUNT: c_int = 11;
pub const PAPI_DEV_ATTR__CPU_UINT_L3U_CACHE_LINE_COUNT: c_int = 12;
pub const PAPI_DEV_ATTR__CPU_UINT_L1I_CACHE_ASSOC: c_int = 13;
pub const PAPI_DEV_ATTR__CPU_UINT_L1D_CACHE_ASSOC: c_int = 14;
pub const PAPI_DEV_ATTR__CPU_UINT_L2U_CACHE_ASSOC: c_int = 15;
pub const PAPI_DEV_ATTR__CPU_UINT_L3U_CACHE_ASSOC: c_int = 16;
pub const PAPI_DEV_ATTR__CPU_UINT_SOCKET_COUNT: c_int = 17;
pub const PAPI_DEV_ATTR__CPU_UINT_NUMA_COUNT: c_int = 18;
/// Cores in a socket.
pub const PAPI_DEV_ATTR__CPU_UINT_CORE_COUNT: c_int = 19;
/// Hardware threads in the machine.
pub const PAPI_DEV_ATTR__CPU_UINT_THREAD_COUNT: c_int = 20;
pub const PAPI_DEV_ATTR__CPU_UINT_FAMILY: c_int = 21;
pub const PAPI_DEV_ATTR__CPU_UINT_MODEL: c_int = 22;
pub const PAPI_DEV_ATTR__CPU_UINT_STEPPING: c_int = 23;
/// MiB of memory in node `id`.
pub const PAPI_DEV_ATTR__CPU_UINT_NUMA_MEM_SIZE: c_int = 24;
/// The node of hardware thread `id`.
pub const PAPI_DEV_ATTR__CPU_UINT_THR_NUMA_AFFINITY: c_int = 25;
/// Hardware threads in node `id`.
pub const PAPI_DEV_ATTR__CPU_UINT_THR_PER_NUMA: c_int = 26;

/// Attributes of an NVIDIA GPU. ULONG stores an unsigned long.
pub const PAPI_DEV_ATTR__CUDA_ULONG_UID: c_int = 27;
pub const PAPI_DEV_ATTR__CUDA_CHAR_DEVICE_NAME: c_int = 28;
pub const PAPI_DEV_ATTR__CUDA_UINT_WARP_SIZE: c_int = 29;
pub const PAPI_DEV_ATTR__CUDA_UINT_SHM_PER_BLK: c_int = 30;
pub const PAPI_DEV_ATTR__CUDA_UINT_SHM_PER_SM: c_int = 31;
pub const PAPI_DEV_ATTR__CUDA_UINT_BLK_DIM_X: c_int = 32;
pub const PAPI_DEV_ATTR__CUDA_UINT_BLK_DIM_Y: c_int = 33;
pub const PAPI_DEV_ATTR__CUDA_UINT_BLK_DIM_Z: c_int = 34;
pub const PAPI_DEV_ATTR__CUDA_UINT_GRD_DIM_X: c_int = 35;
pub const PAPI_DEV_ATTR__CUDA_UINT_GRD_DIM_Y: c_int = 36;
pub const PAPI_DEV_ATTR__CUDA_UINT_GRD_DIM_Z: c_int = 37;
pub const PAPI_DEV_ATTR__CUDA_UINT_THR_PER_BLK: c_int = 38;
pub const PAPI_DEV_ATTR__CUDA_UINT_SM_COUNT: c_int = 39;
pub const PAPI_DEV_ATTR__CUDA_UINT_MULTI_KERNEL: c_int = 40;
pub const PAPI_DEV_ATTR__CUDA_UINT_MAP_HOST_MEM: c_int = 41;
pub const PAPI_DEV_ATTR__CUDA_UINT_MEMCPY_OVERLAP: c_int = 42;
pub const PAPI_DEV_ATTR__CUDA_UINT_UNIFIED_ADDR: c_int = 43;
pub const PAPI_DEV_ATTR__CUDA_UINT_MANAGED_MEM: c_int = 44;
pub const PAPI_DEV_ATTR__CUDA_UINT_COMP_CAP_MAJOR: c_int = 45;
pub const PAPI_DEV_ATTR__CUDA_UINT_COMP_CAP_MINOR: c_int = 46;
pub const PAPI_DEV_ATTR__CUDA_UINT_BLK_PER_SM: c_int = 47;

/// Attributes of an AMD GPU.
pub const PAPI_DEV_ATTR__ROCM_ULONG_UID: c_int = 48;
pub const PAPI_DEV_ATTR__ROCM_CHAR_DEVICE_NAME: c_int = 49;
pub const PAPI_DEV_ATTR__ROCM_UINT_WAVEFRONT_SIZE: c_int = 50;
pub const PAPI_DEV_ATTR__ROCM_UINT_WORKGROUP_SIZE: c_int = 51;
pub const PAPI_DEV_ATTR__ROCM_UINT_WAVE_PER_CU: c_int = 52;
pub const PAPI_DEV_ATTR__ROCM_UINT_SHM_PER_WG: c_int = 53;
pub const PAPI_DEV_ATTR__ROCM_UINT_WG_DIM_X: c_int = 54;
pub const PAPI_DEV_ATTR__ROCM_UINT_WG_DIM_Y: c_int = 55;
pub const PAPI_DEV_ATTR__ROCM_UINT_WG_DIM_Z: c_int = 56;
pub const PAPI_DEV_ATTR__ROCM_UINT_GRD_DIM_X: c_int = 57;
pub const PAPI_DEV_ATTR__ROCM_UINT_GRD_DIM_Y: c_int = 58;
pub const PAPI_DEV_ATTR__ROCM_UINT_GRD_DIM_Z: c_int = 59;
pub const PAPI_DEV_ATTR__ROCM_UINT_CU_COUNT: c_int = 60;
pub const PAPI_DEV_ATTR__ROCM_UINT_SIMD_PER_CU: c_int = 61;
pub const PAPI_DEV_ATTR__ROCM_UINT_COMP_CAP_MAJOR: c_int = 62;
pub const PAPI_DEV_ATTR__ROCM_UINT_COMP_CAP_MINOR: c_int = 63;
