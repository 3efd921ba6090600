//! A named group of agents, each with its own instructions.

use std::collections::BTreeMap;

use crate::macros::{apply, choice, object};
use crate::{AgentConfig, AgentName, Id, Risk, Role};

#[apply(object)]
#[derive(Default)]
#[non_exhaustive]
pub struct Team {
    /// The role that works on a Part which names none and is routed to none.
    pub default: Option<Id>,
    pub roles: BTreeMap<Id, TeamRole>,
}

/// One of a team's roles. If it names no agent, it uses the usual worker, planner or evaluator.
#[apply(object)]
#[derive(Default)]
#[non_exhaustive]
pub struct TeamRole {
    /// What the role does. Defaults to `worker`. Every evaluator reviews, and any can veto.
    pub plays: Option<Role>,
    pub agent: Option<AgentName>,
    #[schemars(pattern(r"\S"))]
    pub agent_cmd: Option<String>,
    #[schemars(pattern(r"\S"))]
    pub model: Option<String>,
    #[schemars(length(max = 16000))]
    pub instructions: Option<String>,
    /// Limits a worker to these permissions. It cannot add to those of the contract.
    pub permissions: Option<Vec<Ability>>,
    /// The role gets the Parts with these risks, unless they name a role. Risks take precedence over `sizes`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub risks: Vec<Risk>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub sizes: Vec<Size>,
}

#[apply(choice)]
#[non_exhaustive]
pub enum Ability {
    Read,
    Edit,
    Run,
}

#[apply(choice)]
#[non_exhaustive]
pub enum Size {
    Small,
    Medium,
    Large,
}

impl Team {
    /// By name.
    pub fn playing(&self, role: Role) -> impl Iterator<Item = (&Id, &TeamRole)> {
        self.roles.iter().filter(move |(_, post)| post.plays.unwrap_or(Role::Worker) == role)
    }
}

impl TeamRole {
    pub fn agent_config(&self) -> AgentConfig {
        AgentConfig { agent: self.agent.clone(), agent_cmd: self.agent_cmd.clone(), model: self.model.clone() }
    }
}
