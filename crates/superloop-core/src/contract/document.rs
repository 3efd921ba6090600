use std::collections::HashMap;
use std::ops::Deref;
use std::sync::{Arc, LazyLock, OnceLock};
use std::time::Duration;

use serde_json::json;
use superloop_protocol::{
    Digest, Document, Envelope, Flow, Flows, Held, Id, Invalid, Item, LoopSpec, Part, PartExecution, PlanRequest,
    Problem, Recur, Role, Safeguards, Skills, Source, State, Subject, WorkItem,
};

use super::dag::Dag;
use super::requirements::{REVIEW_EVIDENCE, Requirements};
use super::rules;
use crate::base::text::distinct;
use crate::gate::check::hidden_check_name;

/// The name of a loop's contract in its directory.
pub const CONTRACT: &str = "loop.yaml";

/// A contract that obeys every rule of the protocol.
#[derive(Clone, Debug)]
pub struct Contract {
    document: Arc<Document<LoopSpec>>,
    /// Each Part's position and the digest of its definition.
    definitions: Arc<HashMap<String, (usize, OnceLock<Digest>)>>,
}

impl Contract {
    /// Fails with every rule that the document breaks.
    pub fn new(document: Document<LoopSpec>) -> Result<Self, Vec<Problem>> {
        let problems = rules::check(&document);
        if !problems.is_empty() {
            return Err(problems);
        }
        let parts = document.work_plan.iter().flat_map(|plan| &plan.parts).enumerate();
        let definitions = parts.map(|(i, part)| (part.id.to_string(), (i, OnceLock::new())));
        Ok(Self { definitions: Arc::new(definitions.collect()), document: Arc::new(document) })
    }

    /// Parses and validates a contract. Fails with every problem and its place in the source.
    pub fn parse(source: &Source) -> Result<Self, Invalid> {
        Self::new(source.parse()?).map_err(|problems| source.reject(problems))
    }

    /// Problems that are allowed, but probably unintended.
    pub fn warnings(&self) -> Vec<Problem> {
        rules::warnings(self)
    }

    /// Whether it has a Work Plan. If not, it is *continuous*, and discovers its work.
    pub fn is_finite(&self) -> bool {
        self.work_plan.is_some()
    }

    /// The Parts of the Work Plan, in order. A continuous loop has none.
    pub fn parts(&self) -> &[Part] {
        self.work_plan.as_ref().map_or(&[], |plan| &plan.parts)
    }

    /// The Part with this id, if there is one.
    pub fn part(&self, id: &str) -> Option<&Part> {
        self.definitions.get(id).map(|(position, _)| &self.parts()[*position])
    }

    /// The digest of a Part's definition, as written.
    #[doc(hidden)]
    pub fn part_digest(&self, id: &str) -> Option<&Digest> {
        let (position, digest) = self.definitions.get(id)?;
        Some(digest.get_or_init(|| Digest::of_value(&self.value()["workPlan"]["parts"][position])))
    }

    /// The digest of what a Goal evaluation judges: this contract and the current state of its Parts.
    #[doc(hidden)]
    pub fn goal_basis(&self, state: &State) -> Digest {
        let part = |item: &Item| {
            json!({
                "id": item.id,
                "definitionSha256": self.part_digest(&item.id),
                "status": item.status,
                "artifacts": item.artifacts.as_deref().unwrap_or_default(),
            })
        };
        let parts: Vec<_> = state.items.iter().map(part).collect();
        Digest::of_value(&json!({ "contractSha256": self.digest(), "parts": parts }))
    }

    /// Every check of the loop that is not hidden, once each.
    pub fn checks(&self) -> Vec<&String> {
        let of_parts = self.parts().iter().flat_map(|part| Requirements::of_part(self, part).commands);
        distinct(Requirements::of_goal(self).commands.iter().chain(of_parts))
    }

    /// Whether there is any check, open or hidden.
    #[doc(hidden)]
    pub fn has_checks(&self) -> bool {
        !self.checks().is_empty() || !self.safeguards().verify_hidden.is_empty()
    }

    #[doc(hidden)]
    pub fn safeguards(&self) -> &Safeguards {
        static NONE: LazyLock<Safeguards> = LazyLock::new(Safeguards::default);
        self.execution.as_ref().map_or(&NONE, |execution| &execution.safeguards)
    }

    /// The skills, as they were when the contract was made.
    #[doc(hidden)]
    pub fn skills(&self) -> &Skills {
        static NONE: Skills = Skills::new();
        self.execution.as_ref().map_or(&NONE, |execution| &execution.skills)
    }

    #[doc(hidden)]
    pub fn flow(&self) -> Option<(&Id, &Flow)> {
        let execution = self.execution.as_ref()?;
        execution.flows.get_key_value(execution.flow.as_ref()?)
    }

    /// The flows, as they were when the contract was made.
    pub(crate) fn flows(&self) -> Flows {
        self.execution.as_ref().map(|execution| execution.flows.clone()).unwrap_or_default()
    }

    /// The evidence and commands that a pass of this Part needs: its own, or else the loop's.
    #[doc(hidden)]
    pub fn envelope(&self, part: &Part) -> Envelope {
        let Requirements { evidence, commands } = Requirements::of_part(self, part);
        Envelope { required_evidence: evidence.to_vec(), commands: commands.to_vec() }
    }

    #[doc(hidden)]
    pub fn attempt_timeout(&self) -> Duration {
        Duration::from_secs(self.schedule.timeout_minutes * 60)
    }

    #[doc(hidden)]
    pub fn part_execution(&self, id: &Id) -> Option<&PartExecution> {
        self.execution.as_ref()?.parts.get(id)
    }

    /// The request for the planner, while the contract is provisional.
    #[doc(hidden)]
    pub fn plan_request(&self) -> Option<&PlanRequest> {
        self.execution.as_ref()?.plan_request.as_ref()
    }

    /// The template for each item's loop, if this loop recurs.
    #[doc(hidden)]
    pub fn template(&self) -> Option<&PlanRequest> {
        self.execution.as_ref()?.template.as_ref()
    }

    pub(crate) fn recur(&self) -> Option<&Recur> {
        self.template()?.outline.recur.as_ref()
    }

    /// The item of a recurring loop that this one is for.
    #[doc(hidden)]
    pub fn item(&self) -> Option<&WorkItem> {
        self.execution.as_ref()?.item.as_ref()
    }

    /// Whether an evaluator judges any of the work.
    #[doc(hidden)]
    pub fn is_reviewed(&self) -> bool {
        let mut subjects = self.parts().iter().map(|part| Subject::Part(part.id.clone())).chain([Subject::Goal]);
        self.plan_request()
            .or(self.template())
            .map_or_else(|| subjects.any(|subject| is_reviewed(self, &subject)), |order| order.reviewed)
    }

    /// Whether the contract still waits for a planner.
    #[doc(hidden)]
    pub fn has_planner(&self) -> bool {
        self.plan_request().is_some_and(|plan_request| plan_request.held != Some(Held::AsItIs))
    }

    /// The roles that still need an agent.
    #[doc(hidden)]
    pub fn roles(&self) -> Vec<Role> {
        let is_asked = self.recur().is_some_and(|recur| recur.ask.is_some());
        let planner = (self.has_planner() || is_asked).then_some(Role::Planner);
        [Some(Role::Worker), planner, self.is_reviewed().then_some(Role::Evaluator)].into_iter().flatten().collect()
    }

    pub(crate) fn goal_evaluator(&self) -> &str {
        self.work_plan.as_ref().map_or(&self.verification.evaluator, |plan| &plan.completion.evaluator)
    }

    /// The actors who may not decide at a human gate.
    pub(crate) fn gate_roles(&self) -> [&str; 3] {
        [&self.handoff.worker, &self.verification.evaluator, self.goal_evaluator()]
    }

    /// The actors who may not decide on a strategy.
    pub(crate) fn strategy_roles(&self) -> [&str; 3] {
        let task = &self.verification.evaluator;
        [&self.handoff.worker, task, self.evolution.as_ref().map_or(task, |evolution| &evolution.evaluator.name)]
    }

    pub(crate) fn max_goal_attempts(&self) -> u64 {
        let of_items = self.template().map_or(0, |_| self.safety.retries.max_retries_per_item.saturating_add(1));
        self.work_plan.as_ref().map_or(of_items, |plan| plan.completion.max_attempts)
    }

    pub(crate) fn dag(&self) -> Dag<'_> {
        rules::dag_of(self.parts())
    }
}

impl Deref for Contract {
    type Target = Document<LoopSpec>;

    fn deref(&self) -> &Document<LoopSpec> {
        &self.document
    }
}

pub(crate) fn commands_of<'a>(contract: &'a Contract, subject: &Subject) -> Vec<&'a String> {
    match part_of(contract, subject) {
        Some(part) => Requirements::of_part(contract, part).commands.iter().collect(),
        None => contract.checks(),
    }
}

/// The Goal's checks that a Part shares, and that are left for other Parts to make pass.
pub(crate) fn unfinished_checks<'a>(contract: &'a Contract, subject: &Subject) -> &'a [String] {
    match subject {
        Subject::Part(id) if shares_checks(contract, id) && contract.dag().leaves() != [id] => {
            &contract.verification.commands
        }
        _ => &[],
    }
}

pub(crate) fn shares_checks(contract: &Contract, part: &Id) -> bool {
    contract.part_execution(part).is_some_and(|details| details.shares_checks)
}

pub(crate) fn part_of<'a>(contract: &'a Contract, subject: &Subject) -> Option<&'a Part> {
    let Subject::Part(id) = subject else { return None };
    contract.part(id.as_str())
}

pub(crate) fn is_reviewed(contract: &Contract, subject: &Subject) -> bool {
    let demands = match part_of(contract, subject) {
        Some(part) => Requirements::of_part(contract, part),
        None if *subject == Subject::Goal => Requirements::of_goal(contract),
        None => return false,
    };
    demands.evidence.iter().any(|kind| kind.as_str() == REVIEW_EVIDENCE)
}

/// The user's criteria for a run. Where one Part is the whole goal, its review covers the Goal's too.
pub(crate) fn criteria<'a>(contract: &'a Contract, subject: &Subject) -> Vec<&'a String> {
    let is_whole = *subject == Subject::Goal || contract.parts().len() == 1;
    let of_goal = contract.execution.iter().filter(|_| is_whole).flat_map(|execution| &execution.criteria);
    let of_part = part_of(contract, subject).and_then(|part| contract.part_execution(&part.id));
    of_goal.chain(of_part.iter().flat_map(|part| &part.criteria)).collect()
}

/// The name of each of the contract's hidden checks, with its script.
pub fn hidden_checks(contract: &Contract) -> impl Iterator<Item = (String, &String)> {
    contract.safeguards().verify_hidden.iter().enumerate().map(|(index, script)| (hidden_check_name(index), script))
}
