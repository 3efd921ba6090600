//! Finds a project's `SKILL.md` folders.

use std::collections::BTreeMap;
use std::fs::File;

use camino::{Utf8Path, Utf8PathBuf};
use superloop_core::Contract;
use superloop_core::internal::read_skill;
use superloop_protocol::{Invalid, Outline, Problem, Skills, Source};

use crate::error::{ErrorKind, Result};
use crate::sys::environment::Environment;

const PLACES: [&str; 2] = [".agents/skills", ".claude/skills"];

#[derive(Default)]
pub(crate) struct SkillCatalog {
    pub(crate) skills: Skills,
    files: BTreeMap<String, Utf8PathBuf>,
    unreadable: BTreeMap<String, Invalid>,
    pub(crate) warnings: Vec<String>,
}

impl SkillCatalog {
    /// Loads the skills of `cwd` and its parents, up to `top`. If two share a name, the nearer one wins.
    pub(crate) fn of(cwd: &Utf8Path, top: &Utf8Path) -> Self {
        let mut catalog = Self::default();
        let levels = cwd.ancestors().take_while(|dir| dir.starts_with(top)).enumerate();
        for (dir, place) in levels.flat_map(|(up, dir)| PLACES.map(|place| (dir.join(place), "../".repeat(up) + place)))
        {
            for entry in dir.read_dir_utf8().into_iter().flatten().flatten() {
                let (name, file) = (entry.file_name(), entry.path().join("SKILL.md"));
                if file.is_file() && !catalog.files.contains_key(name) {
                    let unreadable =
                        |error: std::io::Error| Invalid::new(file.as_str(), vec![Problem::new("", error.to_string())]);
                    let bytes = File::open(&file).and_then(Source::bytes_of).map_err(unreadable);
                    let source = bytes.and_then(|bytes| Source::from_bytes(file.as_str(), &bytes));
                    match source.and_then(|source| read_skill(&format!("{place}/{name}"), source.text())) {
                        Ok(skill) => drop(catalog.skills.insert(name.to_owned(), skill)),
                        Err(error) => drop(catalog.unreadable.insert(name.to_owned(), error)),
                    }
                    catalog.files.insert(name.to_owned(), file);
                }
            }
        }
        catalog
    }

    /// Fails if a skill cannot be read and the outline names it, or could match it. Its demands would go unenforced.
    pub(crate) fn serving(mut self, outline: &Outline) -> Result<Self> {
        let mut unreadable = std::mem::take(&mut self.unreadable).into_iter();
        match unreadable.find(|(name, _)| is_named(name, outline) || outline.skills.is_none()) {
            Some((_, invalid)) => Err(ErrorKind::UnreadableSkill(invalid).into()),
            None => Ok(self),
        }
    }

    /// Each skill that has a command: its name, its file and that command.
    pub(crate) fn commands(&self) -> impl Iterator<Item = (&String, &Utf8PathBuf, &String)> {
        self.files.iter().filter_map(|(name, file)| Some((name, file, self.skills.get(name)?.test_command.as_ref()?)))
    }

    /// Fails if the contract would run a skill's command that the user has neither named nor trusted.
    pub(crate) fn vet(&self, contract: &Contract, outline: &Outline, environment: &Environment) -> Result<()> {
        let bound = self.untrusted(outline, environment).into_iter().find(|name| contract.skills().contains_key(name));
        bound.map_or(Ok(()), |name| Err(ErrorKind::UntrustedSkill(self.files[&name].clone()).into()))
    }

    /// Drops the commands of untrusted skills before a planner chooses among them. Their other requirements still
    /// apply.
    pub(crate) fn withhold_untrusted(&mut self, outline: &Outline, environment: &Environment) {
        for name in self.untrusted(outline, environment) {
            let file = &self.files[&name];
            self.warnings.push(format!(
                "The test command of the skill `{name}` is left out; read {file}, then run `loopctl trust`"
            ));
            self.skills.entry(name).and_modify(|skill| skill.test_command = None);
        }
    }

    fn untrusted(&self, outline: &Outline, environment: &Environment) -> Vec<String> {
        let is_trusted =
            |file, command| crate::config::trust::mark(file, command, environment).is_ok_and(|mark| mark.exists());
        let untrusted =
            self.commands().filter(|(name, file, command)| !is_named(name, outline) && !is_trusted(file, *command));
        untrusted.map(|(name, ..)| name.clone()).collect()
    }
}

fn is_named(name: &String, outline: &Outline) -> bool {
    outline.parts.iter().flat_map(|part| &part.skills).chain(&outline.skills).any(|names| names.contains(name))
}
