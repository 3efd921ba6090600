//! The Agent Skill that is compiled into this program, and checks on any Skill.

use std::io::{self, Write};
use std::process::ExitCode;

use camino::{Utf8Path, Utf8PathBuf};
use include_dir::{Dir, include_dir};
use serde::Serialize;
use serde_json::Value;
use superloop_core::internal::{headline, slug};
use superloop_protocol::Source;
use superloop_runner::Environment;
use superloop_runner::internal::Study;

use crate::args::{Platform, Scope, SkillCommand};
use crate::commands::study;
use crate::failure::Failure;
use crate::render;

static BUNDLED: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/skills/superloop");

/// The front matter of the Agent Skills specification.
const KEYS: [&str; 6] = ["name", "description", "license", "compatibility", "metadata", "allowed-tools"];
const MAX_LINES: usize = 500;

pub(crate) fn dispatch(command: SkillCommand, environment: &Environment) -> Result<ExitCode, Failure> {
    match command {
        SkillCommand::Evolve { skill, study: args } => {
            return study::run(|| Study::of_skill(&skill), &args, environment);
        }
        SkillCommand::Path => writeln!(io::stdout(), "{}", unpacked(environment)?)?,
        SkillCommand::Validate { dir, json } => {
            return validate(&dir.map_or_else(|| unpacked(environment), Ok)?).print(json);
        }
        SkillCommand::Install { platform: wanted, scope, out, force } => {
            for (platform, name) in [(Platform::Codex, "codex"), (Platform::ClaudeCode, "claude-code")] {
                if wanted == platform || wanted == Platform::Both {
                    let skills = out
                        .as_ref()
                        .map_or_else(|| skills_of(platform, scope, environment), |out| Ok(out.join(name)))?;
                    let dir = absolute(&skills.join("superloop"));
                    if dir.symlink_metadata().is_ok() && !force {
                        return Err(Failure::invalid(format!("{dir} exists; --force replaces it")));
                    }
                    unpack(&dir)?;
                    writeln!(io::stdout(), "Installed {name} Skill: {dir}")?;
                }
            }
        }
    }
    Ok(ExitCode::SUCCESS)
}

fn skills_of(platform: Platform, scope: Scope, environment: &Environment) -> Result<Utf8PathBuf, Failure> {
    let home = |variable, under_home| {
        let dir = environment
            .get(variable)
            .map(Utf8PathBuf::from)
            .or_else(|| Some(Utf8Path::new(environment.get("HOME")?).join(under_home)));
        dir.map(|dir| dir.join("skills"))
            .ok_or_else(|| Failure::invalid("HOME is not set; name a folder with --out DIR"))
    };
    match (platform, scope) {
        (Platform::Codex, Scope::Project) => Ok(".agents/skills".into()),
        (Platform::Codex, Scope::User) => home("CODEX_HOME", ".codex"),
        (_, Scope::Project) => Ok(".claude/skills".into()),
        (_, Scope::User) => home("CLAUDE_CONFIG_DIR", ".claude"),
    }
}

/// A folder of our own that holds the bundled Skill.
fn unpacked(environment: &Environment) -> Result<Utf8PathBuf, Failure> {
    fn is_intact(dir: &Dir<'_>, at: &Utf8Path) -> bool {
        dir.files()
            .all(|file| std::fs::read(at.as_std_path().join(file.path())).is_ok_and(|bytes| bytes == file.contents()))
            && dir.dirs().all(|inner| is_intact(inner, at))
    }
    let dir = environment.scratch_dir()?.join("skills").join(env!("CARGO_PKG_VERSION")).join("superloop");
    if is_intact(&BUNDLED, &dir) { Ok(dir) } else { unpack(&dir).map(|()| dir) }
}

/// What was at `dir` is replaced only once the copy is whole.
fn unpack(dir: &Utf8Path) -> Result<(), Failure> {
    let parent = dir.parent().unwrap_or(dir);
    let unpacked = std::fs::create_dir_all(parent).and_then(|()| tempfile::tempdir_in(parent)).and_then(|scratch| {
        let (new, old) = (scratch.path().join("new"), scratch.path().join("old"));
        std::fs::create_dir(&new).and_then(|()| BUNDLED.extract(&new))?;
        let _if_there_is_one = std::fs::rename(dir, old);
        std::fs::rename(new, dir)
    });
    unpacked.map_err(|error| Failure::io(&format!("write {dir}"), &error))
}

fn absolute(path: &Utf8Path) -> Utf8PathBuf {
    camino::absolute_utf8(path).map_or(path.to_owned(), |path| path.components().collect())
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct Validation {
    ok: bool,
    errors: Vec<String>,
    warnings: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    metadata: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    line_count: Option<usize>,
    skill_dir: Utf8PathBuf,
}

fn validate(dir: &Utf8Path) -> Validation {
    let mut found = Validation { skill_dir: absolute(dir), ..Validation::default() };
    match std::fs::read_to_string(dir.join("SKILL.md")) {
        Ok(text) => found.read(&text),
        Err(error) => found.errors.push(format!("cannot read SKILL.md: {error}")),
    }
    Validation { ok: found.errors.is_empty(), ..found }
}

impl Validation {
    fn read(&mut self, text: &str) {
        let lines = *self.line_count.insert(text.split('\n').count());
        self.require(
            lines <= MAX_LINES,
            format!("SKILL.md has {lines} lines; move what is over {MAX_LINES} to references"),
        );
        self.require(
            !text.split(|c: char| !c.is_alphanumeric()).any(|word| word == "TODO"),
            "SKILL.md still has a TODO",
        );
        match front_matter(text) {
            Ok(metadata) => self.describe(metadata),
            Err(error) => self.errors.push(error),
        }
        self.follow_links(&self.skill_dir.join("SKILL.md"));
        for entry in self.skill_dir.join("references").read_dir_utf8().into_iter().flatten().flatten() {
            self.follow_links(entry.path());
        }
    }

    fn describe(&mut self, metadata: Value) {
        let [name, description] = ["name", "description"].map(|key| metadata[key].as_str().unwrap_or_default());
        let is_slug = (1..=64).contains(&name.len()) && slug(name) == name;
        self.require(
            is_slug,
            format!("the `name` {name:?} must be lowercase words joined by hyphens, 64 characters at most"),
        );
        let real = self.skill_dir.canonicalize_utf8().unwrap_or_default();
        let is_folders = [self.skill_dir.file_name(), real.file_name()].contains(&Some(name));
        self.require(is_folders, format!("the `name` {name:?} must be that of the Skill's folder"));
        let is_short = !description.trim().is_empty() && description.chars().count() <= 1024;
        self.require(is_short, "the `description` must have 1 to 1024 characters");
        for key in metadata.as_object().into_iter().flat_map(|keys| keys.keys()) {
            self.require(KEYS.contains(&key.as_str()), format!("unknown key `{key}`. Allowed: {}", KEYS.join(", ")));
        }
        self.metadata = Some(metadata);
    }

    fn follow_links(&mut self, page: &Utf8Path) {
        let text = std::fs::read_to_string(page).unwrap_or_default();
        let targets = text.split("](").skip(1).filter_map(|rest| rest.split([')', '#', ' ']).next());
        for target in targets.filter(|target| !target.is_empty() && !target.contains(':')) {
            if !page.with_file_name(target).exists() {
                self.warnings
                    .push(format!("{} links to {target}, which does not exist", page.file_name().unwrap_or_default()));
            }
        }
    }

    fn require(&mut self, holds: bool, error: impl Into<String>) {
        self.errors.extend((!holds).then(|| error.into()));
    }

    fn print(&self, as_json: bool) -> Result<ExitCode, Failure> {
        let list = |mark: &str, texts: &[String]| {
            texts.iter().map(|text| format!("{mark} {}\n", headline(text, 500))).collect::<String>()
        };
        match (&self.metadata, self.line_count) {
            _ if as_json => write!(io::stdout(), "{}", render::json(self))?,
            (Some(metadata), Some(lines)) if self.ok => {
                let name = metadata["name"].as_str().unwrap_or_default();
                write!(
                    io::stdout(),
                    "OK Skill {name} ({lines} lines): {}\n{}",
                    self.skill_dir,
                    list("WARN", &self.warnings)
                )?;
            }
            _ => write!(io::stderr(), "FAIL Skill: {}\n{}", self.skill_dir, list("-", &self.errors))?,
        }
        Ok(if self.ok { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }
}

fn front_matter(text: &str) -> Result<Value, String> {
    let lines: Vec<_> = text.trim_start_matches('\u{feff}').lines().collect();
    let mut fences = (0..lines.len()).filter(|&i| lines[i].trim_end() == "---");
    let (Some(0), Some(end)) = (fences.next(), fences.next()) else {
        return Err("SKILL.md must start with front matter between two lines of `---`".into());
    };
    Source::new("SKILL.md", &lines[..end].join("\n")).value().map_err(|invalid| invalid.to_string())
}
