//! Turns a worker's files into a commit, and merges that onto the work of other Parts.

use camino::Utf8PathBuf;
use superloop_core::Check;
use superloop_core::internal::{commit_message, named};
use superloop_protocol::{Artifact, Capture, Id, ObjectId, Observation, ProcessRole, Snapshot};

use super::{RunContext, TaskContext};
use crate::error::{Context, Result};
use crate::sys::disk::{replace, write};
use crate::sys::parallel::in_parallel;
use crate::workspace::directory::{WORK, Workspace};

impl TaskContext<'_> {
    pub(super) fn capture(&self) -> Result<()> {
        let (session, base) = (self.session(WORK, ProcessRole::Worker), &self.run.base);
        let workspace = &session.workspace;
        let left = if self.run.is_resubmitted { None } else { workspace.snapshot()? };
        let tree = left.clone().or(self.run.given.clone()).unwrap_or(base.tree.clone());
        if let files @ [_, ..] = &workspace.edited_secret_files()[..] {
            let text = format!("Changes to files with secrets are not part of the work: {}", named(files));
            (self.observe)(Observation::Notice { text });
        }
        let secrets = &self.run_context.supervisor.secrets;
        let (tree, redacted) = self.run_context.repository.redacted(&base.tree, tree, secrets)?;
        let committed = workspace.last_commit_message();
        let message = commit_message(&self.contract, &self.progress, &self.run, committed.as_deref());
        let mut capture = self.keep(tree, base, &message, &stage(0, 0))?;
        capture.redacted = redacted;
        for ((path, patch), number) in workspace.submodule_edits(&base.tree)?.into_iter().zip(1..) {
            write(&self.path(&format!("submodule-{number}.patch")), secrets.redact_bytes(&patch))?;
            capture.submodules.push(path.into_string());
        }
        // Secrets, edits to submodules, and files at hidden paths, must be undone for the next worker.
        let is_exact =
            capture.redacted.is_empty() && capture.submodules.is_empty() && self.contract.safeguards().hide.is_empty();
        left.filter(|_| is_exact).map_or(Ok(()), |tree| session.leave(&tree))?;
        (self.observe)(Observation::Captured(capture));
        workspace.set_unsaved(false)
    }

    pub(super) fn merge(&self, onto: &Snapshot) -> Result<()> {
        let merge =
            self.run_context.repository.merge(onto, self.run.unmerged.as_ref().unwrap_or(self.run.snapshot()))?;
        let mut capture = self.keep(merge.tree.clone(), onto, &self.message(), &stage(self.run.merges + 1, 0))?;
        capture.conflicts = merge.conflict_names();
        (self.observe)(Observation::Merged { onto: onto.clone(), capture });
        Ok(())
    }

    /// Takes the edits that a check has just made into the snapshot, unless it removed a file or wrote a secret.
    pub(super) fn fixed(&self, check: &Check, workspace: &Workspace<'_>) -> Result<Option<Observation>> {
        let RunContext { repository, supervisor, .. } = self.run_context;
        let Some((tree, files)) = workspace.with_edits(&check.tree)? else { return Ok(None) };
        let (tree, redacted) = repository.redacted(&check.tree, tree, &supervisor.secrets)?;
        if !redacted.is_empty() {
            return Ok(None);
        }
        let capture =
            self.keep(tree, &self.run.base, &self.message(), &stage(self.run.merges, self.run.fixed_by.len() + 1))?;
        Ok(Some(Observation::Fixed { check: check.name.clone(), files, capture }))
    }

    /// The message of work that has been captured before.
    fn message(&self) -> String {
        let earlier = self.run.capture.as_ref().and_then(|capture| capture.message.clone());
        earlier.unwrap_or_else(|| commit_message(&self.contract, &self.progress, &self.run, None))
    }

    /// Commits `tree` on `base`, and keeps the Part's artifacts as they are at this `stage`.
    fn keep(&self, tree: ObjectId, base: &Snapshot, message: &str, stage: &str) -> Result<Capture> {
        let RunContext { repository, key, supervisor, .. } = self.run_context;
        let part = self.part().and_then(|id| self.contract.part(id.as_str()));
        let message = supervisor.secrets.redact(message);
        let snapshot = repository.commit(tree, Some(base), &message)?;
        let name = format!("{key}/{stage}{}", self.run.id);
        let expected =
            part.iter().flat_map(|part| part.expected_artifacts.iter().map(|artifact| (&part.id, &artifact.id)));
        let kept = expected.map(|(part, id)| self.keep_artifact(part, id, [&base.tree, &snapshot.tree], stage));
        let (named, artifacts) =
            in_parallel(|| repository.keep(&name, &snapshot.commit), || kept.filter_map(Result::transpose).collect());
        let mut capture = Capture::new(snapshot, named.and(artifacts)?);
        capture.message = Some(message);
        if let Some(earlier) = &self.run.capture {
            capture.submodules.clone_from(&earlier.submodules);
            capture.redacted.clone_from(&earlier.redacted);
        }
        Ok(capture)
    }

    /// Copies an expected artifact out of the tree, if it is there.
    fn keep_artifact(&self, part: &Id, id: &Id, [base, tree]: [&ObjectId; 2], stage: &str) -> Result<Option<Artifact>> {
        let repository = &self.run_context.repository;
        let content = match self.contract.part_execution(part).and_then(|part| part.files.get(id)) {
            None => repository.compact_patch(base, tree),
            Some(path) => {
                let path = Utf8PathBuf::from(&self.progress.origin.folder).join(path);
                let object = format!("{tree}:{}", path.iter().filter(|name| *name != ".").collect::<Utf8PathBuf>());
                if repository.git.call(["cat-file", "-e", &object]).answer()?.is_none() {
                    return Ok(None);
                }
                repository.git.call(["cat-file", "-p", &object])
            }
        };
        let name = format!("artifacts/{stage}{id}");
        replace(&self.path(&name), |file| content.output_to(file).map_err(std::io::Error::other))
            .cannot("write", &name)?;
        let (reference, sha256) = self.bind(&name)?;
        Ok(Some(Artifact { id: id.to_string(), reference, sha256 }))
    }
}

/// Returns the prefix of a run's file names after this many merges and fixes. Earlier files are already recorded and
/// keep their names.
pub(super) fn stage(merges: u64, fixes: usize) -> String {
    let merge = if merges == 0 { String::new() } else { format!("merge-{merges}-") };
    if fixes == 0 { merge } else { format!("{merge}fix-{fixes}-") }
}
