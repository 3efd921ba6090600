//! Core through its public API, with no disk, process or clock.

mod concerns;
mod cron;
mod experiments;
mod fragile;
mod gate;
mod gate_steps;
mod impact;
mod inspection;
mod managed;
mod merge;
mod plain;
mod rules;
mod secrets;
mod shell;
mod skills;
mod studies;
mod suspects;
mod task_lists;
mod team;
mod test_changes;
mod test_reports;
mod toy;

use proptest::test_runner::{Config, RngSeed};
use superloop_core::{Contract, Terms, expand};
use superloop_protocol::{Id, Name, Outline, OutlinePart};

const GENERATION: &str = "00000000-0000-4000-8000-000000000000";

/// `PROPTEST_CASES` asks for more.
fn seeded() -> Config {
    Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

/// A managed contract whose Part `i` waits for the earlier Parts that the bits of `masks[i]` name.
/// They are listed last first, so that plan order is not dependency order.
fn dag(masks: &[u8]) -> Contract {
    let part = |(i, mask): (usize, &u8)| {
        let mut part = OutlinePart::new(format!("p{i}"), "Do the work");
        part.after = (0..i).filter(|j| mask >> j & 1 == 1).map(|j| Id::new(format!("p{j}"))).collect();
        part.verify.push(format!("check p{i}"));
        part
    };
    let mut outline = Outline::new("Reach the goal");
    outline.verify.push("check goal".into());
    outline.parts = masks.iter().enumerate().rev().map(part).collect();
    expand(&outline, &Terms::new(Name::new("job"))).unwrap()
}
