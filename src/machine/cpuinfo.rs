//! Identifies the processor. On a hybrid processor, it describes the first online CPU.

use std::io;
use std::path::Path;

use once_cell::race::OnceBox;

use super::files;

/// The `cpuid` instruction, or a test's substitute. Returns EAX, EBX, ECX and EDX for a leaf and a subleaf.
/// The real instruction traps in a VM, so use it only for information that no file has.
pub type Cpuid<'a> = &'a dyn Fn(u32, u32) -> [u32; 4];

/// A processor's identification, in its architecture's terms.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum CpuIdentity {
    X86 {
        /// The `cpuid` vendor string, such as `GenuineIntel` or `AuthenticAMD`.
        vendor: String,
        name: String,
        family: u32,
        model: u32,
        stepping: u32,
    },
    Arm {
        implementer: u32,
        architecture: u32,
        part: u32,
        variant: u32,
        revision: u32,
    },
}

/// This machine's processor.
pub fn get_identity() -> io::Result<&'static CpuIdentity> {
    Ok(&Cpuinfo::get_cached_cpu_info()?.identity)
}

/// The first CPU's record in `/proc/cpuinfo`.
#[derive(Debug)]
pub struct Cpuinfo {
    pub identity: CpuIdentity,
    /// The clock rate when the file was read. Only x86 reports it.
    pub mhz: Option<u32>,
    /// The `hypervisor` flag. Only x86 has it.
    pub has_hypervisor: bool,
}

impl Cpuinfo {
    /// This machine's record, read once.
    pub fn get_cached_cpu_info() -> io::Result<&'static Cpuinfo> {
        static CPUINFO: OnceBox<Cpuinfo> = OnceBox::new();
        CPUINFO.get_or_try_init(|| Cpuinfo::from_root(files::get_root()).map(Box::new))
    }

    pub fn from_root(root: &Path) -> io::Result<Cpuinfo> {
        let path = root.join("proc/cpuinfo");
        Cpuinfo::parse_text(&files::read_text(&path)?)
            .ok_or_else(|| files::create_format_error(&path, "an x86 or Arm CPU"))
    }

    fn parse_text(text: &str) -> Option<Cpuinfo> {
        let fields: Vec<_> = files::parse_fields(text).collect();
        let get_field = |name: &str| Some(fields.iter().find(|field| field.0 == name)?.1);
        let parse_number = |name: &str| {
            let value = get_field(name)?;
            match value.strip_prefix("0x") {
                Some(hex) => u32::from_str_radix(hex, 16).ok(),
                None => value.parse().ok(),
            }
        };
        let identity = match get_field("vendor_id") {
            Some(vendor) => CpuIdentity::X86 {
                vendor: vendor.into(),
                name: get_field("model name")?.into(),
                family: parse_number("cpu family")?,
                model: parse_number("model")?,
                // Sandboxes print "unknown".
                stepping: parse_number("stepping").unwrap_or(0),
            },
            None => CpuIdentity::Arm {
                implementer: parse_number("CPU implementer")?,
                architecture: parse_number("CPU architecture")?,
                part: parse_number("CPU part")?,
                variant: parse_number("CPU variant")?,
                revision: parse_number("CPU revision")?,
            },
        };
        Some(Cpuinfo {
            identity,
            mhz: get_field("cpu MHz").and_then(|mhz| mhz.split('.').next()?.parse().ok()),
            has_hypervisor: get_field("flags")
                .is_some_and(|flags| flags.split(' ').any(|flag| flag == "hypervisor")),
        })
    }
}

impl CpuIdentity {
    /// The display name. Arm cores report none, so the less common ones are named by implementer and part.
    pub fn get_name(&self) -> String {
        let (implementer, part) = match self {
            CpuIdentity::X86 { name, .. } => return name.clone(),
            CpuIdentity::Arm { implementer, part, .. } => (implementer, part),
        };
        let name = match (implementer, part) {
            (0x41, 0xd03) => "Cortex-A53",
            (0x41, 0xd07) => "Cortex-A57",
            (0x41, 0xd08) => "Cortex-A72",
            (0x41, 0xd0b) => "Cortex-A76",
            (0x41, 0xd0c) => "Neoverse-N1",
            (0x41, 0xd40) => "Neoverse-V1",
            (0x41, 0xd49) => "Neoverse-N2",
            (0x41, 0xd4f) => "Neoverse-V2",
            (0x46, 0x001) => "A64FX",
            _ => return format!("Arm implementer {implementer:#04x}, part {part:#05x}"),
        };
        name.into()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::machine::fixtures::{ARM_CPUINFO, X86_CPUINFO};

    #[test]
    fn parses_first_x86_cpu() {
        let cpuinfo = Cpuinfo::parse_text(X86_CPUINFO).unwrap();
        let expected = CpuIdentity::X86 {
            vendor: "GenuineIntel".into(),
            name: "Intel(R) Xeon(R) Gold 6148 CPU @ 2.40GHz".into(),
            family: 6,
            model: 85,
            stepping: 4,
        };
        assert_eq!(cpuinfo.identity, expected);
        assert_eq!((cpuinfo.mhz, cpuinfo.has_hypervisor), (Some(2399), false));
        assert!(Cpuinfo::parse_text(&X86_CPUINFO.replace("tsc", "hypervisor")).unwrap().has_hypervisor);
    }

    #[test]
    fn parses_arm_cpu_without_frequency() {
        let cpuinfo = Cpuinfo::parse_text(ARM_CPUINFO).unwrap();
        let expected =
            CpuIdentity::Arm { implementer: 0x41, architecture: 8, part: 0xd0c, variant: 3, revision: 1 };
        assert_eq!((cpuinfo.identity, cpuinfo.mhz), (expected, None));
    }

    #[test]
    fn names_unknown_arm_core_by_part_number() {
        let cpuinfo = Cpuinfo::parse_text(&ARM_CPUINFO.replace("0x41", "0xc0")).unwrap();
        assert_eq!(cpuinfo.identity.get_name(), "Arm implementer 0xc0, part 0xd0c");
    }

    #[test]
    fn rejects_unsupported_architecture() {
        assert!(Cpuinfo::parse_text("processor : 0\ncpu : POWER9\n").is_none());
    }
}
