//! What a user can type to get past an error. The CLI, the server and `doctor` all show these.

use std::io;

use superloop_core::JournalError;

use super::{Error, ErrorKind};

impl Error {
    /// Returns a hint on how to fix the error, in terms of `loopctl`.
    pub fn hint(&self) -> Option<String> {
        Some(match &*self.0 {
            ErrorKind::NoAgent | ErrorKind::MissingAgent(_) => {
                "install an agent program that `loopctl run --help` lists, set LLM_BASE_URL for the built-in agent, or give --agent-cmd CMD".into()
            }
            ErrorKind::Endpoint(_) => {
                "set LLM_BASE_URL (the address before /chat/completions), LLM_MODEL, and LLM_AUTH_MODE to `none`, or to `bearer` with LLM_API_KEY".into()
            }
            ErrorKind::MissingProgram { .. } => {
                "install it, or have --setup CMD do so; if the work is to create it, give its path, as in ./bin/tool"
                    .into()
            }
            ErrorKind::Setup { output, .. } if output.contains("Read-only file system") => {
                "it cannot write outside the workspace; open that path with the setting `writableByChecks`, or give --backend local".into()
            }
            ErrorKind::Environment { remedy, .. } => remedy.clone(),
            ErrorKind::ForeignServer(_) => "stop it, or install bubblewrap, which gives checks their own ports".into(),
            ErrorKind::OldGit { .. } => "install a later one, and put it first on PATH".into(),
            ErrorKind::Setup { .. } => "fix --setup; it runs in a fresh copy of the project".into(),
            ErrorKind::Discovery(_) => "it runs in a copy of your last commit, and must exit with 0 even if it finds nothing".into(),
            ErrorKind::Recurring(name) => format!("name one of those; `loopctl show {name}` lists them"),
            ErrorKind::NoSandbox(_) => "install bubblewrap, allow user namespaces, and leave --backend unset".into(),
            ErrorKind::Backend { .. } => "fix it or choose another --backend; `loopctl doctor --smoke` tries each".into(),
            ErrorKind::Stranded { .. } => "once it is back, `loopctl run --resume` fetches them".into(),
            ErrorKind::Ungranted { command, .. } => format!("a human can confirm it at a terminal, or run `{command} --grant 8h` there"),
            ErrorKind::Untrusted(_) => "read the file, then run `loopctl trust`".into(),
            ErrorKind::NoRemote(_) | ErrorKind::NotOnGitHub(_) => {
                "add a remote on GitHub; `deliver` takes its name with --remote, and --issue takes an issue's whole address".into()
            }
            ErrorKind::UntrustedProject(_) => "if you trust its code, run `loopctl trust` there".into(),
            ErrorKind::UntrustedCheck { .. } => "name no check, or add it to `verify` in superloop.yaml and run `loopctl trust`".into(),
            ErrorKind::BranchEdited(branch) => {
                format!("take it up as it is now with `loopctl rebase {}`", branch.trim_start_matches("superloop/"))
            }
            ErrorKind::BranchInUse { .. } => "stash your changes there, and continue with `loopctl run --resume`".into(),
            ErrorKind::UntrustedSkill(_) => "read the file, then run `loopctl trust`; or choose with --skill NAME or --no-skills".into(),
            ErrorKind::UnreadableSkill(_) => "fix the file, or choose skills with --skill NAME or --no-skills".into(),
            ErrorKind::NoLoop(_) => "`loopctl status` lists the loops here; --cwd DIR looks elsewhere".into(),
            ErrorKind::Tracked(..) => "if it is yours, untrack it with `git rm -r --cached`".into(),
            ErrorKind::NameTaken(name) => format!("continue with `loopctl run --resume {name}`, or choose another --name"),
            ErrorKind::BranchTaken(branch) => format!("rename it with `git branch -m {branch} NEW`, then try again"),
            ErrorKind::Busy(name) => format!("wait for it, or stop it with `loopctl cancel {name}`"),
            ErrorKind::StudyStuck(_) => "fix that, and run the same command; no finished call is paid for again".into(),
            ErrorKind::Leased { path, .. } => format!("wait for the run to end; if that process is gone, delete {path}"),
            ErrorKind::MalformedLease { path, .. } => {
                format!("make sure that no daemon is running this loop, then delete {path}")
            }
            ErrorKind::Plain(name) => {
                format!("run it with `loopd start --once --loop {name}`, or by `loopctl next` and `record`")
            }
            ErrorKind::Occupied(_) => "choose another name, or erase it and its history with --force".into(),
            ErrorKind::Journal(JournalError::NotManaged) => {
                "use `loopctl next`, `runs` or `status` for a plain loop".into()
            }
            ErrorKind::Journal(JournalError::NotPlain) => "`loopctl run --resume` and `loopd` drive a managed loop".into(),
            ErrorKind::Journal(JournalError::Store { source, .. }) if source.kind() == io::ErrorKind::NotFound => {
                "restore that file; for a contract that was never started, run `loopctl init NAME --from FILE`".into()
            }
            ErrorKind::NotProven(name) => {
                format!("continue with `loopctl run --resume {name}`, or take the work as it is with --unproven")
            }
            ErrorKind::Conflict(_) => "undo or move those changes and try again; `loopctl diff` shows the work".into(),
            ErrorKind::BaseConflict { start, .. } => {
                format!("switch to the branch that the loop started on, or run `git merge {start:.12}`, and try again")
            }
            ErrorKind::NotRestored { .. } => "compare them with your files, and run the same command again".into(),
            ErrorKind::Unfinished(None) => "resolve the files that `git status` lists, `git add` them, and try again".into(),
            ErrorKind::Unfinished(Some(command)) => {
                format!("finish it with `git {command} --continue` or drop it with `git {command} --abort`, and try again")
            }
            ErrorKind::WorkspacesInside(_) => "set SUPERLOOP_WORKSPACES to a directory outside it".into(),
            ErrorKind::NoRepository(_) => "run it inside a repository, or give --cwd DIR".into(),
            ErrorKind::UnknownRevision(_) => "check its spelling with `git branch -a`, or get it with `git fetch`".into(),
            ErrorKind::NoMergeBase { is_shallow: true, .. } => {
                "get the history with `git fetch --unshallow`; with actions/checkout, set `fetch-depth: 0`".into()
            }
            ErrorKind::NoDefaultBranch | ErrorKind::NoMergeBase { .. } => {
                "name the branch or commit that it starts from with --base REV; in CI, fetch that first".into()
            }
            ErrorKind::EmptyChange { .. } => "name a branch, or verify the last commit with `loopctl verify --base HEAD~`".into(),
            ErrorKind::NoCommit => "commit the files that the change starts from, then try again".into(),
            ErrorKind::DirtySubmodule(_) => "commit or stash them inside the submodule, then try again".into(),
            ErrorKind::NoChecks => "give --verify CMD, or commit a list `verify` in superloop.yaml".into(),
            _ => return None,
        })
    }
}
