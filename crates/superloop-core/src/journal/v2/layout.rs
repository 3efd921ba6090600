use superloop_protocol::{Digest, LoopSpec, Persistence};

use crate::base::store::Store;

/// Where a loop keeps its files, relative to its directory.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Layout {
    /// The state file.
    pub state: String,
    /// The directory of run logs.
    pub runs: String,
    /// The inbox file, which lists what needs a human.
    pub inbox: String,
    /// The file of human decisions.
    pub decisions: String,
    /// The active strategy's file.
    pub strategy: String,
    /// The directory of experiments.
    pub experiments: String,
}

impl Layout {
    /// The standard names, except where only the path that the contract declares exists.
    pub fn find(store: &impl Store, spec: &LoopSpec) -> Self {
        let root = format!("{}/{}/", Persistence::LOOPS, spec.metadata.name);
        let exists = |path: &str| {
            let (parent, name) = path.rsplit_once('/').unwrap_or(("", path));
            store.list(parent).is_ok_and(|names| names.iter().any(|found| found == name))
        };
        let choose = |standard: &str, declared: Option<&String>| {
            let declared = declared.and_then(|path| path.strip_prefix(&root)).map(|path| path.trim_end_matches('/'));
            declared
                .filter(|path| *path != standard && !exists(standard) && exists(path))
                .unwrap_or(standard)
                .to_owned()
        };
        let declared = &spec.persistence;
        Self {
            state: choose("state.json", Some(&declared.state_path)),
            runs: choose("runs", Some(&declared.run_log_dir)),
            inbox: choose("inbox.md", Some(&declared.inbox_path)),
            decisions: choose("decisions.md", Some(&declared.decisions_path)),
            strategy: choose("strategy.json", declared.strategy_path.as_ref()),
            experiments: choose("experiments", declared.experiment_dir.as_ref()),
        }
    }

    /// The directory of one of a daemon's runs.
    pub fn run_folder(&self, id: &str) -> String {
        format!("{}/{id}", self.runs)
    }

    pub(super) fn run_log(&self, id: &str) -> String {
        format!("{}/{}.json", self.runs, stem(id))
    }

    /// `kind` is empty for the experiment itself, or else `.approval` or `.decision`.
    pub(super) fn experiment(&self, id: &str, kind: &str) -> String {
        format!("{}/{}{kind}.json", self.experiments, stem(id))
    }

    /// Where the first release of the protocol kept an experiment.
    pub(super) fn legacy_experiment(&self, id: &str) -> String {
        format!("{}/{}.json", self.experiments, readable(id))
    }
}

fn is_plain(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_' || c == '-'
}

/// A file name that is safe, and differs for each id.
fn stem(id: &str) -> String {
    if (1..=128).contains(&id.len()) && id.chars().all(is_plain) {
        return format!("raw-{id}");
    }
    format!("encoded-{:.80}-{}", readable(id), Digest::of_bytes(id.as_bytes()))
}

fn readable(id: &str) -> String {
    let chars: Vec<_> = id.chars().collect();
    let runs = chars.chunk_by(|a, b| !is_plain(*a) && !is_plain(*b));
    let text: String = runs.map(|run| if is_plain(run[0]) { run[0] } else { '-' }).collect();
    let text = text.strip_prefix('-').unwrap_or(&text);
    Some(text.strip_suffix('-').unwrap_or(text)).filter(|text| !text.is_empty()).unwrap_or("artifact").to_owned()
}
