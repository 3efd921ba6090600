//! Drives core alone, with no process, disk or clock: `cargo run --example in_memory`.
//!
//! The "project" is a number, the worker adds one to it, and the check wants at least two.
#![allow(clippy::print_stdout)]

use std::error::Error;

use superloop_core::{Command, Journal, MemoryStore, Outcome, Step, Store, Task, Terms, expand, run_file};
use superloop_protocol::*;

fn snapshot(number: u32) -> Snapshot {
    let id = ObjectId::new(format!("{number:040}"));
    Snapshot { commit: id.clone(), tree: id }
}

fn main() -> Result<(), Box<dyn Error>> {
    let mut outline = Outline::new("Count to two");
    outline.verify.push("number >= 2".into());
    let contract = expand(&outline, &Terms::new(Name::new("count"))).map_err(|problems| Invalid::new("", problems))?;

    let (store, mut number) = (MemoryStore::default(), 0);
    let (clock, generation) = (|| Timestamp::from_millis(0), "00000000-0000-4000-8000-000000000000");
    let mut journal = Journal::create(store.clone(), clock, contract, generation, Origin::new(snapshot(0), "", false))?;
    let keep = |run: &RunId, name: &str, text: &str| {
        let path = run_file(run, name);
        store.write(&path, text.as_bytes()).map(|()| (path, Digest::of_bytes(text.as_bytes())))
    };

    journal.submit(Command::Invoke(Invocation::new(vec![Seat::new(Role::Worker, "an adder")])))?;
    while journal.report(false).cause.is_none() {
        let step = journal.plan().step;
        println!("{step:?}");
        let command = match step {
            Step::Start(subject) => Command::Start(subject),
            Step::Do(run, Task::Play(launch)) => {
                let started = Observation::TurnStarted { seat: launch.seat.clone(), tree: snapshot(number).tree };
                journal.submit(Command::Observe(run.clone(), started))?;
                number += 1;
                let mut turn = Turn::new(launch.seat, Exit::SUCCESS);
                turn.reply = Some(Reply::Worker(WorkerReply::done("Surely done")));
                Command::Observe(run, Observation::TurnEnded(Box::new(turn)))
            }
            Step::Do(run, Task::Capture(part)) => {
                let (reference, sha256) = keep(&run, "patch", "+1")?;
                let patch = Artifact { id: format!("{part}-patch"), reference, sha256 };
                Command::Observe(run, Observation::Captured(Capture::new(snapshot(number), vec![patch])))
            }
            Step::Do(run, Task::Inspect) => {
                Command::Observe(run, Observation::Inspected(Inspection::new(snapshot(number).tree)))
            }
            Step::Do(run, Task::Check(check, _)) => {
                let (log, sha256) = keep(&run, "check.log", &format!("the number is {number}"))?;
                let result = check.result(Exit::Code((number < 2).into()), log, sha256);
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
