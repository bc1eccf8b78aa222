//! Plans groups for fixture machines. No test opens an event or reads sysfs.

use perf_event_open_sys::bindings::*;
use rustix::thread::CpuSet;

use super::*;
use crate::components::ComponentId;
use crate::error::ErrorKind;
use crate::events::core_types::CoreType;

const TID: i32 = 1234;
const ATOM_PMU: u32 = 10;
const UNCORE_PMU: u32 = 20;

const TASK_CLOCK: u64 = PERF_COUNT_SW_TASK_CLOCK as u64;
const PAGE_FAULTS: u64 = PERF_COUNT_SW_PAGE_FAULTS as u64;
const MINOR_FAULTS: u64 = PERF_COUNT_SW_PAGE_FAULTS_MIN as u64;
const CONTEXT_SWITCHES: u64 = PERF_COUNT_SW_CONTEXT_SWITCHES as u64;
const CYCLES: u64 = 0x3c;
const INSTRUCTIONS: u64 = 0xc0;
const BRANCHES: u64 = 0xc4;

type Event = &'static NativeEvent;

#[derive(Default)]
struct FixtureHost {
    core_types: Vec<CoreType>,
    affinity: Vec<usize>,
    has_slots: bool,
}

impl Host for FixtureHost {
    fn get_core_types(&self) -> &[CoreType] {
        &self.core_types
    }

    fn has_slots(&self, pmu_type: u32) -> bool {
        self.has_slots && pmu_type == PERF_TYPE_RAW
    }

    fn get_affinity(&self, _: Target) -> Result<CpuSet> {
        let mut cpus = CpuSet::new();
        self.affinity.iter().for_each(|&cpu| cpus.set(cpu));
        Ok(cpus)
    }
}

impl FixtureHost {
    /// CPUs 0 and 1 have core type 0, and CPUs 2 and 3 have core type 1.
    fn new_hybrid(affinity: &[usize]) -> FixtureHost {
        let core_types = vec![
            CoreType { name: "cpu_core".into(), pmu: PERF_TYPE_RAW, cpus: vec![0, 1] },
            CoreType { name: "cpu_atom".into(), pmu: ATOM_PMU, cpus: vec![2, 3] },
        ];
        FixtureHost { core_types, affinity: affinity.to_vec(), has_slots: false }
    }

    /// Plans one request for each element of `terms`.
    fn plan_requests(&self, terms: &[&[Event]], settings: &Settings) -> Result<Plan> {
        let requests: Vec<_> = terms.iter().map(|terms| Request { terms, period: 0 }).collect();
        let task = if settings.target == CountTarget::AllTasks { -1 } else { TID };
        plan_groups(self, &requests, settings, &[task])
    }

    /// Plans one request for each of `events`.
    fn plan_events(&self, events: &[Event], settings: &Settings) -> Result<Plan> {
        self.plan_requests(&events.chunks(1).collect::<Vec<_>>(), settings)
    }
}

fn plan_events(events: &[Event], settings: &Settings) -> Plan {
    FixtureHost::default().plan_events(events, settings).unwrap()
}

fn create_event(perf_event: PerfEvent) -> Event {
    let description = spec::describe_fixture(perf_event);
    Box::leak(Box::new(NativeEvent {
        code: 0,
        name: "fixture".into(),
        component: ComponentId::CPU,
        description,
    }))
}

fn create_software_event(config: u64) -> Event {
    create_event(PerfEvent::new(vec![Encoding::new(PERF_TYPE_SOFTWARE, config)]))
}

fn create_core_event(config: u64) -> Event {
    create_event(PerfEvent::new(vec![Encoding::new(PERF_TYPE_RAW, config)]))
}

fn create_qualified_event(pmu: u32, config: u64, qualifier: &str) -> Event {
    let mut perf_event = PerfEvent::new(vec![Encoding::new(pmu, config)]);
    perf_event.apply_qualifiers([qualifier].into_iter()).unwrap();
    create_event(perf_event)
}

fn encode_uncore_event(config: u64) -> PerfEvent {
    PerfEvent::new(vec![Encoding { unit: Unit::Other(UNCORE_PMU), ..Encoding::new(UNCORE_PMU, config) }])
}

fn encode_hybrid_event(config: u64, core_types: &[usize]) -> PerfEvent {
    let encode = |&core_type: &usize| Encoding {
        unit: Unit::CoreType(core_type),
        ..Encoding::new([PERF_TYPE_RAW, ATOM_PMU][core_type], config)
    };
    PerfEvent::new(core_types.iter().map(encode).collect())
}

fn create_hybrid_event(config: u64, core_types: &[usize]) -> Event {
    create_event(encode_hybrid_event(config, core_types))
}

fn create_settings() -> Settings {
    Settings::for_current_thread()
}

fn create_multiplex_settings() -> Settings {
    Settings { multiplex: true, ..create_settings() }
}

fn create_system_settings(cpus: &[u32]) -> Settings {
    Settings { target: CountTarget::AllTasks, cpus: cpus.to_vec(), ..create_settings() }
}

fn map_groups<T>(plan: &Plan, get_property: impl Fn(&GroupPlan) -> T) -> Vec<T> {
    plan.groups.iter().map(get_property).collect()
}

fn map_members<T>(plan: &Plan, get_property: impl Fn(&MemberPlan) -> T) -> Vec<Vec<T>> {
    map_groups(plan, |group| group.members.iter().map(&get_property).collect())
}

fn get_configs(plan: &Plan) -> Vec<Vec<u64>> {
    map_members(plan, |member| member.attr.config[0])
}

fn get_term_indices(plan: &Plan) -> Vec<Vec<usize>> {
    plan.value_indices.iter().map(|indices| indices.terms.to_vec()).collect()
}

fn get_error_kind(result: Result<Plan>) -> Option<ErrorKind> {
    result.err().map(|error| error.get_kind())
}

#[test]
fn groups_core_and_software_events_under_pinned_hardware_leader() {
    let events = [create_software_event(PAGE_FAULTS), create_core_event(CYCLES), create_core_event(BRANCHES)];
    let plan = plan_events(&events, &create_settings());
    assert_eq!(get_configs(&plan), [[CYCLES, BRANCHES, PAGE_FAULTS]]);
    assert_eq!(map_members(&plan, |member| member.value_index), [[1, 2, 0]]);
    assert_eq!(map_members(&plan, |member| member.attr.pinned), [[true, false, false]]);
    assert_eq!(map_members(&plan, |member| member.attr.disabled), [[true, false, false]]);
    assert_eq!(plan.groups[0].target, Target { pid: TID, cpu: -1 });
}

#[test]
fn makes_clock_the_unpinned_leader_of_software_group() {
    let events = [PAGE_FAULTS, CONTEXT_SWITCHES, TASK_CLOCK].map(create_software_event);
    let plan = plan_events(&events, &create_settings());
    assert_eq!(get_configs(&plan), [[TASK_CLOCK, PAGE_FAULTS, CONTEXT_SWITCHES]]);
    assert!(!plan.groups[0].members[0].attr.pinned);
}

#[test]
fn separates_other_pmus_and_clears_their_exclusions() {
    let [first, second] = [1, 2].map(|config| create_event(encode_uncore_event(config)));
    let plan = plan_events(&[first, create_core_event(CYCLES), second], &create_settings());
    assert_eq!(get_configs(&plan), [vec![1, 2], vec![CYCLES]]);
    assert_eq!(map_members(&plan, |member| member.attr.exclude_kernel), [vec![false, false], vec![true]]);
}

#[test]
fn shares_one_counter_between_equal_terms() {
    let [cycles, instructions, cycles_alias] = [CYCLES, INSTRUCTIONS, CYCLES].map(create_core_event);
    let kernel_cycles = create_qualified_event(PERF_TYPE_RAW, CYCLES, "k");
    let terms: [&[Event]; 3] = [&[cycles], &[instructions, cycles_alias], &[kernel_cycles]];
    let plan = FixtureHost::default().plan_requests(&terms, &create_settings()).unwrap();
    assert_eq!(get_configs(&plan), [[CYCLES, INSTRUCTIONS, CYCLES]]);
    assert_eq!(get_term_indices(&plan), [vec![0], vec![1, 0], vec![2]]);
    assert_eq!(plan.value_count, 3);
}

#[test]
fn limits_counter_count_to_max_events() {
    let events: Vec<Event> = (1..=MAX_EVENTS as u64 + 1).map(create_core_event).collect();
    let try_plan = |events| get_error_kind(FixtureHost::default().plan_events(events, &create_settings()));
    assert_eq!(try_plan(&events[1..]), None);
    assert_eq!(try_plan(&events), Some(ErrorKind::LimitExceeded));
}

#[test]
fn selects_fast_read_methods_only_for_uninherited_owner_thread() {
    use ReadMethod::*;
    let mut events = vec![create_core_event(CYCLES)];
    events.extend([TASK_CLOCK, CONTEXT_SWITCHES, PAGE_FAULTS].map(create_software_event));
    let get_methods = |settings| map_members(&plan_events(&events, &settings), |member| member.read_method);
    assert_eq!(get_methods(create_settings()), [[Rdpmc, CachedClock, CachedCount, Syscall]]);
    for settings in [
        Settings { inherit: true, ..create_settings() },
        Settings { target: CountTarget::Task(TID), ..create_settings() },
        Settings { cpus: vec![0], ..create_settings() },
    ] {
        assert_eq!(get_methods(settings), [[Syscall; 4]]);
    }
}

#[test]
fn omits_group_format_for_first_syscall_member_and_inherited_groups() {
    let events = [TASK_CLOCK, PAGE_FAULTS, MINOR_FAULTS].map(create_software_event);
    let get_formats =
        |settings| map_members(&plan_events(&events, &settings), |member| member.attr.read_group);
    assert_eq!(get_formats(create_settings()), [[true, false, true]]);
    assert_eq!(get_formats(Settings { inherit: true, ..create_settings() }), [[false; 3]]);
}

#[test]
fn counts_scheduler_events_in_kernel_mode() {
    let plan = plan_events(&[PAGE_FAULTS, CONTEXT_SWITCHES].map(create_software_event), &create_settings());
    assert_eq!(map_members(&plan, |member| member.attr.exclude_kernel), [[true, false]]);

    let user_switches = create_qualified_event(PERF_TYPE_SOFTWARE, CONTEXT_SWITCHES, "u");
    let result = FixtureHost::default().plan_events(&[user_switches], &create_settings());
    assert_eq!(get_error_kind(result), Some(ErrorKind::InvalidDomain));
}

#[test]
fn samples_first_term_and_maps_ring_buffer_of_leader() {
    let [cycles, instructions, branches] = [CYCLES, INSTRUCTIONS, BRANCHES].map(create_core_event);
    let requests =
        [Request { terms: &[cycles], period: 0 }, Request { terms: &[instructions, branches], period: 1000 }];
    let plan = plan_groups(&FixtureHost::default(), &requests, &create_settings(), &[TID]).unwrap();
    assert_eq!(map_members(&plan, |member| member.attr.period), [[0, 1000, 0]]);
    assert_eq!(map_members(&plan, |member| member.overflow_request), [[None, Some(1), None]]);
    assert_eq!(map_members(&plan, |member| member.has_ring_buffer), [[true, true, false]]);
}

#[test]
fn repeats_groups_for_each_cpu_and_thread() {
    let cycles = create_core_event(CYCLES);
    let plan = plan_events(&[cycles], &create_system_settings(&[3, 5]));
    assert_eq!(map_groups(&plan, |group| (group.target.pid, group.target.cpu)), [(-1, 3), (-1, 5)]);

    let settings = Settings { target: CountTarget::Process, ..create_settings() };
    let requests = [Request { terms: &[cycles], period: 0 }];
    let plan = plan_groups(&FixtureHost::default(), &requests, &settings, &[7, 8]).unwrap();
    assert_eq!(map_groups(&plan, |group| group.target.pid), [7, 8]);
    assert_eq!(
        map_members(&plan, |member| (member.value_index, member.attr.inherit_thread)),
        [[(0, true)]; 2]
    );
}

#[test]
fn opens_uncore_event_on_each_cpu_of_its_cpumask() {
    let event = create_event(PerfEvent { cpumasks: vec![vec![0, 16]], ..encode_uncore_event(1) });
    let plan = plan_events(&[event], &create_system_settings(&[]));
    assert_eq!(map_groups(&plan, |group| group.target.cpu), [0, 16]);
    assert_eq!(plan.value_count, 1);
}

#[test]
fn multiplexes_each_hardware_request_as_one_unpinned_group() {
    let [cycles, instructions] = [CYCLES, INSTRUCTIONS].map(create_core_event);
    let terms: [&[Event]; 3] = [&[cycles], &[instructions, cycles], &[create_software_event(PAGE_FAULTS)]];
    let plan = FixtureHost::default().plan_requests(&terms, &create_multiplex_settings()).unwrap();
    assert_eq!(get_configs(&plan), [vec![CYCLES], vec![INSTRUCTIONS, CYCLES], vec![PAGE_FAULTS]]);
    assert_eq!(map_groups(&plan, |group| group.times_index), [Some(0), Some(3), None]);
    assert_eq!(get_term_indices(&plan), [vec![2], vec![5, 6], vec![7]]);
    assert_eq!(map_groups(&plan, |group| group.members[0].attr.read_times), [true, true, false]);
    assert_eq!(map_groups(&plan, |group| group.members[0].attr.pinned), [false; 3]);
}

#[test]
fn keeps_one_timed_group_when_counting_from_exec() {
    let settings = Settings { from_exec: true, target: CountTarget::Task(TID), ..create_settings() };
    let plan = plan_events(&[CYCLES, INSTRUCTIONS].map(create_core_event), &settings);
    assert_eq!(get_configs(&plan), [[CYCLES, INSTRUCTIONS]]);
    let leader = plan.groups[0].members[0].attr;
    assert_eq!((leader.enable_on_exec, leader.read_times, leader.pinned), (true, true, false));
}

#[test]
fn rejects_requests_that_cannot_be_scaled_or_split_by_cpu() {
    let cycles = create_core_event(CYCLES);
    let cycles_on_cpu = create_qualified_event(PERF_TYPE_RAW, CYCLES, "cpu=1");
    let cases: [(&[Event], Settings); 4] = [
        (&[cycles], Settings { cpus: vec![0], ..create_multiplex_settings() }),
        (&[cycles_on_cpu], create_multiplex_settings()),
        (&[cycles, create_event(encode_uncore_event(1))], create_multiplex_settings()),
        (&[cycles_on_cpu], create_system_settings(&[0, 1])),
    ];
    for (index, (terms, settings)) in cases.iter().enumerate() {
        let result = FixtureHost::default().plan_requests(&[terms], settings);
        assert_eq!(get_error_kind(result), Some(ErrorKind::InvalidCombination), "case {index}");
    }
}

#[test]
fn splits_hybrid_event_by_core_type_and_sums_into_one_value() {
    let events = [create_hybrid_event(CYCLES, &[0, 1]), create_software_event(PAGE_FAULTS)];
    let plan = FixtureHost::new_hybrid(&[0, 1, 2, 3]).plan_events(&events, &create_settings()).unwrap();
    assert_eq!(
        map_members(&plan, |member| (member.attr.pmu, member.value_index)),
        [[(PERF_TYPE_RAW, 0)], [(ATOM_PMU, 0)], [(PERF_TYPE_SOFTWARE, 1)]]
    );
    assert_eq!(plan.excluded_core_types, []);
}

#[test]
fn adds_time_enabled_of_one_core_type_when_multiplexed() {
    let events = [create_hybrid_event(CYCLES, &[0, 1])];
    let plan = FixtureHost::new_hybrid(&[0, 2]).plan_events(&events, &create_multiplex_settings()).unwrap();
    assert_eq!(map_groups(&plan, |group| group.times_index), [Some(0); 2]);
    assert_eq!(map_groups(&plan, |group| group.adds_time_enabled), [true, false]);
    assert_eq!(map_members(&plan, |member| member.read_method), [[ReadMethod::Syscall]; 2]);
}

#[test]
fn opens_only_the_core_type_of_each_cpu() {
    let host = FixtureHost::new_hybrid(&[]);
    let settings = create_system_settings(&[1, 2]);
    let plan = host.plan_events(&[create_hybrid_event(CYCLES, &[0, 1])], &settings).unwrap();
    assert_eq!(map_members(&plan, |member| member.attr.pmu), [[PERF_TYPE_RAW], [ATOM_PMU]]);

    let result = host.plan_events(&[create_hybrid_event(CYCLES, &[0])], &settings);
    assert_eq!(get_error_kind(result), Some(ErrorKind::EventNotFound));
}

#[test]
fn requires_affinity_for_confined_or_multiplexed_event_of_one_core_type() {
    let event = create_hybrid_event(CYCLES, &[0]);
    let confined_event = create_event(PerfEvent { is_confined: true, ..encode_hybrid_event(CYCLES, &[0]) });
    let (pinned_host, unpinned_host) = (FixtureHost::new_hybrid(&[0, 1]), FixtureHost::new_hybrid(&[1, 2]));
    for (event, settings) in [(confined_event, create_settings()), (event, create_multiplex_settings())] {
        let plan = pinned_host.plan_events(&[event], &settings).unwrap();
        assert_eq!(plan.excluded_core_types, [(1, Target { pid: TID, cpu: -1 })]);
        let result = unpinned_host.plan_events(&[event], &settings);
        assert_eq!(get_error_kind(result), Some(ErrorKind::EventNotFound));
    }
    assert_eq!(unpinned_host.plan_events(&[event], &create_settings()).unwrap().excluded_core_types, []);
}

/// Only x86 has top-down encodings.
#[cfg(target_arch = "x86_64")]
mod topdown {
    use super::*;

    const SLOTS: u64 = 0x400;
    const RETIRING: u64 = 0x8000;
    const BACKEND_BOUND: u64 = 0x8300;

    fn plan_with_slots(events: &[Event], settings: &Settings) -> Result<Plan> {
        FixtureHost { has_slots: true, ..FixtureHost::default() }.plan_events(events, settings)
    }

    #[test]
    fn moves_slots_first_and_reads_metrics_by_syscall() {
        use ReadMethod::*;
        let events = [RETIRING, CYCLES, SLOTS].map(create_core_event);
        let plan = plan_with_slots(&events, &create_settings()).unwrap();
        assert_eq!(get_configs(&plan), [[SLOTS, RETIRING, CYCLES]]);
        assert_eq!(map_members(&plan, |member| member.read_method), [[Syscall, Syscall, Rdpmc]]);
        assert_eq!(plan.value_count, 3);
    }

    #[test]
    fn adds_missing_slots_only_if_pmu_has_it() {
        let events = [create_core_event(RETIRING)];
        let plan = plan_with_slots(&events, &create_settings()).unwrap();
        assert_eq!(get_configs(&plan), [[SLOTS, RETIRING]]);
        assert_eq!(map_members(&plan, |member| member.value_index), [[1, 0]]);
        assert_eq!(get_configs(&plan_events(&events, &create_settings())), [[RETIRING]]);
    }

    #[test]
    fn multiplexes_all_metrics_in_one_group() {
        let events = [RETIRING, CYCLES, BACKEND_BOUND].map(create_core_event);
        let plan = plan_with_slots(&events, &create_multiplex_settings()).unwrap();
        assert_eq!(get_configs(&plan), [vec![SLOTS, RETIRING, BACKEND_BOUND], vec![CYCLES]]);
    }

    #[test]
    fn rejects_metrics_in_different_domains() {
        let events = [create_core_event(RETIRING), create_qualified_event(PERF_TYPE_RAW, BACKEND_BOUND, "k")];
        assert_eq!(get_error_kind(plan_with_slots(&events, &create_settings())), Some(ErrorKind::Conflict));
    }
}
