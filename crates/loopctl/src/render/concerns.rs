//! Concerns, for a terminal and for a pull request.

use superloop_core::internal::{concern_details, headline};
use superloop_runner::Concern;

use super::{BAD, BOLD, DIM, GOOD, literal};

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
    for (heading, concerns) in sections(concerns) {
        lines.push(format!("{BOLD}{heading}{BOLD:#}"));
        lines.extend(concerns.into_iter().flat_map(concern_lines));
    }
    lines
}

pub(super) fn markdown(concerns: &[Concern]) -> Vec<String> {
    let mut lines = Vec::new();
    for (heading, concerns) in sections(concerns) {
        lines.push(format!("\n### {heading}"));
        for concern in concerns {
            lines.push(format!("\n- {}\n", literal(&concern.message)));
            // Unlike a fence, an indented block cannot be ended by its own text.
            lines.extend(concern_details(concern).iter().map(|line| format!("      {line}")));
        }
    }
    lines
}

fn sections(concerns: &[Concern]) -> impl Iterator<Item = (&'static str, Vec<&Concern>)> {
    let (open, accepted): (Vec<_>, Vec<_>) = concerns.iter().partition(|concern| concern.is_open());
    [("Concerns", open), ("Accepted concerns", accepted)].into_iter().filter(|(_, concerns)| !concerns.is_empty())
}
