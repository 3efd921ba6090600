//! Works out which two trees to compare.

use superloop_core::internal::Globs;
use superloop_protocol::{Origin, Snapshot};

use super::{Subject, Verify};
use crate::error::{ErrorKind, Result};
use crate::git::repository::{Repository, Start};
use crate::sys::secrets::Secrets;

pub(super) struct Change {
    /// Its start is the base.
    pub(super) origin: Origin,
    pub(super) work: Snapshot,
    pub(super) is_uncommitted: bool,
    /// The uncommitted files that are part of the work and hold a secret.
    pub(super) with_secrets: Vec<String>,
}

impl Change {
    /// The changed files that lie outside the checks' folder.
    pub(super) fn outside(&self, repository: &Repository) -> Result<Vec<String>> {
        let changed = repository.diff(&self.origin.start.tree, &self.work.tree, &["--name-only", "-z"]).paths()?;
        let outside = changed.iter().filter(|path| !path.starts_with(&self.origin.folder));
        Ok(outside.map(|path| path.display().to_string()).collect())
    }
}

impl Verify<'_> {
    pub(super) fn find_change(&self, repository: &Repository, folder: &str, secrets: &Secrets) -> Result<Change> {
        let tip = match &self.subject {
            Subject::Revision(revision) => repository.revision(revision)?,
            _ => repository.snapshot_of("HEAD")?.ok_or(ErrorKind::NoCommit)?,
        };
        let (Start { snapshot: work, withheld }, with_secrets) = match &self.subject {
            Subject::Revision(_) => (tip.clone().into(), Vec::new()),
            Subject::Staged(index) => (repository.snapshot_staged(index.as_deref())?.into(), Vec::new()),
            Subject::WorkingTree | Subject::Since { .. } => {
                let hidden = Globs::new(&self.policy.safeguards.hide, folder).map_err(ErrorKind::Usage)?;
                repository.snapshot_to_judge(&hidden, secrets)?
            }
        };
        let start = match &self.subject {
            Subject::Since { start, .. } => start.clone(),
            Subject::Staged(_) if self.base.is_none() => tip.clone(),
            _ => self.find_start(repository, &tip, &work)?,
        };
        if start.tree == work.tree {
            let subject = match &self.subject {
                Subject::Revision(revision) => format!("`{revision}`"),
                Subject::Staged(_) => "the index".into(),
                _ => "the working tree".into(),
            };
            return Err(ErrorKind::EmptyChange { subject, base: start.commit }.into());
        }
        let mut origin = Origin::new(start, folder, true);
        origin.withheld = withheld;
        Ok(Change { origin, is_uncommitted: work != tip, work, with_secrets })
    }

    fn find_start(&self, repository: &Repository, tip: &Snapshot, work: &Snapshot) -> Result<Snapshot> {
        let mut bases = match &self.base {
            Some(base) => vec![base.clone()],
            None => repository.default_branches()?,
        };
        if bases.is_empty() {
            // Without a default branch, only uncommitted work has an obvious start.
            if work == tip {
                return Err(ErrorKind::NoDefaultBranch.into());
            }
            bases.push("HEAD".into());
        }
        let start = repository.merge_base(tip, &bases)?;
        // On the default branch itself, the change is what has not been pushed.
        if start.tree == work.tree && bases.len() > 1 { repository.merge_base(tip, &bases[1..]) } else { Ok(start) }
    }
}
