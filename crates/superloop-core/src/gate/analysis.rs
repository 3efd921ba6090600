//! Looks behind a check's exit code: at the tests that it ran, and the files that it changed.

use std::io;

use superloop_protocol::{CheckDefect, CheckKind, CheckResult, Exit, Inspection, ObjectId, TestEdit, VariantKind};

use super::check::Check;
use super::failing_tests::fails_only_as;
use super::failure_signature::{failure_signature, only_crashes};
use super::file_kind::{is_code, is_test};
use super::guard::Guard;
use super::script;
use super::test_names::{has_name, is_name_of, title};
use super::test_report::{Loss, MAX_NAMED, TestReport, without_passes};
use super::trees::TreeStore;
use crate::base::text::{distinct, headline};

/// A worker must know each test that it is to bring back.
const MAX_LOST_NAMED: usize = 60;

const MAX_REWRITES: usize = 500;

/// What a check left behind. Paths are from the top of the tree.
#[derive(Default)]
#[non_exhaustive]
pub struct CheckEffects {
    /// All that it printed.
    pub output: String,
    /// All that it printed on the starting tree, if it [has run there](crate::Gate::baseline_of).
    pub baseline_output: String,
    /// Files of its tree that it changed or deleted.
    pub changed: Vec<String>,
    /// Files that it wrote to, even if it left them as they were.
    pub touched: Vec<String>,
    /// Whether `touched` may lack files that it changed and put back.
    pub is_unwatched: bool,
    /// Files that it created. They matter only on the starting tree.
    pub created: Vec<String>,
}

pub(crate) struct CheckAnalyzer<'a> {
    pub(crate) check: &'a Check,
    pub(crate) guard: Guard<'a>,
    /// The result of the same check on the starting tree.
    pub(crate) start: Option<&'a CheckResult>,
    pub(crate) start_tree: &'a ObjectId,
    /// The most tests with which it has passed an earlier part of the work.
    pub(crate) floor: u64,
    pub(crate) inspection: Option<&'a Inspection>,
    pub(crate) store: &'a dyn TreeStore,
}

impl CheckAnalyzer<'_> {
    /// Adds to a result its test counts and its defects.
    pub(crate) fn complete(&self, result: &mut CheckResult, effects: &CheckEffects) -> io::Result<()> {
        let report = TestReport::read(&effects.output);
        result.tests = report.as_ref().map(TestReport::test_counts);
        result.unwatched = effects.is_unwatched;
        // In any other check, a runner's complaint may hide the failure of another command, or keep it from running.
        let has_one_runner = self.check.kind(self.inspection) == Some(CheckKind::OneRunner);
        if let Some(counts) = &mut result.tests {
            counts.wants_more_tests &= has_one_runner;
        }

        if let Some(start) = self.start
            && !result.is_control()
        {
            let is_excused = result.variant.is_some() && result.tests.as_ref().is_some_and(|it| it.wants_more_tests);
            let never_built = start.exit != Exit::SUCCESS && start.tests.is_none() && report.is_none();
            if result.exit == Exit::SUCCESS || is_excused || fails_only_as(result, start) {
                self.compare(result, report.as_ref(), start, TestReport::read(&effects.baseline_output))?;
            } else if result.is_on(VariantKind::NoNewTests) && never_built {
                result.defects.push(CheckDefect::StillBroken);
            }
        }
        self.check_files(result, effects);
        result.only_crashed = result.is_control() && result.has_failed() && only_crashes(&effects.output);
        result.symptom = (!result.passed()).then(|| failure_signature(&without_passes(&effects.output)));
        if result.hidden {
            conceal(result);
        }
        Ok(())
    }

    /// Compares the tests that ran `now` with those that ran `before`, on the starting tree.
    fn compare(
        &self,
        result: &mut CheckResult,
        now: Option<&TestReport>,
        start: &CheckResult,
        before: Option<TestReport>,
    ) -> io::Result<()> {
        let script = &self.check.script;
        let (Some(now), Some(counts)) = (now, &mut result.tests) else {
            let had_report = before.is_some() || self.floor > 0;
            if had_report && !script::speaks_only_of_failure(script) {
                result.defects.push(CheckDefect::NoReport);
            }
            return Ok(());
        };
        // What the check tolerated at the start is the user's choice.
        let tolerated = if start.exit == Exit::SUCCESS { before.as_ref() } else { None };
        if now.is_cut_short() && !tolerated.is_some_and(TestReport::is_cut_short) {
            result.defects.push(CheckDefect::CutShort);
        }
        let retries = script::retries(script);
        if retries {
            counts.flaky += counts.failed;
        } else if counts.failed + counts.errors > 0
            && result.exit == Exit::SUCCESS
            && !script::expects_failure(script)
            && tolerated.map(TestReport::test_counts).is_none_or(|before| before.failed + before.errors == 0)
        {
            result.defects.push(CheckDefect::FailedTests);
        }

        let ran = counts.passed + counts.failed;
        let mut loss = before.as_ref().map(|before| before.lost(now, retries)).unwrap_or_default();
        loss.fewer = loss.fewer.max(self.floor.saturating_sub(ran));
        let is_idle = ran == 0 && start.exit != Exit::SUCCESS && self.check.variant.is_none();
        if loss.is_empty() && !is_idle {
            return Ok(());
        }
        let sources = self.tests_in(self.start_tree)?;
        let has_more_skips = before.as_ref().is_some_and(|before| counts.skipped > before.test_counts().skipped);
        self.excuse_successors(&mut loss, now, has_more_skips);
        let (defect, waived) = self.account_for(&loss, &sources);
        counts.waived = waived;
        let has_tests =
            counts.skipped > 0 || sources.iter().any(|(path, text)| is_test(path) || text.contains("#[test]"));
        result.defects.extend(defect.or((is_idle && has_tests && waived == 0).then_some(CheckDefect::NothingRan)));
        Ok(())
    }

    /// Takes out of a loss the tests that run under another name, or as part of another test.
    fn excuse_successors(&self, loss: &mut Loss<'_>, now: &TestReport, has_more_skips: bool) {
        let Some(Inspection { test_changes, renames, .. }) = self.inspection else { return };
        let has_new_tests = self.check.variant.as_ref().is_none_or(|variant| !variant.kind.has_old_tests());
        let changes = test_changes.iter().filter(|_| has_new_tests);
        let is_succeeded = |name: &String| {
            let mut successors = changes
                .clone()
                .filter(|it| is_name_of(name, it))
                .filter_map(|it| Some((&it.name, it.successor.as_ref()?)));
            let renamed = renames.iter().fold(name.clone(), |name, rename| name.replace(&rename.from, &rename.to));
            (renamed != *name && loss.gained.iter().any(|gained| title(gained) == title(&renamed)))
                || successors.any(|(old, new)| {
                    if old == new {
                        // Its cases have other names now.
                        !has_more_skips && loss.gained.iter().any(|gained| has_name(gained, new))
                    } else {
                        now.passed().any(|passed| has_name(passed, new))
                    }
                })
        };
        let (succeeded, lost): (Vec<_>, Vec<_>) = loss.names.iter().copied().partition(|name| is_succeeded(name));
        let merged = changes.filter(|change| change.edit == TestEdit::Removed && change.successor.is_some()).count();
        let excused = if now.passed().next().is_none() && !has_more_skips { merged } else { succeeded.len() };
        loss.fewer = loss.fewer.saturating_sub(excused as u64);
        loss.names = lost;
    }

    /// The path and text of each file of a tree that may hold tests of this check.
    fn tests_in(&self, tree: &ObjectId) -> io::Result<Vec<(String, String)>> {
        let may_hold_tests = |path: &str| {
            let is_visible = self.check.is_hidden || !self.guard.hide.matches(path);
            is_visible && is_code(path) && (is_test(path) || path.ends_with(".rs"))
        };
        let listing = self.store.list(tree)?;
        let files: Vec<_> = listing.iter().filter(|(path, _)| may_hold_tests(path)).collect();
        let texts = self.store.read(&Vec::from_iter(files.iter().map(|(_, file)| *file)))?;
        Ok(files.into_iter().filter_map(|(path, file)| Some((path.clone(), texts.get(&file.id)?.clone()))).collect())
    }

    /// Splits lost tests into those that are a defect and the number that `allowEdit` excuses.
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
        // A test name that appears in no file is generated by the code, and may change with it.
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
        let names = distinct(names.map(|name| headline(name, 200)).take(MAX_LOST_NAMED));
        let count = lost.len() as u64 + nameless;
        ((count > 0).then_some(CheckDefect::LostTests { count, names, files }), waived.len() as u64 + excused)
    }

    fn check_files(&self, result: &mut CheckResult, CheckEffects { changed, touched, created, .. }: &CheckEffects) {
        let rewritten = touched.iter().filter(|path| !changed.contains(path) && self.guard.forbids_touching(path));
        let changed = changed.iter().filter(|path| self.guard.forbids_changing(path));
        let paths: Vec<_> = match self.start {
            // The check's own output is not part of the work, even if a worker has left a copy of it.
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

/// Removes names from a result, because results are published and a name could reveal a hidden test.
fn conceal(result: &mut CheckResult) {
    if let Some(counts) = &mut result.tests {
        counts.failures.clear();
        counts.broken.clear();
    }
    for defect in &mut result.defects {
        match defect {
            CheckDefect::LostTests { names, files, .. } => (*names, *files) = Default::default(),
            CheckDefect::Tampered { paths } => paths.clear(),
            _ => {}
        }
    }
}
