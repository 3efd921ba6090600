//! What to type next, after each way in which a run or a verification can end.

use superloop_core::internal::{SHORT_DIGEST, headline};
use superloop_protocol::StopCause;
use superloop_runner::{GateVerdict, Outcome, Report, VerifyReport};

/// The arguments of a `loopctl` command, and what it is for.
pub(crate) type Hint = (String, &'static str);

/// A longer command would not be read before it is run.
const MAX_FILES: usize = 10;

pub(crate) fn after_run(report: &Report) -> Vec<Hint> {
    let name = &report.name;
    let mut hints = for_outcome(report);
    if report.outcome == Outcome::Running {
        return hints;
    }
    if report.base_moved.is_some() && report.outcome == Outcome::Proven {
        hints.insert(0, rebase(name.as_str()));
    }
    if !report.blocked_edits.is_empty() {
        let flags = report.blocked_edits.iter().take(MAX_FILES).map(|file| format!(" --allow-edit {}", quote(file)));
        hints.push((
            format!("run --resume {name}{}", String::from_iter(flags)),
            "only if you want those changes: permit them",
        ));
    }
    if report.outcome == Outcome::NotProven && report.is_partly_red {
        hints.push((format!("run --resume {name} --known-failure TEST"), "let a test that was red before stay red"));
    }
    for veto in &report.vetoes {
        let command = format!("run --resume {name} --accept-risk {:.SHORT_DIGEST$}", veto.tree);
        hints.push((command, "overrule the evaluator's veto"));
    }
    hints
}

pub(crate) fn after_verify(report: &VerifyReport) -> Vec<Hint> {
    let mut hints =
        Vec::from_iter(report.receipt.iter().map(|it| (format!("audit {}", quote(it)), "check the receipt")));
    if report.outcome == GateVerdict::NeedsHuman {
        let command = format!("verify ... --accept-risk {:.SHORT_DIGEST$}", report.tree);
        hints.push((command, "repeat your command with this to accept them"));
    }
    hints
}

pub(crate) fn rebase(name: &str) -> Hint {
    (format!("rebase {name}"), "replay it there, and prove it again")
}

/// Quotes `text` as one shell word.
pub(crate) fn quote(text: &str) -> String {
    shlex::try_quote(&headline(text, 1000)).unwrap_or_default().into_owned()
}

fn for_outcome(report: &Report) -> Vec<Hint> {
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
    let guide = |why| (format!("guide {name} \"...\""), why);
    if report.cause == Some(StopCause::NeedsAcceptance) {
        let accept =
            resume(&format!(" --accept-risk {:.SHORT_DIGEST$}", report.tree), "accept, with no further attempt");
        return vec![diff, accept, guide("or say what is wrong"), resume("", "and send the work back")];
    }
    let follow_up = (format!("run \"...\" --after {name}"), "build on it");
    match (report.outcome, report.cause) {
        _ if report.is_only_an_answer() => vec![logs, on_loop("audit", "check the receipt")],
        (Outcome::Proven, _) if report.branch.is_some() => {
            vec![
                diff,
                on_loop("apply", "bring it into the working tree"),
                on_loop("audit", "check the receipt"),
                follow_up,
            ]
        }
        (Outcome::Proven, _) => vec![diff, follow_up],
        (Outcome::Running, _) => vec![logs, on_loop("cancel", "stop it, keeping its work")],
        (_, Some(StopCause::OutOfMoney)) => vec![diff, resume(" --max-usd X", "continue with a higher limit")],
        (_, Some(StopCause::OutOfTokens)) => vec![diff, resume(" --max-tokens N", "continue with a higher limit")],
        (_, Some(StopCause::OutOfTime)) => vec![diff, resume(" --max-time DURATION", "continue with a higher limit")],
        (_, Some(StopCause::OutOfAttempts)) if report.iterations == 0 => vec![logs, resume("", "try again")],
        (_, Some(StopCause::OutOfAttempts)) => vec![logs, diff, resume("", "try again from here")],
        (_, Some(StopCause::NoProgress)) => vec![logs, diff, guide("give a hint"), resume("", "try again from here")],
        (_, Some(StopCause::Inconclusive)) => vec![
            diff,
            (format!("apply {name} --unproven"), "take it as it is"),
            resume("", "have a worker add a test that shows the change"),
            on_loop("close", "or set it aside"),
        ],
        (_, Some(StopCause::Blocked)) => {
            vec![
                guide("give your answer"),
                on_loop("amend", "or change the goal or its checks"),
                resume("", "continue"),
            ]
        }
        (_, Some(StopCause::BranchMoved)) => {
            vec![
                on_loop("rebase", "prove the branch as it is now"),
                on_loop("diff", "read the proven work"),
                on_loop("apply", "bring the proven work into the working tree"),
            ]
        }
        (_, Some(StopCause::Closed)) => vec![diff, resume("", "open it again")],
        (_, Some(StopCause::Rejected)) => Vec::new(),
        (Outcome::Error, _) | (_, Some(StopCause::NoVerdict)) => vec![logs, resume("", "continue once that is fixed")],
        _ => vec![resume("", "continue")],
    }
}
