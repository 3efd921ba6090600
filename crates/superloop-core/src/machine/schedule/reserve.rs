//! Shares what is left of the caps between turns that run at the same time.

use superloop_protocol::{Progress, Reserve};

/// Returns a budget share for each of the `wanting` turns that may start now. A share covers the costliest turn so far,
/// so until a turn has ended only one runs. A turn that would run alone gets all that is left.
pub(super) fn shares(progress: &Progress, wanting: usize) -> impl Iterator<Item = Reserve> + use<> {
    let Progress { limits, spent, open, .. } = progress;
    let held: Vec<_> = open.iter().filter_map(|run| run.reserve).collect();
    let usd = limits.max_usd.map(|limit| limit - spent.usd - held.iter().filter_map(|share| share.usd).sum::<f64>());
    let tokens = held.iter().filter_map(|share| share.tokens).chain([spent.tokens]);
    let tokens = limits.max_tokens.map(|limit| tokens.fold(limit, u64::saturating_sub));

    let covered = |free: f64, dearest: f64| match spent.answered_turns {
        0 => 0,
        // Sums of cents are not exact.
        _ => ((free + 1e-9) / dearest.max(1e-6)) as usize,
    };
    let by_money = usd.map(|free| covered(free, spent.dearest.usd.unwrap_or(0.0)));
    let by_tokens = tokens.map(|free| covered(free as f64, spent.dearest.tokens.unwrap_or(0) as f64));
    let turns = by_money.into_iter().chain(by_tokens).fold(wanting, usize::min).max(held.is_empty().into());
    let mut share = Reserve::default();
    share.usd = usd.map(|free| free / turns.max(1) as f64);
    share.tokens = tokens.map(|free| free / turns.max(1) as u64);
    std::iter::repeat_n(share, turns)
}
