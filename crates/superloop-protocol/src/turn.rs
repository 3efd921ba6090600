//! One launch of an agent, in any role.

use serde::{Deserialize, Serialize};

use crate::macros::{apply, choice, object};
use crate::{BackendName, EvaluatorReply, Exit, Id, PlannerReply, Role, Timestamp, WorkerReply};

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
    /// Whether the program's own sandbox is turned on, for want of the engine's.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_own_sandbox: bool,
    pub cost: Metering,
    pub tokens: Metering,
}

impl Seat {
    pub fn new(role: Role, agent: impl Into<String>) -> Self {
        let (cost, tokens) = (Metering::IfReported, Metering::IfReported);
        Self {
            role,
            agent: agent.into(),
            post: None,
            after_failures: None,
            backend: BackendName::Local,
            has_own_sandbox: false,
            cost,
            tokens,
        }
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
    /// The tool calls that the agent was not permitted to make.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub denied: Vec<String>,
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
            denied: Vec::new(),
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
