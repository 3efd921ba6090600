//! The files of a repository that make an agent program run commands unasked: its hooks, plugins and MCP servers.

use std::sync::LazyLock;

use camino::{Utf8Path, Utf8PathBuf};
use regex::Regex;
use serde_json::{Map, Value};
use superloop_protocol::Digest;
use walkdir::WalkDir;

use super::trust::mark;
use crate::error::{Context, Result};
use crate::programs::vendor::CommandTrust;
use crate::sys::environment::Environment;

static COMMAND_KEY: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"(?:hooks|mcpServers)["']?\s*:"#).expect("it is valid"));

/// Where a program looks for such files: in `folder`, and in each folder above it.
#[derive(Clone, Copy)]
pub(crate) struct AgentCommands<'a> {
    /// The top of the user's checkout, under whose paths trust is recorded.
    pub(crate) checkout: &'a Utf8Path,
    pub(crate) folder: &'a Utf8Path,
    pub(crate) environment: &'a Environment,
}

impl AgentCommands<'_> {
    /// The files that can run commands, at these `paths` in the copy of the project at `top`, relative to that.
    /// Programs follow links.
    pub(crate) fn find(&self, top: &Utf8Path, paths: &[&str]) -> Vec<Utf8PathBuf> {
        let roots =
            self.folder.ancestors().flat_map(|folder| paths.iter().map(move |path| top.join(folder).join(path)));
        let entries = roots.flat_map(|root| WalkDir::new(root).follow_links(true).sort_by_file_name()).flatten();
        let files = entries.filter(|entry| entry.file_type().is_file());
        let files =
            files.filter_map(|file| Some(file.path().strip_prefix(top).ok()?.to_string_lossy().as_ref().into()));
        files.filter(|file: &Utf8PathBuf| can_run_commands(file, top)).collect()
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
    pub(crate) fn trust_in(
        &self,
        top: &Utf8Path,
        paths: &[&str],
        is_workers_own: &dyn Fn(&Utf8Path) -> bool,
    ) -> CommandTrust {
        if self.find(top, paths).is_empty() {
            return CommandTrust::Absent;
        }
        let files = self.untrusted(top, paths);
        if files.is_empty() {
            return CommandTrust::Trusted;
        }
        let inherited = files.iter().find(|file| !is_workers_own(file)).cloned();
        CommandTrust::Untrusted { files, inherited }
    }
}

fn can_run_commands(file: &Utf8Path, top: &Utf8Path) -> bool {
    const PLAIN_SETTINGS: [&str; 5] = ["$schema", "model", "small_model", "theme", "permissions"];
    let text = || String::from_utf8_lossy(&std::fs::read(top.join(file)).unwrap_or_default()).into_owned();
    // The files of a skill or a subagent run only when a model asks for that, unless its front matter says otherwise.
    if ["skills", "agents", "commands"].iter().any(|kind| file.as_str().contains(&format!(".claude/{kind}/"))) {
        let text =
            if file.extension().is_some_and(|it| it.eq_ignore_ascii_case("md")) { text() } else { String::new() };
        let front_matter = text.trim_start_matches('\u{feff}').trim_start().strip_prefix("---").unwrap_or_default();
        let front_matter = front_matter.split("\n---").next().unwrap_or_default();
        return COMMAND_KEY.is_match(front_matter);
    }
    match serde_json::from_str::<Map<String, Value>>(&text()) {
        Ok(settings) => settings.keys().any(|key| !PLAIN_SETTINGS.contains(&key.as_str())),
        Err(_) => true,
    }
}
