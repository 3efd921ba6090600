//! The result of putting a change to the gate without a loop, and its receipt.

use superloop_protocol::{
    Acceptance, BackendName, CheckResult, Concern, ConcernKind, GitDigests, ObjectId, Opinion, Origin, Participant,
    PredicateKind, Proof, ProvenCommit, Role, Snapshot, Statement, StatementKind, Turn,
};

use super::events::{LANDLOCK_HOLDS, LANDLOCK_LEAVES};
use super::impact::ImpactReport;
use crate::base::text::{counted, headline, listed, printable};
use crate::base::views::views;
use crate::gate::basis::{Basis, CounterEvidence};
use crate::gate::concerns::{Finding, Severity};
use crate::gate::failure_signature::salient;
use crate::gate::machine::Gate;
use crate::gate::pinning::Pinning;
use crate::gate::test_report::without_passes;
use crate::gate::verdict::GateVerdict;
use crate::verdict::rulings::accepted_in;

/// The file among the logs that holds the change as a patch.
pub const CHANGE_FILE: &str = "change.patch";
/// The bytes of a failed check's output that fit on a screen.
const OUTPUT_LIMIT: usize = 1500;

views! {
    /// The verdict on a change, what it rests on, and what was not checked.
    pub struct VerifyReport {
        /// The verdict.
        pub outcome: GateVerdict,
        /// Why, in one sentence.
        pub reason: String,
        /// The commit that the change was compared with.
        pub base: ObjectId,
        /// The commit that was judged. `None` for uncommitted work.
        pub commit: Option<ObjectId>,
        /// The tree that was judged.
        pub tree: ObjectId,
        /// Why it is not proven. No human can accept these.
        pub failures: Vec<String>,
        /// What matters most in the output of the first open check that failed.
        pub output: Option<String>,
        /// What only intent can settle, with who has accepted each.
        pub concerns: Vec<Concern>,
        /// Which of the changed functions are pinned by tests.
        pub pinning: Option<Pinning>,
        /// The checks that failed without the change, and pass with it.
        pub counter_evidence: Vec<CounterEvidence>,
        /// What the verdict rests on.
        pub established: Vec<String>,
        /// What the verdict says nothing about.
        pub not_checked: Vec<String>,
        /// How far the change reaches.
        pub impact: Option<ImpactReport>,
        /// How each check fared on the base.
        pub baseline: Vec<CheckResult>,
        /// How each check fared on the change, and on the variants of it.
        pub checks: Vec<CheckResult>,
        /// The directory that holds the checks' logs.
        pub logs: String,
        /// The file that holds the signed receipt. There is one only if the change is proven or holds.
        pub receipt: Option<String>,
    }
}

/// The result of asking an evaluator.
pub struct Review {
    /// The evaluator's turn.
    pub turn: Turn,
    /// Its opinion and critique, or why its answer cannot be used.
    pub answer: Result<(Opinion, String), String>,
}

/// A finished gate, with everything else that its report and receipt need.
pub struct Verification<'a> {
    /// The finished gate.
    pub gate: &'a Gate,
    /// The starting point that the change is compared with.
    pub origin: &'a Origin,
    /// The snapshot that was judged.
    pub work: &'a Snapshot,
    /// The changed files that lie outside the checks' folder.
    pub outside: &'a [String],
    /// Whether the snapshot holds uncommitted work.
    pub is_uncommitted: bool,
    /// The goal of the change, if one was given.
    pub goal: Option<&'a str>,
    /// The evaluator's review, if one was requested.
    pub review: Option<Review>,
    /// Who accepted the concerns about this tree, if anyone did.
    pub accepted_by: Option<String>,
}

impl Verification<'_> {
    /// Builds the report. `logs` is the directory of the checks' logs, and `read` gives the text of one.
    pub fn report(&self, logs: String, read: impl Fn(&str) -> String) -> VerifyReport {
        let gate = self.gate.state();
        let mut failures = gate.failures();
        let mut concerns = if failures.is_empty() { gate.concerns() } else { Vec::new() };
        let mut basis = Basis::default();
        if failures.is_empty() {
            basis = Basis::of(&gate, &self.gate.policy.safeguards, &[]);
            self.add_circumstances(&mut basis);
        }
        let of_review = |what: &str, why: &str| {
            let message = format!("the evaluator {what}: {}", headline(why, 600));
            Finding::new(ConcernKind::Review, Severity::Human, message).settled(&gate).concern
        };
        let mut accepted = Vec::new();
        match self.review.as_ref().map(|review| (&review.answer, &review.turn)) {
            None => {}
            Some((Ok((Opinion::Pass, _)), turn)) => {
                basis.established.push("the evaluator passed it".into());
                accepted = accepted_in(turn, &concerns);
            }
            Some((Ok((Opinion::Fail, why)), _)) => {
                failures.push(format!("the evaluator vetoed it: {}", headline(why, 600)))
            }
            Some((Ok((_, why)), _)) => concerns.push(of_review("asks for a human", why)),
            Some((Err(why), _)) => concerns.push(of_review("gave no verdict", why)),
        }
        for concern in concerns.iter_mut().filter(|concern| concern.is_open() && failures.is_empty()) {
            let by_evaluator = accepted.iter().find(|(id, _)| *id == concern.id).map(|(_, it)| it.clone());
            concern.accepted = by_evaluator.or(self.accepted_by.as_ref().map(|actor| Acceptance::new(actor, None)));
        }

        let open = concerns.iter().filter(|concern| concern.is_open()).count() as u64;
        let outcome = GateVerdict::of(!failures.is_empty(), open > 0, !basis.counter_evidence.is_empty());
        let reason = match outcome {
            GateVerdict::Proven => "the checks pass with the change, and fail without it".into(),
            GateVerdict::Holds if gate.new_tests_pin_nothing() => {
                "the checks pass, but the new tests notice no fault in the code that they name".into()
            }
            GateVerdict::Holds => {
                "the checks pass, but they show no new behaviour: none fails reliably without the change".into()
            }
            GateVerdict::NotProven if self.fails_as_before() => {
                format!("{}, and it fails on the base too", failures[0])
            }
            GateVerdict::NotProven => failures[0].clone(),
            GateVerdict::NeedsHuman => {
                format!("{} to decide", counted(open, "concern"))
            }
        };
        let failed = gate.on_work().find(|check| !check.hidden && gate.is_failure(check));
        let output = failed.map(|check| salient(without_passes(&printable(&read(&check.log))).trim(), OUTPUT_LIMIT));
        VerifyReport {
            output: output.filter(|output| !output.is_empty()),
            outcome,
            reason,
            base: self.origin.start.commit.clone(),
            commit: (!self.is_uncommitted).then(|| self.work.commit.clone()),
            tree: self.work.tree.clone(),
            failures,
            concerns,
            pinning: gate.pinning(),
            counter_evidence: basis.counter_evidence,
            established: basis.established,
            not_checked: basis.not_checked,
            impact: ImpactReport::of(&gate),
            baseline: self.gate.baseline.iter().map(published).collect(),
            checks: gate.results.iter().map(published).collect(),
            logs,
            receipt: None,
        }
    }

    /// What the receipt says. `None` unless the change is proven or holds.
    pub fn statement(
        &self,
        report: &VerifyReport,
        setup: &[String],
        copy: &[String],
        key: String,
    ) -> Option<Statement> {
        if !matches!(report.outcome, GateVerdict::Proven | GateVerdict::Holds) {
            return None;
        }
        let mut safeguards = self.gate.policy.safeguards.clone();
        let hides_files = !safeguards.hide.is_empty();
        safeguards.hide.clear();
        safeguards.verify_hidden.clear();
        let evaluator = self.review.iter().map(|Review { turn, .. }| Participant {
            role: Role::Evaluator,
            agent: turn.seat.agent.clone(),
            model: turn.model.clone(),
            backend: turn.seat.backend.clone(),
        });
        let digest = GitDigests { git_commit: self.work.commit.clone(), git_tree: self.work.tree.clone() };
        Some(Statement {
            kind: StatementKind::V1,
            subject: [ProvenCommit { name: "change".into(), digest }],
            predicate_type: PredicateKind::V1,
            predicate: Proof {
                name: None,
                generation: None,
                goal: self.goal.unwrap_or_default().to_owned(),
                contract_sha256: None,
                origin: self.origin.clone(),
                chain: None,
                only_holds: report.outcome == GateVerdict::Holds,
                is_uncommitted: self.is_uncommitted,
                setup: setup.to_vec(),
                copy: copy.to_vec(),
                item: None,
                safeguards,
                hides_files,
                checks: report.checks.clone(),
                agents: evaluator.collect(),
                concerns: report.concerns.clone(),
                established: report.established.clone(),
                not_checked: report.not_checked.clone(),
                public_key: key,
            },
        })
    }

    /// Whether the first failure is that of a check which was failing already.
    fn fails_as_before(&self) -> bool {
        let gate = self.gate.state();
        let Some(first) = gate.on_work().find(|check| gate.is_failure(check)) else { return false };
        gate.baseline.iter().any(|start| start.command == first.command && !start.passed())
    }

    fn add_circumstances(&self, basis: &mut Basis) {
        if !self.outside.is_empty() {
            let Origin { folder, .. } = self.origin;
            let files = listed(self.outside);
            basis
                .not_checked
                .push(format!("the changes to {files}, outside the folder `{folder}` in which the checks ran"));
        }
        if self.goal.is_some() && self.review.is_none() {
            basis.not_checked.push("whether the change meets the goal: there was no evaluator".into());
        }
        if !self.origin.withheld.is_empty() {
            let files = listed(&self.origin.withheld);
            basis.not_checked.push(format!("the secrets in {files}, which are left out of the tree that was judged"));
        }
        match self.gate.results.first().map(|check| &check.backend) {
            None => {}
            Some(BackendName::Sandbox) => basis.established.push("every check ran in the sandbox".into()),
            Some(BackendName::Landlock) => {
                basis.established.push(format!("Landlock kept every check {LANDLOCK_HOLDS}"));
                basis.not_checked.push(LANDLOCK_LEAVES.into());
            }
            Some(backend) if backend.confines() => basis.established.push(format!("every check ran in {backend}")),
            Some(BackendName::Local) => {
                basis.not_checked.push("whether the checks left the signing key alone: there was no sandbox".into());
            }
            Some(backend) => {
                basis.not_checked.push(format!("whether {backend} reported the checks' results truthfully"))
            }
        }
    }
}

/// Copies a result without the long list of files that the check writes, which only the gate needs.
fn published(check: &CheckResult) -> CheckResult {
    let mut check = check.clone();
    check.rewrites.clear();
    check
}
