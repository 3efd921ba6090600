//! Interprets the status that the cluster reports for a Job and its pod.

use serde::Deserialize;

use crate::backend::remote::host::Fate;
use crate::backend::remote::transport_error::{TransportError, Tried};

pub(super) enum Start {
    Soon,
    /// The pod is waiting until the cluster has room.
    Held(String),
    Running(String),
}

#[derive(Deserialize)]
pub(super) struct List<T> {
    pub(super) items: Vec<T>,
}

#[derive(Deserialize)]
pub(super) struct Pod {
    metadata: Metadata,
    #[serde(default)]
    status: Status,
}

#[derive(Deserialize)]
pub(super) struct Job {
    #[serde(default)]
    status: Status,
}

#[derive(Deserialize)]
pub(super) struct Event {
    #[serde(default)]
    message: String,
}

#[derive(Deserialize)]
struct Metadata {
    name: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Status {
    #[serde(flatten)]
    cause: Cause,
    phase: String,
    conditions: Vec<Cause>,
    container_statuses: Vec<ContainerStatus>,
}

#[derive(Deserialize)]
struct ContainerStatus {
    #[serde(default)]
    state: State,
}

#[derive(Default, Deserialize)]
struct State {
    waiting: Option<Cause>,
    terminated: Option<Cause>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Cause {
    reason: String,
    message: String,
}

impl Status {
    fn causes(&self) -> impl Iterator<Item = (&str, &str)> {
        let states = self
            .container_statuses
            .iter()
            .flat_map(|container| [&container.state.waiting, &container.state.terminated]);
        let causes = [&self.cause].into_iter().chain(&self.conditions).chain(states.flatten());
        causes.map(|Cause { reason, message }| (reason.as_str(), message.as_str()))
    }
}

impl Pod {
    pub(super) fn start(self) -> Tried<Start> {
        for (reason, message) in self.status.causes() {
            let unpulled = || format!("its image cannot be pulled: {message}");
            return match reason {
                "Unschedulable" => Ok(Start::Held(format!("its pod is unschedulable: {message}"))),
                "ErrImagePull" | "ImagePullBackOff" => Err(TransportError::Passing(unpulled())),
                "InvalidImageName" | "ErrImageNeverPull" => Err(TransportError::Lasting(unpulled())),
                "CreateContainerConfigError" | "StartError" => {
                    Err(TransportError::Lasting(format!("its pod cannot start: {message}")))
                }
                _ => continue,
            };
        }
        match self.status.phase.as_str() {
            "Running" => Ok(Start::Running(self.metadata.name)),
            "Failed" | "Succeeded" => {
                let Cause { reason, message } = self.status.cause;
                Err(TransportError::Passing(format!("its pod ended at once: {reason} {message}")))
            }
            _ => Ok(Start::Soon),
        }
    }
}

impl Event {
    /// Handles a Job that was accepted but whose pod was refused.
    pub(super) fn start(self) -> Tried<Start> {
        let refused = format!("its pod was refused: {}", self.message);
        if self.message.contains("exceeded quota") {
            Ok(Start::Held(refused))
        } else {
            Err(TransportError::Lasting(refused))
        }
    }
}

/// Returns an error if `kubectl create` failed permanently.
pub(super) fn refusal(complaint: &str) -> Option<TransportError> {
    let is_final =
        ["(Forbidden)", "(Invalid)", "(NotFound)", " is invalid"].iter().any(|words| complaint.contains(words));
    (is_final && !complaint.contains("exceeded quota"))
        .then(|| TransportError::Lasting(format!("the cluster refused its Job: {complaint}")))
}

/// Explains why a pod failed. Returns `None` while the cluster reports nothing wrong.
pub(super) fn fate(name: &str, pod: Option<Pod>, job: Option<Job>) -> Option<Fate> {
    let gone = |how: &str| Some(Fate::Gone(format!("the pod {name} {how}")));
    let statuses = pod.iter().map(|pod| &pod.status).chain(job.iter().map(|job| &job.status));
    for (reason, message) in statuses.flat_map(Status::causes) {
        return match reason {
            "OOMKilled" => Some(Fate::OutOfMemory),
            "Evicted"
            | "EvictionByEvictionAPI"
            | "PreemptionByScheduler"
            | "TerminationByKubelet"
            | "PodFailurePolicy" => gone(&format!("was evicted: {message}")),
            "DeadlineExceeded" => gone("passed its deadline"),
            _ => continue,
        };
    }
    if pod.is_none() { gone("was deleted") } else { None }
}
