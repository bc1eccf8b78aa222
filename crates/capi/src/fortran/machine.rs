//! Descriptions of the machine and the process.

use std::ffi::{c_float, c_int, c_longlong};
use std::ptr;

use papi::internal::abi::text::as_bytes;
use papi::internal::abi::*;
use papi::internal::machine::info;

use super::arguments::*;
use super::subroutine::define_subroutines;
use crate::entry::ffi_guarded;
use crate::machine::*;
use crate::options::*;
use crate::settings::*;

type Address = Out<c_longlong>;

define_subroutines! {
    // PAPI's upper-case symbols for these two are in mixed case.
    num_hwctrs NUM_HWCTRS | num_hwctrs () -> number: c_int = PAPI_num_hwctrs();
    num_cmp_hwctrs NUM_CMP_HWCTRS | num_cmp_hwctrs (component: Int) -> number: c_int =
        PAPI_num_cmp_hwctrs(component);
    /// Stores the processor's maximum frequency.
    get_clockrate GET_CLOCKRATE () -> mhz: c_int = PAPI_get_opt(PAPI_CLOCKRATE, ptr::null_mut());

    /// Stores these fields of PAPI_hw_info_t, with cpu_max_mhz as mhz.
    get_hardware_info GET_HARDWARE_INFO (
        ncpu: Out<c_int>,
        nnodes: Out<c_int>,
        totalcpus: Out<c_int>,
        vendor: Out<c_int>,
        vendor_string: OutText[vendor_len],
        model: Out<c_int>,
        model_string: OutText[model_len],
        revision: Out<c_float>,
        mhz: Out<c_float>,
    ) = if let Some(hardware) = PAPI_get_hardware_info().as_ref() {
        ncpu.set_value(hardware.ncpu);
        nnodes.set_value(hardware.nnodes);
        totalcpus.set_value(hardware.totalcpus);
        vendor.set_value(hardware.vendor);
        vendor_string.set_value(as_bytes(&hardware.vendor_string));
        model.set_value(hardware.model);
        model_string.set_value(as_bytes(&hardware.model_string));
        revision.set_value(hardware.revision);
        mhz.set_value(hardware.cpu_max_mhz as c_float);
    };

    /// Stores the program's path, its file name, and the addresses of its segments.
    get_exe_info GET_EXE_INFO (
        fullname: OutText[fullname_len],
        name: OutText[name_len],
        text_start: Address,
        text_end: Address,
        data_start: Address,
        data_end: Address,
        bss_start: Address,
        bss_end: Address,
    ) -> status: c_int = ffi_guarded(|| {
        let program = info::get_executable()?;
        let map = &program.address_info;
        fullname.set_value(as_bytes(&program.fullname));
        name.set_value(as_bytes(&map.name));
        text_start.set_value(map.text_start.addr() as c_longlong);
        text_end.set_value(map.text_end.addr() as c_longlong);
        data_start.set_value(map.data_start.addr() as c_longlong);
        data_end.set_value(map.data_end.addr() as c_longlong);
        bss_start.set_value(map.bss_start.addr() as c_longlong);
        bss_end.set_value(map.bss_end.addr() as c_longlong);
        Ok(())
    });

    /// Fills PAPIF_DMEM_MAXVAL elements, which the other PAPIF_DMEM_ constants index.
    get_dmem_info GET_DMEM_INFO (memory: Array<c_longlong>) -> status: c_int = PAPI_get_dmem_info(memory.cast());

    /// Stores the name of the environment variable that preloads libraries.
    get_preload GET_PRELOAD (variable: OutText[variable_len]) -> status: c_int = {
        let mut option = PAPI_option_t::zeroed();
        let status = PAPI_get_opt(PAPI_PRELOAD, &mut option);
        if status == PAPI_OK {
            variable.set_value(as_bytes(&option.preload.lib_preload_env));
        }
        status
    };
}
