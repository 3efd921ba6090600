//! Refuses an added line that matches a pattern which a skill forbids. A line that only moves is not added.

use std::collections::HashMap;

use superloop_protocol::{ObjectId, Violation};

use super::Rule;
use crate::base::text::compile_pattern;
use crate::gate::diff::Diff;
use crate::gate::trees::changes;

pub(crate) struct ForbiddenPattern {
    pub(crate) skill: String,
    pub(crate) pattern: String,
    /// The tree that the Part builds on. Earlier Parts may have had other skills.
    pub(crate) base: ObjectId,
}

impl Rule for ForbiddenPattern {
    fn check(&self, diff: &Diff<'_>) -> Vec<Violation> {
        let Self { skill, base, .. } = self;
        // A contract with an invalid pattern is refused when it is read.
        let Ok(pattern) = compile_pattern(&self.pattern) else { return Vec::new() };
        let base = diff.trees.list(base);
        let changes = changes(&base, diff.trees.work);

        let mut old_lines = HashMap::<String, usize>::new();
        for change in &changes {
            for line in diff.before(change).lines().filter(|line| pattern.is_match(line)) {
                *old_lines.entry(line.trim().to_owned()).or_default() += 1;
            }
        }
        let mut violations = Vec::new();
        for change in &changes {
            for (line, number) in diff.after(change).lines().zip(1..).filter(|(line, _)| pattern.is_match(line)) {
                if let Some(count @ 1..) = old_lines.get_mut(line.trim()) {
                    *count -= 1;
                    continue;
                }
                let path = change.path;
                let message =
                    format!("in `{path}`, line {number} matches `{pattern}`, which the skill `{skill}` forbids");
                violations.push(Violation::new("forbidden", path, message));
            }
        }
        violations
    }
}
