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
    /// The shell command that runs the provider. Defaults to the bundled WebDriver provider.
    #[schemars(pattern(r"\S"))]
    pub command: Option<String>,
    /// Settings that are passed to the provider as they are.
    #[serde(default, skip_serializing_if = "Map::is_empty")]
    pub settings: Map<String, Value>,
}

/// A named sequence of steps, which the check `recipe:NAME` runs.
#[apply(object)]
#[non_exhaustive]
pub struct CheckRecipe {
    /// The provider that runs the recipe. Required only if several could.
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
    /// The text to type.
    pub text: Option<String>,
    /// Whether to empty the field before typing.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub replace: bool,
    /// The shell command that builds or starts the app, or lists its crashes.
    pub command: Option<String>,
    /// Where the app answers once it is ready.
    pub url: Option<String>,
    /// Regular expressions that the captured text must match.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub matches: Vec<String>,
    /// Regular expressions that the captured text must not match.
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

/// The request that a provider reads on stdin.
#[apply(open)]
#[derive(Default)]
pub struct ProviderRequest {
    pub protocol: u32,
    pub settings: Map<String, Value>,
    /// The steps to run. If there are none, the provider only describes itself.
    pub steps: Vec<RecipeStep>,
}

impl ProviderRequest {
    pub const PROTOCOL: u32 = 1;
}

/// The reply that a provider writes to stdout.
#[apply(open)]
#[derive(Default)]
pub struct ProviderReply {
    /// The provider's capabilities and the side effects of each, when it describes itself.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub capabilities: BTreeMap<Capability, Vec<SideEffect>>,
    /// What the provider acted on, such as a browser and its version.
    #[schemars(length(max = 400))]
    pub target: Option<String>,
    /// A result for each step, up to the first that could not be run.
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
