//! Makes and unmakes loop directories. A loop is built under a hidden name, and its commit point is
//! the rename that gives it its own.

use std::fs;
use std::fs::File;

use camino::{Utf8Path, Utf8PathBuf};
use superloop_core::Contract;
use superloop_core::internal::{CONTRACT, EVENTS, Globs, names_for};
use superloop_protocol::{Name, Origin, Persistence, Settings, Snapshot};

use super::{Loop, TRIALS, key_of};
use crate::config::user_secrets::user_secrets;
use crate::error::{Context, ErrorKind, Result};
use crate::git::repository::{Repository, Start, branch_of};
use crate::sys::disk::{create_dir, remove, sync_dir, write};
use crate::sys::environment::Environment;
use crate::sys::file_store::{FileStore, Journal, SystemClock};
use crate::sys::ownership::Ownership;

pub(super) const STAGING: &str = ".staging";

#[derive(Clone, Copy)]
pub(crate) enum Naming<'a> {
    Exactly(&'a Name),
    /// Any loop of this name is the caller's to remove, in `add_files`.
    Replacing(&'a Name),
    /// The first free name that suits this goal.
    After(&'a str),
    /// A study's trial, which gets no branch. It starts from this snapshot, or else from the checkout.
    Trial(&'a Name, Option<&'a Snapshot>),
}

/// The one place where a project's loops are built, locked while it is in use.
pub(super) struct Staging {
    pub(super) dir: Utf8PathBuf,
    _lock: File,
}

impl Staging {
    pub(super) fn claim(root: &Utf8Path) -> Result<Self> {
        let lock = create_dir(root).and_then(|()| File::open(root)).cannot("create", root)?;
        lock.lock().cannot("lock", root)?;
        let dir = root.join(STAGING);
        remove(&dir)?;
        Ok(Self { dir, _lock: lock })
    }

    /// Adds the notes that every loop has, and gives the directory its name.
    pub(super) fn publish(&self, dir: &Utf8Path, environment: &Environment) -> Result<Loop> {
        write(&self.dir.join("inbox.md"), "# Inbox\n\nWhat needs a human.\n")?;
        write(&self.dir.join("decisions.md"), "# Decisions\n\nWhat was decided, and why.\n")?;
        fs::rename(&self.dir, dir).and_then(|()| sync_dir(&self.dir.with_file_name("."))).cannot("create", dir)?;
        Loop::at(&dir.join(CONTRACT), environment).ok_or_else(|| ErrorKind::NoLoop(format!("at {dir}")).into())
    }
}

impl Drop for Staging {
    fn drop(&mut self) {
        let _ = remove(&self.dir);
        if self.dir.ends_with(Utf8Path::new(Persistence::LOOPS).join(STAGING)) {
            let _first_not_empty = self.dir.ancestors().skip(1).take(2).try_for_each(fs::remove_dir);
        }
    }
}

/// Journals a new loop, which the caller then owns. It starts from `origin`, or else from the checkout. `add_files` may
/// add to its directory.
pub(crate) fn create(
    project: &Utf8Path,
    enclosing: Option<Repository>,
    naming: Naming<'_>,
    origin: Option<Origin>,
    contract: impl FnOnce(Name) -> Result<Contract>,
    add_files: impl FnOnce(&Utf8Path) -> Result<()>,
    environment: &Environment,
) -> Result<(Loop, Ownership)> {
    let root = project.join(if matches!(naming, Naming::Trial(..)) { TRIALS } else { Persistence::LOOPS });
    let staging = Staging::claim(&root)?;
    let branches = enclosing.as_ref().map(Repository::branches).transpose()?.unwrap_or_default();
    let name = free_name(naming, &root, &branches)?;
    let dir = root.join(name.as_str());
    let contract = contract(name)?;
    if contract.template().is_some() && enclosing.is_none() {
        return Err(
            ErrorKind::Usage("each item of a recurring loop needs a branch; run `git init` first".into()).into()
        );
    }

    // First of all, so that the user's `git status` never shows the loop.
    fs::create_dir(&staging.dir)
        .and_then(|()| fs::write(staging.dir.join(".gitignore"), "*\n"))
        .cannot("create", &staging.dir)?;
    let ownership = Ownership::take(&staging.dir)?.ok_or_else(|| ErrorKind::Busy(staging.dir.to_string()))?;
    let repository = enclosing.map_or_else(|| Repository::private(&staging.dir, project, environment), Ok)?;
    let folder = project.strip_prefix(&repository.top).unwrap_or("".into());
    let hidden = hidden_in(&repository.top, folder, &contract.safeguards().hide)?;
    let origin = match (origin, naming) {
        (Some(origin), _) => origin,
        (None, Naming::Trial(_, Some(start))) => Origin::new(start.clone(), folder.as_str(), repository.is_users()),
        (None, _) => origin_in_checkout(&repository, folder, &contract, &hidden, environment)?,
    };
    let start = origin.start.clone();
    let store = FileStore::at(&staging.dir)?;
    let journal = Journal::create(store, SystemClock, contract, &uuid::Uuid::new_v4().to_string(), origin)?;
    repository.keep(&format!("{}/start", key_of(journal.state())), &start.commit)?;
    add_files(&staging.dir)?;
    let created = staging.publish(&dir, environment)?;
    // Those of an earlier release are among them.
    let loops = if created.is_trial() { vec![created.clone()] } else { Loop::under(&root, environment)? };
    loops.iter().try_for_each(|each| each.spare_from_clean(&repository))?;
    Ok((created, ownership))
}

fn origin_in_checkout(
    repository: &Repository,
    folder: &Utf8Path,
    contract: &Contract,
    hidden: &Globs,
    environment: &Environment,
) -> Result<Origin> {
    // Nobody is there to notice unfinished edits in it.
    let is_unattended = contract.template().is_some() || contract.item().is_some();
    let Start { snapshot, withheld } = if is_unattended {
        repository.last_commit()?.into()
    } else {
        repository.snapshot_checkout(hidden, &user_secrets(environment, &Settings::default()))?
    };
    let mut origin = Origin::new(snapshot, folder.as_str(), repository.is_users());
    origin.withheld = withheld;
    if repository.is_users() {
        origin.base = repository.base_under(&origin.start)?;
        if origin.base.as_ref().is_none_or(|base| base.commit != origin.start.commit) {
            origin.start = repository.signed(origin.start)?;
        }
    }
    Ok(origin)
}

/// Fails if a pattern matches no file, because a typo would expose what was meant to be hidden.
fn hidden_in(top: &Utf8Path, folder: &Utf8Path, patterns: &[String]) -> Result<Globs> {
    for pattern in patterns {
        let glob = Globs::new([pattern], folder.as_str()).map_err(ErrorKind::Usage)?;
        let entries = walkdir::WalkDir::new(top).into_iter().filter_entry(|entry| entry.file_name() != ".git");
        let mut paths =
            entries.flatten().filter_map(|entry| Some(entry.path().strip_prefix(top).ok()?.to_str()?.to_owned()));
        if !paths.any(|path| glob.matches(&path)) {
            return Err(ErrorKind::Usage(format!(
                "there is no file to hide: nothing in the project matches {pattern:?}"
            ))
            .into());
        }
    }
    Ok(Globs::new(patterns, folder.as_str()).map_err(ErrorKind::Usage)?)
}

fn free_name(naming: Naming<'_>, root: &Utf8Path, branches: &[String]) -> Result<Name> {
    let has_loop = |name: &Name| root.join(name.as_str()).symlink_metadata().is_ok();
    // Git keeps branches as paths, so one cannot lie above or below another.
    let rival = |name: &Name| {
        let ours = Utf8PathBuf::from(branch_of(name));
        branches.iter().find(|other| ours.starts_with(other) || Utf8Path::new(other).starts_with(&ours))
    };
    let name = match naming {
        Naming::Exactly(name) | Naming::Replacing(name) | Naming::Trial(name, _) => name.clone(),
        Naming::After(goal) => {
            let is_free = |name: &Name| !has_loop(name) && rival(name).is_none_or(|branch| branch == "superloop");
            names_for(goal).find(is_free).expect("there is no end to the names")
        }
    };
    match rival(&name) {
        _ if has_loop(&name) && !matches!(naming, Naming::Replacing(_)) => {
            Err(ErrorKind::NameTaken(name.to_string()).into())
        }
        Some(branch) => Err(ErrorKind::BranchTaken(branch.clone()).into()),
        None => Ok(name),
    }
}

impl Loop {
    /// Does nothing to a plain loop, which the user may want to commit.
    pub(crate) fn spare_from_clean(&self, repository: &Repository) -> Result<()> {
        match self.dir.parent() {
            Some(trials) if self.is_trial() => repository.spare_from_clean(trials),
            Some(root) if root.ends_with(Persistence::LOOPS) && self.dir.join(EVENTS).exists() => {
                repository.spare_from_clean(&self.dir)
            }
            _ => Ok(()),
        }
    }

    /// Removes a loop in which no worker has run.
    pub(crate) fn discard(&self, journal: &Journal) -> Result<()> {
        let repository = self.repository(journal)?;
        repository.forget(&key_of(journal.state()))?;
        repository.stop_excluding(&self.dir)?;
        let staging = Staging::claim(self.dir.parent().unwrap_or(&self.dir))?;
        fs::rename(&self.dir, &staging.dir).cannot("remove", &self.dir)
    }
}
