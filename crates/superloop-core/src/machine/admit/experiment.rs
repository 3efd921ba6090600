//! The rules that an experiment's own content must obey. Its scores are recomputed from its cases.

use serde_json::json;
use superloop_protocol::{
    Arm, Benchmark, CaseResult, CommandEvidence, Digest, Document, Evolution, Experiment, PassOrFail, Problem,
    Strategy, Timestamp,
};

use crate::base::refusal::require;
use crate::base::text::{repeated, same_role, same_set, trim};
use crate::contract::attribution::SKEW;
use crate::machine::evidence::Evidence;
use crate::state::evolution::Evolving;

/// How far a declared score may be from the mean of its cases.
const ROUNDING: f64 = 1e-9;

/// Where the manifest and the case files differ from what the experiment says of them.
pub(crate) fn file_problems(experiment: &Document<Experiment>, evidence: &Evidence) -> Vec<Problem> {
    let Benchmark { manifest, sha256, case_ids } = &experiment.benchmark;
    let mut problems = Vec::new();
    match evidence.json(manifest, sha256) {
        Ok(file) => {
            let listed = file["caseIds"].as_array().into_iter().flatten().map(|id| id.as_str());
            let agrees = same_set(listed, case_ids.iter().map(|id| Some(id.as_str())));
            require!(problems, agrees, "/benchmark/caseIds", "must be the `caseIds` of {manifest}, once each");
        }
        Err(refusal) => problems.push(Problem::new("/benchmark/manifest", refusal.to_string())),
    }
    for (arm, results) in
        [(Arm::Baseline, &experiment.baseline.results), (Arm::Candidate, &experiment.candidate.results)]
    {
        for (i, CaseResult { artifact, sha256, .. }) in results.iter().enumerate() {
            let (at, case) = (format!("/{arm}/results/{i}"), &experiment.value()[arm.to_string()]["results"][i]);
            let expected = ["caseId", "score", "verdict", "evaluation"].map(|key| (key, case[key].clone()));
            match evidence.json(artifact, sha256) {
                Ok(file) => {
                    let agrees = file == serde_json::Value::from_iter(expected);
                    require!(
                        problems,
                        agrees,
                        at,
                        "{artifact} must hold just this caseId, score, verdict and evaluation"
                    );
                }
                Err(refusal) => problems.push(Problem::new(at, refusal.to_string())),
            }
        }
    }
    problems
}

pub(super) fn problems(
    experiment: &Document<Experiment>,
    evolving: &Evolving<'_>,
    active: &Strategy,
    now: &Timestamp,
) -> Vec<Problem> {
    let mut rules = Rules { experiment, evolution: evolving.rules, now, problems: Vec::new() };
    rules.lineage(active, &evolving.active.sha256);
    let Experiment { baseline, candidate, .. } = &**experiment;
    rules.arm(Arm::Baseline, &baseline.strategy_sha256, baseline.score, baseline.samples, &baseline.results);
    rules.arm(Arm::Candidate, &candidate.strategy_sha256, candidate.score, candidate.samples, &candidate.results);
    rules.attestation();
    rules.problems
}

/// When the candidate was written and when each part of the experiment was evaluated.
pub(super) fn times(experiment: &Experiment) -> impl Iterator<Item = &Timestamp> {
    let cases = experiment.baseline.results.iter().chain(&experiment.candidate.results);
    let evaluated = cases.map(|case| &case.evaluation.evaluated_at).chain([&experiment.evaluator.evaluated_at]);
    evaluated.chain(&experiment.candidate.strategy.created_at)
}

struct Rules<'a> {
    experiment: &'a Document<Experiment>,
    evolution: &'a Evolution,
    now: &'a Timestamp,
    problems: Vec<Problem>,
}

impl Rules<'_> {
    fn push(&mut self, problem: Problem) {
        self.problems.push(problem);
    }

    fn lineage(&mut self, active: &Strategy, digest: &Digest) {
        let Experiment { loop_name, metric, baseline, candidate, .. } = &**self.experiment;
        let (name, version, wanted) = (&active.loop_name, active.version, &self.evolution.metric.name);
        require!(self, loop_name == name, "/loop", "`{loop_name}` must be `{name}`");
        require!(self, metric == wanted, "/metric", "`{metric}` must be `{wanted}`");
        let is_active = baseline.version == version && baseline.strategy_sha256 == *digest;
        require!(self, is_active, "/baseline", "must be the active strategy: version {version}, sha256 {digest}");

        let (strategy, at) = (&candidate.strategy, "/candidate/strategy");
        let digest = Digest::of_value(&self.experiment.value()["candidate"]["strategy"]);
        require!(self, candidate.strategy_sha256 == digest, "/candidate/strategySha256", "must be {digest}");
        require!(self, strategy.loop_name == *name, format!("{at}/loop"), "must be `{name}`");
        require!(self, strategy.version == version + 1, format!("{at}/version"), "must be {}", version + 1);
        require!(self, strategy.parent_version == Some(version), format!("{at}/parentVersion"), "must be {version}");
        let is_new = trim(&strategy.instructions) != trim(&active.instructions);
        require!(self, is_new, format!("{at}/instructions"), "must differ from the active strategy's");
    }

    fn arm(&mut self, arm: Arm, digest: &Digest, score: f64, samples: usize, results: &[CaseResult]) {
        let (cases, least) = (&self.experiment.benchmark.case_ids, self.evolution.metric.minimum_samples);
        let matched = same_set(results.iter().map(|result| &result.case_id), cases);
        require!(self, matched, format!("/{arm}/results"), "must have one result for each of the `caseIds`");
        let enough = samples == results.len() && samples >= least;
        require!(
            self,
            enough,
            format!("/{arm}/samples"),
            "{samples} must be the number of results, and at least {least}"
        );
        let mean = results.iter().map(|result| result.score).sum::<f64>() / results.len() as f64;
        require!(
            self,
            (score - mean).abs() <= ROUNDING,
            format!("/{arm}/score"),
            "{score} is not its cases' mean, {mean}"
        );

        for (i, CaseResult { evaluation, verdict, .. }) in results.iter().enumerate() {
            let at = format!("/{arm}/results/{i}/evaluation");
            self.evaluator(&at, &evaluation.identity, &evaluation.evaluated_at);
            let is_own = evaluation.arm == arm && evaluation.strategy_sha256 == *digest;
            require!(self, is_own, &at, "must have the `arm` {arm} and the `strategySha256` {digest}");
            self.commands(&format!("{at}/evidence"), &evaluation.evidence, *verdict == PassOrFail::Pass);
        }
    }

    fn attestation(&mut self) {
        let (Experiment { evaluator, evidence, .. }, value) = (&**self.experiment, self.experiment.value());
        let benchmark =
            json!({ "benchmark": value["benchmark"], "baseline": value["baseline"], "candidate": value["candidate"] });
        for (key, attested, value) in [
            ("benchmarkSha256", &evaluator.benchmark_sha256, &benchmark),
            ("evidenceSha256", &evaluator.evidence_sha256, &value["evidence"]),
        ] {
            let digest = Digest::of_value(value);
            require!(self, *attested == digest, format!("/evaluator/{key}"), "must be {digest}");
        }
        self.evaluator("/evaluator", &evaluator.identity, &evaluator.evaluated_at);
        self.commands("/evidence", evidence, true);
    }

    fn evaluator(&mut self, at: &str, identity: &str, time: &Timestamp) {
        let (role, created) = (&self.evolution.evaluator.name, &self.experiment.candidate.strategy.created_at);
        require!(self, same_role(identity, role), format!("{at}/identity"), "`{identity}` must be `{role}`");
        let possible = created.as_ref().map_or(i64::MIN, |created| created.millis() - SKEW)..=self.now.millis() + SKEW;
        let at = format!("{at}/evaluatedAt");
        require!(
            self,
            possible.contains(&time.millis()),
            at,
            "{time} must lie between the candidate's `createdAt` and now"
        );
    }

    fn commands(&mut self, at: &str, evidence: &[CommandEvidence], must_pass: bool) {
        let twice = repeated(evidence.iter().map(|entry| entry.command.as_str()));
        require!(self, twice.is_none(), at, "reports {:?} twice", twice.unwrap_or_default());
        for command in &self.evolution.evaluator.commands {
            let shown = evidence.iter().any(|entry| entry.command == *command && (entry.exit_code == 0 || !must_pass));
            require!(self, shown, at, "must show {command:?}{}", if must_pass { " with `exitCode` 0" } else { "" });
        }
    }
}
