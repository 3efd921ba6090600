//! Looks behind a check's exit code: at the tests that it ran, and the files that it changed.

use superloop_protocol::{CheckDefect, CheckKind, CheckResult, Exit, Inspection, Progress, RunProgress, VariantKind};

use super::check::Check;
use super::failure_signature::failure_signature;
use super::guard::Guard;
use super::paths::{is_code, is_test};
use super::script;
use super::test_report::{Loss, MAX_NAMED, TestReport, title, without_passes};
use crate::base::text::{distinct, headline};
use crate::contract::document::Contract;

const MAX_REWRITES: usize = 500;

/// What a check left behind. Paths are from the top of the tree.
#[derive(Default)]
#[non_exhaustive]
pub struct CheckEffects {
    pub output: String,
    /// Files of its tree that it changed or deleted.
    pub changed: Vec<String>,
    /// Those too that it wrote to, and left as they were.
    pub touched: Vec<String>,
    /// Whether `touched` may lack files that it changed and put back.
    pub is_unwatched: bool,
    /// Needed only where the examiner has no `start`.
    pub created: Vec<String>,
}

/// What only the runner can read of the start.
pub struct Past<'a> {
    /// The output of [`CheckAnalyzer::start`].
    pub output: &'a str,
    /// The path and text of each starting file that [may hold tests](Examiner::may_hold_tests). It is
    /// called only if tests seem lost.
    pub read: &'a dyn Fn() -> Vec<(String, String)>,
}

pub struct CheckAnalyzer<'a> {
    check: &'a Check,
    guard: Guard,
    /// How the same check fared on the starting tree.
    pub start: Option<&'a CheckResult>,
    /// The most tests with which it has passed a Part.
    floor: u64,
    inspection: Option<&'a Inspection>,
}

impl<'a> CheckAnalyzer<'a> {
    pub fn new(check: &'a Check, contract: &Contract, progress: &'a Progress, run: &'a RunProgress) -> Self {
        let is_same = |earlier: &&CheckResult| {
            (&earlier.command, earlier.hidden) == (&check.name, check.is_hidden) && earlier.variant.is_none()
        };
        let accepted =
            progress.parts.values().filter(|part| part.draft.is_none()).filter_map(|part| part.judged.as_ref());
        let passes =
            accepted.filter(|other| other.subject != run.subject).flat_map(|other| &other.checks).filter(is_same);
        Self {
            check,
            guard: Guard::new(contract, progress),
            start: progress.baseline.iter().flatten().find(is_same),
            floor: passes
                .filter_map(|pass| Some(pass.tests.as_ref()?.passed))
                .max()
                .filter(|_| check.variant.is_none())
                .unwrap_or(0),
            inspection: run.inspection.as_ref(),
        }
    }

    pub fn may_hold_tests(&self, path: &str) -> bool {
        let is_visible = self.check.is_hidden || !self.guard.hidden().matches(path);
        is_visible && is_code(path) && (is_test(path) || path.ends_with(".rs"))
    }

    /// Completes a result.
    pub fn examine(&self, result: &mut CheckResult, effects: &CheckEffects, past: &Past<'_>) {
        let report = TestReport::read(&effects.output);
        (result.tests, result.unwatched) = (report.as_ref().map(TestReport::test_counts), effects.is_unwatched);
        // In any other check, a runner's complaint may hide the failure of another command, or keep it from running.
        let has_one_runner = self.check.kind(self.inspection) == Some(CheckKind::OneRunner);
        result.tests.iter_mut().for_each(|test_counts| test_counts.wants_more_tests &= has_one_runner);
        let is_explained = result.tests.as_ref().is_some_and(|test_counts| test_counts.wants_more_tests);
        let never_built =
            |start: &CheckResult| start.exit != Exit::SUCCESS && start.tests.is_none() && report.is_none();
        match (self.start, self.check.variant.as_ref().map(|variant| variant.kind)) {
            _ if result.is_control() => {}
            (Some(start), kind) if result.exit == Exit::SUCCESS || (kind.is_some() && is_explained) => {
                self.compare(result, report.as_ref(), start, past);
            }
            (Some(start), Some(VariantKind::NoNewTests)) if never_built(start) => {
                result.defects.push(CheckDefect::StillBroken)
            }
            _ => {}
        }
        self.check_files(result, effects);
        result.symptom = (!result.passed()).then(|| failure_signature(&without_passes(&effects.output)));
        if result.hidden {
            conceal(result);
        }
    }

    fn compare(&self, result: &mut CheckResult, now: Option<&TestReport>, start: &CheckResult, past: &Past<'_>) {
        let (script, before) = (&self.check.script, TestReport::read(past.output));
        let (Some(now), Some(test_counts)) = (now, &mut result.tests) else {
            let had_report = before.is_some() || self.floor > 0;
            return result
                .defects
                .extend((had_report && !script::speaks_only_of_failure(script)).then_some(CheckDefect::NoReport));
        };
        // What the check tolerated at the start is the user's choice.
        let tolerated = before.as_ref().filter(|_| start.exit == Exit::SUCCESS);
        if now.is_cut_short() && !tolerated.is_some_and(TestReport::is_cut_short) {
            result.defects.push(CheckDefect::CutShort);
        }
        if script::retries(script) {
            test_counts.flaky += test_counts.failed;
        } else if test_counts.failed > 0
            && !script::expects_failure(script)
            && tolerated.is_none_or(|before| before.test_counts().failed == 0)
        {
            result.defects.push(CheckDefect::FailedTests);
        }
        let mut loss = before.as_ref().map(|before| before.lost(now, script::retries(script))).unwrap_or_default();
        loss.fewer = loss.fewer.max(self.floor.saturating_sub(test_counts.passed + test_counts.failed));
        let is_idle =
            test_counts.passed + test_counts.failed == 0 && start.exit != Exit::SUCCESS && self.check.variant.is_none();
        if loss.is_empty() && !is_idle {
            return;
        }
        let sources = (past.read)();
        let (defect, waived) = self.account_for(&loss, &sources);
        test_counts.waived = waived;
        let has_tests =
            test_counts.skipped > 0 || sources.iter().any(|(path, text)| is_test(path) || text.contains("#[test]"));
        result.defects.extend(defect.or((is_idle && has_tests && waived == 0).then_some(CheckDefect::NothingRan)));
    }

    /// The part of a loss that is a flaw, and how much of it `allowEdit` excuses.
    fn account_for(&self, loss: &Loss<'_>, sources: &[(String, String)]) -> (Option<CheckDefect>, u64) {
        let is_open = |path: &String| !self.check.is_hidden && self.guard.allows(path);
        let holders = |name: &str| -> Vec<&String> {
            let place = name.split_once("::").map_or(name, |(place, _)| place);
            let placed: Vec<_> =
                sources.iter().filter(|(path, _)| path.ends_with(place) || place.ends_with(path)).collect();
            let named = sources.iter().filter(|(_, text)| placed.is_empty() && text.contains(title(name)));
            placed.iter().copied().chain(named).map(|(path, _)| path).collect()
        };
        let declares_tests =
            |file: &&&String| sources.iter().any(|(path, text)| file.ends_with(path) && text.contains("node:test"));
        let lost = loss.names.iter().chain(&loss.files).chain(loss.emptied.iter().filter(declares_tests));
        // A name that no file has is made by the code, and may change with it.
        let written =
            lost.map(|name| (*name, holders(name))).filter(|(_, files)| !files.is_empty() || self.check.is_hidden);
        let (waived, lost): (Vec<_>, Vec<_>) = written.partition(|(_, files)| files.iter().copied().any(is_open));
        let nameless = loss.fewer.saturating_sub((waived.len() + lost.len()) as u64);
        let opened_code =
            self.inspection.is_some_and(|seen| seen.allowed.iter().any(|path| is_code(path) && is_open(path)));
        let (nameless, excused) = if opened_code { (0, nameless) } else { (nameless, 0) };

        let changed = self.inspection.iter().flat_map(|seen| &seen.variants).find(|variant| !variant.kind.is_control());
        let files = distinct(lost.iter().flat_map(|(_, files)| files).map(|file| (*file).clone()).take(MAX_NAMED));
        let files = changed.map(|variant| variant.files.clone()).filter(|_| files.is_empty()).unwrap_or(files);
        let names = lost.iter().map(|(name, _)| name).chain(loss.names.iter().filter(|_| nameless > 0));
        let names = distinct(names.map(|name| headline(name, 200)).take(MAX_NAMED));
        let count = lost.len() as u64 + nameless;
        ((count > 0).then_some(CheckDefect::LostTests { count, names, files }), waived.len() as u64 + excused)
    }

    fn check_files(&self, result: &mut CheckResult, CheckEffects { changed, touched, created, .. }: &CheckEffects) {
        let rewritten = touched.iter().filter(|path| !changed.contains(path) && self.guard.forbids_touching(path));
        let changed = changed.iter().filter(|path| self.guard.forbids_changing(path));
        let paths: Vec<_> = match self.start {
            // Its own output is no part of the work, even if a worker has left a copy of it.
            Some(start) => changed.chain(rewritten).filter(|path| !start.rewrites.contains(path)).collect(),
            None => {
                result.rewrites = rewritten.chain(created).take(MAX_REWRITES).cloned().collect();
                changed.collect()
            }
        };
        let paths: Vec<_> = paths.into_iter().take(MAX_NAMED).cloned().collect();
        result.defects.extend((!paths.is_empty()).then_some(CheckDefect::Tampered { paths }));
    }
}

/// Results are published, and a name can give a hidden test away.
fn conceal(result: &mut CheckResult) {
    result.tests.iter_mut().for_each(|test_counts| test_counts.failures.clear());
    for defect in &mut result.defects {
        match defect {
            CheckDefect::LostTests { names, files, .. } => (*names, *files) = Default::default(),
            CheckDefect::Tampered { paths } => paths.clear(),
            _ => {}
        }
    }
}
