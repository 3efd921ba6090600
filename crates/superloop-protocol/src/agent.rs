//! How settings name an agent.

use std::borrow::Cow;
use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::macros::{apply, object};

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

/// An agent that the engine knows how to drive.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
#[non_exhaustive]
pub enum AgentName {
    /// An agent program, such as `claude`. The runner knows which exist.
    Program(String),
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
    /// Only for an agent on someone else's machine.
    pub fn url(&self) -> Option<&str> {
        if let Self::A2a(url) | Self::Mcp(url) | Self::Http(url) = self { Some(url) } else { None }
    }
}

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
            ("builtin" | "built-in", _) => Ok(Self::Builtin),
            (_, Some(command)) if !command.trim().is_empty() => Ok(Self::Acp(command.to_owned())),
            _ if name.trim().is_empty() => Err(UnknownAgent(name.to_owned())),
            _ => Ok(Self::Program(name.to_owned())),
        }
    }
}

impl fmt::Display for AgentName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Program(name) => name,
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
        schemars::json_schema!({ "type": "string", "examples": ["claude", "builtin"] })
    }
}

/// The name of an agent is blank.
#[derive(Debug, thiserror::Error)]
#[error("{0:?} is not the name of an agent")]
pub struct UnknownAgent(String);
