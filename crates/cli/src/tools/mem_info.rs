//! `papi_mem_info`

use std::ffi::c_int;
use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::Result;
use papi::internal::abi::*;
use papi::internal::machine::info;

use super::banner;
use crate::output::{Cell, Format, Output, Table};

/// PAPI's associativity value for a fully associative cache or TLB.
const FULLY_ASSOCIATIVE: c_int = i16::MAX as c_int;

fn get_type_name(kind: c_int) -> &'static str {
    match kind & 0xf {
        PAPI_MH_TYPE_INST => "Instruction",
        PAPI_MH_TYPE_DATA => "Data",
        PAPI_MH_TYPE_VECTOR => "Vector",
        PAPI_MH_TYPE_TRACE => "Trace",
        _ => "Unified",
    }
}

fn write_associativity(output: &mut Output, ways: c_int) -> io::Result<()> {
    let text = match ways {
        0 => return writeln!(output),
        1 => "Direct Mapped".into(),
        FULLY_ASSOCIATIVE => "Full".into(),
        _ => ways.to_string(),
    };
    writeln!(output, "  Associativity:     {text:>6}\n")
}

pub fn run_mem_info(output: &mut Output) -> Result<ExitCode> {
    let hierarchy = &info::get_hardware().mem_hierarchy;
    let levels = || (1..=hierarchy.levels).zip(&hierarchy.level);
    let tlbs = levels().flat_map(|(level, level_info)| level_info.tlb.map(|tlb| (level, tlb)));
    let tlbs = tlbs.filter(|(_, tlb)| tlb.r#type != PAPI_MH_TYPE_EMPTY);
    let caches = levels().flat_map(|(level, level_info)| level_info.cache.map(|cache| (level, cache)));
    let caches = caches.filter(|(_, cache)| cache.r#type != PAPI_MH_TYPE_EMPTY);

    if output.format != Format::Table {
        let mut table = Table::new(["part", "level", "holds", "entries", "entry_bytes", "ways"]);
        let mut push_row = |part: &str, level: c_int, kind, entries: c_int, bytes: c_int, ways: c_int| {
            let numbers = [entries, bytes, if ways == FULLY_ASSOCIATIVE { entries } else { ways }];
            let cells = numbers.map(|number| Cell::from((number > 0).then_some(number)));
            table.push_row([part.into(), level.into(), get_type_name(kind).into()].into_iter().chain(cells));
        };
        tlbs.for_each(|(level, entry)| {
            push_row("TLB", level, entry.r#type, entry.num_entries, entry.page_size, entry.associativity)
        });
        caches.for_each(|(level, entry)| {
            push_row("Cache", level, entry.r#type, entry.num_lines, entry.line_size, entry.associativity)
        });
        output.write_table(&table)?;
        return Ok(ExitCode::SUCCESS);
    }

    writeln!(output, "The TLBs and caches of this machine.")?;
    banner::write_rule(output, 72)?;
    writeln!(
        output,
        "TLB Information.\n  A TLB that serves pages of several sizes\n  is listed once for each.\n"
    )?;
    for (level, tlb) in tlbs {
        writeln!(output, "L{level} {} TLB:", get_type_name(tlb.r#type))?;
        if tlb.page_size > 0 {
            writeln!(output, "  Page Size:         {:>6} KB", tlb.page_size >> 10)?;
        }
        writeln!(output, "  Number of Entries: {:>6}", tlb.num_entries)?;
        write_associativity(output, tlb.associativity)?;
    }
    writeln!(output, "\nCache Information.\n")?;
    for (level, cache) in caches {
        writeln!(output, "L{level} {} Cache:", get_type_name(cache.r#type))?;
        writeln!(output, "  Total size:        {:>6} KB", cache.size >> 10)?;
        writeln!(output, "  Line size:         {:>6} B", cache.line_size)?;
        writeln!(output, "  Number of Lines:   {:>6}", cache.num_lines)?;
        write_associativity(output, cache.associativity)?;
    }
    Ok(ExitCode::SUCCESS)
}
