//! Comma-separated lists of event names.

/// Splits `list` at its commas, except those inside `pmu/term=1,term=2/`.
pub fn split_event_list(list: &str) -> Vec<&str> {
    let (mut names, mut start) = (Vec::new(), 0);
    for (offset, _) in list.match_indices(',') {
        let name = &list[start..offset];
        let is_unterminated = name.matches('/').count() == 1 && list[offset..].contains('/');
        if !is_unterminated || name.contains(":::") {
            names.push(name);
            start = offset + 1;
        }
    }
    names.into_iter().chain([&list[start..]]).map(str::trim).filter(|name| !name.is_empty()).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn keeps_commas_between_slashes() {
        let names = super::split_event_list(" a, cpu/event=1,umask=2/u ,,lmsensors:::a/b,msr/tsc/,b\r");
        assert_eq!(names, ["a", "cpu/event=1,umask=2/u", "lmsensors:::a/b", "msr/tsc/", "b"]);
    }
}
