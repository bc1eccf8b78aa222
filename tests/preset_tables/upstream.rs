//! PAPI 7.2's definitions of the presets.

use std::collections::BTreeMap;

use crate::reference::{build_forced_command, capture_stdout, get_papi_prefix};
use crate::sum::{self, Sum};

pub struct Definition {
    kind: String,
    postfix: String,
    events: Vec<String>,
}

impl Definition {
    fn new(kind: &str, postfix: &str, events: &[&str]) -> Self {
        // These two belong to Intel's architectural PMU, which is inactive while another PMU is forced.
        let to_core_pmu_name = |&name| match name {
            "LLC_REFERENCES" => "LONGEST_LAT_CACHE:0x4f",
            "LLC_MISSES" => "LONGEST_LAT_CACHE:0x41",
            _ => name,
        };
        let events = events.iter().map(to_core_pmu_name).map(str::to_owned).collect();
        Self { kind: kind.to_owned(), postfix: postfix.to_owned(), events }
    }

    pub fn iter_events(&self) -> impl Iterator<Item = &str> {
        self.events.iter().map(String::as_str)
    }

    pub fn to_sum(&self) -> Sum<'_> {
        let operator = match self.kind.as_str() {
            "NOT_DERIVED" | "DERIVED_ADD" => "+",
            "DERIVED_SUB" => "-",
            "DERIVED_POSTFIX" => {
                let tokens = self.postfix.split('|').filter(|token| !token.is_empty());
                return sum::evaluate_postfix(tokens.map(|token| match token.strip_prefix('N') {
                    Some(index) => &self.events[index.parse::<usize>().unwrap()],
                    None => token,
                }));
            }
            kind => panic!("unexpected kind {kind}"),
        };
        let rest = self.iter_events().skip(1).flat_map(|event| [event, operator]);
        sum::evaluate_postfix(self.iter_events().take(1).chain(rest))
    }
}

/// The output of `papi_decode -a` for `pmu`, by preset. The tool omits presets whose events are unknown
/// under a forced PMU, so those come from PAPI's installed table.
pub fn read_definitions(pmu: &str) -> BTreeMap<String, Definition> {
    let mut definitions = read_installed_table(pmu);
    let output =
        capture_stdout(build_forced_command(pmu, get_papi_prefix().join("bin/papi_decode")).arg("-a"));
    let mut decoded_count = 0;
    for line in output.lines().filter(|line| line.starts_with("PAPI_")) {
        // The fields are name,kind,postfix,"short","long",note,event,... and all free text is quoted.
        let unquoted: String = line.split('"').step_by(2).collect();
        let fields: Vec<&str> = unquoted.split(',').collect();
        // The tool prints the first preset even if it has no events.
        if fields.len() > 6 {
            definitions.insert(fields[0].to_owned(), Definition::new(fields[1], fields[2], &fields[6..]));
            decoded_count += 1;
        }
    }
    // libpfm provides the events of a Cortex core only if sysfs has that PMU.
    let is_cortex = pmu.starts_with("arm_ac");
    assert!(is_cortex || 2 * decoded_count > definitions.len(), "{pmu}: {output}");
    assert!(!definitions.is_empty(), "PAPI has no presets for {pmu}");
    definitions
}

fn read_installed_table(pmu: &str) -> BTreeMap<String, Definition> {
    let path = get_papi_prefix().join("share/papi/papi_events.csv");
    let text = std::fs::read_to_string(path).expect("PAPI's table is installed");
    let mut definitions = BTreeMap::new();
    let (mut is_in_header, mut is_active) = (false, false);
    for line in text.lines() {
        let fields: Vec<&str> = line.split(',').map(str::trim).take_while(|&field| field != "NOTE").collect();
        match fields[..] {
            ["CPU", name, ..] => (is_active, is_in_header) = (is_in_header && is_active || name == pmu, true),
            ["PRESET", name, kind, ref rest @ ..] => {
                is_in_header = false;
                // No `CPU` line separates the GPU presets from the preceding section.
                if is_active && !name.starts_with("PAPI_CUDA_") {
                    let (postfix, events) = rest.split_at(usize::from(kind == "DERIVED_POSTFIX"));
                    definitions.insert(name.to_owned(), Definition::new(kind, &postfix.concat(), events));
                }
            }
            _ => {}
        }
    }
    definitions
}
