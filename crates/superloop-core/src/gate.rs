//! The Part Gate and the Goal Gate: from what the engine observed in a run to its verdict.

use std::time::Duration;

use superloop_protocol::*;

use crate::contract::{Contract, Demands};
use crate::plan::{Task, check_timeout, time_spent};
use crate::text::{distinct, excerpt, headline};

/// The type of evidence that a check gives.
pub(crate) const CHECK_EVIDENCE: &str = "check";

/// The name of a run's log in its directory.
pub(crate) const RUN_LOG: &str = "run-log.json";

/// The name of a project's settings file.
pub const SETTINGS_FILE: &str = "superloop.yaml";

/// Whether an attempt that changes this path, relative to the top of the tree, must fail.
pub fn is_protected(path: &str) -> bool {
    path.split('/').any(|name| name == SETTINGS_FILE || name == ".superloop")
}

/// Where one of a run's files is kept, relative to the loop directory.
pub fn run_file(run: &RunId, name: &str) -> String {
    format!("runs/{run}/{name}")
}

/// What a run still needs before it can be judged.
pub(crate) fn next_task(contract: &Contract, progress: &Progress, run: &RunProgress) -> Option<Task> {
    let commands = match &run.subject {
        Subject::Part(id) => {
            let Some(work) = &run.work else { return Some(Task::Work(id.clone())) };
            let Some(capture) = &run.capture else { return Some(Task::Capture(id.clone())) };
            if is_cut_short(work) || is_blocked(work) || !capture.protected.is_empty() {
                return None;
            }
            commands_of(contract, &run.subject)
        }
        subject => commands_of(contract, subject),
    };
    let unchecked = commands.into_iter().find(|command| run.checks.iter().all(|done| done.command != **command));
    unchecked.map(|command| Task::Check(command.clone(), check_timeout(&progress.limits)))
}

pub(crate) fn commands_of<'a>(contract: &'a Contract, subject: &Subject) -> Vec<&'a String> {
    match part_of(contract, subject) {
        Some(part) => Demands::of_part(contract, part).commands.iter().collect(),
        None => contract.checks(),
    }
}

pub(crate) fn part_of<'a>(contract: &'a Contract, subject: &Subject) -> Option<&'a Part> {
    let Subject::Part(id) = subject else { return None };
    contract.part(id.as_str())
}

/// The worker never got to finish, so there is nothing to judge.
pub(crate) fn is_cut_short(work: &Work) -> bool {
    matches!(work.exit, Exit::Interrupted | Exit::Unavailable)
}

fn is_blocked(work: &Work) -> bool {
    work.reply.status == Some(WorkerStatus::Blocked)
}

/// Every observed reason why a run cannot pass.
pub(crate) fn shortfalls(contract: &Contract, run: &RunProgress) -> Vec<String> {
    let failed = run.checks.iter().filter(|check| !check.passed());
    let mut reasons: Vec<_> = failed.map(account_of).collect();
    if let (Some(part), Some(capture)) = (part_of(contract, &run.subject), &run.capture) {
        let changed = capture.protected.iter();
        reasons.extend(changed.map(|path| format!("it changed `{}`, which is protected", headline(path, 200))));
        let undeliverable =
            |path| format!("it edited the submodule `{path}`, which no branch can deliver; that was undone");
        reasons.extend(capture.submodules.iter().map(|path| undeliverable(headline(path, 200))));
        let is_missing = |expected: &&ExpectedArtifact| capture.artifacts.iter().all(|a| a.id != expected.id.as_str());
        let missing = part.expected_artifacts.iter().filter(is_missing);
        reasons.extend(missing.map(|expected| format!("an artifact is missing ({})", expected.description)));
    }
    reasons
}

pub(crate) fn account_of(check: &CheckResult) -> String {
    format!("`{}` {}", headline(&check.command, 200), check.exit)
}

/// A run's log, and the evaluation file that it refers to.
pub(crate) struct Judgement {
    pub(crate) log: RunLog,
    pub(crate) evaluation: Option<(String, String)>,
}

/// Judges a run that needs no further task. The same state and time give the same bytes.
pub(crate) fn judge(contract: &Contract, state: &State, run: &RunProgress, now: &Timestamp) -> Judgement {
    let spent = state.execution.as_ref().map_or(Duration::ZERO, |progress| time_spent(progress, now));
    let runtime = spent.saturating_sub(Duration::from_millis(run.started_after_ms));
    let mut log =
        RunLog::empty(&state.loop_name, run.id.clone(), RunStatus::DryRun, run.started_at.clone(), now.clone());
    log.budget.runtime_minutes = runtime.as_secs_f64() / 60.0;
    log.budget.estimated_usd = run.work.as_ref().and_then(|work| work.reply.cost_usd).unwrap_or(0.0);
    let gate = Gate { contract, run, now };
    match (part_of(contract, &run.subject), &run.work) {
        (Some(_), Some(work)) if is_cut_short(work) => {
            let failure = Failure { kind: "worker-stopped".into(), summary: format!("the worker {}", work.exit) };
            Judgement { log: RunLog { status: RunStatus::Failed, failure: Some(failure), ..log }, evaluation: None }
        }
        (Some(part), Some(work)) => gate.part(part, work, log),
        _ if run.subject == Subject::Goal => gate.goal(contract.goal_basis(state), log),
        _ => Judgement { log, evaluation: None },
    }
}

struct Gate<'a> {
    contract: &'a Contract,
    run: &'a RunProgress,
    now: &'a Timestamp,
}

impl Gate<'_> {
    fn part(&self, part: &Part, work: &Work, mut log: RunLog) -> Judgement {
        let (verdict, reasons, next_action) = match shortfalls(self.contract, self.run) {
            _ if is_blocked(work) => {
                let why = work.reply.summary.as_deref().filter(|summary| !summary.trim().is_empty());
                (
                    Verdict::Blocked,
                    vec![excerpt(why.unwrap_or("the worker gave no reason"), 2000)],
                    ItemAction::AskHuman,
                )
            }
            reasons if reasons.is_empty() => (Verdict::Pass, reasons, ItemAction::Accept),
            reasons => (Verdict::Fail, reasons, ItemAction::Retry),
        };
        let passed = verdict == Verdict::Pass;
        let summary = summarise(&reasons);
        let criterion = |criterion: &PartCriterion| CriterionVerdict {
            id: criterion.id.to_string(),
            verdict: if passed { PassOrFail::Pass } else { PassOrFail::Fail },
            summary: summary.clone(),
        };
        let evaluation = Evaluation {
            api_version: ApiVersion::V2,
            loop_name: log.loop_name.clone(),
            item_id: part.id.to_string(),
            part_definition_sha256: self.contract.part_digest(part.id.as_str()).cloned(),
            evaluator: self.evaluator(&self.contract.verification.evaluator),
            verdict,
            evidence: self.evidence(),
            reasons,
            criteria: Some(part.acceptance_criteria.iter().map(criterion).collect()),
            artifacts: self.run.capture.as_ref().filter(|_| passed).map(|capture| capture.artifacts.clone()),
            next_action: Some(next_action),
        };
        let (evaluator, file) = self.file(&evaluation);
        let Evaluation { item_id, part_definition_sha256, artifacts, .. } = evaluation;
        log.status = verdict.into();
        log.budget.items_attempted = 1;
        log.results = vec![ItemResult { item_id, part_definition_sha256, verdict, summary, evaluator, artifacts }];
        Judgement { log, evaluation: Some(file) }
    }

    fn goal(&self, basis_sha256: Digest, mut log: RunLog) -> Judgement {
        let reasons = shortfalls(self.contract, self.run);
        let summary = summarise(&reasons);
        let failed = self.run.checks.iter().filter(|check| !check.passed());
        let affected = distinct(failed.flat_map(|check| self.answerable_for(&check.command)));
        let criterion = |statement: &String| {
            let mut parts = affected.iter().filter_map(|id| self.contract.part(id.as_str()));
            let failed = parts.any(|part| part.goal_criteria.contains(statement));
            let verdict = if failed { PassOrFail::Fail } else { PassOrFail::Pass };
            GoalCriterionVerdict { statement: statement.clone(), verdict, summary: summary.clone() }
        };
        let (verdict, next_action) = if reasons.is_empty() {
            (Verdict::Pass, GoalAction::Complete)
        } else {
            (Verdict::Fail, GoalAction::ResumeParts)
        };
        let (evaluator, file) = self.file(&GoalEvaluation {
            api_version: ApiVersion::V2,
            loop_name: log.loop_name.clone(),
            basis_sha256: basis_sha256.clone(),
            evaluator: self.evaluator(self.contract.goal_evaluator()),
            verdict,
            criteria: self.contract.goal.acceptance_criteria.iter().map(criterion).collect(),
            evidence: self.evidence(),
            reasons,
            affected_parts: affected.iter().map(ToString::to_string).collect(),
            next_action,
        });
        log.status = verdict.into();
        log.goal_evaluation = Some(GoalResult { verdict, summary, basis_sha256, evaluator });
        Judgement { log, evaluation: Some(file) }
    }

    /// The Parts that own a check or, for one of the Goal's, those with no dependents.
    fn answerable_for(&self, command: &String) -> Vec<&Id> {
        let owns = |part: &&Part| Demands::of_part(self.contract, part).commands.contains(command);
        let owners: Vec<_> = self.contract.parts().iter().filter(owns).map(|part| &part.id).collect();
        if owners.is_empty() { self.contract.dag().leaves() } else { owners }
    }

    fn evaluator(&self, identity: &str) -> Evaluator {
        Evaluator { identity: identity.into(), context_id: self.run.id.to_string(), evaluated_at: self.now.clone() }
    }

    fn evidence(&self) -> Vec<EvidenceEntry> {
        let Snapshot { commit, tree } = self.run.snapshot();
        let snapshot = EvidenceEntry {
            kind: "snapshot".into(),
            summary: format!("tree {tree} of commit {commit}"),
            path: None,
            sha256: None,
            command: None,
            exit_code: None,
        };
        let checks = self.run.checks.iter().map(|check| EvidenceEntry {
            kind: CHECK_EVIDENCE.into(),
            summary: account_of(check),
            path: Some(check.log.clone()),
            sha256: Some(check.log_sha256.clone()),
            command: Some(check.command.clone()),
            exit_code: Some(if let Exit::Code(code) = check.exit { Some(code.into()) } else { None }),
        });
        std::iter::once(snapshot).chain(checks).collect()
    }

    fn file(&self, evaluation: &impl serde::Serialize) -> (EvaluationRef, (String, String)) {
        let (artifact, text) = (run_file(&self.run.id, "evaluation.json"), crate::store::pretty(evaluation));
        let sha256 = Digest::of_bytes(text.as_bytes());
        (EvaluationRef { artifact: artifact.clone(), sha256, context_id: self.run.id.to_string() }, (artifact, text))
    }
}

fn summarise(reasons: &[String]) -> String {
    if reasons.is_empty() { "every check passed".into() } else { excerpt(&reasons.join("; "), 2000) }
}
