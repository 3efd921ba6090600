//! What a project has learnt from failures that were overcome.

use crate::macros::{apply, object};

#[apply(object)]
#[derive(Default)]
#[non_exhaustive]
pub struct Lessons {
    /// The version of the file's format. Defaults to 1.
    pub format: Option<u32>,
    /// Oldest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub lessons: Vec<Lesson>,
}

#[apply(object)]
#[non_exhaustive]
pub struct Lesson {
    /// How the failure showed.
    #[schemars(pattern(r"\S"))]
    pub symptom: String,
    pub cause: Option<String>,
    #[schemars(pattern(r"\S"))]
    pub fix: String,
    /// The work in which it was learnt.
    pub task: Option<String>,
}

impl Lesson {
    pub fn new(symptom: impl Into<String>, fix: impl Into<String>) -> Self {
        Self { symptom: symptom.into(), cause: None, fix: fix.into(), task: None }
    }

    /// Short, and the same for lessons that say the same.
    pub fn id(&self) -> String {
        let fields = [&self.symptom, self.cause.as_deref().unwrap_or_default(), &self.fix];
        format!(
            "{:.8}",
            crate::Digest::of_value(&serde_json::json!(fields.map(|text| Vec::from_iter(text.split_whitespace()))))
        )
    }
}

impl std::fmt::Display for Lesson {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let fields = [
            ("Task", self.task.as_ref()),
            ("Symptom", Some(&self.symptom)),
            ("Cause", self.cause.as_ref()),
            ("Fix", Some(&self.fix)),
        ];
        let mut given = fields.into_iter().filter_map(|(name, text)| Some((name, text?.trim().replace('\n', "\n  "))));
        given.try_for_each(|(name, text)| writeln!(f, "{name}: {text}"))
    }
}
