//! Runs an agent until a goal is proven by checks that the engine itself observed, then hands over
//! a branch and the proof.
//!
//! ```
//! use superloop_runner::{Environment, Outcome, Run, WorkerReply};
//!
//! # let scratch = tempfile::tempdir()?;
//! # let project = scratch.path().join("project");
//! let environment = Environment::from_iter(std::env::vars_os());
//! # let environment = environment.with("XDG_STATE_HOME", scratch.path()).with("XDG_CONFIG_HOME", scratch.path());
//! let report = Run::goal("Greet the world")
//!     .verify("grep -q world greeting.txt")
//!     .worker(|assignment| {
//!         std::fs::write(assignment.workspace().join("greeting.txt"), "Hello, world\n")?;
//!         Ok(WorkerReply::done("Wrote the greeting"))
//!     })
//!     .execute(&project, &environment)?;
//!
//! assert_eq!(report.outcome, Outcome::Proven);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! | To | Start from |
//! |---|---|
//! | Start or resume a goal | [`Run`] |
//! | Plug in an agent | [`Run::worker`], or [`Agent`] |
//! | Read, follow and steer a loop | [`Loop`] |
//! | Check a receipt | [`Audit`] |
//! | Run loops when they are due | [`Daemon`] |
//!
//! The crate never prints, exits, installs a signal handler or reads the process's environment.

mod agent;
mod audit;
mod backend;
mod bench;
mod cancel;
mod cryptography;
mod daemon;
mod delivery;
mod disk;
mod doctor;
mod engine;
mod environment;
mod error;
mod flows;
mod git;
mod http;
mod loops;
mod notary;
mod notebook;
mod platform;
mod preflight;
mod process;
mod receipt;
mod repository;
mod run;
mod secrets;
mod settings;
mod skills;
mod station;
mod store;
mod study;
mod together;
mod transaction;
mod trust;
mod webdriver;
mod workspace;

pub use agent::{Agent, Assignment};
pub use audit::{Audit, AuditReport};
pub use cancel::Cancel;
pub use daemon::{Daemon, Tick, TickStatus};
pub use doctor::Finding;
pub use environment::Environment;
pub use error::Error;
pub use loops::{Follower, Log, Loop, Request};
pub use run::Run;
pub use superloop_core::{Decision, Outcome, Report};
pub use superloop_protocol::{
    AgentName, Applied, BackendName, EvaluatorReply, Event, EventKind, Exit, Opinion, Outline, ProcessRole, Reply,
    Role, Seat, Settings, State, StopCause, Turn, WorkerReply,
};

use self::internal::*;

/// What SuperLoop's other crates need besides. It is no part of the API, and any release may change it.
#[doc(hidden)]
pub mod internal {
    #[cfg(feature = "fuzzing")]
    pub use crate::agent::fuzzing::turns_from;
    pub use crate::backend::RemoteExecutor;
    pub use crate::delivery::{Ci, CiJob, Delivery};
    pub use crate::disk::{read_source, save_new};
    pub use crate::doctor::{diagnose, smoke_test};
    pub use crate::loops::{Cleaned, Existing, Filing, Migration, RunFile};
    pub use crate::notary::SshSigner;
    pub use crate::notebook::LessonStore;
    pub use crate::store::SystemClock;
    pub use crate::study::{Study, StudyNote};
    pub use crate::trust::trust;
    pub use crate::webdriver::provide_webdriver;
}
