//! Any outline is refused, or gives a contract that can be stored, planned, briefed and amended.
#![no_main]

use libfuzzer_sys::fuzz_target;
use superloop_core::internal::*;
use superloop_core::*;
use superloop_protocol::*;

fuzz_target!(|text: &str| {
    let source = Source::new("outline.yaml", text);
    let Ok(outline) = source.parse::<Outline>() else { return };
    let mut terms = Terms::new(names_for(&outline.goal).next().unwrap());
    terms.is_reviewed = text.len().is_multiple_of(2);
    let skill = "---\ndescription: Parses quotes\nproduces: a\nconsumes: a\ntest-command: check\n---";
    terms.skills.insert("csv".into(), read_skill("csv", skill).unwrap());
    let Ok(contract) = expand(&outline, &terms).map_err(|problems| source.reject(problems)) else { return };
    for check in contract.checks() {
        required_programs(check);
    }

    let (store, clock, id) = (MemoryStore::default(), || Timestamp::from_millis(0), ObjectId::new("0".repeat(40)));
    let origin = Origin::new(Snapshot { commit: id.clone(), tree: id }, "", true);
    Journal::create(store.clone(), clock, contract, "00000000-0000-4000-8000-000000000000", origin).unwrap();
    let journal = Journal::open(store, clock).unwrap();
    let _ = (journal.plan(), journal.loop_status(journal.report(false)));
    let amendment = journal.amendment(&outline_of(journal.contract()), &terms.skills).unwrap();
    assert_eq!(amendment.kept.len(), journal.contract().parts().len(), "an outline that was not edited changes a Part");
});
