//! Starts a plain loop.

use serde_json::{Value, json};
use superloop_protocol::{Document, Invalid, Name, Persistence, Problem, Source, to_value};

use super::layout::Layout;
use super::{PlainJournal, Result};
use crate::base::error::at;
use crate::base::store::{Clock, Store, pretty};
use crate::contract::document::{CONTRACT, Contract};
use crate::machine::apply::initial_state;
use crate::state::evolution::{archive_of, initial_strategy};

/// The contract of the new loop `name`. A template is renamed; an approved contract is taken as it
/// is, and must have that name.
pub fn instantiate(source: &Source, name: &Name) -> std::result::Result<Contract, Invalid> {
    let mut value = source.value()?;
    if value["metadata"].get("provenance").is_none() {
        rename(&mut value, name);
    }
    let contract = Document::from_value(value).and_then(Contract::new).map_err(|problems| source.reject(problems))?;
    if contract.metadata.name != *name {
        let message =
            format!("the contract was approved as `{}`, so it cannot become `{name}`", contract.metadata.name);
        return Err(source.reject(vec![Problem::new("/metadata/name", message)]));
    }
    Ok(contract)
}

/// Renames the parsed value, since a template need not be valid until it has its name.
fn rename(value: &mut Value, name: &Name) {
    let evolves = value["evolution"]["enabled"] == true;
    let prefix = value["handoff"]["worktree"]["branchPrefix"].as_str().unwrap_or_default();
    let is_example = prefix.contains("example-loop") || prefix.contains("loop-example") || prefix.starts_with("codex/");
    let mut changes =
        vec![("/metadata", "name".to_owned(), json!(name)), ("/schedule/concurrency", "group".into(), json!(name))];
    if is_example {
        changes.push(("/handoff/worktree", "branchPrefix".into(), json!(format!("superloop/{name}"))));
    }
    let needed = to_value(&Persistence::standard(name, evolves));
    for (key, path) in to_value(&Persistence::standard(name, true)).as_object().into_iter().flatten() {
        if needed.get(key).or(value["persistence"].get(key)).is_some() {
            changes.push(("/persistence", key.clone(), path.clone()));
        }
    }
    for (object, key, new) in changes {
        value.pointer_mut(object).and_then(Value::as_object_mut).and_then(|object| object.insert(key, new));
    }
}

impl<S: Store, C: Clock> PlainJournal<S, C> {
    /// Starts a loop in an empty store. `generation` is a fresh UUID.
    pub fn create(store: S, clock: C, contract: Contract, generation: &str) -> Result<Self> {
        let layout = Layout::find(&store, &contract);
        let mut files = vec![
            (CONTRACT.to_owned(), contract.to_yaml()),
            (layout.state, pretty(&initial_state(&contract, generation))),
        ];
        if let Some(strategy) = initial_strategy(&contract) {
            files.extend([archive_of(1), layout.strategy].map(|path| (path, pretty(&strategy))));
        }
        for (path, text) in files {
            store.write(&path, text.as_bytes()).map_err(at(&path))?;
        }
        Self::open(store, clock, contract)
    }
}
