//! Which changed functions the tests pin, for a terminal and for a pull request.

use superloop_runner::Pinning;

use super::literal;

/// More would push the verdict off the screen. The JSON has them all.
const MAX_GAPS: usize = 10;

pub(super) fn text(pinning: &Pinning) -> Vec<String> {
    let gaps = pinning.gaps().into_iter().take(MAX_GAPS).map(|gap| format!("  {gap}"));
    [pinning.summary.clone()].into_iter().chain(gaps).collect()
}

pub(super) fn markdown(pinning: &Pinning) -> Vec<String> {
    let gaps = pinning.gaps().into_iter().map(|gap| format!("- {}", literal(&gap)));
    [format!("\n### Pinned by tests\n\n{}.\n", literal(&pinning.summary))].into_iter().chain(gaps).collect()
}
