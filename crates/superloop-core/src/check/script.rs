//! What the form of a check's script says of how to read its output. It is no shell parser.

const STYLISTS: [&str; 8] = ["black", "eslint", "flake8", "fmt", "lint", "prettier", "pylint", "ruff"];
const TYPE_CHECKERS: [&str; 6] = ["clippy", "mypy", "pyright", "tsc", "typecheck", "vet"];

pub(crate) fn words(script: &str) -> impl Iterator<Item = &str> {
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

/// Whether it judges how files are written, so that the old tests might rightly fail it.
pub(super) fn only_lints(script: &str) -> bool {
    steps(script).all(|step| runs(step, &STYLISTS) || runs(step, &TYPE_CHECKERS))
}

/// Whether it could tell that a function is called wrongly. A linter only sees that a name is unknown.
pub(crate) fn tries_code(script: &str) -> bool {
    crate::recipe::recipe_in(script).is_none() && !steps(script).all(|step| runs(step, &STYLISTS))
}

fn runs(step: &str, tools: &[&str]) -> bool {
    let program = words(step).next().and_then(|path| path.rsplit('/').next());
    program.into_iter().chain(words(step)).any(|word| tools.contains(&word))
}

/// As in `pytest || pytest --last-failed`.
pub(super) fn retries(script: &str) -> bool {
    steps(script)
        .any(|step| step.split_once("||").is_some_and(|(first, second)| words(first).next() == words(second).next()))
}

/// As in `pytest > log || cat log`.
pub(super) fn speaks_only_of_failure(script: &str) -> bool {
    steps(script).any(|step| step.split_once("||").is_some_and(|(first, _)| first.contains('>')))
}

/// As in `! pytest` or `pytest | grep "1 failed"`.
pub(super) fn expects_failure(script: &str) -> bool {
    steps(script).all(|step| step.starts_with("! ") || step.contains("| grep"))
}

/// By its path, its module or its stem.
pub(crate) fn names_file(script: &str, path: &str) -> bool {
    let name = path.rsplit('/').next().unwrap_or(path);
    let stem = name.split('.').next().unwrap_or(name);
    words(script).skip(1).any(|word| {
        word.ends_with(name) || (!["test", "tests"].contains(&stem) && word.split('.').any(|part| part == stem))
    })
}
