//! Makes a new loop build on a proven one.

use superloop_core::internal::follow_up;
use superloop_protocol::{Background, Base, Origin, Snapshot};

use super::Run;
use crate::config::settings;
use crate::error::{ErrorKind, Result};
use crate::git::repository::Repository;
use crate::store::Loop;
use crate::sys::file_store::Journal;
use crate::sys::secrets::Secrets;

impl Run<'_> {
    /// Takes over the `earlier` loop's checks, limits and settings. Returns where the new loop starts, unless that is
    /// the checkout.
    pub(super) fn follow(&mut self, earlier: &Loop) -> Result<Option<Origin>> {
        let journal = earlier.goal_journal()?;
        let (contract, progress) = (journal.contract(), journal.progress());
        if progress.handover.is_none() {
            let name = earlier.name();
            let advice =
                format!("add to its goal with `loopctl guide {name} \"...\"`, and `loopctl run --resume {name}`");
            return Err(
                ErrorKind::Usage(format!("`{name}` is not proven, so nothing can build on it; {advice}")).into()
            );
        }
        self.outline = follow_up(&self.outline, contract, progress);
        if let Ok(log) = std::fs::read_to_string(earlier.ci_failure_file(&progress.head.tree)) {
            self.outline.background.push(Background::new("How CI failed on that work", log));
        }
        self.grant.limits = self.grant.limits.or(&progress.limits);
        if self.settings.team.is_none() {
            self.role_options.is_reviewed.get_or_insert(contract.is_reviewed());
        }
        let mut stored = earlier.settings()?;
        self.keep_other_roles(&mut stored);
        self.settings = settings::over(self.settings.clone(), stored);
        origin_after(earlier, &journal)
    }
}

/// The tip of the earlier loop's branch. `None` if the user's checkout has that work and more.
fn origin_after(earlier: &Loop, journal: &Journal) -> Result<Option<Origin>> {
    let progress = journal.progress();
    let Some(branch) = progress.handover.as_ref().and_then(|handover| handover.branch.as_ref()) else {
        return Ok(None);
    };
    let repository = earlier.repository(journal)?;
    let work = match repository.branch_tip(branch)? {
        Some(tip) => tip,
        None => repository.revision(progress.head.commit.as_str())?,
    };
    let is_on_branch = repository.current_branch()? == Some(format!("refs/heads/{branch}"));
    let secrets = earlier.secrets(journal, &repository, &earlier.settings()?)?;
    if !is_on_branch && is_in_checkout(&repository, &work, &secrets)? {
        return Ok(None);
    }
    if work.tree != progress.head.tree {
        let advice = format!("prove it again with `loopctl rebase {}`", earlier.name());
        return Err(ErrorKind::Usage(format!("{branch} has been edited since it was proven; {advice}")).into());
    }
    let mut origin = progress.origin.clone();
    if origin.base.is_none() {
        origin.base = repository.base_under(&origin.start)?.map(|base| Base { branch: None, ..base });
    }
    origin.start = work;
    origin.follows = Some(journal.contract().metadata.name.clone());
    Ok(Some(origin))
}

/// Work that is only applied, with nothing on top, does not count, since its branch has the better commits.
fn is_in_checkout(repository: &Repository, work: &Snapshot, secrets: &Secrets) -> Result<bool> {
    let Some(head) = repository.snapshot_of("HEAD")? else { return Ok(false) };
    if repository.has_work(&head, work)? {
        return Ok(true);
    }
    let files = repository.snapshot_checkout(&Default::default(), secrets)?.snapshot;
    Ok(files.tree != work.tree && repository.has_work(&files, work)?)
}
