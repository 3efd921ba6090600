//! Refuses work that lacks a file which a skill requires.
//!
//! One Part had to make the file, but a later one may have removed it.

use superloop_protocol::Violation;

use super::Rule;
use crate::gate::diff::Diff;
use crate::gate::paths::join;
use crate::gate::trees::files_under;

pub(crate) struct RequiredFile {
    pub(crate) skill: String,
    /// Relative to the project's folder. It may be a directory.
    pub(crate) file: String,
}

impl Rule for RequiredFile {
    fn check(&self, diff: &Diff<'_>) -> Vec<Violation> {
        let path = join(diff.guard.folder, &self.file).unwrap_or_else(|| self.file.clone());
        if diff.trees.work.contains_key(&path) || files_under(diff.trees.work, &path).next().is_some() {
            return Vec::new();
        }
        let message = format!("`{path}` is gone, and the skill `{}` requires it", self.skill);
        vec![Violation::new("required", &path, message)]
    }
}
