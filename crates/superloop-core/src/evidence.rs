use std::collections::{HashMap, HashSet};

use superloop_protocol::{Document, EvaluationRef, Kind, RunLog, Source};

use crate::admit::{Refusal, ensure, refusal};
use crate::{FileFacts, Store};

/// The files that a run log refers to, read beforehand so that admitting it is pure.
#[derive(Clone, Debug, Default)]
pub struct Evidence {
    /// By reference; an error says why the file could not be read.
    files: HashMap<String, Result<FileFacts, String>>,
    evaluations: HashMap<String, Vec<u8>>,
    /// The identities of all files that the loop has ever accepted as artifacts.
    pub(crate) accepted: HashSet<String>,
}

impl Evidence {
    /// Reads what `log` refers to. A file that cannot be read leads to a refusal later.
    pub fn gather(store: &impl Store, log: &RunLog) -> Self {
        let mut evidence = Self::default();
        let evaluations = log.results.iter().map(|result| &result.evaluator);
        for file in evaluations.chain(log.goal_evaluation.iter().map(|goal| &goal.evaluator)) {
            evidence.inspect(store, &file.artifact);
            if let Ok(bytes) = store.read(&file.artifact) {
                evidence.evaluations.insert(file.artifact.clone(), bytes);
            }
        }
        for artifact in log.results.iter().flat_map(|result| result.artifacts.iter().flatten()) {
            evidence.inspect(store, &artifact.reference);
        }
        evidence
    }

    /// Names the identities of files that earlier runs had accepted as artifacts. None may be
    /// offered again.
    pub fn after_accepting(self, accepted: impl IntoIterator<Item = String>) -> Self {
        Self { accepted: accepted.into_iter().collect(), ..self }
    }

    fn inspect(&mut self, store: &impl Store, reference: &str) {
        self.files.insert(reference.to_owned(), store.inspect(reference).map_err(|error| error.to_string()));
    }

    /// The identity of the file at `reference`, provided that it has this digest.
    pub(crate) fn identify(&self, reference: &str, sha256: &superloop_protocol::Digest) -> Result<&str, Refusal> {
        let facts = match self.files.get(reference) {
            Some(Ok(facts)) => facts,
            Some(Err(error)) => return Err(refusal!(Evidence, "cannot read {reference}: {error}")),
            None => return Err(refusal!(Evidence, "{reference} was not gathered as evidence")),
        };
        ensure!(facts.sha256 == *sha256, Evidence, "{reference} has the digest {}, not {sha256}", facts.sha256);
        Ok(&facts.identity)
    }

    pub(crate) fn evaluation<T: Kind>(&self, file: &EvaluationRef) -> Result<Document<T>, Refusal> {
        self.identify(&file.artifact, &file.sha256)?;
        let bytes = self.evaluations.get(&file.artifact).map_or(&[][..], Vec::as_slice);
        let document = Source::from_bytes(&file.artifact, bytes).and_then(|source| source.parse());
        document.map_err(|invalid| refusal!(Evidence, "{invalid}"))
    }
}
