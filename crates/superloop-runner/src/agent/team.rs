//! Builds the agents for each role from the settings.

use camino::Utf8Path;
use superloop_protocol::{AgentConfig, AgentName, BackendName, Role, Seat, Settings, Source, Team};

use super::Agent;
use super::acp::Acp;
use super::builtin::{BASE_URL, Builtin};
use super::checkout::Checkout;
use super::command::CommandAgent;
use super::program::Program;
use super::remote::Outside;
use crate::backend::Placement;
use crate::config::settings::{agent_config_for, filled};
use crate::config::user_secrets::user_secrets;
use crate::error::{ErrorKind, Result};
use crate::programs::turn_state::Model;
use crate::programs::{Interface, driven, find_program, parse_agent};
use crate::sys::environment::Environment;
use crate::workspace::preflight::missing_program;

const STRONGER_AFTER: u64 = 2;

/// The agents that an embedder brings. They come before any that the settings name.
pub(crate) type Own<'a> = Vec<(Role, Box<dyn Agent + 'a>)>;

#[derive(Default)]
pub(crate) struct AgentSet<'a> {
    seats: Vec<(Seat, Box<dyn Agent + 'a>)>,
    pub(crate) team: Team,
}

impl<'a> AgentSet<'a> {
    /// Fills these roles, and writes into the settings any agent that it had to choose. A command's
    /// program is looked for from `cwd`, unless that is `None` because a setup may yet install it.
    pub(crate) fn assemble(
        roles: &[Role],
        mut own: Own<'a>,
        settings: &mut Settings,
        backend_of: &dyn Fn(Role) -> BackendName,
        cwd: Option<&Utf8Path>,
        environment: &Environment,
    ) -> Result<Self> {
        let mut agents = Self { seats: Vec::new(), team: team_of(settings)? };
        for &role in roles {
            if let Some(index) = own.iter().rposition(|(played, _)| *played == role) {
                agents.team.roles.retain(|_, post| post.plays.unwrap_or(Role::Worker) != role);
                let agent = own.remove(index).1;
                let mut seat = agent.seat(role);
                (seat.role, seat.post, seat.backend, seat.after_failures) = (role, None, BackendName::Local, None);
                agents.seats.push((seat, agent));
                continue;
            }
            let usual = agent_config_for(role, settings);
            let mut players: Vec<_> = agents
                .team
                .playing(role)
                .map(|(id, post)| (Some(id.clone()), filled(post.agent_config(), usual.clone())))
                .collect();
            if players.is_empty() || (role == Role::Worker && agents.team.default.is_none()) {
                players.insert(0, (None, usual));
            }
            for (post, agent_config) in players {
                for (agent_config, after_failures) in line_up(role, agent_config, settings, environment)? {
                    let is_outside = agent_config.agent.as_ref().is_some_and(|agent| agent.url().is_some());
                    let backend = match agent_config.agent {
                        _ if is_outside => BackendName::Outside,
                        Some(AgentName::Checkout) => BackendName::Local,
                        _ => backend_of(role),
                    };
                    let agent = build_agent(&agent_config, settings, &backend, cwd, environment)?;
                    let mut seat = agent.seat(role);
                    (seat.post, seat.backend, seat.after_failures) = (post.clone(), backend, after_failures);
                    agents.seats.push((seat, agent));
                }
            }
        }
        let secrets = user_secrets(environment, settings);
        agents.seats.iter_mut().for_each(|(seat, _)| seat.agent = secrets.redact(&seat.agent));
        // The seats already name the agents, and a command may contain a secret.
        agents.team.roles.values_mut().for_each(|post| (post.agent, post.agent_cmd) = (None, None));
        Ok(agents)
    }

    /// Leaves an agent's own sandbox on only where this machine has none of ours for it.
    pub(crate) fn placed(mut self, placement: &Placement) -> Self {
        for (seat, _) in &mut self.seats {
            seat.has_own_sandbox &= placement.of(seat.role.into()).lacks_sandbox();
        }
        self
    }

    pub(crate) fn seats(&self) -> Vec<Seat> {
        self.seats.iter().map(|(seat, _)| seat.clone()).collect()
    }

    pub(crate) fn agent(&self, wanted: &Seat) -> Result<&dyn Agent> {
        Ok(self.seats.iter().find(|(seat, _)| seat == wanted).ok_or(ErrorKind::NoAgent)?.1.as_ref())
    }
}

/// The team that the settings choose, which has no roles if they choose none.
pub(crate) fn team_of(settings: &Settings) -> Result<Team> {
    let Some(name) = &settings.team else { return Ok(Team::default()) };
    let mut teams = Source::new("teams.yaml", include_str!("teams.yaml")).parse::<Settings>()?.into_inner().teams;
    teams.extend(settings.teams.clone());
    let known = teams.keys().cloned().collect::<Vec<_>>().join(", ");
    match teams.remove(name).ok_or(ErrorKind::Usage(format!("there is no team {name:?}. Teams: {known}")))? {
        team if team
            .default
            .as_ref()
            .is_some_and(|default| team.playing(Role::Worker).all(|(id, _)| id != default)) =>
        {
            Err(ErrorKind::Usage(format!("the `default` of the team {name:?} must be one of its workers")).into())
        }
        team => Ok(team),
    }
}

/// Returns an agent and its fallbacks, each with the failures that trigger it.
fn line_up(
    role: Role,
    agent_config: AgentConfig,
    settings: &mut Settings,
    environment: &Environment,
) -> Result<Vec<(AgentConfig, Option<u64>)>> {
    if !settings.worker().names_agent() && !agent_config.names_agent() {
        settings.agent = Some(first_installed(environment).ok_or(ErrorKind::NoAgent)?);
    }
    let is_workers_own = settings.agent_cmd.is_some() || settings.agent == Some(AgentName::Checkout);
    if role != Role::Worker && is_workers_own && !agent_config.names_agent() {
        return Err(ErrorKind::Usage(format!(
            "the worker's command cannot act as the {role}; name one with --{role} or --{role}-cmd"
        ))
        .into());
    }
    let whole = |agent_config: &AgentConfig| filled(agent_config.clone(), settings.worker());
    // A command knows only the role that it was written for.
    let fallbacks =
        settings.fallback.iter().map(whole).filter(|agent_config| role == Role::Worker || !agent_config.only_works());
    let stronger = settings.stronger.iter().filter(|_| role == Role::Worker);
    let stronger =
        stronger.map(|agent_config| (whole(agent_config), Some(settings.stronger_after.unwrap_or(STRONGER_AFTER))));
    Ok([whole(&agent_config)]
        .into_iter()
        .chain(fallbacks)
        .map(|agent_config| (agent_config, None))
        .chain(stronger)
        .collect())
}

pub(crate) fn first_installed(environment: &Environment) -> Option<AgentName> {
    let installed = driven().find(|(program, _)| environment.find_program(program.executable()).is_some());
    let builtin = environment.get(BASE_URL).map(|_| AgentName::Builtin);
    installed.map(|(program, _)| AgentName::Program(program.name.into())).or(builtin)
}

fn build_agent(
    agent_config: &AgentConfig,
    settings: &Settings,
    backend: &BackendName,
    cwd: Option<&Utf8Path>,
    environment: &Environment,
) -> Result<Box<dyn Agent>> {
    // Any other backend looks for programs itself.
    let cwd = cwd.filter(|_| backend.is_native());
    if let Some(program) =
        agent_config.command().zip(cwd).and_then(|(script, cwd)| missing_program(script, environment, cwd))
    {
        return Err(ErrorKind::MissingAgent(program).into());
    }
    let Some(agent) = &agent_config.agent else {
        let script = agent_config.agent_cmd.clone().ok_or(ErrorKind::NoAgent)?;
        return Ok(Box::new(CommandAgent { script, model: agent_config.model.clone() }));
    };
    // An alias has the price of the program that it stands for.
    let agent = &parse_agent(&agent.to_string()).map_err(ErrorKind::Usage)?;
    let usual = environment.get("LLM_MODEL").filter(|_| *agent == AgentName::Builtin);
    let (name, title) = (agent_config.model.clone().or(usual.map(str::to_owned)), agent.to_string());
    let price = name.iter().chain([&title]).find_map(|key| settings.prices.get(key)).cloned();
    let model = Model { name, price };
    Ok(match agent {
        AgentName::Program(_) => {
            let (program, interface) = find_program(&title).map_err(ErrorKind::Usage)?;
            let name = program.executable();
            let path = if backend.is_native() { environment.find_program(name) } else { Some(name.into()) };
            let (path, commands) = (path.ok_or(ErrorKind::MissingAgent(name.into()))?, program.commands);
            match interface {
                Interface::Events(driver) => Box::new(Program { path, model, driver, commands }),
                &Interface::Acp { title, executable, argument, login } => {
                    let script = format!("{executable} {argument}");
                    Box::new(Acp { script, model, title: title.into(), login, commands })
                }
            }
        }
        AgentName::Builtin => Box::new(Builtin::new(model, environment)?),
        AgentName::Acp(script) => Box::new(Acp::command(script, model)),
        AgentName::Checkout => Box::new(Checkout),
        _ => Box::new(Outside::new(agent, settings.tokens.get(&title), environment)?),
    })
}
