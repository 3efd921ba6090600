//! What protects the checks from the work.

use std::collections::BTreeMap;

use crate::macros::{apply, object};
use crate::{CheckRecipe, Id, ImpactRules, ProcessRole, Provider, SideEffect};

/// What keeps a proof honest, beyond the defaults.
#[apply(object)]
#[derive(Default)]
#[non_exhaustive]
pub struct Safeguards {
    /// Checks of the Goal whose commands and output no agent sees.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(inner(pattern(r"\S")))]
    pub verify_hidden: Vec<String>,
    /// Globs of files that only hidden checks see.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(inner(pattern(r"\S")))]
    pub hide: Vec<String>,
    /// Globs of files that no worker may add, change or remove.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(inner(pattern(r"\S")))]
    pub protect: Vec<String>,
    /// Globs of tests and protected files that workers may change freely.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(inner(pattern(r"\S")))]
    pub allow_edit: Vec<String>,
    /// Globs of the names of tests that failed at the start, and may keep failing.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(inner(pattern(r"\S")))]
    pub known_failures: Vec<String>,
    #[serde(default, skip_serializing_if = "ImpactRules::is_empty")]
    pub impact: ImpactRules,
    /// The seconds that mutants, and likewise broken callers, may take in each attempt; 0 turns both off. Defaults to 60
    /// or twice the checks' time, whichever is more.
    pub experiment_seconds: Option<u64>,
    /// Whether the loop refuses to run without a sandbox.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub require_sandbox: bool,
    /// The roles that run without a network. This requires the sandbox.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub offline: Vec<ProcessRole>,
    /// The lines of an OpenSSH `allowed_signers` file. Human decisions need the signature of one of them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(inner(pattern(r"\S\s+(ssh|ecdsa|sk)-\S+\s+AAAA")))]
    pub signers: Vec<String>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub recipes: BTreeMap<Id, CheckRecipe>,
    /// The providers that run recipes. Defaults to the bundled WebDriver provider.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub providers: BTreeMap<Id, Provider>,
    /// The side effects that a recipe may have.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub side_effects: Vec<SideEffect>,
}

impl Safeguards {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    pub fn need_sandbox(&self) -> bool {
        self.require_sandbox || !self.offline.is_empty()
    }
}
