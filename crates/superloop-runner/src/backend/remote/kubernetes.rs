//! A Job for each command, through the user's `kubectl`.

mod manifest;
mod status;

use std::process::Command;
use std::time::{Duration, Instant};

use camino::Utf8PathBuf;
use serde::de::DeserializeOwned;
use serde_json::Value;
use superloop_protocol::Remote;

use self::manifest::{DIRECTORY, OWNER};
use self::status::{Event, Job, List, Pod, Start};
use super::host::{Fate, Host, Request};
use super::transport_error::{BRIEFLY, TransportError, Tried, ask, succeeded};
use super::{HostTraits, REACH};
use crate::sys::cancel::Cancel;
use crate::sys::disk::input_of;
use crate::sys::environment::Environment;
use crate::sys::process::Call;

/// How long a pod may take to get a node and its image. The cluster may have to scale up first.
const START: Duration = Duration::from_secs(15 * 60);

pub(super) struct Kubernetes {
    image: String,
    settings: Remote,
    environment: Environment,
}

impl Kubernetes {
    /// Asks the cluster whether it would accept a Job.
    pub(super) fn reach(image: &str, settings: &Remote, environment: &Environment) -> Tried<Self> {
        let cluster = Self { image: image.into(), settings: settings.clone(), environment: environment.clone() };
        let job = manifest::job(&Request::at("probe/probe".into(), &Cancel::default()), image, settings);
        cluster.create(&job, &["--dry-run=server"], REACH).map(|_| cluster)
    }

    fn kubectl(&self, arguments: &[&str]) -> Command {
        let (mut command, cluster) = (self.environment.command("kubectl"), self.settings.kubernetes.as_ref());
        command.args(cluster.and_then(|cluster| Some(format!("--context={}", cluster.context.as_ref()?))));
        command.args(cluster.and_then(|cluster| Some(format!("--namespace={}", cluster.namespace.as_ref()?))));
        command.args(arguments);
        command
    }

    /// Creates a resource, and returns its uid.
    fn create(&self, manifest: &Value, flags: &[&str], max_wait: Duration) -> Tried<String> {
        let file = input_of(manifest.to_string().as_bytes())?;
        let create = ["create", "--filename=-", "--validate=false", "--output=jsonpath={.metadata.uid}"];
        let answer =
            Call::start(self.kubectl(&[&create, flags].concat()), Some(file))?.finish(max_wait, &Cancel::default())?;
        Ok(succeeded(answer).map_err(|problem| status::refusal(problem.reason()).unwrap_or(problem))?.text()?)
    }

    fn list<T: DeserializeOwned>(&self, kind: &str, selector: String) -> Tried<Vec<T>> {
        let json = ask(self.kubectl(&["get", kind, &selector, "--output=json"]), BRIEFLY)?;
        let list: List<T> = serde_json::from_str(&json)
            .map_err(|error| TransportError::Passing(format!("`kubectl get {kind}`: {error}")))?;
        Ok(list.items)
    }

    fn pod_of(&self, job: &str) -> Tried<Option<Pod>> {
        Ok(self.list("pods", format!("--selector=job-name={job}"))?.pop())
    }

    /// Deletes a Job, along with its pod and its network policy.
    fn delete(&self, job: &str) {
        let _is_tidied_later = ask(self.kubectl(&["delete", "job", job, "--wait=false"]), BRIEFLY);
    }

    /// Starts a Job, and returns the name of its pod once that is running.
    fn start(&self, request: &Request<'_>) -> Tried<String> {
        let uid = self.create(&manifest::job(request, &self.image, &self.settings), &[], BRIEFLY)?;
        self.create(&manifest::network_policy(request, &uid), &[], BRIEFLY)?;
        let (started, mut told) = (Instant::now(), None);
        loop {
            if !request.cancel.sleep((started.elapsed() / 4).clamp(Duration::from_millis(500), Duration::from_secs(10)))
            {
                return Err(TransportError::Cancelled);
            }
            let start = match self.pod_of(&request.name)? {
                Some(pod) => pod.start()?,
                None => {
                    let events = format!("--field-selector=involvedObject.uid={uid},reason=FailedCreate");
                    self.list::<Event>("events", events)?.pop().map_or(Ok(Start::Soon), Event::start)?
                }
            };
            match start {
                Start::Running(pod) => return Ok(pod),
                Start::Held(why) if told.is_none() => {
                    (request.tell)(&format!("Waiting up to 15 minutes, as {why}"));
                    told = Some(why);
                }
                _ if started.elapsed() > START => {
                    return Err(TransportError::Lasting(told.unwrap_or("its pod did not start in 15 minutes".into())));
                }
                _ => {}
            }
        }
    }
}

/// A pod is named after its Job.
fn job_of(pod: &str) -> &str {
    pod.rsplit_once('-').map_or(pod, |(job, _)| job)
}

impl Host for Kubernetes {
    const TRAITS: HostTraits = HostTraits { is_boxed: true, is_standing: false };

    fn directory(&self, _: &str) -> Utf8PathBuf {
        DIRECTORY.into()
    }

    fn open(&self, request: &Request<'_>) -> Tried<String> {
        self.start(request).inspect_err(|_| self.delete(&request.name))
    }

    fn shell(&self, pod: &str, words: &[&str]) -> Command {
        self.kubectl(&[&["exec", "--stdin", "--quiet", "--container", manifest::CONTAINER, pod, "--"], words].concat())
    }

    /// The cluster takes a moment to notice that a pod has died.
    fn explain(&self, pod: &str) -> Option<Fate> {
        (0..5).find_map(|seconds| {
            std::thread::sleep(Duration::from_secs(seconds.min(1)));
            let found = self.pod_of(job_of(pod)).ok()?;
            let job = self.list::<Job>("jobs", format!("--field-selector=metadata.name={}", job_of(pod))).ok()?.pop();
            status::fate(pod, found, job)
        })
    }

    fn close(&self, pod: &str) {
        self.delete(job_of(pod));
    }

    fn tidy(&self, owner: &str) -> Tried<()> {
        ask(self.kubectl(&["delete", "jobs", &format!("--selector={OWNER}={owner}"), "--wait=false"]), BRIEFLY)
            .map(drop)
    }
}
