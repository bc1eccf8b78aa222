//! Bindings of Intel's MicAccess SDK. Its struct sizes and constants are not public, so `build.rs` reads its
//! headers.

use std::ffi::{CStr, c_char, c_void};
use std::ptr;

use crate::components::vendor::{Vendor, load_function};
use crate::error::{Result, SignalSafeResult, ensure, error, static_error};

pub const POWER_COUNT: usize = 10;
const LIBRARY_NAME: &str = "MicAccess SDK";
const MAX_CARDS: usize = 32;

type Handle = *mut c_void;

/// The constants, sizes and offsets from the SDK's headers.
#[derive(Clone, Copy)]
struct SdkLayout {
    success: u32,
    scif_target: u32,
    device_size: usize,
    usage_size: usize,
    /// The offset of each 32-bit power in `MicPwrUsage`.
    offsets: [usize; POWER_COUNT],
}

impl SdkLayout {
    fn from_build() -> Option<SdkLayout> {
        let numbers: Vec<i64> =
            env!("MIC_SDK_FACTS").split(' ').map_while(|number| number.parse().ok()).collect();
        let (&[success, scif_target, device_size, usage_size], offsets) = numbers.split_first_chunk()?;
        Some(SdkLayout {
            success: success as u32,
            scif_target: scif_target as u32,
            device_size: device_size as usize,
            usage_size: usage_size as usize,
            offsets: <[i64; POWER_COUNT]>::try_from(offsets).ok()?.map(|offset| offset as usize),
        })
    }
}

#[derive(Clone, Copy)]
pub struct Sdk {
    layout: SdkLayout,
    init_api: unsafe extern "C" fn(&mut Handle, u32, *mut c_void, &mut u32) -> u32,
    close_api: unsafe extern "C" fn(&mut Handle) -> u32,
    init_adapter: unsafe extern "C" fn(&mut Handle, *mut c_void) -> u32,
    close_adapter: unsafe extern "C" fn(Handle) -> u32,
    get_power_usage: unsafe extern "C" fn(Handle, *mut c_void) -> u32,
    get_error_string: unsafe extern "C" fn(u32) -> *const c_char,
}

/// A handle of the API and optionally of one card. Dropping it closes both.
pub struct Session {
    sdk: Sdk,
    handle: Handle,
    /// The SDK may keep pointers into this array of `MicDeviceOnSystem`.
    devices: Vec<u128>,
    card_count: usize,
    has_card: bool,
}

// SAFETY: the `Vendor` lock serializes all uses of the handle.
unsafe impl Send for Session {}
// SAFETY: as above.
unsafe impl Sync for Session {}

/// Allocates `byte_count` zeroed bytes, aligned for any struct.
fn allocate_buffer(byte_count: usize) -> Vec<u128> {
    vec![0; byte_count.div_ceil(size_of::<u128>())]
}

impl Sdk {
    pub fn load_library(vendor: &Vendor) -> Result<Sdk> {
        let layout = SdkLayout::from_build().ok_or_else(|| {
            error!(
                Unsupported,
                "built without the MicAccess SDK's headers, which alone give its struct sizes",
                hint = "rebuild with PAPI_HOST_MICPOWER_ROOT set"
            )
        })?;
        let load_library = |names, flags| {
            vendor.load_library(&vendor.get_library_paths(names), flags, "install Intel's MPSS")
        };
        // The SDK uses SCIF's symbols without a `DT_NEEDED` entry.
        load_library(&["libscif.so.0", "libscif.so"], libc::RTLD_GLOBAL)?;
        let (library, _) = load_library(&["libMicAccessSDK.so.0", "libMicAccessSDK.so"], 0)?;
        // SAFETY: these are the types in the SDK's headers.
        unsafe {
            Ok(Sdk {
                layout,
                init_api: load_function(library, "MicInitAPI")?,
                close_api: load_function(library, "MicCloseAPI")?,
                init_adapter: load_function(library, "MicInitAdapter")?,
                close_adapter: load_function(library, "MicCloseAdapter")?,
                get_power_usage: load_function(library, "MicGetPowerUsage")?,
                get_error_string: load_function(library, "MicGetErrorString")?,
            })
        }
    }

    fn check_status(&self, function_name: &str, status: u32) -> Result {
        if status == self.layout.success {
            return Ok(());
        }
        // SAFETY: it accepts any status, and returns null or a static string.
        let cause = unsafe {
            (self.get_error_string)(status).as_ref().map(|text| CStr::from_ptr(text).to_string_lossy())
        };
        Err(error!(
            System,
            "{function_name} failed: {}",
            cause.unwrap_or_default(),
            hint = "check that the mpss service runs"
        )
        .with_vendor_status(LIBRARY_NAME, status.into()))
    }

    fn open_session(self) -> Result<Session> {
        let devices = allocate_buffer(MAX_CARDS * self.layout.device_size);
        let mut session =
            Session { sdk: self, handle: ptr::null_mut(), devices, card_count: 0, has_card: false };
        let (devices, mut card_count) = (session.devices.as_mut_ptr().cast(), MAX_CARDS as u32);
        // SAFETY: `devices` has `card_count` elements.
        self.check_status("MicInitAPI", unsafe {
            (self.init_api)(&mut session.handle, self.layout.scif_target, devices, &mut card_count)
        })?;
        session.card_count = card_count as usize;
        ensure!(
            session.card_count <= MAX_CARDS,
            LimitExceeded,
            "there are {card_count} cards, and at most {MAX_CARDS} can be read"
        );
        Ok(session)
    }

    pub fn count_cards(self) -> Result<usize> {
        Ok(self.open_session()?.card_count)
    }

    pub fn open_card(self, card: usize) -> Result<Session> {
        let mut session = self.open_session()?;
        ensure!(
            card < session.card_count,
            System,
            "card {card} no longer exists",
            hint = "check it with micctrl"
        );
        let device = session.devices.as_mut_ptr().wrapping_byte_add(card * self.layout.device_size);
        // SAFETY: the handle is open, and the SDK has filled this element of the array.
        self.check_status("MicInitAdapter", unsafe {
            (self.init_adapter)(&mut session.handle, device.cast())
        })?;
        session.has_card = true;
        Ok(session)
    }
}

impl Session {
    pub fn read_microwatts(&self) -> SignalSafeResult<[u32; POWER_COUNT]> {
        let SdkLayout { success, usage_size, offsets, .. } = self.sdk.layout;
        let mut usage = allocate_buffer(usage_size);
        // SAFETY: the handle has a card, and `usage` has the size of a `MicPwrUsage`.
        let status = unsafe { (self.sdk.get_power_usage)(self.handle, usage.as_mut_ptr().cast()) };
        if status != success {
            return Err(static_error!(
                System,
                "MicGetPowerUsage failed",
                hint = "check the card with micctrl"
            )
            .with_vendor_status(LIBRARY_NAME, status.into()));
        }
        let bytes: &[u8] = bytemuck::cast_slice(&usage);
        Ok(offsets.map(|offset| bytemuck::pod_read_unaligned(&bytes[offset..][..size_of::<u32>()])))
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        // SAFETY: each handle is open, and is closed once. A destructor cannot report a failure.
        unsafe {
            if self.has_card {
                (self.sdk.close_adapter)(self.handle);
            }
            if !self.handle.is_null() {
                (self.sdk.close_api)(&mut self.handle);
            }
        }
    }
}
