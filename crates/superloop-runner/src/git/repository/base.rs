//! Finds the commit from which a change starts.

use superloop_core::internal::headline;
use superloop_protocol::Snapshot;

use super::Repository;
use crate::error::{ErrorKind, Result};

const USUAL_BRANCHES: [&str; 3] = ["main", "master", "trunk"];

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
        for name in of_origin.into_iter().chain(USUAL_BRANCHES) {
            let mut found = Vec::new();
            for reference in [format!("refs/heads/{name}"), format!("refs/remotes/origin/{name}")] {
                if self.resolve(&reference)?.is_some() {
                    found.push(reference);
                }
            }
            if !found.is_empty() {
                return Ok(found);
            }
        }
        Ok(Vec::new())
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
                let base = bases[0].trim_start_matches("refs/heads/").trim_start_matches("refs/remotes/");
                Err(ErrorKind::NoMergeBase { base: headline(base, 200), is_shallow }.into())
            }
        }
    }
}
