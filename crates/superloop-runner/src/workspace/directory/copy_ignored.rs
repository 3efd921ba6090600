//! Copies in the ignored and the withheld files that a project cannot run without.

use std::fs::File;
use std::os::unix::fs::symlink;
use std::path::{Component, Path, PathBuf};
use std::{fs, io};

use camino::Utf8Path;
use superloop_core::internal::Globs;
use walkdir::{DirEntry, WalkDir};

use super::Workspace;
use super::reroot::Reroot;
use crate::error::{Context, ErrorKind, Result};

/// Where an outside virtual environment is copied to, beside the files.
pub(super) const VENV: &str = "venv";
/// Larger files are not searched for the checkout's path.
const LARGEST_REWRITTEN: u64 = 1024 * 1024;

/// What a workspace is to be supplied for.
pub(crate) struct Needs<'a> {
    pub(crate) copy: &'a [String],
    pub(crate) has_setup: bool,
    /// Whether its commands run with this machine's programs.
    pub(crate) is_native: bool,
}

/// Copies what is missing here or newer there. Returns its paths, relative to the top.
pub(super) fn carry(workspace: &Workspace<'_>, needs: &Needs<'_>) -> Result<Vec<PathBuf>> {
    // Setup would install into the user's own environment, and an editable install tests their code.
    let venv =
        outside_venv(workspace).filter(|venv| needs.is_native && (needs.has_setup || names_checkout(venv, workspace)));
    if venv.is_some() {
        fs::create_dir_all(workspace.beside(VENV)).cannot("create", workspace.beside(VENV))?;
    }
    let globs = Globs::new(needs.copy, &workspace.origin.folder).map_err(ErrorKind::Usage)?;
    let (reroot, paths) = (workspace.reroot(), wanted(workspace, &globs, needs)?);
    let is_shown = |entry: &DirEntry| {
        let path = entry.path().strip_prefix(&workspace.repository.top);
        !path.is_ok_and(|path| workspace.hidden.matches(&path.to_string_lossy()))
    };
    let roots = paths.iter().map(|path| workspace.repository.top.as_std_path().join(path));
    for root in roots.chain(venv.map(PathBuf::from)) {
        for entry in WalkDir::new(&root)
            .follow_root_links(venv.is_some_and(|venv| venv == root))
            .into_iter()
            .filter_entry(is_shown)
        {
            let entry = entry.cannot("copy", root.display())?;
            copy(&entry, &reroot).cannot("copy", entry.path().display())?;
        }
    }
    Ok(paths)
}

/// The active virtual environment, unless it lies in the checkout.
pub(super) fn outside_venv<'a>(workspace: &Workspace<'a>) -> Option<&'a Utf8Path> {
    let venv = Utf8Path::new(workspace.environment.get("VIRTUAL_ENV")?);
    let real = venv.canonicalize_utf8().ok().filter(|real| real.join("pyvenv.cfg").exists())?;
    let top = &workspace.repository.top;
    (!real.starts_with(top) && !top.starts_with(real)).then_some(venv)
}

fn names_checkout(venv: &Utf8Path, workspace: &Workspace<'_>) -> bool {
    let installs = WalkDir::new(venv.join("lib")).max_depth(3).into_iter().flatten();
    let mut texts =
        installs.filter(|entry| may_name_checkout(entry.path())).flat_map(|entry| fs::read_to_string(entry.path()));
    texts.any(|text| text.contains(workspace.repository.top.as_str()))
}

/// The files and whole directories of the checkout that the starting tree lacks.
pub(super) fn outside_tree(workspace: &Workspace<'_>) -> Result<Vec<PathBuf>> {
    let git = workspace.repository.git.on(&workspace.repository.top, workspace.beside("index-start"));
    git.call(["read-tree", workspace.origin.start.tree.as_str()]).run()?;
    git.call(["ls-files", "-z", "--others", "--directory", "--exclude", ".superloop"]).paths()
}

fn wanted(workspace: &Workspace<'_>, globs: &Globs, needs: &Needs<'_>) -> Result<Vec<PathBuf>> {
    let (top, folder) = (workspace.repository.top.as_std_path(), Path::new(&workspace.origin.folder));
    let withheld: Vec<_> = workspace.origin.withheld.iter().map(Path::new).collect();
    let mut paths = Vec::new();
    for outside_tree in outside_tree(workspace)? {
        let holds_withheld = withheld.iter().any(|path| path.starts_with(&outside_tree));
        let depth = if globs.is_empty() && !holds_withheld { 0 } else { usize::MAX };
        let root: PathBuf = top.join(outside_tree).components().collect();
        let mut walk = WalkDir::new(root).follow_root_links(false).max_depth(depth).into_iter();
        while let Some(entry) = walk.next() {
            let Ok(entry) = entry else { continue };
            let path = entry.path().strip_prefix(top).unwrap_or(entry.path());
            let is_named = globs.matches(&path.to_string_lossy()) || withheld.contains(&path);
            // In a monorepo, the dependencies of other projects are not this one's.
            let is_near = path.starts_with(folder) || path.parent().is_some_and(|parent| folder.starts_with(parent));
            let is_wanted = is_named || (entry.depth() == 0 && is_near && is_dependency(&entry, needs));
            if is_wanted && !workspace.hidden.matches(&path.to_string_lossy()) {
                paths.push(path.to_owned());
                if entry.file_type().is_dir() {
                    walk.skip_current_dir();
                }
            }
        }
    }
    Ok(paths)
}

fn is_dependency(entry: &DirEntry, needs: &Needs<'_>) -> bool {
    match entry.file_name().to_str() {
        // Installing a Python package writes it.
        Some("_version.py") => true,
        // On a remote host, what setup installs there is better than a copy, and our Python can never be used.
        Some("node_modules") => needs.is_native || !needs.has_setup,
        _ => is_dotenv(entry.path()) || (needs.is_native && entry.path().join("pyvenv.cfg").exists()),
    }
}

fn is_dotenv(path: &Path) -> bool {
    path.file_name().and_then(|name| name.to_str()).is_some_and(|name| name == ".env" || name.starts_with(".env."))
}

/// Scripts and editable installs spell out where the checkout is.
fn may_name_checkout(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    path.parent().is_some_and(|parent| parent.ends_with("bin") || parent.ends_with(".bin"))
        || is_dotenv(path)
        || [".pth", ".egg-link"].iter().any(|suffix| name.ends_with(suffix))
        || (name.contains("editable") && name.ends_with(".py"))
}

fn copy(entry: &DirEntry, reroot: &Reroot) -> io::Result<()> {
    let (from, metadata) = (entry.path(), entry.metadata()?);
    let to = reroot.path(from);
    let is_current = |copy: fs::Metadata| !copy.is_file() || copy.modified().ok() >= metadata.modified().ok();
    // Compiled Python remembers the path of its source.
    if to.symlink_metadata().is_ok_and(is_current) || from.components().any(|name| name.as_os_str() == "__pycache__") {
        return Ok(());
    }
    if metadata.is_dir() {
        return fs::create_dir_all(to);
    }
    if entry.depth() == 0 {
        fs::create_dir_all(to.parent().unwrap_or(&to))?;
    }
    if metadata.is_symlink() {
        return symlink(reroot.path(&link_target(from)?), to);
    }
    if !metadata.is_file() {
        return Ok(());
    }
    let _outdated = fs::remove_file(&to);
    let text = (may_name_checkout(from) && metadata.len() <= LARGEST_REWRITTEN).then(|| fs::read_to_string(from));
    match text {
        Some(Ok(text)) => fs::write(&to, startable(reroot.text(&text)))
            .and_then(|()| fs::set_permissions(&to, metadata.permissions()))?,
        _ => drop(fs::copy(from, &to)?),
    }
    File::open(to)?.set_modified(metadata.modified()?)
}

/// The kernel cannot start a script whose interpreter has a space in its path, but a shell can, by
/// lines that Python takes for a string.
fn startable(script: String) -> String {
    match script.strip_prefix("#!").and_then(|rest| rest.split_once('\n')) {
        Some((python, rest)) if python.rsplit_once("/bin/python").is_some_and(|(venv, _)| venv.contains(' ')) => {
            format!("#!/bin/sh\n'''exec' \"{python}\" \"$0\" \"$@\"\n' '''\n{rest}")
        }
        _ => script,
    }
}

/// Where a link points, as an absolute path without `..`.
fn link_target(link: &Path) -> io::Result<PathBuf> {
    let mut target = link.parent().unwrap_or(link).to_owned();
    for component in link.read_link()?.components() {
        match component {
            Component::ParentDir => drop(target.pop()),
            Component::CurDir => {}
            name => target.push(name),
        }
    }
    Ok(target)
}
