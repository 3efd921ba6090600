//! The operation that judges a change, with no loop.

use serde::Serialize;
use superloop_runner::{Concern, GateVerdict, Verify, VerifyReport};

use super::inputs;
use crate::app::Caller;
use crate::error::{Error, Result};
use crate::tokens::Scope;

inputs! {
    pub(crate) struct Change {
        /// The project's folder, relative to the first root.
        project: Option<String>,
        /// A branch or commit. Defaults to the working tree.
        revision: Option<String>,
        /// What it is compared with. Defaults to the default branch.
        base: Option<String>,
        /// Checks in the place of the project's own. One that the user has not trusted takes the scope `approve`.
        #[serde(default)]
        verify: Vec<String>,
    }
}

/// The part of a verdict that a caller acts on.
#[derive(Serialize, schemars::JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Verified {
    outcome: GateVerdict,
    reason: String,
    failures: Vec<String>,
    /// What the first failed check printed.
    output: Option<String>,
    concerns: Vec<Concern>,
    /// The changed functions in which the tests miss a fault.
    not_pinned: Vec<String>,
    not_checked: Vec<String>,
    /// The file that holds the signed receipt.
    receipt: Option<String>,
}

pub(crate) fn verify(caller: &Caller, Change { project, revision, base, verify: checks }: Change) -> Result<Verified> {
    let project = caller.app.projects.confine(project.as_deref())?;
    if !project.is_dir() {
        return Err(Error::no_project(&project));
    }
    if revision.iter().chain(&base).chain(&checks).any(|text| text.contains('\0')) {
        return Err(Error::invalid("`revision`, `base` and `verify` cannot hold a NUL character"));
    }
    let mut verify = revision.map_or_else(Verify::working_tree, Verify::revision);
    verify = base.into_iter().fold(verify, Verify::base);
    verify = checks.into_iter().fold(verify, Verify::check);
    if !caller.has(Scope::Approve) {
        verify = verify.trusted_only();
    }
    // An evaluator is paid for, and nothing here limits that.
    let mut settings = caller.app.settings.clone();
    settings.evaluator = None;
    let verify = verify.settings(settings).cancel_on(caller.app.cancel.clone());

    let VerifyReport { outcome, reason, failures, output, concerns, pinning, not_checked, receipt, .. } =
        verify.execute(project, &caller.environment())?;
    let not_pinned = pinning.map(|pinning| pinning.gaps()).unwrap_or_default();
    Ok(Verified { outcome, reason, failures, output, concerns, not_pinned, not_checked, receipt })
}
