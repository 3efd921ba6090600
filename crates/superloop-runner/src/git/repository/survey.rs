//! How the user's checkout differs from a plain checkout of its tree, which a workspace must imitate.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::PoisonError;

use superloop_core::internal::Globs;
use superloop_protocol::ObjectId;

use super::{Repository, once};
use crate::error::Result;

pub(crate) struct Survey {
    /// The checkout's files.
    pub(crate) tree: ObjectId,
    /// Its ignored files, and its wholly ignored directories.
    pub(crate) ignored: Vec<String>,
    /// The tracked files that a sparse checkout leaves out.
    pub(crate) sparse: BTreeSet<String>,
    /// With `core.autocrlf`, the files that git has given CRLF. The user made the others, which have kept their LF.
    pub(crate) crlf: Option<BTreeSet<PathBuf>>,
}

impl Repository {
    /// Looks at the checkout, once for each invocation. Where git cannot read it, `start` stands in for its tree.
    pub(crate) fn survey(&self, start: &ObjectId, hidden: &Globs) -> Result<&Survey> {
        once(&self.known.survey, || {
            let tree =
                self.is_users().then(|| self.checkout_tree(None, hidden).ok()).flatten().unwrap_or(start.clone());
            let ignored = self.outside_of(&tree)?.iter().filter_map(|path| path.to_str()).map(str::to_owned).collect();
            Ok(Survey { tree, ignored, sparse: self.sparse_files()?, crlf: self.crlf_files()? })
        })
    }

    /// The files and whole directories of the checkout that a tree lacks. Each tree is looked at once.
    pub(crate) fn outside_of(&self, tree: &ObjectId) -> Result<Vec<PathBuf>> {
        let mut known = self.known.outside.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(paths) = known.get(tree) {
            return Ok(paths.clone());
        }
        let (git, _scratch) = self.with_scratch_index(None)?;
        git.call(["read-tree", tree.as_str()]).run()?;
        let paths = git.call(["ls-files", "-z", "--others", "--directory", "--exclude", ".superloop"]).paths()?;
        let paths = Vec::from_iter(paths.iter().map(|path| path.components().collect()));
        known.insert(tree.clone(), paths.clone());
        Ok(paths)
    }

    fn sparse_files(&self) -> Result<BTreeSet<String>> {
        if !self.is_users() || !self.dir.join("info/sparse-checkout").exists() {
            return Ok(BTreeSet::new());
        }
        let entries = self.git.call(["ls-files", "-z", "-t"]).paths()?;
        let skipped = entries.iter().filter_map(|entry| entry.to_str()?.strip_prefix("S "));
        Ok(skipped.filter(|path| self.top.join(path).symlink_metadata().is_err()).map(str::to_owned).collect())
    }

    fn crlf_files(&self) -> Result<Option<BTreeSet<PathBuf>>> {
        let setting = self.git.call(["config", "--type=bool-or-str", "core.autocrlf"]).answer()?;
        if setting.as_deref() != Some("true") {
            return Ok(None);
        }
        let entries = self.git.call(["ls-files", "-z", "--eol"]).paths()?;
        let entries = entries.iter().filter_map(|entry| entry.to_str()?.split_once('\t'));
        let converted = entries.filter(|(endings, _)| endings.starts_with("i/lf") && endings.contains("w/crlf"));
        Ok(Some(converted.map(|(_, path)| path.into()).collect()))
    }
}
