//! The CPUs on which an event's counters are opened. An uncore PMU serves only some CPUs, such as one socket's.

use rustix::io::Errno;

use crate::events::perf_event::{Encoding, PerfEvent};
use crate::sys::SmallVec;
use crate::sys::perf::{Attr, Target, probe_event};

/// Each encoding of `event` with a CPU to open it on. `set_cpu` is the event set's CPU, and -1 means any.
pub fn select_cpus(event: &PerfEvent, set_cpu: i32) -> SmallVec<(&Encoding, i32)> {
    let cpu = event.encodings[0].cpu.map_or(set_cpu, u32::cast_signed);
    let with_cpumasks = event.encodings.iter().zip(&event.cpumasks);
    let selected: SmallVec<_> = match u32::try_from(cpu) {
        Err(_) => with_cpumasks
            .flat_map(|(encoding, cpumask)| cpumask.iter().map(move |cpu| (encoding, cpu.cast_signed())))
            .collect(),
        Ok(cpu_id) => with_cpumasks
            .filter(|&(encoding, cpumask)| {
                let is_uniform = event.cpumasks.iter().all(|other| other == cpumask);
                is_uniform || cpumask.contains(&cpu_id) || is_cpu_in_socket_list(encoding, cpu)
            })
            .map(|(encoding, _)| (encoding, cpu))
            .collect(),
    };
    // If no PMU serves the CPU, opening them all yields the kernel's error.
    if selected.is_empty() {
        event.encodings.iter().map(|encoding| (encoding, cpu)).collect()
    } else {
        selected
    }
}

/// AMD's driver refuses a CPU of another socket with `ENODEV`, and Arm's drivers with `EINVAL`.
fn is_cpu_in_socket_list(encoding: &Encoding, cpu: i32) -> bool {
    let attr = Attr { pmu: encoding.pmu, config: encoding.config, disabled: true, ..Attr::default() };
    !matches!(probe_event(&attr, Target { pid: -1, cpu }), Err(Errno::NODEV | Errno::INVAL))
}
