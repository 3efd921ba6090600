//! The checks that a run needs, in order, and what each result amounts to.

use superloop_protocol::{
    CheckDefect, CheckKind, CheckResult, Digest, Exit, Inspection, ObjectId, RunProgress, Subject, TreeVariant,
    VariantKind,
};

use super::counter_evidence::repeats;
use super::guard::permit;
use super::script;
use super::script::recipe_in;
use crate::base::text::{counted, headline, listed};
use crate::contract::document::{Contract, commands_of, hidden_checks};
use crate::verdict::risk::notices;

/// One command, on one tree.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Check {
    /// What the record calls it: its script, unless it is hidden.
    pub name: String,
    pub script: String,
    pub is_hidden: bool,
    /// The snapshot that it is about.
    pub tree: ObjectId,
    pub variant: Option<TreeVariant>,
    /// How often its run has run it on that blend before.
    pub repeat: u8,
}

impl Check {
    /// The tree that it runs on.
    pub fn files(&self) -> &ObjectId {
        self.variant.as_ref().map_or(&self.tree, |variant| &variant.tree)
    }

    /// Its result, with its output in the file `log`, as far as the exit code tells.
    pub fn result(&self, exit: Exit, log: String, log_sha256: Digest) -> CheckResult {
        let mut result = CheckResult::new(self.name.clone(), self.tree.clone(), exit, log, log_sha256);
        result.hidden = self.is_hidden;
        result.variant = self.variant.clone();
        result.repeat = self.repeat;
        result
    }

    pub(crate) fn on(&self, variant: &TreeVariant) -> Self {
        Self { variant: Some(variant.clone()), ..self.clone() }
    }

    /// `None` if it may run anything.
    pub(crate) fn kind(&self, inspection: Option<&Inspection>) -> Option<CheckKind> {
        inspection?.check_kinds.get(&self.name).copied()
    }

    pub(crate) fn is_answered_by(&self, result: &CheckResult) -> bool {
        (&self.name, self.is_hidden, &self.tree, &self.variant, self.repeat)
            == (&result.command, result.hidden, &result.tree, &result.variant, result.repeat)
    }
}

/// A run's checks, in rounds. One failure ends the run with its round, so a hidden check tells a
/// worker nothing until all else has passed.
pub(crate) fn rounds(contract: &Contract, run: &RunProgress) -> Vec<Vec<Check>> {
    let tree = &run.snapshot().tree;
    let check = |name, script: &String, is_hidden| Check {
        name,
        script: script.clone(),
        is_hidden,
        tree: tree.clone(),
        variant: None,
        repeat: 0,
    };
    let open: Vec<_> =
        commands_of(contract, &run.subject).into_iter().map(|script| check(script.clone(), script, false)).collect();
    let is_whole = !matches!(run.subject, Subject::Part(_)) || contract.parts().len() == 1;
    let hidden: Vec<_> =
        hidden_checks(contract).filter(|_| is_whole).map(|(name, script)| check(name, script, true)).collect();
    if run.subject == Subject::Baseline {
        return vec![[open, hidden].concat()];
    }
    let on_variants = |checks: &[Check], kinds: &[VariantKind]| -> Vec<_> {
        let has_report =
            |check: &Check| run.checks.iter().any(|done| check.is_answered_by(done) && done.tests.is_some());
        let variants = run.inspection.iter().flat_map(|inspection| &inspection.variants);
        let pairs = variants
            .filter(|variant| kinds.contains(&variant.kind))
            .flat_map(|variant| checks.iter().map(move |check| (check, variant)));
        let tells = |(check, variant): &(&Check, &TreeVariant)| {
            // The old tests may rightly fail a check that only judges how files are written.
            let only_lints = check.kind(run.inspection.as_ref()).is_some_and(|kind| kind <= CheckKind::Types);
            let is_about_tests = has_report(check) || (variant.kind != VariantKind::NoNewTests && !only_lints);
            is_about_tests
                && recipe_in(&check.script).is_none()
                && !variant.lacks.iter().any(|file| script::names_file(&check.script, file))
        };
        pairs.filter(tells).map(|(check, variant)| check.on(variant)).collect()
    };
    let old_tests = |checks| on_variants(checks, &[VariantKind::OldTests, VariantKind::NoNewTests]);
    let old_code = match run.subject {
        Subject::Goal => on_variants(if open.is_empty() { &hidden } else { &open }, &[VariantKind::OldCode]),
        _ => Vec::new(),
    };
    let (open_again, hidden_again) = (old_tests(&open), old_tests(&hidden));
    let all = [&open[..], &hidden].concat();
    let repeats = repeats(run, &all, &old_code);
    let mut rounds = vec![open, open_again, hidden, hidden_again, old_code];
    rounds.extend(repeats);
    rounds.push(with_broken_callers(run, &all));
    rounds
}

/// For each caller, the checks up to the first that notices it broken.
fn with_broken_callers(run: &RunProgress, checks: &[Check]) -> Vec<Check> {
    let variants = run.inspection.iter().flat_map(|inspection| &inspection.variants);
    let tries = |variant: &TreeVariant| {
        let telling =
            checks.iter().filter(|check| script::tries_code(&check.script, check.kind(run.inspection.as_ref())));
        let mut tries: Vec<_> = telling.map(|check| check.on(variant)).collect();
        let has_noticed = |check: &Check| run.checks.iter().any(|done| check.is_answered_by(done) && notices(done));
        tries.truncate(tries.iter().position(has_noticed).map_or(usize::MAX, |last| last + 1));
        tries
    };
    variants.filter(|variant| variant.kind == VariantKind::BrokenCaller).flat_map(tries).collect()
}

/// Whether this result keeps a gate from passing.
pub fn fails_gate(check: &CheckResult) -> bool {
    let tests = check.tests.as_ref();
    match check.variant.as_ref().map(|variant| variant.kind) {
        _ if check.passed() || check.is_control() => false,
        _ if !check.defects.is_empty() => true,
        // The tests that it wants are the new ones.
        Some(VariantKind::OldTests) => {
            !(matches!(check.exit, Exit::Code(_)) && tests.is_some_and(|test_counts| test_counts.wants_more_tests))
        }
        // Tests of private items may rightly no longer compile.
        Some(VariantKind::NoNewTests) => tests.is_some_and(|test_counts| test_counts.failed + test_counts.errors > 0),
        _ => true,
    }
}

/// A result in one line.
pub fn describe_check(check: &CheckResult) -> String {
    let name = name_of(check);
    let tests = check.tests.as_ref().map(|test_counts| format!(" ({test_counts})")).unwrap_or_default();
    let defects: Vec<_> = check.defects.iter().map(defect).collect();
    let defects = if defects.is_empty() { String::new() } else { format!(", but {}", defects.join(", and ")) };
    let Some(TreeVariant { kind, files, .. }) = &check.variant else {
        return format!("{name} {}{tests}{defects}", check.exit);
    };
    let setting = match kind {
        VariantKind::OldCode if check.repeat > 0 => "again with the new tests on the old code".into(),
        VariantKind::OldCode => "with the new tests on the old code".into(),
        VariantKind::Start => "again on the starting files".into(),
        VariantKind::BrokenCaller => format!("with the caller at {} broken on purpose", listed(files)),
        VariantKind::OldTests => format!("with the starting version of {}", listed(files)),
        _ => format!("without the changes to tests in {}", listed(files)),
    };
    let failures = check.tests.as_ref().map_or(&[][..], |test_counts| &test_counts.failures);
    let way_out = fails_gate(check).then(|| format!("; {}", permit(&suspects(files, failures))));
    format!("{setting}, {name} {}{tests}{defects}{}", check.exit, way_out.unwrap_or_default())
}

pub(crate) fn name_of(check: &CheckResult) -> String {
    if check.hidden { check.command.clone() } else { format!("`{}`", headline(&check.command, 200)) }
}

fn defect(defect: &CheckDefect) -> String {
    match defect {
        CheckDefect::LostTests { count, names, files } => {
            let which = if names.is_empty() { String::new() } else { format!(": {}", listed(names)) };
            let (lost, way_out) = (counted(*count, "test"), permit(&suspects(files, names)));
            format!("{lost} that should run went missing or skipped{which} ({way_out})")
        }
        CheckDefect::NoReport => "it gave no test report, though it gave one at the start".into(),
        CheckDefect::CutShort => "its test runner ended before it had summed up".into(),
        CheckDefect::NothingRan => "no test ran".into(),
        CheckDefect::StillBroken => "those tests did not build at the start either".into(),
        CheckDefect::FailedTests => "its own report has failures".into(),
        CheckDefect::Tampered { paths } if paths.is_empty() => "it changed files as it ran".into(),
        CheckDefect::Tampered { paths } => format!("it changed {} as it ran ({})", listed(paths), permit(paths)),
        CheckDefect::UnmetStep { step, why } => format!("at step {step}, {why}"),
        other => format!("{other:?}"),
    }
}

/// The files that these tests' names point to, or else all of them.
fn suspects(files: &[String], tests: &[String]) -> Vec<String> {
    let named: Vec<_> = files.iter().filter(|file| tests.iter().any(|test| test.contains(*file))).cloned().collect();
    if named.is_empty() { files.to_vec() } else { named }
}

/// `None` for a run on a blend that decides nothing.
pub fn is_good_news(check: &CheckResult) -> Option<bool> {
    (!check.is_control() && (check.passed() || fails_gate(check))).then(|| check.passed())
}
