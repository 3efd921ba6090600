//! Changes many of the user's files, all or nothing.
//!
//! New files are staged on the same disk first. From then on there are only renames, onto names that are free: old
//! files move aside, and new ones move in. So every byte is always somewhere, and undoing is renaming back. The commit
//! point is the removal of the plan. Before it, a failure is undone by the caller, `kill -9` by a watchdog, and a power
//! cut by the next transaction.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs::File;
use std::io::{Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::{fs, io};

use camino::{Utf8Path, Utf8PathBuf};
use serde::{Deserialize, Serialize};
use superloop_protocol::Digest;
use walkdir::WalkDir;

use super::disk::{create_dir, remove, sync_dir, write};
use crate::error::{Context, ErrorKind, Result};

const PLAN: &str = "plan.json";
const UNDO: &str = "undo.sh";

/// Waits for a line from us. If the pipe closes without one, we were killed. Closing stderr says that the trap is set.
const WATCHDOG: &str = r#"
trap '' HUP INT TERM
exec 2>/dev/null
read -r _ && exit
undo() { [ -e "$1" ] || [ -L "$1" ] || command -p mv "$2" "$1"; }
[ -e "$1" ] && . "$2"
"#;

/// Renames a file. Tests give one that fails.
pub(crate) type Rename<'a> = &'a dyn Fn(&Path, &Path) -> io::Result<()>;

/// The right to change the files under `top`.
pub(crate) struct Transaction {
    top: Utf8PathBuf,
    /// Holds the staged files, those that were moved aside, and the plan. It is relative to `top`.
    dir: Utf8PathBuf,
    removals: Vec<Move>,
    additions: Vec<Move>,
    lock: File,
}

/// Paths are relative to the top, so that a plan outlasts a move of the project.
#[derive(Clone, Serialize, Deserialize)]
struct Move {
    from: OsString,
    to: OsString,
    /// The digest of the file or directory, so that nothing is moved if the user has changed it meanwhile.
    digest: Digest,
}

impl Transaction {
    /// Waits for any other transaction on `top`, and undoes one that was cut short.
    pub(crate) fn begin(top: &Utf8Path) -> Result<Self> {
        let lock = File::open(top).and_then(|lock| lock.lock().map(|()| lock)).cannot("lock", top)?;
        // Neither `git clean` nor a file watcher looks into `.git`. A linked worktree's may be on another disk.
        let has_git_dir = top.join(".git").symlink_metadata().is_ok_and(|meta| meta.is_dir());
        let dir = if has_git_dir { ".git/superloop-apply" } else { ".superloop/apply" };
        let transaction =
            Self { top: top.to_owned(), dir: dir.into(), removals: Vec::new(), additions: Vec::new(), lock };
        transaction.undo(&|from, to| fs::rename(from, to))?;
        Ok(transaction)
    }

    /// A directory on the same disk, which goes with the transaction.
    pub(crate) fn scratch(&self, name: &str) -> Result<Utf8PathBuf> {
        let dir = self.file(name);
        create_dir(&dir).and_then(|()| fs::write(self.file(".gitignore"), "*\n")).cannot("create", &dir)?;
        Ok(dir)
    }

    /// Plans to remove the file or directory at `path`, provided that it still has this digest.
    pub(crate) fn remove(&mut self, path: &Path, digest: Digest) {
        let to = self.dir.join(format!("removed/{}", self.removals.len()));
        self.removals.push(Move { from: path.into(), to: to.into(), digest });
    }

    /// Plans to move what is `staged` in a scratch directory to `path`.
    pub(crate) fn add(&mut self, staged: &Path, path: &Path) -> Result<()> {
        let digest = digest_of(staged).and_then(|digest| sync_all(staged).map(|()| digest));
        let digest = digest.cannot("write", path.display())?;
        let from = staged.strip_prefix(&self.top).unwrap_or(staged);
        self.additions.push(Move { from: from.into(), to: path.into(), digest });
        Ok(())
    }

    pub(crate) fn commit(self, rename: Rename<'_>) -> Result<()> {
        let moves = [&self.removals[..], &self.additions].concat();
        self.scratch("removed")?;
        write(&self.file(UNDO), undo_script(&moves))?;
        write(&self.file(PLAN), serde_json::to_vec(&moves).cannot("write", PLAN)?)?;
        let mut watchdog = self.start_watchdog().cannot("run", "/bin/sh")?;
        let result = self.make(&moves, rename).or_else(|error| self.undo(rename).and(Err(error)));
        let _unless_it_was_killed = watchdog.stdin.take().map(|mut pipe| pipe.write_all(b"\n"));
        let _ = watchdog.wait();
        result?;
        // Git does not track directories, so one that has become empty goes too.
        for removal in &self.removals {
            let parents = Path::new(&removal.from).ancestors().skip(1).filter(|parent| *parent != Path::new(""));
            let _first_not_empty = parents.map(|parent| self.path(parent)).try_for_each(fs::remove_dir);
        }
        Ok(())
    }

    fn make(&self, moves: &[Move], rename: Rename<'_>) -> Result<()> {
        for step in moves {
            let (from, to) = (self.path(&step.from), self.path(&step.to));
            let users = if Path::new(&step.to).starts_with(&self.dir) { &step.from } else { &step.to };
            if exists(&to) || !digest_of(&from).is_ok_and(|digest| digest == step.digest) {
                return Err(ErrorKind::Conflict(vec![users.display().to_string()]).into());
            }
            rename(&from, &to).cannot("change", users.display())?;
        }
        self.sync_parents(moves)?;
        fs::remove_file(self.file(PLAN)).and_then(|()| sync_dir(&self.file(""))).cannot("remove", self.file(PLAN))
    }

    /// Takes back the moves of a plan that was not finished, and removes what was staged.
    fn undo(&self, rename: Rename<'_>) -> Result<()> {
        let plan = self.file(PLAN);
        if !plan.exists() {
            return remove(self.file(""));
        }
        let moves: Vec<Move> =
            fs::read(&plan).and_then(|bytes| Ok(serde_json::from_slice(&bytes)?)).cannot("read", &plan)?;
        let mut stranded = Vec::new();
        for step in moves.iter().rev() {
            let (from, to) = (self.path(&step.from), self.path(&step.to));
            let is_removal = Path::new(&step.to).starts_with(&self.dir);
            // A new file that the user has edited since is theirs.
            let is_ours = || is_removal || digest_of(&to).is_ok_and(|digest| digest == step.digest);
            if !exists(&to) || !is_ours() {
                continue;
            }
            if !exists(&from) && from.parent().is_some_and(|parent| fs::create_dir_all(parent).is_ok()) {
                rename(&to, &from).cannot("restore", from.display())?;
            } else if is_removal {
                stranded.push(format!("{} as {}", step.from.display(), to.file_name().unwrap_or_default().display()));
            }
        }
        self.sync_parents(&moves)?;
        let kept = self.top.join(format!("{}-kept-{:.8}", self.dir, uuid::Uuid::new_v4().to_string()));
        if !stranded.is_empty() {
            fs::write(self.file("removed/.gitignore"), "*\n")
                .and_then(|()| fs::rename(self.file("removed"), &kept))
                .cannot("create", &kept)?;
        }
        remove(plan)?;
        remove(self.file(""))?;
        if stranded.is_empty() { Ok(()) } else { Err(ErrorKind::NotRestored { files: stranded, kept }.into()) }
    }

    /// It holds the lock until it has done its work.
    fn start_watchdog(&self) -> io::Result<Child> {
        let mut command = Command::new("/bin/sh");
        command.args(["-c", WATCHDOG, "superloop-watchdog"]).args([self.file(PLAN), self.file(UNDO)]);
        command.env_clear().current_dir(&self.top).process_group(0);
        let mut watchdog =
            command.stdin(Stdio::piped()).stdout(self.lock.try_clone()?).stderr(Stdio::piped()).spawn()?;
        if let Some(mut until_ready) = watchdog.stderr.take() {
            until_ready.read_to_end(&mut Vec::new())?;
        }
        Ok(watchdog)
    }

    fn sync_parents(&self, moves: &[Move]) -> Result<()> {
        let paths = moves.iter().flat_map(|step| [&step.from, &step.to]);
        let parents: BTreeSet<_> = paths.filter_map(|path| Some(self.path(Path::new(path).parent()?))).collect();
        let mut parents = parents.iter().filter(|parent| parent.is_dir());
        parents.try_for_each(|parent| File::open(parent)?.sync_all()).cannot("write to", &self.top)
    }

    fn path(&self, path: impl AsRef<Path>) -> PathBuf {
        self.top.as_std_path().join(path)
    }

    fn file(&self, name: &str) -> Utf8PathBuf {
        self.top.join(&self.dir).join(name)
    }
}

impl Drop for Transaction {
    fn drop(&mut self) {
        if !self.file(PLAN).exists() {
            let _next_one_will = remove(self.file(""));
        }
    }
}

fn undo_script(moves: &[Move]) -> Vec<u8> {
    let quoted = |path: &OsString| {
        let path = [b"./", path.as_bytes()].concat();
        shlex::bytes::try_quote(&path).expect("a path has no NUL").into_owned()
    };
    moves
        .iter()
        .rev()
        .flat_map(|step| [b"undo ", &quoted(&step.from)[..], b" ", &quoted(&step.to), b"\n"].concat())
        .collect()
}

pub(crate) fn exists(path: &Path) -> bool {
    path.symlink_metadata().is_ok()
}

/// Returns the digest of a file's bytes, a link's target, or the names and contents of everything in a directory.
pub(crate) fn digest_of(path: &Path) -> io::Result<Digest> {
    let mut listing = Vec::new();
    for entry in WalkDir::new(path).follow_root_links(false).sort_by_file_name() {
        let entry = entry?;
        let content = match entry.file_type() {
            kind if kind.is_file() => Digest::of_reader(io::BufReader::new(File::open(entry.path())?))?.to_string(),
            kind if kind.is_symlink() => format!("{:?}", entry.path().read_link()?),
            _ => String::new(),
        };
        writeln!(listing, "{:?} {content}", entry.path().strip_prefix(path).unwrap_or(entry.path()))?;
    }
    Ok(Digest::of_bytes(&listing))
}

fn sync_all(path: &Path) -> io::Result<()> {
    for entry in WalkDir::new(path).follow_root_links(false) {
        let entry = entry?;
        if !entry.file_type().is_symlink() {
            File::open(entry.path())?.sync_all()?;
        }
    }
    Ok(())
}
