//! What a study may still spend, and what its earlier rounds mean for this one.

use std::collections::BTreeMap;

use serde::Serialize;
use superloop_protocol::{Bill, Digest, EvolutionTrigger, Selection, StudyRecord, Unsealing};

use super::Stage;

/// The cost of the calls that a round rests on, whenever they were made.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Bills(BTreeMap<Stage, Bill>);

impl Bills {
    pub fn add(&mut self, stage: Stage, bill: Bill) {
        self.0.insert(stage, self.of(stage) + bill);
    }

    pub fn of(&self, stage: Stage) -> Bill {
        self.0.get(&stage).copied().unwrap_or_default()
    }

    pub fn iter(&self) -> impl Iterator<Item = (Stage, Bill)> {
        self.0.iter().map(|(stage, bill)| (*stage, *bill))
    }

    pub fn total(&self) -> Bill {
        self.iter().fold(Bill::default(), |total, (_, bill)| total + bill)
    }

    /// Returns the mean cost of the calls whose cost is known.
    pub fn usual_usd(&self) -> Option<f64> {
        let Bill { calls, usd, unpriced, .. } = self.total();
        (calls > unpriced).then(|| usd / (calls - unpriced) as f64)
    }

    /// Why no call may start in this stage.
    pub fn overrun(&self, stage: Stage, max_usd: Option<f64>, max_stage_usd: Option<f64>) -> Option<String> {
        let caps = [
            ("the study".into(), self.total(), max_usd),
            (format!("the {stage} stage"), self.of(stage), max_stage_usd),
        ];
        caps.into_iter().find_map(|(what, Bill { usd, .. }, cap): (String, _, _)| {
            cap.filter(|cap| usd >= *cap).map(|cap| format!("{what} has spent ${usd:.2} of its ${cap:.2}"))
        })
    }
}

/// Counts the challengers compared with this original, including this round's.
pub fn tries(record: &StudyRecord, this: &Selection) -> u32 {
    let earlier = record.selections.iter().take_while(|it| *it != this);
    earlier.filter(|it| it.original == this.original).count() as u32 + 1
}

/// Records the cases that a stage uses up, before its first call.
pub fn note_stage(record: &mut StudyRecord, this: &Selection, stage: Stage, cases: Vec<Digest>) {
    if stage == Stage::Selection && !record.selections.contains(this) {
        record.selections.push(this.clone());
    }
    if stage == Stage::Audit && record.audits.iter().all(|it| it.round != this.round) {
        record.audits.push(Unsealing { round: this.round.clone(), cases });
    }
}

/// Whether another round has opened any of these cases.
pub fn sealed_are_spent(record: &StudyRecord, round: &Digest, cases: &[Digest]) -> bool {
    record.audits.iter().filter(|it| it.round != *round).flat_map(|it| &it.cases).any(|case| cases.contains(case))
}

/// A round that files nothing leaves an experiment due, so a daemon waits for as many new runs as make one due.
pub fn is_resting(record: &StudyRecord, runs: u64, trigger: &EvolutionTrigger) -> bool {
    record.unfiled.last().is_some_and(|then| (*then..then + trigger.after_runs).contains(&runs))
}
