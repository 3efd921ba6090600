//! A diagnosis: what its worker supposes, and what the engine has seen of that.

use serde::{Deserialize, Serialize};

use crate::macros::{apply, object};
use crate::{Digest, Exit, Id, ObjectId, RunId};

/// What a worker adds to the case file. Whatever has an `id` stays there as it was first given.
#[apply(object)]
#[derive(Default)]
#[non_exhaustive]
pub struct Conjectures {
    /// A shell command that fails on the starting files because of the fault, unless the user's checks do.
    #[schemars(pattern(r"\S"), length(max = 4000))]
    pub reproduce: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 12))]
    pub hypotheses: Vec<Hypothesis>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 12))]
    pub probes: Vec<Probe>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 12))]
    pub counters: Vec<CounterProbe>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 12))]
    pub withdrawn: Vec<Withdrawal>,
    /// The probe that would best tell the open hypotheses apart.
    #[schemars(length(max = 1000))]
    pub next: Option<String>,
    pub cause: Option<Cause>,
}

#[apply(object)]
pub struct Hypothesis {
    pub id: Id,
    #[schemars(pattern(r"\S"), length(max = 1000))]
    pub claim: String,
}

#[apply(object)]
pub struct Probe {
    pub id: Id,
    /// A shell command.
    #[schemars(pattern(r"\S"), length(max = 4000))]
    pub run: String,
    #[schemars(length(max = 12))]
    pub predictions: Vec<Prediction>,
}

/// A probe that failed through a fault of its own, such as a typo, and so shows nothing.
#[apply(object)]
pub struct Withdrawal {
    pub id: Id,
    #[schemars(pattern(r"\S"), length(max = 400))]
    pub reason: String,
}

/// What a probe will do if a hypothesis is true.
#[apply(object)]
pub struct Prediction {
    pub hypothesis: Id,
    /// Whether it exits with 0.
    pub passes: bool,
    /// A regular expression that its output matches.
    #[schemars(length(max = 400))]
    pub matches: Option<String>,
}

/// A change of the condition that a hypothesis blames, under which the symptom should go.
#[apply(object)]
pub struct CounterProbe {
    pub id: Id,
    pub hypothesis: Id,
    /// A shell command that changes a scratch copy of the files.
    #[schemars(length(max = 4000))]
    pub change: Option<String>,
    /// Each as `NAME=value`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 12), inner(pattern(r"^[A-Za-z_][A-Za-z0-9_]*="), length(max = 400)))]
    pub variables: Vec<String>,
}

#[apply(object)]
pub struct Cause {
    pub hypothesis: Id,
    /// How it leads to the symptom.
    #[schemars(pattern(r"\S"), length(max = 4000))]
    pub mechanism: String,
    /// The ids of the probes that show this.
    #[schemars(length(max = 24))]
    pub cites: Vec<Id>,
}

#[apply(object)]
#[derive(Default)]
#[non_exhaustive]
pub struct CaseFile {
    /// The user's checks that show the fault.
    pub symptoms: Vec<String>,
    /// From all attempts.
    pub conjectures: Conjectures,
    /// Oldest first.
    pub readings: Vec<Reading>,
}

/// What the engine runs for a case.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(tag = "type", rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Exam {
    Symptom {
        symptom: String,
    },
    Probe {
        id: Id,
    },
    /// A symptom, under a counter-probe's change.
    Counter {
        id: Id,
        symptom: String,
    },
    /// A symptom, on the worker's files.
    Work {
        symptom: String,
    },
}

#[apply(object)]
pub struct Reading {
    pub exam: Exam,
    pub run: RunId,
    pub tree: ObjectId,
    pub exit: Exit,
    /// Whether it exited with 0 and, as a recipe, met its assertions.
    pub passed: bool,
    /// For each of a probe's predictions, whether it came true.
    pub held: Vec<bool>,
    /// The file that holds its output, relative to the loop directory.
    pub log: String,
    pub log_sha256: Digest,
    /// What stands out in that.
    pub excerpt: String,
}
