//! Checks that act on a running app: recipes of steps, and what the engine and a provider say to each other.

use std::collections::BTreeMap;

use serde_json::{Map, Value};

use crate::Id;
use crate::macros::{apply, choice, object, open};

/// An executable that carries out steps.
#[apply(object)]
#[derive(Default)]
#[non_exhaustive]
pub struct Provider {
    /// A shell command; our own WebDriver provider unless given.
    #[schemars(pattern(r"\S"))]
    pub command: Option<String>,
    /// Whatever it takes.
    #[serde(default, skip_serializing_if = "Map::is_empty")]
    pub settings: Map<String, Value>,
}

/// A named sequence of steps, which the check `recipe:NAME` runs.
#[apply(object)]
#[non_exhaustive]
pub struct CheckRecipe {
    /// Needed only if several could run it.
    pub provider: Option<Id>,
    #[schemars(length(min = 1))]
    pub steps: Vec<RecipeStep>,
}

/// An action with its assertions, or another recipe's steps.
#[apply(object)]
#[derive(Default)]
#[non_exhaustive]
pub struct RecipeStep {
    #[serde(rename = "do")]
    pub action: Option<Capability>,
    #[serde(rename = "use")]
    pub recipe: Option<Id>,
    /// The element, in the provider's terms.
    pub target: Option<String>,
    /// What to type.
    pub text: Option<String>,
    /// Whether to empty the field before typing.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub replace: bool,
    /// What builds or starts the app, or lists its crashes.
    pub command: Option<String>,
    /// Where the app answers once it is ready.
    pub url: Option<String>,
    /// Regular expressions that what it captures must match.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub matches: Vec<String>,
    /// Those that it must not.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub lacks: Vec<String>,
}

#[apply(choice)]
#[derive(PartialOrd, Ord)]
#[non_exhaustive]
pub enum Capability {
    Build,
    Launch,
    Logs,
    Screenshot,
    ViewTree,
    Tap,
    Type,
    Crash,
}

/// What a step may do that a check in a workspace otherwise does not.
#[apply(choice)]
#[non_exhaustive]
pub enum SideEffect {
    /// It reaches other machines.
    Network,
    /// It changes a device or a simulator.
    Device,
    /// It changes files outside the workspace.
    Files,
}

/// What a provider reads on its input.
#[apply(open)]
#[derive(Default)]
pub struct ProviderRequest {
    pub protocol: u32,
    pub settings: Map<String, Value>,
    /// Without any, it is only to describe itself.
    pub steps: Vec<RecipeStep>,
}

impl ProviderRequest {
    pub const PROTOCOL: u32 = 1;
}

/// What it writes on its output.
#[apply(open)]
#[derive(Default)]
pub struct ProviderReply {
    /// In a description: what it can do, each with its side effects.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub capabilities: BTreeMap<Capability, Vec<SideEffect>>,
    /// What it acted on, such as a browser with its version.
    #[schemars(length(max = 400))]
    pub target: Option<String>,
    /// One for each step, up to the first that could not be done.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub results: Vec<StepResult>,
}

#[apply(open)]
#[derive(Default)]
pub struct StepResult {
    pub error: Option<String>,
    /// The name of the file in `$SUPERLOOP_ARTIFACTS` that holds what it captured.
    #[schemars(pattern(r"^[A-Za-z0-9][A-Za-z0-9._-]{0,79}$"))]
    pub artifact: Option<String>,
}
