//! Compares two sets of instructions on the same cases. The case is the unit, however often it was answered.

use serde::Serialize;

use super::Design;

const MAX_POINTS: i32 = 100;

/// A challenger's gain over the original, in points out of 100.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Comparison {
    /// The number of cases on which both were evaluated.
    pub cases: usize,
    pub gain: f64,
    /// The chance of at least such a gain between equals.
    pub p: f64,
    /// The largest `p` that counts.
    pub alpha: f64,
    /// The gains that cannot be ruled out, at `alpha` on either side.
    pub interval: [i32; 2],
    /// The number of cases that would settle the comparison, if they differed as these do.
    pub cases_needed: usize,
}

impl Comparison {
    pub fn of(differences: &[i32], design: &Design) -> Self {
        let (cases, alpha) = (differences.len(), design.alpha());
        let mean = |of: fn(f64) -> f64| differences.iter().map(|&d| of(d.into())).sum::<f64>() / cases.max(1) as f64;
        let (gain, reversed) = (mean(|d| d), Vec::from_iter(differences.iter().map(|d| -d)));
        // Hoeffding's bound on the test, for the gain that was seen or else the least that matters.
        let needed = -2.0 * alpha.ln() * mean(|d| d * d) / gain.max(design.margin).max(1.0).powi(2);
        let least_gain = if design.is_pass_or_fail { least_net_wins } else { least_shift };
        Self {
            cases,
            gain,
            p: chance(differences.iter().copied()),
            alpha,
            interval: [least_gain(differences, alpha), -least_gain(&reversed, alpha)],
            cases_needed: (needed.ceil() as usize).max(design.fewest_cases()).max(cases + 1),
        }
    }
}

/// The exact one-sided sign-flip test: between equals each difference could as well have had the other sign, so this
/// is the share of all ways to sign them in which the losses add up to no more than they did.
fn chance(differences: impl Iterator<Item = i32> + Clone) -> f64 {
    let losses: i32 = differences.clone().map(|d| (-d).max(0)).sum();
    let mut shares = vec![0.0; losses as usize + 1];
    shares[0] = 1.0;
    for size in differences.map(|d| d.unsigned_abs() as usize) {
        for total in (0..shares.len()).rev() {
            shares[total] = (shares[total] + total.checked_sub(size).map_or(0.0, |rest| shares[rest])) / 2.0;
        }
    }
    shares.iter().sum()
}

/// The greatest whole gain that the test shows the differences to exceed.
fn least_shift(differences: &[i32], alpha: f64) -> i32 {
    let gains = Vec::from_iter(-MAX_POINTS..=MAX_POINTS);
    gains[gains.partition_point(|gain| chance(differences.iter().map(|d| d - gain)) <= alpha).saturating_sub(1)]
}

/// The same for all-or-nothing scores, where a few ties say little of the cases that were not tried: the least share
/// that may be won, less the most that may be lost.
fn least_net_wins(differences: &[i32], alpha: f64) -> i32 {
    let cases = differences.len().max(1) as f64;
    let share = |sign: i32| differences.iter().map(|d| f64::from((sign * d).max(0))).sum::<f64>() / cases / 100.0;
    // Chernoff's bound, which holds for means of repeats too.
    let most = |seen: f64| {
        let term = |seen: f64, real: f64| if seen > 0.0 { seen * (seen / real).ln() } else { 0.0 };
        let is_ruled_out =
            |real: f64| real > seen && cases * (term(seen, real) + term(1.0 - seen, 1.0 - real)) >= -alpha.ln();
        (0..MAX_POINTS).find(|points| is_ruled_out(f64::from(*points) / 100.0)).unwrap_or(MAX_POINTS)
    };
    let least = MAX_POINTS - most(1.0 - share(1)) - most(share(-1));
    if chance(differences.iter().copied()) <= alpha { least.max(0) } else { least }
}
