//! Decides which roles a loop has, and checks that a resume does not change them.

use superloop_protocol::Outline;

use super::document::Contract;
use super::terms::Terms;

/// The roles that the user explicitly asked for or turned off.
#[derive(Clone, Copy, Debug, Default)]
pub struct RoleOptions {
    /// Whether to use a planner, if the user said.
    pub is_planned: Option<bool>,
    /// Whether to use an evaluator, if the user said.
    pub is_reviewed: Option<bool>,
    /// Whether the user wrote more than a goal, so that there is nothing to plan.
    pub is_outlined: bool,
}

/// Whether some agent could play each role.
pub struct Available {
    /// Whether an agent is available to plan.
    pub planner: bool,
    /// Whether an agent is available to evaluate.
    pub evaluator: bool,
}

impl RoleOptions {
    /// Sets the roles in `terms`. By default, an available agent evaluates, and also plans if the goal has no check.
    pub fn settle(self, outline: &Outline, available: &Available, terms: &mut Terms) {
        let is_bare = !self.is_outlined && outline.verify.is_empty() && outline.safeguards.verify_hidden.is_empty();
        // A recurring loop's planner only finds its items.
        let finds_items = outline.recur.as_ref().is_some_and(|recur| recur.ask.is_some());
        terms.is_planned = self.is_planned.unwrap_or(is_bare && available.planner) && !finds_items;
        terms.is_reviewed = self.is_reviewed.unwrap_or(available.evaluator);
    }

    /// Fails with advice if these options would make a resume change the contract.
    pub fn suit(self, contract: &Contract) -> Result<(), String> {
        let difference = match (self.is_reviewed, contract.is_reviewed()) {
            _ if self.is_planned == Some(false) && contract.has_planner() => "has a planner, so to do without",
            (Some(true), false) => "has no evaluator, so to have one",
            (Some(false), true) => "has an evaluator, so to do without",
            _ => return Ok(()),
        };
        Err(format!("a resume cannot change the contract; this one {difference}, start a new loop"))
    }
}
