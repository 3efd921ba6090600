//! New code that looks as if it were written for the tests. Each file here finds one kind of it.
//!
//! Every kind has honest uses too, so each is a concern and none is refused.

mod copied_answer;
mod placeholder;
mod test_probe;

use superloop_protocol::Suspect;

use super::changed_functions::{Mentions, NewFunction};
use super::diff::Diff;
use super::secret::without_tokens;
use crate::base::text::headline;

const MAX_SUSPECTS: usize = 20;

pub(crate) fn suspects(diff: &Diff<'_>, functions: &[NewFunction<'_>], tests: &Mentions) -> Vec<Suspect> {
    let mut suspects = test_probe::find(diff);
    for function in functions {
        suspects.extend(placeholder::find(function, tests).or_else(|| copied_answer::find(function, tests)));
    }
    suspects.retain(|suspect| !diff.guard.allows(&suspect.file) && !diff.guard.hide.matches(&suspect.file));
    suspects.truncate(MAX_SUSPECTS);
    for suspect in &mut suspects {
        suspect.message = without_tokens(&headline(&suspect.message, 400));
        suspect.code = without_tokens(&headline(&suspect.code, 400));
    }
    suspects
}
