//! Refuses a change to more files than the loop's flow allows.

use superloop_protocol::Violation;

use super::Rule;
use crate::gate::diff::Diff;

pub(crate) struct TooManyFiles {
    pub(crate) max: usize,
}

impl Rule for TooManyFiles {
    fn check(&self, diff: &Diff<'_>) -> Vec<Violation> {
        let Some(first_excess) = diff.changes().get(self.max) else { return Vec::new() };
        let message = format!("it changed more than the {} files that its flow allows", self.max);
        vec![Violation::new("too-many-files", first_excess.path, message)]
    }
}
