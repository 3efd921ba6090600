//! The gate as a state machine.

use std::io;
use std::sync::Arc;

use superloop_protocol::{Acceptance, CheckResult, Concern, Inspection, ObjectId, Positions};

use super::analysis::{CheckAnalyzer, CheckEffects};
use super::check::Check;
use super::guard::Guard;
use super::inspection::{follow_up, inspect};
use super::pinning::Pinning;
use super::policy::Policy;
use super::rules::Rule;
use super::state::{ByCommand, GateState};
use super::trees::TreeStore;
use super::verdict::GateVerdict;

/// Judges the change from one tree to another. It runs nothing itself: it names each step, and takes the result.
///
/// ```
/// use superloop_core::{CheckEffects, Gate, GateStep, GateVerdict, MemoryTrees, Policy};
/// use superloop_protocol::{Digest, Exit};
///
/// let trees = MemoryTrees::default();
/// let (start, work) = (trees.add([("answer", "41")]), trees.add([("answer", "42")]));
/// let mut gate = Gate::new(Policy::new(["grep 42 answer"]), start, work);
///
/// let verdict = loop {
///     match gate.next() {
///         GateStep::Inspect => drop(gate.inspect(&trees)?),
///         GateStep::Run(check) => {
///             let passes = trees.files(check.files())?["answer"] == "42";
///             let result = check.result(Exit::Code((!passes).into()), "check.log".into(), Digest::of_bytes(b""));
///             gate.record(&check, result, &CheckEffects::default(), &trees)?;
///         }
///         GateStep::Done(verdict) => break verdict,
///     }
/// };
/// assert_eq!(verdict, GateVerdict::Proven);
/// # Ok::<(), std::io::Error>(())
/// ```
#[derive(Clone)]
pub struct Gate {
    pub(crate) policy: Policy,
    pub(crate) rules: Vec<Arc<dyn Rule>>,
    pub(crate) start: ObjectId,
    pub(crate) work: ObjectId,
    pub(crate) positions: Positions,
    /// Whether a human has accepted every concern about the work's tree.
    pub(crate) is_accepted: bool,
    /// The checks with failing tests in the attempt before this one.
    pub(crate) earlier: Vec<CheckResult>,
    pub(crate) baseline: Vec<CheckResult>,
    /// Whether the gate must still measure `baseline` itself. A loop does that once, for all its gates.
    pub(crate) needs_baseline: bool,
    /// The results with which earlier parts of the work passed. No check may run fewer tests than it did there.
    pub(crate) earlier_passes: Vec<CheckResult>,
    pub(crate) inspection: Option<Inspection>,
    pub(crate) results: Vec<CheckResult>,
}

/// What the gate needs next.
#[derive(Clone, Debug, PartialEq)]
#[expect(clippy::large_enum_variant, reason = "there is one step at a time")]
pub enum GateStep {
    /// Call [`Gate::inspect`]. This comes again whenever results call for further variants.
    Inspect,
    /// Run this check on [its files](Check::files), and call [`Gate::record`].
    Run(Check),
    /// Nothing more could change the verdict.
    Done(GateVerdict),
}

impl Gate {
    /// A gate for the change from the tree `start` to the tree `work`. If they are equal, each check runs once.
    pub fn new(policy: Policy, start: ObjectId, work: ObjectId) -> Self {
        Self {
            policy,
            rules: Vec::new(),
            start,
            work,
            positions: Positions::default(),
            is_accepted: false,
            earlier: Vec::new(),
            baseline: Vec::new(),
            needs_baseline: true,
            earlier_passes: Vec::new(),
            inspection: None,
            results: Vec::new(),
        }
    }

    /// Adds a rule to the built-in ones.
    #[must_use]
    pub fn rule(self, rule: impl Rule + 'static) -> Self {
        self.rules([Arc::new(rule) as Arc<dyn Rule>])
    }

    /// Adds rules that several gates share.
    #[must_use]
    pub fn rules(mut self, rules: impl IntoIterator<Item = Arc<dyn Rule>>) -> Self {
        self.rules.extend(rules);
        self
    }

    /// Accepts the concern that has this id.
    pub fn accept(&mut self, id: &str, acceptance: Acceptance) {
        self.positions.accepted.insert(id.to_owned(), acceptance);
    }

    /// Returns the next step. The same observations always give the same step.
    pub fn next(&self) -> GateStep {
        let state = self.state();
        let pending = self.next_baseline_check().map(GateStep::Run).or_else(|| state.next_step());
        pending.unwrap_or_else(|| GateStep::Done(state.verdict()))
    }

    /// Applies the rules, reviews the impact, and stores the variants that the checks must also run on.
    ///
    /// Fails if the store does, or if a glob of the policy is invalid.
    pub fn inspect(&mut self, store: &dyn TreeStore) -> io::Result<&Inspection> {
        let trees = [&self.start, &self.work];
        let state = self.state();
        let inspection = match state.inspection.zip(state.follow_up()) {
            Some((earlier, wanted)) => {
                follow_up(&self.policy, earlier, wanted, trees, [&self.baseline, &self.results], store)?
            }
            None => {
                let rules: Vec<_> = self.rules.iter().map(Arc::as_ref).collect();
                inspect(&self.policy, &rules, trees, &self.baseline, store)?
            }
        };
        Ok(self.inspection.insert(inspection))
    }

    /// The result of a check on the starting tree, if it has run there.
    pub fn baseline_of(&self, check: &Check) -> Option<&CheckResult> {
        self.baseline.iter().find(|result| is_same_check(result, check))
    }

    /// Takes the [result](Check::result) of a check, and returns it with the tests that ran and any defects.
    ///
    /// Fails if the store does, or if the result is of another check.
    pub fn record(
        &mut self,
        check: &Check,
        mut result: CheckResult,
        effects: &CheckEffects,
        store: &dyn TreeStore,
    ) -> io::Result<CheckResult> {
        if !check.is_answered_by(&result) {
            return Err(io::Error::new(io::ErrorKind::InvalidInput, "the result is of another check"));
        }
        let earlier = self.earlier_passes.iter().filter(|pass| check.variant.is_none() && is_same_check(pass, check));
        let analyzer = CheckAnalyzer {
            check,
            guard: Guard::new(&self.policy, &self.baseline)?,
            start: self.baseline_of(check),
            start_tree: &self.start,
            floor: earlier.filter_map(|pass| Some(pass.tests.as_ref()?.passed)).max().unwrap_or(0),
            inspection: self.inspection.as_ref(),
            store,
        };
        analyzer.complete(&mut result, effects)?;

        if self.next_baseline_check().as_ref() == Some(check) {
            self.baseline.push(result.clone());
        }
        if check.tree == self.work {
            self.results.push(result.clone());
        }
        Ok(result)
    }

    /// Why the change cannot pass, so far.
    pub fn failures(&self) -> Vec<String> {
        self.state().failures()
    }

    /// What needs acceptance so far, whether or not it has been given.
    pub fn concerns(&self) -> Vec<Concern> {
        self.state().concerns()
    }

    /// Which of the changed functions the checks pin, once they have passed.
    pub fn pinning(&self) -> Option<Pinning> {
        self.state().pinning()
    }

    /// The results on the work and on its variants, in the order in which they ran.
    pub fn results(&self) -> &[CheckResult] {
        &self.results
    }

    fn next_baseline_check(&self) -> Option<Check> {
        if !self.needs_baseline {
            return None;
        }
        let state = self.state();
        Check::all(&state.checks, state.hidden_checks, &self.start)
            .into_iter()
            .find(|it| self.baseline_of(it).is_none())
    }

    pub(crate) fn state(&self) -> GateState<'_> {
        GateState {
            scope: self.policy.scope,
            checks: self.policy.checks.iter().collect(),
            unfinished_checks: &self.policy.unfinished_checks,
            hidden_checks: &self.policy.safeguards.verify_hidden,
            work: &self.work,
            has_worker: self.policy.has_worker,
            is_reviewed: self.policy.is_reviewed,
            is_accepted: self.is_accepted,
            experiment_seconds: self.policy.safeguards.experiment_seconds,
            positions: &self.positions,
            known_failures: self
                .policy
                .safeguards
                .known_failures
                .iter()
                .chain(&self.positions.known_failures)
                .collect(),
            earlier: &self.earlier,
            baseline: &self.baseline,
            inspection: self.inspection.as_ref(),
            results: &self.results,
            baseline_by_command: ByCommand::new(&self.baseline),
            results_by_command: ByCommand::new(&self.results),
        }
    }
}

fn is_same_check(result: &CheckResult, check: &Check) -> bool {
    result.command == check.name && result.hidden == check.is_hidden && result.variant.is_none()
}
