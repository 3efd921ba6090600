//! One launch of an agent, in any role.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::macros::{apply, choice, object};
use crate::{BackendName, EvaluatorReply, Id, PlannerReply, Timestamp, WorkerReply};

#[apply(choice)]
#[non_exhaustive]
pub enum Role {
    Planner,
    Worker,
    Evaluator,
}

/// An agent in a role. Of the seats of one role, the first that is free plays it.
#[apply(object)]
#[non_exhaustive]
pub struct Seat {
    pub role: Role,
    /// Its name, with its model. A limit holds for every seat of that name.
    pub agent: String,
    /// Its role in the team, if there is one.
    pub post: Option<Id>,
    /// For a stronger worker: the failures of a Part after which it takes over.
    pub after_failures: Option<u64>,
    pub backend: BackendName,
    pub cost: Metering,
    pub tokens: Metering,
}

impl Seat {
    pub fn new(role: Role, agent: impl Into<String>) -> Self {
        let (cost, tokens) = (Metering::IfReported, Metering::IfReported);
        Self { role, agent: agent.into(), post: None, after_failures: None, backend: BackendName::Local, cost, tokens }
    }
}

/// Whether the engine will learn what an agent spends.
#[apply(choice)]
#[non_exhaustive]
pub enum Metering {
    Always,
    IfReported,
    Never,
}

/// How an agent's turn ended.
#[apply(object)]
#[non_exhaustive]
pub struct Turn {
    pub seat: Seat,
    pub exit: Exit,
    /// Absent if it gave none, or a malformed one.
    pub reply: Option<Reply>,
    /// Absent if unknown, as `tokens` is.
    pub usd: Option<f64>,
    pub tokens: Option<u64>,
    pub model: Option<String>,
    #[serde(rename = "hindrance")]
    pub provider_error: Option<ProviderError>,
    /// When the agent says that its limit ends.
    pub resets_at: Option<Timestamp>,
    /// What went wrong with the agent or its reply, as far as the engine can tell.
    #[serde(rename = "trouble")]
    pub problem: Option<String>,
}

impl Turn {
    pub fn new(seat: Seat, exit: Exit) -> Self {
        Self {
            seat,
            exit,
            reply: None,
            usd: None,
            tokens: None,
            model: None,
            provider_error: None,
            resets_at: None,
            problem: None,
        }
    }

    /// The agent never got to finish, so there is nothing to judge.
    pub fn is_cut_short(&self) -> bool {
        self.exit == Exit::Interrupted || self.provider_error.is_some()
    }

    pub fn work(&self) -> Option<&WorkerReply> {
        if let Some(Reply::Worker(reply)) = &self.reply { Some(reply) } else { None }
    }

    pub fn review(&self) -> Option<&EvaluatorReply> {
        if let Some(Reply::Evaluator(reply)) = &self.reply { Some(reply) } else { None }
    }

    pub fn plan(&self) -> Option<&PlannerReply> {
        if let Some(Reply::Planner(reply)) = &self.reply { Some(reply) } else { None }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Reply {
    Planner(Box<PlannerReply>),
    Worker(WorkerReply),
    Evaluator(EvaluatorReply),
}

/// What kept an agent from its work.
#[apply(choice)]
#[non_exhaustive]
pub enum ProviderError {
    /// A rate, usage or capacity limit, which ends by itself.
    Limit,
    /// Its model's server failed, or did not answer.
    Outage,
    /// The account has no credit left.
    Credit,
    /// Its login or key is missing or refused.
    Login,
    /// It could not start, or its first request was refused.
    Broken,
    /// Its backend lost it.
    Backend,
}

/// An amount of each cap that is set.
#[apply(object)]
#[derive(Copy, Default)]
#[non_exhaustive]
pub struct Reserve {
    pub usd: Option<f64>,
    pub tokens: Option<u64>,
}

/// An agent that is not to be launched for now.
#[apply(object)]
#[doc(hidden)]
pub struct Backoff {
    /// Absent once waiting has been given up.
    pub until: Option<Timestamp>,
    /// Its hindered turns in a row.
    pub strikes: u32,
    /// The last of those that were all outages.
    pub outages: u32,
    pub reason: String,
}

/// A time that the engine sleeps until, because every agent of a role rests.
#[apply(object)]
pub struct Wait {
    pub until: Timestamp,
    pub reason: String,
}

/// How a process ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Exit {
    Code(i32),
    Signal(i32),
    TimedOut,
    /// It said nothing for too long.
    Silent,
    Interrupted,
    /// The engine ended it for what it had reported, such as a spent limit.
    Stopped,
    OutOfMemory,
    /// Its backend failed while it ran.
    Lost,
    Unavailable,
    SetupFailed,
}

impl Exit {
    pub const SUCCESS: Self = Self::Code(0);
}

impl fmt::Display for Exit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Code(code) => write!(f, "exited with {code}"),
            Self::Signal(signal) => write!(f, "was killed by signal {signal}"),
            Self::TimedOut => f.write_str("timed out"),
            Self::Silent => f.write_str("was silent for too long"),
            Self::Interrupted => f.write_str("was interrupted"),
            Self::Stopped => f.write_str("was stopped"),
            Self::OutOfMemory => f.write_str("ran out of memory"),
            Self::Lost => f.write_str("was lost"),
            Self::Unavailable => f.write_str("could not be started"),
            Self::SetupFailed => f.write_str("did not run, as setup failed"),
        }
    }
}
