//! Finds the secrets in the user's own files, and keeps them out of snapshots.

use std::path::{Path, PathBuf};

use superloop_core::TreeEntry;
use superloop_core::internal::{Globs, is_secret_file};
use superloop_protocol::ObjectId;
use walkdir::WalkDir;

use super::Repository;
use crate::error::Result;
use crate::sys::secrets::{Secrets, secrets_in};

impl Repository {
    /// The secret values in the checkout that the tree `known` does not have: those of the `further` files and, outside
    /// the tree `tracked`, those of files such as `.env` and of what is copied into workspaces.
    pub(crate) fn local_secrets(
        &self,
        [known, tracked]: [&ObjectId; 2],
        further: &[String],
        copied: &Globs,
    ) -> Result<Vec<String>> {
        let top = self.top.as_std_path();
        let mut files: Vec<_> = further.iter().map(PathBuf::from).collect();
        for untracked in self.outside_of(tracked)? {
            let walk = WalkDir::new(top.join(untracked)).max_depth(if copied.is_empty() { 0 } else { usize::MAX });
            for entry in walk.into_iter().filter_entry(|entry| entry.file_name() != "node_modules").flatten() {
                let path = entry.path().strip_prefix(top).unwrap_or(entry.path());
                let matches = |path: &Path| copied.matches(&path.to_string_lossy());
                // A whole directory that is copied is more likely to hold data than secrets.
                let is_named = matches(path) && !path.parent().is_some_and(matches);
                if is_named || is_secret_file(&path.to_string_lossy()) {
                    files.push(path.to_owned());
                }
            }
        }
        let mut values: Vec<_> = files.iter().flat_map(|file| secrets_in(&top.join(file))).collect();
        if !values.is_empty() {
            let grep = [
                "grep",
                "--no-color",
                "--no-line-number",
                "--no-column",
                "--text",
                "-hoF",
                "-f",
                "-",
                known.as_str(),
                "--",
                ":/",
            ];
            let found = self.git.call(grep).input(values.join("\n").as_bytes())?.exiting_with(&[0, 1])?;
            let found = String::from_utf8_lossy(&found.stdout);
            values.retain(|value| !found.contains(value));
        }
        Ok(values)
    }

    /// `tree` with a mask for each known secret that it has gained over `base`, and the files that had one.
    pub(crate) fn redacted(
        &self,
        base: &ObjectId,
        tree: ObjectId,
        secrets: &Secrets,
    ) -> Result<(ObjectId, Vec<String>)> {
        let known = secrets.values();
        let changes = if known.is_empty() { Vec::new() } else { self.changes(base, &tree)? };
        let texts =
            self.texts(changes.iter().filter(|change| !change.is_submodule()).flat_map(|change| change.entries()))?;
        let mut masked = Vec::new();
        for change in &changes {
            let [before, after] = change.texts(&texts);
            let has_gained = known.iter().any(|value| after.contains(value) && !before.contains(value));
            if let Some(entry) = change.after.as_ref().filter(|_| has_gained) {
                masked.push((change, self.masked(entry, secrets)?));
            }
        }
        let tree = self.with_entries(&tree, masked.iter().map(|(change, entry)| (&change.path, Some(entry))))?;
        Ok((tree, masked.iter().map(|(change, _)| change.name()).collect()))
    }

    pub(super) fn masked(&self, file: &TreeEntry, secrets: &Secrets) -> Result<TreeEntry> {
        let bytes = secrets.redact_bytes(&self.blob(&file.id)?);
        Ok(TreeEntry { mode: file.mode, id: self.git.call(["hash-object", "-w", "--stdin"]).input(&bytes)?.id()? })
    }
}
