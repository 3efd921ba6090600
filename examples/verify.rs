//! Verifies uncommitted work, with a rule and a backend of its own: `cargo run --example verify`.
#![allow(clippy::print_stdout)]

use std::fs;
use std::process::Command;

use superloop_runner::{
    Backend, Diff, Environment, Error, ExecContext, GateVerdict, Run, Verify, Violation, WorkerReply,
};

/// Refuses a change that adds a `TODO`.
fn no_new_todos(diff: &Diff<'_>) -> Vec<Violation> {
    let mut violations = Vec::new();
    for change in diff.changes() {
        if diff.after(change).matches("TODO").count() > diff.before(change).matches("TODO").count() {
            violations.push(Violation::new("todo", change.path, format!("it left a TODO in `{}`", change.path)));
        }
    }
    violations
}

/// Runs everything in a German locale. A real backend might put `nsjail` or `systemd-run` in front of the command.
struct German;

impl Backend for German {
    fn wrap(&self, mut command: Command, _: &ExecContext) -> Result<Command, Error> {
        command.env("LANGUAGE", "de");
        Ok(command)
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let scratch = tempfile::tempdir()?;
    let project = scratch.path().join("project");
    fs::create_dir(&project)?;
    let environment = Environment::from_iter(std::env::vars_os()).with("XDG_STATE_HOME", scratch.path());
    let commit =
        "git init -q -b main && git -c user.name=Example -c user.email=a@example.com commit -qm Start --allow-empty";
    assert!(Command::new("sh").args(["-c", commit]).current_dir(&project).status()?.success());
    let check = "grep Hallo greeting.$LANGUAGE";

    for (greeting, expected) in [("Hallo TODO", GateVerdict::NotProven), ("Hallo", GateVerdict::Proven)] {
        fs::write(project.join("greeting.de"), greeting)?;
        let verify = Verify::working_tree().check(check).rule(no_new_todos).backend(German);
        let report = verify.execute(&project, &environment)?;
        println!("{:?}: {}", report.outcome, report.reason);
        assert_eq!(report.outcome, expected);
    }

    // A loop takes the same rule and backend, and can be sent to another thread.
    fs::remove_file(project.join("greeting.de"))?;
    let run = Run::goal("Greet in German").verify(check).rule(no_new_todos).backend(German).worker(|assignment| {
        let greeting = if assignment.brief().contains("it left a TODO") { "Hallo" } else { "Hallo TODO" };
        fs::write(assignment.workspace().join("greeting.de"), greeting)?;
        Ok(WorkerReply::done("Greeted"))
    });
    let report = std::thread::spawn(move || run.execute(&project, &environment)).join().expect("it does not panic")?;
    println!("{} after {} attempts", report.outcome, report.iterations);
    assert_eq!((report.outcome, report.iterations), (superloop_runner::Outcome::Proven, 2));
    Ok(())
}

#[test]
fn runs() {
    main().unwrap();
}
