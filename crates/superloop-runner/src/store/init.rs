//! Starts a loop from a whole contract.

use camino::Utf8Path;
use superloop_core::internal::{CONTRACT, Layout, TRANSACTION, instantiate};
use superloop_core::{Contract, Store};
use superloop_protocol::{Name, Persistence, Source};

use super::create::{Naming, Staging, create};
use super::{Loop, SETTINGS};
use crate::error::{Context, ErrorKind, Result};
use crate::git::repository::Repository;
use crate::sys::disk::{create_dir, normalise, remove, write};
use crate::sys::environment::Environment;
use crate::sys::file_store::{FileStore, PlainJournal, SystemClock};
use crate::sys::ownership::Ownership;

/// What to do if a new loop's directory already exists.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Existing {
    /// Fail and leave the directory unchanged.
    Refuse,
    /// Delete it and its history, unless it is running.
    Erase,
}

impl Loop {
    /// Starts the loop `name` in `root`, from a template, which is renamed, or from an approved
    /// contract. Approved and managed loops belong in `.superloop/loops` under `cwd`.
    #[doc(hidden)]
    pub fn init(
        name: &str,
        template: &Source,
        root: &Utf8Path,
        existing: Existing,
        cwd: &Utf8Path,
        environment: &Environment,
    ) -> Result<Self> {
        let contract = instantiate(template, &Name::new(name))?;
        let absolute =
            |path: &Utf8Path| camino::absolute_utf8(cwd.join(path)).map(|path| normalise(&path)).cannot("find", path);
        let is_placed = contract.metadata.provenance.is_some() || contract.execution.is_some();
        if is_placed && absolute(root)? != absolute(Persistence::LOOPS.into())? {
            return Err(
                ErrorKind::Usage(format!("this contract belongs in {}; leave out --out", Persistence::LOOPS)).into()
            );
        }
        if contract.execution.is_none() {
            return Self::install(contract, &cwd.join(root), existing, environment);
        }
        let project = cwd.canonicalize_utf8().cannot("find", cwd)?;
        let (name, enclosing) = (contract.metadata.name.clone(), Repository::enclosing(&project, environment)?);
        let add_files = |dir: &Utf8Path| {
            write(&dir.join(SETTINGS), "{}\n")?;
            clear(&cwd.join(root).join(name.as_str()), existing, environment)
        };
        create(&project, enclosing, Naming::Replacing(&name), None, |_| Ok(contract), add_files, environment)?;
        Self::find(cwd, Some(root.join(name.as_str()).as_str()), environment)
    }

    /// Sees to it that `root` has a plain loop with exactly this contract. One with another is
    /// started afresh only if it was never used, and no other file is touched.
    #[doc(hidden)]
    pub fn scaffold(contract: Contract, root: &Utf8Path, environment: &Environment) -> Result<Self> {
        let Some(old) = Self::at(&root.join(contract.metadata.name.as_str()).join(CONTRACT), environment) else {
            return Self::install(contract, root, Existing::Refuse, environment);
        };
        let (_lock, store) = (old.lock()?, old.store()?);
        let layout = old.contract().map(|earlier| Layout::find(&store, &earlier))?;
        let state = old
            .dir
            .join(&layout.state)
            .exists()
            .then(|| old.while_locked(|journal| Ok(journal.state().clone())))
            .transpose()?;
        if state.as_ref().is_some_and(|state| state.contract_sha256.as_ref() == Some(contract.digest())) {
            return Ok(old);
        }
        let has_files =
            [&layout.runs, &layout.experiments].iter().any(|dir| store.list(dir).is_ok_and(|names| !names.is_empty()));
        if has_files || old.is_leased() || state.is_some_and(|state| state.is_paused() || !state.ledger().is_empty()) {
            return Err(ErrorKind::Usage(format!(
                "{} has been used, and would be lost; choose another --out",
                old.shown
            ))
            .into());
        }
        PlainJournal::create(store, SystemClock, contract, &uuid::Uuid::new_v4().to_string())?;
        Ok(old)
    }

    fn install(contract: Contract, root: &Utf8Path, existing: Existing, environment: &Environment) -> Result<Self> {
        let (staging, dir) = (Staging::claim(root)?, root.join(contract.metadata.name.as_str()));
        for folder in ["runs"].into_iter().chain(contract.evolving().map(|_| "experiments")) {
            create_dir(&staging.dir.join(folder)).cannot("create", &staging.dir)?;
        }
        PlainJournal::create(FileStore::at(&staging.dir)?, SystemClock, contract, &uuid::Uuid::new_v4().to_string())?;
        clear(&dir, existing, environment)?;
        let installed = staging.publish(&dir, environment)?;
        // A managed loop may have had this name. A plain one does without git.
        if let Ok(Some(repository)) = Repository::enclosing(installed.project(), environment) {
            repository.stop_excluding(&installed.dir)?;
        }
        Ok(installed)
    }
}

fn clear(dir: &Utf8Path, existing: Existing, environment: &Environment) -> Result<()> {
    if dir.symlink_metadata().is_err() || std::fs::remove_dir(dir).is_ok() {
        return Ok(());
    }
    if existing == Existing::Refuse {
        return Err(ErrorKind::Occupied(normalise(dir)).into());
    }
    let old = Loop {
        dir: dir.canonicalize_utf8().cannot("find", dir)?,
        shown: normalise(dir),
        contract: CONTRACT.into(),
        environment: environment.clone(),
    };
    let _lock = old.lock()?;
    if old.is_leased()
        || Ownership::is_taken(dir)
        || [TRANSACTION, "locks/state-update.lock"].iter().any(|file| dir.join(file).exists())
    {
        let why = "is being run or changed, or was when its process died; `loopctl doctor` tells which";
        return Err(ErrorKind::Usage(format!("{} {why}", old.shown)).into());
    }
    remove(dir)
}
