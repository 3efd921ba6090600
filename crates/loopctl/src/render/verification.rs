//! The verdict on a change, for a terminal and for a pull request.

use camino::Utf8Path;
use superloop_core::internal::markdown::{self, literal};
use superloop_core::internal::{headline, printable};
use superloop_runner::{GateVerdict, VerifyReport};

use super::{BAD, BOLD, DIM, GOOD, WAITING, commands, concerns, pinning};
use crate::hints;

fn title(verdict: GateVerdict) -> &'static str {
    match verdict {
        GateVerdict::Proven => "Proven",
        GateVerdict::Holds => "Holds",
        GateVerdict::NotProven => "Not proven",
        GateVerdict::NeedsHuman => "Needs a human",
    }
}

/// The lists under the verdict, each with its heading. The first failure is the verdict's own reason.
fn sections(report: &VerifyReport) -> Vec<(&'static str, Vec<&String>)> {
    let mut sections = vec![
        ("Also failed", report.failures.iter().skip(1).collect()),
        (
            "Established",
            report.established.iter().filter(|fact| report.pinning.iter().all(|it| it.summary != **fact)).collect(),
        ),
        ("Not checked", Vec::from_iter(&report.not_checked)),
    ];
    sections.retain(|(_, items)| !items.is_empty());
    sections
}

fn subject(report: &VerifyReport) -> String {
    let change = match &report.commit {
        Some(commit) => format!("Commit {commit:.12}"),
        None => format!("Uncommitted work (tree {:.12})", report.tree),
    };
    format!("{change}, compared with {:.12}", report.base)
}

pub(crate) fn verification(report: &VerifyReport, cwd: &Utf8Path) -> String {
    let style = match report.outcome {
        GateVerdict::Proven | GateVerdict::Holds => GOOD,
        GateVerdict::NotProven => BAD,
        GateVerdict::NeedsHuman => WAITING,
    };
    let mut lines = vec![format!("{style}{}{style:#}: {}", title(report.outcome), headline(&report.reason, 1000))];
    lines.extend(printable(report.output.as_deref().unwrap_or_default()).lines().map(|line| format!("  | {line}")));
    lines.extend(concerns::text(&report.concerns));
    lines.extend(report.pinning.iter().flat_map(pinning::text));
    for (heading, items) in sections(report) {
        lines.push(format!("{BOLD}{heading}{BOLD:#}"));
        lines.extend(items.iter().map(|item| format!("  {}", headline(item, 800))));
    }
    lines.push(format!("{DIM}{}. Logs: {}{DIM:#}", subject(report), report.logs));
    lines.extend(commands(hints::after_verify(report), cwd));
    lines.join("\n") + "\n"
}

pub(crate) fn verification_markdown(report: &VerifyReport) -> String {
    let mut lines = vec![format!("## {}\n\n{}: {}.", title(report.outcome), subject(report), literal(&report.reason))];
    if let Some(output) = &report.output {
        // Unlike a fence, an indented block cannot be ended by its own text.
        lines.push(String::new());
        lines.extend(printable(output).lines().map(|line| format!("    {line}")));
    }
    lines.extend(markdown::concerns(&report.concerns));
    lines.extend(report.pinning.iter().flat_map(markdown::pinning));
    for (heading, items) in sections(report) {
        lines.push(format!("\n### {heading}\n"));
        lines.extend(items.iter().map(|item| format!("- {}", literal(item))));
    }
    if report.outcome == GateVerdict::NeedsHuman {
        lines.push(format!("\nTo accept the concerns, verify again with `--accept-risk {:.12}`.", report.tree));
    }
    lines.join("\n") + "\n"
}
