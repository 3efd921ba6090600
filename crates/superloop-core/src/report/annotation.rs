//! What a verdict has to say about single lines, for a code host to show beside them.

use superloop_protocol::ConcernKind;

use super::concern::concern_details;
use super::verification::VerifyReport;
use crate::gate::pinning::PinningStatus;

/// One remark about a change.
#[derive(Clone, Debug, PartialEq)]
pub struct Annotation {
    /// What it is about.
    pub topic: Topic,
    /// Its text, which may have several lines.
    pub message: String,
    /// The file, from the top of the repository, and the line in it.
    pub place: Option<(String, u64)>,
}

/// What an [`Annotation`] is about.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Topic {
    /// A reason why the change is not proven.
    Failure,
    /// A concern that waits.
    Concern(ConcernKind),
    /// A concern that someone has accepted.
    Accepted(ConcernKind),
    /// A changed function in which the tests miss a fault.
    NotPinned,
}

/// The failures, then the concerns, then the functions that are not pinned.
pub fn annotations(report: &VerifyReport) -> Vec<Annotation> {
    let mut annotations = Vec::new();
    for failure in &report.failures {
        annotations.push(Annotation { topic: Topic::Failure, message: failure.clone(), place: None });
    }
    for concern in &report.concerns {
        let details = concern_details(concern).into_iter().skip(concern.place.iter().len());
        annotations.push(Annotation {
            topic: if concern.is_open() { Topic::Concern(concern.kind) } else { Topic::Accepted(concern.kind) },
            message: Vec::from_iter([concern.message.clone()].into_iter().chain(details)).join("\n"),
            place: concern.place.as_ref().or(concern.files.first()).map(|place| file_and_line(place)),
        });
    }
    let functions = report.pinning.iter().flat_map(|pinning| &pinning.functions);
    for function in functions.filter(|function| function.status == PinningStatus::NotPinned) {
        let reason = function.reason.as_deref().unwrap_or_default();
        annotations.push(Annotation {
            topic: Topic::NotPinned,
            message: format!("`{}` is not pinned by tests: {reason}", function.name),
            place: Some(file_and_line(&function.place)),
        });
    }
    annotations
}

fn file_and_line(place: &str) -> (String, u64) {
    let numbered = place.rsplit_once(':').and_then(|(file, line)| Some((file, line.parse::<u64>().ok()?)));
    let (file, line) = numbered.unwrap_or((place, 1));
    (file.to_owned(), line.max(1))
}
