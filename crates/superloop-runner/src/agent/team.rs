//! From settings to the agents that play each role.

use camino::Utf8Path;
use superloop_protocol::{AgentName, BackendName, Player, Role, Seat, Settings};

use super::account::Model;
use super::acp::Acp;
use super::builtin::{BASE_URL, Builtin};
use super::command::CommandAgent;
use super::program::Program;
use super::{Agent, claude, codex, gemini, opencode};
use crate::Environment;
use crate::error::{Fault, Result};
use crate::preflight::missing_program;
use crate::secrets::Secrets;
use crate::settings::filled;

const STRONGER_AFTER: u64 = 2;

/// The agents that an embedder brings. They come before any that the settings name.
pub(crate) type Own<'a> = Vec<(Role, Box<dyn Agent + 'a>)>;

#[derive(Default)]
pub(crate) struct Team<'a>(Vec<(Seat, Box<dyn Agent + 'a>)>);

impl<'a> Team<'a> {
    /// Fills these roles, and writes into the settings any agent that it had to choose. A command's
    /// program is looked for from `cwd`, unless that is `None` because a setup may yet install it.
    pub(crate) fn assemble(
        roles: &[Role],
        mut own: Own<'a>,
        settings: &mut Settings,
        backend: BackendName,
        cwd: Option<&Utf8Path>,
        environment: &Environment,
    ) -> Result<Self> {
        let secrets = Secrets::of(environment, &settings.keys);
        let mut team = Self::default();
        let mut seat = |role, agent: Box<dyn Agent + 'a>, backend, after_failures| {
            let mut seat = agent.seat(role);
            (seat.role, seat.agent, seat.after_failures) = (role, secrets.redact(&seat.agent), after_failures);
            seat.backend = backend;
            team.0.push((seat, agent));
        };
        for &role in roles {
            if let Some(index) = own.iter().rposition(|(played, _)| *played == role) {
                seat(role, own.remove(index).1, BackendName::Local, None);
                continue;
            }
            let chosen = match role {
                Role::Planner => settings.planner.clone(),
                Role::Evaluator => settings.evaluator.clone(),
                _ => None,
            };
            if !settings.worker().names_agent() && !chosen.as_ref().is_some_and(Player::names_agent) {
                settings.agent = Some(first_installed(environment).ok_or(Fault::NoAgent)?);
            }
            if role != Role::Worker && settings.agent_cmd.is_some() && !chosen.as_ref().is_some_and(Player::names_agent)
            {
                let way_out = format!("name one with --{role} or --{role}-cmd");
                return Err(Fault::Usage(format!("the worker's command is no {role}; {way_out}")).into());
            }
            let hire = |player: &Player| hire(&filled(player.clone(), settings.worker()), settings, cwd, environment);
            seat(role, hire(&chosen.unwrap_or_default())?, backend, None);
            // A command knows only the role that it was written for.
            let can_play =
                |player: &&Player| role == Role::Worker || filled((*player).clone(), settings.worker()).agent.is_some();
            for fallback in settings.fallback.iter().filter(can_play) {
                seat(role, hire(fallback)?, backend, None);
            }
            if let Some(stronger) = settings.stronger.as_ref().filter(|_| role == Role::Worker) {
                seat(role, hire(stronger)?, backend, Some(settings.stronger_after.unwrap_or(STRONGER_AFTER)));
            }
        }
        Ok(team)
    }

    pub(crate) fn seats(&self) -> Vec<Seat> {
        self.0.iter().map(|(seat, _)| seat.clone()).collect()
    }

    pub(crate) fn agent(&self, wanted: &Seat) -> Result<&dyn Agent> {
        Ok(self.0.iter().find(|(seat, _)| seat == wanted).ok_or(Fault::NoAgent)?.1.as_ref())
    }
}

pub(crate) fn first_installed(environment: &Environment) -> Option<AgentName> {
    let is_installed = |name: &&AgentName| match name {
        AgentName::Builtin => environment.get(BASE_URL).is_some(),
        _ => environment.find_program(&name.to_string()).is_some(),
    };
    AgentName::KNOWN.iter().find(is_installed).cloned()
}

fn hire(
    player: &Player,
    settings: &Settings,
    cwd: Option<&Utf8Path>,
    environment: &Environment,
) -> Result<Box<dyn Agent>> {
    if let Some(program) = player.command().zip(cwd).and_then(|(script, cwd)| missing_program(script, environment, cwd))
    {
        return Err(Fault::MissingAgent(program).into());
    }
    let Some(agent) = &player.agent else {
        let script = player.agent_cmd.clone().ok_or(Fault::NoAgent)?;
        return Ok(Box::new(CommandAgent { script, model: player.model.clone() }));
    };
    let usual = environment.get("LLM_MODEL").filter(|_| *agent == AgentName::Builtin);
    let (name, title) = (player.model.clone().or(usual.map(str::to_owned)), agent.to_string());
    let price = name.iter().chain([&title]).find_map(|key| settings.prices.get(key)).cloned();
    let model = Model { name, price };
    let program = || environment.find_program(&title).ok_or_else(|| Fault::MissingAgent(title.clone()));
    Ok(match agent {
        AgentName::Claude => Program::<claude::Claude>::boxed(program()?, model),
        AgentName::Codex => Program::<codex::Codex>::boxed(program()?, model),
        AgentName::Gemini => Program::<gemini::Gemini>::boxed(program()?, model),
        AgentName::OpenCode => Program::<opencode::OpenCode>::boxed(program()?, model),
        AgentName::Builtin => Box::new(Builtin::new(model, environment)?),
        AgentName::Acp(script) => Box::new(Acp { script: script.clone(), model }),
        _ => return Err(Fault::MissingAgent(title).into()),
    })
}
