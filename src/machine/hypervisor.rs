//! Detects the hypervisor of a virtual machine.

use std::path::Path;

use super::cpuinfo::{CpuIdentity, Cpuid, Cpuinfo};
use super::files;

/// The hypervisor's vendor, or `None` if none is detected.
///
/// On x86 this is its `cpuid` signature, such as `KVMKVMKVM`. On Arm only firmware strings identify a guest,
/// so some are not detected.
pub fn detect_vendor(root: &Path, cpuinfo: &Cpuinfo, cpuid: Cpuid) -> Option<String> {
    match cpuinfo.identity {
        CpuIdentity::X86 { .. } => cpuinfo.has_hypervisor.then(|| read_signature(cpuid)),
        CpuIdentity::Arm { .. } => read_firmware_hint(root),
    }
}

fn read_signature(cpuid: Cpuid) -> String {
    let [_, registers @ ..] = cpuid(0x4000_0000, 0);
    let bytes = registers.into_iter().flat_map(u32::to_le_bytes);
    bytes.take_while(|&byte| byte != 0).map(char::from).collect()
}

fn read_firmware_hint(root: &Path) -> Option<String> {
    let read_text = |path| files::read_text(&root.join(path)).ok();
    let contains_any = |path, patterns: &[&str]| {
        read_text(path).is_some_and(|text| patterns.iter().any(|pattern| text.contains(pattern)))
    };
    if contains_any("sys/class/dmi/id/product_name", &["Virtual", "KVM", "VMware", "Google Compute"]) {
        return read_text("sys/class/dmi/id/sys_vendor");
    }
    // QEMU, Firecracker and others use this board name.
    if contains_any("sys/firmware/devicetree/base/compatible", &["linux,dummy-virt"]) {
        return Some("dummy-virt".into());
    }
    read_text("sys/hypervisor/type")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::machine::fixtures::{ARM_CPUINFO, RootFixture, X86_CPUINFO};

    fn detect_in_fixture(fixture: &RootFixture, cpuid: Cpuid) -> Option<String> {
        detect_vendor(fixture.get_root(), &Cpuinfo::from_root(fixture.get_root()).unwrap(), cpuid)
    }

    fn reject_cpuid(_: u32, _: u32) -> [u32; 4] {
        panic!("cpuid is not needed");
    }

    #[test]
    fn queries_cpuid_only_in_x86_guest() {
        let fixture = RootFixture::new();
        assert_eq!(detect_in_fixture(fixture.write_file("proc/cpuinfo", X86_CPUINFO), &reject_cpuid), None);
        fixture.write_file("proc/cpuinfo", X86_CPUINFO.replace("tsc", "hypervisor"));
        let kvm = |_, _| [0x4000_0001, 0x4b4d_564b, 0x564b_4d56, 0x4d];
        assert_eq!(detect_in_fixture(&fixture, &kvm).unwrap(), "KVMKVMKVM");
    }

    #[test]
    fn detects_arm_guest_from_firmware() {
        let fixture = RootFixture::new();
        fixture.write_file("proc/cpuinfo", ARM_CPUINFO).write_file("sys/class/dmi/id/sys_vendor", "QEMU\n");
        assert_eq!(
            detect_in_fixture(
                fixture.write_file("sys/class/dmi/id/product_name", "Rack server\n"),
                &reject_cpuid
            ),
            None
        );
        fixture.write_file("sys/firmware/devicetree/base/compatible", "linux,dummy-virt\0");
        assert_eq!(detect_in_fixture(&fixture, &reject_cpuid).unwrap(), "dummy-virt");
        fixture.write_file("sys/class/dmi/id/product_name", "KVM Virtual Machine\n");
        assert_eq!(detect_in_fixture(&fixture, &reject_cpuid).unwrap(), "QEMU");
    }
}
