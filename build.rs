//! Links the unwinder statically, and reads the constants of the Xeon Phi SDK if its headers are installed.

use std::path::PathBuf;
use std::process::Command;

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    // Loading libgcc_s would add about 65 microseconds to the start of every process.
    if std::env::var("CARGO_CFG_TARGET_ENV").is_ok_and(|env| env == "gnu") {
        println!("cargo::rustc-link-lib=static:-bundle=gcc_eh");
    }
    println!("cargo::rustc-env=MIC_SDK_FACTS={}", read_mic_sdk_constants().unwrap_or_default());
}

/// The numbers that `sdk_layout.c` emits. It is only compiled, so this also works in a cross build.
fn read_mic_sdk_constants() -> Option<String> {
    const ROOT: &str = "PAPI_HOST_MICPOWER_ROOT";
    const SOURCE: &str = "src/components/sensors/micpower/sdk_layout.c";
    println!("cargo::rerun-if-env-changed={ROOT}");
    println!("cargo::rerun-if-changed={SOURCE}");
    let configured_root = std::env::var_os(ROOT).filter(|root| !root.is_empty());
    let include_directory =
        PathBuf::from(configured_root.clone().unwrap_or("/opt/intel/mic/sysmgmt/sdk".into())).join("include");
    if !include_directory.join("MicAccessApi.h").exists() {
        if configured_root.is_some() {
            println!(
                "cargo::warning=host_micpower is disabled: {} has no MicAccessApi.h",
                include_directory.display()
            );
        }
        return None;
    }
    println!("cargo::rerun-if-changed={}", include_directory.display());
    let compiler = std::env::var("CC").unwrap_or("cc".into());
    let mut arguments = compiler.split_whitespace();
    let mut command = Command::new(arguments.next().unwrap_or("cc"));
    command
        .args(arguments)
        .args(["-S", "-o", "-", "-DMICACCESSAPI", "-DLINUX", SOURCE, "-I"])
        .arg(&include_directory);
    let Some(output) = command.output().ok().filter(|output| output.status.success()) else {
        println!("cargo::warning=host_micpower is disabled: the command failed: {command:?}");
        return None;
    };
    let assembly = String::from_utf8_lossy(&output.stdout);
    let constants = assembly.lines().filter_map(|line| line.split_once("\"FACT ")?.1.split('"').next());
    Some(constants.collect::<Vec<_>>().join(" "))
}
