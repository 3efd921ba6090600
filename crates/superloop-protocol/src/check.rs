//! What the engine saw of a snapshot: what its changes amount to, and how its checks fared.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

use crate::macros::{apply, choice, object};
use crate::{
    Artifact, BackendName, ChangedFunction, ChangedLines, Digest, Exit, Impact, Mutation, ObjectId, Rename, Silencer,
    Suspect, TestChange,
};

/// What the gate's rules found on comparing a snapshot with the starting tree.
#[apply(object)]
#[non_exhaustive]
pub struct Inspection {
    pub tree: ObjectId,
    #[serde(rename = "breaches")]
    pub violations: Vec<Violation>,
    /// The further trees that the checks must be run on.
    #[serde(rename = "blends")]
    pub variants: Vec<TreeVariant>,
    /// Changed files that `allowEdit` names.
    pub allowed: Vec<String>,
    /// Only at the Goal Gate.
    #[doc(hidden)]
    pub impact: Option<Impact>,
    /// What each check is known to run, by its name. Any other check may run anything.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    #[doc(hidden)]
    pub check_kinds: BTreeMap<String, CheckKind>,
    /// For a check such as `lint && test`, the places of the steps that only lint.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    #[doc(hidden)]
    pub lint_steps: BTreeMap<String, Vec<usize>>,
    /// The checks that run several tools, so that the failure of one may hide that of another.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[doc(hidden)]
    pub compound_checks: Vec<String>,
    /// How many lines of source the work has written, which shows whether a Part is growing.
    #[serde(default, skip_serializing_if = "crate::macros::is_zero")]
    #[doc(hidden)]
    pub new_code_lines: u64,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[doc(hidden)]
    pub test_changes: Vec<TestChange>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[doc(hidden)]
    pub renames: Vec<Rename>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[doc(hidden)]
    pub suspects: Vec<Suspect>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[doc(hidden)]
    pub silencers: Vec<Silencer>,
    /// Only for the whole change.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[doc(hidden)]
    pub functions: Vec<ChangedFunction>,
    /// How many more functions have changed than are listed.
    #[serde(default, skip_serializing_if = "crate::macros::is_zero")]
    #[doc(hidden)]
    pub more_functions: u64,
    /// Whether the mutants of the `functions` have been made, which waits until the checks have passed.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    #[doc(hidden)]
    pub has_mutants: bool,
}

/// What a check runs, once every one of its commands has been recognised.
#[apply(choice)]
#[derive(PartialOrd, Ord)]
#[doc(hidden)]
pub enum CheckKind {
    /// Only formatters and linters.
    Style,
    /// Also a compiler or a type checker.
    Types,
    /// Also exactly one test runner.
    OneRunner,
    SeveralRunners,
}

impl Inspection {
    pub fn new(tree: ObjectId) -> Self {
        Self {
            tree,
            violations: Vec::new(),
            variants: Vec::new(),
            allowed: Vec::new(),
            impact: None,
            check_kinds: BTreeMap::new(),
            lint_steps: BTreeMap::new(),
            compound_checks: Vec::new(),
            new_code_lines: 0,
            test_changes: Vec::new(),
            renames: Vec::new(),
            suspects: Vec::new(),
            silencers: Vec::new(),
            functions: Vec::new(),
            more_functions: 0,
            has_mutants: false,
        }
    }
}

/// A change that a rule of the gate refuses, whatever the checks say.
#[apply(object)]
#[non_exhaustive]
pub struct Violation {
    /// The file, relative to the top of the tree.
    pub path: String,
    /// The rule's name, such as `protected`.
    pub rule: String,
    /// What the change did, as in "it changed `pytest.ini`, which decides a check". Format 1 has none.
    pub message: Option<String>,
    /// What format 1 has in the place of a message: the entry that changed, or the kind of secret.
    pub detail: Option<String>,
    /// Whether the user can permit it, with `allowEdit`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_waivable: bool,
    /// Whether the file configures a check. The gate then tries both versions of it, instead of refusing.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    #[doc(hidden)]
    pub decides_check: bool,
    #[doc(hidden)]
    pub lines: Option<ChangedLines>,
}

impl Violation {
    /// A violation that nobody can permit.
    pub fn new(rule: &str, path: &str, message: impl Into<String>) -> Self {
        Self {
            path: path.into(),
            rule: rule.into(),
            message: Some(message.into()),
            detail: None,
            is_waivable: false,
            decides_check: false,
            lines: None,
        }
    }

    /// Lets the user permit it, with `allowEdit`.
    pub fn waivable(self) -> Self {
        Self { is_waivable: true, ..self }
    }
}

impl fmt::Display for Violation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.message {
            Some(message) => f.write_str(message),
            None => {
                write!(f, "the change to `{}` breaks the rule `{}`", self.path, self.rule)?;
                self.detail.iter().try_for_each(|detail| write!(f, ": {detail}"))
            }
        }
    }
}

/// A tree made partly of a snapshot and partly of the starting files.
#[apply(object)]
#[non_exhaustive]
pub struct TreeVariant {
    pub kind: VariantKind,
    pub tree: ObjectId,
    /// The first few test files that it is about, or the place of its caller.
    pub files: Vec<String>,
    /// New test files that it lacks although a check names them. It has nothing to tell that check.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub lacks: Vec<String>,
    /// Whether the engine spliced tests into it that use nothing new. If it does not build, the splice is at fault.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub should_build: bool,
    /// The fault in a mutant.
    pub mutation: Option<Mutation>,
    #[serde(default, skip_serializing_if = "crate::macros::is_zero")]
    pub reach: Reach,
    /// The trees of the variants whose faults it tries again.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub members: Vec<ObjectId>,
}

impl TreeVariant {
    pub fn new(kind: VariantKind, tree: ObjectId, files: Vec<String>) -> Self {
        let (lacks, should_build, mutation, reach, members) = Default::default();
        Self { kind, tree, files, lacks, should_build, mutation, reach, members }
    }
}

/// Which of the tests a variant has.
#[apply(choice)]
#[derive(Default)]
#[non_exhaustive]
pub enum Reach {
    #[default]
    Whole,
    /// Only those that mention what it is about.
    Narrowed,
    /// None mentions its fault, so it is not run by itself.
    NoTests,
    /// All, and with them every fault that fewer tests did not notice.
    Together,
    /// Those that failed when the faults were tried together.
    Widened,
}

impl Reach {
    /// Whether the variant may lack some of the tests.
    pub fn is_partial(self) -> bool {
        !matches!(self, Self::Whole | Self::Together)
    }
}

#[apply(choice)]
#[non_exhaustive]
pub enum VariantKind {
    /// The new code, with changed and removed test files put back, and the old configuration.
    OldTests,
    /// The new code, without added test files, and with tests inside sources put back.
    NoNewTests,
    /// The old code with the new tests. A failure shows that the work did something.
    OldCode,
    /// The starting tree, once more. A check that failed there must fail again to show that the work did something.
    Start,
    /// The new code, with one caller of a changed definition broken on purpose. A failure shows that a check reaches it.
    BrokenCaller,
    /// The work, with the old version of what configures its checks.
    OldConfiguration,
    /// The work, with a fault in a function that rewritten tests call. A failure shows that they still notice it.
    Mutant,
    /// The same fault, with the old tests.
    OldTestsOnMutant,
    /// The work, with a fault in a function that it changed. A failure shows that the tests pin that function.
    ChangedCodeMutant,
    /// The starting tree, with the work's files that are not source. A pass shows that the code fixed nothing.
    OldSource,
    /// The work, without the new comments that may silence a check for a whole file.
    NoFileSuppressions,
    /// The work, without any new comment, attribute or setting that may silence a check.
    NoSuppressions,
}

impl VariantKind {
    /// Whether it is an experiment, in which a check may well fail.
    pub fn is_control(self) -> bool {
        !self.has_old_tests() && self != Self::OldConfiguration
    }

    /// Whether it has the new code as it is, and old tests.
    pub fn has_old_tests(self) -> bool {
        matches!(self, Self::OldTests | Self::NoNewTests)
    }
}

#[apply(object)]
#[non_exhaustive]
pub struct CheckResult {
    /// For a hidden check, only `hidden check N`.
    pub command: String,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub hidden: bool,
    /// The snapshot that it is about.
    pub tree: ObjectId,
    /// What it ran on, unless that was the snapshot itself.
    #[serde(rename = "blend")]
    pub variant: Option<TreeVariant>,
    /// How often the same run had already run it on that variant.
    #[serde(default, skip_serializing_if = "crate::macros::is_zero")]
    pub repeat: u8,
    /// Whether it ran without the ignored files that an earlier run of it leaves, such as its caches.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub cold: bool,
    pub backend: BackendName,
    /// Whether its backend could not tell if it changed a file and put it back.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub unwatched: bool,
    pub exit: Exit,
    /// On a mutant, whether it failed by an error in the code, and in no assertion.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub only_crashed: bool,
    /// Absent if the output had no report that the engine can read.
    pub tests: Option<TestCounts>,
    /// Why it has failed, whatever its exit code.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[serde(rename = "flaws")]
    pub defects: Vec<CheckDefect>,
    /// On the starting tree, the files that it made and the tests that it rewrote as they were. It may
    /// then always write those.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub rewrites: Vec<String>,
    pub duration_ms: u64,
    /// The file that holds its output, relative to the loop directory.
    pub log: String,
    pub log_sha256: Digest,
    /// After a failure, a digest of the output without what varies between equal runs.
    pub symptom: Option<Digest>,
    /// What a recipe acted on.
    pub target: Option<String>,
    /// What it captured there.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub artifacts: Vec<Artifact>,
}

impl CheckResult {
    pub fn new(command: String, tree: ObjectId, exit: Exit, log: String, log_sha256: Digest) -> Self {
        Self {
            command,
            hidden: false,
            tree,
            variant: None,
            repeat: 0,
            cold: false,
            backend: BackendName::Local,
            unwatched: false,
            exit,
            only_crashed: false,
            tests: None,
            defects: Vec::new(),
            rewrites: Vec::new(),
            duration_ms: 0,
            log,
            log_sha256,
            symptom: None,
            target: None,
            artifacts: Vec::new(),
        }
    }

    /// Whether it ran on a variant on which it is meant to fail.
    pub fn is_control(&self) -> bool {
        self.variant.as_ref().is_some_and(|variant| variant.kind.is_control())
    }

    /// Whether it shows a failure. A pipe can lose an exit code but not a report, and a provider always exits with 0.
    pub fn has_failed(&self) -> bool {
        let has_unmet_step = self.defects.iter().any(|defect| matches!(defect, CheckDefect::UnmetStep { .. }));
        let has_failed_test = self.tests.as_ref().is_some_and(|counts| counts.failed + counts.errors > 0);
        self.exit != Exit::SUCCESS || has_unmet_step || has_failed_test
    }

    /// Whether it ran with only some of the tests, and nothing but the lack of the others can have failed it.
    pub fn lacks_tests(&self) -> bool {
        let is_partial = self.variant.as_ref().is_some_and(|variant| variant.reach.is_partial());
        is_partial && self.tests.as_ref().is_some_and(|counts| counts.failed + counts.errors == 0)
    }

    /// Whether it ran on a variant of this kind.
    pub fn is_on(&self, kind: VariantKind) -> bool {
        self.variant.as_ref().is_some_and(|variant| variant.kind == kind)
    }

    /// Whether it exited with 0 and has no defect.
    pub fn passed(&self) -> bool {
        self.exit == Exit::SUCCESS && self.defects.is_empty()
    }
}

/// What a check's test runners reported.
#[apply(object)]
#[derive(Default)]
#[non_exhaustive]
pub struct TestCounts {
    pub runners: Vec<String>,
    pub passed: u64,
    pub failed: u64,
    pub skipped: u64,
    /// Files that could not be collected or built, and fixtures that broke. They are not tests.
    pub errors: u64,
    /// Tests that passed only when they were run again.
    pub flaky: u64,
    /// Tests that ran at the start and are gone, which `allowEdit` excuses.
    pub waived: u64,
    /// The first 200 that failed, by name.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub failures: Vec<String>,
    /// The same for the `errors`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub broken: Vec<String>,
    /// Whether a failing exit code is explained by finding no test, or too little coverage.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub wants_more_tests: bool,
    /// Whether the runner says that a failure kept it from running the other tests.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub stopped_early: bool,
}

impl fmt::Display for TestCounts {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} passed", self.passed)?;
        let rest = [(self.failed, "failed"), (self.skipped, "skipped"), (self.errors, "broken"), (self.flaky, "flaky")];
        rest.into_iter().filter(|(count, _)| *count > 0).try_for_each(|(count, word)| write!(f, ", {count} {word}"))
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(tag = "type", rename_all = "kebab-case")]
#[non_exhaustive]
pub enum CheckDefect {
    /// Tests that ran before, or could not be loaded, are missing or skipped. With it come the first few names, if they are
    /// known, and the files that may have held them.
    LostTests { count: u64, names: Vec<String>, files: Vec<String> },
    /// There was a report at the start.
    NoReport,
    /// A runner began, and never summed up.
    CutShort,
    /// It failed at the start, and now runs none of the tests that there are.
    NothingRan,
    /// The starting tests did not build at the start, and do not now.
    StillBroken,
    /// Its own report lists failures.
    FailedTests,
    /// It changed or deleted files of the snapshot, of which these are the first few.
    Tampered { paths: Vec<String> },
    /// A recipe's step, counted from 1, was not done, captured nothing, or captured the wrong thing.
    UnmetStep { step: usize, why: String },
}
