//! Runs a goal with a closure as the worker: `cargo run --example closure_worker`.
#![allow(clippy::print_stdout)]

use std::error::Error;
use std::fs;

use superloop_runner::{Environment, Outcome, Run, WorkerReply};

fn main() -> Result<(), Box<dyn Error>> {
    let scratch = tempfile::tempdir()?;
    let home = scratch.path();
    let project = home.join("project");
    fs::create_dir(&project)?;
    fs::write(project.join("fruit.txt"), "pear\napple\nfig\napple\n")?;
    let environment = Environment::from_iter(std::env::vars_os()).with("XDG_STATE_HOME", home);

    let report = Run::goal("Sort the fruit, and list each once")
        .verify("sort -cu fruit.txt")
        .worker(|assignment| {
            let path = assignment.workspace().join("fruit.txt");
            let text = fs::read_to_string(&path)?;
            let mut fruit: Vec<_> = text.lines().collect();
            fruit.sort();
            // The first try is careless. The next brief tells of its failure.
            if assignment.brief().contains("Why the last attempt failed") {
                fruit.dedup();
            }
            fs::write(&path, fruit.join("\n") + "\n")?;
            Ok(WorkerReply::done("Sorted").costing(0.0))
        })
        .execute(&project, &environment)?;

    println!(
        "{} after {} attempts:\n{}",
        report.outcome,
        report.iterations,
        fs::read_to_string(project.join("fruit.txt"))?
    );
    assert_eq!((report.outcome, report.iterations), (Outcome::Proven, 2));
    Ok(())
}

#[test]
fn runs() {
    main().unwrap();
}
