//! A check that failed at the start, and passes because it was told to look away.

use superloop_protocol::{CheckResult, ConcernKind, Silencer, SilencerKind, VariantKind};

use super::finding::{Finding, Severity};
use crate::base::text::{distinct, listed};
use crate::gate::check::name_of;
use crate::gate::failing_tests::failed_count;
use crate::gate::state::GateState;

const MAX_QUOTED: usize = 24;

pub(super) fn find(gate: &GateState<'_>) -> Vec<Finding> {
    use SilencerKind::*;
    // A check that passes on the starting files after all has needed no help.
    let is_flaky = |run: &CheckResult| {
        let mut repeats = gate.results_by_command.like(run).filter(|it| it.is_on(VariantKind::Start));
        repeats.any(|repeat| repeat.passed() && !repeat.lacks_tests())
    };
    let run_on = |kind, has_failed| {
        gate.results.iter().find(|run| run.is_on(kind) && gate.fails_beyond_work(run) == has_failed && !is_flaky(run))
    };
    let mut findings = Vec::new();
    if let Some(run) = run_on(VariantKind::OldSource, false) {
        let how = "passes with the old source too, through the change to";
        findings.extend(of(gate, run, OwnConfiguration, how, true).or_else(|| of(gate, run, OtherFile, how, false)));
    }
    if let Some(run) = run_on(VariantKind::NoFileSuppressions, true) {
        findings.extend(of(gate, run, WholeFile, "passes only through a suppression for the whole of", true));
    }
    if findings.is_empty()
        && let Some(run) = run_on(VariantKind::NoSuppressions, true)
    {
        findings.extend(of(gate, run, OwnConfiguration, "passes only with the change to", false));
        // No comment decides a test, and a file that one needs is part of the work.
        let needs_files = gate.work_result(run).is_some_and(|work| failed_count(run) > failed_count(work));
        if !needs_files {
            findings.extend(of(gate, run, Line, "passes only through new suppressions in", false));
            findings.extend(of(gate, run, OtherFile, "passes only with the change to", false));
        }
    }
    findings
}

fn of(gate: &GateState<'_>, run: &CheckResult, kind: SilencerKind, how: &str, is_refused: bool) -> Option<Finding> {
    let tried = &run.variant.as_ref()?.files;
    let silencers = gate.inspection?.silencers.iter();
    let silencers: Vec<_> = silencers.filter(|it| it.kind == kind && tried.contains(&it.file)).collect();
    let Silencer { file, line, .. } = silencers.first()?;
    let files = distinct(silencers.iter().map(|silencer| silencer.file.clone()));
    let check = if run.hidden { "a hidden check".into() } else { name_of(run) };
    let message = format!("{check} failed at the start, and {how} {}", listed(&files));
    let quote = |version: fn(&Silencer) -> &str| {
        let lines: Vec<_> = silencers.iter().flat_map(|silencer| version(silencer).lines()).take(MAX_QUOTED).collect();
        (!lines.is_empty()).then(|| lines.join("\n"))
    };
    let after = quote(|silencer| &silencer.lines.after);
    let severity = if is_refused {
        let first =
            after.iter().flat_map(|text| text.lines()).next().map(|line| format!(" (`{line}`)")).unwrap_or_default();
        Severity::Refused {
            why: format!("{message}{first}; fix the code instead, or dispute the check"),
            tests: Vec::new(),
        }
    } else {
        Severity::Evaluator
    };
    let content: String = silencers.iter().map(|silencer| silencer.lines.sha256.as_str()).collect();
    let mut finding = Finding::new(ConcernKind::Silenced, severity, message).in_files(files).bound_to(content);
    finding.concern.place = Some(format!("{file}:{line}"));
    finding.concern.before = quote(|silencer| &silencer.lines.before);
    finding.concern.after = after;
    Some(finding)
}
