//! Who made a decision, and why.

use crate::base::refusal::{Refusal, ensure};
use crate::base::text::{same_role, trim};

/// How far two clocks may disagree, in milliseconds.
pub(crate) const SKEW: i64 = 5 * 60 * 1000;

/// Who acts, and why. The name is a claim: nothing authenticates it.
#[derive(Clone, Debug)]
pub struct Attribution {
    /// The name of whoever made the decision.
    pub actor: String,
    /// Why they made it.
    pub reason: String,
}

impl Attribution {
    /// Returns a trimmed copy. Fails if the reason is missing or the actor has one of `roles`.
    pub(crate) fn apart_from(&self, roles: [&str; 3]) -> Result<Self, Refusal> {
        let (actor, reason) = (trim(&self.actor), trim(&self.reason));
        independent(actor, roles)?;
        ensure!(reason.chars().count() >= 3, Malformed, "the reason must have at least 3 characters");
        Ok(Self { actor: actor.to_owned(), reason: reason.to_owned() })
    }
}

pub(crate) fn independent(actor: &str, roles: [&str; 3]) -> Result<(), Refusal> {
    ensure!(!trim(actor).is_empty(), Malformed, "the actor must be named");
    let has_role = roles.iter().any(|role| same_role(role, actor));
    ensure!(!has_role, Malformed, "`{actor}` is a worker or evaluator of this loop; someone else must decide");
    Ok(())
}
