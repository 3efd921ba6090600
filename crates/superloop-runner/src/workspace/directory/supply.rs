//! Gives a workspace the ignored and the withheld files that the project cannot run without.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use camino::{Utf8Path, Utf8PathBuf};
use serde::{Deserialize, Serialize};
use superloop_core::internal::{Globs, IgnoredKind, ignored_kind, is_secret_file};
use superloop_protocol::ObjectId;
use walkdir::{DirEntry, WalkDir};

use super::copy::{copy, is_dotenv, may_name_checkout};
use super::{Record, SUPPLIED, VENV, Workspace, reroot};
use crate::backend::View;
use crate::error::{Context, ErrorKind, Result};
use crate::git::command::join_paths;
use crate::sys::disk::{remove, write};

/// How the paths in [`SUPPLIED`] came to be here.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Supplies {
    invocation: String,
    view: View,
    /// The globs that were last given, and the paths that they led to, which take a long walk to find.
    named: Option<(Vec<String>, Vec<OsString>)>,
    /// The directories that are layers, and not copies.
    layered: Vec<PathBuf>,
    /// The paths that are build output.
    pub(super) reused: Vec<PathBuf>,
}

impl Record for Supplies {
    const FILE: &str = "supplies.json";
}

/// What a workspace is to be supplied for.
pub(crate) struct Needs<'a> {
    pub(crate) copy: &'a [String],
    /// Build output that is up to date.
    pub(crate) reused: &'a [String],
    /// The commands that will set it up.
    pub(crate) setup: &'a [String],
    pub(crate) checks: &'a [String],
    /// The user may have fixed the files between two invocations.
    pub(crate) invocation: &'a str,
}

impl Workspace<'_> {
    /// Supplies what is missing, takes away what is no longer wanted, and brings the rest up to date once an invocation.
    pub(crate) fn supply(&self, tree: &ObjectId, needs: &Needs<'_>) -> Result<()> {
        let mut supplies: Supplies = self.load();
        let has_same_view = supplies.view == self.view;
        let is_current = has_same_view && self.exists() && supplies.invocation == needs.invocation;
        if !is_current {
            supplies = Supplies { invocation: needs.invocation.to_owned(), view: self.view, ..Supplies::default() };
            reroot::install_hook(&self.beside("python"))?;
            self.link_siblings()?;
        }
        self.supply_venv(needs, is_current)?;

        let earlier = self.list(SUPPLIED);
        let wanted = self.wanted(tree, needs, &mut supplies)?;
        let listing = &self.repository.tree(tree)?.listing;
        for path in earlier.iter().filter(|path| !has_same_view || !wanted.contains(path)) {
            if self.is_reachable(path) && !listing.keys().any(|file| Path::new(file).starts_with(path)) {
                remove(self.top.as_std_path().join(path))?;
            }
        }

        let is_here = |path: &PathBuf| self.top.as_std_path().join(path).symlink_metadata().is_ok();
        let is_supplied = |path: &PathBuf| is_current && earlier.contains(path) && is_here(path);
        let missing: Vec<_> = wanted.iter().filter(|path| !is_supplied(path) && self.is_reachable(path)).collect();
        supplies.layered.retain(|path| wanted.contains(path) && !missing.contains(&path));
        for &path in &missing {
            let place = self.top.as_std_path().join(path);
            if self.can_layer(path, needs) {
                fs::create_dir_all(&place).cannot("create", place.display())?;
                supplies.layered.push(path.clone());
            } else {
                self.copy_all(&self.repository.top.as_std_path().join(path), &place)?;
            }
        }
        supplies.reused = needs.reused.iter().map(PathBuf::from).collect();
        self.store(&supplies)?;
        // The time of this file tells later edits from our own copying.
        if !is_current || earlier != wanted || !missing.is_empty() {
            write(&self.beside(SUPPLIED), join_paths(&wanted))?;
        }
        Ok(())
    }

    pub(super) fn forget_supplies(&self) -> Result<()> {
        remove(self.beside(VENV)).and_then(|()| remove(self.beside(Supplies::FILE)))
    }

    /// The directories that the sandbox is to show through a layer, by their paths outside it.
    pub(super) fn layers(&self) -> Vec<Utf8PathBuf> {
        if self.view != (View::Mounted { has_layers: true }) {
            return Vec::new();
        }
        let layered =
            self.load::<Supplies>().layered.into_iter().filter(|path| self.is_reachable(&path.join("inside")));
        let inside = layered.filter_map(|path| Some(self.repository.top.join(Utf8Path::from_path(&path)?)));
        inside.chain(self.outside_venv()).filter(|dir| dir.is_dir()).collect()
    }

    /// Whether no link or file is on the way to a path. A worker could have put one there to lead us elsewhere.
    fn is_reachable(&self, path: &Path) -> bool {
        let on_the_way = path.ancestors().skip(1).map(|dir| self.top.as_std_path().join(dir));
        on_the_way.flat_map(fs::symlink_metadata).all(|meta| meta.is_dir())
    }

    fn can_layer(&self, path: &Path, needs: &Needs<'_>) -> bool {
        let (top, name) = (self.repository.top.as_std_path(), path.file_name().unwrap_or_default().to_string_lossy());
        let has_hidden = || WalkDir::new(top.join(path)).into_iter().flatten().any(|entry| !self.is_shown(&entry));
        // A mount point cannot be deleted, as by `rm -rf node_modules && npm ci`.
        let is_replaced = needs.setup.iter().chain(needs.checks).any(|command| removes(command, &name));
        self.view == View::Mounted { has_layers: true }
            && path.to_str().is_some()
            && top.join(path).symlink_metadata().is_ok_and(|meta| meta.is_dir())
            && kind_of(top, path) == IgnoredKind::Dependencies
            && !is_replaced
            && (self.hidden.is_empty() || !has_hidden())
    }

    fn is_shown(&self, entry: &DirEntry) -> bool {
        !entry.path().strip_prefix(&self.repository.top).is_ok_and(|path| self.hidden.matches(&path.to_string_lossy()))
    }

    fn copy_all(&self, from: &Path, to: &Path) -> Result<()> {
        let reroot = self.reroot();
        // The user may have removed it since the run began.
        if from.symlink_metadata().is_err() {
            return Ok(());
        }
        for entry in WalkDir::new(from).follow_root_links(false).into_iter().filter_entry(|entry| self.is_shown(entry))
        {
            let entry = entry.cannot("copy", from.display())?;
            let place = to.join(entry.path().strip_prefix(from).unwrap_or(entry.path())).components().collect();
            copy(&entry, place, &reroot).cannot("copy", entry.path().display())?;
        }
        Ok(())
    }

    /// The paths to supply, relative to the top.
    fn wanted(&self, tree: &ObjectId, needs: &Needs<'_>, supplies: &mut Supplies) -> Result<Vec<PathBuf>> {
        let named = match supplies.named.take() {
            Some((globs, paths)) if globs == needs.copy => paths,
            _ => self.named(needs.copy)?.into_iter().map(OsString::from).collect(),
        };
        let mut wanted: Vec<_> = named.iter().map(PathBuf::from).collect();
        supplies.named = Some((needs.copy.to_vec(), named));
        let listing = &self.repository.tree(tree)?.listing;
        let has_files = |dir: &Path| {
            let prefix = format!("{}/", dir.display());
            prefix == "/" || listing.range(prefix.clone()..).next().is_some_and(|(path, _)| path.starts_with(&prefix))
        };
        let is_tracked = |path: &Path| has_files(path) || path.to_str().is_some_and(|path| listing.contains_key(path));
        let is_needed =
            |path: &&Path| self.is_dependency(path, needs) && path.parent().is_some_and(has_files) && !is_tracked(path);
        let dependencies = self.survey()?.ignored.iter().map(Path::new).filter(is_needed);
        wanted.extend(dependencies.chain(needs.reused.iter().map(Path::new)).map(Path::to_owned));
        wanted.retain(|path| !self.hidden.matches(&path.to_string_lossy()));
        wanted.sort();
        wanted.dedup_by(|inner, outer| inner.starts_with(outer));
        Ok(wanted)
    }

    fn is_dependency(&self, path: &Path, needs: &Needs<'_>) -> bool {
        let top = self.repository.top.as_std_path();
        let is_venv =
            top.join(path).join("pyvenv.cfg").exists() || [".tox", ".nox"].iter().any(|name| path.ends_with(name));
        match kind_of(top, path) {
            IgnoredKind::Metadata => true,
            // On a remote host, what setup installs there is better than a copy, and our Python can never be used.
            IgnoredKind::Dependencies if self.view == View::Remote => !is_venv && needs.setup.is_empty(),
            IgnoredKind::Dependencies => !is_venv || self.is_near(path),
            _ => false,
        }
    }

    /// In a monorepo, the environments and secrets of other projects are not this one's.
    fn is_near(&self, path: &Path) -> bool {
        let folder = Path::new(&self.origin.folder);
        path.starts_with(folder) || path.parent().is_some_and(|parent| folder.starts_with(parent))
    }

    /// The files outside the starting tree that these globs match, that were withheld, or that are `.env` files.
    fn named(&self, globs: &[String]) -> Result<Vec<PathBuf>> {
        let globs = Globs::new(globs, &self.origin.folder).map_err(ErrorKind::Usage)?;
        let (top, survey) = (self.repository.top.as_std_path(), self.survey()?);
        let withheld: Vec<_> = self.origin.withheld.iter().map(Path::new).collect();
        let roots = match survey.tree == self.origin.start.tree {
            true => survey.ignored.iter().map(PathBuf::from).collect(),
            false => self.repository.outside_of(&self.origin.start.tree)?,
        };
        let mut paths = Vec::new();
        for root in roots {
            let holds_withheld = withheld.iter().any(|path| path.starts_with(&root));
            let depth = if globs.is_empty() && !holds_withheld { 0 } else { usize::MAX };
            let mut walk = WalkDir::new(top.join(root)).follow_root_links(false).max_depth(depth).into_iter();
            while let Some(entry) = walk.next() {
                let Ok(entry) = entry else { continue };
                let path = entry.path().strip_prefix(top).unwrap_or(entry.path());
                let name = path.to_string_lossy();
                let is_local = || is_secret_file(&name) || survey.ignored.iter().any(|ignored| *ignored == name);
                let is_settings = entry.depth() == 0 && is_dotenv(path) && is_local() && self.is_near(path);
                if is_settings || globs.matches(&name) || withheld.contains(&path) {
                    paths.push(path.to_owned());
                    if entry.file_type().is_dir() {
                        walk.skip_current_dir();
                    }
                }
            }
        }
        Ok(paths)
    }

    /// Lets a relative path such as `../library` lead where it does from the checkout.
    fn link_siblings(&self) -> Result<()> {
        let Some(parent) = self.repository.top.parent().filter(|_| self.view == View::Relocated) else { return Ok(()) };
        let worktrees = if self.hidden.is_empty() { Vec::new() } else { self.repository.siblings()? };
        for entry in parent.read_dir_utf8().into_iter().flatten().flatten() {
            let is_sibling = entry.path().is_dir() && !entry.file_name().starts_with('.');
            if is_sibling && !worktrees.iter().any(|worktree| worktree.starts_with(entry.path())) {
                let _may_exist = std::os::unix::fs::symlink(entry.path(), self.top.with_file_name(entry.file_name()));
            }
        }
        Ok(())
    }

    /// The active virtual environment, unless it lies in the checkout.
    pub(crate) fn outside_venv(&self) -> Option<Utf8PathBuf> {
        let on_path =
            || Utf8PathBuf::try_from(self.environment.find_program("python3")?.parent()?.parent()?.to_owned()).ok();
        let venv = self.environment.get("VIRTUAL_ENV").map(Utf8PathBuf::from).or_else(on_path)?;
        let real = venv.canonicalize_utf8().ok().filter(|real| real.join("pyvenv.cfg").exists())?;
        let top = &self.repository.top;
        (!real.starts_with(top) && !top.starts_with(real)).then_some(venv)
    }

    /// Without a layer, setup would install into the user's own environment, and an editable install may test their code.
    fn supply_venv(&self, needs: &Needs<'_>, is_current: bool) -> Result<()> {
        let has_own = !matches!(self.view, View::Relocated | View::Mounted { has_layers: false });
        let Some(venv) = self.outside_venv().filter(|_| !has_own) else { return remove(self.beside(VENV)) };
        let is_needed = match self.beside(VENV).exists() {
            true => !is_current,
            false => {
                !needs.setup.is_empty() || (!is_current && self.view == View::Relocated && self.is_named_in(&venv))
            }
        };
        if is_needed {
            fs::create_dir_all(self.beside(VENV)).cannot("create", self.beside(VENV))?;
            self.copy_all(&venv.as_std_path().join("."), self.beside(VENV).as_ref())?;
        }
        Ok(())
    }

    fn is_named_in(&self, venv: &Utf8Path) -> bool {
        let installs = WalkDir::new(venv.join("lib")).max_depth(3).into_iter().flatten();
        let mut texts =
            installs.filter(|entry| may_name_checkout(entry.path())).flat_map(|entry| fs::read_to_string(entry.path()));
        texts.any(|text| text.contains(self.repository.top.as_str()))
    }
}

fn removes(command: &str, name: &str) -> bool {
    let mut parts = command.split([';', '&', '|', '\n']).map(|part| Vec::from_iter(part.split_whitespace()));
    parts.any(|words| words.contains(&"rm") && words.iter().any(|word| word.trim_end_matches('/').ends_with(name)))
}

pub(super) fn kind_of(top: &Path, path: &Path) -> IgnoredKind {
    ignored_kind(&path.to_string_lossy(), |inside| top.join(path).join(inside).exists())
}
