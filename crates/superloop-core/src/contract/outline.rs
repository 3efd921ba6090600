//! Expands an outline into a managed contract.

mod build;
mod recur;

use superloop_protocol::{Autonomy, Document, Name, Outline, Permission, PlanRequest, Problem, Safeguards};

pub(crate) use self::build::padded;
use super::dag::Dag;
use super::document::Contract;
use super::flow;
use super::rules::invalid_globs;
use super::skill::with_skills;
use super::terms::{Terms, whole_part};
use crate::base::text::{distinct, is_safe_path};

/// An endless sequence of loop names for a goal, best first.
pub fn names_for(goal: &str) -> impl Iterator<Item = Name> + use<> {
    const LONGEST: usize = 32;
    let mut stem = String::new();
    let goal = goal.replace(['\'', '’'], "").to_lowercase();
    for word in goal.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty() && word.is_ascii()) {
        if stem.len() + word.len() > LONGEST {
            break;
        }
        stem = format!("{stem}{word}-");
    }
    if stem.len() <= 3 {
        stem = format!("goal-{stem}");
    }
    (1..).map(move |n| Name::new(if n == 1 { stem[..stem.len() - 1].to_owned() } else { format!("{stem}{n}") }))
}

/// Expands an outline into a managed contract. Fails with every problem, each with a pointer into the outline.
pub fn expand(outline: &Outline, terms: &Terms) -> Result<Contract, Vec<Problem>> {
    Document::new(outline).map_err(|invalid| invalid.problems)?;
    let Safeguards { verify_hidden, hide, recipes, providers, .. } = &outline.safeguards;
    let unshown = [
        ("verifyHidden", verify_hidden.len()),
        ("hide", hide.len()),
        ("recur", outline.recur.iter().len()),
        ("recipes", recipes.len()),
        ("providers", providers.len()),
    ];
    if let Some((key, _)) = unshown.into_iter().find(|(_, count)| terms.is_held && *count > 0) {
        return Err(vec![Problem::new(
            format!("/{key}"),
            "no plan shows this, so only someone who may approve can set it",
        )]);
    }
    if terms.is_planned && outline.recur.is_some() {
        return Err(vec![Problem::new(
            "/recur",
            "a recurring goal cannot be planned; use `ask` to have an agent find the items",
        )]);
    }
    let outline = &with_shared_checks(outline);
    let skilled = with_skills(outline, &terms.skills)?;
    // Skills are matched to the Parts that a planner will make.
    let outline = if terms.is_planned { outline } else { &skilled };
    let flows = flow::kept_for(outline, terms).map_err(|problem| vec![problem])?;
    let chosen = outline.flow.as_ref().and_then(|name| flows.get(name));
    let mut problems = chosen.map(|chosen| flow::problems(outline, chosen, terms)).unwrap_or_default();
    problems.extend(problems_of(outline, problems.is_empty() && !terms.is_reviewed && !terms.is_planned));
    if !problems.is_empty() {
        return Err(problems);
    }
    let only_looks = chosen.is_some_and(|flow| flow.autonomy == Autonomy::Look) && !terms.is_planned && !terms.is_held;
    let mut work = outline.clone();
    let symptoms = if only_looks { flow::take_symptoms(&mut work) } else { Vec::new() };
    let whole = [whole_part(&work)];
    let mut contract = build::contract(&work, if work.parts.is_empty() { &whole[..] } else { &work.parts }, terms);
    contract.handoff.permissions.retain(|permission| !only_looks || *permission != Permission::WriteWorktree);
    let execution = contract.execution.get_or_insert_default();
    (execution.flow, execution.flows, execution.symptoms) = (work.flow, flows, symptoms);
    if let Some(recur) = &outline.recur {
        contract = recur::recurring(
            contract,
            PlanRequest { outline: outline.clone(), reviewed: terms.is_reviewed, held: None },
            recur,
        )?;
    }
    Contract::new(Document::new(&contract).map_err(|invalid| invalid.problems)?)
}

fn with_shared_checks(outline: &Outline) -> Outline {
    let mut shared = outline.clone();
    for part in shared.parts.iter_mut().filter(|part| part.shares_checks) {
        part.verify = distinct(part.verify.iter().chain(&outline.verify).cloned());
    }
    shared
}

fn problems_of(outline: &Outline, needs_checks: bool) -> Vec<Problem> {
    let dag = Dag::new(outline.parts.iter().map(|part| (&part.id, &part.after[..])));
    let mut problems = dag.problems("/parts", "after");
    problems.extend(invalid_globs(&outline.copy, &outline.safeguards, ""));
    let checks = outline.verify.iter().chain(outline.parts.iter().flat_map(|part| &part.verify));
    problems.extend(crate::contract::recipe::problems(&outline.safeguards, checks));
    let is_unprovable = outline.parts.iter().all(|part| part.shares_checks && part.verify.is_empty())
        && outline.verify.is_empty()
        && outline.safeguards.verify_hidden.is_empty();
    if needs_checks && is_unprovable {
        let message =
            "nothing could prove the goal; give a check with --verify CMD or `verify` in an outline, or an evaluator";
        problems.push(Problem::new("", message));
    }
    let mut commands = |at: String, commands: &[String]| {
        let broken = commands.iter().enumerate().filter(|(_, command)| command.contains('\0'));
        problems.extend(broken.map(|(i, _)| Problem::new(format!("{at}/{i}"), "a command cannot hold NUL")));
    };
    commands("/verify".into(), &outline.verify);
    commands("/verifyHidden".into(), &outline.safeguards.verify_hidden);
    commands("/setup".into(), &outline.setup);
    for (i, part) in outline.parts.iter().enumerate() {
        commands(format!("/parts/{i}/verify"), &part.verify);
    }
    for (i, part) in outline.parts.iter().enumerate() {
        let is_whole = outline.parts.len() == 1 && !outline.safeguards.verify_hidden.is_empty();
        if needs_checks && part.verify.is_empty() && !is_whole && !(part.shares_checks && is_unprovable) {
            let message = format!(
                "nothing could prove the Part `{}`; give it a `verify` list, or the loop an evaluator",
                part.id
            );
            problems.push(Problem::new(format!("/parts/{i}"), message));
        }
        for (j, path) in part.artifacts.iter().enumerate().filter(|(_, path)| !is_safe_path(path)) {
            let message = format!("{path:?} must be a relative path without `..`");
            problems.push(Problem::new(format!("/parts/{i}/artifacts/{j}"), message));
        }
    }
    problems
}
