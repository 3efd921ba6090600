//! Makes proven commits what the user's own `git commit` would have made. Their trees stay as they are.

use superloop_core::internal::{conventional, headline};
use superloop_protocol::{FinalCommits, ObjectId, Progress};

use super::Repository;
use super::hooks::HookVerdict;
use crate::error::Result;
use crate::git::command::Git;
use crate::sys::environment::Environment;

const REWORD: &str = "the receipt stays valid if you reword it";

impl Repository {
    /// Puts the messages of a loop's commits through the `commit-msg` hook, and signs them.
    pub(crate) fn finalize(&self, progress: &Progress, checks: &[&String]) -> Result<FinalCommits> {
        let Progress { origin, head, rebase, .. } = progress;
        let hooks = self.hooks()?;
        let mut signs = self.signs_commits()?;
        let mut gaps = Vec::new();
        if hooks.pre_commit && !checks.iter().any(|check| check.contains("pre-commit")) {
            gaps.push("your pre-commit hook, which was not run; give its command with --verify".into());
        }
        // A new project's history does not start with its empty folder.
        let is_root = !self.is_users();
        if !is_root && !signs && !hooks.commit_msg {
            return Ok(FinalCommits { tip: head.commit.clone(), gaps });
        }
        let mut refusals = Vec::new();
        if hooks.commit_msg && self.committed_part_of(&origin.start)?.as_ref() != Some(&origin.start) {
            let message = self.read_commit(&origin.start.commit)?.message;
            refusals.extend(self.run_commit_msg(&message)?.err().map(|why| (message, why)));
        }

        // What the user has on the branch already is theirs.
        let excluded = Vec::from_iter([&origin.start.commit].into_iter().chain(rebase.iter().map(|it| &it.replaces)));
        let mut tip: Option<ObjectId> = None;
        for old in self.commits(&head.commit, &excluded)? {
            let mut new = old.clone();
            if tip.is_some() || is_root {
                new.parent = tip;
            }
            if hooks.commit_msg {
                match self.acceptable(&old.message)? {
                    Ok(message) => new.message = message,
                    Err(why) => refusals.push((old.message.clone(), why)),
                }
            }
            let is_final = new.parent == old.parent && new.message == old.message && (old.is_signed || !signs);
            if is_final {
                tip = Some(old.id);
                continue;
            }
            tip = Some(match self.write_commit(&new, signs) {
                Err(error) if signs => {
                    gaps.push(headline(&format!("commit.gpgSign, as the commits could not be signed: {error}"), 400));
                    signs = false;
                    self.write_commit(&new, false)?
                }
                written => written?,
            });
        }
        gaps.extend(refusals.into_iter().map(|(message, why)| {
            let subject = headline(message.lines().next().unwrap_or_default(), 80);
            format!("the commit \"{subject}\", which your commit-msg hook refuses ({why}); {REWORD}")
        }));
        Ok(FinalCommits { tip: tip.unwrap_or(head.commit.clone()), gaps })
    }

    fn acceptable(&self, message: &str) -> Result<HookVerdict> {
        match self.run_commit_msg(message)? {
            Err(why) => Ok(self.run_commit_msg(&conventional(message))?.map_err(|_| why)),
            accepted => Ok(accepted),
        }
    }

    /// Makes this private repository's folder, which has the files of `commit`, a repository with its history. That is
    /// safe to repeat.
    pub(crate) fn publish_history(&self, commit: &ObjectId, environment: &Environment) -> Result<()> {
        let git = Git::at(&self.top, environment);
        git.call(["init", "--quiet"]).run()?;
        if git.call(["rev-parse", "--quiet", "--verify", "HEAD"]).answer()?.is_none() {
            git.call(["fetch", "--quiet", "--no-write-fetch-head", self.dir.as_str(), commit.as_str()]).run()?;
            git.call(["reset", "--quiet", commit.as_str(), "--"]).run()?;
        }
        Ok(())
    }
}
