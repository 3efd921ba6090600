//! Which changed functions the tests pin, for a terminal.

use superloop_runner::Pinning;

/// More would push the verdict off the screen. The JSON has them all.
const MAX_GAPS: usize = 10;

pub(super) fn text(pinning: &Pinning) -> Vec<String> {
    let gaps = pinning.gaps().into_iter().take(MAX_GAPS).map(|gap| format!("  {gap}"));
    [pinning.summary.clone()].into_iter().chain(gaps).collect()
}
