//! The operations that start and steer loops. Each answers with where the loop then stands.

use std::num::NonZeroU32;
use std::time::Duration;

use serde_json::Value;
use superloop_core::Attribution;
use superloop_core::internal::abbreviates;
use superloop_protocol::{AgentConfig, AgentName, ConcernRuling, Document, Invalid, Outline, Safeguards, Settings};
use superloop_runner::{Decision, Loop, Outcome, Request, Run};

use super::inputs;
use super::read::{OnLoop, Wait, summary, wait};
use crate::app::Caller;
use crate::error::{Error, Result};
use crate::tokens::Scope;
use crate::views::Summary;

inputs! {
    pub(crate) struct Start {
        /// The goal, with the shell commands that prove it in `verify`. Given only a goal, a planner works out the rest.
        #[schemars(with = "Outline")]
        outline: Value,
        /// The project's folder, relative to the first root. Defaults to that root.
        project: Option<String>,
        /// The name of the loop and its branch. Defaults to one made from the goal.
        #[schemars(pattern("^[a-z0-9][a-z0-9-]{1,62}[a-z0-9]$"))]
        name: Option<String>,
        /// The id of a proven loop to build on, with its checks and settings.
        after: Option<String>,
        /// Whether you will do the work yourself, in the project's folder, and then call run_gate.
        #[serde(default)]
        self_work: bool,
        /// Whether a planner plans the goal. Defaults to true if the outline has only a `goal` and there is a planner.
        plan: Option<bool>,
        /// Whether a missing `project` is an error, and not a new project.
        #[serde(default)]
        must_exist: bool,
        #[serde(default)]
        limits: Limits,
    }

    #[derive(Default, PartialEq)]
    pub(crate) struct Limits {
        /// The attempts for each Part. Defaults to 3.
        max_attempts: Option<NonZeroU32>,
        #[schemars(extend("exclusiveMinimum" = 0))]
        max_usd: Option<f64>,
        max_tokens: Option<NonZeroU32>,
        max_seconds: Option<NonZeroU32>,
    }

    pub(crate) struct OnPlan {
        pub(crate) id: String,
        /// The plan's `sha256`, or at least its first 12 digits.
        pub(crate) digest: String,
    }

    pub(crate) struct OnTree {
        pub(crate) id: String,
        /// The report's `tree`, or at least its first 12 digits.
        pub(crate) tree: String,
        /// Answers to single concerns, in the place of accepting all. A rejected one sends the work back.
        #[serde(default)]
        pub(crate) rulings: Vec<ConcernRuling>,
    }

    pub(crate) struct Words {
        pub(crate) id: String,
        pub(crate) text: String,
    }

    pub(crate) struct Pause {
        id: String,
        reason: Option<String>,
    }

    pub(crate) struct Resume {
        id: String,
        #[serde(default)]
        limits: Limits,
        /// Globs of further tests and configuration that the work may change.
        #[serde(default)]
        allow_edit: Vec<String>,
    }

    pub(crate) struct Reopen {
        id: String,
        /// The id of a Part, or of a continuous loop's item. Without it, the Goal Gate.
        part: Option<String>,
        reason: String,
    }
}

impl Limits {
    fn on(&self, run: Run<'static>) -> Run<'static> {
        let run = self.max_attempts.into_iter().fold(run, |run, attempts| run.max_attempts(attempts.get().into()));
        let run = self.max_usd.into_iter().fold(run, Run::max_usd);
        let run = self.max_tokens.into_iter().fold(run, |run, tokens| run.max_tokens(tokens.get().into()));
        self.max_seconds.into_iter().fold(run, |run, seconds| run.max_time(Duration::from_secs(seconds.get().into())))
    }
}

fn by_checkout(mut settings: Settings) -> Settings {
    let mut worker = AgentConfig::default();
    worker.agent = Some(AgentName::Checkout);
    settings.set_worker(worker);
    settings
}

pub(crate) fn start(
    caller: &Caller,
    Start { outline, project, name, after, self_work, plan, must_exist, limits }: Start,
) -> Result<Summary> {
    let outline = Document::<Outline>::from_value(outline)
        .map_err(|problems| Error::invalid(Invalid::new("outline", problems)))?;
    let outline = outline.into_inner();
    let earlier = after.map(|id| caller.find(&id)).transpose()?;
    let project = match &earlier {
        Some(earlier) => earlier.project().to_owned(),
        None => caller.app.projects.confine(project.as_deref())?,
    };
    if must_exist && !project.is_dir() {
        return Err(Error::no_project(&project));
    }
    let is_held = !caller.has(Scope::Approve);
    // A plan shows none of these, so whoever approved it would allow them unseen.
    let Safeguards { verify_hidden, hide, signers, .. } = &outline.safeguards;
    if is_held && !(verify_hidden.is_empty() && hide.is_empty() && signers.is_empty() && outline.recur.is_none()) {
        return Err(Error::new(
            "forbidden",
            "`verifyHidden`, `hide`, `signers` and `recur` require the scope `approve`",
        ));
    }
    let name = caller.app.launch(&project, caller.environment(), move |app| {
        let run = if outline == Outline::new(&outline.goal) { Run::goal(outline.goal) } else { Run::outline(outline) };
        let run = earlier.iter().map(|earlier| earlier.directory().as_str()).fold(run, Run::after);
        let settings = if self_work { by_checkout(app.settings.clone()) } else { app.settings.clone() };
        let run = limits.on(name.into_iter().fold((app.configure)(run.settings(settings)), Run::name));
        let run = plan.into_iter().fold(run, Run::planned);
        if is_held { run.held() } else { run }
    })?;
    let id = caller.app.projects.id_of(&project, name.as_str());
    // Without a planner it is held at once, and the caller needs the digest.
    let is_brief = is_held && !caller.find(&id)?.loop_status()?.contract.has_planner();
    wait(caller, Wait { id, seconds: (!is_brief).then_some(0) })
}

fn relaunch(
    caller: &Caller,
    id: &str,
    amend: impl FnOnce(Run<'static>) -> Run<'static> + Send + 'static,
) -> Result<Summary> {
    caller.app.relaunch(&caller.find(id)?, caller.environment(), amend).and_then(|()| summary(caller, id))
}

pub(super) fn ask(caller: &Caller, id: &str, act: impl FnOnce(&Loop) -> Result<()>) -> Result<Summary> {
    let home = caller.find(id)?;
    caller.app.await_release(&home).and_then(|()| act(&home)).and_then(|()| summary(caller, id))
}

fn send(caller: &Caller, id: &str, request: &Request) -> Result<Summary> {
    ask(caller, id, |home| Ok(home.send(request).map(drop)?))
}

pub(crate) fn approve(caller: &Caller, OnPlan { id, digest }: OnPlan) -> Result<Summary> {
    relaunch(caller, &id, |run| run.decide(Decision::Approve(digest)))
}

pub(crate) fn reject(caller: &Caller, OnPlan { id, digest }: OnPlan) -> Result<Summary> {
    let waiting = summary(caller, &id)?.digest;
    if !waiting.is_some_and(|waiting| abbreviates(&digest, waiting.as_str())) {
        return Err(Error::new("refused", "that digest does not match a pending plan"));
    }
    relaunch(caller, &id, |run| run.decide(Decision::Reject)).and_then(|_| wait(caller, Wait { id, seconds: None }))
}

pub(crate) fn accept_risk(caller: &Caller, OnTree { id, tree, rulings }: OnTree) -> Result<Summary> {
    if rulings.is_empty() {
        return relaunch(caller, &id, |run| run.accept_risk(tree));
    }
    relaunch(caller, &id, |run| rulings.into_iter().fold(run, Run::rule_on))
}

pub(crate) fn answer(caller: &Caller, Words { id, text }: Words) -> Result<Summary> {
    match summary(caller, &id)? {
        Summary { digest: Some(_), .. } => relaunch(caller, &id, |run| run.decide(Decision::Revise(text))),
        Summary { outcome: Outcome::NeedsHuman | Outcome::Interrupted, .. } => {
            relaunch(caller, &id, |run| run.guide(text))
        }
        _ => Err(Error::new("refused", "the loop has asked nothing; send guidance, or resume it")),
    }
}

pub(crate) fn guide(caller: &Caller, Words { id, text }: Words) -> Result<Summary> {
    send(caller, &id, &Request::Guide { text })
}

pub(crate) fn pause(caller: &Caller, Pause { id, reason }: Pause) -> Result<Summary> {
    send(caller, &id, &Request::Pause { reason: reason.unwrap_or_else(|| format!("by {}", caller.actor())) })
}

pub(crate) fn cancel(caller: &Caller, OnLoop { id }: OnLoop) -> Result<Summary> {
    send(caller, &id, &Request::Cancel).and_then(|_| wait(caller, Wait { id, seconds: Some(10) }))
}

pub(crate) fn close(caller: &Caller, OnLoop { id }: OnLoop) -> Result<Summary> {
    ask(caller, &id, |home| Ok(home.close()?))
}

pub(crate) fn resume(caller: &Caller, Resume { id, limits, allow_edit }: Resume) -> Result<Summary> {
    if limits != Limits::default() || !allow_edit.is_empty() {
        caller.needs(Scope::Approve)?;
    }
    match caller.find(&id)?.loop_status()?.report {
        Some(_) => relaunch(caller, &id, move |run| allow_edit.into_iter().fold(limits.on(run), Run::allow_edit)),
        None => ask(caller, &id, |home| Ok(home.resume()?)),
    }
}

pub(crate) fn reopen(caller: &Caller, Reopen { id, part, reason }: Reopen) -> Result<Summary> {
    let by = Attribution { actor: caller.actor(), reason };
    ask(caller, &id, |home| {
        Ok(match part {
            Some(part) if home.loop_status()?.contract.is_finite() => home.reopen_part(&part, by).map(drop),
            Some(item) => home.reopen_item(&item, by),
            None => home.resolve_goal(by).map(drop),
        }?)
    })
}

pub(crate) fn gate(caller: &Caller, wanted: Wait) -> Result<Summary> {
    if caller.find(&wanted.id)?.settings()?.agent != Some(AgentName::Checkout) {
        return Err(Error::new("refused", "this loop has a worker of its own; start one with `selfWork`"));
    }
    relaunch(caller, &wanted.id, |run| run.max_attempts(1))?;
    wait(caller, wanted)
}
