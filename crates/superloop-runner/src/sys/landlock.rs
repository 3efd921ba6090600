//! Landlock, with which Linux lets any process give up access to files and ports for itself and its children.

use std::io;
use std::path::PathBuf;
use std::process::{Child, Command};

/// What a process is limited to. The default limits nothing.
#[derive(Default)]
pub(crate) struct Restriction {
    pub(crate) files: Option<FileGrants>,
    /// The TCP ports that it may not connect to. A kernel that cannot close ports leaves them open.
    pub(crate) closed_ports: Vec<u16>,
}

/// Each path is granted with all that lies under it. Any directory may be listed.
#[derive(Default)]
pub(crate) struct FileGrants {
    pub(crate) readable: Vec<PathBuf>,
    pub(crate) writable: Vec<PathBuf>,
    /// Where it may connect to the sockets of other programs.
    pub(crate) sockets: Vec<PathBuf>,
}

impl Restriction {
    pub(crate) fn spawn(&self, command: &mut Command) -> io::Result<Child> {
        if self.files.is_none() && self.closed_ports.is_empty() {
            return command.spawn();
        }
        // Landlock binds one thread and what it starts, so a thread is used up for each process.
        let restricted = || kernel::restrict_thread(self).and_then(|()| command.spawn());
        std::thread::scope(|scope| scope.spawn(restricted).join())
            .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    }
}

pub(crate) use self::kernel::{can_close_ports, can_protect_files};

#[cfg(target_os = "linux")]
mod kernel {
    use std::io;

    use landlock::{
        ABI, Access, AccessFs, AccessNet, CompatLevel, Compatible, NetPort, Ruleset, RulesetAttr, RulesetCreatedAttr,
        RulesetError, Scope, path_beneath_rules,
    };
    use rustix::thread::{CapabilitySet, CapabilitySets, set_capabilities};

    use super::Restriction;

    /// A kernel enforces as much of this version as it knows.
    const NEWEST: ABI = ABI::V9;

    /// Before Linux 6.2, Landlock cannot stop a file from being truncated.
    pub(crate) fn can_protect_files() -> bool {
        required().handle_access(AccessFs::from_all(ABI::V3)).and_then(Ruleset::create).is_ok()
    }

    pub(crate) fn can_close_ports() -> bool {
        required().handle_access(AccessNet::ConnectTcp).and_then(Ruleset::create).is_ok()
    }

    fn required() -> Ruleset {
        Ruleset::default().set_compatibility(CompatLevel::HardRequirement)
    }

    pub(super) fn restrict_thread(restriction: &Restriction) -> io::Result<()> {
        // With its capabilities, root could read the engine's environment and memory.
        if restriction.files.is_some() {
            let none = CapabilitySet::empty();
            set_capabilities(None, CapabilitySets { effective: none, permitted: none, inheritable: none })?;
        }
        restrict(restriction).map_err(io::Error::other)
    }

    fn restrict(Restriction { files, closed_ports }: &Restriction) -> Result<(), RulesetError> {
        if let Some(files) = files {
            Ruleset::default()
                .handle_access(AccessFs::from_all(NEWEST))?
                .scope(Scope::from_all(NEWEST))?
                .create()?
                .add_rules(path_beneath_rules(["/"], AccessFs::ReadDir))?
                .add_rules(path_beneath_rules(&files.readable, AccessFs::from_read(NEWEST)))?
                .add_rules(path_beneath_rules(&files.writable, AccessFs::from_all(NEWEST) & !AccessFs::ResolveUnix))?
                .add_rules(path_beneath_rules(&files.sockets, AccessFs::ResolveUnix | AccessFs::ReadFile))?
                .restrict_self()?;
        }
        if !closed_ports.is_empty() && can_close_ports() {
            let open = (1..=u16::MAX).filter(|port| !closed_ports.contains(port));
            let rules = open.map(|port| Ok::<_, RulesetError>(NetPort::new(port, AccessNet::ConnectTcp)));
            Ruleset::default().handle_access(AccessNet::ConnectTcp)?.create()?.add_rules(rules)?.restrict_self()?;
        }
        Ok(())
    }
}

#[cfg(not(target_os = "linux"))]
mod kernel {
    pub(crate) fn can_protect_files() -> bool {
        false
    }

    pub(crate) fn can_close_ports() -> bool {
        false
    }

    pub(super) fn restrict_thread(_: &super::Restriction) -> std::io::Result<()> {
        Ok(())
    }
}
