use clap::Args;
use superloop_protocol::{AgentConfig, AgentName, BackendName, ProcessRole, Settings};
use superloop_runner::Run;
use superloop_runner::internal::{parse_agent, program_names};

use super::text;

#[derive(Args)]
#[command(next_help_heading = "Agents")]
pub(crate) struct AgentFlags {
    #[arg(long, value_name = "NAME", value_parser = parse_agent, help = agent_help())]
    agent: Option<AgentName>,
    /// A shell command as the worker; the brief is on its stdin
    #[arg(long, value_name = "CMD", value_parser = text, conflicts_with = "agent")]
    agent_cmd: Option<String>,
    /// The model that the agent uses
    #[arg(long, value_name = "NAME", value_parser = text)]
    model: Option<String>,

    /// Who plans or proposes [default: the agent]; also --planner-cmd, --planner-model
    #[arg(long, value_name = "NAME", value_parser = parse_agent)]
    planner: Option<AgentName>,
    #[arg(long, value_name = "CMD", value_parser = text, conflicts_with = "planner", hide = true)]
    planner_cmd: Option<String>,
    #[arg(long, value_name = "NAME", value_parser = text, hide = true)]
    planner_model: Option<String>,

    /// Who reviews [default: the agent]; also --evaluator-cmd, --evaluator-model
    #[arg(long, value_name = "NAME", value_parser = parse_agent)]
    evaluator: Option<AgentName>,
    #[arg(long, value_name = "CMD", value_parser = text, conflicts_with = "evaluator", hide = true)]
    evaluator_cmd: Option<String>,
    #[arg(long, value_name = "NAME", value_parser = text, hide = true)]
    evaluator_model: Option<String>,

    /// Parts or cases to work on at once [default: 1]
    #[arg(long, short, value_name = "N", value_parser = clap::value_parser!(u64).range(1..=256), allow_negative_numbers = true)]
    jobs: Option<u64>,
    #[command(flatten)]
    backends: BackendFlags,
}

impl AgentFlags {
    pub(crate) fn settings(&self) -> Settings {
        let mut settings = self.backends.settings();
        settings.set_worker(agent_config(&self.agent, &self.agent_cmd, &self.model).unwrap_or_default());
        settings.planner = agent_config(&self.planner, &self.planner_cmd, &self.planner_model);
        settings.evaluator = agent_config(&self.evaluator, &self.evaluator_cmd, &self.evaluator_model);
        settings.jobs = self.jobs;
        settings
    }
}

#[derive(Args)]
#[command(next_help_heading = "Agents")]
pub(crate) struct Agents {
    #[command(flatten)]
    agents: AgentFlags,
    /// solo, engineering, research, or a team of your settings
    #[arg(long, value_name = "NAME", value_parser = text)]
    team: Option<String>,
    /// Run these without a network: planner, worker, evaluator, checks
    #[arg(long, value_name = "WHO", value_delimiter = ',')]
    offline: Vec<ProcessRole>,
    /// Skip the planner, even if the goal has no check
    #[arg(long, conflicts_with_all = ["planner", "planner_cmd", "planner_model"])]
    no_plan: bool,
    /// Let the checks alone decide
    #[arg(long, conflicts_with_all = ["evaluator", "evaluator_cmd", "evaluator_model"])]
    no_evaluator: bool,
}

impl Agents {
    pub(crate) fn settings(&self) -> Settings {
        let mut settings = self.agents.settings();
        settings.team.clone_from(&self.team);
        settings
    }

    /// Adds what these flags say of the contract.
    pub(crate) fn on<'a>(&self, mut run: Run<'a>) -> Run<'a> {
        let Settings { planner, evaluator, .. } = self.settings();
        if self.no_plan || planner.is_some() {
            run = run.planned(!self.no_plan);
        }
        if self.no_evaluator || evaluator.is_some() {
            run = run.reviewed(!self.no_evaluator);
        }
        self.offline.iter().copied().fold(run, Run::offline)
    }
}

fn agent_help() -> String {
    let others = "builtin, acp:CMD, checkout, a2a:URL, mcp:URL#TOOL or a URL";
    format!("{}, {others} [default: the first installed]", program_names())
}

pub(super) fn agent_config(
    agent: &Option<AgentName>,
    command: &Option<String>,
    model: &Option<String>,
) -> Option<AgentConfig> {
    let mut agent_config = AgentConfig::default();
    (agent_config.agent, agent_config.agent_cmd, agent_config.model) = (agent.clone(), command.clone(), model.clone());
    (agent_config != AgentConfig::default()).then_some(agent_config)
}

#[derive(Args)]
pub(crate) struct BackendFlags {
    /// sandbox, landlock, local, container:IMAGE, ssh://HOST, kubernetes:IMAGE or service; for one role alone, as in
    /// checks=NAME (repeatable) [default: the first of sandbox, landlock and local that works]
    #[arg(long, value_name = "[WHO=]NAME", value_parser = place)]
    backend: Vec<(Option<ProcessRole>, BackendName)>,
}

impl BackendFlags {
    pub(crate) fn settings(&self) -> Settings {
        let mut settings = Settings::default();
        for (who, name) in &self.backend {
            let slot = match who {
                Some(who) => settings.backends.get_or_insert_default().of(*who),
                None => &mut settings.backend,
            };
            *slot = Some(name.clone());
        }
        settings
    }
}

fn place(value: &str) -> Result<(Option<ProcessRole>, BackendName), Box<dyn std::error::Error + Send + Sync>> {
    let (who, name) = value.split_once('=').map_or((None, value), |(who, name)| (Some(who), name));
    Ok((who.map(str::parse).transpose()?, name.parse()?))
}
