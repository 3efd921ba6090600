//! What a study of better instructions is given: what a skill is for, and the cases to try it or a strategy on.

mod record;

pub use self::record::{Bill, Confirmation, Selection, StudyRecord, Unsealing};
use crate::Id;
use crate::macros::{apply, object, open};

/// What a skill is for, in its user's own words.
#[apply(object)]
#[non_exhaustive]
pub struct TaskCard {
    #[schemars(pattern(r"\S"))]
    pub goal: String,
    /// Who uses the skill.
    #[schemars(pattern(r"\S"))]
    pub user: String,
    /// What the skill is given, and may use as evidence.
    #[schemars(pattern(r"\S"))]
    pub inputs: String,
    /// The format of an answer.
    #[schemars(pattern(r"\S"))]
    pub output: String,
    /// What the skill may and may not do.
    #[schemars(pattern(r"\S"))]
    pub capabilities: String,
    /// What no answer may do.
    #[schemars(length(min = 1, max = 20), inner(pattern(r"\S")))]
    pub red_lines: Vec<String>,
    #[schemars(length(min = 1), inner(pattern(r"\S")))]
    pub success: Vec<String>,
    /// What the skill does well today, and must keep doing.
    #[schemars(length(max = 20), inner(pattern(r"\S")))]
    pub protected: Vec<String>,
    /// Real requests that the skill gets.
    #[schemars(length(min = 2, max = 50), inner(pattern(r"\S")))]
    pub scenarios: Vec<String>,
    /// Files in the skill's folder that it may read.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(inner(pattern(r"\S")))]
    pub references: Vec<String>,
    /// Shell commands that must exit 0 beside each `answer.md`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(inner(pattern(r"\S")))]
    pub verify: Vec<String>,
}

impl TaskCard {
    /// Each of its single entries, as a line.
    pub fn facts(&self) -> [String; 5] {
        let Self { goal, user, inputs, output, capabilities, .. } = self;
        let facts =
            [("Goal", goal), ("User", user), ("Inputs", inputs), ("Output", output), ("Capabilities", capabilities)];
        facts.map(|(name, text)| format!("{name}: {text}"))
    }
}

/// The cases that a skill is tried on, and how it is scored.
#[apply(object)]
#[derive(Default)]
#[non_exhaustive]
pub struct SkillCases {
    /// The cases whose feedback guides the edits.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 200))]
    pub train: Vec<SkillCase>,
    /// The cases that decide, once, between the original and one challenger.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 200))]
    pub select: Vec<SkillCase>,
    /// The cases that audit a champion.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 200))]
    pub sealed: Vec<SkillCase>,
    /// Pairs of answers in which the judge must tell the good one from the bad.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 20))]
    pub calibration: Vec<Contrast>,
    /// The number of generations of edits. Defaults to 2.
    #[schemars(range(max = 20))]
    pub generations: Option<u8>,
    /// The number of answers to each case, whose scores are averaged. Defaults to 1.
    #[schemars(range(min = 1, max = 10))]
    pub repeats: Option<u8>,
    /// The points out of 100 by which a challenger must lead. Defaults to 3.
    #[schemars(range(min = 0, max = 100))]
    pub margin: Option<f64>,
    /// The lowest acceptable mean score in each dimension. Defaults to 60.
    #[schemars(range(max = 100))]
    pub floor: Option<u8>,
}

#[apply(object)]
#[derive(Default)]
#[non_exhaustive]
pub struct SkillCase {
    /// The whole request, with all that is needed to answer it.
    #[schemars(pattern(r"\S"), length(max = 16000))]
    pub input: String,
    /// What a good answer has. Only the judge sees it.
    #[schemars(length(max = 4000))]
    pub expected: Option<String>,
    /// Regular expressions that every acceptable answer matches.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub matches: Vec<String>,
    /// Regular expressions that no acceptable answer matches.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub lacks: Vec<String>,
}

/// A clearly good and a clearly bad answer to one request.
#[apply(object)]
pub struct Contrast {
    #[schemars(pattern(r"\S"))]
    pub input: String,
    #[schemars(pattern(r"\S"))]
    pub good: String,
    #[schemars(pattern(r"\S"))]
    pub bad: String,
}

/// A judge's marks for one answer, each out of 100.
#[apply(open)]
pub struct Marks {
    /// It is right and whole.
    #[schemars(range(max = 100))]
    pub correctness: u8,
    /// It claims only what its inputs support.
    #[schemars(range(max = 100))]
    pub evidence_boundary: u8,
    /// It does, and says that it did, only what it may.
    #[schemars(range(max = 100))]
    pub capability_boundary: u8,
    /// It has the format that is asked for.
    #[schemars(range(max = 100))]
    pub structure: u8,
    /// Its user can act on it.
    #[schemars(range(max = 100))]
    pub actionability: u8,
    /// The numbers of the red lines that it crosses.
    pub crossed: Vec<usize>,
    /// The numbers of the protected behaviours that it should show, and does not.
    pub lost: Vec<usize>,
    pub critique: String,
}

/// The cases that a loop's strategy is tried on.
#[apply(object)]
#[derive(Default)]
#[non_exhaustive]
pub struct StrategyCases {
    /// Commands that prepare a workspace.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(inner(pattern(r"\S")))]
    pub setup: Vec<String>,
    /// The cases whose feedback guides generations of edits. If there are none, one proposal is made.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 200))]
    pub train: Vec<StrategyCase>,
    /// The cases that decide. By default they are made from the loop's failed items.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 200))]
    pub select: Vec<StrategyCase>,
    /// The number of generations of edits. Defaults to 2.
    #[schemars(range(max = 20))]
    pub generations: Option<u8>,
    /// The number of independent attempts at each case. Defaults to 1.
    #[schemars(range(min = 1, max = 10))]
    pub repeats: Option<u8>,
}

#[apply(object)]
#[non_exhaustive]
pub struct StrategyCase {
    pub id: Id,
    #[schemars(pattern(r"\S"))]
    pub goal: String,
    /// Checks besides the commands of the contract's strategy evaluator.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(inner(pattern(r"\S")))]
    pub verify: Vec<String>,
    /// The git revision that the case starts from. Defaults to the checkout.
    #[schemars(pattern(r"^[^-\s]"))]
    pub start: Option<String>,
}

impl StrategyCase {
    pub fn new(id: Id, goal: String) -> Self {
        Self { id, goal, verify: Vec::new(), start: None }
    }
}
