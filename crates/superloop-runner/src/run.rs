//! The builder through which every frontend starts or resumes a loop.

mod execute;

use std::time::Duration;

use camino::Utf8Path;
use superloop_core::Decision;
use superloop_protocol::*;

use crate::agent::{Closure, Failure, Own};
use crate::disk::read_source;
use crate::engine::Listener;
use crate::error::Result;
use crate::{Agent, Assignment, Cancel, Loop};

type Played<T> = std::result::Result<T, Failure>;

/// One invocation of a loop. The [crate's front page](crate) has an example.
#[must_use = "nothing happens until `execute` is called"]
pub struct Run<'a> {
    /// The loop to resume: by name or directory, or the latest.
    resume: Option<Option<String>>,
    /// Whether a human resumes it, which grants attempts and answers what stopped it.
    is_granted: bool,
    outline: Outline,
    /// The text that the outline came from, to say where a problem is.
    source: Option<Source>,
    name: Option<Name>,
    grant: Grant,
    settings: Settings,
    own: Own<'a>,
    /// Whether the user wrote more than a goal, so that there is nothing to plan.
    is_outlined: bool,
    is_planned: Option<bool>,
    is_reviewed: Option<bool>,
    decision: Option<Decision>,
    guidance: Vec<String>,
    listener: Listener<'a>,
    cancel: Cancel,
}

impl<'a> Run<'a> {
    pub fn goal(goal: impl Into<String>) -> Self {
        Self { is_outlined: false, ..Self::outline(Outline::new(goal)) }
    }

    pub fn outline(outline: Outline) -> Self {
        Self {
            resume: None,
            is_granted: false,
            outline,
            source: None,
            name: None,
            grant: Grant::default(),
            settings: Settings::default(),
            own: Vec::new(),
            is_outlined: true,
            is_planned: None,
            is_reviewed: None,
            decision: None,
            guidance: Vec::new(),
            listener: Box::new(|_, _| {}),
            cancel: Cancel::default(),
        }
    }

    /// Reads an outline from YAML or JSON. Fails with the place of each mistake.
    pub fn outline_file(path: &Utf8Path) -> Result<Self> {
        let source = read_source(path)?;
        let outline = source.parse::<Outline>()?.into_inner();
        Ok(Self { source: Some(source), ..Self::outline(outline) })
    }

    /// Goes on with the loop of this name or directory or, given neither, the latest. It keeps its
    /// settings unless others are given, and is granted fresh attempts and any new limits.
    pub fn resume(target: Option<&str>) -> Self {
        Self { resume: Some(target.map(str::to_owned)), is_granted: true, ..Self::outline(Outline::default()) }
    }

    /// Goes on with a loop within the limits that it has.
    pub(crate) fn carry_on(home: &Loop) -> Self {
        Self { is_granted: false, ..Self::resume(Some(home.dir.as_str())) }
    }

    /// Adds a check: a shell command that must exit with 0.
    pub fn verify(mut self, command: impl Into<String>) -> Self {
        self.outline.verify.push(command.into());
        self
    }

    /// Adds a shell command that prepares a workspace.
    pub fn setup(mut self, command: impl Into<String>) -> Self {
        self.outline.setup.push(command.into());
        self
    }

    /// Copies the ignored files that match a glob into each workspace.
    pub fn copy(mut self, glob: impl Into<String>) -> Self {
        self.outline.copy.push(glob.into());
        self
    }

    /// Without it, the loop is named after its goal.
    pub fn name(mut self, name: impl Into<String>) -> Self {
        self.name = Some(Name::new(name));
        self
    }

    /// Attempts for each Part in this invocation; 3 unless given.
    pub fn max_attempts(mut self, attempts: u64) -> Self {
        self.grant.attempts = Some(attempts);
        self
    }

    /// No agent starts once this much is spent, in all roles and over all invocations.
    pub fn max_usd(mut self, usd: f64) -> Self {
        self.grant.limits.max_usd = Some(usd);
        self
    }

    /// The same for tokens, of input and output.
    pub fn max_tokens(mut self, tokens: u64) -> Self {
        self.grant.limits.max_tokens = Some(tokens);
        self
    }

    /// The loop stops once it has run this long, over all invocations.
    pub fn max_time(mut self, time: Duration) -> Self {
        self.grant.limits.max_time_ms = Some(millis(time));
        self
    }

    /// A check that takes longer has failed; 30 minutes unless given.
    pub fn check_timeout(mut self, timeout: Duration) -> Self {
        self.grant.limits.check_timeout_ms = Some(millis(timeout));
        self
    }

    /// An agent in this role is ended after so long; an hour unless given.
    pub fn turn_timeout(mut self, role: Role, timeout: Duration) -> Self {
        let limits = &mut self.grant.limits;
        let limit = match role {
            Role::Planner => &mut limits.planner_timeout_ms,
            Role::Evaluator => &mut limits.evaluator_timeout_ms,
            _ => &mut limits.worker_timeout_ms,
        };
        *limit = Some(millis(timeout));
        self
    }

    /// An agent is ended once it has been silent so long: 10 minutes unless given, and a command never.
    pub fn idle_timeout(mut self, timeout: Duration) -> Self {
        self.grant.limits.idle_timeout_ms = Some(millis(timeout));
        self
    }

    /// These come before the environment and the settings files.
    pub fn settings(self, settings: Settings) -> Self {
        Self { settings, ..self }
    }

    /// Uses a closure as the worker. If it fails, what it wrote is checked all the same.
    pub fn worker(self, work: impl Fn(&Assignment<'_>) -> Played<WorkerReply> + Send + Sync + 'a) -> Self {
        self.agent(Role::Worker, Closure(move |assignment: &Assignment<'_>| work(assignment).map(Reply::Worker)))
    }

    /// Uses a closure as the evaluator. If it fails, it has given no verdict.
    pub fn evaluator(self, judge: impl Fn(&Assignment<'_>) -> Played<EvaluatorReply> + Send + Sync + 'a) -> Self {
        self.agent(Role::Evaluator, Closure(move |assignment: &Assignment<'_>| judge(assignment).map(Reply::Evaluator)))
    }

    /// Has this agent play this role, whatever the settings say.
    pub fn agent(mut self, role: Role, agent: impl Agent + 'a) -> Self {
        self.own.push((role, Box::new(agent)));
        match role {
            Role::Planner => self.planned(true),
            Role::Evaluator => self.reviewed(true),
            _ => self,
        }
    }

    /// Whether a planner works the goal out. Unless told, a named agent plans a goal that has no check.
    pub fn planned(self, is_planned: bool) -> Self {
        Self { is_planned: Some(is_planned), ..self }
    }

    /// Whether an evaluator may veto the work. Unless told, a named agent evaluates.
    pub fn reviewed(self, is_reviewed: bool) -> Self {
        Self { is_reviewed: Some(is_reviewed), ..self }
    }

    /// Approves the planner's plan in advance, unseen, unless the planner calls the job unsafe.
    pub fn approve_unseen(mut self) -> Self {
        self.grant.approves_plan = true;
        self
    }

    /// On a resume, answers the plan that waits.
    pub fn decide(self, decision: Decision) -> Self {
        Self { decision: Some(decision), ..self }
    }

    /// Adds advice to every brief from now on.
    pub fn guide(mut self, text: impl Into<String>) -> Self {
        self.guidance.push(text.into());
        self
    }

    /// Hears each event once it is journalled, with the state after it.
    pub fn on_event(self, listener: impl FnMut(&Event, &State) + 'a) -> Self {
        Self { listener: Box::new(listener), ..self }
    }

    pub fn cancel_on(self, cancel: Cancel) -> Self {
        Self { cancel, ..self }
    }
}

fn millis(duration: Duration) -> u64 {
    // The protocol's numbers are doubles.
    duration.as_millis().min(1 << 53) as u64
}
