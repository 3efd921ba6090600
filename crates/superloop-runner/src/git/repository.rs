//! The repository that keeps a loop's snapshots: the user's own or, for a plain folder, a private
//! one. Only objects, our refs, the final branch and lines in `info/exclude` are ever added to it.

mod apply;
mod base;
mod changes;
mod checkout;
mod commits;
mod files;
mod finalize;
mod fingerprint;
mod history;
mod hooks;
mod keep;
mod rebase;
mod secrets;
mod survey;
#[cfg(test)]
mod tests;
mod trees;
mod update;

use std::collections::{BTreeSet, HashMap};
use std::path::PathBuf;
use std::sync::{Arc, Mutex, OnceLock};

use camino::{Utf8Path, Utf8PathBuf};
use superloop_protocol::{Name, ObjectId, Snapshot};

pub(crate) use self::base::short_name;
pub(crate) use self::checkout::{Start, Uncommitted};
pub(crate) use self::files::{CACHE_NAMES, Files};
pub(crate) use self::history::History;
pub(crate) use self::survey::Survey;
pub(crate) use self::trees::GitTrees;
use super::command::{Call, Git, line_of, quoted, split_paths};
use crate::error::{Context, ErrorKind, Result};
use crate::sys::disk::write_if_changed;
use crate::sys::environment::Environment;

#[derive(Clone)]
pub(crate) struct Repository {
    pub(crate) git: Git,
    /// The top of the user's checkout.
    pub(crate) top: Utf8PathBuf,
    /// The checkout's own git directory.
    pub(crate) dir: Utf8PathBuf,
    /// The git directory that all worktrees share.
    pub(crate) common: Utf8PathBuf,
    /// Where new objects are written.
    objects: Utf8PathBuf,
    is_users: bool,
    known: Arc<Known>,
}

/// Cached answers from git. Starting git takes most of the engine's own time.
#[derive(Default)]
struct Known {
    /// The cached trees, with the most recent last.
    trees: Mutex<Vec<(ObjectId, Arc<trees::Tree>)>>,
    /// The identities (author, committer) for which git has no name.
    nameless: OnceLock<Vec<&'static str>>,
    /// For each tree, what the checkout has besides it.
    outside: Mutex<HashMap<ObjectId, Vec<PathBuf>>>,
    survey: OnceLock<Survey>,
    filters: OnceLock<Vec<(String, String)>>,
}

fn once<T>(known: &OnceLock<T>, ask: impl FnOnce() -> Result<T>) -> Result<&T> {
    known.get().map_or_else(|| ask().map(|answer| known.get_or_init(|| answer)), Ok)
}

/// A merged tree. Where paths conflict, it has conflict markers.
pub(crate) struct Merge {
    pub(crate) tree: ObjectId,
    pub(crate) conflicts: Vec<PathBuf>,
}

impl Merge {
    pub(crate) fn conflict_names(&self) -> Vec<String> {
        self.conflicts.iter().map(|path| path.display().to_string()).collect()
    }
}

impl Repository {
    /// The repository whose checkout holds `cwd`, unless there is none or it ignores that folder.
    pub(crate) fn enclosing(cwd: &Utf8Path, environment: &Environment) -> Result<Option<Self>> {
        let git = Git::at(cwd, environment);
        let question = ["rev-parse", "--path-format=absolute", "--show-toplevel", "--git-dir", "--git-common-dir"];
        let answer = git.call(question).exiting_with(&[0, 128])?;
        if answer.stderr.starts_with(b"fatal: not a git repository (or any") {
            return Ok(None);
        }
        // A path may have a line break in it, but only an absolute path starts with a slash.
        let paths = line_of(&answer.stdout).replace("\n/", "\0/");
        let Ok([top, dir, common]) = <[_; 3]>::try_from(Vec::from_iter(paths.split('\0').map(Utf8PathBuf::from)))
        else {
            return Err(ErrorKind::Git { command: "rev-parse".into(), message: line_of(&answer.stderr) }.into());
        };
        if top != cwd && git.call(["check-ignore", "--quiet", "."]).answer()?.is_some() {
            return Ok(None);
        }
        let git = Git::at(&top, environment).with("GIT_DIR", &dir);
        let objects = common.join("objects");
        Ok(Some(Self { git, top, dir, common, objects, is_users: true, known: Arc::default() }))
    }

    /// The private repository of a loop whose project, `top`, has none.
    pub(crate) fn private(loop_dir: &Utf8Path, top: &Utf8Path, environment: &Environment) -> Result<Self> {
        let dir = loop_dir.join("repository.git");
        if !dir.exists() {
            Git::at(top, environment).call(["init", "--quiet", "--bare", "--template=", dir.as_str()]).run()?;
        }
        let dir = dir.canonicalize_utf8().cannot("find", &dir)?;
        let git = Git::at(top, environment).with("GIT_DIR", &dir);
        let (common, objects) = (dir.clone(), dir.join("objects"));
        Ok(Self { git, top: top.to_owned(), dir, common, objects, is_users: false, known: Arc::default() })
    }

    /// The same repository, with every new object written to `dir`. The user's own then gains nothing.
    pub(crate) fn with_scratch_objects(&self, dir: &Utf8Path) -> Result<Self> {
        write_if_changed(&dir.join("info/alternates"), format!("{}\n", quoted(self.objects.as_str())))?;
        let git = self.git.with("GIT_OBJECT_DIRECTORY", dir);
        Ok(Self { git, objects: dir.to_owned(), known: Arc::default(), ..self.clone() })
    }

    pub(crate) fn is_users(&self) -> bool {
        self.is_users
    }

    /// The user's index, if they have one yet.
    fn index(&self) -> Option<Utf8PathBuf> {
        Some(self.dir.join("index")).filter(|index| self.is_users && index.exists())
    }

    /// Returns the repository's other worktrees.
    pub(crate) fn siblings(&self) -> Result<Vec<Utf8PathBuf>> {
        let listing = self.git.call(["worktree", "list", "--porcelain", "-z"]).line()?;
        let checkouts = listing.split('\0').filter_map(|line| line.strip_prefix("worktree ")).map(Utf8PathBuf::from);
        Ok(checkouts.filter(|path| self.is_users() && *path != self.top).collect())
    }

    /// Returns the repository's settings that change files on checkout.
    pub(crate) fn filters(&self) -> Result<&Vec<(String, String)>> {
        once(&self.known.filters, || {
            let query = ["config", "--local", "-z", "--get-regexp", r"^(filter\.|core\.(autocrlf|eol)$)"];
            let listing = self.git.call(query).answer()?.unwrap_or_default();
            let settings = listing.split('\0').filter_map(|setting| setting.split_once('\n'));
            Ok(settings.map(|(key, value)| (key.to_owned(), value.to_owned())).collect())
        })
    }

    /// Packs these revisions, one on each line, into another repository's directory of `objects`.
    pub(crate) fn pack(&self, revisions: &str, objects: &Utf8Path, options: &[&str]) -> Result<()> {
        let ours = quoted(self.objects.as_str());
        let packs = objects.join("pack");
        std::fs::create_dir_all(&packs).cannot("create", &packs)?;
        let git = self.git.with("GIT_OBJECT_DIRECTORY", objects).with("GIT_ALTERNATE_OBJECT_DIRECTORIES", ours);
        let git = git.configured("core.fsync=none");
        // A partial clone would otherwise download every version of every file.
        let packing = ["pack-objects", "--quiet", "--revs", "--window=0", "--missing=allow-any"];
        git.call([&packing, options, &[packs.join("pack").as_str()]].concat()).input(revisions.as_bytes())?.run()
    }

    pub(crate) fn tracks(&self, path: &Utf8Path) -> Result<bool> {
        Ok(!self.git.call(["ls-files", "--", &format!(":(literal){path}")]).bytes()?.is_empty())
    }

    pub(crate) fn resolve(&self, revision: &str) -> Result<Option<ObjectId>> {
        Ok(self.git.call(["rev-parse", "--quiet", "--verify", revision]).answer()?.map(ObjectId::new))
    }

    pub(crate) fn snapshot_of(&self, revision: &str) -> Result<Option<Snapshot>> {
        let name = format!("{revision}^{{commit}}");
        let found = self.git.call(["cat-file", "--batch", "-z"]).input(name.as_bytes())?.answer()?;
        // Git repeats a name that it cannot resolve.
        let found = found.filter(|found| !found.starts_with(&name)).unwrap_or_default();
        // The commit follows its id, type and size, and starts with its tree.
        let [commit, "commit", _, "tree", tree] = Vec::from_iter(found.split([' ', '\n']).take(5))[..] else {
            return Ok(None);
        };
        Ok(Some(Snapshot { commit: ObjectId::new(commit), tree: ObjectId::new(tree) }))
    }

    /// `tree` as a commit on `parent`, or `parent` itself if it has that tree.
    pub(crate) fn commit(&self, tree: ObjectId, parent: Option<&Snapshot>, message: &str) -> Result<Snapshot> {
        if let Some(parent) = parent.filter(|parent| parent.tree == tree) {
            return Ok(parent.clone());
        }
        let parent = parent.into_iter().flat_map(|parent| ["-p", parent.commit.as_str()]);
        let create = self.with_identity()?.call(["commit-tree", tree.as_str()].into_iter().chain(parent));
        Ok(Snapshot { commit: create.input(message.as_bytes())?.id()?, tree })
    }

    /// Git with the user's identity or, where they have set none, ours.
    fn with_identity(&self) -> Result<Git> {
        let nameless = once(&self.known.nameless, || {
            let unless_named =
                |role| Ok(self.git.call(["var", &format!("{role}_IDENT")]).answer()?.is_none().then_some(role));
            ["GIT_AUTHOR", "GIT_COMMITTER"].map(unless_named).into_iter().filter_map(Result::transpose).collect()
        })?;
        Ok(nameless.iter().fold(self.git.clone(), |git, role| {
            git.with(&format!("{role}_NAME"), "SuperLoop").with(&format!("{role}_EMAIL"), "superloop@localhost")
        }))
    }

    /// Keeps a commit or a tree reachable, as `refs/superloop/GROUP/NAME`. `git log --all` does not show a tree.
    pub(crate) fn keep(&self, name: &str, object: &ObjectId) -> Result<()> {
        self.git.call(["update-ref", &format!("refs/superloop/{name}"), object.as_str()]).run()
    }

    /// The groups in which anything is kept.
    pub(crate) fn kept_groups(&self) -> Result<BTreeSet<String>> {
        let names = self.git.call(["for-each-ref", "--format=%(refname:lstrip=2)", "refs/superloop"]).line()?;
        Ok(names.lines().filter_map(|name| Some(name.split_once('/')?.0.to_owned())).collect())
    }

    /// Deletes the refs of a group, and returns whether it had any.
    pub(crate) fn forget(&self, group: &str) -> Result<bool> {
        let listing = ["for-each-ref", "--format=delete %(refname)", &format!("refs/superloop/{group}/")];
        let deletions = self.git.call(listing).bytes()?;
        self.git.call(["update-ref", "--stdin"]).input(&deletions)?.run()?;
        Ok(!deletions.is_empty())
    }

    pub(crate) fn branches(&self) -> Result<Vec<String>> {
        let listing = self.git.call(["for-each-ref", "--format=%(refname:lstrip=2)", "refs/heads/superloop"]).line()?;
        Ok(listing.lines().map(str::to_owned).collect())
    }

    /// Makes the branch, unless it holds `commit` already. It never moves an existing one.
    pub(crate) fn create_branch(&self, branch: &str, commit: &ObjectId) -> Result<()> {
        let reference = format!("refs/heads/{branch}");
        match self.resolve(&reference)? {
            None => self.git.call(["update-ref", &reference, commit.as_str(), ""]).run(),
            Some(tip) if self.is_ancestor(commit, &tip)? => Ok(()),
            Some(_) => Err(ErrorKind::BranchTaken(branch.to_owned()).into()),
        }
    }

    pub(crate) fn branch_tip(&self, branch: &str) -> Result<Option<Snapshot>> {
        self.snapshot_of(&format!("refs/heads/{branch}"))
    }

    pub(crate) fn is_ancestor(&self, commit: &ObjectId, of: &ObjectId) -> Result<bool> {
        Ok(self.git.call(["merge-base", "--is-ancestor", commit.as_str(), of.as_str()]).answer()?.is_some())
    }

    pub(crate) fn merge(&self, ours: &Snapshot, theirs: &Snapshot) -> Result<Merge> {
        let merge = ["merge-tree", "--write-tree", "-z", "--name-only", "--no-messages"];
        let commits = [ours.commit.as_str(), theirs.commit.as_str()];
        let mut fields = split_paths(&self.git.call(merge.into_iter().chain(commits)).exiting_with(&[0, 1])?.stdout);
        if fields.is_empty() {
            return Err(ErrorKind::Git { command: "merge-tree".into(), message: "it gave no tree".into() }.into());
        }
        Ok(Merge { tree: ObjectId::new(fields.remove(0).to_string_lossy()), conflicts: fields })
    }

    /// Compares two trees, whatever the user's diff settings are.
    pub(crate) fn diff(&self, from: &ObjectId, to: &ObjectId, format: &[&str]) -> Call {
        self.git.call([&["diff-tree", "-r"], format, &[from.as_str(), to.as_str()]].concat())
    }

    /// A patch that names a binary or very large file by its object, so that the file is not stored a second time.
    /// `git apply` takes it from the repository.
    pub(crate) fn compact_patch(&self, from: &ObjectId, to: &ObjectId) -> Call {
        let repository = Self { git: self.git.clone().configured("core.bigFileThreshold=2m"), ..self.clone() };
        repository.diff(from, to, &["--patch", "--full-index", "--find-renames"])
    }
}

pub(crate) const PATCH: &[&str] = &["--patch", "--binary", "--find-renames"];
pub(crate) const READABLE_PATCH: &[&str] = &["--patch", "--find-renames"];

pub(crate) fn branch_of(name: &Name) -> String {
    format!("superloop/{name}")
}
