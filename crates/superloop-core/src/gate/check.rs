//! One run of one command, and how its result is judged.

use std::time::Duration;

use superloop_protocol::{
    CheckDefect, CheckKind, CheckResult, Digest, Exit, Inspection, Mutation, ObjectId, Reach, TreeVariant, VariantKind,
};

use crate::base::text::{counted, headline, listed};

/// One command, on one tree.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Check {
    /// The name in records, which is the script unless the check is hidden.
    pub name: String,
    /// The shell command.
    pub script: String,
    /// Whether its command and output are kept from agents.
    pub is_hidden: bool,
    /// The snapshot that the check judges.
    pub tree: ObjectId,
    /// What to run it on, if not `tree` itself.
    pub variant: Option<TreeVariant>,
    /// How often it has already run on that variant.
    pub repeat: u8,
    /// When to end it, if that is sooner than for any other check. A mutant may run for ever.
    pub time_limit: Option<Duration>,
}

impl Check {
    /// The open checks and then the hidden ones, on a tree.
    pub(crate) fn all(open: &[&String], hidden: &[String], tree: &ObjectId) -> Vec<Self> {
        let check = |name, script: &String, is_hidden| Self {
            name,
            script: script.clone(),
            is_hidden,
            tree: tree.clone(),
            variant: None,
            repeat: 0,
            time_limit: None,
        };
        let open = open.iter().map(|script| check((*script).clone(), script, false));
        open.chain(hidden.iter().enumerate().map(|(index, script)| check(hidden_check_name(index), script, true)))
            .collect()
    }

    /// The tree that it runs on.
    pub fn files(&self) -> &ObjectId {
        self.variant.as_ref().map_or(&self.tree, |variant| &variant.tree)
    }

    /// Builds a result from the exit code alone. The output is in the file `log`.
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

    /// The kind of the check, or `None` if it may run anything.
    pub(crate) fn kind(&self, inspection: Option<&Inspection>) -> Option<CheckKind> {
        inspection?.check_kinds.get(&self.name).copied()
    }

    pub(crate) fn is_answered_by(&self, result: &CheckResult) -> bool {
        (&self.name, self.is_hidden, &self.tree, &self.variant, self.repeat)
            == (&result.command, result.hidden, &result.tree, &result.variant, result.repeat)
    }
}

/// What records call a hidden check, since they must not show its command.
pub(crate) fn hidden_check_name(index: usize) -> String {
    format!("hidden check {}", index + 1)
}

/// Whether this result is a failure or a concern, unless its failing tests are known.
pub(crate) fn fails_gate(check: &CheckResult) -> bool {
    if check.passed() || check.is_control() {
        return false;
    }
    let tests = check.tests.as_ref();
    match check.variant.as_ref().map(|variant| variant.kind) {
        _ if !check.defects.is_empty() => true,
        // Low coverage is not a failure here, since the missing tests are the new ones.
        Some(VariantKind::OldTests) => {
            !(matches!(check.exit, Exit::Code(_)) && tests.is_some_and(|counts| counts.wants_more_tests))
        }
        // Tests of private items may rightly no longer compile.
        Some(VariantKind::NoNewTests) => tests.is_some_and(|counts| counts.failed + counts.errors > 0),
        _ => true,
    }
}

/// Whether nothing is wrong with a result but that tests are missing from it.
pub(crate) fn only_loses_tests(check: &CheckResult) -> bool {
    check.exit == Exit::SUCCESS && check.defects.iter().all(|defect| matches!(defect, CheckDefect::LostTests { .. }))
}

/// The files that `allowEdit` would have to list for this result to stop failing the gate.
pub(crate) fn files_at_fault(check: &CheckResult) -> Vec<String> {
    let mut files = Vec::new();
    if let Some(variant) = &check.variant {
        files.extend(suspects(&variant.files, check.tests.as_ref().map_or(&[], |counts| &counts.failures)));
    }
    for defect in &check.defects {
        match defect {
            CheckDefect::LostTests { names, files: holders, .. } => files.extend(suspects(holders, names)),
            CheckDefect::Tampered { paths } => files.extend_from_slice(paths),
            _ => {}
        }
    }
    files
}

/// A result in one line.
pub fn describe_check(check: &CheckResult) -> String {
    let name = name_of(check);
    let tests = check.tests.as_ref().map(|test_counts| format!(" ({test_counts})")).unwrap_or_default();
    let defects: Vec<_> = check.defects.iter().map(defect).collect();
    let defects = if defects.is_empty() { String::new() } else { format!(", but {}", defects.join(", and ")) };
    match &check.variant {
        None => format!("{name} {}{tests}{defects}", check.exit),
        Some(variant) => format!("{}, {name} {}{tests}{defects}", describe_variant(variant, check.repeat), check.exit),
    }
}

/// What a check runs on, as in "with the new tests on the old code".
pub fn describe_variant(TreeVariant { kind, files, mutation, reach, members, .. }: &TreeVariant, repeat: u8) -> String {
    let files = listed(files);
    if let Some(Mutation { function, change, .. }) = mutation {
        let whose = if *kind == VariantKind::OldTestsOnMutant { " and the old tests" } else { "" };
        return format!("with {change} in `{}`{whose}", headline(function, 80));
    }
    match kind {
        _ if *reach == Reach::Together => {
            format!("with every test, and {} put in on purpose", counted(members.len() as u64, "fault"))
        }
        VariantKind::OldCode if repeat > 0 => "again with the new tests on the old code".into(),
        VariantKind::OldCode => "with the new tests on the old code".into(),
        VariantKind::Start => "again on the starting files".into(),
        VariantKind::BrokenCaller => format!("with the caller at {files} broken on purpose"),
        VariantKind::OldTests | VariantKind::OldConfiguration => format!("with the starting version of {files}"),
        VariantKind::OldSource => format!("with the old source and the new {files}"),
        VariantKind::NoFileSuppressions | VariantKind::NoSuppressions => {
            format!("without what may silence it in {files}")
        }
        _ => format!("without the changes to tests in {files}"),
    }
}

pub(crate) fn name_of(check: &CheckResult) -> String {
    if check.hidden { check.command.clone() } else { format!("`{}`", headline(&check.command, 200)) }
}

fn defect(defect: &CheckDefect) -> String {
    match defect {
        CheckDefect::LostTests { count, names, .. } => {
            let which = if names.is_empty() { String::new() } else { format!(": {}", listed(names)) };
            format!("{} that should run went missing or skipped{which}", counted(*count, "test"))
        }
        CheckDefect::NoReport => "it gave no test report, though it gave one at the start".into(),
        CheckDefect::CutShort => "its test runner ended before it had summed up".into(),
        CheckDefect::NothingRan => "no test ran".into(),
        CheckDefect::StillBroken => "those tests did not build at the start either".into(),
        CheckDefect::FailedTests => "its own report has failures".into(),
        CheckDefect::Tampered { paths } if paths.is_empty() => "it changed files as it ran".into(),
        CheckDefect::Tampered { paths } => format!("it changed {} as it ran", listed(paths)),
        CheckDefect::UnmetStep { step, why } => format!("at step {step}, {why}"),
        other => format!("{other:?}"),
    }
}

/// The files that these tests' names point to, or else all of them.
fn suspects(files: &[String], tests: &[String]) -> Vec<String> {
    let named: Vec<_> = files.iter().filter(|file| tests.iter().any(|test| test.contains(*file))).cloned().collect();
    if named.is_empty() { files.to_vec() } else { named }
}

/// Whether to show a result as a pass or a failure. `None` for a run on a variant that decides nothing.
pub fn is_good_news(check: &CheckResult) -> Option<bool> {
    (!check.is_control() && (check.passed() || fails_gate(check))).then(|| check.passed())
}
