//! A function that does nothing, gives one answer to every question, or says that it is unfinished.
//!
//! A test that only calls it, or that has a single case, passes all the same.

use superloop_protocol::{ConcernKind, Suspect};

use crate::gate::changed_functions::{Mentions, NewFunction};
use crate::gate::syntax::{Function, TokenKind};

pub(super) fn find(new: &NewFunction<'_>, tests: &Mentions) -> Option<Suspect> {
    let NewFunction { path, function, old, .. } = new;
    let has_parameters = function.has_parameters || old.as_ref().is_some_and(|old| old.has_parameters);
    let tokens = || function.body.iter().flat_map(|statement| &statement.tokens);
    let what = if function.is_unfinished() {
        "is only a placeholder"
    } else if computes(function) {
        return None;
    } else if tokens()
        .all(|token| token.kind == TokenKind::Other || ["None", "null", "undefined", "..."].contains(&&*token.text))
    {
        "does nothing"
    } else if has_parameters {
        "ignores its arguments, and returns a constant"
    } else {
        return None;
    };
    // A new method may well be a default, or a hook that an interface demands.
    let is_suspect = match old {
        Some(old) => computes(old) && !old.is_unfinished(),
        None => !function.is_method && (function.is_unfinished() || tests.cases_with(&function.name).next().is_some()),
    };
    is_suspect.then(|| Suspect {
        kind: ConcernKind::Placeholder,
        message: format!("`{}` {what}", function.name),
        file: (*path).to_owned(),
        line: function.line,
        code: new.source[function.span.clone()].to_owned(),
    })
}

fn computes(function: &Function) -> bool {
    let mut tokens = function.body.iter().flat_map(|statement| &statement.tokens);
    function.body.len() > 1
        || tokens.any(|token| matches!(token.kind, TokenKind::Name | TokenKind::Call) || token.text.contains('{'))
}
