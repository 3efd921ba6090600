//! `apply` on random trees, with ignored files, local edits and failures at any rename. `SEEDS=FROM..TO` chooses the seeds.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::fs::Permissions;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::path::Path;
use std::{fs, io};

use camino::{Utf8Path, Utf8PathBuf};
use fastrand::Rng;
use superloop_core::internal::Globs;
use superloop_protocol::{Applied, Origin, Snapshot};
use tempfile::TempDir;
use walkdir::WalkDir;

use super::Repository;
use crate::git::command::Git;
use crate::sys::disk::remove;
use crate::sys::environment::Environment;
use crate::sys::secrets::Secrets;
use crate::sys::transaction::Transaction;

/// Several are directories of others, so files and directories change places.
const PATHS: [&str; 9] = ["a", "b", "it's\nodd", "d", "d/a", "d/b", "d/e", "d/e/a", "f/g/a"];

/// The mode and content of every file and link, and every directory.
type Disk = BTreeMap<String, (u32, String)>;

struct Project {
    _scratch: TempDir,
    top: Utf8PathBuf,
    repository: Repository,
    rng: Rng,
    /// The lines that the user has written, and that are in no commit.
    own_lines: Vec<String>,
}

impl Project {
    fn new(seed: u64) -> Self {
        let scratch = TempDir::new().unwrap();
        let top = Utf8Path::from_path(scratch.path()).unwrap().canonicalize_utf8().unwrap();
        let path = std::env::var_os("PATH").unwrap();
        let environment = Environment::default().with("PATH", path).with("GIT_CONFIG_NOSYSTEM", "1");
        let git = Git::at(&top, &environment);
        git.call(["init", "--quiet", "--template="]).run().unwrap();
        git.call(["config", "filter.private.clean", "sed /^private/d"]).run().unwrap();
        fs::create_dir(top.join(".git/info")).unwrap();
        fs::write(top.join(".git/info/attributes"), "* text=auto\nb filter=private\n").unwrap();
        let repository = Repository::enclosing(&top, &environment).unwrap().unwrap();
        Self { _scratch: scratch, top, repository, rng: Rng::with_seed(seed), own_lines: Vec::new() }
    }

    fn git(&self, arguments: &[&str]) {
        self.repository.git.with("GIT_WORK_TREE", &self.top).call(arguments).run().unwrap();
    }

    fn pick(&mut self) -> Utf8PathBuf {
        self.top.join(self.rng.choice(PATHS).unwrap())
    }

    /// Makes some random changes, and commits them.
    fn commit_changes(&mut self, count: usize) -> Snapshot {
        for _ in 0..count {
            let (path, line) = (self.pick(), format!("committed {}\n", self.rng.u32(..)));
            if let Some(text) = text_of(&path).filter(|_| self.rng.bool()) {
                fs::write(&path, line + &text).unwrap();
                continue;
            }
            path.ancestors()
                .take_while(|dir| *dir != self.top)
                .filter(|dir| !dir.is_dir())
                .for_each(|dir| remove(dir).unwrap());
            remove(&path).unwrap();
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            match self.rng.u8(..6) {
                0 => {}
                1 => symlink("nowhere", &path).unwrap(),
                _ => fs::write(&path, format!("{line}one\ntwo\nthree\n")).unwrap(),
            }
        }
        self.git(&["add", "--all"]);
        self.git(&["-c", "user.name=T", "-c", "user.email=t@example.com", "commit", "-qm", "x", "--allow-empty"]);
        self.repository.snapshot_checkout(&Globs::default(), &Secrets::default()).unwrap().snapshot
    }

    /// Does something that no commit will show.
    fn edit(&mut self) {
        let path = self.pick();
        let line = format!("{} {}", if self.rng.bool() { "private" } else { "mine" }, self.rng.u32(..));
        match (text_of(&path), self.rng.u8(..4)) {
            (Some(_), 0) => fs::set_permissions(&path, Permissions::from_mode(0o600)).unwrap(),
            (Some(text), 1) => fs::write(&path, text.replace("\r\n", "\n").replace('\n', "\r\n")).unwrap(),
            (Some(text), _) => {
                let ending = if text.contains('\r') { "\r\n" } else { "\n" };
                fs::write(&path, text + &line + ending).unwrap();
                self.own_lines.push(line);
            }
            (None, _) => {
                let is_free = path.symlink_metadata().is_err() && fs::create_dir_all(path.parent().unwrap()).is_ok();
                if is_free && fs::write(&path, format!("{line}\n")).is_ok() {
                    self.own_lines.push(line);
                }
            }
        }
    }

    fn disk(&self) -> Disk {
        let entries =
            WalkDir::new(&self.top).min_depth(1).into_iter().filter_entry(|entry| entry.file_name() != ".git");
        let describe = |entry: walkdir::DirEntry| {
            let mode = entry.metadata().unwrap().permissions().mode();
            (entry.path().display().to_string(), (mode, text_of(entry.path()).unwrap_or_default()))
        };
        entries.map(Result::unwrap).map(describe).collect()
    }

    /// `also` is one more directory to look in.
    fn assert_nothing_is_lost(&self, also: impl Fn(&Path) -> bool) {
        let is_looked_in = |path: &Path| !path.starts_with(self.top.join(".git")) || also(path);
        let files = WalkDir::new(&self.top).into_iter().flatten().filter(|entry| is_looked_in(entry.path()));
        let all: String = files.filter_map(|entry| text_of(entry.path())).collect();
        for line in &self.own_lines {
            assert!(all.contains(line), "{line:?} is lost");
        }
    }
}

fn text_of(path: impl AsRef<Path>) -> Option<String> {
    let is_file = path.as_ref().symlink_metadata().is_ok_and(|meta| meta.is_file());
    if is_file { fs::read_to_string(path).ok() } else { None }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Ending {
    Applied,
    Refused,
    /// One rename failed.
    Failed,
    /// The process died, and its watchdog did not.
    Killed,
    /// Nothing was left to undo anything.
    PowerCut,
}

fn try_seed(seed: u64) -> Ending {
    let mut project = Project::new(seed);
    let start = project.commit_changes(8);
    let work = project.commit_changes(4);
    project.git(&["reset", "--quiet", "--hard", start.commit.as_str()]);
    let ignored = if project.rng.bool() { "*\n" } else { "a\n" };
    fs::write(project.top.join(".git/info/exclude"), ignored).unwrap();
    (0..project.rng.u8(..4)).for_each(|_| project.edit());

    let before = project.disk();
    let origin = Origin::new(start, "", true);
    let fault = project.rng.choice([Ending::Applied, Ending::Failed, Ending::Killed, Ending::PowerCut]).unwrap();
    let (fails_at, renames) = (project.rng.usize(..4), Cell::new(0));
    let rename = |from: &Path, to: &Path| {
        let number = renames.replace(renames.get() + 1);
        match fault {
            Ending::Failed if number == fails_at => Err(io::ErrorKind::StorageFull.into()),
            Ending::PowerCut if number >= fails_at => Err(io::ErrorKind::BrokenPipe.into()),
            Ending::Killed if number == fails_at => resume_unwind(Box::new("killed")),
            _ => fs::rename(from, to),
        }
    };
    let attempt = AssertUnwindSafe(|| project.repository.apply_by(&origin, &work, &Globs::default(), &rename));
    let ending = match catch_unwind(attempt) {
        Ok(Ok(applied)) => {
            assert_is_applied(&project, &before, &work, &applied);
            return Ending::Applied;
        }
        Ok(Err(error)) if error.code() == "conflict" => Ending::Refused,
        Ok(Err(error)) => {
            assert!(renames.get() > fails_at, "{error}");
            fault
        }
        Err(_) => fault,
    };

    if ending == Ending::PowerCut {
        let has_edited = project.rng.bool();
        if has_edited {
            project.edit();
        }
        let recovery = Transaction::begin(&project.top).map(drop);
        project.assert_nothing_is_lost(|path| recovery.is_err() && path.to_string_lossy().contains("-kept-"));
        if has_edited {
            return ending;
        }
    }
    // The watchdog holds this lock until it is done.
    fs::File::open(&project.top).unwrap().lock().unwrap();
    assert_eq!(project.disk(), before, "after {ending:?}");
    if ending != Ending::Refused {
        let applied = project.repository.apply(&origin, &work, &Globs::default()).unwrap();
        assert_is_applied(&project, &before, &work, &applied);
    }
    ending
}

fn assert_is_applied(project: &Project, before: &Disk, work: &Snapshot, applied: &Applied) {
    project.assert_nothing_is_lost(|_| false);
    let after = project.disk();
    for (path, entry) in project.repository.tree(&work.tree).unwrap().listing.iter() {
        let place = project.top.join(path).into_string();
        let (mode, text) = after.get(&place).cloned().unwrap_or_default();
        let committed = project.repository.texts([entry].into_iter()).unwrap().into_values().collect::<String>();
        let is_there = if entry.is_link() {
            Path::new(&place).is_symlink()
        } else {
            committed.lines().all(|line| text.contains(line))
        };
        assert!(is_there || applied.differing.contains(path), "{path} lacks the work");
        assert!(!text.contains("mine") || applied.differing.contains(path), "{path} is not said to differ");
        if let Some((old_mode, old_text)) = before.get(&place).filter(|(_, old)| !old.is_empty() && !text.is_empty()) {
            assert_eq!(mode, *old_mode, "the mode of {path}");
            assert!(
                !old_text.contains('\r') || text.matches('\r').count() == text.lines().count(),
                "the line endings of {path}"
            );
        }
    }
}

#[test]
fn no_byte_of_the_users_is_ever_lost() {
    let seeds = std::env::var("SEEDS").unwrap_or("0..120".into());
    let (from, to) = seeds.split_once("..").expect("SEEDS is FROM..TO");
    let mut endings = BTreeMap::<_, u64>::new();
    for seed in from.parse().unwrap()..to.parse().unwrap() {
        let ending = catch_unwind(|| try_seed(seed)).unwrap_or_else(|_| panic!("with the seed {seed}"));
        *endings.entry(ending).or_default() += 1;
    }
    assert_eq!(endings.len(), 5, "some ending was never reached: {endings:?}");
}

#[test]
fn a_listing_is_the_same_whichever_tree_was_listed_before() {
    let mut project = Project::new(0);
    for _ in 0..30 {
        let Snapshot { tree, .. } = project.commit_changes(3);
        let fresh = Repository { known: Default::default(), ..project.repository.clone() };
        assert_eq!(project.repository.tree(&tree).unwrap().listing, fresh.tree(&tree).unwrap().listing);
    }
}
