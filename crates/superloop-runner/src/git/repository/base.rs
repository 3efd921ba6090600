//! Finds the commit from which a change starts, and where its branch has got to since.

use superloop_core::internal::headline;
use superloop_protocol::{Base, Origin, Snapshot};

use super::Repository;
use crate::error::{ErrorKind, Result};

const USUAL_BRANCHES: [&str; 3] = ["main", "master", "trunk"];
/// How many commits are tried as the one that squashed a loop's work.
const MAX_SEARCHED: usize = 20;

impl Repository {
    /// The commit that the user means by a branch, tag or other revision.
    pub(crate) fn revision(&self, name: &str) -> Result<Snapshot> {
        let found = if name.starts_with('-') { None } else { self.snapshot_of(name)? };
        Ok(found.ok_or_else(|| ErrorKind::UnknownRevision(headline(name, 200)))?)
    }

    /// The default branch, as it is here and as it is on `origin`, as far as those exist.
    pub(crate) fn default_branches(&self) -> Result<Vec<String>> {
        let head = self.git.call(["symbolic-ref", "--quiet", "refs/remotes/origin/HEAD"]).answer()?;
        let of_origin = head.as_deref().and_then(|head| head.strip_prefix("refs/remotes/origin/"));
        let references = |name| [format!("refs/heads/{name}"), format!("refs/remotes/origin/{name}")];
        let candidates = Vec::from_iter(of_origin.into_iter().chain(USUAL_BRANCHES).map(references));
        let list = ["for-each-ref", "--format=%(refname)"].map(str::to_owned);
        let listed = self.git.call(list.iter().chain(candidates.as_flattened())).line()?;
        let exists = |reference: &String| listed.lines().any(|line| line == reference);
        let first = candidates.into_iter().find(|references| references.iter().any(exists));
        Ok(first.into_iter().flatten().filter(exists).collect())
    }

    /// The latest commit that `tip` shares with any of the `bases`.
    pub(crate) fn merge_base(&self, tip: &Snapshot, bases: &[String]) -> Result<Snapshot> {
        let mut arguments = vec!["merge-base".to_owned(), tip.commit.to_string()];
        for base in bases {
            arguments.push(self.revision(base)?.commit.to_string());
        }
        match self.git.call(arguments).answer()? {
            Some(commit) => self.revision(&commit),
            None => {
                let is_shallow = self.git.call(["rev-parse", "--is-shallow-repository"]).line()? == "true";
                Err(ErrorKind::NoMergeBase { base: headline(short_name(&bases[0]), 200), is_shallow }.into())
            }
        }
    }

    /// The full name of the branch that `HEAD` is on.
    pub(crate) fn current_branch(&self) -> Result<Option<String>> {
        self.git.call(["symbolic-ref", "--quiet", "HEAD"]).answer()
    }

    /// The user's commit under a snapshot of their checkout, unless they have none.
    pub(crate) fn base_under(&self, start: &Snapshot) -> Result<Option<Base>> {
        let Some(Snapshot { commit, .. }) = self.committed_part_of(start)? else { return Ok(None) };
        Ok(Some(Base { branch: self.current_branch()?, commit }))
    }

    /// The branch that a loop started from, or else the default one, with its tip. Its upstream takes its place if
    /// that is ahead of it.
    pub(crate) fn base_branch(&self, origin: &Origin) -> Result<Option<(String, Snapshot)>> {
        let started_on = origin.base.as_ref().and_then(|base| base.branch.clone());
        for branch in started_on.into_iter().chain(self.default_branches()?) {
            let Some(tip) = self.snapshot_of(&branch)? else { continue };
            let upstream = self.git.call(["for-each-ref", "--format=%(upstream)", &branch]).line()?;
            if let Some(theirs) = self.snapshot_of(&upstream)?
                && theirs != tip
                && self.is_ancestor(&tip.commit, &theirs.commit)?
            {
                return Ok(Some((upstream, theirs)));
            }
            return Ok(Some((branch, tip)));
        }
        Ok(None)
    }

    /// The short name of the base branch and the number of its commits that `work` lacks, unless it has that work.
    pub(crate) fn base_moved(&self, origin: &Origin, work: &Snapshot) -> Result<Option<(String, u64)>> {
        let Some((branch, tip)) = self.base_branch(origin)? else { return Ok(None) };
        let range = format!("{}..{}", work.commit, tip.commit);
        let commits = self.git.call(["rev-list", "--count", &range]).answer()?;
        match commits.and_then(|count| count.parse().ok()) {
            Some(commits @ 1..) if !self.has_work(&tip, work)? => Ok(Some((short_name(&branch).to_owned(), commits))),
            _ => Ok(None),
        }
    }

    /// Whether `tip` has gained all of the work, by a merge, a rebase or a squash.
    pub(crate) fn has_work(&self, tip: &Snapshot, work: &Snapshot) -> Result<bool> {
        let Some(shared) = self.git.call(["merge-base", tip.commit.as_str(), work.commit.as_str()]).answer()? else {
            return Ok(false);
        };
        if shared == work.commit.as_str() {
            return Ok(true);
        }
        let merge = self.merge(tip, work)?;
        if merge.conflicts.is_empty() {
            return Ok(merge.tree == tip.tree);
        }
        // The lines of squashed work may have been edited again since.
        let range = format!("{shared}..{}", tip.commit);
        let files = merge.conflict_names().into_iter().map(|file| format!(":(top,literal){file}"));
        let list = ["rev-list", "--reverse", "--first-parent", &range, "--"].map(str::to_owned);
        for commit in self.git.call(list.into_iter().chain(files)).line()?.lines().take(MAX_SEARCHED) {
            let commit = self.revision(commit)?;
            let merge = self.merge(&commit, work)?;
            if merge.conflicts.is_empty() && merge.tree == commit.tree {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

pub(crate) fn short_name(branch: &str) -> &str {
    branch.trim_start_matches("refs/heads/").trim_start_matches("refs/remotes/")
}
