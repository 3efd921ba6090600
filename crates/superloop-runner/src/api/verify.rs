//! The builder that runs the gate on any change, with no agent and no loop.

mod change;
mod checks;
mod execute;
mod review;

use std::sync::Arc;
use std::time::Duration;

use camino::Utf8PathBuf;
use superloop_core::{Policy, Rule};
use superloop_protocol::{BackendName, ObjectId, Observation, ProcessRole, Settings, Snapshot};

use crate::agent::Agent;
use crate::backend::Backend;
use crate::sys::cancel::Cancel;

const CHECK_TIMEOUT: Duration = Duration::from_secs(30 * 60);

/// Judges a branch, a commit or the working tree. It changes nothing in the project.
///
/// ```no_run
/// use superloop_runner::{Environment, GateVerdict, Verify};
///
/// let environment = Environment::from_iter(std::env::vars_os());
/// let report = Verify::revision("feature").base("main").check("cargo test").execute(".", &environment)?;
/// assert_eq!(report.outcome, GateVerdict::Proven, "{}", report.reason);
/// # Ok::<(), superloop_runner::Error>(())
/// ```
#[must_use = "nothing happens until `execute` is called"]
pub struct Verify<'a> {
    subject: Subject,
    base: Option<String>,
    goal: Option<String>,
    policy: Policy,
    setup: Vec<String>,
    copy: Vec<String>,
    timeout: Duration,
    accepted_tree: Option<String>,
    requires_proof: bool,
    is_trusted_only: bool,
    rules: Vec<Arc<dyn Rule>>,
    settings: Settings,
    backend: Option<Arc<dyn Backend>>,
    evaluator: Option<Box<dyn Agent + 'a>>,
    listener: Box<dyn Fn(VerifyEvent) + Send + Sync + 'a>,
    cancel: Cancel,
}

/// What is judged.
#[derive(Debug)]
enum Subject {
    WorkingTree,
    Revision(String),
    /// What is staged in this index, or else in the usual one.
    Staged(Option<Utf8PathBuf>),
    /// The working tree since an earlier snapshot of it, whose new objects are in a directory of their own.
    Since {
        start: Snapshot,
        objects: Utf8PathBuf,
    },
}

/// What a [`Verify`] reports as it goes.
#[derive(Clone, Debug)]
#[non_exhaustive]
#[expect(clippy::large_enum_variant, reason = "nearly every event is the large one")]
pub enum VerifyEvent {
    /// The change and its checks are known. The checks now run on the base.
    Started {
        /// The commit that the change is compared with.
        base: ObjectId,
        /// The open checks.
        checks: Vec<String>,
        /// Where the checks came from.
        source: CheckSource,
        /// Where the checks run.
        backend: BackendName,
    },
    /// Something that the user should know, such as that there is no sandbox.
    Warned(String),
    /// A step has started or ended. The checks that follow the inspection are about the change.
    Observed(Observation),
}

/// Where the checks of a [`Verify`] came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CheckSource {
    /// The caller gave them.
    Given,
    /// They are the setting `verify`.
    Settings,
    /// They are the usual test commands for such a project.
    Usual,
}

impl<'a> Verify<'a> {
    /// Verifies the working tree: uncommitted files, and commits that are not on the base.
    pub fn working_tree() -> Self {
        Self {
            subject: Subject::WorkingTree,
            base: None,
            goal: None,
            policy: Policy::default(),
            setup: Vec::new(),
            copy: Vec::new(),
            timeout: CHECK_TIMEOUT,
            accepted_tree: None,
            requires_proof: false,
            is_trusted_only: false,
            rules: Vec::new(),
            settings: Settings::default(),
            backend: None,
            evaluator: None,
            listener: Box::new(drop),
            cancel: Cancel::default(),
        }
    }

    /// Verifies a branch, a commit or any other git revision.
    pub fn revision(revision: impl Into<String>) -> Self {
        Self { subject: Subject::Revision(revision.into()), ..Self::working_tree() }
    }

    /// Verifies what is staged, against `HEAD`. A git hook passes on the `index` that `GIT_INDEX_FILE` names.
    pub fn staged(index: Option<Utf8PathBuf>) -> Self {
        Self { subject: Subject::Staged(index), ..Self::working_tree() }
    }

    pub(super) fn since(start: Snapshot, objects: Utf8PathBuf) -> Self {
        Self { subject: Subject::Since { start, objects }, ..Self::working_tree() }
    }

    /// Runs only checks that the user has trusted with `loopctl trust`, and otherwise fails with the code `untrusted`.
    /// Use it when the caller is not allowed to run commands here.
    pub fn trusted_only(self) -> Self {
        Self { is_trusted_only: true, ..self }
    }

    /// The change starts at its merge base with this revision. Without it, that is the default branch.
    pub fn base(self, revision: impl Into<String>) -> Self {
        Self { base: Some(revision.into()), ..self }
    }

    /// What the change is meant to do. It goes into the receipt, and an evaluator judges by it.
    pub fn goal(self, goal: impl Into<String>) -> Self {
        Self { goal: Some(goal.into()), ..self }
    }

    /// Adds a shell command that must exit with 0. Without any, the checks are the setting `verify`, or else the
    /// project's usual test command.
    pub fn check(mut self, command: impl Into<String>) -> Self {
        self.policy.checks.push(command.into());
        self
    }

    /// Adds a check whose command and output stay out of the report and the receipt.
    pub fn hidden_check(mut self, command: impl Into<String>) -> Self {
        self.policy.safeguards.verify_hidden.push(command.into());
        self
    }

    /// Keeps the files that match a glob from all but hidden checks.
    pub fn hide(mut self, glob: impl Into<String>) -> Self {
        self.policy.safeguards.hide.push(glob.into());
        self
    }

    /// Makes any change to the files that match a glob a concern.
    pub fn protect(mut self, glob: impl Into<String>) -> Self {
        self.policy.safeguards.protect.push(glob.into());
        self
    }

    /// Accepts in advance any change to the tests and protected files that match a glob.
    pub fn allow_edit(mut self, glob: impl Into<String>) -> Self {
        self.policy.safeguards.allow_edit.push(glob.into());
        self
    }

    /// Lets the tests whose names match a glob keep failing, if they fail on the base.
    pub fn known_failure(mut self, glob: impl Into<String>) -> Self {
        self.policy.safeguards.known_failures.push(glob.into());
        self
    }

    /// Denies network access to the checks or the evaluator. This requires a sandbox.
    pub fn offline(mut self, process_role: ProcessRole) -> Self {
        self.policy.safeguards.offline.push(process_role);
        self
    }

    /// Adds a shell command that prepares a workspace.
    pub fn setup(mut self, command: impl Into<String>) -> Self {
        self.setup.push(command.into());
        self
    }

    /// Copies the ignored files that match a glob into each workspace.
    pub fn copy(mut self, glob: impl Into<String>) -> Self {
        self.copy.push(glob.into());
        self
    }

    /// Fails a check that takes longer than this. The default is 30 minutes.
    pub fn check_timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    /// Accepts the concerns about this tree, given by at least 12 digits of its id. Any other tree keeps its concerns.
    pub fn accept_risk(self, tree: impl Into<String>) -> Self {
        Self { accepted_tree: Some(tree.into()), ..self }
    }

    /// Signs no receipt for a change that only holds.
    pub fn require_proof(self) -> Self {
        Self { requires_proof: true, ..self }
    }

    /// Adds a rule to the gate.
    pub fn rule(mut self, rule: impl Rule + 'static) -> Self {
        self.rules.push(Arc::new(rule));
        self
    }

    /// Starts every process through this backend, whatever the settings say.
    pub fn backend(self, backend: impl Backend + 'static) -> Self {
        Self { backend: Some(Arc::new(backend)), ..self }
    }

    /// Sets settings that take precedence over the environment and the files. An `evaluator` set here is used; one in a
    /// file is not.
    pub fn settings(self, settings: Settings) -> Self {
        Self { settings, ..self }
    }

    /// Has this agent review a change whose checks pass. It can veto, and rule on concerns.
    pub fn evaluator(self, agent: impl Agent + 'a) -> Self {
        Self { evaluator: Some(Box::new(agent)), ..self }
    }

    /// Calls `listener` for each step as it happens.
    pub fn on_event(self, listener: impl Fn(VerifyEvent) + Send + Sync + 'a) -> Self {
        Self { listener: Box::new(listener), ..self }
    }

    /// Once it is cancelled, `execute` fails with the code `interrupted`.
    pub fn cancel_on(self, cancel: Cancel) -> Self {
        Self { cancel, ..self }
    }
}
