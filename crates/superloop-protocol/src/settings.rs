use std::collections::BTreeMap;

use crate::macros::{apply, choice, object};
use crate::{AgentConfig, AgentName, BackendName, Backends, ImpactRules, Remote, Team};

/// Who works and where. Settings cannot loosen a contract.
#[apply(object)]
#[derive(Default)]
#[non_exhaustive]
pub struct Settings {
    /// The worker. It also plans and evaluates, unless others are named.
    pub agent: Option<AgentName>,
    /// A shell command to use as the worker.
    #[schemars(pattern(r"\S"))]
    pub agent_cmd: Option<String>,
    #[schemars(pattern(r"\S"))]
    pub model: Option<String>,
    pub planner: Option<AgentConfig>,
    pub evaluator: Option<AgentConfig>,
    /// One of `teams`, or `solo`, `engineering` or `research`.
    pub team: Option<String>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub teams: BTreeMap<String, Team>,
    /// The agents to try, in order, while an agent is at a limit, out of credit or unreachable.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub fallback: Vec<AgentConfig>,
    /// The worker that takes over a Part which keeps failing.
    pub stronger: Option<AgentConfig>,
    /// The number of failures after which `stronger` takes over. Defaults to 2.
    #[schemars(range(min = 1, max = 20))]
    pub stronger_after: Option<u64>,
    /// Prices for agents that report tokens but no cost, keyed by model or else by agent.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub prices: BTreeMap<String, Price>,
    /// More environment variables that hold an agent's API key.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub keys: Vec<String>,
    /// The environment variable that holds each outside agent's bearer token, keyed by agent.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub tokens: BTreeMap<String, String>,
    pub history: Option<History>,
    /// How many Parts are worked on at once. Defaults to 1.
    #[schemars(range(min = 1, max = 256))]
    pub jobs: Option<u64>,
    /// Where agents and checks run. Defaults to the first of `sandbox`, `landlock` and `local` that works.
    pub backend: Option<BackendName>,
    pub backends: Option<Backends>,
    pub remote: Option<Remote>,
    /// Further paths that are open in the sandbox. Credentials and agents' directories among them are open to agents only.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(inner(pattern(r"\S")))]
    pub writable: Vec<String>,
    /// Paths that checks and setup commands may read and write in the sandbox, even if they hold credentials.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(inner(pattern(r"\S")))]
    pub writable_by_checks: Vec<String>,
    /// An OpenSSH `allowed_signers` file. Human decisions then need the signature of someone in it.
    #[schemars(pattern(r"\S"))]
    pub allowed_signers: Option<String>,
    /// Rules that raise the impact level of files. Those of all settings files add up.
    #[serde(default, skip_serializing_if = "ImpactRules::is_empty")]
    pub impact: ImpactRules,
    /// The seconds that mutants, and likewise broken callers, may take in each attempt; 0 turns both off. Defaults to 60
    /// or twice the checks' time, whichever is more.
    pub experiment_seconds: Option<u64>,
    /// The checks that `loopctl verify` runs when it is given none. It reads them from the commit that a change starts from.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(inner(pattern(r"\S")))]
    pub verify: Vec<String>,
    /// A shell command to run when a loop ends or needs a human. It gets the loop's report on stdin.
    #[schemars(pattern(r"\S"))]
    pub notify: Option<String>,
    /// The directory under which workspaces are made.
    #[schemars(pattern(r"\S"))]
    pub workspaces: Option<String>,
}

impl Settings {
    pub fn worker(&self) -> AgentConfig {
        AgentConfig { agent: self.agent.clone(), agent_cmd: self.agent_cmd.clone(), model: self.model.clone() }
    }

    #[doc(hidden)]
    pub fn set_worker(&mut self, AgentConfig { agent, agent_cmd, model }: AgentConfig) {
        (self.agent, self.agent_cmd, self.model) = (agent, agent_cmd, model);
    }
}

/// Prices in dollars per million tokens.
#[apply(object)]
#[non_exhaustive]
pub struct Price {
    #[schemars(range(min = 0, max = 1_000_000))]
    pub input: f64,
    #[schemars(range(min = 0, max = 1_000_000))]
    pub output: f64,
    /// The price of cached input tokens. Defaults to that of `input`.
    #[schemars(range(min = 0, max = 1_000_000))]
    pub cached_input: Option<f64>,
}

/// How much a brief says about a Part's earlier attempts. An evaluator's critique is always included.
#[apply(choice)]
#[derive(Default)]
#[non_exhaustive]
pub enum History {
    None,
    /// The last attempt.
    Previous,
    /// The last attempt, and a summary of the earlier ones.
    #[default]
    Full,
}
