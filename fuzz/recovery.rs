//! Any loop directory opens and can be read, or gets an error. The input is its files, each after a line `==> PATH`.
#![no_main]

use libfuzzer_sys::fuzz_target;
use superloop_core::internal::*;
use superloop_core::*;
use superloop_protocol::*;

/// Numbers and chains the lines that are events, or no changed one would get past that check.
fn chained(log: &str) -> String {
    let mut previous = None;
    let chain = |(line, sequence): (&str, u64)| {
        let Ok(mut event) = serde_json::from_str::<Event>(line) else { return line.to_owned() };
        (event.sequence, event.previous) = (sequence, previous.take());
        previous = Some(Digest::of_bytes(event.line().as_bytes()));
        event.line() + "\n"
    };
    log.split_inclusive('\n').zip(1..).map(chain).collect()
}

fuzz_target!(|archive: &str| {
    let (store, clock) = (MemoryStore::default(), || Timestamp::from_millis(4_000_000_000_000));
    for (path, text) in archive.split("\n==> ").filter_map(|file| file.split_once('\n')) {
        store.write(path, if path == EVENTS { chained(text) } else { text.to_owned() }.as_bytes()).unwrap();
    }
    if let Ok(mut journal) = Journal::open(store.clone(), clock) {
        let _ = (
            journal.loop_status(journal.report(false)).needs(),
            journal.readiness(&journal.report(false), &Default::default()),
            journal.statement(String::new()),
        );
        for run in journal.progress().open.clone() {
            for role in [Role::Planner, Role::Worker, Role::Evaluator] {
                journal.brief(&run.id, role, History::Full, &[]).render("");
            }
            let _ = journal.record(&run.id);
        }
        let _ = journal.submit(Command::Invoke(Invocation::new(vec![Seat::new(Role::Worker, "worker")])));
        journal.plan();
        assert_eq!(Journal::open(store, clock).unwrap().events().len(), journal.events().len());
    } else if let Ok(text) = store.read(CONTRACT)
        && let Ok(contract) = Source::from_bytes(CONTRACT, &text).and_then(|source| Contract::parse(&source))
        && let Ok(journal) = PlainJournal::open(store.clone(), clock, contract.clone())
    {
        let _ = journal.loop_status(&clock(), str::to_owned).map(|loop_status| loop_status.needs());
        assert_eq!(PlainJournal::open(store, clock, contract).unwrap().state(), journal.state());
    }
});
