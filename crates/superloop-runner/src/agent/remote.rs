//! An agent on someone else's machine. It is sent the brief and the files, and answers with a patch or a reply.

mod a2a;
mod mcp;
mod peer;

use std::collections::BTreeMap;
use std::time::Instant;

use camino::Utf8Path;
use serde::Serialize;
use serde_json::Value;
use superloop_core::internal::headline;
use superloop_protocol::{AgentName, Exit, ProviderError, Role, Seat, Turn, to_value};

use self::peer::Peer;
use super::{Agent, Assignment};
use crate::error::{ErrorKind, Result};
use crate::git::command::Git;
use crate::git::repository::CACHE_NAMES;
use crate::programs::reply;
use crate::programs::reply::Author;
use crate::sys::cancel::Cancel;
use crate::sys::disk::write;
use crate::sys::environment::Environment;

/// The size limits for one file and for all files sent.
const LARGEST_FILE: usize = 256 * 1024;
const MAX_SENT: usize = 2 * 1024 * 1024;
const HOW_TO_PATCH: &str = "\nYou cannot reach the files. Give your change to them as a unified diff, in `patch` or in a block that starts with ```diff.\n";

pub(super) struct Outside {
    name: AgentName,
    peer: Peer,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct WorkOrder {
    role: Role,
    part: Option<String>,
    attempt: u64,
    brief: String,
    reply_schema: Value,
    /// File contents by path. A binary or oversized file is null.
    files: BTreeMap<String, Option<String>>,
}

impl Outside {
    /// `token` names the variable that holds its bearer token.
    pub(super) fn new(name: &AgentName, token: Option<&String>, environment: &Environment) -> Result<Self> {
        let unset =
            |variable| ErrorKind::Usage(format!("{variable}, which is to hold the token for {name}, is not set"));
        let token = token.map(|variable| environment.get(variable).ok_or_else(|| unset(variable))).transpose()?;
        let url = name.url().ok_or_else(|| ErrorKind::MissingAgent(name.to_string()))?;
        Ok(Self { name: name.clone(), peer: Peer::new(url, token)? })
    }
}

impl Agent for Outside {
    fn seat(&self, role: Role) -> Seat {
        Seat::new(role, self.name.to_string())
    }

    fn play(&self, assignment: &Assignment<'_>) -> Result<Turn> {
        let (name, peer, order, abandoned) =
            (self.name.clone(), self.peer.clone(), order(assignment)?, Cancel::default());
        let (started, timeout, is_abandoned) = (Instant::now(), assignment.launch.timeout, abandoned.clone());
        let request = move || match name {
            AgentName::A2a(_) => a2a::ask(&peer.within(timeout), &order, &is_abandoned),
            AgentName::Mcp(url) => mcp::ask(&peer.within(timeout), url.rsplit('#').next().unwrap_or_default(), &order),
            _ => peer.within(timeout).post(&peer.url, &[], &to_value(&order)).map(|response| response.body),
        };
        let answered = assignment.await_request(request, || (started.elapsed() > timeout).then_some(Exit::TimedOut));
        abandoned.cancel();
        let mut turn =
            assignment.turn(answered.as_ref().map_or_else(|exit| *exit, |answer| Exit::Code(answer.is_err().into())));
        match answered.unwrap_or(Ok(String::new())) {
            Ok(answer) => take(&assignment.supervisor.secrets.redact(&answer), &answer, &mut turn, assignment)?,
            Err(peer::Failure { problem, provider_error }) => {
                // The remote agent never accepted the task, so fail at once rather than wait on a wrong address.
                let is_refused = matches!(
                    provider_error,
                    Some(ProviderError::Login | ProviderError::Broken | ProviderError::Outage)
                );
                (turn.problem, turn.provider_error, turn.tokens) =
                    (Some(problem), provider_error, is_refused.then_some(0));
            }
        }
        Ok(turn)
    }
}

fn order(assignment: &Assignment<'_>) -> Result<WorkOrder> {
    let (top, role) = (&assignment.context.top, assignment.role());
    // A worker's workspace also holds ignored files, such as `.env`. Any other role's has no repository.
    let paths: Vec<_> = match role {
        Role::Worker => Git::at(top, &assignment.environment)
            .call(["ls-files", "-z", "--cached", "--others", "--exclude-standard"])
            .paths()?,
        _ => {
            let entries = walkdir::WalkDir::new(top).sort_by_file_name().into_iter();
            let entries =
                entries.filter_entry(|entry| CACHE_NAMES.iter().all(|name| entry.file_name() != *name)).flatten();
            entries.filter_map(|entry| Some(entry.path().strip_prefix(top).ok()?.to_owned())).collect()
        }
    };
    let mut files: Vec<_> = paths
        .iter()
        .filter_map(|path| Utf8Path::from_path(path))
        .filter_map(|path| {
            Some((path, top.join(path).symlink_metadata().ok().filter(|meta| meta.is_file())?.len() as usize))
        })
        .collect();
    // Those that the brief names are the last to be left out.
    files.sort_by_cached_key(|(path, _)| !assignment.brief.contains(path.as_str()));
    let mut left = MAX_SENT;
    let mut text = |path: &Utf8Path, size: usize| {
        let text = (size <= LARGEST_FILE.min(left)).then(|| std::fs::read_to_string(top.join(path)).ok()).flatten()?;
        left -= size;
        Some(assignment.supervisor.secrets.redact(&text))
    };
    Ok(WorkOrder {
        role,
        part: assignment.part().map(str::to_owned),
        attempt: assignment.attempt,
        brief: reply::prompt(assignment.brief, role) + if role == Role::Worker { HOW_TO_PATCH } else { "" },
        reply_schema: reply::schema_for_model(role),
        files: files.into_iter().map(|(path, size)| (path.to_string(), text(path, size))).collect(),
    })
}

/// The patch is taken from the unredacted `answer`, so that the gate's rules see any secret in it.
fn take(redacted: &str, answer: &str, turn: &mut Turn, assignment: &Assignment<'_>) -> Result<()> {
    write(&assignment.log, redacted)?;
    let object = |text: &str| {
        serde_json::from_str::<Value>(text).ok().or_else(|| serde_json::from_str(reply::ending(text)?).ok())
    };
    if let Some(Value::Object(mut reply)) = object(redacted) {
        reply.remove("patch");
        reply::read(turn, to_value(&reply).to_string().as_bytes(), Author::Program);
    }
    let patch = object(answer).and_then(|reply| Some(reply["patch"].as_str()?.to_owned()));
    let mut patch = patch.unwrap_or_else(|| diff_in(answer));
    if !assignment.is_worker() || patch.trim().is_empty() {
        return Ok(());
    }
    patch.extend((!patch.ends_with('\n')).then_some('\n'));
    // Git keeps a patch out of `.git`, and from every path that leads outside.
    let git = Git::at(&assignment.context.top, &assignment.environment);
    let apply =
        |counts| git.call(["apply", counts, "--whitespace=nowarn"]).input(patch.as_bytes())?.exiting_with(&[0, 1, 128]);
    // Models miscount a hunk's lines, but a recount takes the next file's bare `---` for one of them.
    let recounted = apply("--recount")?;
    let applied = if recounted.status.success() { recounted } else { apply("--no-recount")? };
    if !applied.status.success() {
        let complaint = String::from_utf8_lossy(&applied.stderr).replace('\n', " ");
        (turn.exit, turn.problem) =
            (Exit::Code(1), Some(format!("its patch does not apply: {}", headline(&complaint, 600))));
    }
    Ok(())
}

/// The answer itself, if it is a diff, or else all its fenced ones.
fn diff_in(answer: &str) -> String {
    if ["diff --git ", "--- "].iter().any(|start| answer.trim_start().starts_with(start)) {
        return answer.trim_start().to_owned();
    }
    let (mut lines, mut diff) = (answer.split_inclusive('\n'), String::new());
    while lines.any(|line| matches!(line.trim(), "```diff" | "```patch")) {
        diff.extend(lines.by_ref().take_while(|line| !line.starts_with("```")));
    }
    diff
}
