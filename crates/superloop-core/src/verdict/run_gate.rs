//! The gate of one run of a loop, derived from the contract and the journal.

use std::sync::Arc;

use superloop_protocol::{Origin, Progress, Role, RunProgress, Subject};

use crate::base::globs::Globs;
use crate::contract::document::{Contract, commands_of, is_reviewed, unfinished_checks};
use crate::contract::flow::most_files;
use crate::contract::permissions::Rights;
use crate::contract::skill::skills_of;
use crate::gate::machine::Gate;
use crate::gate::policy::{Policy, Scope};
use crate::gate::rules::forbidden_pattern::ForbiddenPattern;
use crate::gate::rules::required_file::RequiredFile;
use crate::gate::rules::too_many_files::TooManyFiles;
use crate::gate::rules::{Rule, read_only};
use crate::gate::state::{ByCommand, GateState};

/// Builds just enough of the gate to find a run's next check and its verdict. This is cheap.
pub(crate) fn gate_state<'a>(contract: &'a Contract, run: &'a RunProgress) -> GateState<'a> {
    GateState {
        scope: scope_of(contract, &run.subject),
        checks: commands_of(contract, &run.subject),
        unfinished_checks: unfinished_checks(contract, &run.subject),
        hidden_checks: &contract.safeguards().verify_hidden,
        work: &run.snapshot().tree,
        has_worker: true,
        is_reviewed: is_reviewed(contract, &run.subject),
        is_accepted: run.is_risk_accepted,
        experiment_seconds: contract.safeguards().experiment_seconds,
        positions: &run.positions,
        known_failures: contract.safeguards().known_failures.iter().chain(&run.positions.known_failures).collect(),
        earlier: &run.earlier,
        baseline: &run.baseline,
        inspection: run.inspection.as_ref(),
        results: &run.checks,
        baseline_by_command: ByCommand::new(&run.baseline),
        results_by_command: ByCommand::new(&run.checks),
    }
}

/// The whole gate of an open run, which can also inspect its work and analyse a check's output.
pub fn gate_of(contract: &Contract, progress: &Progress, run: &RunProgress) -> Gate {
    let state = gate_state(contract, run);
    let mut safeguards = contract.safeguards().clone();
    safeguards.allow_edit.extend_from_slice(&progress.allow_edit);
    let policy = Policy {
        checks: state.checks.iter().copied().cloned().collect(),
        other_checks: contract.checks().into_iter().filter(|check| !state.checks.contains(check)).cloned().collect(),
        unfinished_checks: state.unfinished_checks.to_vec(),
        safeguards,
        goal: goal_of(contract),
        folder: progress.origin.folder.clone(),
        has_worker: state.has_worker,
        is_reviewed: state.is_reviewed,
        scope: state.scope,
    };
    let passed = progress.parts.values().filter(|part| part.draft.is_none()).filter_map(|part| part.judged.as_ref());
    Gate {
        policy,
        rules: rules_of(contract, run),
        start: progress.origin.start.tree.clone(),
        work: state.work.clone(),
        positions: run.positions.clone(),
        is_accepted: state.is_accepted,
        earlier: run.earlier.clone(),
        baseline: progress.baseline.clone().unwrap_or_default(),
        needs_baseline: false,
        earlier_passes: passed.filter(|other| other.subject != run.subject).flat_map(|it| it.checks.clone()).collect(),
        inspection: run.inspection.clone(),
        results: run.checks.clone(),
    }
}

/// The files that only hidden checks may see.
pub fn hidden_files(contract: &Contract, origin: &Origin) -> Globs {
    // A contract with an invalid glob is refused when it is read.
    Globs::new(&contract.safeguards().hide, &origin.folder).unwrap_or_default()
}

fn scope_of(contract: &Contract, subject: &Subject) -> Scope {
    match subject {
        Subject::Baseline => Scope::Baseline,
        Subject::Part(_) => Scope::Part { is_only_one: contract.parts().len() == 1 },
        _ => Scope::Whole,
    }
}

/// The rules that the contract's permissions, flow and skills add.
fn rules_of(contract: &Contract, run: &RunProgress) -> Vec<Arc<dyn Rule>> {
    let mut rules: Vec<Arc<dyn Rule>> = Vec::new();
    if !Rights::of(Role::Worker, contract).may_edit {
        rules.push(Arc::new(read_only::check));
    }
    if let Some(max) = contract.flow().and_then(|(_, flow)| most_files(flow)) {
        rules.push(Arc::new(TooManyFiles { max }));
    }
    if run.subject == Subject::Goal {
        for (name, skill) in contract.skills() {
            for file in &skill.required_files {
                rules.push(Arc::new(RequiredFile { skill: name.clone(), file: file.clone() }));
            }
        }
    } else {
        for (name, skill) in skills_of(contract, &run.subject) {
            for pattern in &skill.forbidden_patterns {
                let base = run.base.tree.clone();
                rules.push(Arc::new(ForbiddenPattern { skill: name.clone(), pattern: pattern.clone(), base }));
            }
        }
    }
    rules
}

/// All that the user has said of what the work is for.
fn goal_of(contract: &Contract) -> String {
    let mut lines = vec![contract.goal.objective.as_str()];
    lines.extend(contract.parts().iter().map(|part| part.objective.as_str()));
    lines.extend(contract.item().map(|item| item.id.as_str()));
    lines.join("\n")
}
