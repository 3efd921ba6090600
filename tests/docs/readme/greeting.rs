use superloop_runner::{Environment, Outcome, Run, WorkerReply};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let environment = Environment::from_iter(std::env::vars_os());
    let report = Run::goal("Greet the world")
        .verify("grep -q world hello.txt")
        .worker(|assignment| {
            std::fs::write(assignment.workspace().join("hello.txt"), "Hello, world\n")?;
            Ok(WorkerReply::done("Wrote the greeting"))
        })
        .execute("greeting", &environment)?;

    println!("{}: {}", report.outcome, report.reason);
    assert_eq!(report.outcome, Outcome::Proven);
    Ok(())
}
