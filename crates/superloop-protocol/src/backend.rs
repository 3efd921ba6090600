//! Where agents and checks run.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::macros::{apply, object};
use crate::{Digest, ProcessRole};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
#[non_exhaustive]
pub enum BackendName {
    /// With the user's own rights.
    Local,
    /// Inside bubblewrap.
    Sandbox,
    /// With files protected by Landlock, which hides less than the sandbox does.
    Landlock,
    /// In a container of this image.
    Container(String),
    /// At `[USER@]HOST[:PORT]`.
    Ssh(String),
    /// In a Job of this image.
    Kubernetes(String),
    /// At the executor that the settings name.
    Service,
    /// Wherever an outside agent runs. It cannot be chosen.
    Outside,
}

impl BackendName {
    /// Whether processes there have this machine's programs and files.
    pub fn is_native(&self) -> bool {
        matches!(self, Self::Local | Self::Sandbox | Self::Landlock)
    }

    /// Whether it keeps each process from all but its own workspace, and can take its network.
    pub fn confines(&self) -> bool {
        matches!(self, Self::Sandbox | Self::Container(_) | Self::Kubernetes(_))
    }
}

#[derive(Debug, thiserror::Error)]
#[error(
    "{0:?} is no backend. Allowed: sandbox, landlock, local, container:IMAGE, ssh://[USER@]HOST[:PORT], kubernetes:IMAGE, service"
)]
pub struct UnknownBackend(String);

impl FromStr for BackendName {
    type Err = UnknownBackend;

    fn from_str(name: &str) -> Result<Self, UnknownBackend> {
        // It goes to another program as an argument, where it must not pass for an option.
        let is_word = |word: &&str, marks: &str| {
            word.starts_with(|c: char| c.is_ascii_alphanumeric() || "[_".contains(c))
                && word.chars().all(|c| c.is_ascii_alphanumeric() || marks.contains(c))
        };
        let after = |prefix, marks| name.strip_prefix(prefix).filter(|rest| is_word(rest, marks)).map(str::to_owned);
        let image = |prefix| after(prefix, "._-/:@");
        match name {
            "local" => Some(Self::Local),
            "sandbox" => Some(Self::Sandbox),
            "landlock" => Some(Self::Landlock),
            "service" => Some(Self::Service),
            "outside" => Some(Self::Outside),
            _ => (image("container:").map(Self::Container))
                .or(image("kubernetes:").map(Self::Kubernetes))
                .or(after("ssh://", "._-:@[]").map(Self::Ssh)),
        }
        .ok_or_else(|| UnknownBackend(name.to_owned()))
    }
}

impl fmt::Display for BackendName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Local => f.write_str("local"),
            Self::Sandbox => f.write_str("sandbox"),
            Self::Landlock => f.write_str("landlock"),
            Self::Container(image) => write!(f, "container:{image}"),
            Self::Ssh(destination) => write!(f, "ssh://{destination}"),
            Self::Kubernetes(image) => write!(f, "kubernetes:{image}"),
            Self::Service => f.write_str("service"),
            Self::Outside => f.write_str("outside"),
        }
    }
}

impl TryFrom<String> for BackendName {
    type Error = UnknownBackend;

    fn try_from(name: String) -> Result<Self, UnknownBackend> {
        name.parse()
    }
}

impl From<BackendName> for String {
    fn from(name: BackendName) -> Self {
        name.to_string()
    }
}

impl schemars::JsonSchema for BackendName {
    fn schema_name() -> Cow<'static, str> {
        "BackendName".into()
    }

    fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
        let examples = ["sandbox", "landlock", "local", "container:IMAGE", "ssh://HOST", "kubernetes:IMAGE", "service"];
        schemars::json_schema!({ "type": "string", "examples": examples })
    }
}

/// Backends for single roles, which override `backend`.
#[apply(object)]
#[derive(Default)]
#[non_exhaustive]
pub struct Backends {
    pub planner: Option<BackendName>,
    pub worker: Option<BackendName>,
    pub evaluator: Option<BackendName>,
    pub checks: Option<BackendName>,
}

impl Backends {
    pub fn of(&mut self, process_role: ProcessRole) -> &mut Option<BackendName> {
        match process_role {
            ProcessRole::Planner => &mut self.planner,
            ProcessRole::Worker => &mut self.worker,
            ProcessRole::Evaluator => &mut self.evaluator,
            ProcessRole::Checks => &mut self.checks,
        }
    }
}

/// Settings for the container, SSH, Kubernetes and service backends.
#[apply(object)]
#[derive(Default)]
#[non_exhaustive]
pub struct Remote {
    /// More environment variables to pass to agents and checks.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(inner(pattern(r"^[A-Za-z_][A-Za-z0-9_]*$")))]
    pub variables: Vec<String>,
    /// The CPU limit of a container, or the CPU request of a pod. A pod requests 1 by default.
    #[schemars(range(min = 0.01, max = 1024))]
    pub cpus: Option<f64>,
    /// The memory of each container or pod, in MiB. Defaults to 4096.
    #[schemars(range(min = 16, max = 16_777_216))]
    pub memory_mb: Option<u64>,
    /// Whether checks in a container or pod have the network.
    pub online_checks: Option<bool>,
    pub kubernetes: Option<Cluster>,
    pub service: Option<ServiceAddress>,
}

/// The Kubernetes cluster. Defaults to `kubectl`'s current context and namespace.
#[apply(object)]
#[derive(Default)]
#[non_exhaustive]
pub struct Cluster {
    pub context: Option<String>,
    pub namespace: Option<String>,
    /// A Secret whose entries become environment variables for agents, but not for checks.
    pub secret: Option<String>,
    pub image_pull_secret: Option<String>,
    pub runtime_class: Option<String>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub node_selector: BTreeMap<String, String>,
}

#[apply(object)]
#[non_exhaustive]
pub struct ServiceAddress {
    /// The executor's address, as `HOST:PORT`.
    pub address: String,
    /// The id of the executor's key, which it prints when it starts.
    pub key: Digest,
}

impl ServiceAddress {
    pub fn new(address: impl Into<String>, key: Digest) -> Self {
        Self { address: address.into(), key }
    }
}
