//! When proven work may be delivered, and its CI status.

use superloop_protocol::{DeliveryGrant, Destination, Progress, Timestamp};

use crate::base::refusal::{Refusal, ensure, refusal};

/// Refuses unless the work is on a branch, and an unused grant for this `destination` is valid `now`.
pub fn may_deliver(progress: &Progress, destination: &Destination, now: &Timestamp) -> Result<(), Refusal> {
    let DeliveryGrant { expires_at, .. } = grant_for(progress, destination)?;
    ensure!(now.millis() < expires_at.millis(), OutOfTurn, "the grant to deliver it expired at {expires_at}");
    Ok(())
}

pub(crate) fn grant_for<'a>(progress: &'a Progress, destination: &Destination) -> Result<&'a DeliveryGrant, Refusal> {
    let has_branch = progress.handover.as_ref().is_some_and(|handover| handover.branch.is_some());
    ensure!(has_branch, OutOfTurn, "there is no proven branch to deliver");
    let grant = progress.delivery_grant.as_ref().ok_or_else(|| match &progress.pull_request {
        Some(earlier) => refusal!(OutOfTurn, "the grant to deliver it was used up by {}", earlier.url),
        None => refusal!(OutOfTurn, "no human has granted its delivery"),
    })?;
    ensure!(grant.destination == *destination, OutOfTurn, "the grant is for {}, not {destination}", grant.destination);
    Ok(grant)
}

/// The status of one CI job on a commit, or of all jobs together.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum CiStatus {
    /// The job did not run.
    Skipped,
    /// The job succeeded.
    Passed,
    /// The job has not finished.
    Pending,
    /// The job failed.
    Failed,
}

impl CiStatus {
    /// Combines the statuses of jobs. A commit on which no job actually ran has not passed.
    ///
    /// ```
    /// # use superloop_core::internal::CiStatus::{self, *};
    /// assert_eq!(CiStatus::of_all([Passed, Skipped]), Passed);
    /// assert_eq!(CiStatus::of_all([Pending, Failed]), Failed);
    /// assert_eq!(CiStatus::of_all([Skipped]), Pending);
    /// ```
    pub fn of_all(jobs: impl IntoIterator<Item = Self>) -> Self {
        jobs.into_iter().filter(|job| *job != Self::Skipped).max().unwrap_or(Self::Pending)
    }
}
