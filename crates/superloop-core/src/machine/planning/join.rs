//! Joins a planner's outline to the user's. The planner can only add.

use superloop_protocol::{Outline, OutlinePart};

use crate::base::text::distinct;

pub(super) fn join(user: &Outline, planned: &Outline) -> Outline {
    let both = |ours: &[String], theirs: &[String]| distinct(ours.iter().chain(theirs).cloned());
    let mut outline = user.clone();
    outline.verify = both(&user.verify, &planned.verify);
    outline.criteria = both(&user.criteria, &planned.criteria);
    outline.setup = both(&user.setup, &planned.setup);
    outline.copy = both(&user.copy, &planned.copy);
    outline.safeguards.protect = both(&user.safeguards.protect, &planned.safeguards.protect);
    outline.non_goals = both(&user.non_goals, &planned.non_goals);
    outline.decisions = both(&user.decisions, &planned.decisions);
    outline.context = both(&user.context, &planned.context);
    outline.flow = outline.flow.or(planned.flow.clone());
    outline.skills = outline.skills.or(planned.skills.clone().filter(|names| !names.is_empty()));
    for part in &planned.parts {
        let mut part = part.clone();
        part.skills = part
            .skills
            .filter(|names| !names.is_empty())
            .map(|names| both(user.skills.as_deref().unwrap_or_default(), &names));
        let Some(ours) = outline.parts[..user.parts.len()].iter_mut().find(|ours| ours.id == part.id) else {
            outline.parts.push(part);
            continue;
        };
        ours.after = distinct(ours.after.iter().chain(&part.after).cloned());
        (ours.size, ours.risk) = (ours.size.or(part.size), ours.risk.or(part.risk));
        ours.skills = ours.skills.take().or(part.skills);
        ours.role = ours.role.take().or(part.role.clone());
        ours.verify = both(&ours.verify, &part.verify);
        ours.criteria = both(&ours.criteria, &part.criteria);
        ours.artifacts = both(&ours.artifacts, &part.artifacts);
    }
    // The goal keeps the user's wording. The planner's wording becomes the task of the single Part.
    if outline.parts.is_empty() && planned.goal.trim() != user.goal.trim() {
        let mut whole = OutlinePart::new("main", &planned.goal);
        whole.verify.clone_from(&outline.verify);
        outline.parts.push(whole);
    }
    outline
}
