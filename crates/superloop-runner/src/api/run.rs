//! The builder through which every frontend starts or resumes a loop.

mod execute;
mod follow_up;
mod limits;
mod rebase;

use std::path::Path;
use std::sync::Arc;

use camino::Utf8Path;
use superloop_core::internal::{RoleOptions, read_task_list};
use superloop_core::{Decision, Rule};
use superloop_protocol::{
    ConcernRuling, EvaluatorReply, Event, Grant, Id, Name, ObjectId, Outline, ProcessRole, Reply, Role, Settings,
    Snapshot, Source, State, WorkerReply,
};

use crate::agent::{Agent, Assignment, Closure, Failure, Own};
use crate::backend::Backend;
use crate::config::settings::filled;
use crate::error::Result;
use crate::store::Loop;
use crate::sys::cancel::Cancel;
use crate::sys::disk::{read_source, utf8};

type SendListener<'a> = Box<dyn FnMut(&Event, &State) + Send + 'a>;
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
    /// The proven loop to build on.
    after: Option<String>,
    /// The number or address of the GitHub issue to resolve.
    issue: Option<String>,
    /// Set for a resume that starts with a rebase: onto this revision, or else onto the loop's base.
    rebase: Option<Option<String>>,
    /// Set only for a study's trial: the snapshot to start from, or `None` for the checkout.
    trial: Option<Option<Snapshot>>,
    grant: Grant,
    settings: Settings,
    /// Whether the settings are final, so that no file or environment variable adds to them.
    are_settings_whole: bool,
    own: Own<'a>,
    role_options: RoleOptions,
    is_held: bool,
    /// Whether a new loop stays even if it could never have worked.
    is_kept: bool,
    decision: Option<Decision>,
    guidance: Vec<String>,
    rules: Vec<Arc<dyn Rule>>,
    backend: Option<Arc<dyn Backend>>,
    listener: SendListener<'a>,
    cancel: Cancel,
}

impl<'a> Run<'a> {
    /// Starts a new loop for this goal.
    pub fn goal(goal: impl Into<String>) -> Self {
        Self { role_options: RoleOptions::default(), ..Self::outline(Outline::new(goal)) }
    }

    /// Starts a new loop from an outline.
    pub fn outline(outline: Outline) -> Self {
        Self {
            resume: None,
            is_granted: false,
            outline,
            source: None,
            name: None,
            after: None,
            issue: None,
            rebase: None,
            trial: None,
            grant: Grant::default(),
            settings: Settings::default(),
            are_settings_whole: false,
            own: Vec::new(),
            role_options: RoleOptions { is_outlined: true, ..RoleOptions::default() },
            is_held: false,
            is_kept: false,
            decision: None,
            guidance: Vec::new(),
            rules: Vec::new(),
            backend: None,
            listener: Box::new(|_, _| {}),
            cancel: Cancel::default(),
        }
    }

    /// Reads an outline, or a task file: a Markdown checklist, a `prd.json` or prose. Each open task becomes a Part.
    /// Workers mark them as done if the file lies in the `project`.
    pub fn file(path: impl AsRef<Path>, project: impl AsRef<Path>) -> Result<Self> {
        let path = utf8(path.as_ref())?;
        let real = path.canonicalize_utf8().ok().zip(project.as_ref().canonicalize().ok());
        let in_project = real.as_ref().and_then(|(file, project)| file.strip_prefix(project).ok());
        let name = in_project.map(Utf8Path::as_str).or(path.file_name()).unwrap_or_default();
        let source = read_source(path)?;
        match read_task_list(&source, name, in_project.is_some())? {
            Some(outline) => Ok(Self { role_options: RoleOptions::default(), ..Self::outline(outline) }),
            None => Self::outline_in(source),
        }
    }

    fn outline_in(source: Source) -> Result<Self> {
        let outline = source.parse::<Outline>()?.into_inner();
        Ok(Self { source: Some(source), ..Self::outline(outline) })
    }

    /// Replays a proven loop's branch on its base as that is now, or `onto` another revision, and proves it again. Only
    /// a conflict or a failure calls a worker. The branch moves once the work is proven.
    pub fn rebase(target: Option<&str>, onto: Option<&str>) -> Self {
        Self { rebase: Some(onto.map(str::to_owned)), ..Self::resume(target) }
    }

    /// Builds on the work of this proven loop, with its checks and settings. Agents are told its goal.
    pub fn after(self, target: impl Into<String>) -> Self {
        Self { after: Some(target.into()), ..self }
    }

    /// Fetches a GitHub issue with `gh`, by its number or address. Agents get it as quoted data, and the pull request
    /// closes it. If the goal is blank, it is to resolve the issue.
    pub fn issue(self, issue: impl Into<String>) -> Self {
        Self { issue: Some(issue.into()), ..self }
    }

    /// Resumes the loop with this name or directory, or the latest loop if `None`. It keeps its settings unless others
    /// are given, and is granted fresh attempts and any new limits.
    pub fn resume(target: Option<&str>) -> Self {
        Self { resume: Some(target.map(str::to_owned)), is_granted: true, ..Self::outline(Outline::default()) }
    }

    /// Resumes a loop within its current limits, with no new grant.
    #[doc(hidden)]
    pub fn carry_on(home: &Loop) -> Self {
        Self { is_granted: false, ..Self::resume(Some(home.dir.as_str())) }
    }

    /// Adds a check: a shell command that must exit with 0.
    pub fn verify(mut self, command: impl Into<String>) -> Self {
        self.outline.verify.push(command.into());
        self
    }

    /// Adds a check of the Goal whose command and output no agent sees.
    pub fn verify_hidden(mut self, command: impl Into<String>) -> Self {
        self.outline.safeguards.verify_hidden.push(command.into());
        self
    }

    /// Keeps the files that match a glob from every agent, and from all but hidden checks.
    pub fn hide(mut self, glob: impl Into<String>) -> Self {
        self.outline.safeguards.hide.push(glob.into());
        self
    }

    /// An attempt that adds, changes or removes a file that matches this glob fails.
    pub fn protect(mut self, glob: impl Into<String>) -> Self {
        self.outline.safeguards.protect.push(glob.into());
        self
    }

    /// Lets workers change the tests and protected files that match a glob. On a resume it is a grant.
    pub fn allow_edit(mut self, glob: impl Into<String>) -> Self {
        if self.resume.is_some() { &mut self.grant.allow_edit } else { &mut self.outline.safeguards.allow_edit }
            .push(glob.into());
        self
    }

    /// Lets the tests whose names match a glob keep failing, if they failed at the start. On a resume it is a grant.
    pub fn known_failure(mut self, glob: impl Into<String>) -> Self {
        if self.resume.is_some() {
            &mut self.grant.known_failures
        } else {
            &mut self.outline.safeguards.known_failures
        }
        .push(glob.into());
        self
    }

    /// Denies network access to a role, or to the checks. The loop then refuses to run without a sandbox.
    pub fn offline(mut self, process_role: ProcessRole) -> Self {
        self.outline.safeguards.offline.push(process_role);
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

    /// Has each Part that names no skills follow exactly these of the project's, and not those that match it.
    pub fn skills(mut self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.outline.skills.get_or_insert_default().extend(names.into_iter().map(Into::into));
        self
    }

    /// Works by a built-in flow, or one of the project's. Without it, a planner may choose one.
    pub fn flow(mut self, name: impl Into<String>) -> Self {
        self.outline.flow = Some(Id::new(name));
        self
    }

    /// Names the loop. By default it is named after its goal.
    pub fn name(mut self, name: impl Into<String>) -> Self {
        self.name = Some(Name::new(name));
        self
    }

    /// Sets settings that take precedence over the environment and the settings files.
    pub fn settings(self, settings: Settings) -> Self {
        Self { settings, ..self }
    }

    pub(crate) fn only_with(self, settings: Settings) -> Self {
        Self { settings, are_settings_whole: true, ..self }
    }

    pub(crate) fn trial(self, name: Name, start: Option<Snapshot>) -> Self {
        Self { name: Some(name), trial: Some(start), ..self }.max_attempts(1)
    }

    /// A command takes over the work from an `earlier` named agent, but not its other roles.
    fn keep_other_roles(&self, earlier: &mut Settings) {
        if self.settings.worker().only_works() && earlier.agent.is_some() && !earlier.worker().only_works() {
            let worker = earlier.worker();
            for agent_config in [&mut earlier.planner, &mut earlier.evaluator] {
                *agent_config = Some(filled(agent_config.take().unwrap_or_default(), worker.clone()));
            }
        }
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

    /// Adds a rule to the gate. Code cannot be stored with the loop, so give it again when you resume.
    pub fn rule(mut self, rule: impl Rule + 'static) -> Self {
        self.rules.push(Arc::new(rule));
        self
    }

    /// Starts every process through this backend, whatever the settings say. Give it again when you resume.
    pub fn backend(self, backend: impl Backend + 'static) -> Self {
        Self { backend: Some(Arc::new(backend)), ..self }
    }

    /// Sets whether a planner plans the goal. By default, a named agent plans a goal that has no check.
    pub fn planned(self, is_planned: bool) -> Self {
        Self { role_options: RoleOptions { is_planned: Some(is_planned), ..self.role_options }, ..self }
    }

    /// Sets whether an evaluator may veto the work. By default, a named agent evaluates.
    pub fn reviewed(self, is_reviewed: bool) -> Self {
        Self { role_options: RoleOptions { is_reviewed: Some(is_reviewed), ..self.role_options }, ..self }
    }

    /// Approves the planner's plan in advance, unseen, unless the planner calls the task unsafe.
    pub fn approve_unseen(mut self) -> Self {
        self.grant.approves_plan = true;
        self
    }

    /// Makes the outline wait for approval like a planner's. Use it when the author is not allowed to run commands
    /// here.
    pub fn held(self) -> Self {
        Self { is_held: true, ..self }
    }

    /// Keeps a new loop that fails to start, so that others can read why. By default it is removed.
    #[doc(hidden)]
    pub fn kept(self) -> Self {
        Self { is_kept: true, ..self }
    }

    /// On a resume, answers the plan that waits.
    pub fn decide(self, decision: Decision) -> Self {
        Self { decision: Some(decision), ..self }
    }

    /// On a resume, accepts every concern about this tree, or overrules the veto of it. It takes at least 12 digits of
    /// the id.
    pub fn accept_risk(mut self, tree: impl Into<String>) -> Self {
        self.grant.accepts_risk = Some(ObjectId::new(tree));
        self
    }

    /// On a resume, answers one concern. Unless all are accepted, the work goes back to a worker with the reasons.
    pub fn rule_on(mut self, ruling: ConcernRuling) -> Self {
        self.grant.rulings.push(ruling);
        self
    }

    /// Adds advice to every brief from now on.
    pub fn guide(mut self, text: impl Into<String>) -> Self {
        self.guidance.push(text.into());
        self
    }

    /// Calls `listener` with each event once it is journalled, and the state after it.
    pub fn on_event(self, listener: impl FnMut(&Event, &State) + Send + 'a) -> Self {
        Self { listener: Box::new(listener), ..self }
    }

    /// Stops the run when `cancel` fires. The loop can be resumed.
    pub fn cancel_on(self, cancel: Cancel) -> Self {
        Self { cancel, ..self }
    }
}
