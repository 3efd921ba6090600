//! What a project's `SKILL.md` asks of the Parts that follow it.

use std::collections::BTreeMap;

use crate::macros::{apply, object};

/// By the names of their folders.
pub type Skills = BTreeMap<String, Skill>;

#[apply(object)]
#[derive(Default)]
#[non_exhaustive]
pub struct Skill {
    /// Relative to the folder that commands run in.
    pub folder: String,
    pub description: String,
    pub instructions: String,
    /// Whether only a Part that names it follows it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub manual: bool,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub required_files: Vec<String>,
    /// Regular expressions that no added line may match.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub forbidden_patterns: Vec<String>,
    pub test_command: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub produces: Vec<String>,
    /// A Part waits for those whose skills produce these.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub consumes: Vec<String>,
}
