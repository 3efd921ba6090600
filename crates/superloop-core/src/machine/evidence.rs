use std::collections::{HashMap, HashSet};

use serde_json::Value;
use superloop_protocol::{Artifact, Digest, Document, RunLog, Source, State, Strategy, StrategyVersion};

use super::command::{Command, Filed};
use crate::base::refusal::{Refusal, ensure, refusal};
use crate::base::store::{FileFacts, Store};
use crate::state::evolution::archive_of;

/// The files that a command refers to, read beforehand so that admitting it is pure. Keep one for
/// the life of a loop: it also remembers the artifacts that were accepted.
#[derive(Clone, Debug, Default)]
pub struct Evidence {
    /// File contents by reference. An error says why the file could not be read.
    documents: HashMap<String, Result<Vec<u8>, String>>,
    artifacts: HashMap<String, Result<FileFacts, String>>,
    /// The identities of all files that the loop has ever accepted as artifacts.
    pub(crate) accepted: HashSet<String>,
}

impl Evidence {
    /// Reads what `command` refers to. A file that cannot be read leads to a refusal later.
    pub fn gather(&mut self, store: &impl Store, state: &State, command: &Command) {
        let active = state.evolution.as_ref().map(|evolution| archive_of(evolution.current_strategy_version));
        match command {
            Command::Record(log, _) => self.gather_run(store, state, &log.document),
            Command::Evolve { experiment: Filed { document: experiment, .. }, .. } => {
                let cases = experiment.baseline.results.iter().chain(&experiment.candidate.results);
                let files = cases.map(|case| &case.artifact).chain([&experiment.benchmark.manifest]);
                self.read(store, files.chain(&active));
            }
            Command::RollBack { to, .. } => self.read(store, [&archive_of(*to)]),
            _ => {}
        }
    }

    pub(crate) fn gather_run(&mut self, store: &impl Store, state: &State, log: &RunLog) {
        self.read(store, log.evaluations().map(|file| &file.artifact));
        // The protocol verifies no artifact of a continuous loop.
        let artifacts = log.artifacts().filter(|_| state.lifecycle.is_some()).map(|artifact| &artifact.reference);
        self.artifacts = artifacts.map(|path| (path.clone(), store.inspect(path).map_err(|e| e.to_string()))).collect();
    }

    /// Notes that the run last gathered was recorded. None of its artifacts may be offered again.
    pub fn accept(&mut self) {
        self.accepted.extend(self.artifacts.drain().filter_map(|(_, facts)| Some(facts.ok()?.identity)));
    }

    fn read<'a>(&mut self, store: &impl Store, paths: impl IntoIterator<Item = &'a String>) {
        let read = |path: &String| (path.clone(), store.read(path).map_err(|error| error.to_string()));
        self.documents = paths.into_iter().map(read).collect();
    }

    /// The identity of an artifact's file, provided that it has the artifact's digest.
    pub(crate) fn identify(&self, Artifact { reference, sha256, .. }: &Artifact) -> Result<&str, Refusal> {
        let facts = gathered(&self.artifacts, reference)?;
        matches(reference, &facts.sha256, sha256).map(|()| facts.identity.as_str())
    }

    /// The text at `path`, provided that its bytes have this digest.
    pub(crate) fn source(&self, path: &str, sha256: &Digest) -> Result<Source, Refusal> {
        let bytes = gathered(&self.documents, path)?;
        matches(path, &Digest::of_bytes(bytes), sha256)?;
        Ok(Source::from_bytes(path, bytes)?)
    }

    pub(crate) fn json(&self, path: &str, sha256: &Digest) -> Result<Value, Refusal> {
        Ok(self.source(path, sha256)?.lax().value()?)
    }

    /// An archived strategy, provided that it is the one that `anchor` names.
    pub(crate) fn strategy(&self, anchor: &StrategyVersion) -> Result<Document<Strategy>, Refusal> {
        let path = archive_of(anchor.version);
        let strategy = Source::from_bytes(&path, gathered(&self.documents, &path)?)?.parse::<Strategy>()?;
        matches(&path, strategy.digest(), &anchor.sha256).map(|()| strategy)
    }
}

fn gathered<'a, T>(files: &'a HashMap<String, Result<T, String>>, path: &str) -> Result<&'a T, Refusal> {
    let file = files.get(path).ok_or_else(|| refusal!(Evidence, "{path} was not gathered as evidence"))?;
    file.as_ref().map_err(|error| refusal!(Evidence, "cannot read {path}: {error}"))
}

fn matches(path: &str, found: &Digest, bound: &Digest) -> Result<(), Refusal> {
    ensure!(found == bound, Evidence, "{path} has the digest {found}, not {bound}");
    Ok(())
}
