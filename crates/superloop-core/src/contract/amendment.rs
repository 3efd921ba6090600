//! A revision of a running loop's contract: what it changes, and which passes stay valid.

use superloop_protocol::{
    Document, Id, ItemStatus, LoopSpec, Outline, OutlinePart, Part, Problem, Skills, State, Subject,
};

use super::document::{Contract, criteria};
use super::outline::expand;
use super::requirements::Requirements;
use super::skill::{skills_of, with_skills};
use super::terms::{Terms, whole_part};
use crate::base::text::distinct;

/// A proposed revision of a loop's contract, and its effect on the Parts.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Amendment {
    /// The revised contract. It names its parent, and a human approves it by its digest.
    pub contract: Contract,
    /// The outline of the current contract.
    pub before: Outline,
    /// The outline of the revised contract.
    pub after: Outline,
    /// The Parts whose definition and checks are unchanged, and whose dependencies are unchanged too.
    pub kept: Vec<Id>,
    /// The Parts that had passed, and must pass again.
    pub reopened: Vec<Id>,
    /// The Parts that had passed, and are gone. Their work stays.
    pub dropped: Vec<Id>,
}

impl Amendment {
    /// Builds the revision. Only those `skills` that the contract lacks are added. Fails with every problem of the
    /// outline.
    pub(crate) fn new(
        current: &Contract,
        state: &State,
        outline: &Outline,
        skills: &Skills,
    ) -> Result<Self, Vec<Problem>> {
        let (mut outline, mut terms) = (outline.clone(), Terms::new(current.metadata.name.clone()));
        let (was, execution) = (current.safeguards(), current.execution.clone().unwrap_or_default());
        if outline.safeguards.signers.is_empty() {
            outline.safeguards.signers.clone_from(&was.signers);
        }
        outline.safeguards.impact.add(&was.impact);
        if (&outline.safeguards.hide, &outline.safeguards.signers) != (&was.hide, &was.signers) {
            return Err(vec![Problem::new("", "`hide` and `signers` cannot be changed; start a new loop")]);
        }
        if outline.recur.is_some() == current.is_finite() {
            return Err(vec![Problem::new("", "cannot add or remove `recur` in an existing loop; start a new loop")]);
        }
        outline.flow = outline.flow.or(execution.flow.clone());
        if outline.flow != execution.flow {
            return Err(vec![Problem::new("/flow", "cannot be changed; start a new loop")]);
        }
        let before = spelt_out(current);
        keep_skills(&mut outline, &before);
        (terms.item, terms.flows) = (execution.item, execution.flows);
        (terms.attempts, terms.limits, terms.is_reviewed) =
            (current.max_goal_attempts(), execution.limits, current.is_reviewed());
        terms.skills = skills.clone().into_iter().chain(execution.skills).collect();
        let mut revised = LoopSpec::clone(&*expand(&outline, &terms)?);
        // An outline cannot express these fields, so they are carried over.
        revised.handoff = current.handoff.clone();
        if current.is_finite() {
            revised.schedule = current.schedule.clone();
        }
        revised.safety.human_gates = current.safety.human_gates.clone();
        revised.execution.iter_mut().for_each(|execution| execution.amends = Some(current.digest().clone()));
        let contract = Contract::new(Document::new(&revised).map_err(|invalid| invalid.problems)?)?;

        let after = spelt_out(&contract);
        let has_same_inputs =
            (&before.setup, &before.copy, &before.safeguards) == (&after.setup, &after.copy, &after.safeguards);
        let has_same_symptoms = contract.execution.iter().all(|now| now.symptoms == execution.symptoms);
        let is_same = |id: &Id| {
            has_same_inputs
                && has_same_symptoms
                && current.part_digest(id.as_str()) == contract.part_digest(id.as_str())
                && demands(current, id) == demands(&contract, id)
        };
        let changed: Vec<_> =
            contract.parts().iter().filter(|part| !is_same(&part.id)).map(|part| part.id.to_string()).collect();
        let affected = contract.dag().with_dependents(&changed);
        let kept: Vec<_> =
            contract.parts().iter().map(|part| part.id.clone()).filter(|id| !affected.contains(&id)).collect();
        let passed = state.items.iter().filter(|item| item.status == ItemStatus::Passed).map(|item| Id::new(&item.id));
        let (reopened, dropped) =
            passed.filter(|id| !kept.contains(id)).partition(|id| contract.part(id.as_str()).is_some());
        Ok(Self { contract, before, after, kept, reopened, dropped })
    }
}

/// What a Part must satisfy beyond its definition. This does not include who works on it.
fn demands<'a>(contract: &'a Contract, id: &Id) -> impl PartialEq + use<'a> {
    let part = Subject::Part(id.clone());
    (criteria(contract, &part), skills_of(contract, &part))
}

/// Keeps the earlier skills wherever the `revised` outline names none.
fn keep_skills(revised: &mut Outline, before: &Outline) {
    let earlier = |id: &Id| before.parts.iter().find(|part| part.id == *id)?.skills.clone();
    match (&revised.skills, &mut revised.parts[..]) {
        (Some(_), _) => {}
        (None, []) => revised.skills = earlier(&whole_part(revised).id),
        (None, parts) => parts.iter_mut().for_each(|part| part.skills = part.skills.take().or(earlier(&part.id))),
    }
}

/// The outline that expands to a managed contract's goal, checks and Parts.
pub fn outline_of(contract: &Contract) -> Outline {
    let outline = spelt_out(contract);
    let [only] = &outline.parts[..] else { return outline };
    let mut short = outline.clone();
    (short.skills, short.parts) = (only.skills.clone(), Vec::new());
    if with_skills(&short, contract.skills()).is_ok_and(|again| again == outline) { short } else { outline }
}

/// The contract's outline, including everything that its skills require.
fn spelt_out(contract: &Contract) -> Outline {
    let execution = contract.execution.clone().unwrap_or_default();
    if let Some(template) = execution.template {
        return template.outline;
    }
    let outlined = |part: &Part| {
        let details = contract.part_execution(&part.id).cloned().unwrap_or_default();
        let mut outlined = OutlinePart::new(part.id.as_str(), part.objective.trim());
        (outlined.role, outlined.size, outlined.risk) = (details.role, details.size, details.risk);
        (outlined.after, outlined.criteria) = (part.depends_on.clone(), details.criteria);
        outlined.skills = details.skills;
        outlined.shares_checks = details.shares_checks;
        outlined.verify = Requirements::of_part(contract, part).commands.to_vec();
        outlined.artifacts =
            part.expected_artifacts.iter().filter_map(|artifact| details.files.get(&artifact.id).cloned()).collect();
        outlined
    };
    let mut outline = Outline::new(contract.goal.objective.trim());
    outline.parts = contract.parts().iter().map(outlined).collect();
    outline.verify.clone_from(&contract.verification.commands);
    // Without checks of its own, the Goal has those of its Parts.
    if outline.verify == distinct(outline.parts.iter().flat_map(|part| part.verify.clone())) && outline.parts.len() > 1
    {
        outline.verify.clear();
    }
    // Omit the implicit Part, or the goal and its checks would have to be edited in two places.
    if outline.parts == [whole_part(&outline)] {
        outline.parts.clear();
    }
    outline.verify.extend(execution.symptoms);
    outline.flow = execution.flow;
    (outline.setup, outline.copy, outline.safeguards) = (execution.setup, execution.copy, execution.safeguards);
    (outline.criteria, outline.non_goals) = (execution.criteria, execution.non_goals);
    (outline.decisions, outline.context) = (execution.decisions, execution.context);
    outline.background = execution.background;
    outline.issue = execution.issue;
    outline
}
