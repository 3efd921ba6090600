//! How far the whole change of a loop reaches.

use crate::macros::{apply, choice, object};

/// From the least to the most. Each demands all that those before it do.
#[apply(choice)]
#[derive(Default, PartialOrd, Ord)]
#[non_exhaustive]
pub enum ImpactLevel {
    #[default]
    Local,
    /// A check must reach each caller of a changed definition.
    Shared,
    /// An evaluator must pass the whole, knowing its impact.
    Wide,
    /// A human must accept the risk.
    Critical,
}

/// Globs of files whose change has at least this level.
#[apply(object)]
#[derive(Default)]
#[non_exhaustive]
pub struct ImpactRules {
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(inner(pattern(r"\S")))]
    pub wide: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(inner(pattern(r"\S")))]
    pub critical: Vec<String>,
}

impl ImpactRules {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// Rules only ever add up.
    pub fn add(&mut self, more: &Self) {
        for (ours, theirs) in [(&mut self.wide, &more.wide), (&mut self.critical, &more.critical)] {
            ours.extend(Vec::from_iter(theirs.iter().filter(|glob| !ours.contains(glob)).cloned()));
        }
    }
}

/// The review of all that differs between the starting tree and one snapshot. Each list holds its first entries.
#[apply(object)]
#[derive(Default)]
#[non_exhaustive]
#[doc(hidden)]
pub struct Impact {
    pub level: ImpactLevel,
    /// Why it has that level.
    pub reasons: Vec<String>,
    pub definitions: Vec<ChangedDefinition>,
    /// Those in files that the work left alone come first.
    pub callers: Vec<Caller>,
    pub configuration: Vec<String>,
    pub dependencies: Vec<String>,
    /// Changed sources that no parser could read.
    pub unread: Vec<String>,
}

/// A public definition that is gone, or cannot be used as before.
#[apply(object)]
#[doc(hidden)]
pub struct ChangedDefinition {
    pub path: String,
    /// For a member, with its type before a dot.
    pub name: String,
    pub is_removed: bool,
}

/// A function, or the top of a file, that uses a changed definition of another file.
#[apply(object)]
#[doc(hidden)]
pub struct Caller {
    /// The file and the line, as `src/report.py:12`.
    pub place: String,
    pub within: Option<String>,
    pub uses: String,
}
