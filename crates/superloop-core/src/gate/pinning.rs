//! Whether the checks notice when a changed function is broken. That tells a reviewer what must still be read.

use serde::Serialize;
use superloop_protocol::{ChangedFunction, Mutation, TreeVariant, VariantKind};

use super::experiments::{Fate, FollowUp, Runs};
use super::state::GateState;
use crate::base::text::{counted, headline, listed};
use crate::base::views::views;

views! {
    /// Which of the changed functions are pinned by tests.
    pub struct Pinning {
        /// As in "7 of 8 changed functions are pinned by tests; not pinned: `grand_total`".
        pub summary: String,
        /// Each function that the change added or edited.
        pub functions: Vec<FunctionPinning>,
    }

    /// What the checks made of the faults in one function.
    pub struct FunctionPinning {
        /// The function's name.
        pub name: String,
        /// The file and the line, as `src/report.py:12`.
        pub place: String,
        /// The line on which it ends.
        pub last_line: Option<u64>,
        /// Whether it is pinned.
        pub status: PinningStatus,
        /// Why not, unless it is.
        pub reason: Option<String>,
    }
}

/// Whether the checks notice when a function is broken.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, schemars::JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum PinningStatus {
    /// An assertion caught a fault in it, and none went unnoticed.
    Pinned,
    /// A fault in it went unnoticed, or only made a test crash.
    NotPinned,
    /// No fault in it could be tried.
    NotChecked,
}

impl Pinning {
    /// A line for each function that is not pinned.
    pub fn gaps(&self) -> Vec<String> {
        let unpinned = self.functions.iter().filter(|function| function.status == PinningStatus::NotPinned);
        let line = |FunctionPinning { name, place, reason, .. }: &FunctionPinning| {
            headline(&format!("`{name}` at {place}: {}", reason.as_deref().unwrap_or_default()), 400)
        };
        unpinned.map(line).collect()
    }
}

impl<'a> GateState<'a> {
    /// Adds the runs on the mutants of the changed functions.
    pub(crate) fn add_pinning(&self, runs: &mut Runs<'_, 'a>) {
        let Some(inspection) = self.inspection.filter(|inspection| !inspection.functions.is_empty()) else { return };
        runs.prefer_reports();
        if inspection.has_mutants {
            runs.add_faults(VariantKind::ChangedCodeMutant, |fault| self.could_tell_more(fault));
        } else if runs.can_afford(0) {
            runs.round.follow_up = Some(FollowUp::Mutants);
        }
    }

    /// Smaller faults say no more about a function whose whole body can go unnoticed.
    fn could_tell_more(&self, fault: &TreeVariant) -> bool {
        let Some(mutation) = fault.mutation.as_ref().filter(|mutation| !mutation.skips_body) else { return true };
        let mut bodies = self.mutants_at(&mutation.place).filter(|(other, _)| other.skips_body);
        !bodies.any(|(_, body)| self.fate_of(body) == Some(Fate::Survived))
    }

    /// `None` unless the whole change has a function that a grammar reads, and has passed its checks.
    pub(crate) fn pinning(&self) -> Option<Pinning> {
        let inspection = self.inspection.filter(|inspection| !inspection.functions.is_empty())?;
        if self.results.is_empty() || !self.failures().is_empty() {
            return None;
        }
        let functions: Vec<_> = inspection.functions.iter().map(|function| self.pinning_of(function)).collect();
        let names = |status| -> Vec<_> {
            functions.iter().filter(|it| it.status == status).map(|it| it.name.clone()).collect()
        };
        let total = functions.len() as u64 + inspection.more_functions;
        let pinned = names(PinningStatus::Pinned).len();
        let verb = if total == 1 || pinned == 1 { "is" } else { "are" };
        let mut summary = format!("{pinned} of {} {verb} pinned by tests", counted(total, "changed function"));
        for (status, label) in [(PinningStatus::NotPinned, "not pinned"), (PinningStatus::NotChecked, "not checked")] {
            if let names @ [_, ..] = &names(status)[..] {
                summary += &format!("; {label}: {}", listed(names));
            }
        }
        Some(Pinning { summary, functions })
    }

    /// Whether the new tests were seen to miss the new functions that they name, and to notice no fault in any.
    pub(crate) fn new_tests_pin_nothing(&self) -> bool {
        let mut has_missed = false;
        for function in self.inspection.iter().flat_map(|it| &it.functions).filter(|function| function.has_new_test) {
            // The old form of a function is a fault too, and a test that fails on the old code has noticed it.
            if !function.is_new {
                return false;
            }
            // The first step is the one in which the new tests ran.
            for fate in self.mutants_at(&function.place).filter_map(|(_, fault)| self.fate_on(fault)) {
                if fate == Fate::Caught || (fate == Fate::Crashed && function.is_asserted) {
                    return false;
                }
                has_missed |= fate != Fate::Unknown;
            }
        }
        has_missed
    }

    fn pinning_of(&self, ChangedFunction { name, place, last_line, .. }: &ChangedFunction) -> FunctionPinning {
        let fates: Vec<_> = self.mutants_at(place).filter_map(|(it, fault)| Some((it, self.fate_of(fault)?))).collect();
        let first = |wanted| fates.iter().find(|(_, fate)| *fate == wanted).map(|(mutation, _)| mutation);
        let is_in_doubt =
            |(_, fault)| self.needs_more_tests(fault) && self.fate_on(fault).is_some() && self.fate_of(fault).is_none();
        let has_no_mutant = self.mutants_at(place).next().is_none() && self.experiment_seconds != Some(0);
        let (status, reason) = if let Some(Mutation { change, .. }) = first(Fate::Survived) {
            (PinningStatus::NotPinned, Some(format!("the checks pass with {change}")))
        } else if self.mutants_at(place).any(is_in_doubt) {
            (PinningStatus::NotChecked, Some("its own tests miss a fault, and the budget left the others out".into()))
        } else if first(Fate::Caught).is_some() {
            (PinningStatus::Pinned, None)
        } else if first(Fate::Crashed).is_some() {
            (PinningStatus::NotPinned, Some("tests run it, but a fault in it only makes them crash".into()))
        } else if first(Fate::Unknown).is_some() {
            (PinningStatus::NotChecked, Some("no mutant of it built and ran".into()))
        } else if has_no_mutant {
            (PinningStatus::NotChecked, Some("no mutant of it could be made, or no check names its tests".into()))
        } else {
            (PinningStatus::NotChecked, Some("the budget for experiments left it out".into()))
        };
        FunctionPinning { name: name.clone(), place: place.clone(), last_line: *last_line, status, reason }
    }

    fn mutants_at<'p>(&self, place: &'p str) -> impl Iterator<Item = (&'a Mutation, &'a TreeVariant)> + use<'a, 'p> {
        let mutants = self.faults(VariantKind::ChangedCodeMutant).filter_map(|it| Some((it.mutation.as_ref()?, it)));
        mutants.filter(move |(mutation, _)| mutation.place == place)
    }
}
