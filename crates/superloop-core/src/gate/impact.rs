//! Grades how far the whole change reaches.

mod callers;

use std::collections::BTreeSet;

use serde_json::Value;
use superloop_protocol::{Caller, Impact, ImpactLevel};

use self::callers::{Broken, broken_by, callers_of};
use super::changed_functions::Mentions;
use super::check_kind::kind_of;
use super::diff::Diff;
use super::file_kind::{is_code, is_lock_or_cache};
use super::guard::Guard;
use super::languages::LANGUAGES;
use super::manifests::document;
use super::paths::{name_of, stem_of};
use super::script::tries_code;
use super::trees::{Change, Trees};
use super::variants::VariantSpec;
use crate::base::globs::Globs;
use crate::base::text::{counted, distinct, listed};

/// The most callers to try. Each one costs a run of some of the tests.
const MAX_TRIED: usize = 20;
const MAX_LISTED: usize = 50;

const SETTINGS: [&str; 8] = ["toml", "yaml", "yml", "ini", "cfg", "conf", "properties", "tf"];
/// Files that act outside the project, where no check can see the effect.
const OPERATIONS: [&str; 6] = [".github/workflows", ".gitlab-ci.yml", ".circleci", "Jenkinsfile", "CODEOWNERS", "*.tf"];
/// Files that may have been applied to real data, which an edit cannot undo.
const MIGRATIONS: [&str; 4] = ["**/migrations/**/*[0-9]*", "**/db/migrate", "**/db/migration", "**/alembic/versions"];

/// The review, and the variants that show whether a check reaches each caller.
pub(crate) fn impact(diff: &Diff<'_>) -> (Impact, Vec<VariantSpec>) {
    let Diff { guard, trees, .. } = diff;
    let changes = diff.changes();
    let (mut impact, mut sources) = (Impact::default(), Vec::new());
    for change in changes.iter().filter(|change| !guard.is_test(change.path)) {
        let dependencies = changed_dependencies(change, trees);
        if dependencies.is_empty() && is_configuration(change.path) {
            impact.configuration.push(change.path.to_owned());
        }
        impact.dependencies.extend(dependencies);
        sources.extend((is_code(change.path) && stem_of(change.path).1 != "sh").then_some(change));
    }
    let broken;
    (broken, impact.unread) = broken_by(&sources, trees);
    let (callers, mut specs): (Vec<_>, Vec<_>) = callers_of(&broken, guard, trees).into_iter().unzip();
    let can_try_callers = guard.checks.iter().any(|script| tries_code(script, kind_of(script, guard.folder, trees)));
    specs.truncate(if can_try_callers { MAX_TRIED } else { 0 });
    let specs = narrowed(diff, &callers, specs);
    impact.definitions = broken.iter().map(Broken::described).collect();
    impact.callers = callers;

    let findings = findings(guard, &impact, impact.callers.len() - specs.len(), changes);
    impact.level = findings.iter().map(|(level, _)| *level).max().unwrap_or_default();
    impact.reasons = findings.into_iter().filter(|(level, _)| *level == impact.level).map(|(_, why)| why).collect();
    impact.definitions.truncate(MAX_LISTED);
    for list in [&mut impact.configuration, &mut impact.dependencies, &mut impact.unread] {
        list.truncate(MAX_LISTED);
    }
    (impact, specs)
}

fn findings(guard: &Guard<'_>, impact: &Impact, untried: usize, changes: &[Change<'_>]) -> Vec<(ImpactLevel, String)> {
    use ImpactLevel::*;
    let paths = |is_one: &dyn Fn(&Change<'_>) -> bool| -> Vec<_> {
        changes.iter().filter(|change| is_one(change)).map(|change| change.path.to_owned()).collect()
    };
    let edited = |patterns: &[&str]| {
        let globs = Globs::new(&Vec::from_iter(patterns.iter().map(|it| (*it).to_owned())), guard.folder);
        let globs = globs.expect("the patterns are valid");
        paths(&|change| change.before.is_some() && !guard.is_test(change.path) && globs.matches(change.path))
    };
    let found = [
        (Shared, "public definitions", distinct(impact.definitions.iter().map(|it| it.name.clone()))),
        (Shared, "dependencies", impact.dependencies.clone()),
        (Shared, "configuration", impact.configuration.clone()),
        (Wide, "CI or infrastructure", edited(&OPERATIONS)),
        (Wide, "files that a rule calls wide", paths(&|change| guard.wide.matches(change.path))),
        (Critical, "existing migrations", edited(&MIGRATIONS)),
        (Critical, "files that a rule calls critical", paths(&|change| guard.critical.matches(change.path))),
    ];
    let found = found.into_iter().filter(|(.., names)| !names.is_empty());
    let untried = (untried > 0).then(|| (Wide, format!("no check was tried on {}", counted(untried as u64, "caller"))));
    found
        .map(|(level, what, names)| (level, format!("it changed {what} ({})", listed(&names))))
        .chain(untried)
        .collect()
}

/// Leaves out of each caller's variant the tests that mention neither it nor its module.
fn narrowed(diff: &Diff<'_>, callers: &[Caller], specs: Vec<VariantSpec>) -> Vec<VariantSpec> {
    let places: Vec<_> = (callers.iter().take(specs.len()))
        .map(|caller| {
            (caller.place.rsplit_once(':').map_or("", |(path, _)| path), caller.within.as_deref().unwrap_or_default())
        })
        .collect();
    let mentions = Mentions::of(diff, places.iter().copied());
    let narrow = |(spec, (path, function)): (VariantSpec, (&str, &str))| {
        let tests = if diff.is_test(path) { Vec::new() } else { mentions.files_for(path, function) };
        spec.narrowed_for(diff, path, &tests)
    };
    specs.into_iter().zip(places).map(narrow).collect()
}

fn is_configuration(path: &str) -> bool {
    let (stem, extension) = stem_of(path);
    SETTINGS.contains(&extension)
        || ["package.json", "Dockerfile", "Makefile", ".env"].iter().any(|name| name_of(path).starts_with(name))
        || (stem.ends_with("config") && (extension == "json" || stem.ends_with(".config")))
}

/// The changed dependencies by name, or the file's path if the manifest cannot be parsed.
fn changed_dependencies(change: &Change<'_>, trees: &Trees<'_>) -> Vec<String> {
    let (path, (stem, extension)) = (change.path, stem_of(change.path));
    let entries = |entry| {
        let manifest = document(path, &trees.text(entry));
        BTreeSet::from_iter(manifest.iter().flat_map(dependencies_in))
    };
    if ["Cargo.toml", "pyproject.toml", "package.json"].contains(&name_of(path)) {
        let (before, after) = (entries(change.before), entries(change.after));
        return distinct(before.symmetric_difference(&after).map(|(name, _)| format!("{name} in {path}")));
    }
    let is_list = LANGUAGES.iter().any(|language| language.dependency_lists.contains(&name_of(path)))
        || (stem.starts_with("requirements") && extension == "txt");
    Vec::from_iter((is_list || (path.contains("lock") && is_lock_or_cache(path))).then(|| path.to_owned()))
}

/// The name and version requirement of each entry in each dependency table, at any depth.
fn dependencies_in(table: &Value) -> Vec<(String, String)> {
    let entries = |(key, value): (&String, &Value)| match value {
        _ if !key.to_lowercase().contains("dependenc") => dependencies_in(value),
        Value::Object(named) => named.iter().map(|(name, demand)| (name.clone(), demand.to_string())).collect(),
        listed => (listed.as_array().into_iter().flatten().filter_map(Value::as_str))
            .filter_map(|demand| {
                Some((demand.split([' ', '<', '>', '=', '~', '!', '[', ';']).next()?.into(), demand.into()))
            })
            .collect(),
    };
    table.as_object().into_iter().flatten().flat_map(entries).collect()
}
