//! What the form of a check's script says about how to read its result.

use superloop_protocol::{CheckKind, Id};

use super::shell::{Command, Operator, Script, words};

const RECIPE_PREFIX: &str = "recipe:";

/// The name of the recipe that a check runs, or `None` for a shell command.
pub fn recipe_in(check: &str) -> Option<Id> {
    check.trim().strip_prefix(RECIPE_PREFIX).map(|name| Id::new(name.trim()))
}

/// Whether the check could notice that a function is called wrongly. A linter only sees that a name is unknown.
pub(crate) fn tries_code(script: &str, kind: Option<CheckKind>) -> bool {
    recipe_in(script).is_none() && kind != Some(CheckKind::Style)
}

/// Whether every step runs a command and then the same with other options, as `pytest || pytest --last-failed` does.
pub(crate) fn retries(script: &str) -> bool {
    let operands = |commands: &[&Command]| -> Vec<String> {
        commands.iter().flat_map(|command| &command.words).filter(|word| !word.starts_with('-')).cloned().collect()
    };
    every_step(script, |step| split_at_or(step).is_some_and(|(first, second)| operands(first) == operands(second)))
}

/// Whether it prints a report only after a failure, as `pytest > log || cat log` does.
pub(crate) fn speaks_only_of_failure(script: &str) -> bool {
    every_step(script, |step| split_at_or(step).is_some_and(|(first, _)| first.iter().any(|it| it.is_redirected)))
}

/// Whether the script expects the tests to fail, as `! pytest` and `pytest | grep "1 failed"` do.
pub(crate) fn expects_failure(script: &str) -> bool {
    every_step(script, |step| match step {
        [first, .., last] if last.operator == Operator::Pipe && last.program() == Some("grep") => {
            !first.is_negated && greps_for_failure(last)
        }
        _ => step[0].is_negated && step.iter().all(|command| command.program() != Some("grep")),
    })
}

fn greps_for_failure(grep: &Command) -> bool {
    let is_inverted = grep.words.iter().any(|word| word.starts_with('-') && word.contains('v'));
    let arguments = grep.words.concat().to_lowercase();
    !is_inverted && arguments.contains("fail") && !arguments.contains('|')
}

/// False for a script that cannot be parsed, since each of these exceptions makes the gate more lenient.
fn every_step(script: &str, holds: impl Fn(&[&Command]) -> bool) -> bool {
    Script::parse(script)
        .is_some_and(|script| !script.has_control_flow && script.steps().iter().all(|step| holds(step)))
}

fn split_at_or<'a>(step: &'a [&'a Command]) -> Option<(&'a [&'a Command], &'a [&'a Command])> {
    Some(step.split_at(step.iter().position(|command| command.operator == Operator::Or)?))
}

fn is_one_command(script: &str) -> bool {
    Script::parse(script).is_some_and(|script| !script.has_control_flow && script.steps().concat().len() == 1)
}

/// Whether it is one command, which is given this file by its path or, if it runs tests, by its module.
pub(crate) fn runs_file(script: &str, path: &str, kind: Option<CheckKind>) -> bool {
    let is_path =
        |word: &str| word.contains('.') && format!("/{path}").ends_with(&format!("/{}", word.trim_start_matches("./")));
    let is_indirect = words(script).any(|word| ["make", "just", "npm", "pnpm", "yarn", "bun"].contains(&word));
    let is_module = kind == Some(CheckKind::OneRunner) && !is_indirect && names_file(script, path);
    is_one_command(script) && (words(script).any(is_path) || is_module)
}

/// Whether one of its arguments may mean this file, or a directory that holds it.
pub(crate) fn may_include(script: &str, path: &str) -> bool {
    let is_directory = |word: &str| {
        let word = word.trim_start_matches("./").trim_end_matches('/');
        word == "." || word.contains('*') || format!("/{path}").contains(&format!("/{word}/"))
    };
    names_file(script, path) || words(script).skip(1).any(|word| word != "test" && is_directory(word))
}

/// Whether one of its arguments names this file: by its path, its module or its stem.
pub(crate) fn names_file(script: &str, path: &str) -> bool {
    let name = path.rsplit('/').next().unwrap_or(path);
    let stem = name.split('.').next().unwrap_or(name);
    words(script).skip(1).any(|word| {
        word.ends_with(name) || (!["test", "tests"].contains(&stem) && word.split('.').any(|part| part == stem))
    })
}
