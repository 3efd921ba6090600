//! What the optimiser has found, and whether that makes a champion.

use serde::Serialize;
use superloop_protocol::Digest;

use super::grade::{Grade, Shortfall, mean_of};
use super::statistics::Comparison;
use crate::base::text::distinct;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Showing {
    Better,
    /// A lead by the margin is ruled out.
    NoBetter,
    Inconclusive,
    Disqualified,
}

/// The original and one candidate, on the same cases.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Contest {
    /// The candidate's index.
    pub candidate: usize,
    pub original: Vec<Grade>,
    pub challenger: Vec<Grade>,
    pub comparison: Comparison,
    pub shortfall: Option<Shortfall>,
    pub showing: Showing,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Results {
    /// The candidates, with the original first.
    pub candidates: Vec<Candidate>,
    pub selection: Option<Contest>,
    pub control: Option<Contest>,
    pub audit: Option<Contest>,
}

impl Results {
    /// The winner of the selection, unless it failed a gate or fell behind on the sealed cases.
    pub fn champion(&self) -> Option<&Candidate> {
        let winner = self
            .selection
            .as_ref()
            .filter(|it| it.showing == Showing::Better && self.audit.iter().all(|audit| audit.doubt().is_none()));
        winner.map(|contest| &self.candidates[contest.candidate])
    }

    /// Why there is a champion, or none.
    pub fn reason(&self) -> String {
        match (&self.selection, &self.audit) {
            (None, _) => {
                match self.candidates.iter().skip(1).map(|it| it.dropped.clone()).collect::<Option<Vec<_>>>() {
                    Some(faults) => format!("no proposal could be used: {}", distinct(faults).join("; ")),
                    None => "no candidate passed the gates and matched the original on the train cases".into(),
                }
            }
            (Some(selection), None) => format!("on the select cases, {selection}"),
            (Some(selection), Some(audit)) => {
                let doubt = audit.doubt().map(|doubt| format!(", but {doubt}")).unwrap_or_default();
                format!(
                    "on the select cases, {selection}; on the sealed ones it gains {:+.1}{doubt}",
                    audit.comparison.gain
                )
            }
        }
    }
}

impl Contest {
    /// Returns why this audit does not confirm the winner. It is not a second test, and need not be significant.
    fn doubt(&self) -> Option<String> {
        let Comparison { cases, gain, .. } = self.comparison;
        (self.shortfall.as_ref().map(ToString::to_string))
            .or((2 * cases < self.original.len()).then(|| format!("the original could be evaluated on only {cases}")))
            .or((gain < 0.0).then(|| "that is behind the original".into()))
    }
}

impl std::fmt::Display for Contest {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Comparison { cases, gain, p, alpha, interval: [least, most], cases_needed } = self.comparison;
        write!(f, "candidate {} gains {gain:+.1} points over {cases} cases ", self.candidate)?;
        write!(f, "({least:+} to {most:+}, p = {p:.4} against {alpha:.4})")?;
        match (&self.shortfall, self.showing) {
            (Some(shortfall), _) => write!(f, ", but {shortfall}"),
            (None, Showing::Inconclusive) => {
                write!(f, ", which is inconclusive: about {cases_needed} cases would be needed")
            }
            (None, Showing::NoBetter) => write!(f, ", which is no lead by the margin"),
            _ => Ok(()),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Candidate {
    pub method: Method,
    pub generation: u8,
    /// The parent's index among the candidates.
    pub parent: usize,
    pub instructions: String,
    pub sha256: Digest,
    /// Why it was not evaluated at all.
    pub dropped: Option<String>,
    pub train: Vec<Grade>,
    pub shortfall: Option<Shortfall>,
}

impl Candidate {
    pub(crate) fn new(method: Method, generation: u8, parent: usize, instructions: &str) -> Self {
        let instructions = instructions.trim_start_matches('\u{feff}').trim().replace("\r\n", "\n");
        let sha256 = Digest::of_bytes(instructions.as_bytes());
        Self { method, generation, parent, instructions, sha256, dropped: None, train: Vec::new(), shortfall: None }
    }

    pub(crate) fn mean(&self) -> f64 {
        mean_of(&self.train).unwrap_or(0.0)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Method {
    Original,
    Afresh,
    Rewrite,
    Exploit,
    Diversify,
    Repair,
}

impl Method {
    pub(super) const EDITS: [Self; 3] = [Self::Exploit, Self::Diversify, Self::Repair];
}

impl std::fmt::Display for Method {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}
