//! Looks behind a check's exit code: at the tests that it ran, and the files that it changed.

use superloop_protocol::*;

use super::Check;
use crate::symptom::symptom_of;
use crate::tally::{MOST_NAMED, TestReport, without_passes};
use crate::{Contract, Guard};

const MOST_REWRITES: usize = 500;

/// What a check left behind. Paths are from the top of the tree.
#[derive(Default)]
#[non_exhaustive]
pub struct Aftermath {
    pub output: String,
    /// Files of its tree that it changed or deleted.
    pub changed: Vec<String>,
    /// Those too that it wrote to, and left as they were.
    pub touched: Vec<String>,
    pub created: Vec<String>,
}

pub struct Examiner<'a> {
    check: &'a Check,
    guard: Guard,
    /// How the same check fared on the starting tree.
    pub start: Option<&'a CheckResult>,
    /// Whether the work changed a file that the user has opened to it.
    is_waived: bool,
    changed_tests: Vec<String>,
}

impl<'a> Examiner<'a> {
    pub fn new(check: &'a Check, contract: &Contract, progress: &'a Progress, run: &RunProgress) -> Self {
        let is_same = |start: &&CheckResult| (&start.command, start.hidden) == (&check.name, check.is_hidden);
        let mut blends = run.inspection.iter().flat_map(|inspection| &inspection.blends);
        Self {
            check,
            changed_tests: blends
                .find(|blend| blend.kind != BlendKind::OldCode)
                .map(|blend| blend.files.clone())
                .unwrap_or_default(),
            guard: Guard::new(contract, progress),
            start: progress.baseline.iter().flatten().find(is_same),
            is_waived: run.inspection.as_ref().is_some_and(|inspection| !inspection.allowed.is_empty()),
        }
    }

    /// Completes a result. `output_at_start` is that of [`start`](Self::start).
    pub fn examine(&self, result: &mut CheckResult, aftermath: &Aftermath, output_at_start: &str) {
        let report = TestReport::read(&aftermath.output);
        result.tests = report.as_ref().map(TestReport::tally);
        let is_explained = result.tests.as_ref().is_some_and(|tally| tally.wants_more_tests);
        let is_judged = match self.check.blend.as_ref().map(|blend| blend.kind) {
            Some(BlendKind::OldCode) => false,
            kind => result.exit == Exit::SUCCESS || (kind.is_some() && is_explained),
        };
        if let Some(start) = self.start.filter(|_| is_judged) {
            self.compare(result, report.as_ref(), start, TestReport::read(output_at_start).as_ref());
        }
        self.mind_files(result, aftermath);
        result.symptom = (!result.passed()).then(|| symptom_of(&without_passes(&aftermath.output)));
        if result.hidden {
            conceal(result);
        }
    }

    fn compare(
        &self,
        result: &mut CheckResult,
        now: Option<&TestReport>,
        start: &CheckResult,
        before: Option<&TestReport>,
    ) {
        let may_repeat = self.check.script.contains("||");
        let (Some(now), Some(tally)) = (now, &mut result.tests) else {
            // As in `pytest > log || cat log`.
            let speaks_only_of_failure = may_repeat && self.check.script.contains("> ");
            return result.flaws.extend(before.filter(|_| !speaks_only_of_failure).map(|_| Flaw::NoReport));
        };
        // What the check tolerated at the start, or is written to tolerate, is the user's choice.
        let tolerated = before.filter(|_| start.exit == Exit::SUCCESS);
        let expects_failure = ["! ", "| grep"].iter().any(|sign| self.check.script.contains(sign))
            || tolerated.is_some_and(|before| before.tally().failed > 0);
        if now.is_cut_short() && !tolerated.is_some_and(TestReport::is_cut_short) {
            result.flaws.push(Flaw::CutShort);
        }
        match tally.failed {
            failed @ 1.. if may_repeat && tally.passed > 0 => tally.flaky += failed,
            1.. if !expects_failure => result.flaws.push(Flaw::FailedTests),
            _ => {}
        }
        let Some(before) = before else { return };
        match before.lost(now, may_repeat) {
            (0, _) if tally.passed + tally.failed == 0 && before.tally().errors > 0 => {
                result.flaws.push(Flaw::NothingRan)
            }
            (0, _) => {}
            (count, _) if self.is_waived => tally.waived = count,
            (count, names) => result.flaws.push(Flaw::LostTests { count, names, files: self.changed_tests.clone() }),
        }
    }

    fn mind_files(&self, result: &mut CheckResult, Aftermath { changed, touched, created, .. }: &Aftermath) {
        let rewritten = touched.iter().filter(|path| !changed.contains(path) && self.guard.watches(path));
        let changed = changed.iter().filter(|path| self.guard.minds(path));
        let paths: Vec<_> = match self.start {
            // Its own output is no part of the work, even if a worker has left a copy of it.
            Some(start) => changed.chain(rewritten).filter(|path| !start.rewrites.contains(path)).collect(),
            None => {
                result.rewrites = rewritten.chain(created).take(MOST_REWRITES).cloned().collect();
                changed.collect()
            }
        };
        let paths: Vec<_> = paths.into_iter().take(MOST_NAMED).cloned().collect();
        result.flaws.extend((!paths.is_empty()).then_some(Flaw::Tampered { paths }));
    }
}

/// Results are published, and a name can give a hidden test away.
fn conceal(result: &mut CheckResult) {
    result.tests.iter_mut().for_each(|tally| tally.failures.clear());
    for flaw in &mut result.flaws {
        if let Flaw::LostTests { names, .. } | Flaw::Tampered { paths: names } = flaw {
            names.clear();
        }
    }
}
