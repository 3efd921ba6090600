//! Journals a loop's branch as replayed on its base, so that the engine proves it again.

use superloop_core::Command;
use superloop_core::internal::may_rebase;
use superloop_protocol::{Base, Rebase, Snapshot};

use crate::engine::executor::locked_loop::LockedLoop;
use crate::error::{ErrorKind, Result};
use crate::git::repository::{Repository, branch_of, short_name};
use crate::store::key_of;
use crate::sys::file_store::Journal;

/// Returns a warning if there was nothing to do.
pub(super) fn rebase(locked: &mut LockedLoop, onto: Option<&str>) -> Result<Vec<String>> {
    let LockedLoop { home, journal, repository, .. } = locked;
    may_rebase(journal.state())?;
    let progress = journal.progress();
    let branch = branch_of(&journal.contract().metadata.name);
    let tip = match repository.branch_tip(&branch)? {
        Some(tip) => tip,
        None => repository.revision(progress.head.commit.as_str())?,
    };
    let (base_branch, base) = target(repository, journal, onto)?;
    let name = base_branch.as_deref().map_or_else(|| format!("{:.12}", base.commit), |it| short_name(it).to_owned());

    if repository.has_work(&base, &tip)? {
        let message = format!("{name} has all of the work already, so there is nothing to rebase");
        return Err(ErrorKind::Usage(message).into());
    }
    let replay = repository.replay(&progress.origin, &tip, &base)?;
    if replay.head == tip && tip.tree == progress.head.tree && progress.handover.is_some() {
        return Ok(vec![format!("There is nothing to rebase: {branch} is up to date with {name}, and is proven")]);
    }

    let mut origin = progress.origin.clone();
    origin.start = replay.start;
    origin.base = Some(Base { branch: base_branch, commit: base.commit });
    let group = format!("{}/rebase-{}", key_of(journal.state()), progress.sequence);
    repository.keep(&format!("{group}-before"), &tip.commit)?;
    repository.keep(&group, &replay.conflict.as_ref().map_or(&replay.head, |conflict| &conflict.work).commit)?;
    let actor = home.environment.actor();
    let rebase = Rebase { origin, head: replay.head, replaces: tip.commit, conflict: replay.conflict, actor };
    journal.submit(Command::Rebase(Box::new(rebase)))?;
    Ok(Vec::new())
}

/// The commit to rebase onto, with the full name of its branch if it is one.
fn target(repository: &Repository, journal: &Journal, onto: Option<&str>) -> Result<(Option<String>, Snapshot)> {
    let Some(revision) = onto else {
        let no_base = || ErrorKind::Usage("the branch that the loop started from is gone; name one with --onto".into());
        let (branch, tip) = repository.base_branch(&journal.progress().origin)?.ok_or_else(no_base)?;
        return Ok((Some(branch), tip));
    };
    let tip = repository.revision(revision)?;
    let name = repository.git.call(["rev-parse", "--symbolic-full-name", revision]).answer()?;
    Ok((name.filter(|name| name.starts_with("refs/")), tip))
}
