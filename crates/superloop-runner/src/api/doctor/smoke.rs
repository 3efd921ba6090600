//! Takes each configured backend and agent through a tiny real loop.

use std::time::Duration;

use camino::Utf8Path;
use superloop_core::Outcome;
use superloop_core::internal::headline;
use superloop_protocol::{AgentConfig, BackendName, Role, Settings};

use super::settings_for;
use crate::agent::{first_installed, team_of};
use crate::api::finding::Finding;
use crate::api::run::Run;
use crate::config::settings::{PROCESS_ROLES, agent_config_for, filled, named_for};
use crate::error::{Context, ErrorKind, Result};
use crate::sys::cancel::Cancel;
use crate::sys::disk::remove;
use crate::sys::environment::Environment;

const GOAL: &str = "Write the number 42, and a newline, to the file `answer`";
const CHECK: &str = r#"[ -f answer ] && { read -r number < answer; [ "$number" = 42 ]; }"#;
const FIX: &str = "echo 42 > answer";
const PATIENCE: Duration = Duration::from_secs(5 * 60);

/// A backend by itself, or an agent on it.
#[derive(PartialEq)]
struct Rehearsal {
    backend: Option<BackendName>,
    agent: Option<(Role, AgentConfig)>,
}

/// Tries each backend and each agent that the settings for `cwd` name, with `given` before them, in a temporary
/// folder. Each agent takes a real turn, which costs money. `report` hears each result as it comes.
pub fn smoke_test(
    given: Settings,
    cwd: &Utf8Path,
    environment: &Environment,
    cancel: &Cancel,
    mut report: impl FnMut(Finding),
) -> Result<()> {
    let mut settings = settings_for(given, cwd, environment)?;
    if !settings.worker().names_agent() {
        settings.agent = first_installed(environment);
    }
    for rehearsal in rehearsals(&settings)? {
        report(match rehearsal.run(&settings, environment, cancel) {
            _ if cancel.is_cancelled() => break,
            Ok(()) => Finding::fine(format!("{}: working", rehearsal.title())),
            Err(error) => Finding::fault(format!("{}: configured, but not working: {error}", rehearsal.title())),
        });
    }
    Ok(())
}

fn rehearsals(settings: &Settings) -> Result<Vec<Rehearsal>> {
    let workers =
        [AgentConfig::default()].into_iter().chain(settings.fallback.clone()).chain(settings.stronger.clone());
    let team = team_of(settings)?;
    let posts = team.roles.values().map(|post| (post.plays.unwrap_or(Role::Worker), post.agent_config()));
    let players = workers
        .map(|agent_config| (Role::Worker, agent_config))
        .chain([Role::Planner, Role::Evaluator].map(|role| (role, AgentConfig::default())));
    let agents = players.chain(posts).filter_map(|(role, agent_config)| {
        let own = filled(agent_config, agent_config_for(role, settings));
        let agent_config = filled(own.clone(), settings.worker());
        // A named agent is the same program in every role, and a command knows only its own.
        let tried_as = if agent_config.only_works() { role } else { Role::Worker };
        let plays =
            agent_config.names_agent() && (!agent_config.only_works() || own.names_agent() || role == Role::Worker);
        plays.then(|| Rehearsal { backend: named_for(role.into(), settings), agent: Some((tried_as, agent_config)) })
    });
    let backends =
        PROCESS_ROLES.map(|process_role| Rehearsal { backend: named_for(process_role, settings), agent: None });
    Ok(backends.into_iter().chain(agents).fold(Vec::new(), |mut rehearsals, rehearsal| {
        rehearsals.extend((!rehearsals.contains(&rehearsal)).then_some(rehearsal));
        rehearsals
    }))
}

impl Rehearsal {
    fn title(&self) -> String {
        let place = self.backend.as_ref().map_or("the default backend".into(), |name| format!("the backend {name}"));
        let Some((role, AgentConfig { agent, agent_cmd, model, .. })) = &self.agent else {
            return place;
        };
        let command = || format!("the {role} `{}`", headline(agent_cmd.as_deref().unwrap_or_default(), 60));
        let model = model.as_ref().map(|model| format!(" ({model})")).unwrap_or_default();
        format!("{}{model}, on {place}", agent.as_ref().map_or_else(command, ToString::to_string))
    }

    fn run(&self, settings: &Settings, environment: &Environment, cancel: &Cancel) -> Result<()> {
        let scratch = tempfile::tempdir().cannot("create", "a temporary folder")?;
        let dir =
            Utf8Path::from_path(scratch.path()).ok_or(ErrorKind::Usage("set TMPDIR to a path in UTF-8".into()))?;
        let mut alone = Settings::default();
        alone.writable_by_checks = settings.writable_by_checks.clone();
        (alone.keys, alone.writable) = (settings.keys.clone(), settings.writable.clone());
        alone.tokens.clone_from(&settings.tokens);
        (alone.backend, alone.remote) = (self.backend.clone(), settings.remote.clone());
        (alone.agent_cmd, alone.workspaces) = (Some(FIX.into()), Some(dir.join("workspaces").into_string()));
        let role = self.agent.as_ref().map(|(role, _)| *role);
        match self.agent.clone() {
            Some((Role::Planner, agent_config)) => alone.planner = Some(agent_config),
            Some((Role::Evaluator, agent_config)) => alone.evaluator = Some(agent_config),
            Some((_, agent_config)) => alone.set_worker(agent_config),
            None => {}
        }
        let run =
            Run::goal(GOAL).verify(CHECK).only_with(alone).max_attempts(1).max_time(PATIENCE).cancel_on(cancel.clone());
        let report = run
            .planned(role == Some(Role::Planner))
            .reviewed(role == Some(Role::Evaluator))
            .execute(dir.join("project"), environment);
        let _ = remove(dir);
        match report? {
            report
                if report.outcome == Outcome::Proven
                    || report.plan.is_some()
                    || !report.assurance.reviews.is_empty() =>
            {
                Ok(())
            }
            report => Err(ErrorKind::Usage(report.reason).into()),
        }
    }
}
