//! Pushes a proven branch and opens a draft pull request, if a human has granted that. Nothing here merges.

mod github;

use std::process::Stdio;
use std::time::{Duration, Instant};

use serde::Serialize;
use superloop_core::internal::{CiStatus, headline, may_deliver, named};
use superloop_core::{Clock, Command};
use superloop_protocol::{DeliveryGrant, Destination, Grant, ObjectId, PullRequest, Timestamp, to_value};

use self::github::{Draft, GitHub};
use super::audit::Audit;
use crate::error::{Context, ErrorKind, Result};
use crate::git::repository::{Repository, Uncommitted};
use crate::store::Loop;
use crate::sys::cancel::Cancel;
use crate::sys::file_store::{Journal, SystemClock};

/// GitHub's limit.
const LONGEST_BODY: usize = 65_536;

/// A loop, and the repository on GitHub that its work is to go to.
pub struct Delivery<'a> {
    home: &'a Loop,
    local: Repository,
    remote: String,
    destination: Destination,
    github: GitHub<'a>,
}

/// The CI results for one commit.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Ci {
    /// The combined status of all CI jobs.
    pub status: CiStatus,
    /// The CI jobs reported for the commit.
    pub jobs: Vec<CiJob>,
}

/// One GitHub check run or commit status.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct CiJob {
    /// The name that GitHub shows for it.
    pub name: String,
    /// Its current status.
    pub status: CiStatus,
}

impl Loop {
    /// Prepares a delivery to `remote`. Fails unless that git remote exists and points to a GitHub repository.
    #[doc(hidden)]
    pub fn delivery(&self, remote: &str) -> Result<Delivery<'_>> {
        let local = self.repository(&self.goal_journal()?)?;
        let unknown =
            || ErrorKind::Delivery(format!("git has no remote `{remote}`; add it, or name one with --remote"));
        let addresses =
            local.git.call(["remote", "get-url", "--push", "--all", "--", remote]).exiting_with(&[0, 2])?.stdout;
        let addresses: Vec<_> = String::from_utf8_lossy(&addresses).lines().map(github::without_password).collect();
        let written =
            local.git.call(["config", "--get", &format!("remote.{remote}.url")]).answer()?.ok_or_else(unknown)?;
        let address = addresses.join(" and ");
        let github = addresses
            .iter()
            .chain([&github::without_password(&written)])
            .find_map(|address| GitHub::at(address, &self.environment));
        let github = github.ok_or_else(|| {
            ErrorKind::Delivery(format!("{address} is not a GitHub repository; name another --remote"))
        })?;
        let destination = Destination { repository: github.repository(), address };
        Ok(Delivery { home: self, local, remote: remote.into(), destination, github })
    }
}

impl Delivery<'_> {
    /// Returns the repository that the work is delivered to.
    pub fn destination(&self) -> &Destination {
        &self.destination
    }

    /// Puts a human's grant on record: for one delivery of this loop to this repository, whenever it is proven.
    /// Returns when it expires.
    pub fn grant(&self, valid_for: Duration) -> Result<Timestamp> {
        let expires_at = SystemClock.now().plus_millis(valid_for.as_millis().try_into().unwrap_or(i64::MAX));
        let mut grant = Grant::default();
        grant.delivery = Some(DeliveryGrant::new(self.destination.clone(), expires_at.clone()));
        grant.actor = self.home.environment.actor();
        let _ownership = self.home.own()?;
        self.home.signing_journal()?.submit(Command::Grant(grant))?;
        Ok(expires_at)
    }

    /// The pull request that an earlier delivery opened there.
    pub fn earlier(&self) -> Result<Option<PullRequest>> {
        Ok(self
            .home
            .journal()?
            .progress()
            .pull_request
            .clone()
            .filter(|request| request.destination == self.destination))
    }

    /// The subjects of the commits that the remote is not known to have, oldest first. Your own may be among them.
    pub fn commits(&self) -> Result<Vec<String>> {
        let (head, known) = (self.home.journal()?.progress().head.commit.clone(), format!("--remotes={}", self.remote));
        let subjects =
            self.local.git.call(["log", "--reverse", "--format=%s", head.as_str(), "--not", &known]).line()?;
        Ok(subjects.lines().map(str::to_owned).collect())
    }

    /// The files in those commits that the user had never committed.
    pub fn uncommitted(&self) -> Result<Vec<String>> {
        Ok(self.unpushed_uncommitted()?.files)
    }

    fn unpushed_uncommitted(&self) -> Result<Uncommitted> {
        let head = self.home.journal()?.progress().head.commit.clone();
        self.local.uncommitted_in(&[head.as_str(), "--not", &format!("--remotes={}", self.remote)])
    }

    /// Uses up the grant. The pull request goes to `base`, or else the default branch, and holds this Markdown
    /// `description` and the receipt. Without a grant that holds, it fails with the code `needs-grant`. After any
    /// other failure it can be called again.
    pub fn send(&self, base: Option<&str>, description: &str) -> Result<PullRequest> {
        let _ownership = self.home.own()?;
        let mut journal = self.home.signing_journal()?;
        let (branch, commit) = self.proven(&journal)?;
        if let secrets @ [_, ..] = &self.unpushed_uncommitted()?.secrets[..] {
            let remedy = "apply the work, and commit and push it yourself";
            return Err(ErrorKind::Delivery(format!(
                "the branch has uncommitted secrets, in {}; {remedy}",
                named(secrets)
            ))
            .into());
        }
        let command = format!("loopctl deliver {} --remote {}", self.home.name(), self.remote);
        may_deliver(journal.progress(), &self.destination, &SystemClock.now())
            .map_err(|refusal| ErrorKind::Ungranted { command, refusal })?;
        // This call also confirms that `gh` is logged in before anything is pushed.
        let default = self.github.default_branch()?;
        self.push(&commit, &branch)?;
        let (title, body) = (headline(&journal.report(false).goal, 200), self.body(description)?);
        let url = self.github.open(&Draft {
            title: &title,
            body: &body,
            head: &branch,
            base: base.unwrap_or(&default),
            draft: true,
        })?;
        let request = PullRequest::new(self.destination.clone(), commit, url);
        journal.submit(Command::Deliver(request.clone()))?;
        Ok(request)
    }

    /// Waits until CI has passed or failed on exactly this commit. It is still pending if `patience` runs out.
    pub fn await_ci(&self, commit: &ObjectId, max_wait: Duration, cancel: &Cancel) -> Result<Ci> {
        let (started, mut before, mut faults) = (Instant::now(), None, 0);
        loop {
            match self.github.jobs(commit, cancel) {
                Ok(jobs) => {
                    let ci = Ci { status: CiStatus::of_all(jobs.iter().map(|job| job.status)), jobs };
                    // A quick CI job can pass before the slow ones are listed, so a pass must be seen twice.
                    if ci.status == CiStatus::Failed || (ci.status == CiStatus::Passed && before.as_ref() == Some(&ci))
                    {
                        return Ok(ci);
                    }
                    (before, faults) = (Some(ci), 0);
                }
                Err(error) if !cancel.is_cancelled() && (faults == 3 || before.is_none()) => return Err(error),
                Err(_) => faults += 1,
            }
            let (left, pause) =
                (max_wait.saturating_sub(started.elapsed()), (max_wait / 20).min(Duration::from_secs(15)));
            if left.is_zero() || !cancel.sleep(pause.max(Duration::from_secs(1)).min(left)) {
                return Ok(Ci { status: CiStatus::Pending, jobs: before.map(|ci| ci.jobs).unwrap_or_default() });
            }
        }
    }

    /// The branch and the commit, provided that the receipt holds.
    fn proven(&self, journal: &Journal) -> Result<(String, ObjectId)> {
        let (report, name) = (journal.report(false), self.home.name());
        let unproven =
            || ErrorKind::Delivery(format!("`{name}` is not proven; go on with `loopctl run --resume {name}`"));
        let proven = report.branch.zip(report.commit).ok_or_else(unproven)?;
        let audit = Audit::of(Some(self.home.dir.as_str())).execute(self.home.project(), &self.home.environment)?;
        match audit.findings.into_iter().find(|finding| finding.is_fault) {
            Some(fault) => Err(ErrorKind::Delivery(format!("its audit fails: {}", fault.text)).into()),
            None => Ok(proven),
        }
    }

    /// As the user would push, with their hooks and credentials, and never by force.
    fn push(&self, commit: &ObjectId, branch: &str) -> Result<()> {
        let mut git = self.home.environment.command("git");
        git.args(["push", "--quiet", "--no-follow-tags", "--recurse-submodules=no", "--", &self.remote]);
        git.arg(format!("{commit}:refs/heads/{branch}")).current_dir(&self.local.top).stdin(Stdio::null());
        let output = git.output().cannot("run", "`git push`")?;
        let complaint = || format!("`git push` failed: {}", String::from_utf8_lossy(&output.stderr).trim());
        if output.status.success() { Ok(()) } else { Err(ErrorKind::Delivery(complaint()).into()) }
    }

    fn body(&self, description: &str) -> Result<String> {
        let receipt = to_value(&self.home.signed_receipt()?);
        let receipt = format!(
            "\n<details><summary>Receipt</summary>\n\n```json superloop-receipt\n{receipt}\n```\n\n</details>\n"
        );
        let receipt = if receipt.len() < LONGEST_BODY - 2000 {
            &receipt
        } else {
            "\nThe receipt is too long to be shown here.\n"
        };
        Ok(description[..description.floor_char_boundary(LONGEST_BODY - receipt.len())].to_owned() + receipt)
    }
}
