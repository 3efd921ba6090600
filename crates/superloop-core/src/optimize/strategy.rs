//! A study of a loop's strategy: its cases, from the loop's history if need be, and the experiment that it files.

use serde::{Deserialize, Serialize};
use serde_json::json;
use superloop_protocol::{
    ApiVersion, Arm, Attestation, BaselineArm, Benchmark, CandidateArm, CaseEvaluation, CaseResult, CommandEvidence,
    Digest, Direction, Evolution, Exit, Experiment, ExperimentId, Id, Metric, Name, Outline, PassOrFail,
    Recommendation, RunLog, State, Strategy, StrategyCase, StrategyCases, Timestamp, Verdict, to_value,
};

use super::grade::{Grade, Score, mean};
use super::results::{Contest, Results, Showing};
use super::trial::Trial;
use super::{Design, Stage};
use crate::base::error::JournalError;
use crate::base::refusal::{Refusal, ensure, refusal};
use crate::base::store::{Clock, Store, pretty};
use crate::base::text::{distinct, headline, repeated, slug};
use crate::contract::document::Contract;
use crate::gate::check::describe_check;
use crate::journal::v2::PlainJournal;
use crate::prompt::brief::{Brief, SAYING_LIMIT};
use crate::state::evolution::{Evolving, anchor_of};
use crate::state::outcome::Outcome;

const MAX_FROM_HISTORY: usize = 30;
const MAX_FAILURES: usize = 20;

/// A failure on the loop's record.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PastFailure {
    pub item: String,
    pub task: String,
    pub failure: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct StrategyStudy {
    pub baseline: Strategy,
    pub baseline_sha256: Digest,
    pub rules: Evolution,
    pub objective: String,
    pub criteria: Vec<String>,
    pub cases: StrategyCases,
    /// The failures that the proposer is shown. None comes from a select case.
    pub failures: Vec<PastFailure>,
    /// What a run of the loop has cost.
    pub usual_usd: Option<f64>,
}

impl StrategyStudy {
    /// `logs` are the newest first. Fails unless the loop would take an experiment on these cases now.
    pub(crate) fn new(
        contract: &Contract,
        state: &State,
        baseline: Strategy,
        mut cases: StrategyCases,
        logs: &[RunLog],
    ) -> Result<Self, Refusal> {
        let evolving = Evolving::of(contract, state)?;
        evolving.takes_experiment()?;
        let Metric { name, minimum_samples: least, minimum_improvement, .. } = &evolving.rules.metric;
        ensure!(
            *minimum_improvement <= 1.0,
            Malformed,
            "a study measures the share of cases that are proven, and `{name}` must gain more than 1"
        );
        let results = || logs.iter().flat_map(|log| log.results.iter().map(move |result| (log, result)));
        let failures = results().filter(|(_, result)| result.verdict != Verdict::Pass).map(|(log, result)| {
            let found =
                logs.iter().chain([log]).flat_map(|log| &log.discovered).find(|found| found.id == result.item_id);
            let task = contract.part(&result.item_id).map(|part| &part.objective).or(found.map(|found| &found.summary));
            let task = task.unwrap_or(&result.item_id).clone();
            PastFailure { item: result.item_id.clone(), task, failure: result.summary.clone() }
        });
        let mut failures: Vec<_> = failures.collect();
        if cases.select.is_empty() {
            // An item that has passed since has no work left to do.
            let is_open = |item: &&String| {
                results().find(|(_, it)| it.item_id == **item).is_some_and(|(_, it)| it.verdict != Verdict::Pass)
            };
            let open = distinct(failures.iter().map(|it| &it.item).filter(is_open));
            let wanted = (open.len() * 2 / 3).max(*least).min(MAX_FROM_HISTORY.max(*least));
            let chosen: Vec<_> = open
                .into_iter()
                .take(wanted)
                .filter_map(|item| failures.iter().find(|it| it.item == *item))
                .cloned()
                .collect();
            failures.retain(|past| chosen.iter().all(|case| case.item != past.item));
            let case = |(it, number): (&PastFailure, u32)| {
                let id = format!("case-{number}-{:.40}", slug(&it.item));
                StrategyCase::new(Id::new(id.trim_end_matches('-')), goal_of_item(contract, it))
            };
            cases.select = chosen.iter().zip(1..).map(case).collect();
        }
        failures.retain(|past| cases.select.iter().all(|case| case.id.as_str() != past.item));
        failures.truncate(MAX_FAILURES);
        let (count, twice) =
            (cases.select.len(), repeated(cases.train.iter().chain(&cases.select).map(|case| &case.id)));
        ensure!(
            count >= *least,
            Evidence,
            "the contract asks for {least} cases, and there are {count}; list more under `select` in a file of cases"
        );
        twice.map_or(Ok(()), |id| Err(refusal!(Malformed, "two cases have the id `{id}`")))?;
        let (objective, criteria) = (contract.goal.objective.clone(), contract.goal.acceptance_criteria.clone());
        let usual_usd = mean(logs.iter().map(|log| log.budget.estimated_usd).filter(|usd| *usd > 0.0));
        let (baseline_sha256, rules) = (evolving.active.sha256, evolving.rules.clone());
        Ok(Self { baseline, baseline_sha256, rules, objective, criteria, cases, failures, usual_usd })
    }

    pub fn design(&self, tries: u32) -> Design {
        let usual = Design::new(self.cases.train.len(), self.cases.select.len());
        Design {
            generations: self.cases.generations.unwrap_or(usual.generations),
            repeats: self.cases.repeats.unwrap_or(usual.repeats),
            margin: (self.rules.metric.minimum_improvement * 1e8).round() / 1e6,
            tries,
            is_pass_or_fail: true,
            ..usual
        }
    }

    pub fn cases_of(&self, stage: Stage) -> &[StrategyCase] {
        if stage == Stage::Search { &self.cases.train } else { &self.cases.select }
    }

    /// Lists the commands that the trials run, besides agents.
    pub fn commands(&self) -> Vec<String> {
        let checks = self.cases.train.iter().chain(&self.cases.select).flat_map(|case| self.outline(case).verify);
        distinct(self.cases.setup.iter().cloned().chain(checks))
    }

    /// Builds a case's outline. It is the same for every candidate, since only the worker gets the instructions.
    pub fn outline(&self, case: &StrategyCase) -> Outline {
        let mut outline = Outline::new(&case.goal);
        outline.verify = distinct(self.rules.evaluator.commands.iter().chain(&case.verify).cloned());
        (outline.setup, outline.criteria) = (self.cases.setup.clone(), self.criteria.clone());
        outline
    }

    pub fn grade(&self, case: &StrategyCase, trial: &Trial) -> Grade {
        let report = &trial.report;
        if let Some(mishap) = &trial.mishap {
            return Grade::Unevaluated(mishap.clone());
        }
        let observed = self.outline(case).verify.into_iter().map(|command| {
            let check = trial.check(&command);
            let exit_code = check.map_or(-1, |check| if let Exit::Code(code) = check.exit { code.into() } else { -1 });
            let summary = check.map_or(format!("not run, as {}", headline(&report.reason, 300)), |check| {
                format!(
                    "observed in {}: {}, on the tree {}, with the log {}",
                    report.name,
                    describe_check(check),
                    check.tree,
                    check.log_sha256
                )
            });
            CommandEvidence { command, exit_code, summary }
        });
        let is_proven = report.outcome == Outcome::Proven;
        Grade::Scored(Score {
            answer: None,
            points: if is_proven { 100 } else { 0 },
            lost: Vec::from_iter((!is_proven).then(|| "the case is proven".into())),
            feedback: report.reason.clone(),
            observed: observed.collect(),
            trials: vec![report.name.clone()],
            ..Score::default()
        })
    }

    /// The protocol's experiment and the files in `folder` that it refers to, or why the protocol would take none.
    pub fn experiment(
        &self,
        id: &str,
        folder: &str,
        results: &Results,
        now: &Timestamp,
    ) -> Result<(Experiment, Vec<(String, String)>), String> {
        let contest @ Contest { original, challenger, showing, .. } =
            results.selection.as_ref().ok_or("there was no challenger")?;
        let pairs = self.cases.select.iter().zip(original.iter().zip(challenger));
        let pairs: Vec<_> =
            pairs.filter_map(|(case, (old, new))| Some((&case.id, [old.score()?, new.score()?]))).collect();
        let Evolution { metric, evaluator, .. } = &self.rules;
        if pairs.len() < metric.minimum_samples {
            return Err(format!("only {} cases could be evaluated for both", pairs.len()));
        }
        let passing = |command: &String| {
            let mut observed = pairs.iter().flat_map(|(_, [old, new])| new.observed.iter().chain(&old.observed));
            let found = observed.find(|it| it.command == *command && it.exit_code == 0);
            found.cloned().ok_or(format!("`{command}` passed in no case, and the protocol wants evidence that it did"))
        };
        let evidence = distinct(&evaluator.commands).into_iter().map(passing).collect::<Result<Vec<_>, _>>()?;
        let strategy = Strategy {
            version: self.baseline.version + 1,
            instructions: results.candidates[contest.candidate].instructions.clone(),
            hypothesis: Some(format!("Proposed from recorded failures; {}", results.reason())),
            parent_version: Some(self.baseline.version),
            created_at: Some(now.clone()),
            ..self.baseline.clone()
        };
        let case_ids: Vec<_> = pairs.iter().map(|(id, _)| id.to_string()).collect();
        let manifest = json!({ "caseIds": case_ids, "cases": self.cases.select, "comparison": contest.comparison });
        let mut files = Vec::new();
        let mut file = |name: String, value: &serde_json::Value| {
            files.push((format!("{folder}/{name}.json"), pretty(value)));
            (format!("{folder}/{name}.json"), Digest::of_bytes(pretty(value).as_bytes()))
        };
        let (manifest, sha256) = file("manifest".into(), &manifest);
        let arms = [(0, Arm::Baseline, self.baseline_sha256.clone()), (1, Arm::Candidate, anchor_of(&strategy).sha256)];
        let arms = arms.map(|(side, arm, strategy_sha256)| {
            let results = Vec::from_iter(pairs.iter().map(|(case, scores)| {
                let Score { points, lost, observed, trials, .. } = scores[side];
                let score =
                    f64::from(if metric.direction == Direction::Maximize { *points } else { 100 - points }) / 100.0;
                let verdict = if lost.is_empty() { PassOrFail::Pass } else { PassOrFail::Fail };
                let evaluation = CaseEvaluation {
                    identity: evaluator.name.clone(),
                    context_id: trials.iter().map(Name::as_str).collect::<Vec<_>>().join(" "),
                    evaluated_at: now.clone(),
                    arm,
                    strategy_sha256: strategy_sha256.clone(),
                    evidence: observed.clone(),
                };
                let content = json!({ "caseId": case, "score": score, "verdict": verdict, "evaluation": evaluation });
                let (artifact, sha256) = file(format!("{arm}-{case}"), &content);
                CaseResult { case_id: case.to_string(), score, verdict, artifact, sha256, evaluation }
            }));
            (strategy_sha256, results.iter().map(|it| it.score).sum::<f64>() / results.len() as f64, results)
        });
        let ([(strategy_sha256, score, results), new], samples) = (arms, pairs.len());
        let baseline = BaselineArm { version: self.baseline.version, strategy_sha256, score, samples, results };
        let (strategy_sha256, score, results) = new;
        let candidate = CandidateArm { strategy, strategy_sha256, score, samples, results };
        let benchmark = Benchmark { manifest, sha256, case_ids };
        let evaluator = Attestation {
            identity: evaluator.name.clone(),
            context_id: id.to_owned(),
            evaluated_at: now.clone(),
            benchmark_sha256: Digest::of_value(
                &json!({ "benchmark": benchmark, "baseline": baseline, "candidate": candidate }),
            ),
            evidence_sha256: Digest::of_value(&to_value(&evidence)),
        };
        let recommendation = match showing {
            Showing::Better => Recommendation::Promote,
            Showing::Inconclusive => Recommendation::NeedsHuman,
            Showing::NoBetter | Showing::Disqualified => Recommendation::Reject,
        };
        let experiment = Experiment {
            api_version: ApiVersion::V2,
            loop_name: self.baseline.loop_name.clone(),
            experiment_id: ExperimentId::new(id),
            metric: metric.name.clone(),
            benchmark,
            baseline,
            candidate,
            evaluator,
            evidence,
            recommendation,
        };
        Ok((experiment, files))
    }
}

pub(crate) fn goal_of_item(contract: &Contract, PastFailure { item, task, .. }: &PastFailure) -> String {
    let mut brief = Brief::default();
    brief.say(&format!("{}\n\n{}", contract.goal.objective.trim(), contract.handoff.prompt.trim()));
    brief.quote("The one item to work on:", &format!("{item}: {task}"), 4 * SAYING_LIMIT);
    brief.render("")
}

impl<S: Store, C: Clock> PlainJournal<S, C> {
    /// A study of the active strategy on these cases. Fails unless the loop would take its experiment now.
    pub fn study(&self, cases: StrategyCases) -> Result<StrategyStudy, JournalError> {
        let (baseline, logs) = self.recent_history()?;
        Ok(StrategyStudy::new(self.contract(), self.state(), baseline, cases, &logs)?)
    }
}
