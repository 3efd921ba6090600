//! What an evaluator's or a human's answer settles about a run's concerns.

use superloop_protocol::{Acceptance, Concern, ConcernRuling, Turn};

use crate::base::text::headline;

/// The concerns that an evaluator is asked to rule on.
pub(crate) fn for_evaluator(concerns: &[Concern]) -> impl Iterator<Item = &Concern> {
    concerns.iter().filter(|concern| concern.is_open() && !concern.needs_human)
}

/// What a passing review accepts, by id. A ruling on any concern that was not put to it counts for nothing.
pub(crate) fn accepted_in(review: &Turn, concerns: &[Concern]) -> Vec<(String, Acceptance)> {
    let rulings = review.review().map_or(&[][..], |reply| &reply.rulings);
    let by = format!("the evaluator {}", headline(&review.seat.agent, 80));
    accepted_by(&by, rulings, for_evaluator(concerns))
}

pub(crate) fn accepted_by<'a>(
    by: &str,
    rulings: &[ConcernRuling],
    concerns: impl Iterator<Item = &'a Concern>,
) -> Vec<(String, Acceptance)> {
    let acceptance = |concern: &Concern| {
        let ruling = rulings.iter().find(|ruling| ruling.id == concern.id && ruling.accept)?;
        Some((concern.id.clone(), Acceptance::new(by, ruling.reason.as_ref().map(|reason| headline(reason, 600)))))
    };
    concerns.filter_map(acceptance).collect()
}

/// A sentence for the worker about each concern that was rejected.
pub(crate) fn rejections(rulings: &[ConcernRuling], concerns: &[Concern]) -> Vec<String> {
    let rejection = |ruling: &ConcernRuling| {
        let concern = concerns.iter().find(|concern| concern.id == ruling.id);
        let what =
            concern.map_or(format!("the concern {}", headline(&ruling.id, 40)), |it| format!("that {}", it.message));
        format!("Rejected {what}: {}", ruling.reason.as_deref().unwrap_or("no reason was given"))
    };
    rulings.iter().filter(|ruling| !ruling.accept).map(rejection).collect()
}
