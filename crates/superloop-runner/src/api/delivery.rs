//! Pushes a proven branch and opens a draft pull request, if a human has granted that. Nothing here merges.

mod description;

use std::process::Stdio;
use std::time::{Duration, Instant};

use serde::Serialize;
use superloop_core::internal::{CiStatus, headline, may_deliver, named, printable, salient, without_passes};
use superloop_core::{Clock, Command};
use superloop_protocol::{DeliveryGrant, Destination, Grant, ObjectId, PullRequest, Snapshot, Timestamp, to_value};

pub use self::description::Description;
use super::audit::Audit;
pub use super::github::CiJob;
use super::github::{Draft, Remote};
use crate::error::{Context, ErrorKind, Result};
use crate::git::repository::{Repository, Uncommitted, branch_of};
use crate::store::Loop;
use crate::sys::cancel::Cancel;
use crate::sys::disk::{remove, write};
use crate::sys::file_store::{Journal, SystemClock};

/// GitHub's limit.
const LONGEST_BODY: usize = 65_536;
/// The bytes of failed jobs' logs that a brief has room for.
const LOG_LIMIT: usize = 12 * 1024;
const MAX_LOGS: usize = 3;

/// A loop, and the repository on GitHub that its work is to go to.
pub struct Delivery<'a> {
    home: &'a Loop,
    local: Repository,
    remote: String,
    destination: Destination,
    github: Remote<'a>,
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

impl Loop {
    /// Prepares a delivery to `remote`. Fails unless that git remote exists and points to a GitHub repository.
    #[doc(hidden)]
    pub fn delivery(&self, remote: &str) -> Result<Delivery<'_>> {
        let local = self.repository(&self.goal_journal()?)?;
        let github = Remote::find(&local, remote, &self.environment)?;
        let destination = Destination { repository: github.upstream.repository(), address: github.address.clone() };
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

    /// The pull request that has the branch as it is now, if an earlier delivery has pushed that.
    pub fn earlier(&self) -> Result<Option<PullRequest>> {
        let tip = self.tip()?;
        let request = self.home.journal()?.progress().pull_request.clone();
        Ok(request.filter(|request| request.destination == self.destination && request.commit == tip.commit))
    }

    /// The subjects of the commits that the remote is not known to have, oldest first. Your own may be among them.
    pub fn commits(&self) -> Result<Vec<String>> {
        let known = format!("--remotes={}", self.remote);
        let log = ["log", "--reverse", "--no-show-signature", "--format=%s"];
        let tip = self.tip()?.commit;
        let subjects = self.local.git.call(log.into_iter().chain([tip.as_str(), "--not", &known])).line()?;
        Ok(subjects.lines().map(str::to_owned).collect())
    }

    /// The files in those commits that the user had never committed.
    pub fn uncommitted(&self) -> Result<Vec<String>> {
        Ok(self.unpushed_uncommitted()?.files)
    }

    fn unpushed_uncommitted(&self) -> Result<Uncommitted> {
        self.local.uncommitted_in(&[self.tip()?.commit.as_str(), "--not", &format!("--remotes={}", self.remote)])
    }

    /// The commit to push. The user may have reworded or squashed the proven ones.
    fn tip(&self) -> Result<Snapshot> {
        let journal = self.home.journal()?;
        let tip = self.local.branch_tip(&branch_of(&journal.contract().metadata.name))?;
        Ok(tip.unwrap_or_else(|| journal.progress().head.clone()))
    }

    /// Uses up the grant. The pull request goes to `base`, or else the default branch, and holds this Markdown `body`
    /// and the receipt. Without a grant that holds, it fails with the code `needs-grant`. After any other failure it can
    /// be called again.
    pub fn send(&self, base: Option<&str>, title: &str, body: &str) -> Result<PullRequest> {
        let _ownership = self.home.own()?;
        let mut journal = self.home.signing_journal()?;
        let Snapshot { commit, tree } = self.proven(&journal)?;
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
        let (branch, replaces) = self.remote_branch(&journal)?;
        self.push(&commit, &branch, replaces.as_ref())?;
        let url = self.github.upstream.open(&Draft {
            title,
            body: &self.with_receipt(body)?,
            head: &self.head(&branch),
            base: base.unwrap_or(&self.github.default_branch),
            draft: true,
        })?;
        let mut request = PullRequest::new(self.destination.clone(), commit, url);
        request.tree = Some(tree);
        request.branch = Some(branch);
        journal.submit(Command::Deliver(request.clone()))?;
        Ok(request)
    }

    /// Waits until CI has passed or failed on exactly this commit. It is still pending if `max_wait` runs out. The logs
    /// of failed jobs are kept for a follow-up.
    pub fn await_ci(&self, commit: &ObjectId, max_wait: Duration, cancel: &Cancel) -> Result<Ci> {
        let ci = self.poll_ci(commit, max_wait, cancel)?;
        let file = self.home.ci_failure_file(&self.local.revision(commit.as_str())?.tree);
        let failed: Vec<_> = ci.jobs.iter().filter(|job| job.status == CiStatus::Failed).take(MAX_LOGS).collect();
        let log_of = |job: &&CiJob| {
            let log = without_passes(&printable(&self.github.upstream.log(job, cancel)));
            format!("The job `{}`:\n{}\n\n", headline(&job.name, 200), salient(log.trim(), LOG_LIMIT / failed.len()))
        };
        match ci.status {
            CiStatus::Failed => write(&file, String::from_iter(failed.iter().map(log_of)))?,
            CiStatus::Passed => remove(&file)?,
            _ => {}
        }
        Ok(ci)
    }

    fn poll_ci(&self, commit: &ObjectId, max_wait: Duration, cancel: &Cancel) -> Result<Ci> {
        let (started, mut before, mut faults) = (Instant::now(), None, 0);
        loop {
            match self.github.upstream.jobs(commit, cancel) {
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

    /// The commit to push, provided that the receipt holds for it.
    fn proven(&self, journal: &Journal) -> Result<Snapshot> {
        let name = self.home.name();
        if journal.report(false).branch.is_none() {
            let message = format!("`{name}` is not proven; continue with `loopctl run --resume {name}`");
            return Err(ErrorKind::Delivery(message).into());
        }
        let tip = self.tip()?;
        if tip.tree != journal.progress().head.tree {
            let message = format!("its branch has moved since the proof; prove it again with `loopctl rebase {name}`");
            return Err(ErrorKind::Delivery(message).into());
        }
        let audit = Audit::of(Some(self.home.dir.as_str())).execute(self.home.project(), &self.home.environment)?;
        match audit.findings.into_iter().find(|finding| finding.is_fault) {
            Some(fault) => Err(ErrorKind::Delivery(format!("its audit fails: {}", fault.text)).into()),
            None => Ok(tip),
        }
    }

    /// The branch to push to. A follow-up joins the open pull request of the loop that it builds on. Also returns the
    /// commit of ours there that a rebase or a rewording has replaced.
    fn remote_branch(&self, journal: &Journal) -> Result<(String, Option<ObjectId>)> {
        let delivered = |journal: &Journal| {
            let request = journal.progress().pull_request.clone().filter(|it| it.destination == self.destination)?;
            Some((request.branch.unwrap_or_else(|| branch_of(&journal.contract().metadata.name)), request.commit))
        };
        let own = branch_of(&journal.contract().metadata.name);
        let (branch, commit) = match delivered(journal) {
            Some(found) => found,
            None => match self.home.earlier_loops()?.iter().find_map(|(_, earlier)| delivered(earlier)) {
                Some(found) if self.github.upstream.has_open_pull(&self.head(&found.0))? => found,
                _ => return Ok((own, None)),
            },
        };
        let is_replaced = !self.local.is_ancestor(&commit, &self.tip()?.commit)?;
        Ok((branch, is_replaced.then_some(commit)))
    }

    fn head(&self, branch: &str) -> String {
        format!("{}:{branch}", self.github.owner)
    }

    /// As the user would push, with their hooks and credentials. It overwrites no commit but the one that it `replaces`.
    fn push(&self, commit: &ObjectId, branch: &str, replaces: Option<&ObjectId>) -> Result<()> {
        let mut git = self.home.environment.command("git");
        git.args(["push", "--quiet", "--no-follow-tags", "--recurse-submodules=no"]);
        git.args(replaces.map(|earlier| format!("--force-with-lease=refs/heads/{branch}:{earlier}")));
        git.args(["--", &self.remote]);
        git.arg(format!("{commit}:refs/heads/{branch}")).current_dir(&self.local.top).stdin(Stdio::null());
        let output = git.output().cannot("run", "`git push`")?;
        let complaint = || format!("`git push` failed: {}", String::from_utf8_lossy(&output.stderr).trim());
        if output.status.success() { Ok(()) } else { Err(ErrorKind::Delivery(complaint()).into()) }
    }

    fn with_receipt(&self, description: &str) -> Result<String> {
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
