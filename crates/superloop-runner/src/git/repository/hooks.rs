//! The user's own commit hooks, which nothing else here runs.

use std::os::unix::fs::PermissionsExt;
use std::time::Duration;

use camino::{Utf8Path, Utf8PathBuf};
use superloop_core::internal::headline;

use super::Repository;
use crate::error::{Context, Result};
use crate::sys::cancel::Cancel;
use crate::sys::process::Call;

const MAX_WAIT: Duration = Duration::from_secs(120);

/// The hooks that `git commit` would run.
#[derive(Default)]
pub(super) struct Hooks {
    pub(super) pre_commit: bool,
    pub(super) commit_msg: bool,
}

/// The message as the `commit-msg` hook has left it, or why it refuses it.
pub(super) type HookVerdict = std::result::Result<String, String>;

impl Repository {
    pub(super) fn hooks(&self) -> Result<Hooks> {
        if !self.is_users() {
            return Ok(Hooks::default());
        }
        let mut locate = self.git.with_hooks();
        locate.args(["rev-parse", "--path-format=absolute", "--git-path", "hooks"]);
        let output = locate.output().cannot("find", "the repository's hooks")?;
        let dir = Utf8PathBuf::from(String::from_utf8_lossy(&output.stdout).trim_end());
        Ok(Hooks { pre_commit: has_hook(&dir, "pre-commit"), commit_msg: has_hook(&dir, "commit-msg") })
    }

    pub(super) fn run_commit_msg(&self, message: &str) -> Result<HookVerdict> {
        // The pre-commit framework takes unstaged changes out of the user's files while it runs, so it is shown none.
        let index = self.index();
        let (git, scratch) = self.with_scratch_index(index.as_deref())?;
        if index.is_some() {
            git.call(["add", "--update"]).run()?;
        }
        let file = scratch.path().join("COMMIT_EDITMSG");
        std::fs::write(&file, message).cannot("write", file.display())?;

        let mut hook = git.with_hooks();
        hook.args(["hook", "run", "commit-msg", "--"]).arg(&file);
        Ok(match Call::start(hook, None).and_then(|hook| hook.finish(MAX_WAIT, &Cancel::default())) {
            Ok(answer) if answer.code == Some(0) => Ok(std::fs::read_to_string(&file).cannot("read", file.display())?),
            Ok(answer) => Err(headline(&answer.complaint, 200)),
            Err(error) => Err(error.to_string()),
        })
    }
}

fn has_hook(dir: &Utf8Path, name: &str) -> bool {
    // Husky installs every hook, and each only calls the project's script of its name, if there is one.
    let is_idle = dir.ends_with(".husky/_") && !dir.with_file_name(name).exists();
    !is_idle && dir.join(name).metadata().is_ok_and(|meta| meta.is_file() && meta.permissions().mode() & 0o111 != 0)
}
