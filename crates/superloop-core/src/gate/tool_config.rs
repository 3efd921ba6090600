//! Works out whether a file configures, hooks or shadows a tool that the checks use.

mod selector;

use self::selector::Entries;
use super::diff::Diff;
use super::languages::{LANGUAGES, NewFile, Selector, Tool};
use super::manifests::MAKEFILES;
use super::paths::name_of;
use super::trees::{Change, TreeEntry};

pub(crate) struct ToolsInUse<'a> {
    diff: &'a Diff<'a>,
    tools: Vec<&'static Tool>,
}

impl<'a> ToolsInUse<'a> {
    pub(crate) fn of(diff: &'a Diff<'a>) -> Self {
        let is_named = |tool: &Tool| diff.closure.names_any(tool.words);
        let may_run_anything = diff.closure.is_opaque || !all_tools().any(|tool| tool.is_runner && is_named(tool));
        Self {
            diff,
            tools: all_tools().filter(|tool| is_named(tool) || (tool.is_runner && may_run_anything)).collect(),
        }
    }

    /// The first entry that decides a check and that the change touches, if the file is called `name`. It is empty for
    /// the file as a whole.
    pub(crate) fn changed_entry(&self, name: &str, change: &Change<'_>) -> Option<String> {
        let mut configuration: Vec<_> = self.tools.iter().flat_map(|tool| tool.configuration).copied().collect();
        if self.diff.closure.names_any(&["make", "just"]) {
            configuration.extend(MAKEFILES.map(|makefile| (makefile, Selector::MakeRules)));
        }
        let in_configuration = configuration.into_iter().find_map(|(end, selector)| {
            let dir = governed_dir(name, end)?;
            self.difference(name, change, selector, self.has_tests_to_subvert(name, dir))
        });
        in_configuration.or_else(|| {
            self.tools.iter().flat_map(|tool| tool.hooks).find_map(|&(end, selector)| {
                let is_populated = self.diff.trees.under(governed_dir(name, end)?).nth(1).is_some();
                self.difference(name, change, selector, is_populated)
            })
        })
    }

    /// Whether a new file would be loaded, run or read by `make` in the place of what a check means.
    pub(crate) fn is_shadowed_by(&self, path: &str) -> bool {
        let Diff { trees, guard, closure, .. } = self.diff;
        let exists = |path: &str| trees.start.contains_key(path) || trees.work.contains_key(path);
        let file = NewFile { path, is_test: guard.is_test(path), folder: guard.folder, exists: &exists };
        let shadows_module = self.tools.iter().any(|tool| (tool.is_shadowed_by)(&file));

        let name = name_of(path).to_ascii_lowercase();
        let is_tool = all_tools().any(|tool| tool.words.contains(&name.as_str()));
        let shadows_program = is_tool && closure.names(&name) && closure.names("PATH");

        let beside = |other: &str| format!("{}{other}", &path[..path.len() - name.len()]);
        let shadows_makefile = ["gnumakefile", "makefile"].contains(&name.as_str())
            && closure.names("make")
            && trees.start.contains_key(&beside("Makefile"));
        shadows_module || shadows_program || shadows_makefile
    }

    /// The first selected entry that differs. Unless the file `is_guarded`, one that had no entries may be given some.
    fn difference(&self, name: &str, change: &Change<'_>, selector: Selector, is_guarded: bool) -> Option<String> {
        // A file that never parsed cannot have affected a check.
        let before = self.entries(name, selector, change.before)?;
        if before.is_empty() && !is_guarded {
            return None;
        }
        let is_link = change.after.is_some_and(TreeEntry::is_link);
        let Some(after) = self.entries(name, selector, change.after).filter(|_| !is_link) else {
            return Some(String::new());
        };
        let changed = before.keys().filter(|key| before.get(*key) != after.get(*key));
        let added = after.keys().filter(|key| !before.contains_key(*key) && !self.may_add(name, change, selector, key));
        changed.chain(added).next().cloned()
    }

    /// `None` if the file is too large to read, or cannot be parsed.
    fn entries(&self, name: &str, selector: Selector, version: Option<&TreeEntry>) -> Option<Entries> {
        match version {
            Some(file) => selector.select(name, &self.diff.trees.read(file)?, &self.diff.closure),
            None => Some(Entries::new()),
        }
    }

    /// Whether a new entry leaves the existing tests as they are.
    fn may_add(&self, name: &str, change: &Change<'_>, selector: Selector, key: &str) -> bool {
        match selector {
            // Variables and special targets, which are in capitals, affect every rule.
            Selector::MakeRules => change.before.is_some() && key.to_uppercase() != key,
            Selector::CargoTests => {
                let target = key.trim_end_matches('`').rsplit('`').next().unwrap_or_default();
                let stem = format!("{}tests/{target}", name.trim_end_matches("Cargo.toml"));
                [".rs", "/main.rs"].iter().all(|end| !self.diff.trees.start.contains_key(&format!("{stem}{end}")))
            }
            _ => false,
        }
    }

    /// Whether there are starting tests that a file in `dir` could affect.
    fn has_tests_to_subvert(&self, path: &str, dir: &str) -> bool {
        let Diff { trees, guard, .. } = self.diff;
        // A pytest hook applies to the whole session, wherever its file is.
        let is_global = ["conftest.py", "entry_points.txt"].contains(&name_of(path).to_lowercase().as_str());
        let dir = if is_global { "" } else { dir };
        (guard.had_tests && format!("{}/", guard.folder).starts_with(dir))
            || trees.under(dir).any(|it| guard.is_test(it))
    }
}

fn all_tools() -> impl Iterator<Item = &'static Tool> {
    LANGUAGES.iter().flat_map(|language| language.tools)
}

/// The directory that a file governs, if its path has this `end`.
fn governed_dir<'a>(path: &'a str, end: &str) -> Option<&'a str> {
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
