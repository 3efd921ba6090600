//! What the form of a check's script says of how to read its output. It is no shell parser.

use superloop_protocol::{CheckKind, Id};

pub fn words(script: &str) -> impl Iterator<Item = &str> {
    script
        .split(|c: char| c.is_whitespace() || ";&|()<>'\"`=@".contains(c))
        .map(|word| word.split("::").next().unwrap_or(word))
        .filter(|word| !word.is_empty())
}

/// Its commands and pipelines, other than changes of directory.
fn steps(script: &str) -> impl Iterator<Item = &str> {
    let steps = script.split([';', '\n']).flat_map(|line| line.split("&&")).map(str::trim);
    steps.filter(|step| words(step).next().is_some_and(|program| program != "cd"))
}

/// Whether it could tell that a function is called wrongly. A linter only sees that a name is unknown.
pub(crate) fn tries_code(script: &str, kind: Option<CheckKind>) -> bool {
    recipe_in(script).is_none() && kind != Some(CheckKind::Style)
}

/// As in `pytest || pytest --last-failed`: it runs one command, and then the same with other options.
pub(crate) fn retries(script: &str) -> bool {
    let command = |text| Vec::from_iter(words(text).filter(|word| !word.starts_with('-')));
    let is_retry = |(first, second)| command(first) == command(second);
    steps(script).all(|step| step.split_once("||").is_some_and(is_retry))
}

/// As in `pytest > log || cat log`.
pub(crate) fn speaks_only_of_failure(script: &str) -> bool {
    let hides_output = |command: &str| command.replace("2>", "").contains('>');
    steps(script).all(|step| step.split_once("||").is_some_and(|(first, _)| hides_output(first)))
}

/// As in `! pytest` or `pytest | grep "1 failed"`.
pub(crate) fn expects_failure(script: &str) -> bool {
    let wants_failure = |pattern: &str| {
        let is_inverted = words(pattern).any(|word| word.starts_with('-') && word.contains('v'));
        pattern.to_lowercase().contains("fail") && !pattern.contains('|') && !is_inverted
    };
    steps(script).all(|step| match step.split_once("| grep") {
        Some((_, pattern)) => !step.starts_with("! ") && wants_failure(pattern),
        None => step.starts_with("! "),
    })
}

/// Whether it is one command, which is given this file by its path or, if it runs tests, by its module.
pub(crate) fn runs_file(script: &str, path: &str, kind: Option<CheckKind>) -> bool {
    let is_path =
        |word: &str| word.contains('.') && format!("/{path}").ends_with(&format!("/{}", word.trim_start_matches("./")));
    let is_indirect = words(script).any(|word| ["make", "just", "npm", "pnpm", "yarn", "bun"].contains(&word));
    let is_module = kind == Some(CheckKind::OneRunner) && !is_indirect && names_file(script, path);
    steps(script).count() == 1 && !script.contains('|') && (words(script).any(is_path) || is_module)
}

/// Whether one of its arguments may mean this file, or a directory that holds it.
pub(crate) fn may_include(script: &str, path: &str) -> bool {
    let is_directory = |word: &str| {
        let word = word.trim_start_matches("./").trim_end_matches('/');
        word == "." || word.contains('*') || format!("/{path}").contains(&format!("/{word}/"))
    };
    names_file(script, path) || words(script).skip(1).any(|word| word != "test" && is_directory(word))
}

/// By its path, its module or its stem.
pub(crate) fn names_file(script: &str, path: &str) -> bool {
    let name = path.rsplit('/').next().unwrap_or(path);
    let stem = name.split('.').next().unwrap_or(name);
    words(script).skip(1).any(|word| {
        word.ends_with(name) || (!["test", "tests"].contains(&stem) && word.split('.').any(|part| part == stem))
    })
}

const PREFIX: &str = "recipe:";

/// The name of the recipe that a check runs, if it is no shell command.
pub fn recipe_in(check: &str) -> Option<Id> {
    check.trim().strip_prefix(PREFIX).map(|name| Id::new(name.trim()))
}
