//! The folders that a server may work in, and the loops in them.

use std::collections::HashMap;
use std::sync::{Mutex, PoisonError};

use camino::{Utf8Component, Utf8Path, Utf8PathBuf};
use superloop_protocol::{Digest, Persistence};
use superloop_runner::{Environment, Loop};
use walkdir::WalkDir;

use crate::error::{Error, Result};

/// How far below a root a project may lie.
const DEEPEST: usize = 3;
const NO_PROJECTS: [&str; 2] = ["node_modules", "target"];

pub(crate) struct Projects {
    /// Their real paths. The first is the usual project.
    pub(crate) roots: Vec<Utf8PathBuf>,
    /// By the part of a loop's id that tells its project.
    known: Mutex<HashMap<String, Utf8PathBuf>>,
}

fn may_be_project(name: &str) -> bool {
    !name.starts_with('.') && !NO_PROJECTS.contains(&name) && name.len() < 256 && !name.contains(char::is_control)
}

impl Projects {
    pub(crate) fn under(roots: Vec<Utf8PathBuf>) -> Self {
        Self { roots, known: Mutex::default() }
    }

    /// The real path of a project, which need not exist yet. Fails unless it lies in a root, links and all.
    pub(crate) fn confine(&self, project: Option<&str>) -> Result<Utf8PathBuf> {
        let path = self.roots[0].join(project.unwrap_or_default());
        let existing = path.ancestors().find(|ancestor| ancestor.symlink_metadata().is_ok()).unwrap_or(&path);
        let real = existing.canonicalize_utf8().ok().filter(|real| real.is_dir());
        let real = real
            .map(|real| real.join(path.strip_prefix(existing).unwrap_or(&path)).components().collect::<Utf8PathBuf>());
        let is_within = |real: &Utf8PathBuf| {
            self.roots.iter().filter_map(|root| real.strip_prefix(root).ok()).any(|rest| {
                rest.components().count() <= DEEPEST
                    && rest.components().all(|name| matches!(name, Utf8Component::Normal(name) if may_be_project(name)))
            })
        };
        // Its loops and lessons would be written wherever that leads.
        let real =
            real.filter(|real| !Utf8Path::new(Persistence::LOOPS).ancestors().any(|own| real.join(own).is_symlink()));
        let roots = || self.roots.iter().map(|root| root.as_str()).collect::<Vec<_>>().join(", ");
        real.filter(is_within).ok_or_else(|| {
            Error::new(
                "forbidden",
                format!("a project must be a visible folder at most {DEEPEST} below one of these roots: {}", roots()),
            )
        })
    }

    /// Returns a loop's id: its name, plus a digest of the project's path if that is not the default project.
    pub(crate) fn id_of(&self, project: &Utf8Path, name: &str) -> String {
        if project == self.roots[0] { name.into() } else { format!("{name}.{}", tag_of(project)) }
    }

    /// Lists the loops, each with its id.
    pub(crate) fn loops(&self, environment: &Environment) -> Vec<(String, Loop)> {
        let projects = self.scan();
        let of = |project: &Utf8PathBuf| {
            loops_of(project, environment).map(|home| (self.id_of(project, home.name()), home)).collect::<Vec<_>>()
        };
        projects.iter().flat_map(of).collect()
    }

    pub(crate) fn find(&self, id: &str, environment: &Environment) -> Result<Loop> {
        let known = |tag: &str| self.known.lock().unwrap_or_else(PoisonError::into_inner).get(tag).cloned();
        let (name, project) = match id.split_once('.') {
            None => (id, Some(self.roots[0].clone())),
            Some((name, tag)) => {
                (name, known(tag).or_else(|| self.scan().into_iter().find(|project| tag_of(project) == tag)))
            }
        };
        let found = project.and_then(|project| loops_of(&project, environment).find(|home| home.name() == name));
        found.ok_or_else(|| Error::new("not-found", "there is no loop with that id"))
    }

    fn scan(&self) -> Vec<Utf8PathBuf> {
        let is_open = |entry: &walkdir::DirEntry| {
            entry.depth() == 0 || (entry.file_type().is_dir() && entry.file_name().to_str().is_some_and(may_be_project))
        };
        let folders = self
            .roots
            .iter()
            .flat_map(|root| WalkDir::new(root).max_depth(DEEPEST).into_iter().filter_entry(is_open))
            .flatten();
        let folders = folders.filter_map(|entry| Utf8PathBuf::from_path_buf(entry.into_path()).ok());
        let mut projects: Vec<_> = folders.filter(|folder| folder.join(Persistence::LOOPS).is_dir()).collect();
        projects.sort();
        projects.dedup();
        *self.known.lock().unwrap_or_else(PoisonError::into_inner) =
            projects.iter().map(|path| (tag_of(path), path.clone())).collect();
        projects
    }
}

fn tag_of(project: &Utf8Path) -> String {
    format!("{:.8}", Digest::of_bytes(project.as_str().as_bytes()))
}

/// A link could lead to the loops of a folder that is not served.
fn loops_of(project: &Utf8Path, environment: &Environment) -> impl Iterator<Item = Loop> + use<> {
    let (loops, project) =
        (Loop::under(&project.join(Persistence::LOOPS), environment).unwrap_or_default(), project.to_owned());
    loops.into_iter().filter(move |home| home.project() == project)
}
