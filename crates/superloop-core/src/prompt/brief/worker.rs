use superloop_protocol::{
    CheckResult, Concern, Exit, FailedAttempt, History, Id, ItemStatus, Lesson, Opinion, Part, Role, RunProgress,
};

use super::{Brief, MAX_CHECKS_QUOTED, OUTPUT_LIMIT, QUOTED, SAYING_LIMIT, Sources};
use crate::base::text::{distinct, excerpt, headline};
use crate::contract::document::{is_reviewed, part_of};
use crate::contract::requirements::Requirements;
use crate::gate::check::{describe_check, fails_gate};
use crate::gate::failure_signature::salient;
use crate::gate::rules::reserved::SETTINGS_FILE;
use crate::gate::test_report::without_passes;
use crate::prompt::lesson::recall;
use crate::report::concern::describe_concerns;
use crate::verdict::needs::{failure_reasons, is_blocked};
use crate::verdict::review::opinion;
use crate::verdict::risk::{is_inconclusive, open_risks};
use crate::verdict::run_gate::gate_state;

const MAX_LISTED: usize = 40;
const MAX_LESSONS: usize = 3;
/// The minimum bytes that each note keeps, however many notes there are.
const LEAST_NOTE: usize = 100;
/// The most earlier attempts that a full history lists.
const MAX_RECALLED: usize = 20;

const RULES: &str = "\
- Work in the current directory. Your files are collected when you finish; you need not commit. Give a \
`commitMessage` for all of the work, earlier attempts' too, in your reply: a subject in the style of `git log`, a blank line, and a body \
that says why.
- The checks are then run on a separate copy, without your ignored files or processes. Only their \
results count, not what you say.
- Solve the real problem, and do not special-case the tests' inputs or silence a check. Add tests freely.
- Change an existing test only where the goal calls for it, as when it changes the behaviour that the test describes, \
or where you dispute it. Each such change is reviewed against the goal, so weaken no test.
- A test that fails at the start must pass as it is written, unless you dispute it. Do so if it contradicts the goal or \
the documentation, or has nothing to do with the goal, and never bend the code to fit it. Correct it if you know what it \
should expect, and name it in your reply: `\"disputes\": [{\"test\": \"...\", \"reason\": \"...\"}]`. A human then decides.
- An attempt fails if a check passes only through a change to its configuration or scripts, or if it adds a secret.
- Do not push, publish or deploy.
- If only a human can unblock you, stop and reply with the status `blocked` and the reason as the `summary`. \
That is better than a false claim.";

const NEW_TEST: &str = "\
Every check can pass without any work, so only a new test can prove the goal: one that a check runs, \
that fails on the old code and passes on yours, and that notices when your code is broken.";

const REBASED: &str = "\
This goal was proven once. Its commits have since been moved onto newer ones, or edited by the user. Change only what \
it takes to make the work hold again, and keep what the others have written.";

const RISKS: &str = "\
Nobody has accepted these. Where the user's guidance speaks of one, follow it. Otherwise undo each change that the goal \
does not need.";

const CALLERS: &str = "\
For a caller that no check reaches, bring it up to date and add a test of it that a check runs, or keep the definition \
usable as it was.";

pub(super) fn write(brief: &mut Brief, sources: &Sources<'_>) {
    let Sources { contract, state, progress, run, .. } = sources;
    let (Some(part), Some(execution)) = (part_of(contract, &run.subject), &contract.execution) else { return };
    let commands = Requirements::of_part(contract, part).commands;
    let details = contract.part_execution(&part.id);

    brief.goal(sources, "Your Part");
    let passed = state.items.iter().filter(|item| item.status == ItemStatus::Passed).take(MAX_LISTED);
    let done = passed.filter_map(|item| contract.part(&item.id));
    brief.list("Parts that are done", done.map(|part| format!("{}: {}", part.id, part.title)));
    let waiting = state.items.iter().filter(|item| item.status != ItemStatus::Passed && item.id != part.id.as_str());
    let others = waiting.take(MAX_LISTED).filter_map(|item| contract.part(&item.id));
    let other = |part: &Part| format!("{}: {}", part.id, headline(&part.objective, 300));
    brief.list("Other Parts, which are not yours to do", others.map(other));
    let (shared, own): (Vec<_>, Vec<_>) =
        commands.iter().partition(|command| sources.gate.unfinished_checks.contains(command));
    brief.list("Checks that must exit with 0", own);
    brief.list("Checks that other Parts may have to finish, in which nothing new may fail", shared);
    let goal_checks = contract.verification.commands.iter().filter(|command| !commands.contains(command));
    let goal_checks = goal_checks.take(MAX_LISTED).map(|command| headline(command, 200));
    brief.list("Checks on the whole goal, once every Part is done", goal_checks);
    brief.list("Criteria", execution.criteria.iter().chain(details.iter().flat_map(|details| &details.criteria)));
    brief.list("Files that must exist", details.iter().flat_map(|details| details.files.values()));
    let safeguards = contract.safeguards();
    brief.list("Files that must stay as they are", &safeguards.protect);
    brief.list("Tests and configuration that you may change", safeguards.allow_edit.iter().chain(&progress.allow_edit));
    let known = sources.gate.known_failures.iter();
    brief.list("Tests that failed at the start and may keep failing, so leave them", known);
    brief.list("Files with secrets, which you must not edit or copy", &progress.origin.withheld);
    brief.recipes(sources, contract.checks(), Role::Worker);
    brief.flow(sources, Role::Worker);
    brief.bounds(sources);
    brief.skills(sources);
    let mut at_start = progress.baseline.iter().flatten();
    let was_inconclusive = progress.goal.as_ref().is_some_and(|gate| is_inconclusive(contract, gate));
    let is_unprovable = !contract.is_reviewed() && !at_start.any(CheckResult::has_failed);
    if was_inconclusive || (is_unprovable && progress.rebase.is_none()) {
        brief.section("A new test is needed", NEW_TEST);
    }
    if let Some(rebase) = &progress.rebase {
        brief.section("The work is done, and has been rebased", REBASED);
        if let (Some(conflict), None) = (&rebase.conflict, &progress.goal) {
            brief.list("Files with conflict markers, to be resolved so that both sides are kept", &conflict.files);
        }
    }

    let history = progress.parts.get(&part.id);
    notes(brief, sources, part);
    lessons(brief, sources, part);
    let gate = progress.goal.as_ref().or(progress.outdated_goal.as_ref());
    if let risks @ [_, ..] = &open_risks(contract, progress)[..] {
        brief.section("Concerns held the work back", RISKS);
        if progress.goal.iter().any(|run| !gate_state(contract, run).uncovered_callers().is_empty()) {
            brief.say(CALLERS);
        }
        brief.quote("They are:", &describe_concerns(risks), OUTPUT_LIMIT);
    } else if let Some(gate) = gate.filter(|gate| !failure_reasons(contract, gate).is_empty()) {
        let order =
            if progress.goal.is_some() { "Fix it too" } else { "The plan has changed since; fix what still applies" };
        brief.section(
            "The Goal Gate failed",
            &format!("With every Part in place, this is what was still wrong. {order}."),
        );
        why_it_failed(brief, sources, gate);
    }
    if let Some(last) = history.and_then(|history| history.judged.as_ref()) {
        brief.pinning("# What the tests of the last attempt pin", &gate_state(contract, last));
    }
    let judged = history.and_then(|history| history.judged.as_ref());
    let blocked = judged.and_then(|run| run.work.as_ref()).filter(|turn| is_blocked(turn));
    let failed = judged.filter(|run| !failure_reasons(contract, run).is_empty());
    let failed_attempts = history.map_or(&[][..], |history| &history.failed_attempts);
    if sources.history == History::Full {
        earlier_attempts(brief, sources, failed_attempts);
    }
    match failed {
        Some(last) if sources.history == History::None => critique(brief, sources, last),
        Some(last) => last_attempt(brief, sources, last),
        None if let (Some(_), None, Some(last)) = (blocked, &progress.goal, failed_attempts.last()) => {
            let output = last.log.as_ref().map(|log| without_passes(&(sources.read)(log))).unwrap_or_default();
            brief.quote("# The last failure", &format!("{}\n{output}", last.failure), OUTPUT_LIMIT);
        }
        // Once another Part has changed the files, a failure at the start may no longer be the one to fix.
        None if progress.goal.is_none() && progress.rebase.is_none() && run.base.tree == progress.origin.start.tree => {
            let is_ours = |check: &&CheckResult| commands.contains(&check.command) && !check.passed();
            let failing: Vec<_> = progress.baseline.iter().flatten().filter(is_ours).collect();
            if !failing.is_empty() {
                brief.section("Before any work", "This is how the checks failed on the starting files.");
                brief.failures(sources, failing);
            }
        }
        None => {}
    }
    if let Some(turn) = blocked {
        let question = turn.work().and_then(|reply| reply.summary.as_deref()).unwrap_or_default();
        brief.quote(
            "# The last worker stopped with this; any answer is in the user's guidance",
            question,
            SAYING_LIMIT,
        );
    }
    if let Some(draft) = history.and_then(|history| history.draft.as_ref()) {
        let stopped = if draft.interrupted { " Its worker was interrupted, so it may be half done." } else { "" };
        let has_conflict =
            |run: &RunProgress| run.capture.as_ref().is_some_and(|capture| !capture.conflicts.is_empty());
        let is_merged =
            draft.base != run.base || history.and_then(|history| history.judged.as_ref()).is_some_and(has_conflict);
        let moved = if is_merged {
            " Other Parts were merged in: resolve any conflict markers, keeping their work."
        } else {
            ""
        };
        brief.section(
            "Earlier work",
            &format!("The last attempt's work is in place; see `git diff HEAD`.{stopped}{moved}"),
        );
    }
    let reviewed = match is_reviewed(contract, &run.subject) {
        true => "- An evaluator then reads the change, without your words, and can veto it.\n",
        false => "",
    };
    brief.section(
        "Rules",
        &format!("{RULES}\n{reviewed}{QUOTED}\n- Leave `{SETTINGS_FILE}` and `.superloop` as they were."),
    );
}

/// Adds the notes of every Part that this one builds on, nearest first.
fn notes(brief: &mut Brief, Sources { contract, progress, .. }: &Sources<'_>, part: &Part) {
    let note = |id: &Id| {
        let reply = progress.parts.get(id)?.judged.as_ref()?.work.as_ref()?.work()?;
        Some((id.clone(), reply.notes.clone().or(reply.summary.as_ref().map(|summary| headline(summary, 200)))?))
    };
    let notes: Vec<_> = contract.dag().ancestors(&part.id).into_iter().filter_map(note).collect();
    let each = (OUTPUT_LIMIT / notes.len().max(1)).max(LEAST_NOTE);
    let told: String = notes.iter().map(|(id, note)| format!("{id}: {}\n", excerpt(note.trim(), each))).collect();
    brief.quote("# Notes from the Parts that yours builds on", &told, OUTPUT_LIMIT);
}

fn lessons(brief: &mut Brief, sources: &Sources<'_>, part: &Part) {
    let Sources { contract, progress, lessons, read, .. } = sources;
    let commands = Requirements::of_part(contract, part).commands;
    let at_start =
        progress.baseline.iter().flatten().find(|check| commands.contains(&check.command) && check.has_failed());
    let failed_attempt = progress.parts.get(&part.id).and_then(|history| history.failed_attempts.last());
    let log = failed_attempt.map_or(at_start.map(|check| &check.log), |failed_attempt| failed_attempt.log.as_ref());
    let output = log.filter(|_| !lessons.is_empty()).map(|log| salient(&without_passes(&read(log)), SAYING_LIMIT));
    let matches = output.iter().chain([&part.objective]).flat_map(|query| recall(lessons, query));
    let told = distinct(matches.map(Lesson::to_string));
    let told: Vec<_> = told.into_iter().take(MAX_LESSONS).collect();
    brief.quote("# Lessons from earlier work on this project, which may not apply", &told.join("\n"), 2 * SAYING_LIMIT);
}

fn last_attempt(brief: &mut Brief, sources: &Sources<'_>, run: &RunProgress) {
    brief.say("# Why the last attempt failed");
    why_it_failed(brief, sources, run);
    let Some(turn) = &run.work else { return };
    if turn.exit != Exit::SUCCESS {
        brief.say(&format!("Its worker {}.", turn.exit));
    }
    let said = turn.work().and_then(|reply| reply.summary.as_deref());
    brief.quote("Its worker said:", said.unwrap_or_default(), SAYING_LIMIT / 2);
    brief.quote("The engine noted:", turn.problem.as_deref().unwrap_or_default(), SAYING_LIMIT / 2);
}

/// Tells each reason once: a failed check with its output, and a veto with its critique.
fn why_it_failed(brief: &mut Brief, sources: &Sources<'_>, run: &RunProgress) {
    let quoted = run.checks.iter().filter(|check| fails_gate(check) && !check.hidden).take(MAX_CHECKS_QUOTED);
    let captions = Vec::from_iter(quoted.map(describe_check));
    let mut reasons = failure_reasons(sources.contract, run);
    reasons.retain(|reason| !captions.contains(reason) && !reason.starts_with("the evaluator "));
    brief.quote("The engine found:", &reasons.join("\n"), SAYING_LIMIT);
    brief.failures(sources, &run.checks);
    critique(brief, sources, run);
}

fn critique(brief: &mut Brief, sources: &Sources<'_>, run: &RunProgress) {
    if let Some(review) = opinion(sources.contract, run).ok().filter(|review| review.opinion != Opinion::Pass) {
        brief.quote("# The evaluator's critique, which the work must answer", &review.critique(), OUTPUT_LIMIT);
        let is_rejected =
            |it: &&Concern| review.reply.rulings.iter().any(|ruling| ruling.id == it.id && !ruling.accept);
        let concerns = gate_state(sources.contract, run).concerns();
        brief.quote(
            "The concerns that it rejected:",
            &describe_concerns(concerns.iter().filter(is_rejected)),
            OUTPUT_LIMIT,
        );
    }
}

/// Summarises the earlier attempts except the last, which is shown in full.
fn earlier_attempts(brief: &mut Brief, sources: &Sources<'_>, failed_attempts: &[FailedAttempt]) {
    let recalled = &failed_attempts[failed_attempts.len().saturating_sub(MAX_RECALLED + 1)..];
    let mut told = String::new();
    for (earlier, next) in recalled.iter().zip(recalled.iter().skip(1)) {
        let FailedAttempt { attempt, failure, claim, log, symptom, .. } = earlier;
        let claim = claim.as_ref().map(|claim| format!(". Its worker said: {claim}")).unwrap_or_default();
        if *symptom == next.symptom {
            told += &format!("Attempt {attempt}: the same failure as the next{claim}\n");
            continue;
        }
        let output = log.as_ref().map(|log| salient(&without_passes(&(sources.read)(log)), 600)).unwrap_or_default();
        told += &format!("Attempt {attempt}: {failure}{claim}\n{}\n", output.trim_end());
    }
    brief.quote("# Earlier attempts, in short", &told, OUTPUT_LIMIT);
}
