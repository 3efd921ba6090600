//! Which roles a loop has, and that a resume leaves them as they are.

use superloop_protocol::Outline;

use super::document::Contract;
use super::terms::Terms;

/// What the user has asked for in so many words.
#[derive(Clone, Copy, Debug, Default)]
pub struct RoleOptions {
    pub is_planned: Option<bool>,
    pub is_reviewed: Option<bool>,
    /// Whether they wrote more than a goal, so that there is nothing to plan.
    pub is_outlined: bool,
}

/// Whether some agent could play each role.
pub struct Available {
    pub planner: bool,
    pub evaluator: bool,
}

impl RoleOptions {
    /// Unless told, an agent that is there evaluates, and plans a goal that has no check.
    pub fn settle(self, outline: &Outline, available: &Available, terms: &mut Terms) {
        let is_bare = !self.is_outlined && outline.verify.is_empty() && outline.safeguards.verify_hidden.is_empty();
        // A recurring loop's planner only finds its items.
        let finds_items = outline.recur.as_ref().is_some_and(|recur| recur.ask.is_some());
        terms.is_planned = self.is_planned.unwrap_or(is_bare && available.planner) && !finds_items;
        terms.is_reviewed = self.is_reviewed.unwrap_or(available.evaluator);
    }

    /// Fails with the way out, if they ask a resume to change the contract.
    pub fn suit(self, contract: &Contract) -> Result<(), String> {
        let wish = match (self.is_reviewed, contract.is_reviewed()) {
            _ if self.is_planned == Some(false) && contract.has_planner() => "has a planner, so to do without",
            (Some(true), false) => "has no evaluator, so to have one",
            (Some(false), true) => "has an evaluator, so to do without",
            _ => return Ok(()),
        };
        Err(format!("a resume cannot change the contract; this one {wish}, start a new loop"))
    }
}
