//! Resolves the settings. In order of precedence they come from the caller, the environment, the project's file and the
//! user's file.

use std::collections::BTreeSet;
use std::os::unix::fs::MetadataExt;

use camino::{Utf8Path, Utf8PathBuf};
use superloop_core::internal::SETTINGS_FILE;
use superloop_protocol::{
    AgentConfig, AgentName, BackendName, Document, Problem, ProcessRole, Remote, Role, Settings, Source,
};

use super::home_paths::is_credential;
use super::trust::mark;
use crate::error::{Context, Error, ErrorKind, Result};
use crate::programs::parse_agent;
use crate::sys::disk::read_source;
use crate::sys::environment::Environment;

pub(crate) const PROCESS_ROLES: [ProcessRole; 4] =
    [ProcessRole::Planner, ProcessRole::Worker, ProcessRole::Evaluator, ProcessRole::Checks];

/// Fills the gaps in `given`. `top` is the top of the project that holds `cwd`.
pub(crate) fn resolve(given: Settings, cwd: &Utf8Path, top: &Utf8Path, environment: &Environment) -> Result<Settings> {
    let project = project_file(cwd, top).map(|path| read(&path, environment).map(|settings| (path, settings)));
    gather(given, project.transpose()?, cwd, top, environment)
}

/// Like `resolve`, but ignores the project's file.
pub(crate) fn of_user(given: Settings, top: &Utf8Path, environment: &Environment) -> Result<Settings> {
    gather(given, None, top, top, environment)
}

/// Merges all sources of settings. `project` is the project's file and its content. Fails if that file needs trust that
/// the user has not given.
pub(crate) fn gather(
    given: Settings,
    project: Option<(Utf8PathBuf, Settings)>,
    cwd: &Utf8Path,
    top: &Utf8Path,
    environment: &Environment,
) -> Result<Settings> {
    Document::new(&given)?;
    let mut settings = over(given, from_environment(environment)?);
    settings.workspaces = settings.workspaces.map(|path| cwd.join(path).into_string());
    let users = user_file(environment).map(|path| read(&path, environment)).transpose()?.unwrap_or_default();
    if let Some((path, project)) = project {
        let before = guarded(&over(settings.clone(), users.clone()));
        settings = over(settings, project.clone());
        if guarded(&over(settings.clone(), users.clone())) != before && !mark(&path, &project, environment)?.exists() {
            return Err(ErrorKind::Untrusted(path).into());
        }
    }
    settings = over(settings, users);
    settings.workspaces = Some(workspaces(settings.workspaces, top, environment)?.into_string());
    Ok(settings)
}

/// `first`, with its gaps filled from `second`.
pub(crate) fn over(mut first: Settings, second: Settings) -> Settings {
    let either = |first: Option<AgentConfig>, second: Option<AgentConfig>| match (first, second) {
        (Some(first), Some(second)) => Some(filled(first, second)),
        (first, second) => first.or(second),
    };
    first.set_worker(filled(first.worker(), second.worker()));
    first.planner = either(first.planner, second.planner);
    first.evaluator = either(first.evaluator, second.evaluator);
    first.stronger = first.stronger.or(second.stronger);
    first.stronger_after = first.stronger_after.or(second.stronger_after);
    if first.fallback.is_empty() {
        first.fallback = second.fallback;
    }
    first.prices = second.prices.into_iter().chain(first.prices).collect();
    first.keys = union(first.keys, second.keys);
    first.tokens = second.tokens.into_iter().chain(first.tokens).collect();
    first.history = first.history.or(second.history);
    first.team = first.team.or(second.team);
    first.teams = second.teams.into_iter().chain(first.teams).collect();
    first.jobs = first.jobs.or(second.jobs);
    // A single backend for all roles overrides the per-role backends of a later source.
    let mut later = second.backends.filter(|_| first.backend.is_none()).unwrap_or_default();
    for process_role in PROCESS_ROLES {
        if let Some(name) = later.of(process_role).take() {
            first.backends.get_or_insert_default().of(process_role).get_or_insert(name);
        }
    }
    first.backend = first.backend.or(second.backend);
    first.remote = match (first.remote, second.remote) {
        (Some(first), Some(second)) => Some(remote_over(first, second)),
        (first, second) => first.or(second),
    };
    first.writable = union(first.writable, second.writable);
    first.writable_by_checks = union(first.writable_by_checks, second.writable_by_checks);
    if first.verify.is_empty() {
        first.verify = second.verify;
    }
    first.impact.add(&second.impact);
    first.experiment_seconds = first.experiment_seconds.or(second.experiment_seconds);
    first.notify = first.notify.or(second.notify);
    first.workspaces = first.workspaces.or(second.workspaces);
    first
}

fn remote_over(mut first: Remote, second: Remote) -> Remote {
    first.variables = union(first.variables, second.variables);
    (first.cpus, first.memory_mb) = (first.cpus.or(second.cpus), first.memory_mb.or(second.memory_mb));
    first.online_checks = first.online_checks.or(second.online_checks);
    first.service = first.service.or(second.service);
    if let Some(theirs) = second.kubernetes {
        let ours = first.kubernetes.get_or_insert_default();
        ours.context = ours.context.take().or(theirs.context);
        ours.namespace = ours.namespace.take().or(theirs.namespace);
        ours.secret = ours.secret.take().or(theirs.secret);
        ours.image_pull_secret = ours.image_pull_secret.take().or(theirs.image_pull_secret);
        ours.runtime_class = ours.runtime_class.take().or(theirs.runtime_class);
        ours.node_selector = theirs.node_selector.into_iter().chain(std::mem::take(&mut ours.node_selector)).collect();
    }
    first
}

fn union(first: Vec<String>, second: Vec<String>) -> Vec<String> {
    Vec::from_iter(first.into_iter().chain(second).collect::<BTreeSet<_>>())
}

/// Fills the gaps in `first` from `second`. The two ways to name an agent count as one setting, and a different agent
/// does not inherit the model.
pub(crate) fn filled(mut first: AgentConfig, second: AgentConfig) -> AgentConfig {
    let is_for_any = !second.names_agent();
    if !first.names_agent() {
        (first.agent, first.agent_cmd) = (second.agent.clone(), second.agent_cmd.clone());
    }
    let is_same = (&first.agent, &first.agent_cmd) == (&second.agent, &second.agent_cmd);
    first.model = first.model.or(second.model.filter(|_| is_for_any || is_same));
    first
}

/// Returns the role's own agent settings. The worker's settings fill any gaps later.
pub(crate) fn agent_config_for(role: Role, settings: &Settings) -> AgentConfig {
    match role {
        Role::Planner => settings.planner.clone().unwrap_or_default(),
        Role::Evaluator => settings.evaluator.clone().unwrap_or_default(),
        _ => AgentConfig::default(),
    }
}

/// Every agent that the settings name, by its place in the file.
fn agent_configs(settings: &Settings) -> Vec<(String, AgentConfig)> {
    let named =
        [("/planner", &settings.planner), ("/evaluator", &settings.evaluator), ("/stronger", &settings.stronger)];
    let named = named.into_iter().filter_map(|(place, agent_config)| Some((place.to_owned(), agent_config.clone()?)));
    let fallbacks =
        settings.fallback.iter().zip(0..).map(|(agent_config, i)| (format!("/fallback/{i}"), agent_config.clone()));
    let teams = settings.teams.iter();
    let posts = teams.flat_map(|(name, team)| {
        team.roles.iter().map(move |(id, post)| (format!("/teams/{name}/roles/{id}"), post.agent_config()))
    });
    [(String::new(), settings.worker())].into_iter().chain(named).chain(fallbacks).chain(posts).collect()
}

/// Returns the settings that an untrusted file must not choose: commands, addresses, directories, the backend, and the
/// prices behind a cost limit.
fn guarded(settings: &Settings) -> impl PartialEq + use<> {
    let reach = |agent_config: AgentConfig| {
        agent_config.command().or(agent_config.agent.as_ref().and_then(AgentName::url)).map(str::to_owned)
    };
    let commands =
        agent_configs(settings).into_iter().filter_map(|(place, agent_config)| Some((place, reach(agent_config)?)));
    let Settings { workspaces, writable, writable_by_checks, remote, keys, tokens, prices, notify, .. } =
        settings.clone();
    let backends = PROCESS_ROLES
        .map(|process_role| named_for(process_role, settings).filter(|name| *name != BackendName::Sandbox));
    let keys_travel = backends.iter().flatten().any(|name| !name.is_native());
    let opened: Vec<_> = keys.into_iter().filter(|key| keys_travel || is_credential(key)).chain(writable).collect();
    (commands.collect::<Vec<_>>(), workspaces, opened, writable_by_checks, backends, remote, tokens, prices, notify)
}

fn problems(settings: &Settings) -> Vec<Problem> {
    let mut problems = Vec::new();
    for (place, AgentConfig { agent, agent_cmd, .. }) in agent_configs(settings) {
        let Some(agent) = agent else { continue };
        if agent_cmd.is_some() {
            problems.push(Problem::new(format!("{place}/agentCmd"), "give `agent` or `agentCmd`, not both"));
        }
        problems.extend(parse_agent(&agent.to_string()).err().map(|why| Problem::new(format!("{place}/agent"), why)));
    }
    problems
}

pub(crate) fn read(path: &Utf8Path, environment: &Environment) -> Result<Settings> {
    parse(&read_source(path)?, path, environment)
}

/// The settings in the text of the file at `path`, with their paths made absolute.
pub(crate) fn parse(source: &Source, path: &Utf8Path, environment: &Environment) -> Result<Settings> {
    let mut settings = source.parse::<Settings>()?.into_inner();
    let problems = problems(&settings);
    if !problems.is_empty() {
        return Err(source.reject(problems).into());
    }
    let opened = settings.writable.iter_mut().chain(&mut settings.writable_by_checks);
    for place in settings.workspaces.iter_mut().chain(&mut settings.allowed_signers).chain(opened) {
        let in_home =
            place.strip_prefix("~/").zip(environment.get("HOME")).map(|(rest, home)| Utf8Path::new(home).join(rest));
        *place = in_home.unwrap_or(path.with_file_name("").join(&place)).into_string();
    }
    Ok(settings)
}

fn from_environment(environment: &Environment) -> Result<Settings> {
    let variable = |name| environment.get(name).map(str::to_owned);
    let agent = environment.get("SUPERLOOP_AGENT").map(parse_agent).transpose();
    let mut settings = Settings::default();
    settings.agent = agent.map_err(|error| ErrorKind::Usage(format!("SUPERLOOP_AGENT: {error}")))?;
    settings.agent_cmd = variable("SUPERLOOP_AGENT_CMD");
    settings.agent.take_if(|_| settings.agent_cmd.is_some());
    settings.model = variable("SUPERLOOP_MODEL");
    let backend = environment.get("SUPERLOOP_BACKEND").map(str::parse).transpose();
    settings.backend = backend.map_err(|error| ErrorKind::Usage(format!("SUPERLOOP_BACKEND: {error}")))?;
    settings.workspaces = variable("SUPERLOOP_WORKSPACES");
    Ok(settings)
}

fn user_file(environment: &Environment) -> Option<Utf8PathBuf> {
    environment.config_dir().map(|dir| dir.join("settings.yaml")).filter(|path| path.exists())
}

/// The lines of the `allowed_signers` file that is `given`, or else the user's, or else the project's:
/// a cloned repository cannot put its own signers in the place of the user's.
pub(crate) fn signers(given: Option<String>, cwd: &Utf8Path, environment: &Environment) -> Result<Vec<String>> {
    let top = cwd.ancestors().find(|dir| dir.join(".git").exists()).unwrap_or(cwd);
    let files = user_file(environment).into_iter().chain(project_file(cwd, top));
    let mut named =
        files.map(|path| Ok::<_, Error>(read(&path, environment)?.allowed_signers)).filter_map(Result::transpose);
    let Some(path) = given.map(Ok).or_else(|| named.next()).transpose()? else { return Ok(Vec::new()) };
    let text = std::fs::read_to_string(&path).cannot("read the allowed signers in", &path)?;
    let lines = text.trim_start_matches('\u{feff}').lines().map(str::trim);
    let lines: Vec<_> = lines.filter(|line| !line.is_empty() && !line.starts_with('#')).map(str::to_owned).collect();
    if lines.is_empty()
        || !lines.iter().all(|line| line.split_whitespace().skip(2).any(|word| word.starts_with("AAAA")))
    {
        return Err(ErrorKind::Usage(format!(
            "{path} must list signers, each on a line such as `name ssh-ed25519 AAAA...`"
        ))
        .into());
    }
    Ok(lines)
}

pub(crate) fn project_file(cwd: &Utf8Path, top: &Utf8Path) -> Option<Utf8PathBuf> {
    cwd.ancestors()
        .take_while(|dir| dir.starts_with(top))
        .map(|dir| dir.join(SETTINGS_FILE))
        .find(|path| path.is_file())
}

/// Chooses the directory for workspaces. It must be outside the project, or each one's tools would find the other's
/// files.
fn workspaces(chosen: Option<String>, top: &Utf8Path, environment: &Environment) -> Result<Utf8PathBuf> {
    let is_inside = |dir: &Utf8Path| {
        dir.ancestors().find_map(|existing| existing.canonicalize_utf8().ok()).is_some_and(|real| real.starts_with(top))
    };
    let dir = match chosen {
        Some(dir) => Some(dir.into()),
        None => usual_workspaces(environment)?.filter(|dir| !is_inside(dir)),
    };
    match dir.map_or_else(|| environment.temporary_dir(), Ok)? {
        dir if is_inside(&dir) => Err(ErrorKind::WorkspacesInside(dir).into()),
        dir => Ok(dir),
    }
}

/// Many tools pass over every path with a dot folder in it, as the state directory usually has. Work waits here after a
/// crash, so `/var/tmp` is used only where it is on the same disk, and so lasts as long.
fn usual_workspaces(environment: &Environment) -> Result<Option<Utf8PathBuf>> {
    let Some(state) = environment.state_dir()? else { return Ok(None) };
    let disk = |dir: &Utf8Path| dir.metadata().ok().map(|meta| meta.dev());
    if !state.iter().any(|name| name.starts_with('.')) {
        Ok(Some(state.join("workspaces")))
    } else if disk(&state) == disk("/var/tmp".into())
        && let Ok(dir) = Environment::private_dir_in("/var/tmp")
    {
        Ok(Some(dir.canonicalize_utf8().cannot("find", &dir)?))
    } else {
        Ok(environment.get("HOME").map(|home| Utf8Path::new(home).join("superloop-workspaces")))
    }
}

/// Returns the backend configured for a role. `None` means the strongest one that this machine has.
pub(crate) fn named_for(process_role: ProcessRole, settings: &Settings) -> Option<BackendName> {
    settings.backends.clone().and_then(|mut backends| backends.of(process_role).take()).or(settings.backend.clone())
}
