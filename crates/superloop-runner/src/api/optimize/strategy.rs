//! A study of a plain loop's strategy, which ends in an experiment that the loop files like anyone else's.

use std::collections::BTreeMap;

use camino::Utf8Path;
use serde::{Deserialize, Serialize};
use serde_json::json;
use superloop_core::Clock;
use superloop_core::internal::{Globs, SHORT_DIGEST};
use superloop_core::optimize::*;
use superloop_protocol::{
    Budgets, Digest, Document, Id, Persistence, Role, Selection, Snapshot, Source, StrategyCase, StrategyCases,
    to_value,
};

use super::caller::Call;
use super::folder::{place, record_in};
use super::invocation::Invocation;
use super::{Halt, Study, StudyResult};
use crate::config::user_secrets::user_secrets;
use crate::error::{Context, ErrorKind, Result};
use crate::git::repository::Repository;
use crate::store::{CASES, Loop};
use crate::sys::cancel::Cancel;
use crate::sys::disk::{read_source, write};
use crate::sys::file_store::SystemClock;

/// What a round was confirmed with. The loop and the checkout may move on while it runs.
#[derive(Serialize, Deserialize)]
struct Frozen {
    study: StrategyStudy,
    starts: BTreeMap<Id, Snapshot>,
}

struct StrategyLab<'a> {
    invocation: &'a Invocation<'a>,
    project: &'a Utf8Path,
    frozen: Frozen,
    design: Design,
    selection: Selection,
}

/// For a daemon. Unless a cap was given before, a study may cost as much as a day of the loop's runs.
pub(crate) fn study_if_due(home: &Loop, cwd: &Utf8Path, cancel: &Cancel) -> Result<Option<StudyReport>> {
    let superloop_core::internal::LoopStatus { contract, state, next_view, .. } = home.loop_status()?;
    let is_pending = next_view.evolution.strategy.is_some_and(|strategy| strategy.pending_experiment.is_some());
    let is_free =
        next_view.evolution.due && !is_pending && !state.is_paused() && !home.is_leased() && !cancel.is_cancelled();
    let Some(rules) = contract.evolving().filter(|_| is_free) else { return Ok(None) };
    let record = record_in(&place(project_of(home, cwd), "loop", home.name()))?;
    if is_resting(&record, state.ledger().len() as u64, &rules.trigger) {
        return Ok(None);
    }
    let Budgets { max_daily_runs, max_estimated_usd_per_run, .. } = contract.safety.budgets;
    let usual_max_usd = max_estimated_usd_per_run.map(|usd| usd * max_daily_runs as f64);
    let study = Study { usual_max_usd, ..Study::of_strategy(home, None) };
    study.approve_unseen().cancel_on(cancel.clone()).execute(cwd, &home.environment).map(Some)
}

fn project_of<'a>(home: &'a Loop, cwd: &'a Utf8Path) -> &'a Utf8Path {
    if home.dir.with_file_name("").ends_with(Persistence::LOOPS) { home.project() } else { cwd }
}

pub(super) fn study(study: &Study<'_>, home: &Loop, cases: Option<&Utf8Path>, cwd: &Utf8Path) -> Result<StudyReport> {
    let (project, environment) = (project_of(home, cwd), &home.environment);
    let file = cases.map(|path| cwd.join(path)).or(Some(home.dir.join(CASES)).filter(|path| path.exists()));
    let cases = file.map(|path| Result::Ok(read_source(&path)?.parse::<StrategyCases>()?.into_inner()));
    let cases = cases.transpose()?.unwrap_or_default();
    let no_git = || ErrorKind::Usage("each case starts from a commit; run `git init` first".into());
    let repository = Repository::enclosing(project, environment)?.ok_or_else(no_git)?;
    let (state, contract, fresh) =
        home.with_plain(|it| Ok((it.state().clone(), it.contract().digest().clone(), it.study(cases.clone()))))?;
    Invocation::run(study, place(project, "loop", home.name()), project, environment, |invocation| {
        let Invocation { folder, study_agents, .. } = invocation;
        let ledger = state.evolution.as_ref().map(|it| (&it.current_strategy_sha256, it.history.len()));
        // A round that filed nothing stands until the loop has run again.
        let unfiled = folder.record().unfiled.iter().filter(|then| **then < state.ledger().len() as u64).count();
        let round =
            Digest::of_value(&json!([state.generation, contract, ledger, unfiled, cases, study_agents.players()]));
        let path = folder.round(&round).join("frozen.json");
        let frozen = match path.exists() {
            true => serde_json::from_value(read_source(&path)?.value()?).cannot("read", &path)?,
            false => {
                let checkout =
                    repository.snapshot_checkout(&Globs::default(), &user_secrets(environment, &study.settings))?;
                freeze(fresh.map_err(|error| home.placed(error))?, &checkout.snapshot, &repository)?
            }
        };
        let selection = Selection { round, original: frozen.study.baseline_sha256.clone() };
        let design = frozen.study.design(tries(&folder.record(), &selection));
        let lab = StrategyLab { invocation, project, frozen, design, selection };
        if !path.exists() {
            lab.confirm(&repository)?;
            write(&path, format!("{:#}\n", to_value(&lab.frozen)))?;
        }
        let results = optimise(&lab, &lab.design, &lab.frozen.study.baseline.instructions)?;
        let filing = lab.file(home, &results)?;
        let mut conclusion = Conclusion::new(lab.selection.round.clone(), lab.design.clone(), lab.cases(), results);
        conclusion.experiment = Some(filing);
        Ok(StudyReport::concluding(conclusion))
    })
}

fn freeze(study: StrategyStudy, checkout: &Snapshot, repository: &Repository) -> Result<Frozen> {
    let start = |StrategyCase { id, start, .. }: &StrategyCase| {
        let Some(revision) = start else { return Ok((id.clone(), checkout.clone())) };
        let missing = || {
            ErrorKind::Usage(format!(
                "the case `{id}` starts from {revision:?}, which is not a commit in this repository"
            ))
        };
        Ok((id.clone(), repository.snapshot_of(revision)?.ok_or_else(missing)?))
    };
    let starts = study.cases.train.iter().chain(&study.cases.select).map(start).collect::<Result<_>>()?;
    Ok(Frozen { study, starts })
}

impl StrategyLab<'_> {
    fn cases(&self) -> BTreeMap<Stage, Vec<String>> {
        let titles = |stage| {
            self.frozen.study.cases_of(stage).iter().map(|case| format!("{}: {}", case.id, case.goal)).collect()
        };
        [Stage::Search, Stage::Selection].map(|stage| (stage, titles(stage))).into()
    }

    fn confirm(&self, repository: &Repository) -> StudyResult<()> {
        let Self { invocation, frozen: Frozen { study, starts }, design, selection, .. } = self;
        // Uncommitted files make a new commit each time, and the same tree.
        let trees = Vec::from_iter(starts.values().map(|start| &start.tree));
        let sha256 = Digest::of_value(&json!([selection.round, study.cases, trees]));
        let matter =
            ConfirmationSubject::Evaluation { design: design.clone(), cases: self.cases(), commands: study.commands() };
        let calls = design.calls(1 + usize::from(invocation.study_agents.is_reviewed));
        invocation.confirm(ConfirmationRequest::new(
            sha256,
            matter,
            calls,
            invocation.usual_usd().or(study.usual_usd),
        ))?;
        Ok(starts
            .values()
            .try_for_each(|Snapshot { commit, .. }| repository.keep(&format!("studies/{commit}"), commit))?)
    }

    fn file(&self, home: &Loop, results: &Results) -> Result<Filing> {
        let id = format!("study-{:.SHORT_DIGEST$}", self.selection.round);
        let (experiments, runs) =
            home.with_plain(|it| Ok((it.layout().experiments.clone(), it.state().ledger().len())))?;
        match self.frozen.study.experiment(&id, &format!("{experiments}/{id}"), results, &SystemClock.now()) {
            Ok((experiment, files)) => {
                files.iter().try_for_each(|(path, text)| write(&home.dir.join(path), text))?;
                let receipt =
                    home.evolve(&Source::new(format!("{id}.json"), &Document::new(&experiment)?.to_json()), None)?;
                Ok(Filing::Filed { file: receipt.file.into_string(), outcome: receipt.outcome.outcome })
            }
            Err(reason) => self
                .invocation
                .folder
                .update(|record| _ = record.unfiled.insert(runs as u64))
                .map(|()| Filing::Unfiled { reason }),
        }
    }

    fn attempt(&self, stage: Stage, instructions: &str, case: &StrategyCase, repeat: u8) -> StudyResult<Grade> {
        let Frozen { study, starts } = &self.frozen;
        let call = Call {
            project: self.project,
            outline: study.outline(case),
            role: Role::Worker,
            instructions: Some(instructions),
            is_reviewed: self.invocation.study_agents.is_reviewed,
            start: starts.get(&case.id),
            salt: json!([self.selection.round, case.id, repeat]),
        };
        Ok(study.grade(case, &self.invocation.call(stage, &call)?.trial))
    }
}

impl Lab for StrategyLab<'_> {
    type Error = Halt;

    fn write(&self, stage: Stage, order: &Order<'_>) -> StudyResult<std::result::Result<String, String>> {
        let (task, salt) =
            (StudyTask::for_strategy(&self.frozen.study, order), json!([self.selection.round, order.generation]));
        // An empty folder, since the project has what the cases are about.
        self.invocation.ask(stage, &self.invocation.folder.desk(), task, salt, |text| Ok(text.to_owned()))
    }

    fn grade(&self, stage: Stage, contenders: &[&str]) -> StudyResult<Vec<Vec<Grade>>> {
        self.invocation.folder.update(|record| note_stage(record, &self.selection, stage, Vec::new()))?;
        let attempt = |case: &StrategyCase, instructions: &str, repeat| self.attempt(stage, instructions, case, repeat);
        self.invocation.grades(self.frozen.study.cases_of(stage), contenders, self.design.repeats, attempt)
    }
}
