//! Plans for modeled PMUs, and for the host.

use papi::ErrorKind;
use papi::internal::catalog::{self, Event};
use papi::internal::components::Settings;
use papi::internal::events::cpu_table;
use papi::internal::events::described::DescribedPmu;
use papi::internal::planner::{self, Counter, MAX_PLAN_EVENTS, Plan};

fn list_pass_events(plan: &Plan) -> Vec<Vec<usize>> {
    plan.passes.iter().map(|pass| pass.events.clone()).collect()
}

/// Also checks that each event is in one pass, and that no pass uses a counter twice.
fn build_plan(pmu: &str, names: &[&str]) -> Plan {
    let plan = planner::plan_for_pmu(pmu, names).unwrap();
    let mut indices = list_pass_events(&plan).concat();
    indices.sort_unstable();
    assert!(indices.into_iter().eq(0..names.len()));
    for pass in &plan.passes {
        let counters: Vec<Counter> = pass.terms.iter().filter_map(|term| term.1).collect();
        assert!(counters.iter().enumerate().all(|(index, counter)| !counters[..index].contains(counter)));
    }
    plan
}

/// Also checks that the plan is proven minimal.
fn count_passes(pmu: &str, names: &[&str]) -> usize {
    let plan = build_plan(pmu, names);
    assert!(
        plan.is_proven_minimal(),
        "{pmu}: {} passes, lower bound {}: {names:?}",
        plan.passes.len(),
        plan.lower_bound
    );
    plan.passes.len()
}

#[test]
fn uses_fixed_counters_and_shares_terms() {
    let names =
        ["PAPI_DP_OPS", "PAPI_TOT_CYC", "papi_vec_dp", "instructions", "PAPI_REF_CYC", "r3c", "task-clock"];
    let plan = build_plan("SKX", &names);
    assert_eq!(list_pass_events(&plan), [[0, 1, 2, 3, 4, 5, 6]]);
    let terms = &plan.passes[0].terms;
    let get_counter = |prefix: &str| terms.iter().find(|term| term.0.starts_with(prefix)).unwrap().1;
    assert_eq!(terms.len(), 8);
    assert_eq!(get_counter("INST_RETIRED"), Some(Counter::Fixed(0)));
    assert_eq!(get_counter("CPU_CLK"), Some(Counter::Fixed(1)));
    assert_eq!(get_counter("task-clock"), None);
    assert_eq!(count_passes("skx", &["PAPI_DP_OPS", "PAPI_SP_OPS", "PAPI_BR_INS"]), 3);
    assert_eq!(count_passes("icx", &["PAPI_DP_OPS", "PAPI_SP_OPS"]), 1);
    assert_eq!(count_passes("skx", &["PAPI_DP_OPS", "instructions:u", "instructions:k"]), 2);
    assert_eq!(count_passes("skx", &[]), 0);
}

#[test]
fn selects_formulas_per_pass() {
    let flops = ["PAPI_FP_OPS", "PAPI_DP_OPS", "PAPI_SP_OPS"];
    for pmu in ["spr", "icx", "adl_glc"] {
        assert_eq!(count_passes(pmu, &[&flops[..], &["PAPI_FP_INS"]].concat()), 1, "{pmu}");
    }
    assert_eq!(
        count_passes("icx", &[&flops[..], &["PAPI_VEC_DP", "PAPI_VEC_SP", "PAPI_VEC_INS"]].concat()),
        1
    );
    // Without a conflict, a preset keeps its primary formula.
    assert_eq!(build_plan("spr", &flops[..1]).passes[0].terms.len(), 5);
    // The flop presets need seven counters, and the others nine.
    let others = ["BR_INS", "BR_CN", "BR_TKN", "BR_NTK", "BR_MSP", "L3_TCA", "L3_TCM", "L1_DCM", "L1_ICM"];
    let others = others.map(|name| format!("PAPI_{name}"));
    assert_eq!(count_passes("icx", &[&flops[..], &others.each_ref().map(String::as_str)].concat()), 2);
}

#[test]
fn assigns_counter_pairs_to_amd_flop_events() {
    let table = cpu_table::parse_table("zen3");
    let list_names = |is_paired| -> Vec<_> {
        table.events.iter().filter(|event| event.paired == is_paired).map(|event| event.name).collect()
    };
    let (pmu, paired, unpaired) = (table.pmus[0], list_names(true), list_names(false));
    assert_eq!(count_passes(pmu, &[&unpaired[..2], &paired[..2]].concat()), 1);
    assert_eq!(count_passes(pmu, &[&unpaired[..3], &paired[..2]].concat()), 2);
    assert_eq!(build_plan(pmu, &paired[..1]).passes[0].terms[0].1, Some(Counter::Pair(0)));
    assert_eq!(Counter::Pair(0).to_string(), "counters 0 and 1");
}

#[test]
fn limits_intel_off_core_events_to_two_per_pass() {
    let table = cpu_table::parse_table("skx");
    let names: Vec<_> =
        table.events.iter().filter(|event| event.config1 != 0).map(|event| event.name).collect();
    assert_eq!((count_passes("skx", &names[..2]), count_passes("skx", &names[..3])), (1, 2));
}

#[test]
fn plans_presets_of_every_table_optimally() {
    for table in cpu_table::list_table_names().map(cpu_table::parse_table) {
        let names: Vec<_> = table.presets.iter().map(|preset| preset.name).collect();
        for chunk in names.chunks(20) {
            assert!(count_passes(table.pmus[0], chunk) > 0);
        }
        // A proof over every combination of formulas can exceed the budget of the search.
        let plan = build_plan(table.pmus[0], &names);
        let has_alternatives = table.presets.iter().any(|preset| !preset.alternatives.is_empty());
        assert!(plan.passes.len() <= plan.lower_bound + usize::from(has_alternatives), "{}", table.pmus[0]);
    }
}

#[test]
fn assigns_dedicated_counters_on_cray_x2() {
    let pmu = DescribedPmu::from_name("crayx2").unwrap();
    let names: Vec<&str> = pmu.events.iter().map(|event| event.name.as_str()).collect();
    assert_eq!(count_passes("crayx2", &names), 4);
    assert_eq!(count_passes("crayx2", &["AMOS@0", "AMOS@15", "PAPI_TOT_CYC", "CYCLES", "REQUESTS"]), 1);
    assert_eq!(count_passes("crayx2", &["AMOS@0", "MM0_ANY_BANK_BUSY@1"]), 2);
    let counter = build_plan("crayx2", &["amos@2"]).passes[0].terms[0].1.unwrap();
    assert_eq!(counter.to_string(), "memory chip 2 counter 16 (register 120)");
}

#[test]
fn reports_the_unknown_event_as_subject() {
    for (pmu, name) in [("skx", "NO_SUCH"), ("crayx2", "PAPI_DP_OPS"), ("crayx2", "AMOS@16")] {
        let error = planner::plan_for_pmu(pmu, &["PAPI_TOT_CYC", name]).unwrap_err();
        assert_eq!(
            (error.get_kind(), error.get_subjects()),
            (ErrorKind::EventNotFound, &[name.to_owned()][..])
        );
    }
}

#[test]
fn lists_valid_names_in_hints() {
    let error = planner::plan_for_pmu("z80", &[]).unwrap_err();
    assert_eq!(error.get_kind(), ErrorKind::InvalidArgument);
    assert!(error.get_hints()[0].to_string().contains("crayx2"), "{error}");
    let error = planner::plan_for_pmu("crayx2", &["AMOS@16"]).unwrap_err();
    assert!(error.get_hints()[0].to_string().contains("AMOS@0 to AMOS@15"), "{error}");
}

#[test]
fn rejects_more_than_max_plan_events() {
    let error = planner::plan_for_pmu("skx", &["cycles"; MAX_PLAN_EVENTS + 1]).unwrap_err();
    assert_eq!(error.get_kind(), ErrorKind::LimitExceeded);
}

#[test]
fn plans_software_events_in_one_pass_on_host() {
    let find_event =
        |name: &str| Event::from_code(catalog::find_event_code(name.as_bytes()).unwrap()).unwrap();
    let events = ["faults", "task-clock", "perf::PAGE-FAULTS", "minor-faults"].map(find_event);
    let plan = planner::plan_for_host(&events, &Settings::for_current_thread()).unwrap();
    assert_eq!((list_pass_events(&plan), plan.passes[0].terms.len()), (vec![vec![0, 1, 2, 3]], 3));
    assert!(plan.is_proven_minimal());
}
