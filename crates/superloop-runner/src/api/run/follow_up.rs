//! Makes a new loop build on a proven one.

use superloop_core::internal::follow_up;
use superloop_protocol::{Background, Base, Origin};

use super::Run;
use crate::config::settings;
use crate::error::{ErrorKind, Result};
use crate::store::Loop;
use crate::sys::file_store::Journal;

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

/// The tip of the earlier loop's branch, with any edits of the user's. `None` if their checkout has that work.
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
    if let Some(head) = repository.snapshot_of("HEAD")?
        && !is_on_branch
        && repository.has_work(&head, &work)?
    {
        return Ok(None);
    }
    let mut origin = progress.origin.clone();
    if origin.base.is_none() {
        origin.base = repository.base_under(&origin.start)?.map(|base| Base { branch: None, ..base });
    }
    origin.start = work;
    origin.follows = Some(journal.contract().metadata.name.clone());
    Ok(Some(origin))
}
