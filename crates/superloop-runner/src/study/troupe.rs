//! Who plays in a study's trials. Nobody steps in for them, as two instructions are compared only under equal agents.

use superloop_protocol::*;

use crate::Environment;
use crate::agent::first_installed;
use crate::backend::named_for;
use crate::error::{Fault, Result};
use crate::secrets::Secrets;
use crate::settings::{filled, player_for};

const ROLES: [Role; 3] = [Role::Planner, Role::Worker, Role::Evaluator];

pub(super) struct Troupe {
    settings: Settings,
    /// Whether a strategy's attempts have an evaluator, as those of `loopctl run` would.
    pub(super) is_reviewed: bool,
}

impl Troupe {
    pub(super) fn of(mut settings: Settings, environment: &Environment) -> Result<Self> {
        if !settings.worker().names_agent() {
            settings.agent = Some(first_installed(environment).ok_or(Fault::NoAgent)?);
        }
        let is_reviewed = !settings.worker().only_works() || settings.evaluator.iter().any(Player::names_agent);
        let whole = |role| {
            let mut player = filled(player_for(role, &settings), settings.worker());
            let usual = environment.get("LLM_MODEL").filter(|_| player.agent == Some(AgentName::Builtin));
            player.model = player.model.or(usual.map(str::to_owned));
            player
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

    pub(super) fn player(&self, role: Role) -> Player {
        filled(player_for(role, &self.settings), self.settings.worker())
    }

    pub(super) fn players(&self) -> [Player; 3] {
        ROLES.map(|role| self.player(role))
    }

    pub(super) fn titles(&self, environment: &Environment) -> Vec<(Role, String)> {
        let title = |role: Role| {
            let Player { agent, agent_cmd, model, .. } = self.player(role);
            let name = agent.map(|agent| agent.to_string()).or(agent_cmd).unwrap_or_default();
            let model = model.map(|model| format!(" ({model})")).unwrap_or_default();
            let place = named_for(role.into(), &self.settings).map(|name| format!(", on the backend {name}"));
            (role, Secrets::of(environment, &self.settings).redact(&(name + &model + &place.unwrap_or_default())))
        };
        ROLES.map(title).into()
    }

    /// For a trial whose worker is the player of `role`, with these standing instructions.
    pub(super) fn settings(&self, role: Role, instructions: Option<&str>) -> Settings {
        let mut settings = self.settings.clone();
        settings.set_worker(self.player(role));
        *settings.backends.get_or_insert_default().of(Occupant::Worker) = named_for(role.into(), &self.settings);
        if let Some(instructions) = instructions {
            let (id, mut post, mut team) = (Id::new("worker"), Post::default(), Team::default());
            post.instructions = Some(instructions.to_owned());
            (team.default, team.roles) = (Some(id.clone()), [(id, post)].into());
            (settings.team, settings.teams) = (Some("study".into()), [("study".into(), team)].into());
        }
        settings
    }
}
