//! A study's questions and its result.

use superloop_core::internal::{SHORT_DIGEST, headline, printable};
use superloop_core::optimize::*;
use superloop_protocol::{Bill, ExperimentOutcome, Role, TaskCard};

use super::plan::{command, wrapped};
use super::{BAD, BOLD, DIM, GOOD, HUMAN_DECIDES, WAITING};

pub(crate) fn question(question: &ConfirmationRequest, directory: &str) -> String {
    let ConfirmationRequest { matter, players, calls, estimated_usd, max_usd, max_stage_usd, .. } = question;
    let mut lines = match matter {
        ConfirmationSubject::Card(card) => {
            [vec![format!("{BOLD}The task card{BOLD:#} {DIM}in {}{DIM:#}", printable(directory))], card_of(card)]
                .concat()
        }
        ConfirmationSubject::Evaluation { design, cases, commands } => {
            let mut lines = vec![format!("{BOLD}The evaluation{BOLD:#} {DIM}in {}{DIM:#}", printable(directory))];
            for (stage, cases) in cases.iter().filter(|(_, cases)| !cases.is_empty()) {
                lines.push(heading(if *stage == Stage::Search { "Train cases" } else { "Select cases" }));
                lines.extend(cases.iter().map(|case| format!("  - {}", headline(case, 96))));
            }
            [lines, rules(design), commands_of(commands)].concat()
        }
    };
    lines.push(heading("Agents and cost"));
    let job = |role| {
        if role == Role::Planner {
            "proposes"
        } else if role == Role::Worker {
            "answers"
        } else {
            "judges"
        }
    };
    lines.extend(
        players.iter().map(|(role, agent_config)| format!("  {}: {}", job(*role), headline(agent_config, 200))),
    );
    let each = Vec::from_iter(calls.iter().map(|(stage, calls)| format!("{stage} {calls}"))).join(", ");
    let cost = estimated_usd.map_or("at a cost that is not known yet".into(), |usd| format!("for about ${usd:.2}"));
    lines.push(match calls.values().sum::<usize>() {
        0 => "  No call is made before the next question".into(),
        all => format!("  Calls: up to {all} ({each}), {cost}"),
    });
    let cap = |usd: &Option<f64>| usd.map_or("none".into(), |usd| format!("${usd:.2}"));
    lines.push(format!("  Caps: {} in all, {} for each stage", cap(max_usd), cap(max_stage_usd)));
    lines.extend(question.overrun().map(|overrun| format!("  {WAITING}{overrun}{WAITING:#}")));
    lines.join("\n") + "\n"
}

fn heading(title: &str) -> String {
    format!("\n{BOLD}{title}{BOLD:#}")
}

fn card_of(card: &TaskCard) -> Vec<String> {
    let lists = [
        ("Red lines", &card.red_lines),
        ("Success", &card.success),
        ("Protected behaviour", &card.protected),
        ("Scenarios", &card.scenarios),
        ("References", &card.references),
    ];
    let lists = lists.into_iter().filter(|(_, items)| !items.is_empty());
    let lists = lists.flat_map(|(title, items)| {
        [heading(title)].into_iter().chain(items.iter().flat_map(|item| wrapped("  - ", item)))
    });
    let facts = card.facts().into_iter().flat_map(|fact| wrapped("  ", &fact));
    facts.chain(lists).chain(commands_of(&card.verify)).collect()
}

fn commands_of(commands: &[String]) -> Vec<String> {
    let title = (!commands.is_empty()).then(|| heading("Commands that will run"));
    title.into_iter().chain(commands.iter().flat_map(|script| command("  ", script))).collect()
}

fn rules(design: &Design) -> Vec<String> {
    let Design { select, sealed, margin, floor, tries, .. } = design;
    let mut lines = vec![
        heading("Rules"),
        format!("  A challenger must lead by {margin} of 100, with p at most {:.4} on try {tries}", design.alpha()),
    ];
    if *sealed > 0 {
        lines.push(format!("  Its mean for each of the five dimensions must be at least {floor}"));
        lines.push(format!("  A winner is audited once, on sealed cases: {sealed}, not shown"));
    }
    let fewest = design.fewest_cases();
    lines.extend(
        (*select < fewest)
            .then(|| format!("  {WAITING}No challenger can win with fewer than {fewest} select cases{WAITING:#}")),
    );
    lines
}

pub(crate) fn bill(Bill { calls, usd, unpriced, .. }: Bill) -> String {
    let cost = match unpriced {
        0 => format!("${usd:.2}"),
        _ if unpriced >= calls => "cost unknown".into(),
        _ => format!("at least ${usd:.2}"),
    };
    format!("{calls} call{}, {cost}", if calls == 1 { "" } else { "s" })
}

pub(crate) fn study(StudyReport { outcome, reason, spent, question, conclusion, .. }: &StudyReport) -> String {
    let (style, title, next) = match outcome {
        StudyOutcome::Champion => (GOOD, "A champion", None),
        StudyOutcome::KeptOriginal => (BOLD, "Kept the original", None),
        StudyOutcome::NeedsHuman => (WAITING, "Needs you", Some("Then run this again".to_owned())),
        StudyOutcome::OutOfMoney => (BAD, "Stopped", Some("To continue, raise --max-usd or --max-stage-usd".into())),
        _ => (BAD, "Stopped", Some("To continue, run this again".into())),
    };
    let confirm = question
        .as_ref()
        .map(|it| format!("To confirm it, run this again with --approve {:.SHORT_DIGEST$}", it.sha256));
    let mut lines = Vec::from_iter((spent.total().calls > 0).then(|| bill(spent.total())));
    if let Some(Conclusion { results, page, skill, experiment, .. }) = conclusion {
        lines.extend(results.control.iter().map(|control| format!("Control, a one-shot rewrite: {control}")));
        lines.push(format!("Report: {page}"));
        lines.extend(skill.iter().map(|path| format!("To adopt it, copy {path} over the original")));
        match experiment {
            Some(Filing::Filed { file, outcome }) => {
                lines.push(format!("Experiment {outcome}: {file}"));
                lines.extend((*outcome == ExperimentOutcome::PendingReview).then(|| HUMAN_DECIDES.to_owned()));
            }
            Some(Filing::Unfiled { reason }) => lines.push(format!("No experiment was filed: {reason}")),
            None => {}
        }
    }
    let lines: String =
        lines.into_iter().chain(confirm.or(next)).map(|line| format!("  {}\n", headline(&line, usize::MAX))).collect();
    format!("{style}{title}{style:#}: {}\n{lines}", headline(reason, usize::MAX))
}
