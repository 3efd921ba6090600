//! Recipe checks: their steps, the providers that may run them, and how their results are judged.

use std::collections::BTreeMap;

use superloop_protocol::{
    Artifact, Capability, CheckDefect, CheckResult, Id, Problem, Progress, Provider, ProviderReply, RecipeStep, Role,
    RunProgress, Safeguards, SideEffect,
};

use crate::base::text::{compile_pattern, distinct, headline};
use crate::gate::script::recipe_in;

/// Where an agent finds what recipes have captured, relative to its directory.
pub const CAPTURES: &str = ".superloop/captures";
const MAX_STEPS: usize = 200;

/// A recipe with the steps of the recipes that it uses inlined.
#[derive(Clone, Debug)]
pub struct RecipePlan<'a> {
    name: Id,
    safeguards: &'a Safeguards,
    /// The steps, in the order in which they run.
    pub steps: Vec<RecipeStep>,
}

/// Whether a step captures evidence, and so must produce an artifact.
fn captures(step: &RecipeStep) -> bool {
    matches!(step.action, Some(Capability::Logs | Capability::Screenshot | Capability::ViewTree | Capability::Crash))
}

impl<'a> RecipePlan<'a> {
    /// Expands the recipe called `name`. Fails if a recipe is missing, uses itself or has too many steps.
    pub fn of(safeguards: &'a Safeguards, name: &Id) -> Result<Self, String> {
        let steps_of = |name: &Id| {
            let missing = || format!("there is no recipe `{}` under `recipes`", headline(name.as_str(), 80));
            safeguards.recipes.get(name).map(|recipe| recipe.steps.iter().rev()).ok_or_else(missing)
        };
        let (mut waiting, mut steps) = (Vec::from_iter(steps_of(name)?), Vec::new());
        for _ in 0..=MAX_STEPS {
            match waiting.pop() {
                Some(RecipeStep { recipe: Some(used), .. }) => waiting.extend(steps_of(used)?),
                Some(step) => steps.push(step.clone()),
                None if steps.iter().any(captures) => return Ok(Self { name: name.clone(), safeguards, steps }),
                None => {
                    return Err(format!(
                        "the recipe `{name}` captures nothing; add a `view-tree`, `screenshot`, `logs` or `crash`"
                    ));
                }
            }
        }
        Err(format!("the recipe `{name}` uses itself, or has over {MAX_STEPS} steps"))
    }

    /// The providers that could run the recipe. [`bind`](Self::bind) needs their descriptions.
    pub fn candidates(&self) -> BTreeMap<Id, Provider> {
        let mut all = self.safeguards.providers.clone();
        all.extend(all.is_empty().then(|| (Id::new("webdriver"), Provider::default())));
        let named = self.safeguards.recipes.get(&self.name).and_then(|recipe| recipe.provider.as_ref());
        all.retain(|id, _| named.is_none_or(|named| named == id));
        all
    }

    /// Picks the one provider that can run every step, and returns it with its side effects. Fails unless the contract
    /// permits them.
    pub fn bind<'d>(&self, described: &'d BTreeMap<Id, ProviderReply>) -> Result<(&'d Id, Vec<SideEffect>), String> {
        let (name, needs) = (&self.name, Vec::from_iter(self.steps.iter().filter_map(|step| step.action)));
        let lack = |reply: &ProviderReply| needs.iter().find(|need| !reply.capabilities.contains_key(need));
        let able = Vec::from_iter(described.iter().filter(|(_, reply)| lack(reply).is_none()));
        let (provider, reply) = match able[..] {
            [one] => one,
            [] => {
                let lacks =
                    described.iter().filter_map(|(id, reply)| Some(format!(": `{id}` cannot do `{}`", lack(reply)?)));
                return Err(format!("no provider can run the recipe `{name}`{}", String::from_iter(lacks)));
            }
            [(a, _), (b, _), ..] => {
                return Err(format!("both `{a}` and `{b}` can run the recipe `{name}`; name its `provider`"));
            }
        };
        let effects = Vec::from_iter(needs.iter().flat_map(|need| &reply.capabilities[need]).copied());
        match effects.iter().find(|effect| !self.safeguards.side_effects.contains(effect)) {
            Some(effect) => Err(format!(
                "with `{provider}`, the recipe `{name}` has the side effect `{effect}`; to permit it, list it under `sideEffects`"
            )),
            None => Ok((provider, effects)),
        }
    }

    /// The defects in a provider's reply. `captured` has the content of each step's artifact, if it exists.
    pub fn defects(&self, reply: &ProviderReply, captured: &[Option<Vec<u8>>]) -> Vec<CheckDefect> {
        let mut defects = Vec::new();
        for (place, step) in self.steps.iter().enumerate() {
            let action = step.action.map(|action| action.to_string()).unwrap_or_default();
            let mut note = |why: String| {
                defects.push(CheckDefect::UnmetStep { step: place + 1, why: format!("`{action}` {why}") })
            };
            let error = reply.results.get(place).map_or(Some("it has no result"), |result| result.error.as_deref());
            if let Some(error) = error {
                note(format!("was not done: {}", headline(error, 400)));
                break;
            }
            // An empty log means that nothing went wrong, but an empty image shows nothing.
            let may_be_empty = !matches!(step.action, Some(Capability::Screenshot | Capability::ViewTree));
            match captured.get(place).and_then(Option::as_ref).filter(|bytes| may_be_empty || !bytes.is_empty()) {
                Some(bytes) => unmet(step, &String::from_utf8_lossy(bytes)).into_iter().for_each(note),
                None if captures(step) || step.matches.len() + step.lacks.len() > 0 => note("left no artifact".into()),
                None => {}
            }
        }
        defects
    }
}

/// The assertions of a step that this text does not meet.
pub fn unmet(step: &RecipeStep, text: &str) -> Vec<String> {
    let found = |pattern: &str| compile_pattern(pattern).ok()?.find(text);
    let absent = step.matches.iter().filter(|pattern| found(pattern).is_none());
    let absent = absent.map(|pattern| format!("shows no `{}`", headline(pattern, 200)));
    let present = step.lacks.iter().filter_map(|pattern| {
        let line_start = text[..found(pattern)?.start()].rfind('\n').map_or(0, |end| end + 1);
        Some(format!("shows `{}`", headline(text[line_start..].lines().next().unwrap_or_default(), 300)))
    });
    absent.chain(present).collect()
}

pub(crate) fn problems<'a>(safeguards: &Safeguards, checks: impl Iterator<Item = &'a String>) -> Vec<Problem> {
    let mut problems = Vec::new();
    for (name, recipe) in &safeguards.recipes {
        for (step, i) in recipe.steps.iter().zip(0..) {
            let mut bare = RecipeStep::default();
            bare.recipe.clone_from(&step.recipe);
            let is_whole = if step.recipe.is_some() { *step == bare } else { step.action.is_some() };
            let form = (!is_whole).then(|| "needs either `do`, or `use` and nothing else".to_owned());
            let lacking = match step.action {
                Some(Capability::Tap) if step.target.is_none() => Some("needs a `target`".to_owned()),
                Some(Capability::Type) if step.text.is_none() => Some("needs a `text`".to_owned()),
                _ => None,
            };
            let form = form.or(lacking);
            let patterns = step.matches.iter().chain(&step.lacks).filter_map(|pattern| compile_pattern(pattern).err());
            problems.extend(
                form.into_iter().chain(patterns).map(|why| Problem::new(format!("/recipes/{name}/steps/{i}"), why)),
            );
        }
    }
    for name in distinct(checks.filter_map(|check| recipe_in(check))) {
        let nobody = || format!("the `provider` of the recipe `{name}` is not under `providers`");
        let fault = RecipePlan::of(safeguards, &name)
            .map_or_else(Some, |recipe_plan| recipe_plan.candidates().is_empty().then(nobody));
        problems.extend(fault.map(|why| Problem::new(format!("/recipes/{name}"), why)));
    }
    let hidden = safeguards.verify_hidden.iter().position(|check| recipe_in(check).is_some());
    problems.extend(
        hidden.map(|i| Problem::new(format!("/verifyHidden/{i}"), "agents see a recipe, so it cannot be hidden")),
    );
    problems
}

/// What an agent in this run is shown: its own checks' captures for an evaluator, and the latest ones for a worker.
pub fn captures_for<'a>(progress: &'a Progress, run: &'a RunProgress, role: Role) -> Vec<&'a Artifact> {
    let captured = |checks: &'a [CheckResult]| Vec::from_iter(checks.iter().flat_map(|check| &check.artifacts));
    if role != Role::Worker {
        return captured(&run.checks);
    }
    let judged = progress.parts.values().flat_map(|part| &part.judged).chain(&progress.goal);
    // Another Part's attempt counts only if this one builds on its work.
    let ours = judged.filter(|other| other.subject == run.subject || *other.snapshot() == run.base);
    let last = ours.filter(|run| !captured(&run.checks).is_empty()).max_by_key(|run| run.started_at.millis());
    captured(last.map_or(progress.baseline.as_deref().unwrap_or_default(), |run| &run.checks))
}
