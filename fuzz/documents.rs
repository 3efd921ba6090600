//! Any file is a document that reads back as it is written, or gets an error.
#![no_main]

use libfuzzer_sys::fuzz_target;
use superloop_core::Contract;
use superloop_core::internal::{Due, Proposal, outline_of, read_skill};
use superloop_protocol::*;

fn round_trip<T: Kind>(source: &Source) {
    let Ok(document) = source.parse::<T>().map_err(|invalid| invalid.to_string()) else { return };
    for (name, text) in [("again.yaml", document.to_yaml()), ("again.json", document.to_json())] {
        assert_eq!(Source::new(name, &text).parse::<T>().unwrap().digest(), document.digest());
    }
}

fuzz_target!(|input: &[u8]| {
    let name = if input.starts_with(b"{") { "file.json" } else { "file.yaml" };
    let Ok(source) = Source::from_bytes(name, input) else { return };
    let _ = read_skill("skill", source.text());
    let Ok(value) = source.value() else { return };
    for schema in Schema::ALL.iter().filter(|schema| (schema.violations)(&value).is_empty()) {
        match schema.name {
            LoopSpec::NAME => round_trip::<LoopSpec>(&source),
            State::NAME => round_trip::<State>(&source),
            RunLog::NAME => round_trip::<RunLog>(&source),
            Settings::NAME => round_trip::<Settings>(&source),
            _ => {}
        }
    }
    let _ = Proposal::parse(&source).map_err(|invalid| invalid.to_string());
    if let Ok(contract) = Contract::parse(&source) {
        let now = Timestamp::from_millis(1_800_000_000_000);
        let _ = (contract.warnings(), outline_of(&contract), Due::of(&contract.schedule, &now, Some(&now), &now));
    }
});
