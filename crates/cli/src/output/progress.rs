//! A progress line on standard error. It is drawn only on a terminal, and is erased when dropped.

use indicatif::{ProgressBar, ProgressStyle};

/// `template` is in indicatif's syntax. No thread redraws the line, so it does not disturb timings.
pub fn show_progress(template: &str, step_count: usize) -> ProgressBar {
    let style = ProgressStyle::with_template(template).expect("the template is a valid constant");
    ProgressBar::new(step_count as u64).with_style(style)
}

/// Shows `label` while `operation` runs.
pub fn with_progress<T>(label: &str, operation: impl FnOnce() -> T) -> T {
    let progress = show_progress("{msg}...", 1);
    progress.set_message(label.to_owned());
    operation()
}
