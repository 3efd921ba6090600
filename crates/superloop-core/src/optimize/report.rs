//! What a study asks a human to confirm, and its results.

use std::collections::BTreeMap;

use serde::Serialize;
use superloop_protocol::{Digest, ExperimentOutcome, Role, TaskCard};

use super::ledger::Bills;
use super::results::Results;
use super::{Design, Stage};

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct StudyReport {
    pub outcome: StudyOutcome,
    pub reason: String,
    /// The study's directory.
    pub directory: String,
    pub spent: Bills,
    /// What waits to be confirmed.
    pub question: Option<ConfirmationRequest>,
    pub conclusion: Option<Conclusion>,
}

impl StudyReport {
    pub fn new(outcome: StudyOutcome, reason: impl Into<String>) -> Self {
        let (directory, spent) = Default::default();
        Self { outcome, reason: reason.into(), directory, spent, question: None, conclusion: None }
    }

    pub fn asking(question: ConfirmationRequest) -> Self {
        let what = if matches!(question.matter, ConfirmationSubject::Card(_)) { "task card" } else { "evaluation" };
        Self {
            question: Some(question),
            ..Self::new(StudyOutcome::NeedsHuman, format!("the {what} waits to be confirmed"))
        }
    }

    pub fn concluding(conclusion: Conclusion) -> Self {
        let reason = conclusion.results.reason();
        let (outcome, reason) = match (conclusion.results.champion(), &conclusion.experiment) {
            (None, _) | (_, Some(Filing::Unfiled { .. })) => (StudyOutcome::KeptOriginal, reason),
            (_, Some(Filing::Filed { outcome: ExperimentOutcome::Rejected, .. })) => (
                StudyOutcome::KeptOriginal,
                format!("{reason}, but the protocol wants the threshold met and every case passed"),
            ),
            _ => (StudyOutcome::Champion, reason),
        };
        Self { conclusion: Some(conclusion), ..Self::new(outcome, reason) }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum StudyOutcome {
    Champion,
    KeptOriginal,
    NeedsHuman,
    OutOfMoney,
    Interrupted,
    /// Only in a daemon's line; anywhere else it is an error.
    Error,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct ConfirmationRequest {
    /// The digest that confirms it.
    pub sha256: Digest,
    pub matter: ConfirmationSubject,
    /// Who proposes, answers and judges.
    pub players: Vec<(Role, String)>,
    /// The most calls that each stage makes, unless an agent must be asked again.
    pub calls: BTreeMap<Stage, usize>,
    pub estimated_usd: Option<f64>,
    pub max_usd: Option<f64>,
    pub max_stage_usd: Option<f64>,
}

impl ConfirmationRequest {
    pub fn new(
        sha256: Digest,
        matter: ConfirmationSubject,
        calls: BTreeMap<Stage, usize>,
        usual_usd: Option<f64>,
    ) -> Self {
        let estimated_usd = usual_usd.map(|usd| usd * calls.values().sum::<usize>() as f64);
        Self { sha256, matter, players: Vec::new(), calls, estimated_usd, max_usd: None, max_stage_usd: None }
    }

    /// What to warn of if the study is likely to stop at its cap.
    pub fn overrun(&self) -> Option<String> {
        let (usd, cap) = self.estimated_usd.zip(self.max_usd).filter(|(usd, cap)| usd > cap)?;
        Some(format!(
            "It may cost about ${usd:.2}, and would stop unfinished at its cap of ${cap:.2}; --max-usd raises that"
        ))
    }
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum ConfirmationSubject {
    Card(Box<TaskCard>),
    Evaluation {
        design: Design,
        /// What each train and select case asks. The sealed ones are only counted.
        cases: BTreeMap<Stage, Vec<String>>,
        /// All that would be run, besides agents.
        commands: Vec<String>,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Conclusion {
    pub round: Digest,
    pub design: Design,
    /// What each case asks, in the order of its grades. The sealed ones are here only once they were opened.
    pub cases: BTreeMap<Stage, Vec<String>>,
    #[serde(flatten)]
    pub results: Results,
    /// The report as a page, with its chart and diff.
    pub page: String,
    /// The champion's `SKILL.md`.
    pub skill: Option<String>,
    pub experiment: Option<Filing>,
}

impl Conclusion {
    pub fn new(round: Digest, design: Design, mut cases: BTreeMap<Stage, Vec<String>>, results: Results) -> Self {
        cases.retain(|stage, _| *stage != Stage::Audit || results.audit.is_some());
        Self { round, design, cases, results, page: String::new(), skill: None, experiment: None }
    }
}

/// What became of a strategy's experiment.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(untagged)]
pub enum Filing {
    Filed { file: String, outcome: ExperimentOutcome },
    Unfiled { reason: String },
}
