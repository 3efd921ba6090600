//! What a study remembers besides its trials. A *round* is one frozen evaluation, known by its digest.

use std::collections::BTreeSet;

use crate::macros::{apply, object};
use crate::{Digest, Settings, Timestamp};

#[apply(object)]
#[derive(Default)]
#[non_exhaustive]
pub struct StudyRecord {
    pub format: u32,
    /// Those that were given, without what files and variables add.
    pub settings: Settings,
    pub max_usd: Option<f64>,
    pub max_stage_usd: Option<f64>,
    pub confirmations: Vec<Confirmation>,
    /// What each draft of cases has cost.
    pub drafts: Vec<Bill>,
    /// After each, the judge is asked afresh.
    pub failed_calibrations: u32,
    /// The rounds that have taken a challenger to the select cases.
    pub selections: Vec<Selection>,
    /// Those that have opened sealed cases.
    pub audits: Vec<Unsealing>,
    /// For each round that had no experiment to file, the runs that the loop had by then.
    pub unfiled: BTreeSet<u64>,
    /// What a call has lately cost.
    pub usual_usd: Option<f64>,
}

#[apply(object)]
pub struct Confirmation {
    /// Of a task card or a round.
    pub sha256: Digest,
    pub actor: String,
    pub at: Timestamp,
    /// Whether it was given in advance.
    pub unseen: bool,
}

#[apply(object)]
pub struct Selection {
    pub round: Digest,
    pub original: Digest,
}

#[apply(object)]
pub struct Unsealing {
    pub round: Digest,
    pub cases: Vec<Digest>,
}

#[apply(object)]
#[derive(Copy, Default)]
#[non_exhaustive]
pub struct Bill {
    /// Turns of an agent.
    pub calls: u64,
    /// What is known of their cost.
    pub usd: f64,
    /// The calls whose whole cost is not known.
    pub unpriced: u64,
}

impl std::ops::Add for Bill {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { calls: self.calls + other.calls, usd: self.usd + other.usd, unpriced: self.unpriced + other.unpriced }
    }
}
