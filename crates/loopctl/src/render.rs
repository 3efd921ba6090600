//! Reports as text. Whatever a user, agent or check wrote passes through `headline` or `printable`.

mod amendment;
mod graph;
mod plan;
mod readiness;
mod study;

use anstyle::{AnsiColor, Style};
use camino::Utf8Path;
use superloop_core::internal::{RECEIPT, SHORT_DIGEST, describe_check, headline, is_good_news, named, printable};
use superloop_core::{ImpactReport, Intervention, ItemReport, ReviewReport, VetoReport};
use superloop_protocol::{Applied, CheckResult, Opinion, StopCause};
use superloop_runner::{AuditReport, Finding, Outcome, Report};

pub(crate) use self::amendment::amendment;
pub(crate) use self::graph::mermaid;
pub(crate) use self::plan::plan;
pub(crate) use self::readiness::{markdown, readiness};
pub(crate) use self::study::{bill, question, study};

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
    let mut lines =
        vec![format!("{style}{verdict}{style:#}: {} {DIM}({}){DIM:#}", headline(&report.reason, 1000), effort(report))];
    lines.splice(..0, report.case.iter().map(|case| format!("{}\n", printable(case))));
    lines.extend(report.assurance.not_checked.iter().map(|gap| format!("Not checked: {gap}")));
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
    let place = if cwd == "." {
        String::new()
    } else {
        format!(" --cwd {}", shlex::try_quote(cwd.as_str()).unwrap_or_default())
    };
    let overrule = |veto: &VetoReport| {
        (
            format!("run --resume {} --accept-risk {:.SHORT_DIGEST$}", report.name, veto.tree),
            "overrule the evaluator's veto",
        )
    };
    let overrule = report.vetoes.iter().filter(|_| report.outcome != Outcome::Running).map(overrule);
    let next = next_commands(report)
        .into_iter()
        .chain(overrule)
        .map(|(command, why)| (format!("loopctl {command}{place}"), why));
    lines.extend(columns(next.map(|(command, why)| [command, format!("{DIM}# {why}{DIM:#}")]).collect()));
    lines.join("\n") + "\n"
}

fn next_commands(report: &Report) -> Vec<(String, &'static str)> {
    let name = &report.name;
    let on_loop = |command: &str, why| (format!("{command} {name}"), why);
    let resume = |flags: &str, why| (format!("run --resume {name}{flags}"), why);
    let (diff, logs) = (on_loop("diff", "read the work"), on_loop("logs", "read what agents and checks printed"));
    if let Some(plan) = report.waiting_plan() {
        let approve = resume(&format!(" --approve {:.SHORT_DIGEST$}", plan.sha256), "approve it");
        let revise = plan.revisable.then(|| resume(" --revise \"...\"", "answer, or ask for changes"));
        return [approve].into_iter().chain(revise).chain([resume(" --reject", "reject it")]).collect();
    }
    if report.items.is_some() {
        let next = if report.outcome == Outcome::Running {
            on_loop("cancel", "stop it")
        } else {
            resume("", "do another round now")
        };
        return vec![on_loop("show", "list its items, and their loops"), next];
    }
    if let Some(impact) = report.impact.as_ref().filter(|_| report.cause == Some(StopCause::NeedsAcceptance)) {
        let accept = resume(&format!(" --accept-risk {:.SHORT_DIGEST$}", impact.tree), "accept the risk");
        return vec![on_loop("show", "read the impact review"), diff, accept, resume("", "send the work back instead")];
    }
    let guide = |why| (format!("guide {name} \"...\""), why);
    match (report.outcome, report.cause) {
        _ if report.is_only_an_answer() => vec![logs, on_loop("audit", "check the receipt")],
        (Outcome::Proven, _) if report.branch.is_some() => {
            vec![diff, on_loop("apply", "bring it into the working tree"), on_loop("audit", "check the receipt")]
        }
        (Outcome::Proven, _) => vec![diff],
        (Outcome::Running, _) => vec![logs, on_loop("cancel", "stop it, keeping its work")],
        (_, Some(StopCause::OutOfMoney)) => vec![diff, resume(" --max-usd X", "go on, with a higher limit")],
        (_, Some(StopCause::OutOfTokens)) => vec![diff, resume(" --max-tokens N", "go on, with a higher limit")],
        (_, Some(StopCause::OutOfTime)) => vec![diff, resume(" --max-time DURATION", "go on, with a higher limit")],
        (_, Some(StopCause::OutOfAttempts)) if report.iterations == 0 => vec![logs, resume("", "try again")],
        (_, Some(StopCause::OutOfAttempts)) => vec![logs, diff, resume("", "try again from here")],
        (_, Some(StopCause::NoProgress)) => vec![logs, diff, guide("give a hint"), resume("", "try again from here")],
        (_, Some(StopCause::Inconclusive)) => vec![
            diff,
            (format!("apply {name} --unproven"), "take it as it is"),
            resume("", "have a worker add a test that tells"),
        ],
        (_, Some(StopCause::Blocked)) => vec![guide("give your answer"), resume("", "go on")],
        (_, Some(StopCause::BranchMoved)) => {
            vec![
                on_loop("diff", "read the proven work"),
                on_loop("apply", "bring the proven work into the working tree"),
            ]
        }
        (_, Some(StopCause::Rejected)) => Vec::new(),
        (Outcome::Error, _) | (_, Some(StopCause::NoVerdict)) => vec![logs, resume("", "go on, once that is mended")],
        _ => vec![resume("", "go on")],
    }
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
    section("Items and their loops, as each was left", columns(report.items.iter().flatten().map(item).collect()));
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
