//! A plan as one screen, with all that approving it would allow.

use superloop_core::PlanReport;
use superloop_core::internal::{Estimate, SHORT_DIGEST, printable};
use superloop_protocol::{OutlinePart, PlannerReply};

use super::{BOLD, DIM, WAITING, attempts, duration};

const WIDTH: usize = 80;
const MARGIN: usize = 12;

pub(crate) fn plan(plan: &PlanReport, estimate: Option<Estimate>) -> String {
    let PlannerReply { outline, questions, assumptions, risks, advice, .. } = &plan.proposed;
    let bullets = |items: &[String]| items.iter().flat_map(|item| wrapped("- ", item)).collect::<Vec<_>>();
    let review =
        if plan.reviewed { "An evaluator judges the work, and can veto it." } else { "None: the checks decide." };
    let sections = [
        ("Goal", wrapped("", &outline.goal)),
        ("Flow", outline.flow.iter().map(|name| exact(name.as_str())).collect()),
        ("Parts", outline.parts.iter().flat_map(part).collect()),
        ("Setup", outline.setup.iter().flat_map(|script| command("", script)).collect()),
        ("Checks", outline.verify.iter().flat_map(|script| command("", script)).collect()),
        (
            "Hidden",
            (plan.hidden_checks > 0).then(|| format!("{} of your checks", plan.hidden_checks)).into_iter().collect(),
        ),
        ("Criteria", bullets(&outline.criteria)),
        ("Not goals", bullets(&outline.non_goals)),
        ("Decisions", bullets(&outline.decisions)),
        ("Guidance", bullets(&plan.guidance)),
        ("Read first", wrapped("", &outline.context.join(", "))),
        ("Assumes", bullets(assumptions)),
        ("Risks", bullets(risks)),
        ("Copies", outline.copy.iter().map(|glob| exact(glob)).collect()),
        ("May edit", outline.safeguards.allow_edit.iter().map(|glob| exact(glob)).collect()),
        ("May fail", outline.safeguards.known_failures.iter().map(|glob| exact(glob)).collect()),
        ("Protected", wrapped("", &format!("The tests' configuration and scripts, {}", plan.protected.join(", ")))),
        ("Worker", wrapped("", &plan.workers.join(", "))),
        ("Review", wrapped("", review)),
        ("Limits", wrapped("", &limits(plan))),
        (
            "Estimate",
            wrapped("", &estimate.map_or("None: no loop of this project was proven at a known cost.".into(), cost)),
        ),
        (
            "Questions",
            questions.iter().zip(1..).flat_map(|(text, number)| wrapped(&format!("{number}. "), text)).collect(),
        ),
        ("Warning", advice.iter().flat_map(|advice| wrapped("", &advice.to_string())).collect()),
    ];
    let mut screen =
        format!("{BOLD}Plan, revision {}{BOLD:#} {DIM}digest{DIM:#} {:.SHORT_DIGEST$}\n", plan.revision, plan.sha256);
    for (title, lines) in sections {
        let style = if matches!(title, "Questions" | "Warning") { WAITING } else { BOLD };
        for (line, title) in lines.iter().zip([title].into_iter().chain(std::iter::repeat(""))) {
            screen += &format!("{style}{title:MARGIN$}{style:#}{line}\n");
        }
    }
    screen
}

fn part(part: &OutlinePart) -> Vec<String> {
    let after: Vec<_> = part.after.iter().map(|id| id.as_str()).collect();
    let after = if after.is_empty() { String::new() } else { format!(" (after {})", after.join(", ")) };
    let role = part.role.as_ref().map(|role| format!(", by the {role}")).unwrap_or_default();
    let mut lines = wrapped("- ", &format!("{}{after}{role}: {}", part.id, part.objective));
    lines.extend(part.skills.iter().flatten().map(|name| format!("  skill: {}", exact(name))));
    lines.extend(part.verify.iter().flat_map(|script| command("  ", script)));
    lines.extend(part.criteria.iter().flat_map(|criterion| wrapped("  must: ", criterion)));
    lines.extend(part.artifacts.iter().map(|path| format!("  makes: {}", exact(path))));
    lines
}

fn limits(PlanReport { attempts: each, limits, .. }: &PlanReport) -> String {
    let stated = [
        Some(format!("{} for each Part", attempts(*each))),
        Some(limits.max_usd.map_or("no money limit".into(), |usd| format!("${usd}"))),
        limits.max_tokens.map(|tokens| format!("{tokens} tokens")),
        Some(limits.max_time_ms.map_or("no time limit".into(), duration)),
    ];
    stated.into_iter().flatten().collect::<Vec<_>>().join(", ")
}

fn cost(Estimate { least_usd, most_usd, loops, .. }: Estimate) -> String {
    match loops {
        1 => format!("${most_usd:.2}, by what a Part cost in one earlier loop"),
        _ => format!("${least_usd:.2} to ${most_usd:.2}, by what a Part cost in {loops} earlier loops"),
    }
}

/// Renders a command in full and unwrapped, because it is exactly what will run.
pub(super) fn command(indent: &str, script: &str) -> Vec<String> {
    let prompts = ["$"].into_iter().chain(std::iter::repeat(">"));
    script.split('\n').zip(prompts).map(|(line, prompt)| format!("{indent}{prompt} {}", exact(line))).collect()
}

/// Escapes every character that could hide or reorder others.
pub(super) fn exact(text: &str) -> String {
    let spell = |c: char| if matches!(c, '\\' | '"' | '\'') { c.to_string() } else { c.escape_debug().to_string() };
    text.chars().map(spell).collect()
}

pub(super) fn wrapped(marker: &str, text: &str) -> Vec<String> {
    let mut lines: Vec<String> = Vec::new();
    for word in printable(text).split_whitespace() {
        match lines.last_mut() {
            Some(line) if MARGIN + line.chars().count() + 1 + word.chars().count() <= WIDTH => line.extend([" ", word]),
            Some(_) => lines.push(format!("{}{word}", " ".repeat(marker.len()))),
            None => lines.push(format!("{marker}{word}")),
        }
    }
    lines
}
