//! A study: the search for better instructions, and the test of whether they are. One [`optimise`] serves a loop's
//! strategy and a skill, each through a [`Lab`] of its own.

mod briefs;
mod grade;
mod ledger;
mod purpose;
mod report;
mod results;
mod search;
mod skill;
mod statistics;
mod strategy;
mod trial;

use std::collections::BTreeMap;

use serde::Serialize;

pub use self::briefs::StudyTask;
pub use self::grade::{DIMENSIONS, Grade, Score, Shortfall, mean_of};
pub use self::ledger::{Bills, is_resting, note_stage, sealed_are_spent, tries};
pub use self::purpose::role_in_study;
pub use self::report::{Conclusion, ConfirmationRequest, ConfirmationSubject, Filing, StudyOutcome, StudyReport};
pub use self::results::{Candidate, Contest, Method, Results, Showing};
pub use self::search::{LONGEST_INSTRUCTIONS, Lab, Order, optimise};
pub use self::skill::{SkillStudy, with_instructions};
pub use self::statistics::Comparison;
pub use self::strategy::{PastFailure, StrategyStudy};
pub use self::trial::{Trial, TrialState};

/// The stages of a study, in order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, serde::Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Stage {
    Draft,
    Calibration,
    /// The search for candidates, on the train cases.
    Search,
    Selection,
    /// A one-shot rewrite, on the select cases.
    Control,
    /// The audit of a champion, on the sealed cases.
    Audit,
}

impl std::fmt::Display for Stage {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}

/// The size and the rules of a study, which are fixed before it starts.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Design {
    /// The number of train cases.
    pub train: usize,
    pub select: usize,
    pub sealed: usize,
    /// The judge's good and bad answers.
    pub calibration: usize,
    pub generations: u8,
    pub repeats: u8,
    /// Whether the second starting point is written afresh. A one-shot rewrite is then the control, and not that start.
    pub starts_afresh: bool,
    /// Whether an attempt scores all or nothing.
    pub is_pass_or_fail: bool,
    pub margin: f64,
    pub floor: u8,
    /// The challengers that this original has met, this study's included.
    pub tries: u32,
}

impl Design {
    pub fn new(train: usize, select: usize) -> Self {
        let (sealed, calibration, generations, repeats) = (0, 0, 2, 1);
        Self {
            train,
            select,
            sealed,
            calibration,
            generations,
            repeats,
            starts_afresh: false,
            is_pass_or_fail: false,
            margin: 3.0,
            floor: 60,
            tries: 1,
        }
    }

    /// Returns this try's significance level. Over any number of tries, the levels add up to less than 5%.
    pub fn alpha(&self) -> f64 {
        0.05 / (f64::from(self.tries) * (f64::from(self.tries) + 1.0))
    }

    /// Returns the fewest cases on which winning every case can be told from luck.
    pub fn fewest_cases(&self) -> usize {
        (-self.alpha().log2()).ceil() as usize
    }

    /// Returns the most calls that each stage makes, if an answer takes `for_an_answer` calls and none is repeated.
    pub fn calls(&self, for_an_answer: usize) -> BTreeMap<Stage, usize> {
        let (each, written) = (for_an_answer * usize::from(self.repeats), 1 + self.edits().count());
        let stages = [
            (Stage::Calibration, self.calibration),
            (Stage::Search, written + (1 + written) * self.train * each),
            (Stage::Selection, 2 * self.select * each),
            (Stage::Control, usize::from(self.starts_afresh) * (1 + self.select * each)),
            (Stage::Audit, 2 * self.sealed * each),
        ];
        stages.into_iter().filter(|(_, calls)| *calls > 0).collect()
    }

    fn generations(&self) -> impl Iterator<Item = u8> + use<> {
        1..=if self.train == 0 { 0 } else { self.generations }
    }

    fn edits(&self) -> impl Iterator<Item = Method> {
        self.generations().flat_map(|_| Method::EDITS)
    }
}
