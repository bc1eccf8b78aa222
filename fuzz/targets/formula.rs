//! Any text is rejected, or is a formula whose value survives a postfix round trip and nesting.
#![no_main]

use papi::internal::events::formula::Formula;

const TERM_COUNT: usize = 3;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Some((text, counts)) = input.split_last_chunk::<{ 8 * TERM_COUNT }>() else { return };
    let get_count = |index: usize| i64::from_le_bytes(counts.as_chunks().0[index]);
    let text = String::from_utf8_lossy(text);
    let results = [Formula::parse_infix(&text, TERM_COUNT), Formula::parse_postfix(&text, TERM_COUNT)];
    for formula in results.into_iter().flatten() {
        let expected = formula.evaluate_integer(get_count);
        assert!(formula.evaluate_real(|index| get_count(index) as f64).map_or(true, f64::is_finite));
        // The postfix text can exceed `MAX_LENGTH`.
        if let Ok(reparsed) = Formula::parse_postfix(&formula.to_string(), TERM_COUNT) {
            assert_eq!(reparsed.evaluate_integer(get_count), expected);
        }
        let nested = Formula::new_identity().substitute_terms(TERM_COUNT, |_| formula.clone()).unwrap();
        assert_eq!(nested.evaluate_integer(get_count), expected);
        if let Ok(self_nested) = formula.substitute_terms(TERM_COUNT, |_| formula.clone()) {
            let _ = self_nested.evaluate_integer(get_count);
        }
    }
});
