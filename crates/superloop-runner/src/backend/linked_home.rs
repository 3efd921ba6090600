//! A writable stand-in for the home directory, where there are no overlays.
//!
//! It is made of links to the real entries, which stay read-only. Only the directories that tools must write to are its
//! own, so that new files can be added to them.

use std::os::unix::fs::symlink;
use std::{fs, io};

use camino::{Utf8Path, Utf8PathBuf};

use super::access::Access;
use super::context::{DISPOSABLE, ExecContext, LAYERS};
use crate::config::home_paths;
use crate::error::{Context, Result};
use crate::programs::of_all_programs;
use crate::sys::environment::Environment;

pub(super) struct LinkedHome {
    /// The process's environment, with the stand-in for its home.
    pub(super) environment: Environment,
    /// The directories that hold the stand-in, in which the process must be able to write.
    pub(super) dirs: Vec<Utf8PathBuf>,
}

impl LinkedHome {
    pub(super) fn of(access: &Access, context: &ExecContext) -> Result<Self> {
        let root = context.home.join(DISPOSABLE).join("home");
        let caches = context.home.join(LAYERS).join("caches");
        let mut environment = access.environment.clone();
        let mut bases = home_paths::bases(&environment);
        for (variable, dir) in &bases {
            environment = environment.with(variable, under(&root, dir));
        }
        // A process could have put links in an existing one, which the engine must not follow.
        if !root.exists() {
            let builder = Builder::new(access, &root, &caches);
            let is_new = !caches.exists();
            fs::create_dir_all(&root).and_then(|()| fs::create_dir_all(&caches)).cannot("create", &root)?;
            for (cache, depth) in builder.caches.iter().filter(|_| is_new) {
                link_entries(cache, &under(&caches, cache), *depth).cannot("create", &caches)?;
            }
            bases.sort_by(|(_, one), (_, other)| one.cmp(other));
            bases.dedup_by(|(_, inner), (_, outer)| inner.starts_with(outer));
            bases.iter().try_for_each(|(_, dir)| builder.mirror(dir)).cannot("create", &root)?;
        }
        Ok(Self { environment, dirs: vec![root, caches] })
    }
}

struct Builder<'a> {
    root: &'a Utf8Path,
    /// Caches are kept here, since they outlast the rest.
    cache_root: &'a Utf8Path,
    caches: Vec<(Utf8PathBuf, usize)>,
    agent_dirs: Vec<Utf8PathBuf>,
    /// The directories that are the stand-in's own, as are those above them.
    opened: Vec<Utf8PathBuf>,
}

impl<'a> Builder<'a> {
    fn new(access: &Access, root: &'a Utf8Path, cache_root: &'a Utf8Path) -> Self {
        let is_linked = |dir: &Utf8PathBuf| access.writable.iter().any(|path| dir.starts_with(path));
        let mut caches = home_paths::linked_caches(&access.environment);
        caches.retain(|(dir, _)| !is_linked(dir));
        let agent_dirs = home_paths::agent_dirs(|_| true, &access.environment);
        let mut opened =
            [home_paths::usual_dirs(&access.environment), access.layered.clone(), agent_dirs.clone()].concat();
        opened.extend(caches.iter().map(|(dir, _)| dir.clone()));
        opened.retain(|dir| !is_linked(dir));
        Self { root, cache_root, caches, agent_dirs, opened }
    }

    fn mirror(&self, path: &Utf8Path) -> io::Result<()> {
        let place = under(self.root, path);
        fs::create_dir_all(place.parent().unwrap_or(self.root))?;
        if self.caches.iter().any(|(cache, _)| cache == path) {
            return symlink(under(self.cache_root, path), place);
        }
        if path.is_file() || !self.opened.iter().any(|dir| dir.starts_with(path)) {
            return symlink(path, place);
        }
        fs::create_dir_all(place)?;
        let mut names: Vec<_> = entries(path).map(|entry| entry.file_name().to_owned()).collect();
        if self.agent_dirs.iter().any(|dir| dir == path) {
            // The program must be able to write its logs and sessions anew.
            let needed =
                [of_all_programs(|program| program.settings), of_all_programs(|program| program.logins)].concat();
            names.retain(|name| needed.contains(&name.as_str()));
        }
        let below = self.opened.iter().filter_map(|dir| dir.strip_prefix(path).ok()?.iter().next());
        names.extend(below.map(str::to_owned));
        names.sort();
        names.dedup();
        names.iter().try_for_each(|name| self.mirror(&path.join(name)))
    }
}

fn under(root: &Utf8Path, path: &Utf8Path) -> Utf8PathBuf {
    root.join(path.as_str().trim_start_matches('/')).components().collect()
}

fn entries(dir: &Utf8Path) -> impl Iterator<Item = camino::Utf8DirEntry> + use<> {
    dir.read_dir_utf8().into_iter().flatten().flatten()
}

/// Makes `place` a directory, with links to what lies `depth` levels under `dir`.
fn link_entries(dir: &Utf8Path, place: &Utf8Path, depth: usize) -> io::Result<()> {
    fs::create_dir_all(place)?;
    for entry in entries(dir).filter(|_| depth > 0) {
        // Go keeps each module in a directory called `name@version`, at any depth.
        let is_package = depth == 1 || entry.file_name().find('@').is_some_and(|index| index > 0);
        if entry.path().is_dir() && !is_package {
            link_entries(entry.path(), &place.join(entry.file_name()), depth - 1)?;
        } else if !entry.file_name().ends_with("lock") {
            symlink(entry.path(), place.join(entry.file_name()))?;
        }
    }
    Ok(())
}
