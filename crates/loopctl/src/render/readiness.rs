//! Go or no-go, for a terminal and for a pull request.

use superloop_core::internal::{Readiness, Signal, headline};

use super::{BAD, BOLD, GOOD, WAITING, literal};

fn word(signal: Signal) -> &'static str {
    match signal {
        Signal::Go => "go",
        Signal::Caution => "caution",
        Signal::NoGo => "no-go",
    }
}

pub(crate) fn readiness(Readiness { name, goal, go, aspects, not_checked, .. }: &Readiness) -> String {
    let verdict = if *go { format!("{GOOD}Go{GOOD:#}") } else { format!("{BAD}No-go{BAD:#}") };
    let mut lines = vec![format!("{verdict}: {name}, {}\n", headline(goal, 200))];
    for aspect in aspects {
        let style = match aspect.signal {
            Signal::Go => GOOD,
            Signal::Caution => WAITING,
            Signal::NoGo => BAD,
        };
        lines.push(format!("{BOLD}{}{BOLD:#}: {style}{}{style:#}", aspect.name, word(aspect.signal)));
        lines.extend(aspect.reasons.iter().map(|reason| format!("  {}", headline(reason, 800))));
    }
    lines.extend(not_checked.iter().map(|gap| format!("Not checked: {}", headline(gap, 800))));
    lines.join("\n") + "\n"
}

pub(crate) fn markdown(Readiness { goal, go, aspects, concerns, pinning, not_checked, .. }: &Readiness) -> String {
    let mut lines = vec![format!(
        "## {}: {}\n\n| | Signal | Why |\n|---|---|---|",
        if *go { "Go" } else { "No-go" },
        literal(&headline(goal, 200))
    )];
    for aspect in aspects {
        let reasons: Vec<_> = aspect.reasons.iter().map(|reason| literal(reason)).collect();
        lines.push(format!("| {} | {} | {} |", aspect.name, word(aspect.signal), reasons.join("<br>")));
    }
    lines.extend(super::concerns::markdown(concerns));
    lines.extend(pinning.iter().flat_map(super::pinning::markdown));
    lines.extend((!not_checked.is_empty()).then(|| "\n### Not checked\n".into()));
    lines.extend(not_checked.iter().map(|gap| format!("- {}", literal(gap))));
    lines.join("\n") + "\n"
}
