//! Intel's top-down metrics. From Ice Lake on they are fractions of the `slots` counter, and the
//! kernel counts them only in a group whose leader is `slots`.

use super::group_plan::{GroupPlan, MemberPlan};
use super::host::Host;
use crate::error::{Result, ensure};
use crate::events::perf_event::Encoding;
use crate::sys::perf::Attr;

/// Event 0 with unit mask 4.
const SLOTS_CONFIG: u64 = 0x400;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Role {
    Slots,
    Metric,
}

pub fn is_slots_or_metric(host: &impl Host, encoding: &Encoding) -> bool {
    classify_event(host, encoding.pmu, encoding.config[0]).is_some()
}

fn classify_event(host: &impl Host, pmu_type: u32, config: u64) -> Option<Role> {
    // On a PMU without `slots`, such as Zen 1's, these configs are ordinary events.
    if !Encoding::new(pmu_type, config).is_topdown() || !host.has_slots(pmu_type) {
        return None;
    }
    match config {
        SLOTS_CONFIG => Some(Role::Slots),
        0x8000..=0x8700 => Some(Role::Metric),
        _ => None,
    }
}

/// Makes `slots` the leader if `group` has a metric. If the group lacks `slots`, it is added, and counts
/// into the raw value whose index `allocate_value` returns.
pub fn move_slots_first(
    host: &impl Host,
    group: &mut GroupPlan,
    allocate_value: impl FnOnce() -> usize,
) -> Result {
    let has_role = |member: &MemberPlan, role| {
        classify_event(host, member.attr.pmu, member.attr.config[0]) == Some(role)
    };
    let Some(metric) = group.members.iter().find(|member| has_role(member, Role::Metric)).cloned() else {
        return Ok(());
    };
    let slots = match group.members.iter().position(|member| has_role(member, Role::Slots)) {
        Some(index) => group.members.remove(index),
        None => {
            let attr = Attr { config: [SLOTS_CONFIG, 0, 0], period: 0, precise_level: 0, ..metric.attr };
            MemberPlan { attr, value_index: allocate_value(), overflow_request: None, ..metric }
        }
    };
    let get_domain =
        |attr: &Attr| (attr.exclude_user, attr.exclude_kernel, attr.exclude_guest, attr.exclude_host);
    for metric in group.members.iter().filter(|member| has_role(member, Role::Metric)) {
        ensure!(
            get_domain(&metric.attr) == get_domain(&slots.attr),
            Conflict,
            "{} shares one counter with {}, so both must count in the same domain",
            metric.event.name,
            slots.event.name,
            hint = "give them the same qualifiers"
        );
    }
    group.members.insert(0, slots);
    Ok(())
}
