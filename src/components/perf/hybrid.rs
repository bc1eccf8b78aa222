//! Events that only some core types of a hybrid CPU can count. Their counts are correct only if the
//! task's affinity excludes the other types.

use rustix::io::Errno;
use rustix::thread::CpuSet;

use super::host::Host;
use crate::error::{Error, Result, ensure, error};
use crate::events::core_types::CoreType;
use crate::events::perf_event::{Encoding, PerfEvent, Unit};
use crate::sys::perf::{Attr, Target, probe_event};

pub fn build_user_mode_attr(encoding: &Encoding) -> Attr {
    let Encoding { pmu, config, .. } = *encoding;
    Attr { pmu, config, disabled: true, exclude_kernel: true, exclude_hypervisor: true, ..Attr::default() }
}

/// Removes the encodings that their core type's driver rejects, unless all drivers reject the event.
pub fn remove_unsupported_core_types(mut event: PerfEvent) -> PerfEvent {
    if event.encodings.len() > 1 && event.iter_core_types().next().is_some() {
        let mut supported = event.encodings.clone();
        supported.retain(|encoding| {
            let result = probe_event(&build_user_mode_attr(encoding), Target::CALLING_THREAD);
            !matches!(result, Err(Errno::NOENT | Errno::INVAL | Errno::OPNOTSUPP))
        });
        if (1..event.encodings.len()).contains(&supported.len()) {
            (event.encodings, event.is_confined) = (supported, true);
        }
    }
    event
}

/// Whether `unit` can count on `cpu`, where -1 means any CPU.
pub fn can_count_on_cpu(host: &impl Host, unit: Unit, cpu: i32) -> bool {
    match (unit, u32::try_from(cpu)) {
        (Unit::CoreType(index), Ok(cpu)) => host.get_core_types()[index].cpus.contains(&cpu),
        _ => true,
    }
}

/// Checks that `target` can run only on the core types in `covered`. Returns the other types, to which
/// it could migrate if its affinity changed.
pub fn check_affinity(host: &impl Host, covered: &[usize], target: Target) -> Result<Vec<usize>> {
    let core_types = host.get_core_types();
    let uncovered: Vec<usize> = (0..core_types.len()).filter(|index| !covered.contains(index)).collect();
    let has_target_cpu = |indices: &[usize]| {
        indices.iter().any(|&index| can_count_on_cpu(host, Unit::CoreType(index), target.cpu))
    };
    if covered.is_empty() || has_target_cpu(covered) && (uncovered.is_empty() || target.cpu >= 0) {
        return Ok(Vec::new());
    }
    let create_error = || create_affinity_error(&core_types[covered[0]]);
    if target.cpu >= 0 {
        ensure!(
            has_target_cpu(&uncovered),
            InvalidArgument,
            "CPU {} was not online when the program began",
            target.cpu
        );
        return Err(create_error());
    }
    let affinity = host.get_affinity(target)?;
    let is_allowed = |&cpu: &u32| (cpu as usize) < CpuSet::MAX_CPU && affinity.is_set(cpu as usize);
    if uncovered.iter().any(|&index| core_types[index].cpus.iter().any(is_allowed)) {
        return Err(create_error());
    }
    Ok(uncovered)
}

fn create_affinity_error(CoreType { name, cpus, .. }: &CoreType) -> Error {
    let format_range = |range: &[u32]| match range {
        [first, .., last] => format!("{first}-{last}"),
        _ => range[0].to_string(),
    };
    let ranges: Vec<String> = cpus.chunk_by(|cpu, next| cpu + 1 == *next).map(format_range).collect();
    error!(
        EventNotFound,
        "of this CPU's core types, only {name} counts it",
        hint = "confine the work to those cores, as with taskset -c {}",
        ranges.join(",")
    )
}
