//! Finds a project's `SKILL.md` folders.

use std::collections::BTreeMap;

use camino::{Utf8Path, Utf8PathBuf};
use superloop_core::{Contract, read_skill};
use superloop_protocol::{Outline, Skills};

use crate::error::{Context, Error, Fault, Result};
use crate::{Environment, trust};

const PLACES: [&str; 2] = [".agents/skills", ".claude/skills"];

#[derive(Default)]
pub(crate) struct Shelf {
    pub(crate) skills: Skills,
    files: BTreeMap<String, Utf8PathBuf>,
    unreadable: BTreeMap<String, Error>,
}

impl Shelf {
    /// Those of `cwd` and the folders above it, up to `top`. Of two with one name, the nearer counts.
    pub(crate) fn of(cwd: &Utf8Path, top: &Utf8Path) -> Self {
        let mut shelf = Self::default();
        let levels = cwd.ancestors().take_while(|dir| dir.starts_with(top)).enumerate();
        for (dir, place) in levels.flat_map(|(up, dir)| PLACES.map(|place| (dir.join(place), "../".repeat(up) + place)))
        {
            for entry in dir.read_dir_utf8().into_iter().flatten().flatten() {
                let (name, file) = (entry.file_name(), entry.path().join("SKILL.md"));
                if file.is_file() && !shelf.files.contains_key(name) {
                    let text = std::fs::read_to_string(&file).cannot("read", &file);
                    match text.and_then(|text| Ok(read_skill(&format!("{place}/{name}"), &text)?)) {
                        Ok(skill) => drop(shelf.skills.insert(name.to_owned(), skill)),
                        Err(error) => drop(shelf.unreadable.insert(name.to_owned(), error)),
                    }
                    shelf.files.insert(name.to_owned(), file);
                }
            }
        }
        shelf
    }

    /// Fails if the outline names a skill that cannot be read.
    pub(crate) fn serving(mut self, outline: &Outline) -> Result<Self> {
        names_in(outline).find_map(|name| self.unreadable.remove(name)).map_or(Ok(self), Err)
    }

    /// A slip in a skill that was written for other tools should not stop every loop.
    pub(crate) fn warnings(&self) -> Vec<String> {
        self.unreadable.iter().map(|(name, error)| format!("The skill `{name}` is left out: {error}")).collect()
    }

    /// Each skill that has a command: its name, its file and that command.
    pub(crate) fn commands(&self) -> impl Iterator<Item = (&String, &Utf8PathBuf, &String)> {
        self.files.iter().filter_map(|(name, file)| Some((name, file, self.skills.get(name)?.test_command.as_ref()?)))
    }

    /// Fails if the contract would run a skill's command that the user has not named, trusted or yet to approve.
    pub(crate) fn vet(&self, contract: &Contract, outline: &Outline, environment: &Environment) -> Result<()> {
        for (name, file, command) in self.commands().filter(|_| contract.commission().is_none()) {
            let is_matched = contract.skills().contains_key(name) && names_in(outline).all(|named| named != name);
            if is_matched && !trust::mark(file, command, environment)?.exists() {
                return Err(Fault::UntrustedSkill(file.clone()).into());
            }
        }
        Ok(())
    }
}

fn names_in(outline: &Outline) -> impl Iterator<Item = &String> {
    outline.parts.iter().flat_map(|part| &part.skills).chain(&outline.skills).flatten()
}
