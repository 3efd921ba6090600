//! What an agent that only reads must know of the project, and cannot see in its copy.

use camino::Utf8Path;
use superloop_core::internal::usual_checks;
use superloop_protocol::{ObjectId, Role};

use super::Workspace;
use crate::error::{Context, Result};
use crate::git::repository::GitTrees;
use crate::programs::of_all_programs;
use crate::sys::disk::normalise;

/// The programs that checks commonly use.
const TOOLS: &str = "bash make cmake cc c++ cargo go python python3 pytest ruff mypy uv node npm pnpm yarn bun deno tsc eslint \
    prettier biome jest vitest mocha java mvn gradle dotnet ruby rspec php phpunit curl jq sqlite3";
/// Where a project keeps programs of its own.
const TOOL_FOLDERS: [&str; 3] = [".venv/bin", "venv/bin", "node_modules/.bin"];

/// A title and a text.
type Section = (String, String);

impl Workspace<'_> {
    /// The sections to add to the brief of an agent that reads the tree `work`.
    pub(crate) fn briefing(&self, role: Role, work: &ObjectId, checks_run_here: bool) -> Result<Vec<Section>> {
        match role {
            Role::Evaluator => self.starting_instructions(work),
            Role::Planner => self.tools(work, checks_run_here),
            _ => Ok(Vec::new()),
        }
    }

    /// Each instruction file, as it was at the start, that applies here, or to a file that `work` changes.
    fn starting_instructions(&self, work: &ObjectId) -> Result<Vec<Section>> {
        let names = of_all_programs(|program| program.instructions);
        let start = self.repository.tree(&self.origin.start.tree)?;
        let is_named = |path: &str| names.contains(&path.rsplit('/').next().unwrap_or(path).to_lowercase().as_str());
        let mut files = Vec::from_iter(start.listing.iter().filter(|(path, _)| is_named(path)));
        if files.is_empty() {
            return Ok(Vec::new());
        }
        let changes = self.repository.changes(&self.origin.start.tree, work)?;
        let places = Vec::from_iter(changes.iter().map(|change| change.name()).chain([self.origin.folder.clone()]));
        files.retain(|(path, _)| {
            // Tools also read them from a dot folder, such as `.github`.
            let is_plain = |dir: &&Utf8Path| !dir.file_name().is_some_and(|name| name.starts_with('.'));
            let scope = Utf8Path::new(path.as_str()).ancestors().skip(1).find(is_plain).unwrap_or("".into());
            places.iter().any(|place| Utf8Path::new(place).starts_with(scope))
        });
        let mut sections = Vec::<Section>::new();
        for (path, mut file) in files {
            if file.is_link() {
                let target = String::from_utf8_lossy(&self.repository.blob(&file.id)?).into_owned();
                let target = normalise(&Utf8Path::new(path.as_str()).with_file_name("").join(target));
                let Some(linked) = start.listing.get(target.as_str()).filter(|it| !it.is_link()) else { continue };
                file = linked;
            }
            let text = self.repository.texts([file].into_iter())?.remove(&file.id).unwrap_or_default();
            if sections.iter().all(|(_, known)| *known != text) {
                sections.push((format!("The project's `{path}` before the change; judge fit and style by it"), text));
            }
        }
        Ok(sections)
    }

    fn tools(&self, tree: &ObjectId, checks_run_here: bool) -> Result<Vec<Section>> {
        let among = |has: &dyn Fn(&str) -> bool| Vec::from_iter(TOOLS.split(' ').filter(|tool| has(tool))).join(", ");
        let mut lines = Vec::new();
        if checks_run_here {
            let installed = among(&|tool| self.environment.find_program(tool).is_some());
            lines.push(format!("On the PATH, besides the usual Unix tools: {installed}"));
            for folder in TOOL_FOLDERS {
                let dir = self.repository.top.join(&self.origin.folder).join(folder);
                if dir.is_dir() {
                    let installed = among(&|tool| dir.join(tool).exists());
                    lines.push(format!("In `{folder}`, which is not on the PATH, and which checks have though your copy lacks it: {installed}"));
                }
            }
        } else {
            lines.push("The checks run on another machine, so rely only on what the project itself uses".into());
        }
        let trees = GitTrees { repository: self.repository, start: tree };
        let usual = usual_checks(&trees, tree, &self.origin.folder).cannot("read", "the project's manifests")?;
        let project = self.repository.top.join(&self.origin.folder);
        let pythons = TOOL_FOLDERS.map(|folder| format!("{folder}/python"));
        let python = pythons.iter().find(|python| project.join(python).exists()).map_or("python3", String::as_str);
        let usual = usual.iter().map(|check| check.replace("python3", python));
        lines.extend(usual.map(|check| format!("A project like this one is usually tested with: {check}")));
        Ok(vec![("The tools that checks can use".into(), lines.join("\n"))])
    }
}
