//! What a goal that builds on a proven loop keeps of that loop.

use superloop_protocol::{Background, Outline, Progress, Safeguards};

use super::amendment::outline_of;
use super::document::Contract;
use crate::base::text::distinct;

/// The `new` outline with the earlier loop's checks, setup and safeguards, and with its goal as background. Criteria,
/// non-goals and decisions were about the earlier goal, and the new one may well reverse them.
pub fn follow_up(new: &Outline, earlier: &Contract, progress: &Progress) -> Outline {
    let both = |first: &[String], second: &[String]| distinct(first.iter().chain(second).cloned());
    let old = outline_of(earlier);
    let old_checks: Vec<_> = old.verify.iter().chain(earlier.checks()).cloned().collect();

    let mut outline = new.clone();
    outline.verify = both(&old_checks, &new.verify);
    outline.setup = both(&old.setup, &new.setup);
    outline.copy = both(&old.copy, &new.copy);
    outline.context = both(&old.context, &new.context);
    outline.issue = new.issue.clone().or(old.issue);
    let earlier_goal = Background::new("An earlier goal, whose proven work is in place", old.goal);
    outline.background = [old.background, vec![earlier_goal], new.background.clone()].concat();

    let Safeguards { verify_hidden, hide, protect, allow_edit, known_failures, .. } = &new.safeguards;
    let mut kept = old.safeguards;
    kept.verify_hidden = both(&kept.verify_hidden, verify_hidden);
    kept.hide = both(&kept.hide, hide);
    kept.protect = both(&kept.protect, protect);
    kept.allow_edit = both(&kept.allow_edit, allow_edit);
    kept.known_failures = both(&both(&kept.known_failures, &progress.positions.known_failures), known_failures);
    kept.impact.add(&new.safeguards.impact);
    kept.experiment_seconds = new.safeguards.experiment_seconds.or(kept.experiment_seconds);
    kept.require_sandbox |= new.safeguards.require_sandbox;
    kept.offline.extend(Vec::from_iter(new.safeguards.offline.iter().filter(|role| !kept.offline.contains(role))));
    kept.recipes.extend(new.safeguards.recipes.clone());
    kept.providers.extend(new.safeguards.providers.clone());
    kept.side_effects.extend(new.safeguards.side_effects.clone());
    if kept.signers.is_empty() {
        kept.signers.clone_from(&new.safeguards.signers);
    }
    outline.safeguards = kept;
    outline
}
