//! Concerns, for a terminal.

use superloop_core::internal::{concern_details, concern_sections, headline};
use superloop_runner::Concern;

use super::{BAD, BOLD, DIM, GOOD};

/// The message, and under it the place and both versions.
pub(crate) fn concern_lines(concern: &Concern) -> Vec<String> {
    let styled = |line: String| {
        let style = match line.get(..2) {
            Some("- ") => BAD,
            Some("+ ") => GOOD,
            _ => DIM,
        };
        format!("    {style}{line}{style:#}")
    };
    let mut lines = vec![format!("  {}", headline(&concern.message, 800))];
    lines.extend(concern_details(concern).into_iter().map(styled));
    lines
}

pub(super) fn text(concerns: &[Concern]) -> Vec<String> {
    let mut lines = Vec::new();
    for (heading, concerns) in concern_sections(concerns) {
        lines.push(format!("{BOLD}{heading}{BOLD:#}"));
        lines.extend(concerns.into_iter().flat_map(concern_lines));
    }
    lines
}
