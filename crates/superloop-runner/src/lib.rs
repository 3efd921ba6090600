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
mod api;
mod backend;
mod config;
mod engine;
mod error;
mod git;
mod programs;
mod signing;
mod store;
mod sys;
mod verify;
mod workspace;

pub use superloop_core::{Decision, Diff, GateVerdict, Outcome, Pinning, PinningStatus, Report, Rule, VerifyReport};
pub use superloop_protocol::{
    Acceptance, AgentName, Applied, BackendName, Background, Concern, ConcernKind, ConcernRuling, EvaluatorReply,
    Event, EventKind, Exit, Opinion, Outline, ProcessRole, Reply, Role, Seat, Settings, State, StopCause, Turn,
    Violation, WorkerReply,
};

pub use crate::agent::{Agent, Assignment};
pub use crate::api::audit::{Audit, AuditReport};
pub use crate::api::daemon::{Daemon, Tick, TickStatus};
pub use crate::api::finding::Finding;
pub use crate::api::run::Run;
pub use crate::api::verify::{CheckSource, Verify, VerifyEvent};
pub use crate::backend::{Backend, ExecContext};
pub use crate::error::Error;
pub use crate::store::{Follower, Log, Loop, Request};
pub use crate::sys::cancel::Cancel;
pub use crate::sys::environment::Environment;

/// Items that SuperLoop's other crates need. They are not part of the API, and any release may change them.
#[doc(hidden)]
pub mod internal {
    #[cfg(feature = "fuzzing")]
    pub use crate::agent::fuzzing::turns_from;
    pub use crate::api::clean::clean_lost;
    pub use crate::api::delivery::{Ci, CiJob, Delivery, Description};
    pub use crate::api::doctor::{diagnose, smoke_test};
    pub use crate::api::hook::{HookChange, HookEvent, Installation, StopOptions, install_hooks, uninstall_hooks};
    pub use crate::api::optimize::{Study, StudyNote};
    pub use crate::api::trust::{Trusted, trust};
    pub use crate::api::webdriver::provide_webdriver;
    pub use crate::backend::{RemoteExecutor, forward_ports};
    pub use crate::config::lesson_store::LessonStore;
    pub use crate::programs::{parse_agent, program_names};
    pub use crate::signing::ssh_signer::SshSigner;
    pub use crate::store::{Cleaned, Existing, Filing, Migration, RunFile};
    pub use crate::sys::disk::{read_source, save_new};
    pub use crate::sys::file_store::SystemClock;
    pub use crate::sys::http::client as http_client;
    #[cfg(feature = "fuzzing")]
    pub use crate::sys::process::fuzzing::stream_through_log;
}
