use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::macros::{apply, choice, object};
use crate::{BackendName, Backends, ImpactRules, Remote, Team};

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
    /// Who steps in, in this order, while an agent is at a limit.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub fallback: Vec<AgentConfig>,
    /// The worker that takes over a Part which keeps failing.
    pub stronger: Option<AgentConfig>,
    /// After this many failures; 2 unless given.
    #[schemars(range(min = 1, max = 20))]
    pub stronger_after: Option<u64>,
    /// For agents that report tokens and no cost, by the name of the model or else of the agent.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub prices: BTreeMap<String, Price>,
    /// Further variables that hold an agent's key.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub keys: Vec<String>,
    /// For an outside agent, by its name: the variable that holds its bearer token.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub tokens: BTreeMap<String, String>,
    pub history: Option<History>,
    /// How many Parts are worked on at once; 1 unless given.
    #[schemars(range(min = 1, max = 256))]
    pub jobs: Option<u64>,
    /// Where agents and checks run: in the sandbox if there is one, unless given.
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
    /// Those of every source go into the contract of each new loop.
    #[serde(default, skip_serializing_if = "ImpactRules::is_empty")]
    pub impact: ImpactRules,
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

/// An agent and its model. Without an agent, it is the worker's.
#[apply(object)]
#[derive(Default)]
#[non_exhaustive]
pub struct AgentConfig {
    pub agent: Option<AgentName>,
    #[schemars(pattern(r"\S"))]
    pub agent_cmd: Option<String>,
    #[schemars(pattern(r"\S"))]
    pub model: Option<String>,
}

impl AgentConfig {
    pub fn names_agent(&self) -> bool {
        self.agent.is_some() || self.agent_cmd.is_some()
    }

    /// Whether it cannot plan or evaluate too, when it is the worker.
    #[doc(hidden)]
    pub fn only_works(&self) -> bool {
        self.agent_cmd.is_some()
            || self.agent.as_ref().is_some_and(|agent| *agent == AgentName::Checkout || agent.url().is_some())
    }

    /// The shell command that it would run, if it is one.
    pub fn command(&self) -> Option<&str> {
        let acp = if let Some(AgentName::Acp(command)) = &self.agent { Some(command) } else { None };
        self.agent_cmd.as_ref().or(acp).map(String::as_str)
    }
}

/// In dollars for a million tokens.
#[apply(object)]
#[non_exhaustive]
pub struct Price {
    #[schemars(range(min = 0, max = 1_000_000))]
    pub input: f64,
    #[schemars(range(min = 0, max = 1_000_000))]
    pub output: f64,
    /// The price of `input` unless given.
    #[schemars(range(min = 0, max = 1_000_000))]
    pub cached_input: Option<f64>,
}

/// How much of a Part's earlier attempts a brief tells. An evaluator's critique is always told.
#[apply(choice)]
#[derive(Default)]
#[non_exhaustive]
pub enum History {
    None,
    /// The last attempt.
    Previous,
    /// The last attempt, and those before it in short.
    #[default]
    Full,
}

/// An agent that the engine knows how to drive.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
#[non_exhaustive]
pub enum AgentName {
    Claude,
    Codex,
    Gemini,
    OpenCode,
    /// Our own, for any OpenAI-compatible endpoint.
    Builtin,
    /// A shell command that speaks the Agent Client Protocol.
    Acp(String),
    /// No agent: the work is whatever is in the checkout when the loop is resumed.
    Checkout,
    /// The address of an A2A agent.
    A2a(String),
    /// The address of an MCP server, `#`, and the name of its tool.
    Mcp(String),
    /// An address that takes a POST.
    Http(String),
}

impl AgentName {
    /// In the order in which they are looked for.
    pub const KNOWN: &[Self] = &[Self::Claude, Self::Codex, Self::Gemini, Self::OpenCode, Self::Builtin];

    /// Only for an agent on someone else's machine.
    pub fn url(&self) -> Option<&str> {
        if let Self::A2a(url) | Self::Mcp(url) | Self::Http(url) = self { Some(url) } else { None }
    }
}

#[derive(Debug, thiserror::Error)]
#[error(
    "{0:?} is no agent. Allowed: claude, codex, gemini, opencode, builtin, acp:CMD, checkout, a2a:URL, mcp:URL#TOOL, or a URL"
)]
pub struct UnknownAgent(String);

impl FromStr for AgentName {
    type Err = UnknownAgent;

    fn from_str(name: &str) -> Result<Self, UnknownAgent> {
        let is_url = |url: &&str| {
            ["http://", "https://"].iter().any(|scheme| url.strip_prefix(scheme).is_some_and(|rest| !rest.is_empty()))
        };
        let url_after = |prefix| name.strip_prefix(prefix).filter(is_url).map(str::to_owned);
        let tool = url_after("mcp:").filter(|url| url.split_once('#').is_some_and(|(_, tool)| !tool.is_empty()));
        if let Some(outside) =
            url_after("a2a:").map(Self::A2a).or(tool.map(Self::Mcp)).or(url_after("").map(Self::Http))
        {
            return Ok(outside);
        }
        match (name, name.strip_prefix("acp:")) {
            ("checkout", _) => Ok(Self::Checkout),
            ("claude" | "claude-code", _) => Ok(Self::Claude),
            ("codex", _) => Ok(Self::Codex),
            ("gemini" | "gemini-cli", _) => Ok(Self::Gemini),
            ("opencode", _) => Ok(Self::OpenCode),
            ("builtin" | "built-in", _) => Ok(Self::Builtin),
            (_, Some(command)) if !command.trim().is_empty() => Ok(Self::Acp(command.to_owned())),
            _ => Err(UnknownAgent(name.to_owned())),
        }
    }
}

impl fmt::Display for AgentName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Claude => "claude",
            Self::Codex => "codex",
            Self::Gemini => "gemini",
            Self::OpenCode => "opencode",
            Self::Builtin => "builtin",
            Self::Acp(command) => return write!(f, "acp:{command}"),
            Self::Checkout => "checkout",
            Self::A2a(url) => return write!(f, "a2a:{url}"),
            Self::Mcp(url) => return write!(f, "mcp:{url}"),
            Self::Http(url) => url,
        })
    }
}

impl TryFrom<String> for AgentName {
    type Error = UnknownAgent;

    fn try_from(name: String) -> Result<Self, UnknownAgent> {
        name.parse()
    }
}

impl From<AgentName> for String {
    fn from(name: AgentName) -> Self {
        name.to_string()
    }
}

impl schemars::JsonSchema for AgentName {
    fn schema_name() -> Cow<'static, str> {
        "AgentName".into()
    }

    fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
        schemars::json_schema!({ "type": "string", "examples": Self::KNOWN })
    }
}
