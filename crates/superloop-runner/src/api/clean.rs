//! Frees what was left by loops that no longer exist, and by commands that were killed.

use std::collections::BTreeSet;

use camino::{Utf8Path, Utf8PathBuf};
use superloop_core::internal::{CONTRACT, STATE};
use superloop_protocol::{Settings, State};
use walkdir::WalkDir;

use crate::config::settings;
use crate::error::{Context, Result};
use crate::git::repository::Repository;
use crate::store::key_of;
use crate::sys::disk::remove;
use crate::sys::environment::Environment;
use crate::workspace::claim::unused;
use crate::workspace::directory::has_unsaved_work;

/// What [`clean_lost`] has done.
#[derive(Debug, Default)]
pub struct LostLoops {
    /// The loops and commands whose workspaces or refs were removed.
    pub freed: BTreeSet<String>,
    /// Workspaces with work that is in no commit, whose project may only have been moved.
    pub kept: Vec<Utf8PathBuf>,
}

/// Removes the workspaces of every lost loop of this user, and the refs of those in the repository at `cwd`.
pub fn clean_lost(cwd: &Utf8Path, environment: &Environment) -> Result<LostLoops> {
    let cwd = cwd.canonicalize_utf8().cannot("find", cwd)?;
    let repository = Repository::enclosing(&cwd, environment)?;
    let top = repository.as_ref().map_or(&cwd, |repository| &repository.top);
    let root = settings::of_user(Settings::default(), top, environment)?.workspaces.unwrap_or_default();
    let mut lost = LostLoops::default();
    for (dir, owner) in unused(root.as_str().into()) {
        let key = dir.file_name().unwrap_or_default();
        match owner {
            Some(owner) if may_have_key(&owner, key) => {}
            Some(owner) if !owner.with_file_name("").exists() && has_unsaved_work(&dir) => lost.kept.push(dir),
            _ => {
                remove(&dir)?;
                lost.freed.insert(key.to_owned());
            }
        }
    }
    if let Some(repository) = &repository {
        let keys = repository.kept_groups()?;
        let checkouts = [repository.siblings()?, vec![repository.top.clone()]].concat();
        // A checkout that is out of reach may have any loop.
        if !keys.is_empty() && checkouts.iter().all(|checkout| checkout.exists()) {
            let loops: Vec<_> = checkouts.iter().flat_map(|checkout| loops_in(checkout)).collect();
            for key in
                keys.into_iter().filter(|key| key != "studies" && !loops.iter().any(|dir| may_have_key(dir, key)))
            {
                repository.forget(&key)?;
                lost.freed.insert(key);
            }
        }
    }
    Ok(lost)
}

/// Whether the loop in `dir` has this key. One that cannot be read is judged by its name.
fn may_have_key(dir: &Utf8Path, key: &str) -> bool {
    match std::fs::read(dir.join(STATE)).ok().and_then(|json| serde_json::from_slice::<State>(&json).ok()) {
        Some(state) => key_of(&state) == key,
        None => dir.exists() && dir.file_name().is_some_and(|name| name.starts_with('.') || key.starts_with(name)),
    }
}

/// Every directory that may be a loop's, in any project of a checkout.
fn loops_in(checkout: &Utf8Path) -> Vec<Utf8PathBuf> {
    let is_searched = |entry: &walkdir::DirEntry| {
        entry.file_type().is_dir() && ![".git", "node_modules"].iter().any(|name| entry.file_name() == *name)
    };
    let dirs = WalkDir::new(checkout).into_iter().filter_entry(is_searched).flatten();
    let dirs = dirs.filter_map(|entry| Utf8PathBuf::try_from(entry.into_path()).ok());
    let is_loop = |dir: &Utf8PathBuf| [STATE, CONTRACT].iter().any(|name| dir.join(name).exists());
    dirs.filter(is_loop).collect()
}
