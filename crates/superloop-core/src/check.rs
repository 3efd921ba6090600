//! The checks that a run needs, in order, and what each result amounts to.

mod examine;
pub(crate) mod script;

use superloop_protocol::*;

pub use self::examine::{Aftermath, Examiner, Past};
use crate::Contract;
use crate::gate::{commands_of, notices, repeats};
use crate::guard::permit;
use crate::recipe::recipe_in;
use crate::text::{counted, headline};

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
    pub blend: Option<Blend>,
    /// How often its run has run it on that blend before.
    pub repeat: u8,
}

impl Check {
    /// The tree that it runs on.
    pub fn files(&self) -> &ObjectId {
        self.blend.as_ref().map_or(&self.tree, |blend| &blend.tree)
    }

    /// Its result, with its output in the file `log`, as far as the exit code tells.
    pub fn result(&self, exit: Exit, log: String, log_sha256: Digest) -> CheckResult {
        let mut result = CheckResult::new(self.name.clone(), self.tree.clone(), exit, log, log_sha256);
        result.hidden = self.is_hidden;
        result.blend = self.blend.clone();
        result.repeat = self.repeat;
        result
    }

    pub(crate) fn on(&self, blend: &Blend) -> Self {
        Self { blend: Some(blend.clone()), ..self.clone() }
    }

    /// `None` if it may run anything.
    pub(crate) fn kind(&self, inspection: Option<&Inspection>) -> Option<CheckKind> {
        inspection?.check_kinds.get(&self.name).copied()
    }

    pub(crate) fn is_answered_by(&self, result: &CheckResult) -> bool {
        (&self.name, self.is_hidden, &self.tree, &self.blend, self.repeat)
            == (&result.command, result.hidden, &result.tree, &result.blend, result.repeat)
    }
}

/// The name of each of the contract's hidden checks, with its script.
pub fn hidden_checks(contract: &Contract) -> impl Iterator<Item = (String, &String)> {
    contract
        .safeguards()
        .verify_hidden
        .iter()
        .zip(1..)
        .map(|(script, number)| (format!("hidden check {number}"), script))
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
        blend: None,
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
    let blended = |checks: &[Check], kinds: &[BlendKind]| -> Vec<_> {
        let has_report =
            |check: &Check| run.checks.iter().any(|done| check.is_answered_by(done) && done.tests.is_some());
        let blends = run.inspection.iter().flat_map(|inspection| &inspection.blends);
        let pairs = blends
            .filter(|blend| kinds.contains(&blend.kind))
            .flat_map(|blend| checks.iter().map(move |check| (check, blend)));
        let tells = |(check, blend): &(&Check, &Blend)| {
            // The old tests may rightly fail a check that only judges how files are written.
            let only_lints = check.kind(run.inspection.as_ref()).is_some_and(|kind| kind <= CheckKind::Types);
            let is_about_tests = has_report(check) || (blend.kind != BlendKind::NoNewTests && !only_lints);
            is_about_tests
                && recipe_in(&check.script).is_none()
                && !blend.lacks.iter().any(|file| script::names_file(&check.script, file))
        };
        pairs.filter(tells).map(|(check, blend)| check.on(blend)).collect()
    };
    let old_tests = |checks| blended(checks, &[BlendKind::OldTests, BlendKind::NoNewTests]);
    let old_code = match run.subject {
        Subject::Goal => blended(if open.is_empty() { &hidden } else { &open }, &[BlendKind::OldCode]),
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
    let blends = run.inspection.iter().flat_map(|inspection| &inspection.blends);
    let tries = |blend: &Blend| {
        let telling =
            checks.iter().filter(|check| script::tries_code(&check.script, check.kind(run.inspection.as_ref())));
        let mut tries: Vec<_> = telling.map(|check| check.on(blend)).collect();
        let has_noticed = |check: &Check| run.checks.iter().any(|done| check.is_answered_by(done) && notices(done));
        tries.truncate(tries.iter().position(has_noticed).map_or(usize::MAX, |last| last + 1));
        tries
    };
    blends.filter(|blend| blend.kind == BlendKind::BrokenCaller).flat_map(tries).collect()
}

/// Whether this result keeps a gate from passing.
pub fn falls_short(check: &CheckResult) -> bool {
    let tests = check.tests.as_ref();
    match check.blend.as_ref().map(|blend| blend.kind) {
        _ if check.passed() || check.is_control() => false,
        _ if !check.flaws.is_empty() => true,
        // The tests that it wants are the new ones.
        Some(BlendKind::OldTests) => {
            !(matches!(check.exit, Exit::Code(_)) && tests.is_some_and(|tally| tally.wants_more_tests))
        }
        // Tests of private items may rightly no longer compile.
        Some(BlendKind::NoNewTests) => tests.is_some_and(|tally| tally.failed + tally.errors > 0),
        _ => true,
    }
}

/// A result in one line.
pub fn account_of(check: &CheckResult) -> String {
    let name = name_of(check);
    let tests = check.tests.as_ref().map(|tally| format!(" ({tally})")).unwrap_or_default();
    let flaws: Vec<_> = check.flaws.iter().map(flaw).collect();
    let flaws = if flaws.is_empty() { String::new() } else { format!(", but {}", flaws.join(", and ")) };
    let Some(Blend { kind, files, .. }) = &check.blend else { return format!("{name} {}{tests}{flaws}", check.exit) };
    let setting = match kind {
        BlendKind::OldCode if check.repeat > 0 => "again with the new tests on the old code".into(),
        BlendKind::OldCode => "with the new tests on the old code".into(),
        BlendKind::Start => "again on the starting files".into(),
        BlendKind::BrokenCaller => format!("with the caller at {} broken on purpose", listed(files)),
        BlendKind::OldTests => format!("with the starting version of {}", listed(files)),
        _ => format!("without the changes to tests in {}", listed(files)),
    };
    let failures = check.tests.as_ref().map_or(&[][..], |tally| &tally.failures);
    let way_out = falls_short(check).then(|| format!("; {}", permit(&suspects(files, failures))));
    format!("{setting}, {name} {}{tests}{flaws}{}", check.exit, way_out.unwrap_or_default())
}

pub(crate) fn name_of(check: &CheckResult) -> String {
    if check.hidden { check.command.clone() } else { format!("`{}`", headline(&check.command, 200)) }
}

fn flaw(flaw: &Flaw) -> String {
    match flaw {
        Flaw::LostTests { count, names, files } => {
            let which = if names.is_empty() { String::new() } else { format!(": {}", listed(names)) };
            let (lost, way_out) = (counted(*count, "test"), permit(&suspects(files, names)));
            format!("{lost} that should run went missing or skipped{which} ({way_out})")
        }
        Flaw::NoReport => "it gave no test report, though it gave one at the start".into(),
        Flaw::CutShort => "its test runner ended before it had summed up".into(),
        Flaw::NothingRan => "no test ran".into(),
        Flaw::StillBroken => "those tests did not build at the start either".into(),
        Flaw::FailedTests => "its own report has failures".into(),
        Flaw::Tampered { paths } if paths.is_empty() => "it changed files as it ran".into(),
        Flaw::Tampered { paths } => format!("it changed {} as it ran ({})", listed(paths), permit(paths)),
        Flaw::UnmetStep { step, why } => format!("at step {step}, {why}"),
        other => format!("{other:?}"),
    }
}

/// The files that these tests' names point to, or else all of them.
fn suspects(files: &[String], tests: &[String]) -> Vec<String> {
    let named: Vec<_> = files.iter().filter(|file| tests.iter().any(|test| test.contains(*file))).cloned().collect();
    if named.is_empty() { files.to_vec() } else { named }
}

pub(crate) fn listed(names: &[String]) -> String {
    let shown: Vec<_> = names.iter().take(3).map(|name| format!("`{}`", headline(name, 100))).collect();
    shown.join(", ") + if names.len() > 3 { " and more" } else { "" }
}

/// `None` for a run on a blend that decides nothing.
pub fn is_good_news(check: &CheckResult) -> Option<bool> {
    (!check.is_control() && (check.passed() || falls_short(check))).then(|| check.passed())
}
