//! Drives a whole loop on core alone, with no process, disk or clock: `cargo run --example in_memory`.
//!
//! The project is a number, and the check wants it to reach a protected target. The worker first lowers the target,
//! which the gate refuses, and then does the work.
#![allow(clippy::print_stdout)]

use std::error::Error;

use superloop_core::{
    CheckEffects, Command, Journal, MemoryStore, MemoryTrees, Outcome, Step, Store, Task, Terms, expand, run_file,
};
use superloop_protocol::{
    Artifact, Capture, Digest, Exit, Handover, Invalid, Invocation, Name, Observation, Origin, Outline, Role, RunId,
    Seat, Snapshot, Timestamp, Turn,
};

fn main() -> Result<(), Box<dyn Error>> {
    let mut outline = Outline::new("Count to two");
    outline.verify.push("number == target".into());
    outline.safeguards.protect.push("target".into());
    let contract = expand(&outline, &Terms::new(Name::new("count"))).map_err(|problems| Invalid::new("", problems))?;

    let trees = MemoryTrees::default();
    let snapshot = |number: &str, target: &str| {
        let tree = trees.add([("number", number), ("target", target)]);
        Snapshot { commit: tree.clone(), tree }
    };
    let mut files = snapshot("0", "2");
    let mut attempts = [snapshot("0", "0"), snapshot("2", "2")].into_iter();

    let store = MemoryStore::default();
    let keep = |run: &RunId, name: &str, text: &str| {
        let path = run_file(run, name);
        store.write(&path, text.as_bytes()).map(|()| (path, Digest::of_bytes(text.as_bytes())))
    };
    let clock = || Timestamp::from_millis(0);
    let generation = "00000000-0000-4000-8000-000000000000";
    let mut journal =
        Journal::create(store.clone(), clock, contract, generation, Origin::new(files.clone(), "", false))?;

    journal.submit(Command::Invoke(Invocation::new(vec![Seat::new(Role::Worker, "a counter")])))?;
    while journal.report(false).cause.is_none() {
        let command = match journal.plan().step {
            Step::Start(subject) => Command::Start(subject),
            Step::Do(run, Task::Play(launch)) => {
                let started = Observation::TurnStarted { seat: launch.seat.clone(), tree: files.tree };
                journal.submit(Command::Observe(run.clone(), started))?;
                files = attempts.next().ok_or("the worker is out of ideas")?;
                Command::Observe(run, Observation::TurnEnded(Box::new(Turn::new(launch.seat, Exit::SUCCESS))))
            }
            Step::Do(run, Task::Capture(part)) => {
                let (reference, sha256) = keep(&run, "patch", files.tree.as_str())?;
                let patch = Artifact { id: format!("{part}-patch"), reference, sha256 };
                Command::Observe(run, Observation::Captured(Capture::new(files.clone(), vec![patch])))
            }
            Step::Do(run, Task::Inspect) => {
                let inspection = journal.gate(&run).ok_or("the run is not open")?.inspect(&trees)?.clone();
                inspection.violations.iter().for_each(|violation| println!("refused: {violation}"));
                Command::Observe(run, Observation::Inspected(inspection))
            }
            Step::Do(run, Task::Check(check, _)) => {
                let checked = trees.files(check.files())?;
                let exit = Exit::Code((checked["number"] != checked["target"]).into());
                let (log, sha256) = keep(&run, &format!("{}.log", check.files()), &format!("{checked:?}"))?;
                let mut gate = journal.gate(&run).ok_or("the run is not open")?;
                let result = gate.record(&check, check.result(exit, log, sha256), &CheckEffects::default(), &trees)?;
                Command::Observe(run, Observation::CheckEnded(Box::new(result)))
            }
            Step::Record(run) => {
                journal.record(&run)?;
                continue;
            }
            Step::HandOver => Command::HandOver(Handover { branch: None, signer: None }),
            Step::Stop(stop) => Command::Stop(stop),
            unknown => return Err(format!("cannot take the step {unknown:?}").into()),
        };
        journal.submit(command)?;
    }

    // The store alone is enough to replay the loop.
    let report = Journal::open(store, clock)?.report(false);
    println!("{} after {} attempts", report.outcome, report.iterations);
    assert_eq!((report.outcome, report.iterations), (Outcome::Proven, 2));
    Ok(())
}

#[test]
fn runs() {
    main().unwrap();
}
