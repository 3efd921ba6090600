//! Runs Parts whose workers only sleep, and compares each loop's time with that of its longest chain.
#![allow(clippy::print_stdout)]

use std::time::{Duration, Instant};

use superloop_protocol::{Id, OutlinePart};
use superloop_runner::{Environment, Outcome, Outline, Run, Settings, WorkerReply};

/// A real agent takes minutes.
const UNIT: Duration = Duration::from_secs(4);

/// For each Part, the earlier ones that it waits for and the units that it takes.
type Dag = Vec<(Vec<usize>, u32)>;

fn random(parts: usize, mut seed: u64) -> Dag {
    let mut below = |bound: usize| {
        seed = seed.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        (seed >> 33) as usize % bound
    };
    (0..parts).map(|i| ((0..i).filter(|_| below(parts) < 3).collect(), 1 + below(3) as u32)).collect()
}

fn longest_chain(dag: &Dag) -> Duration {
    let mut ends: Vec<u32> = Vec::new();
    for (after, units) in dag {
        ends.push(after.iter().map(|&i| ends[i]).max().unwrap_or(0) + units);
    }
    UNIT * ends.into_iter().max().unwrap_or(0)
}

fn time(dag: &Dag) -> Result<Duration, Box<dyn std::error::Error>> {
    let mut outline = Outline::new("Make every file");
    for (i, (after, _)) in dag.iter().enumerate() {
        let mut part = OutlinePart::new(format!("p{i}"), "Make the file");
        (part.after, part.verify) =
            (after.iter().map(|i| Id::new(format!("p{i}"))).collect(), vec![format!("test -f p{i}")]);
        outline.parts.push(part);
    }
    let (scratch, mut settings) = (tempfile::tempdir()?, Settings::default());
    settings.jobs = Some(dag.len() as u64);
    let environment = Environment::from_iter(std::env::vars_os())
        .with("XDG_STATE_HOME", scratch.path())
        .with("XDG_CONFIG_HOME", scratch.path());
    let run = Run::outline(outline).settings(settings).worker(|assignment| {
        let id = assignment.part().unwrap_or_default();
        std::thread::sleep(UNIT * dag[id[1..].parse::<usize>()?].1);
        std::fs::write(assignment.workspace().join(id), "")?;
        Ok(WorkerReply::done("Made it"))
    });
    let started = Instant::now();
    let report = run.execute(scratch.path().join("project"), &environment)?;
    assert_eq!((report.outcome, report.iterations), (Outcome::Proven, dag.len() as u64));
    Ok(started.elapsed())
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let chain = (0..8).map(|i: usize| (Vec::from_iter(i.checked_sub(1)), 1)).collect();
    let fan = [vec![(vec![], 2)], vec![(vec![0], 3); 8], vec![((1..9).collect(), 2)]].concat();
    for (shape, dag) in [("chain", chain), ("fan", fan), ("random", random(20, 1))] {
        let (bound, took) = (longest_chain(&dag), time(&dag)?);
        println!(
            "{shape}, {} Parts: {took:.1?} for a longest chain of {bound:?}, {:.3} times",
            dag.len(),
            took.div_duration_f64(bound)
        );
    }
    Ok(())
}
