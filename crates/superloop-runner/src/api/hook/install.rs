//! Puts the hooks into the user's own settings of each agent program, so that no project gains a file.

use std::io::Write;

use camino::{Utf8Path, Utf8PathBuf};
use serde::{Deserialize, Serialize};
use superloop_protocol::{Digest, Origin, Settings, to_value};

use super::settings_file::{with_hooks, without_hooks};
use crate::api::verify::Verify;
use crate::config::settings;
use crate::config::trust::ProjectTrust;
use crate::config::user_secrets::user_secrets;
use crate::error::{Context, ErrorKind, Result};
use crate::git::repository::Repository;
use crate::programs::hooks::HookConfig;
use crate::programs::{AgentProgram, PROGRAMS};
use crate::sys::disk::{remove, replace, write};
use crate::sys::environment::Environment;
use crate::verify::standalone::Scratch;

/// One agent program whose hooks were installed or removed.
pub struct HookChange {
    /// The program's name.
    pub agent: &'static str,
    /// Its settings file.
    pub file: Utf8PathBuf,
    /// What the user must still do, or know.
    pub note: Option<&'static str>,
}

/// What installing has done.
pub struct Installation {
    /// The programs that now have the hooks.
    pub changes: Vec<HookChange>,
    /// The checks that the stop hook will run in this project, or why it can run none yet.
    pub checks: Result<Vec<String>>,
}

/// How a settings file was before it got our hooks.
#[derive(Serialize, Deserialize)]
struct Undo {
    /// `None` if there was no such file.
    before: Option<String>,
    /// Whether its directory was made for it.
    has_new_dir: bool,
    /// The digest of what we left there.
    after: Digest,
}

/// Installs the hooks for this agent program, or else for each that the user has. That also lets the checks of the
/// project in `cwd` run unasked: these `checks`, or else its usual ones.
pub fn install_hooks(
    agent: Option<&str>,
    checks: &[String],
    loopctl: &Utf8Path,
    cwd: &Utf8Path,
    environment: &Environment,
) -> Result<Installation> {
    let cwd = cwd.canonicalize_utf8().cannot("find", cwd)?;
    let repository = Repository::enclosing(&cwd, environment)?;
    if repository.is_none() && !checks.is_empty() {
        return Err(ErrorKind::NoRepository(cwd).into());
    }
    let mut targets = Target::all(agent, environment)?;
    targets.retain(|target| agent.is_some() || target.is_in_use(environment));
    if targets.is_empty() {
        let message = format!("no agent program with hooks was found; name one of {}", Target::names());
        return Err(ErrorKind::Usage(message).into());
    }
    // One file that cannot be edited leaves all of them as they are.
    let edits: Vec<_> = targets
        .iter()
        .map(|target| target.edit(|text| with_hooks(text, target.config, loopctl.as_str())))
        .collect::<Result<_>>()?;
    for (target, (before, after)) in targets.iter().zip(edits) {
        target.install(before, &after)?;
    }
    let checks = match repository {
        Some(repository) => trust_checks(&repository, checks, &cwd, environment),
        None => Err(ErrorKind::NoRepository(cwd).into()),
    };
    Ok(Installation { changes: targets.iter().map(Target::change).collect(), checks })
}

/// Removes the hooks of this agent program, or else of all, and returns those that had them. Without an `agent`, the
/// checks of the project in `cwd` are no longer trusted.
pub fn uninstall_hooks(agent: Option<&str>, cwd: &Utf8Path, environment: &Environment) -> Result<Vec<HookChange>> {
    let mut changes = Vec::new();
    for target in Target::all(agent, environment)? {
        if target.uninstall()? {
            changes.push(target.change());
        }
    }
    if agent.is_none()
        && let Some(repository) = Repository::enclosing(cwd, environment)?
    {
        ProjectTrust::revoke(&repository, environment)?;
    }
    Ok(changes)
}

fn trust_checks(
    repository: &Repository,
    checks: &[String],
    cwd: &Utf8Path,
    environment: &Environment,
) -> Result<Vec<String>> {
    let folder = cwd.strip_prefix(&repository.top).map_or("", Utf8Path::as_str);
    let mut trust = ProjectTrust::load(repository, environment)?.unwrap_or_default();
    if !checks.is_empty() {
        trust = ProjectTrust { checks: checks.to_vec(), folder: folder.to_owned() };
    }
    trust.save(repository, environment)?;

    let settings = settings::of_user(Settings::default(), &repository.top, environment)?;
    let scratch = Scratch::new(&settings, "hook")?;
    let repository = repository.with_scratch_objects(&scratch.0.join("objects"))?;
    let (checkout, _) = repository.snapshot_to_judge(&Default::default(), &user_secrets(environment, &settings))?;
    let origin = Origin::new(checkout.snapshot, folder, true);
    Verify::working_tree().trusted_only().checks_in(&repository, origin, cwd, environment)
}

/// The settings file of one agent program.
struct Target {
    program: &'static AgentProgram,
    config: &'static HookConfig,
    file: Utf8PathBuf,
    undo_file: Utf8PathBuf,
}

impl Target {
    fn all(agent: Option<&str>, environment: &Environment) -> Result<Vec<Self>> {
        let no_home = || ErrorKind::Usage("cannot locate the agent's settings: HOME is not set".into());
        let mut targets = Vec::new();
        for &program in PROGRAMS {
            let is_wanted = agent.is_none_or(|agent| program.name == agent || program.aliases.contains(&agent));
            let (true, Some(config)) = (is_wanted, &program.hooks) else { continue };
            let (base, dir) = program.dirs[0];
            let file = base.locate(dir, environment).ok_or_else(no_home)?.join(config.file);
            let undo = format!("hooks/{:.32}.json", Digest::of_bytes(file.as_str().as_bytes()));
            targets.push(Self { program, config, file, undo_file: environment.scratch_dir()?.join(undo) });
        }
        match agent {
            Some(agent) if targets.is_empty() => {
                Err(ErrorKind::Usage(format!("{agent:?} has no stop hook. Allowed: {}", Self::names())).into())
            }
            _ => Ok(targets),
        }
    }

    fn names() -> String {
        Vec::from_iter(PROGRAMS.iter().filter(|program| program.hooks.is_some()).map(|it| it.name)).join(", ")
    }

    fn change(&self) -> HookChange {
        HookChange { agent: self.program.name, file: self.file.clone(), note: self.config.note }
    }

    fn dir(&self) -> Utf8PathBuf {
        self.file.with_file_name("")
    }

    fn is_in_use(&self, environment: &Environment) -> bool {
        self.dir().is_dir() || environment.find_program(self.program.name).is_some()
    }

    /// The file's text, if it exists, and what `change` makes of that.
    fn edit(
        &self,
        change: impl FnOnce(&str) -> std::result::Result<String, String>,
    ) -> Result<(Option<String>, String)> {
        let file = &self.file;
        let before = file.exists().then(|| std::fs::read_to_string(file)).transpose().cannot("read", file)?;
        let text = before.as_deref().unwrap_or_default();
        let (mark, json) = text.split_at(text.len() - text.trim_start_matches('\u{feff}').len());
        let invalid = |why| ErrorKind::Usage(format!("cannot edit {file}: {why}; fix it and try again"));
        let after = mark.to_owned() + &change(json).map_err(invalid)?;
        Ok((before, after))
    }

    /// The record of how to undo our edit, unless the file has been changed since.
    fn undo_for(&self, text: Option<&str>) -> Option<Undo> {
        let undo: Undo = serde_json::from_slice(&std::fs::read(&self.undo_file).ok()?).ok()?;
        (undo.after == Digest::of_bytes(text?.as_bytes())).then_some(undo)
    }

    fn install(&self, text: Option<String>, after: &str) -> Result<()> {
        let (before, has_new_dir) = match self.undo_for(text.as_deref()) {
            Some(undo) => (undo.before, undo.has_new_dir),
            None if text.is_none() => (None, !self.dir().exists()),
            None => (Some(self.edit(|text| without_hooks(text, self.config))?.1), false),
        };
        let undo = Undo { before, has_new_dir, after: Digest::of_bytes(after.as_bytes()) };
        write(&self.undo_file, to_value(&undo).to_string())?;
        self.save(after)
    }

    /// Returns whether there was anything to remove.
    fn uninstall(&self) -> Result<bool> {
        let (text, after) = self.edit(|text| without_hooks(text, self.config))?;
        if text.as_ref().is_none_or(|text| *text == after) {
            return Ok(false);
        }
        match self.undo_for(text.as_deref()) {
            Some(Undo { before: Some(before), .. }) => self.save(&before)?,
            Some(Undo { has_new_dir, .. }) => {
                remove(&self.file)?;
                if has_new_dir {
                    // It stays if the program has put anything else there.
                    let _ = std::fs::remove_dir(self.dir());
                }
            }
            None => self.save(&after)?,
        }
        remove(&self.undo_file).map(|()| true)
    }

    /// Writes through any link, as to a repository of dotfiles, and keeps the file's mode.
    fn save(&self, text: &str) -> Result<()> {
        let file = self.file.canonicalize_utf8().unwrap_or(self.file.clone());
        let mode = file.metadata().map(|meta| meta.permissions()).ok();
        let fill = |mut new: &std::fs::File| {
            new.write_all(text.as_bytes())?;
            mode.map_or(Ok(()), |mode| new.set_permissions(mode))
        };
        replace(&file, fill).cannot("write", &file)
    }
}
