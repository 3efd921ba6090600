//! What the built-in agent can do. No path leads out of its workspace, not even through a link.

use std::fmt::Write as _;
use std::time::Duration;
use std::{fmt, fs, io};

use camino::{Utf8Path, Utf8PathBuf};
use serde::Deserialize;
use serde_json::{Value, json};
use superloop_core::Rights;
use superloop_core::internal::{forbids, headline, salient};

use super::endpoint::Function;
use crate::agent::Assignment;
use crate::backend::ExecContext;
use crate::git::repository::CACHE_NAMES;
use crate::sys::disk::confine;
use crate::sys::process::Supervision;

/// The most bytes in one result.
const RESULT_LIMIT: usize = 24 * 1024;
const LARGEST_FILE: u64 = 16 * 1024 * 1024;
const SHELL_TIMEOUT: Duration = Duration::from_secs(10 * 60);

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Tool {
    Read { path: String, line: Option<usize> },
    Search { pattern: String, path: Option<String> },
    Edit { path: String, old: Option<String>, new: String },
    Shell { command: String },
}

impl Tool {
    pub(super) fn offered(rights: Rights) -> Vec<Value> {
        let text = json!({ "type": "string" });
        let tools = [
            (
                "read",
                "Read a file from a `line` on, or list a directory.",
                json!({ "path": text, "line": { "type": "integer" } }),
                json!(["path"]),
            ),
            (
                "search",
                "Find lines by regular expression, under a `path`.",
                json!({ "pattern": text, "path": text }),
                json!(["pattern"]),
            ),
            (
                "edit",
                "Replace the one occurrence of `old` with `new`. Without `old`, write the whole file.",
                json!({ "path": text, "old": text, "new": text }),
                json!(["path", "new"]),
            ),
            (
                "shell",
                "Run a command in `sh`. What it leaves running is ended.",
                json!({ "command": text }),
                json!(["command"]),
            ),
        ];
        let declare = |(name, description, properties, required)| {
            let parameters = json!({ "type": "object", "properties": properties, "required": required });
            json!({ "type": "function", "function": { "name": name, "description": description, "parameters": parameters } })
        };
        let permitted = [true, true, rights.may_edit, rights.may_run];
        tools
            .into_iter()
            .zip(permitted)
            .filter(|(_, is_permitted)| *is_permitted)
            .map(|(tool, _)| declare(tool))
            .collect()
    }

    pub(super) fn parse(Function { name, arguments }: &Function) -> io::Result<Self> {
        Ok(serde_json::from_value(json!({ name: serde_json::from_str::<Value>(arguments)? }))?)
    }

    /// Why this call is not permitted.
    pub(super) fn refusal(&self, rights: Rights) -> Option<String> {
        match self {
            Self::Edit { .. } if !rights.may_edit => Some("you may only read".into()),
            Self::Shell { .. } if !rights.may_run => Some("you may run no command".into()),
            Self::Shell { command } => forbids(command).map(|reason| reason.to_string()),
            _ => None,
        }
    }

    pub(super) fn apply(&self, assignment: &Assignment<'_>, time_left: Duration) -> io::Result<String> {
        match self {
            Self::Read { path, line } => read(&locate(assignment, path)?, line.unwrap_or(1)),
            Self::Search { pattern, path } => search(assignment, pattern, path.as_deref().unwrap_or(".")),
            Self::Edit { path, old, new } => edit(&locate(assignment, path)?, old.as_deref(), new),
            Self::Shell { command } => shell(assignment, command, time_left.min(SHELL_TIMEOUT)),
        }
    }
}

impl fmt::Display for Tool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Read { path, .. } => write!(f, "Read {path}"),
            Self::Search { pattern, .. } => write!(f, "Search {pattern}"),
            Self::Edit { path, .. } => write!(f, "Edit {path}"),
            Self::Shell { command } => write!(f, "Run {command}"),
        }
    }
}

/// The project's instructions for agents, from its top down to the working directory, as a prompt's opening.
pub(super) fn instructions(assignment: &Assignment<'_>) -> String {
    let mut opening = String::new();
    for dir in assignment.workspace.ancestors().take_while(|dir| dir.starts_with(&assignment.context.top)) {
        let text = |name| read(&locate(assignment, dir.join(name).as_str()).ok()?, 1).ok().map(|text| (name, text));
        if let Some((name, text)) = ["AGENTS.md", "CLAUDE.md"].into_iter().find_map(text) {
            opening.insert_str(0, &format!("# The project's {name}\n\n{}\n\n", text.trim()));
        }
    }
    assignment.supervisor.secrets.redact(&opening)
}

fn locate(assignment: &Assignment<'_>, path: &str) -> io::Result<Utf8PathBuf> {
    // Its shell may see the workspace at another path.
    let context = &assignment.context;
    let in_workspace =
        Utf8Path::new(path).strip_prefix(context.as_seen(&context.top)).map(|rest| context.top.join(rest));
    confine(
        &in_workspace.unwrap_or_else(|_| assignment.workspace.join(path)),
        &assignment.context.top.canonicalize_utf8()?,
        "the workspace",
    )
}

fn text_of(path: &std::path::Path) -> io::Result<String> {
    match path.metadata()? {
        // A FIFO would hang its reader.
        meta if !meta.is_file() => Err(io::Error::other("it is not a regular file")),
        meta if meta.len() > LARGEST_FILE => Err(io::Error::other("it is too large")),
        _ => fs::read_to_string(path),
    }
}

fn read(path: &Utf8PathBuf, from: usize) -> io::Result<String> {
    let text = if path.is_dir() {
        let entry = |entry: fs::DirEntry| {
            format!("{}{}", entry.file_name().display(), if entry.path().is_dir() { "/" } else { "" })
        };
        let mut names: Vec<_> = path.read_dir()?.flatten().map(entry).collect();
        names.sort();
        names.join("\n")
    } else {
        text_of(path.as_ref())?
    };
    let mut shown = String::new();
    for (line, number) in text.split_inclusive('\n').zip(1..).skip(from.saturating_sub(1)) {
        if !shown.is_empty() && shown.len() + line.len() > RESULT_LIMIT {
            return Ok(format!("{shown}\n[there is more, from line {number}]"));
        }
        shown += &line[..line.floor_char_boundary(RESULT_LIMIT)];
    }
    Ok(shown)
}

fn search(assignment: &Assignment<'_>, pattern: &str, path: &str) -> io::Result<String> {
    let (pattern, root) = (regex::Regex::new(pattern).map_err(io::Error::other)?, locate(assignment, path)?);
    let is_source = |entry: &walkdir::DirEntry| {
        let is_cache = CACHE_NAMES.iter().chain(&[".git", ".venv", "target"]).any(|name| entry.file_name() == *name);
        entry.depth() == 0 || !is_cache
    };
    let (mut found, here) = (String::new(), locate(assignment, ".")?);
    let entries = walkdir::WalkDir::new(&root).sort_by_file_name().into_iter().filter_entry(is_source);
    for file in entries.flatten().filter(|entry| entry.file_type().is_file()) {
        let name = file.path().strip_prefix(&here).unwrap_or(file.path()).display();
        let text = text_of(file.path()).unwrap_or_default();
        for (line, number) in text.lines().zip(1..).filter(|(line, _)| pattern.is_match(line)) {
            if found.len() > RESULT_LIMIT {
                return Ok(found + "[there are more; narrow the search]");
            }
            let _ = writeln!(found, "{name}:{number}: {}", headline(line, 300));
        }
    }
    Ok(if found.is_empty() { "No line matches.".into() } else { found })
}

fn edit(path: &Utf8PathBuf, old: Option<&str>, new: &str) -> io::Result<String> {
    let before = if path.exists() { text_of(path.as_ref())? } else { String::new() };
    let after = match old.map(|old| (old, before.matches(old).count())) {
        None => new.to_owned(),
        Some((old, 1)) => before.replacen(old, new, 1),
        Some((_, count)) => return Err(io::Error::other(format!("`old` occurs {count} times, and must occur once"))),
    };
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    fs::write(path, after).map(|()| "Done.".into())
}

fn shell(assignment: &Assignment<'_>, script: &str, timeout: Duration) -> io::Result<String> {
    let context = ExecContext { is_agent: false, ..assignment.context.clone() };
    let command = assignment.supervisor.secrets.withhold(assignment.environment.clone()).shell(script);
    let log = assignment.context.home.join("shell.log");
    let exit = assignment
        .run_at(&context, command, Supervision::new(&log, timeout, assignment.cancel))
        .map_err(io::Error::other)?;
    Ok(format!("It {exit}.\n{}", salient(&String::from_utf8_lossy(&fs::read(log)?), RESULT_LIMIT)))
}
