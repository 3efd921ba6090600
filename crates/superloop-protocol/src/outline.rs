use crate::macros::{apply, object, open};
use crate::{Id, Recur, Risk, Safeguards, Size};

/// The short form of a goal, which core expands into a contract.
#[apply(open)]
#[derive(Default)]
#[schemars(deny_unknown_fields)]
pub struct Outline {
    #[schemars(pattern(r"\S"))]
    pub goal: String,
    /// The Goal's checks: shell commands that must exit 0.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(inner(pattern(r"\S")))]
    pub verify: Vec<String>,
    #[serde(flatten)]
    pub safeguards: Safeguards,
    /// What the result must meet besides its checks.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(inner(pattern(r"\S")))]
    pub criteria: Vec<String>,
    /// Commands that prepare a workspace.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(inner(pattern(r"\S")))]
    pub setup: Vec<String>,
    /// Globs of ignored files to copy from the checkout into each workspace.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(inner(pattern(r"\S")))]
    pub copy: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub non_goals: Vec<String>,
    /// Design choices that are settled.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub decisions: Vec<String>,
    /// Files that a worker should read first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub context: Vec<String>,
    /// What was done before, or said elsewhere. Briefs quote it as data.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub background: Vec<Background>,
    /// The GitHub issue that a pull request closes, as `HOST/OWNER/NAME#NUMBER`.
    #[schemars(pattern(r"^[A-Za-z0-9.:-]+/[A-Za-z0-9._-]+/[A-Za-z0-9._-]+#[0-9]+$"))]
    pub issue: Option<String>,
    /// The way of working: `bugfix`, `feature`, `refactor`, `investigate`, `docs`, or one of the project's.
    pub flow: Option<Id>,
    /// The skills of each Part that names none itself.
    pub skills: Option<Vec<String>>,
    pub recur: Option<Recur>,
    /// The Parts of the goal. If there are none, the goal is one Part.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 1000))]
    pub parts: Vec<OutlinePart>,
}

impl Outline {
    pub fn new(goal: impl Into<String>) -> Self {
        Self { goal: goal.into(), ..Self::default() }
    }
}

/// A text that bears on the goal, and that someone other than the user may have written.
#[apply(object)]
#[non_exhaustive]
pub struct Background {
    /// A title for the text.
    #[schemars(pattern(r"\S"))]
    pub title: String,
    pub text: String,
}

impl Background {
    pub fn new(title: impl Into<String>, text: impl Into<String>) -> Self {
        Self { title: title.into(), text: text.into() }
    }
}

#[apply(object)]
#[non_exhaustive]
pub struct OutlinePart {
    pub id: Id,
    #[schemars(pattern(r"\S"))]
    pub objective: String,
    /// The team's role that works on the Part.
    pub role: Option<Id>,
    /// The Part's size. A team routes Parts by `size` and `risk`.
    pub size: Option<Size>,
    pub risk: Option<Risk>,
    /// The project's skills that the Part follows. Defaults to the outline's, or else those that match.
    pub skills: Option<Vec<String>>,
    /// The Parts that must pass first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub after: Vec<Id>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(inner(pattern(r"\S")))]
    pub verify: Vec<String>,
    /// Whether it has the Goal's checks too. While other Parts remain, those may fail as they did at the start.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub shares_checks: bool,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(inner(pattern(r"\S")))]
    pub criteria: Vec<String>,
    /// Files that must exist when the Part is done; they are kept by digest.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(inner(pattern(r"\S")))]
    pub artifacts: Vec<String>,
}

impl OutlinePart {
    pub fn new(id: impl Into<String>, objective: impl Into<String>) -> Self {
        Self {
            id: Id::new(id),
            objective: objective.into(),
            role: None,
            size: None,
            risk: None,
            skills: None,
            after: Vec::new(),
            verify: Vec::new(),
            shares_checks: false,
            criteria: Vec::new(),
            artifacts: Vec::new(),
        }
    }
}
