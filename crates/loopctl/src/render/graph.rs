//! The Parts of a loop as a graph.

use std::collections::HashMap;

use superloop_core::PartReport;
use superloop_core::internal::headline;
use superloop_protocol::{Id, ItemStatus};

use super::{attempts, columns};

fn state(part: &PartReport) -> String {
    if part.is_underway { "underway".into() } else { part.status.to_string() }
}

/// Each Part hangs from the last of those that it comes after, and names the others.
pub(super) fn text(parts: &[PartReport]) -> Vec<String> {
    let mut children = HashMap::<Option<&Id>, Vec<&PartReport>>::new();
    parts.iter().for_each(|part| children.entry(part.after.last()).or_default().push(part));
    let mut rows = Vec::new();
    let mut pending: Vec<_> =
        children.remove(&None).unwrap_or_default().into_iter().rev().map(|part| (part, String::new(), "")).collect();
    while let Some((part, rails, branch)) = pending.pop() {
        let mark = match part.status {
            _ if part.is_underway => '●',
            ItemStatus::Passed => '✓',
            ItemStatus::Open => '○',
            ItemStatus::Failed => '✗',
            _ => '?',
        };
        let others: Vec<_> = part.after.iter().rev().skip(1).rev().map(Id::as_str).collect();
        let others = if others.is_empty() { String::new() } else { format!(" (also after {})", others.join(", ")) };
        rows.push([
            format!("{rails}{branch}{mark} {}", part.id),
            state(part),
            attempts(part.attempts),
            format!("{}{others}", part.title),
        ]);

        // A chain goes straight down, so that a long one stays narrow.
        let rails = rails
            + if branch == "├ " {
                "│ "
            } else if branch == "└ " {
                "  "
            } else {
                ""
            };
        let next = children.remove(&Some(&part.id)).unwrap_or_default();
        let is_chain = next.len() == 1 && !(rails.is_empty() && branch.is_empty());
        let branches = [if is_chain { "" } else { "└ " }].into_iter().chain(std::iter::repeat("├ "));
        pending.extend(next.into_iter().rev().zip(branches).map(|(child, branch)| (child, rails.clone(), branch)));
    }
    columns(rows)
}

pub(crate) fn mermaid(parts: &[PartReport]) -> String {
    // An id such as `end` would be a keyword.
    let node = |id: &Id| format!("p_{}", id.as_str().replace('-', "_"));
    let literal = |text: &str| -> String {
        text.chars()
            .map(|c| if c.is_alphanumeric() || " .,-".contains(c) { c.into() } else { format!("#{};", c as u32) })
            .collect()
    };
    let mut lines = vec!["flowchart TD".to_owned()];
    for part in parts {
        lines.push(format!(
            "    {}[\"{}<br/>{}<br/>{}\"]",
            node(&part.id),
            part.id,
            literal(&headline(&part.title, 48)),
            state(part)
        ));
        lines.extend(part.after.iter().map(|earlier| format!("    {} --> {}", node(earlier), node(&part.id))));
    }
    lines.join("\n") + "\n"
}
