//! Runs the reference builds of libpfm and PAPI.

use std::collections::BTreeMap;
use std::ffi::{CString, c_char, c_int};
use std::path::PathBuf;
use std::process::Command;

/// `config` and `config1` of a raw event.
pub type Encoding = (u64, u64);

/// Passes the event names to the child process of [`encode_events`].
const NAMES_VARIABLE: &str = "PRESET_TABLES_NAMES";

fn get_env_path(variable: &str, prerequisite: &str) -> PathBuf {
    let path = std::env::var_os(variable);
    path.unwrap_or_else(|| panic!("set {variable} to the output of `tools/provide {prerequisite}`")).into()
}

pub fn get_papi_prefix() -> PathBuf {
    get_env_path("PAPI_CONDA", "papi-conda")
}

pub fn is_arm(pmu: &str) -> bool {
    pmu.starts_with("arm_")
}

/// Builds a command that runs `program` with `LIBPFM_FORCE_PMU=pmu`, and preloads a libpfm that has `pmu`.
pub fn build_forced_command(pmu: &str, program: PathBuf) -> Command {
    let directory = if is_arm(pmu) {
        get_env_path("PAPI_ARM_LIBPFM", "arm-libpfm")
    } else {
        get_papi_prefix().join("lib")
    };
    let libpfm = directory.join("libpfm.so.4");
    assert!(libpfm.exists(), "{libpfm:?} does not exist");
    let mut command = Command::new(program);
    command.env_clear().env("LD_PRELOAD", libpfm).env("LIBPFM_FORCE_PMU", pmu);
    command
}

pub fn capture_stdout(command: &mut Command) -> String {
    let output = command.output().expect("the command starts");
    assert!(output.status.success(), "{command:?}: {output:?}");
    String::from_utf8(output.stdout).expect("the output is UTF-8")
}

/// Returns libpfm's encodings of those `names` that are events of `pmu`.
///
/// libpfm selects its PMU once per process, so this runs one test in a child process.
pub fn encode_events<'a>(pmu: &str, names: impl Iterator<Item = &'a str>) -> BTreeMap<String, Encoding> {
    let mut child =
        build_forced_command(pmu, std::env::current_exe().expect("the test executable has a path"));
    child.args(["--exact", "with_papi::encodes_events_in_child_process", "--ignored", "--nocapture"]);
    child.env(NAMES_VARIABLE, names.collect::<Vec<_>>().join(" "));
    // The kernel sets the privilege, interrupt and enable bits, and AMD's guest and host bits.
    let kernel_bits: u64 = if is_arm(pmu) { 0xc800_0000 } else { 0x300_0053_0000 };
    let parse_line = |line: &str| {
        let mut fields = line.strip_prefix("encoded ")?.split(' ');
        let name = fields.next()?.to_owned();
        let mut parse_code = || fields.next()?.parse::<u64>().ok();
        Some((name, (parse_code()? & !kernel_bits, parse_code()?)))
    };
    capture_stdout(&mut child).lines().filter_map(parse_line).collect()
}

/// libpfm's `pfm_pmu_encode_arg_t`.
#[repr(C)]
struct EncodeArgument {
    codes: *mut u64,
    full_name: *mut *mut c_char,
    size: usize,
    count: c_int,
    index: c_int,
}

/// Prints the encodings for [`encode_events`], if this is its child process. Returns whether it is.
pub fn print_requested_encodings() -> bool {
    const USER_MODE: c_int = 8;
    // The perf_event interface would look up some PMUs in the host's sysfs.
    const REGISTER_INTERFACE: c_int = 0;
    type Initialize = unsafe extern "C" fn() -> c_int;
    type Encode = unsafe extern "C" fn(*const c_char, c_int, c_int, *mut EncodeArgument) -> c_int;

    let Ok(names) = std::env::var(NAMES_VARIABLE) else { return false };
    let path = std::env::var("LD_PRELOAD").expect("the parent sets LD_PRELOAD");
    // SAFETY: the library is libpfm, and the types are those of its header.
    let (_library, encode_event) = unsafe {
        let library = libloading::Library::new(path).expect("libpfm loads");
        let initialize = *library.get::<Initialize>(b"pfm_initialize").unwrap();
        let encode_event = *library.get::<Encode>(b"pfm_get_os_event_encoding").unwrap();
        assert_eq!(initialize(), 0);
        (library, encode_event)
    };
    for name in names.split_whitespace() {
        let mut codes = [0; 2];
        let mut argument = EncodeArgument {
            codes: codes.as_mut_ptr(),
            full_name: std::ptr::null_mut(),
            size: size_of::<EncodeArgument>(),
            count: 2,
            index: 0,
        };
        let c_name = CString::new(name).unwrap();
        // SAFETY: `c_name` and `argument` outlive the call, and `count` is the length of `codes`.
        if unsafe { encode_event(c_name.as_ptr(), USER_MODE, REGISTER_INTERFACE, &mut argument) } == 0 {
            println!("\nencoded {name} {} {}", codes[0], codes[1]);
        }
    }
    true
}
