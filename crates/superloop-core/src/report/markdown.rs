//! Reports as Markdown, for a pull request.

use superloop_protocol::Concern;

use super::concern::{concern_details, concern_sections};
use super::readiness::Readiness;
use crate::base::text::headline;
use crate::gate::pinning::Pinning;

/// Go or no-go, with the reasons.
pub fn readiness(Readiness { goal, go, aspects, concerns, pinning, not_checked, .. }: &Readiness) -> String {
    let mut lines = vec![format!(
        "## {}: {}\n\n| | Signal | Why |\n|---|---|---|",
        if *go { "Go" } else { "No-go" },
        literal(&headline(goal, 200))
    )];
    for aspect in aspects {
        let reasons: Vec<_> = aspect.reasons.iter().map(|reason| literal(reason)).collect();
        lines.push(format!("| {} | {} | {} |", aspect.name, aspect.signal.word(), reasons.join("<br>")));
    }
    lines.extend(self::concerns(concerns));
    lines.extend(pinning.iter().flat_map(self::pinning));
    lines.extend((!not_checked.is_empty()).then(|| "\n### Not checked\n".into()));
    lines.extend(not_checked.iter().map(|gap| format!("- {}", literal(gap))));
    lines.join("\n") + "\n"
}

/// The lines of a section for the open concerns, and of one for the accepted.
pub fn concerns(concerns: &[Concern]) -> Vec<String> {
    let mut lines = Vec::new();
    for (heading, concerns) in concern_sections(concerns) {
        lines.push(format!("\n### {heading}"));
        for concern in concerns {
            lines.push(format!("\n- {}\n", literal(&concern.message)));
            // Unlike a fence, an indented block cannot be ended by its own text.
            lines.extend(concern_details(concern).iter().map(|line| format!("      {line}")));
        }
    }
    lines
}

/// The lines of a section on what the tests pin.
pub fn pinning(pinning: &Pinning) -> Vec<String> {
    let gaps = pinning.gaps().into_iter().map(|gap| format!("- {}", literal(&gap)));
    [format!("\n### Pinned by tests\n\n{}.\n", literal(&pinning.summary))].into_iter().chain(gaps).collect()
}

/// Escapes text so that it cannot become markup, a link, a mention or a table cell. A word joiner stops GitHub's
/// autolinking.
pub fn literal(text: &str) -> String {
    let escape = |c: char| match c {
        '@' | '#' => format!("\\{c}\u{2060}"),
        '\\' | '`' | '*' | '_' | '[' | ']' | '<' | '>' | '|' | '&' | '~' | '$' | '!' => format!("\\{c}"),
        _ => c.into(),
    };
    headline(text, 800).chars().map(escape).collect::<String>().replace("://", ":\u{2060}//")
}
