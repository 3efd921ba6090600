//! Gives Parts their skills. What a skill demands becomes the Part's own checks, artifacts and dependencies.

mod file;

use superloop_protocol::{Outline, OutlinePart, Problem, Skill, Skills, Subject};

pub use self::file::read_skill;
use super::dag::Dag;
use super::document::Contract;
use super::terms::whole_part;
use crate::base::similarity::{Words, best, stem};
use crate::base::text::{distinct, headline, listed, slug};

/// The most skills that are matched to a Part that names none.
const MAX_MATCHED: usize = 3;
const LEAST_COSINE: f64 = 1.0 / 3.0;

/// The outline with each Part's skills named and their requirements added. This is idempotent.
pub(crate) fn with_skills(outline: &Outline, skills: &Skills) -> Result<Outline, Vec<Problem>> {
    let problems = unknown_names(outline, skills);
    if !problems.is_empty() {
        return Err(problems);
    }
    let offered = skills.iter().filter(|(_, skill)| !skill.manual);
    let offered: Vec<_> =
        offered.map(|(name, skill)| (name, Words::of(&format!("{name} {}", skill.description)))).collect();
    let (mut outline, whole) = (outline.clone(), [whole_part(outline)]);
    if outline.parts.is_empty() {
        outline.parts.extend_from_slice(&whole);
    }
    let usual = outline.skills.take();
    for part in &mut outline.parts {
        part.skills =
            part.skills.take().or(usual.clone()).or_else(|| matching(&part.objective, &offered)).map(distinct);
        for skill in part.skills.iter().flatten().filter_map(|name| skills.get(name)) {
            part.verify = distinct(part.verify.iter().chain(&skill.test_command).cloned());
            part.artifacts = distinct(part.artifacts.iter().chain(&skill.required_files).cloned());
        }
    }
    wait_for_producers(&mut outline.parts, skills);
    if outline.parts == whole {
        outline.parts.clear();
    }
    Ok(outline)
}

/// The skills that match an objective. A wrong match constrains the work, so this is stricter than for lessons: a skill
/// must be very similar to the objective, or be named in it and share another word with it.
fn matching(objective: &str, offered: &[(&String, Words)]) -> Option<Vec<String>> {
    let stems = |text: &str| Vec::from_iter(slug(text).split('-').map(|word| stem(word).to_owned()));
    let (words, said) = (Words::of(objective), stems(objective));
    let score = |name: &str, about: &Words| {
        let is_named = stems(name).iter().all(|word| said.contains(word)) && words.shared_with(about) > 1;
        words.cosine(about) + f64::from(is_named)
    };
    let names = best(offered.iter().map(|(name, about)| (score(name, about), *name)), LEAST_COSINE);
    (!names.is_empty()).then(|| names.into_iter().take(MAX_MATCHED).cloned().collect())
}

fn unknown_names(outline: &Outline, skills: &Skills) -> Vec<Problem> {
    let of_parts = outline.parts.iter().zip(0..).map(|(part, i)| (format!("/parts/{i}"), &part.skills));
    let names = [(String::new(), &outline.skills)].into_iter().chain(of_parts).flat_map(|(at, names)| {
        names.iter().flatten().zip(0..).map(move |(name, i)| (format!("{at}/skills/{i}"), name))
    });
    let known = match Vec::from_iter(skills.keys().map(String::as_str)).join(", ") {
        none if none.is_empty() => "The project has none in .agents/skills or .claude/skills".into(),
        names => format!("Skills: {}", headline(&names, 400)),
    };
    let unknown = names.filter(|(_, name)| !skills.contains_key(*name));
    unknown.map(|(at, name)| Problem::new(at, format!("no skill is called {name:?}. {known}"))).collect()
}

/// Makes Parts wait for those that produce their inputs. If that would form a cycle, explicit dependencies win, then
/// list order.
fn wait_for_producers(parts: &mut [OutlinePart], skills: &Skills) {
    let goods = |part: &OutlinePart, kind: fn(&Skill) -> &Vec<String>| -> Vec<_> {
        part.skills.iter().flatten().filter_map(|name| skills.get(name)).flat_map(kind).collect()
    };
    for i in (0..parts.len()).rev() {
        let wanted = goods(&parts[i], |skill| &skill.consumes);
        if wanted.is_empty() {
            continue;
        }
        let dag = Dag::new(parts.iter().map(|part| (&part.id, &part.after[..])));
        let later = dag.with_dependents(&[parts[i].id.to_string()]);
        let supplies =
            |part: &&OutlinePart| goods(part, |skill| &skill.produces).iter().any(|good| wanted.contains(good));
        let producers = parts.iter().filter(supplies).map(|part| &part.id).filter(|id| !later.contains(id));
        parts[i].after = distinct(parts[i].after.iter().chain(producers).cloned());
    }
}

/// The skills that a run's Part follows.
pub(crate) fn skills_of<'a>(contract: &'a Contract, subject: &Subject) -> Vec<(&'a String, &'a Skill)> {
    let Subject::Part(id) = subject else { return Vec::new() };
    let names = contract.part_execution(id).into_iter().flat_map(|part| part.skills.iter().flatten());
    names.filter_map(|name| contract.skills().get_key_value(name)).collect()
}

/// Notes on which Parts follow which skill, since skills can be matched without the user naming them.
pub(crate) fn caveats(contract: &Contract) -> impl Iterator<Item = String> {
    contract.skills().keys().filter_map(|name| {
        let parts = contract.execution.iter().flat_map(|execution| &execution.parts);
        let followers = parts.filter(|(_, part)| part.skills.iter().flatten().any(|followed| followed == name));
        let ids: Vec<_> = followers.map(|(id, _)| id.to_string()).collect();
        (!ids.is_empty()).then(|| format!("The skill `{}` binds {}", headline(name, 64), listed(&ids)))
    })
}
