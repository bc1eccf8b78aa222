//! Selects the preset tables: those of the host's cores, or the one that `LIBPFM_FORCE_PMU` names.

use std::sync::{LazyLock, OnceLock};

use super::core_types::{self, CoreType};
use super::cpu_table::{self, CpuId, CpuTable};
use crate::machine::cpuinfo::{CpuIdentity, get_identity};
use crate::machine::pmus;
use crate::sys::transient;

/// A core microarchitecture that has a preset table.
pub struct CpuModel {
    /// libpfm's name for the core PMU.
    pub pmu: &'static str,
    table_name: &'static str,
    table: OnceLock<CpuTable>,
    core_type: Option<usize>,
}

impl CpuModel {
    fn new((table_name, pmu): (&'static str, &'static str)) -> CpuModel {
        CpuModel { pmu, table_name, table: OnceLock::new(), core_type: None }
    }

    /// Parses the table on first use.
    pub fn get_table(&self) -> &CpuTable {
        self.table.get_or_init(|| cpu_table::parse_table(self.table_name))
    }

    /// Whether the table's `pmu` line lists `pmu`.
    pub fn has_pmu_name(&self, pmu: &str) -> bool {
        self.get_table().pmus.iter().any(|name| name.eq_ignore_ascii_case(pmu))
    }

    /// The index in [`core_types::get_core_types`], if the host is hybrid and has cores of this model.
    pub fn get_core_type(&self) -> Option<usize> {
        self.core_type.or_else(|| find_host_model(self.table_name)?.core_type)
    }

    /// Whether the host has no core of this model.
    pub fn is_absent_from_host(&self) -> bool {
        find_host_model(self.table_name).is_none()
    }
}

/// Whether `pmu`, which libpfm reports as present, is not known to be the host's. An old libpfm
/// misidentifies some newer CPUs.
pub fn is_absent_from_host(pmu: &str) -> bool {
    match cpu_table::find_table_by_pmu(pmu) {
        Some((table_name, _)) if !get_host_models().is_empty() => find_host_model(table_name).is_none(),
        _ => get_forced_pmu().is_some(),
    }
}

/// The PMU that `LIBPFM_FORCE_PMU` names, in libpfm's spelling if it has a table.
pub fn get_forced_pmu() -> Option<&'static str> {
    static PMU: LazyLock<Option<&str>> = LazyLock::new(|| {
        read_forced_name().map(|name| cpu_table::find_table_by_pmu(name).map_or(name, |(_, pmu)| pmu))
    });
    *PMU
}

/// Whether `LIBPFM_FORCE_PMU` holds a table name. libpfm reads the variable too, and rejects those.
pub fn is_forced_by_table_name() -> bool {
    get_forced_pmu().zip(read_forced_name()).is_some_and(|(pmu, name)| !pmu.eq_ignore_ascii_case(name))
}

/// Reads `LIBPFM_FORCE_PMU` once per process, as libpfm does.
fn read_forced_name() -> Option<&'static str> {
    static NAME: LazyLock<String> = LazyLock::new(|| {
        let value = std::env::var_os("LIBPFM_FORCE_PMU").unwrap_or_default();
        // libpfm allows a model number after a comma.
        value.to_string_lossy().split(',').next().unwrap_or_default().trim().to_owned()
    });
    Some(NAME.as_str()).filter(|name| !name.is_empty())
}

/// The models that define presets and event names: the forced one, or else the host's.
pub fn get_active_models() -> &'static [CpuModel] {
    static FORCED_MODEL: LazyLock<Option<CpuModel>> =
        LazyLock::new(|| cpu_table::find_table_by_pmu(get_forced_pmu()?).map(CpuModel::new));
    if get_forced_pmu().is_some() { FORCED_MODEL.as_slice() } else { get_host_models() }
}

/// Whether a forced PMU's table defines the presets. They are then listed without a trial open.
pub fn is_table_forced() -> bool {
    get_forced_pmu().is_some() && !get_active_models().is_empty()
}

/// libpfm's names for the active PMUs, followed by their table names.
pub fn list_active_pmu_names() -> Vec<&'static str> {
    let models = get_active_models();
    let pmus = models.iter().map(|model| model.pmu).chain(get_forced_pmu().filter(|_| models.is_empty()));
    // The table `icl` covers two PMUs, but the name `icl` denotes only one of them.
    let table_names = models.iter().filter(|model| !model.has_pmu_name(model.table_name));
    pmus.chain(table_names.map(|model| model.table_name)).collect()
}

fn find_host_model(table_name: &str) -> Option<&'static CpuModel> {
    get_host_models().iter().find(|model| model.table_name == table_name)
}

fn get_host_models() -> &'static [CpuModel] {
    static MODELS: OnceLock<Vec<CpuModel>> = OnceLock::new();
    transient::get_or_init_list(&MODELS, || {
        let Some(cpu) = get_identity().ok().and_then(to_cpu_id) else { return Vec::new() };
        let core_types = core_types::get_core_types();
        if core_types.is_empty() {
            return cpu_table::find_table_by_cpu(cpu).take(1).map(CpuModel::new).collect();
        }
        let find_model = |(index, core_type)| {
            Some(CpuModel { core_type: Some(index), ..find_core_type_model(core_type, cpu)? })
        };
        core_types.iter().enumerate().filter_map(find_model).collect()
    })
}

/// x86 has one model number for all core types of a CPU; Arm has a part number for each.
fn find_core_type_model(core_type: &CoreType, cpu: CpuId) -> Option<CpuModel> {
    if cpu.vendor != "arm" {
        let mut models = cpu_table::find_table_by_cpu(cpu).map(CpuModel::new);
        return models.find(|model| model.get_table().core == Some(&core_type.name));
    }
    let (implementer, part) = pmus::read_arm_core_id(core_type.cpus[0])?;
    let core = CpuId { family: implementer.into(), model: part.into(), ..cpu };
    cpu_table::find_table_by_cpu(core).next().map(CpuModel::new)
}

fn to_cpu_id(identity: &CpuIdentity) -> Option<CpuId> {
    let (vendor, family, model, stepping) = match *identity {
        CpuIdentity::Arm { implementer, part, .. } => ("arm", implementer, part, 0),
        CpuIdentity::X86 { ref vendor, family, model, stepping, .. } => match vendor.as_str() {
            "GenuineIntel" => ("intel", family, model, stepping),
            "AuthenticAMD" => ("amd", family, model, stepping),
            _ => return None,
        },
    };
    Some(CpuId { vendor, family: family.into(), model: model.into(), stepping: stepping.into() })
}
