//! The files of a repository that make an agent program run commands unasked: its hooks, plugins and MCP servers.

use camino::{Utf8Path, Utf8PathBuf};
use superloop_protocol::Digest;
use walkdir::WalkDir;

use super::trust::mark;
use crate::error::{Context, Result};
use crate::programs::vendor::CommandTrust;
use crate::sys::environment::Environment;

/// Where a program looks for such files: in `folder`, and in each folder above it.
#[derive(Clone, Copy)]
pub(crate) struct AgentCommands<'a> {
    /// The top of the user's checkout, under whose paths trust is recorded.
    pub(crate) checkout: &'a Utf8Path,
    pub(crate) folder: &'a Utf8Path,
    pub(crate) environment: &'a Environment,
}

impl AgentCommands<'_> {
    /// The files at these `paths` in the copy of the project at `top`, relative to that. Programs follow links.
    pub(crate) fn find(&self, top: &Utf8Path, paths: &[&str]) -> Vec<Utf8PathBuf> {
        let roots =
            self.folder.ancestors().flat_map(|folder| paths.iter().map(move |path| top.join(folder).join(path)));
        let entries = roots.flat_map(|root| WalkDir::new(root).follow_links(true).sort_by_file_name()).flatten();
        let files = entries.filter(|entry| entry.file_type().is_file());
        files.filter_map(|file| Some(file.path().strip_prefix(top).ok()?.to_string_lossy().as_ref().into())).collect()
    }

    /// The record whose existence means that the user has trusted this file, with the content that it has in `top`.
    pub(crate) fn mark(&self, top: &Utf8Path, file: &Utf8Path) -> Result<Utf8PathBuf> {
        let path = top.join(file);
        let content = std::fs::read(&path).cannot("read", &path)?;
        mark(&self.checkout.join(file), &Digest::of_bytes(&content), self.environment)
    }

    pub(crate) fn untrusted(&self, top: &Utf8Path, paths: &[&str]) -> Vec<Utf8PathBuf> {
        let mut files = self.find(top, paths);
        files.retain(|file| !self.mark(top, file).is_ok_and(|mark| mark.exists()));
        files
    }

    /// Whether a program that runs the files at these `paths` may do so in the workspace at `top`.
    pub(crate) fn trust_in(&self, top: &Utf8Path, paths: &[&str]) -> CommandTrust {
        if self.find(top, paths).is_empty() {
            return CommandTrust::Absent;
        }
        let untrusted = self.untrusted(top, paths);
        let users = self.untrusted(self.checkout, paths).into_iter().find(|file| untrusted.contains(file));
        match users {
            Some(file) => CommandTrust::Untrusted(self.checkout.join(file)),
            None if untrusted.is_empty() => CommandTrust::Trusted,
            None => CommandTrust::Edited,
        }
    }
}
