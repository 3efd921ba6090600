//! A workspace as a backend sees it.

use camino::{Utf8Path, Utf8PathBuf};
use serde::{Deserialize, Serialize};
use superloop_protocol::{Digest, Id, ObjectId, ProcessRole, Safeguards};

use crate::error::Result;
use crate::git::repository::Repository;

/// The directory beside a workspace's files for what a program and the engine exchange.
pub(crate) const EXCHANGE: &str = "exchange";

/// The marker file, beside the workspace's files, that says the last command's changes could not be watched.
pub(crate) const UNWATCHED: &str = "unwatched";

/// The directory beside a workspace's files for the layers over dependencies and download caches.
pub(crate) const LAYERS: &str = "layers";

/// The directory beside a workspace's files for what processes write to the home directory.
pub(crate) const DISPOSABLE: &str = "disposable";

/// Where the sandbox shows the user's checkout, while a workspace has its place.
pub(crate) const REAL_CHECKOUT: &str = "/run/superloop/checkout";

/// Where a backend's processes find their workspace.
#[derive(Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum View {
    /// At the checkout's own path.
    Mounted { has_layers: bool },
    /// At its own path, so that paths into the checkout must be rewritten.
    #[default]
    Relocated,
    /// On a machine that lacks this one's programs.
    Remote,
}

impl View {
    pub(crate) fn is_mounted(self) -> bool {
        matches!(self, Self::Mounted { .. })
    }
}

/// A workspace, and what a process may do there.
#[derive(Clone, Default)]
pub struct ExecContext {
    /// The root of the workspace's files.
    pub(crate) top: Utf8PathBuf,
    /// A directory that lasts as long as the workspace. Only the engine uses it, except for the directories in `lent`.
    pub(crate) home: Utf8PathBuf,
    /// Directories beside the files that the process needs, and whether it may write to each.
    pub(crate) lent: Vec<(Utf8PathBuf, bool)>,
    pub(crate) checkout: Utf8PathBuf,
    pub(crate) view: View,
    /// Directories of dependencies, which the process sees through a layer that takes its writes.
    pub(crate) layers: Vec<Utf8PathBuf>,
    /// The checkout's ignored files and directories that the workspace was not given.
    pub(crate) left_out: Vec<Utf8PathBuf>,
    /// The ports of servers that run other code than the workspace's, and so must not answer the process.
    pub(crate) closed_ports: Vec<u16>,
    /// Whether it may listen on those ports itself. It then reaches nothing but the other ports on loopback.
    pub(crate) has_own_loopback: bool,
    /// The loop's state, and the repository's history.
    pub(crate) private: Vec<Utf8PathBuf>,
    /// The repository's other checkouts.
    pub(crate) siblings: Vec<Utf8PathBuf>,
    /// Whether the checkout has hidden files, or could have build output made from them.
    pub(crate) hides_checkout: bool,
    pub(crate) is_writable: bool,
    pub(crate) network: Network,
    /// Whether the process is an agent, which needs its login.
    pub(crate) is_agent: bool,
    /// Whether it is an agent or one of its tools, and so cannot be repeated.
    pub(crate) is_turn: bool,
    pub(crate) purpose: Purpose,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Network {
    #[default]
    Denied,
    /// The process does not need the network, so a container gets none.
    Unneeded,
    Needed,
}

/// What a process is run for.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Purpose {
    pub(crate) contract_sha256: Option<Digest>,
    pub(crate) part: Option<Id>,
    /// The tree that the workspace was given.
    pub(crate) tree: Option<ObjectId>,
}

impl ExecContext {
    /// The directories that the process needs, each with whether it may write there. The first holds the project's files.
    pub fn directories(&self) -> impl Iterator<Item = (&Utf8Path, bool)> {
        let further = self.lent.iter().filter(|(dir, _)| dir.exists());
        [(self.top.as_path(), self.is_writable)]
            .into_iter()
            .chain(further.map(|(dir, may_write)| (dir.as_path(), *may_write)))
    }

    /// Whether the process is an agent, which needs its login. Otherwise it is a check or a setup command.
    pub fn is_agent(&self) -> bool {
        self.is_agent
    }

    /// Whether the process cannot work without the network, as agents and setup commands cannot.
    pub fn needs_network(&self) -> bool {
        self.network == Network::Needed
    }

    /// Builds the context shared by every workspace of a project in this `folder` of a repository.
    pub(crate) fn around(repository: &Repository, folder: &str) -> Result<Self> {
        let (checkout, siblings) = (repository.top.clone(), repository.siblings()?);
        let states = siblings
            .iter()
            .chain([&checkout])
            .flat_map(|top| [top.join(".superloop"), top.join(folder).join(".superloop")]);
        let private = [repository.dir.clone(), repository.common.clone()].into_iter().chain(states).collect();
        Ok(Self { checkout, siblings, private, is_writable: true, ..Self::default() })
    }

    /// A path in the workspace, as a process on this machine sees it.
    pub(crate) fn as_seen(&self, path: &Utf8Path) -> Utf8PathBuf {
        match path.strip_prefix(&self.top) {
            Ok(rest) if self.view.is_mounted() => self.checkout.join(rest).components().collect(),
            _ => path.to_owned(),
        }
    }

    pub(crate) fn shows_real_checkout(&self) -> bool {
        self.view.is_mounted() && !self.hides_checkout
    }
}

impl Network {
    pub(crate) fn of(process_role: ProcessRole, safeguards: &Safeguards) -> Self {
        match process_role {
            _ if safeguards.offline.contains(&process_role) => Self::Denied,
            ProcessRole::Checks => Self::Unneeded,
            _ => Self::Needed,
        }
    }
}
