//! Built-in and project flows, and what a flow requires of an outline and of the work.

use superloop_protocol::{Autonomy, Flow, FlowEvidence, Flows, Id, Invalid, Outline, Problem, Source};

use super::terms::Terms;
use crate::base::text::slug;

/// The folder that holds a project's own flows. Each flow is named after its file.
pub const FLOWS: &str = ".superloop/flows";
const MAX_FILES: usize = 20;

const BUILT_IN: [(&str, &str); 5] = [
    ("bugfix", include_str!("flow/bugfix.yaml")),
    ("docs", include_str!("flow/docs.yaml")),
    ("feature", include_str!("flow/feature.yaml")),
    ("investigate", include_str!("flow/investigate.yaml")),
    ("refactor", include_str!("flow/refactor.yaml")),
];

fn built_in(name: &str) -> Option<Flow> {
    let (_, text) = BUILT_IN.iter().find(|(known, _)| *known == name)?;
    Some(Source::new("flow.yaml", text).parse::<Flow>().expect("the built-in flows are valid").into_inner())
}

/// Reads a project's flow, including what it inherits from the flow that it extends.
pub fn read_flow(name: &str, source: &Source) -> Result<Flow, Invalid> {
    let mut flow = source.parse::<Flow>()?.into_inner();
    let refuse = |at: &str, why: String| Err(source.reject(vec![Problem::new(at, why)]));
    if built_in(name).is_some() {
        return refuse("", format!("`{name}` is built in; give the file another name, and `extends: {name}`"));
    }
    if slug(name) != name || !(2..=64).contains(&name.len()) || !name.starts_with(|c: char| c.is_ascii_alphabetic()) {
        return refuse(
            "",
            "name the file with 2 to 64 lowercase letters, digits and hyphens, starting with a letter".into(),
        );
    }
    if let Some(parent) = flow.extends.clone() {
        let Some(base) = built_in(parent.as_str()) else {
            return refuse("/extends", format!("must be one of {}", BUILT_IN.map(|(name, _)| name).join(", ")));
        };
        if flow.autonomy > base.autonomy {
            return refuse("/autonomy", format!("can be no more than `{}`, as in `{parent}`", base.autonomy));
        }
        if let Some(most) = most_files(&base).filter(|most| flow.most_files > Some(*most)) {
            return refuse("/mostFiles", format!("can be no more than {most}, as in `{parent}`"));
        }
        let both = |ours: Option<String>, theirs: Option<String>| {
            Some(Vec::from_iter(theirs.into_iter().chain(ours)).join("\n"))
        };
        (flow.planner, flow.worker) = (both(flow.planner, base.planner), both(flow.worker, base.worker));
        flow.most_files = flow.most_files.or(base.most_files);
        (flow.evidence, flow.ask) = ([base.evidence, flow.evidence].concat(), [base.ask, flow.ask].concat());
    }
    match (flow.autonomy, is_diagnosis(&flow)) {
        (Autonomy::CarryOn, true) => {
            refuse("/autonomy", "a diagnosis is one Part, so it must be `look` or `change`".into())
        }
        (Autonomy::Look, false) => refuse("/evidence", "must include `diagnosis` when `autonomy` is `look`".into()),
        _ => Ok(flow),
    }
}

pub(crate) fn most_files(flow: &Flow) -> Option<usize> {
    flow.most_files.or((flow.autonomy == Autonomy::Change).then_some(MAX_FILES))
}

pub(crate) fn is_diagnosis(flow: &Flow) -> bool {
    flow.evidence.contains(&FlowEvidence::Diagnosis)
}

/// The flows that a contract stores: the outline's own, or all that a planner could choose.
pub(crate) fn kept_for(outline: &Outline, terms: &Terms) -> Result<Flows, Problem> {
    if outline.flow.is_none() && !terms.is_planned {
        return Ok(Flows::new());
    }
    let built_in = BUILT_IN.iter().filter_map(|(name, _)| Some((Id::new(*name), built_in(name)?)));
    let mut all: Flows = built_in.chain(terms.flows.clone()).collect();
    let Some(name) = &outline.flow else { return Ok(all) };
    let known = Vec::from_iter(all.keys().map(Id::as_str)).join(", ");
    let unknown = || Problem::new("/flow", format!("there is no flow `{name}`. Flows: {known}"));
    Ok([all.remove_entry(name).ok_or_else(unknown)?].into())
}

/// The ways in which an outline violates its flow.
pub(crate) fn problems(outline: &Outline, flow: &Flow, terms: &Terms) -> Vec<Problem> {
    let name = outline.flow.as_ref().map(Id::as_str).unwrap_or_default();
    let hidden = &outline.safeguards.verify_hidden;
    let checks =
        outline.verify.len() + hidden.len() + outline.parts.iter().map(|part| part.verify.len()).sum::<usize>();
    let needs_review = is_diagnosis(flow) || flow.evidence.contains(&FlowEvidence::Review);
    let faults = [
        (flow.autonomy != Autonomy::CarryOn && outline.parts.len() > 1, "allows only one Part"),
        (flow.evidence.contains(&FlowEvidence::Check) && checks == 0 && !terms.is_planned, "needs a check"),
        (needs_review && !terms.is_reviewed, "needs an evaluator"),
        (flow.autonomy == Autonomy::Look && !hidden.is_empty(), "changes nothing that a hidden check could test"),
    ];
    faults
        .into_iter()
        .filter(|(is_so, _)| *is_so)
        .map(|(_, why)| Problem::new("/flow", format!("`{name}` {why}")))
        .collect()
}

/// Removes all pass conditions from a read-only outline, and returns the checks that reproduce the fault.
pub(crate) fn take_symptoms(outline: &mut Outline) -> Vec<String> {
    outline.parts.iter_mut().for_each(|part| (part.verify, part.artifacts, part.skills) = Default::default());
    std::mem::take(&mut outline.verify)
}
