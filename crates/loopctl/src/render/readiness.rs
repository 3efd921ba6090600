//! Go or no-go, for a terminal.

use superloop_core::internal::{Readiness, Signal, headline};

use super::{BAD, BOLD, GOOD, WAITING};

pub(crate) fn readiness(Readiness { name, goal, go, aspects, not_checked, .. }: &Readiness) -> String {
    let verdict = if *go { format!("{GOOD}Go{GOOD:#}") } else { format!("{BAD}No-go{BAD:#}") };
    let mut lines = vec![format!("{verdict}: {name}, {}\n", headline(goal, 200))];
    for aspect in aspects {
        let style = match aspect.signal {
            Signal::Go => GOOD,
            Signal::Caution => WAITING,
            Signal::NoGo => BAD,
        };
        lines.push(format!("{BOLD}{}{BOLD:#}: {style}{}{style:#}", aspect.name, aspect.signal.word()));
        lines.extend(aspect.reasons.iter().map(|reason| format!("  {}", headline(reason, 800))));
    }
    lines.extend(not_checked.iter().map(|gap| format!("Not checked: {}", headline(gap, 800))));
    lines.join("\n") + "\n"
}
