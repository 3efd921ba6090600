//! Gives the user the proven work: as a branch, or as files in a folder without git.

use superloop_core::Contract;
use superloop_core::internal::{RECEIPT, hidden_files, names_task_file};
use superloop_protocol::{Applied, FinalCommits, Handover, Progress, to_value};

use super::RunContext;
use crate::engine::event_loop::StatementFor;
use crate::error::{ErrorKind, Result};
use crate::git::repository::{Repository, branch_of};
use crate::signing::receipt::Key;
use crate::sys::disk::{remove, write};

impl RunContext<'_> {
    pub(super) fn finalize(&self, contract: &Contract, progress: &Progress) -> Result<Option<FinalCommits>> {
        let Progress { origin, head, .. } = progress;
        let has_history = self.gets_branch() || self.is_new_project(contract, progress)?;
        if !has_history || *head == origin.start {
            return Ok(None);
        }
        let commits = self.repository.finalize(progress, &contract.checks())?;
        if commits.tip != head.commit {
            self.repository.keep(&format!("{}/final-{}", self.key, progress.sequence), &commits.tip)?;
        } else if commits.gaps.is_empty() {
            return Ok(None);
        }
        Ok(Some(commits))
    }

    pub(super) fn hand_over(
        &self,
        contract: &Contract,
        progress: &Progress,
        statement: StatementFor<'_>,
    ) -> Result<(Handover, Option<Applied>)> {
        let Self { home, repository, environment, workspaces, .. } = self;
        let Progress { origin, head, rebase, final_commits, .. } = progress;
        let key = Key::load(environment)?;
        let statement = statement(key.public()).ok_or_else(|| ErrorKind::NotProven(home.name().into()))?;
        write(&home.dir.join(RECEIPT), format!("{:#}\n", to_value(&key.sign(&statement))))?;

        let branch = self.gets_branch().then(|| branch_of(&contract.metadata.name));
        let mut applied = None;
        match (&branch, rebase) {
            (Some(branch), Some(rebase)) => {
                repository.move_branch(branch, &rebase.replaces, &head.commit, environment)?
            }
            (Some(branch), None) => repository.create_branch(branch, &head.commit)?,
            (None, _) if home.is_trial() => {}
            (None, _) => applied = Some(repository.apply(origin, head, &hidden_files(contract, origin))?),
        }
        if final_commits.is_some() && self.is_new_project(contract, progress)? {
            repository.publish_history(&head.commit, environment)?;
            if let Some(created) = Repository::enclosing(home.project(), environment)? {
                home.spare_from_clean(&created)?;
            }
        }
        // Only caches are left there, so a failure to remove them does not affect the proof.
        let _ = remove(workspaces);
        Ok((Handover { branch, signer: Some(key.id()) }, applied))
    }

    fn gets_branch(&self) -> bool {
        self.repository.is_users() && !self.home.is_trial()
    }

    /// Whether the loop started outside any repository, in a folder with nothing but the task file that it names.
    fn is_new_project(&self, contract: &Contract, progress: &Progress) -> Result<bool> {
        if self.repository.is_users() || self.home.is_trial() {
            return Ok(false);
        }
        let files = self.repository.tree(&progress.origin.start.tree)?.listing.clone();
        Ok(files.keys().all(|file| names_task_file(contract, file)))
    }
}
