use crate::macros::{apply, choice, object};

/// Who works and where. Settings cannot loosen a contract.
#[apply(object)]
#[derive(Default)]
#[non_exhaustive]
pub struct Settings {
    pub agent: Option<AgentName>,
    /// A shell command to use as the worker.
    #[schemars(pattern(r"\S"))]
    pub agent_cmd: Option<String>,
    #[schemars(pattern(r"\S"))]
    pub model: Option<String>,
    /// The directory under which workspaces are made.
    #[schemars(pattern(r"\S"))]
    pub workspaces: Option<String>,
}

/// An agent program that the engine knows how to drive.
#[apply(choice)]
#[non_exhaustive]
pub enum AgentName {
    #[serde(alias = "claude-code")]
    Claude,
}

impl AgentName {
    /// In the order in which they are looked for.
    pub const ALL: &[Self] = &[Self::Claude];
}

impl std::str::FromStr for AgentName {
    type Err = serde::de::value::Error;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        serde::Deserialize::deserialize(serde::de::value::StrDeserializer::new(name))
    }
}
