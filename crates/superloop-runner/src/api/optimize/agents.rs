//! The agents for a study's trials. They have no fallbacks, because two instructions are only comparable under the same
//! agents.

use superloop_protocol::{AgentConfig, AgentName, Id, ProcessRole, Role, Settings, Team, TeamRole};

use crate::agent::first_installed;
use crate::config::settings::{agent_config_for, filled, named_for};
use crate::config::user_secrets::user_secrets;
use crate::error::{ErrorKind, Result};
use crate::sys::environment::Environment;

const ROLES: [Role; 3] = [Role::Planner, Role::Worker, Role::Evaluator];

pub(super) struct StudyAgents {
    settings: Settings,
    /// Whether a strategy's attempts have an evaluator, as those of `loopctl run` would.
    pub(super) is_reviewed: bool,
}

impl StudyAgents {
    pub(super) fn of(mut settings: Settings, environment: &Environment) -> Result<Self> {
        if !settings.worker().names_agent() {
            settings.agent = Some(first_installed(environment).ok_or(ErrorKind::NoAgent)?);
        }
        let is_reviewed = !settings.worker().only_works() || settings.evaluator.iter().any(AgentConfig::names_agent);
        let whole = |role| {
            let mut agent_config = filled(agent_config_for(role, &settings), settings.worker());
            let usual = environment.get("LLM_MODEL").filter(|_| agent_config.agent == Some(AgentName::Builtin));
            agent_config.model = agent_config.model.or(usual.map(str::to_owned));
            agent_config
        };
        let [planner, worker, evaluator] = ROLES.map(whole);
        settings.set_worker(worker);
        (settings.planner, settings.evaluator) = (Some(planner), Some(evaluator));
        (settings.team, settings.stronger, settings.fallback) = (None, None, Vec::new());
        Ok(Self { settings, is_reviewed })
    }

    pub(super) fn jobs(&self) -> usize {
        self.settings.jobs.unwrap_or(1) as usize
    }

    pub(super) fn agent_config(&self, role: Role) -> AgentConfig {
        filled(agent_config_for(role, &self.settings), self.settings.worker())
    }

    pub(super) fn players(&self) -> [AgentConfig; 3] {
        ROLES.map(|role| self.agent_config(role))
    }

    pub(super) fn titles(&self, environment: &Environment) -> Vec<(Role, String)> {
        let title = |role: Role| {
            let AgentConfig { agent, agent_cmd, model, .. } = self.agent_config(role);
            let name = agent.map(|agent| agent.to_string()).or(agent_cmd).unwrap_or_default();
            let model = model.map(|model| format!(" ({model})")).unwrap_or_default();
            let place = named_for(role.into(), &self.settings).map(|name| format!(", on the backend {name}"));
            (role, user_secrets(environment, &self.settings).redact(&(name + &model + &place.unwrap_or_default())))
        };
        ROLES.map(title).into()
    }

    /// Returns the settings for a trial whose worker is the agent for `role`, with these standing instructions.
    pub(super) fn settings(&self, role: Role, instructions: Option<&str>) -> Settings {
        let mut settings = self.settings.clone();
        settings.set_worker(self.agent_config(role));
        *settings.backends.get_or_insert_default().of(ProcessRole::Worker) = named_for(role.into(), &self.settings);
        if let Some(instructions) = instructions {
            let (id, mut post, mut team) = (Id::new("worker"), TeamRole::default(), Team::default());
            post.instructions = Some(instructions.to_owned());
            (team.default, team.roles) = (Some(id.clone()), [(id, post)].into());
            (settings.team, settings.teams) = (Some("study".into()), [("study".into(), team)].into());
        }
        settings
    }
}
