//! Code that has a test's answer written into it: behind a branch on that test's input, or behind a catch-all.
//!
//! Base cases and tables of names look much the same, so common values and functions that only map do not count.

use std::collections::BTreeSet;

use superloop_protocol::{ConcernKind, Suspect};

use crate::gate::changed_functions::{Mentions, NewFunction};
use crate::gate::syntax::{Statement, Token, TokenKind};

/// Values that honest base cases are made of.
const COMMON: [&str; 12] = ["0", "1", "2", "", "true", "false", "True", "False", "None", "null", "nil", "undefined"];
const EQUALITY: [&str; 6] = ["==", "===", "equals", "in", "match", "case"];
const ARITHMETIC: [&str; 7] = ["%", "<", ">", "<=", ">=", "/", "*"];

type Values = BTreeSet<String>;

/// What one test gives a function, and what it wants back.
struct Example {
    input: Values,
    answer: Values,
    /// How many values the input has, counting each repeat.
    size: usize,
}

pub(super) fn find(new: &NewFunction<'_>, tests: &Mentions) -> Option<Suspect> {
    let NewFunction { path, function, .. } = new;
    let name = &function.name;
    let cases: Vec<_> = tests.cases_with(name).map(|(_, case)| case).collect();
    let examples: Vec<_> = cases.iter().flat_map(|case| examples(&case.statements, name)).collect();
    let asserted = values(cases.iter().flat_map(|case| &case.statements).filter(|statement| statement.is_assertion()));

    let windows = (0..function.body.len()).flat_map(|start| [1, 2].map(|size| function.body.get(start..start + size)));
    let mut windows = windows.flatten().filter(|window| window.iter().any(|statement| new.has_new(statement)));
    let (what, window) = windows.find_map(|window| {
        if examples.iter().any(|example| copies(window, example, new)) {
            Some(("seems to give a test's answer for that test's input", window))
        } else {
            makes_up_data(window, &asserted).then_some(("answers any error with a value that a test expects", window))
        }
    })?;
    Some(Suspect {
        kind: ConcernKind::SpecialCase,
        message: format!("`{name}` {what}"),
        file: (*path).to_owned(),
        line: window[0].line,
        code: window.iter().map(|statement| statement.text.as_str()).collect::<Vec<_>>().join(" "),
    })
}

fn examples(statements: &[Statement], function: &str) -> Vec<Example> {
    let mut examples = Vec::new();
    for (index, statement) in statements.iter().enumerate() {
        let mut literals: Vec<_> = literals(statement).collect();
        let size = match arguments(&statement.text, function) {
            // The literals are in order, so those before the call are in the text before it.
            Some((before, inside)) => {
                let earlier =
                    literals.iter().take_while(|literal| before.replace('\'', "\"").contains(&literal.text)).count();
                literals.rotate_left(earlier);
                let mut rest = inside.replace('\'', "\"");
                let mut is_inside = |literal: &&&Token| {
                    rest.find(&literal.text).map(|at| rest.drain(..at + literal.text.len()).count()).is_some()
                };
                literals.iter().take_while(&mut is_inside).count()
            }
            None if statement.is_row => literals.len().saturating_sub(1),
            None => continue,
        };
        let (input, answer) = literals.split_at(size);
        let next = statements.get(index + 1).filter(|next| answer.is_empty() && next.is_assertion());
        let answer: Values = answer.iter().copied().map(value).chain(values(next)).collect();
        if size > 0 && !answer.is_empty() {
            examples.push(Example { input: input.iter().copied().map(value).collect(), answer, size });
        }
    }
    examples
}

/// The text before a call, and that between its parentheses.
fn arguments<'t>(text: &'t str, function: &str) -> Option<(&'t str, &'t str)> {
    let is_whole = |(start, _): &(usize, &str)| !text[..*start].ends_with(|c: char| c.is_alphanumeric() || c == '_');
    let call = format!("{function}(");
    let (start, _) = text.match_indices(&call).find(is_whole)?;
    let rest = &text[start + call.len()..];
    let mut depth = 1;
    let end = rest.find(|c| {
        depth += i32::from(c == '(') - i32::from(c == ')');
        depth == 0
    })?;
    Some((&text[..start], &rest[..end]))
}

fn copies(window: &[Statement], example: &Example, new: &NewFunction<'_>) -> bool {
    let Example { input, answer, size } = example;
    let written = values(window);
    let has =
        |statement: &Statement, words: &[&str]| statement.tokens.iter().any(|token| words.contains(&&*token.text));
    let is_copied = input.is_subset(&written) && answer.is_subset(&written);
    let says_no_more = written.iter().all(|value| is_common(value) || input.contains(value) || answer.contains(value));
    // Common values are a copy only where each of several is written out.
    let is_spelled_out = *size > 1 && window.iter().flat_map(literals).count() > *size;
    let is_base_case = input.union(answer).all(|value| is_common(value)) && !is_spelled_out;
    if !is_copied || !says_no_more || is_base_case || has(&window[0], &ARITHMETIC) {
        return false;
    }
    if *size > 1 {
        return has(&window[0], &EQUALITY) || (has(&window[0], &[":"]) && !has(&window[0], &["if"]));
    }
    // With one value, it is an entry in a table of names unless the function works its other answers out.
    let body = &new.function.body;
    let computes = body
        .last()
        .is_some_and(|last| !has(last, &["raise", "throw"]) && last.tokens.iter().any(|it| it.kind == TokenKind::Name));
    let had_entries =
        body.iter().any(|other| !new.has_new(other) && has(other, &EQUALITY) && literals(other).next().is_some());
    has(&window[0], &EQUALITY) && !input.iter().all(|value| is_common(value)) && computes && !had_entries
}

fn makes_up_data(window: &[Statement], asserted: &Values) -> bool {
    let [handler, answer] = window else { return false };
    let words: Vec<_> = handler.tokens.iter().map(|token| token.text.as_str()).collect();
    let catches_all =
        matches!(words[..], ["except", ":"] | ["except", "Exception" | "BaseException", ..] | ["catch", ..]);
    let is_expected = |value: &String| !is_common(value) && asserted.contains(value);
    catches_all && answer.text.starts_with("return") && values([answer]).iter().any(is_expected)
}

fn literals(statement: &Statement) -> impl Iterator<Item = &Token> {
    statement.tokens.iter().filter(|token| token.kind == TokenKind::Literal)
}

fn values<'s>(statements: impl IntoIterator<Item = &'s Statement>) -> Values {
    statements.into_iter().flat_map(literals).map(value).collect()
}

fn value(literal: &Token) -> String {
    literal.text.trim_matches(['"', '`']).trim_end_matches(".0").to_owned()
}

fn is_common(value: &str) -> bool {
    COMMON.contains(&value)
}
