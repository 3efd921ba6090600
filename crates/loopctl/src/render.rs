//! Reports as text. Whatever a user, agent or check wrote passes through `headline` or `printable`.

mod amendment;
mod annotations;
mod concerns;
mod graph;
pub(crate) mod listing;
mod pinning;
mod plan;
mod readiness;
mod study;
mod verification;

use anstyle::{AnsiColor, Style};
use camino::Utf8Path;
use superloop_core::internal::{RECEIPT, counted, describe_check, headline, is_good_news, named, printable};
use superloop_core::{BaseMoved, ImpactReport, Intervention, ItemReport, ReviewReport};
use superloop_protocol::{Applied, CheckResult, Opinion, StopCause};
use superloop_runner::{AuditReport, Finding, Outcome, Report};

pub(crate) use self::amendment::amendment;
pub(crate) use self::annotations::{sarif, workflow_commands};
pub(crate) use self::concerns::concern_lines;
pub(crate) use self::graph::mermaid;
pub(crate) use self::plan::plan;
pub(crate) use self::readiness::readiness;
pub(crate) use self::study::{bill, question, study};
pub(crate) use self::verification::{verification, verification_markdown};
use crate::hints::{self, Hint};

pub(crate) const HUMAN_DECIDES: &str =
    "A human decides: `loopctl approval create` and `loopctl evolve --approval`, or `loopctl experiment reject`";

pub(crate) const BOLD: Style = Style::new().bold();
pub(crate) const DIM: Style = Style::new().dimmed();
pub(crate) const GOOD: Style = AnsiColor::Green.on_default().bold();
pub(crate) const BAD: Style = AnsiColor::Red.on_default().bold();
pub(crate) const WAITING: Style = AnsiColor::Yellow.on_default().bold();

pub(crate) fn json(value: &impl serde::Serialize) -> String {
    format!("{:#}\n", superloop_protocol::to_value(value))
}

pub(crate) fn mark(passed: bool) -> String {
    if passed { format!("{GOOD}✓{GOOD:#}") } else { format!("{BAD}✗{BAD:#}") }
}

pub(crate) fn result(check: &CheckResult) -> String {
    format!("{} {}", is_good_news(check).map_or("·".into(), mark), describe_check(check))
}

pub(crate) fn audit(report: &AuditReport) -> String {
    let finding = |finding: &Finding| {
        format!("{} {}\n", mark(!finding.is_fault), printable(&finding.text).replace('\n', "\n    | "))
    };
    let gaps = report.not_checked.iter().map(|gap| format!("Not checked: {}\n", headline(gap, 600)));
    let verdict = if report.ok {
        format!("{GOOD}The receipt holds{GOOD:#}\n")
    } else {
        format!("{BAD}The audit failed{BAD:#}\n")
    };
    report.findings.iter().map(finding).chain(gaps).chain([verdict]).collect()
}

pub(crate) fn duration(millis: u64) -> String {
    match millis / 1000 {
        0..60 => format!("{:.1}s", millis as f64 / 1000.0),
        seconds @ 60..3600 => format!("{}m {}s", seconds / 60, seconds % 60),
        seconds => format!("{}h {}m", seconds / 3600, seconds / 60 % 60),
    }
}

/// What happened, and what to type next.
pub(crate) fn summary(report: &Report, cwd: &Utf8Path) -> String {
    let (style, verdict) = match report.outcome {
        Outcome::Proven => (GOOD, "Proven"),
        Outcome::Idle => (GOOD, "Idle"),
        Outcome::NotProven => (BAD, "Not proven"),
        Outcome::NeedsHuman => (WAITING, "Needs a human"),
        Outcome::Interrupted => (WAITING, "Interrupted"),
        Outcome::Running => (BOLD, "Running"),
        _ => (BAD, "Error"),
    };
    let open = report.concerns.iter().filter(|concern| concern.is_open()).count() as u64;
    let reason = if open > 0 && report.cause == Some(StopCause::NeedsAcceptance) {
        format!("{} to decide", counted(open, "concern"))
    } else {
        headline(&report.reason, 1000)
    };
    let mut lines = vec![format!("{style}{verdict}{style:#}: {reason} {DIM}({}){DIM:#}", effort(report))];
    lines.extend(concerns::text(&report.concerns));
    lines.extend(report.pinning.iter().flat_map(pinning::text));
    lines.splice(..0, report.case.iter().map(|case| format!("{}\n", printable(case))));
    lines.extend(report.assurance.not_checked.iter().map(|gap| format!("Not checked: {gap}")));
    lines.extend(
        report.notify_error.iter().map(|error| format!("{WAITING}warning:{WAITING:#} {}", headline(error, 600))),
    );
    lines.extend(report.denied.iter().map(|call| format!("Denied to an agent: {}", headline(call, 200))));
    match (&report.branch, report.outcome) {
        _ if report.is_only_an_answer() => {}
        (Some(_), _) if report.cause == Some(StopCause::BranchMoved) => {}
        (Some(branch), _) => lines.push(format!("The work is on the branch {BOLD}{branch}{BOLD:#}.")),
        (None, Outcome::Proven) => {
            let applied = report.applied.clone().unwrap_or_default();
            let differences = differences(&applied, true);
            lines.push(format!(
                "The {} in the folder.",
                if differences.is_some() { "work is" } else { "proven files are" }
            ));
            lines.extend(changed_files(&applied));
            lines.extend(differences);
        }
        _ => {}
    }
    lines.extend(report.base_moved.iter().map(base_moved));
    lines.extend(commands(hints::after_run(report), cwd));
    lines.join("\n") + "\n"
}

pub(crate) fn base_moved(BaseMoved { branch, commits, .. }: &BaseMoved) -> String {
    let commits = counted(*commits, "commit");
    format!(
        "{WAITING}The base has moved{WAITING:#}: {} has gained {commits} that the proof does not cover.",
        headline(branch, 200)
    )
}

/// Each command on a line, with its purpose as a comment.
pub(crate) fn commands(hints: Vec<Hint>, cwd: &Utf8Path) -> Vec<String> {
    let place = if cwd == "." { String::new() } else { format!(" --cwd {}", hints::quote(cwd.as_str())) };
    let row = |(command, why): Hint| [format!("loopctl {command}{place}"), format!("{DIM}# {why}{DIM:#}")];
    columns(hints.into_iter().map(row).collect())
}

/// The summary, under the Parts and the evidence.
pub(crate) fn details(report: &Report, directory: &Utf8Path, cwd: &Utf8Path) -> String {
    let mut lines = vec![format!("{BOLD}{}{BOLD:#}: {}", report.name, headline(&report.goal, 400))];
    let mut section = |title: &str, rows: Vec<String>| {
        if !rows.is_empty() {
            lines.push(format!("\n{BOLD}{title}{BOLD:#}"));
            lines.extend(rows);
        }
    };
    section("Parts", graph::text(&report.parts));
    let item = |item: &ItemReport| {
        [item.outcome.to_string(), item.name.to_string(), headline(&item.id, 40), headline(&item.reason, 120)]
    };
    section("Items and their loops", columns(report.items.iter().flatten().map(item).collect()));
    let observed = report.assurance.observed.iter().map(|check| {
        format!("  {} on tree {:.12}\n    {DIM}{}{DIM:#}", result(check), check.tree, directory.join(&check.log))
    });
    section("Observed", observed.collect());
    if let Some(ImpactReport { level, reasons, findings, .. }) = &report.impact {
        section(&format!("Impact: {level}"), reasons.iter().chain(findings).map(|line| format!("  {line}")).collect());
    }
    section("Established", report.assurance.established.iter().map(|fact| format!("  {fact}")).collect());
    let receipt = report.signer.iter().map(|key| format!("  {}, signed by the key {key:.12}", directory.join(RECEIPT)));
    section("Receipt", receipt.collect());
    section("Reviewed", report.assurance.reviews.iter().flat_map(review).collect());
    section("Claimed by workers", report.assurance.claimed.iter().map(|claim| format!("  {claim}")).collect());
    let done = |Intervention { at, actor, action, signer, .. }: &Intervention| {
        let signed = signer.as_ref().map(|signer| format!(" (signed by {})", headline(signer, 80))).unwrap_or_default();
        format!("  {at} {}{signed} {action}", headline(actor, 80))
    };
    section("Done by humans", report.interventions.iter().map(done).collect());
    format!("{}\n\n{}", lines.join("\n"), summary(report, cwd))
}

fn review(review: &ReviewReport) -> Vec<String> {
    let subject = review.part.as_ref().map_or("the Goal".into(), |part| format!("Part {part}"));
    let critique = review.critique.as_ref().map(|text| format!(": {}", headline(text, 400))).unwrap_or_default();
    let (passed, evaluator) = (review.verdict == Opinion::Pass, headline(&review.evaluator, 80));
    let evaluator = review.role.as_ref().map_or(evaluator.clone(), |role| format!("{evaluator} as {role}"));
    let criteria = review.criteria.iter().map(|criterion| {
        let passed = criterion.verdict == superloop_protocol::PassOrFail::Pass;
        format!("    {} {}: {}", mark(passed), headline(&criterion.id, 40), headline(&criterion.summary, 200))
    });
    let changes = review.required_changes.iter().map(|change| format!("    It asks: {}", headline(change, 200)));
    [format!("  {} {subject}, by {evaluator}{critique}", mark(passed))]
        .into_iter()
        .chain(criteria)
        .chain(changes)
        .collect()
}

pub(crate) fn applied(applied: &Applied, is_proven: bool) -> String {
    let mut lines = changed_files(applied);
    let heading = match (lines.is_empty(), applied.includes_base) {
        (true, _) => "There is nothing to apply: the working tree has all of the work.",
        (false, true) => "Applied to the working tree, with the changes that the work builds on:",
        (false, false) => "Applied to the working tree:",
    };
    lines.insert(0, heading.into());
    lines.extend(differences(applied, is_proven));
    lines.join("\n") + "\n"
}

/// Deletions come first, since they are what a user must not miss.
fn changed_files(applied: &Applied) -> Vec<String> {
    let lists = [("deleted", &applied.deleted), ("changed", &applied.changed), ("added", &applied.added)];
    let files = lists.into_iter().flat_map(|(verb, paths)| paths.iter().map(move |path| (verb, path)));
    files.map(|(verb, path)| format!("  {verb:7}  {}", headline(path, 200))).collect()
}

fn differences(applied: &Applied, is_proven: bool) -> Option<String> {
    let tree = if is_proven { "the proven tree" } else { "the loop's tree" };
    (!applied.differing.is_empty()).then(|| {
        let files = named(&applied.differing);
        format!("{WAITING}Your files are not {tree}{WAITING:#}: they differ from it in {files}, by your own changes. Run the checks again.")
    })
}

pub(crate) fn effort(report: &Report) -> String {
    let cost = report.cost_usd.map_or_else(|| "cost unknown".into(), |usd| format!("${usd:.2}"));
    let span = if report.items.is_some() { "in all rounds, " } else { "" };
    format!("{span}{}, {}, {cost}", attempts(report.iterations), duration(report.elapsed_ms))
}

fn attempts(count: u64) -> String {
    format!("{count} attempt{}", if count == 1 { "" } else { "s" })
}

/// Indented lines whose cells are aligned.
fn columns<const N: usize>(rows: Vec<[String; N]>) -> Vec<String> {
    let width = |cell: &String| cell.chars().count();
    let widths: [usize; N] = std::array::from_fn(|i| rows.iter().map(|row| width(&row[i])).max().unwrap_or(0));
    let padded = |(cell, wanted): (&String, usize)| format!("  {cell}{}", " ".repeat(wanted - width(cell)));
    rows.iter().map(|row| row.iter().zip(widths).map(padded).collect::<String>().trim_end().to_owned()).collect()
}
