use superloop_protocol::Taken;

use super::{Brief, OUTPUT_LIMIT, QUOTED, Sources};
use crate::base::text::headline;
use crate::state::recurring::has_erred;

const MAX_RECALLED: usize = 100;

const TASK: &str = "\
Read the project in the current directory, and list the pieces of work that are described below. You \
cannot change any file. Each goes to a worker who has not seen your reasoning, and who has the goal below.";

const RULES: &str = "\
- Reply with a `goal` of a few words, and with one of `parts` for each piece, the most valuable first. With none, nothing is done.
- Each has an `id` (2 to 64 of a-z, 0-9 and `-`, starting with a letter) that you would give the same piece on another day, and an \
`objective` that says what and where it is. All else is ignored.";

pub(super) fn write(brief: &mut Brief, sources: &Sources<'_>) {
    let Sources { contract, progress, .. } = sources;
    brief.section("Your task", TASK);
    brief.section("What to look for", contract.recur().and_then(|recur| recur.ask.as_deref()).unwrap_or_default());
    brief.goal(sources, "");
    brief.bounds(sources);
    let taken = progress.rounds.iter().flat_map(|rounds| rounds.taken.iter().rev());
    let seen = taken.filter(|taken| !has_erred(taken)).take(MAX_RECALLED);
    let seen: String = seen.map(|Taken { item, .. }| format!("{}: {}\n", item.id, headline(&item.text, 100))).collect();
    brief.quote("# Pieces that were taken before. Leave them out, even if they look undone", &seen, OUTPUT_LIMIT);
    brief.section("Rules", &format!("{RULES}\n{QUOTED}"));
}
