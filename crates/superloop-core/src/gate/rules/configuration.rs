//! Whether a change configures, hooks or shadows a tool that the checks use.

use superloop_protocol::GuardRule;

use crate::gate::closure::{CommandClosure, MAKEFILES};
use crate::gate::guard::Guard;
use crate::gate::paths::{dir_of, name_of, stem_of};
use crate::gate::selector::{Entries, Selector};
use crate::gate::tools::{PYTHON, TOOLS};
use crate::gate::trees::{Change, TreeEntry, Trees};

/// Modules that Python's test runners are made of, or that tests trust.
const RUNNER_MODULES: &str = "pytest _pytest pluggy iniconfig unittest doctest coverage mypy ruff flake8 tox nox \
    sitecustomize argparse difflib fnmatch inspect pprint runpy signal traceback warnings contextlib functools \
    dataclasses tempfile subprocess shutil pathlib json math re";

/// The rule that a change breaks if the file is called `name`, and the entry at fault.
pub(crate) fn violation(
    guard: &Guard,
    name: &str,
    change: &Change<'_>,
    closure: &CommandClosure,
    trees: &Trees<'_>,
) -> Option<(GuardRule, Option<String>)> {
    let is_named = |words: &str| words.split(' ').any(|word| closure.names(word));
    let is_opaque = closure.is_opaque || !TOOLS.iter().any(|tool| tool.is_runner && is_named(tool.words));
    let tools: Vec<_> = TOOLS.iter().filter(|tool| is_named(tool.words) || (tool.is_runner && is_opaque)).collect();
    let rule = if change.before.is_none() { GuardRule::Hook } else { GuardRule::Configuration };
    let uses_python = tools.iter().any(|tool| tool.words == PYTHON);
    if change.before.is_none()
        && ((uses_python && shadows_module(guard, name, trees)) || shadows_program(name, closure, trees))
    {
        return Some((rule, None));
    }

    let file = File { name, change, closure, trees };
    let makefiles = MAKEFILES.into_iter().filter(|_| is_named("make just")).map(|end| (end, Selector::MakeRules));
    let mut configuration = tools.iter().flat_map(|tool| tool.configuration).copied().chain(makefiles);
    let mut hooks = tools.iter().flat_map(|tool| tool.hooks).copied();
    let is_populated = |dir| trees.under(dir).nth(1).is_some();
    let entry = configuration
        .find_map(|(end, selector)| {
            file.changed_entry(selector, scope(name, end).map(|dir| governs_tests(guard, name, dir, trees))?)
        })
        .or_else(|| {
            hooks.find_map(|(end, selector)| file.changed_entry(selector, scope(name, end).map(is_populated)?))
        })?;
    Some((rule, (!entry.is_empty()).then_some(entry)))
}

struct File<'a> {
    name: &'a str,
    change: &'a Change<'a>,
    closure: &'a CommandClosure,
    trees: &'a Trees<'a>,
}

impl File<'_> {
    /// The name of the first selected entry that differs, which is empty for the file as a whole. Unless
    /// there `is_a_stake`, a file that had no such entry may be given some.
    fn changed_entry(&self, selector: Selector, is_a_stake: bool) -> Option<String> {
        // A file that never parsed has decided nothing.
        let before = self.entries(selector, self.change.before).filter(|before| is_a_stake || !before.is_empty())?;
        let after =
            self.entries(selector, self.change.after).filter(|_| !self.change.after.is_some_and(TreeEntry::is_link));
        let Some(after) = after else { return Some(String::new()) };
        let changed = before.keys().filter(|key| before.get(*key) != after.get(*key));
        changed
            .chain(after.keys().filter(|key| !before.contains_key(*key) && !self.may_add(selector, key)))
            .next()
            .cloned()
    }

    fn entries(&self, selector: Selector, version: Option<&TreeEntry>) -> Option<Entries> {
        version
            .map_or(Some(Entries::new()), |entry| selector.select(self.name, &(self.trees.read)(entry), self.closure))
    }

    /// Whether a new entry takes the place of nothing.
    fn may_add(&self, selector: Selector, key: &str) -> bool {
        match selector {
            // Variables and special targets, which are in capitals, bear on every rule.
            Selector::MakeRules => self.change.before.is_some() && key.to_uppercase() != key,
            Selector::CargoTests => {
                let target = key.trim_end_matches('`').rsplit('`').next().unwrap_or_default();
                let stem = format!("{}tests/{target}", self.name.trim_end_matches("Cargo.toml"));
                [".rs", "/main.rs"].iter().all(|end| !self.trees.start.contains_key(&format!("{stem}{end}")))
            }
            _ => false,
        }
    }
}

/// Whether there are starting tests for a file in `dir` to subvert.
fn governs_tests(guard: &Guard, path: &str, dir: &str, trees: &Trees<'_>) -> bool {
    // A hook of pytest's holds for the whole session, wherever it lies.
    let dir =
        if ["conftest.py", "entry_points.txt"].contains(&name_of(path).to_lowercase().as_str()) { "" } else { dir };
    (guard.had_tests && format!("{}/", guard.folder).starts_with(dir))
        || trees.under(dir).any(|path| guard.is_test(path))
}

/// The directory that a file governs, if its path has this `end`.
fn scope<'a>(path: &'a str, end: &str) -> Option<&'a str> {
    // Some disks ignore case.
    let without = |path: &'a str, end: &str| {
        let (dir, name) = path.split_at_checked(path.len().checked_sub(end.len())?)?;
        name.eq_ignore_ascii_case(end).then_some(dir)
    };
    let dir = match end.strip_suffix(".*") {
        Some(end) => without(path, end).or_else(|| without(path.rsplit_once('.')?.0, end))?,
        None => without(path, end)?,
    };
    if dir.is_empty() { Some(dir) } else { dir.strip_suffix('/') }
}

/// Whether Python would import a new file in the place of one of the runner's own modules.
fn shadows_module(guard: &Guard, path: &str, trees: &Trees<'_>) -> bool {
    let lowercase = path.to_lowercase();
    let (module, dir) = match stem_of(&lowercase) {
        ("__init__" | "__main__", "py" | "pyc") => (name_of(dir_of(&lowercase)), dir_of(dir_of(path))),
        (stem, "py" | "pyc" | "so") => (stem.split('.').next().unwrap_or(stem), dir_of(path)),
        _ => return false,
    };
    let is_package = [trees.start, trees.work].iter().any(|tree| tree.contains_key(&format!("{dir}/__init__.py")));
    let is_searched =
        dir.is_empty() || dir == guard.folder || (!is_package && (name_of(dir) == "src" || guard.is_test(path)));
    is_searched && RUNNER_MODULES.split(' ').any(|name| name == module)
}

/// Whether a new file could be run, or read by `make`, in the place of what a check means.
fn shadows_program(path: &str, closure: &CommandClosure, trees: &Trees<'_>) -> bool {
    let name = &name_of(path).to_ascii_lowercase();
    let is_program = closure.names("PATH") && TOOLS.iter().any(|tool| tool.words.split(' ').any(|word| word == name));
    let has_rival = || trees.start.contains_key(&format!("{}Makefile", &path[..path.len() - name.len()]));
    (is_program && closure.names(name))
        || (MAKEFILES[..2].iter().any(|makefile| makefile.eq_ignore_ascii_case(name))
            && closure.names("make")
            && has_rival())
}
