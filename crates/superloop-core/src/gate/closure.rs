//! Follows the checks' commands through the starting tree's scripts, to learn what they run.

use std::collections::{BTreeMap, BTreeSet};

use super::check_kind::kind_of;
use super::file_kind::{is_about_tests, is_script};
use super::manifests::{MAKEFILES, Makefile, package_scripts};
use super::paths::{join, name_of};
use super::shell::words;
use super::trees::Trees;

const PACKAGE_MANAGERS: [&str; 4] = ["npm", "pnpm", "yarn", "bun"];

/// Everything that some commands may run. When in doubt, it includes too much.
#[derive(Default)]
pub(crate) struct CommandClosure {
    /// Every word in the commands and the scripts that they call, plus each path's last name.
    words: BTreeSet<String>,
    /// The words of the commands alone.
    typed: BTreeSet<String>,
    /// The starting files that are scripts which drive the tests.
    pub(crate) scripts: BTreeSet<String>,
    /// Every path that a word could mean.
    pub(crate) paths: BTreeSet<String>,
    /// Whether some command may run a tool that none of the words names.
    pub(crate) is_opaque: bool,
}

impl CommandClosure {
    pub(crate) fn of(commands: &[String], folder: &str, trees: &Trees<'_>) -> Self {
        let mut closure = Self {
            typed: commands.iter().flat_map(|command| words(command)).map(str::to_owned).collect(),
            is_opaque: commands.iter().any(|command| kind_of(command, folder, trees).is_none()),
            ..Self::default()
        };
        let mut dirs = BTreeSet::from([folder.to_owned(), String::new()]);
        let mut followed = BTreeSet::new();
        let mut texts = commands.to_vec();
        while !texts.is_empty() {
            let lines = texts.iter().flat_map(|text| text.lines()).filter(|line| !line.trim_start().starts_with('#'));
            closure.words.extend(lines.flat_map(words).flat_map(|word| [word, name_of(word)]).map(str::to_owned));
            // A command may change into any directory that it names.
            let named_dirs = closure.paths_from(&dirs).into_iter().filter(|path| trees.under(path).next().is_some());
            dirs.extend(named_dirs);
            closure.paths = closure.paths_from(&dirs);

            let drives_tests = |path: &&String| {
                trees.start.get(*path).is_some_and(|entry| is_script(path, || trees.text(Some(entry))))
            };
            closure.scripts = closure.paths.iter().filter(drives_tests).cloned().collect();
            let scripts = closure.scripts.iter().map(|path| trees.text(trees.start.get(path)).to_string());
            let recipes = dirs.iter().flat_map(|dir| closure.recipes_in(dir, trees));
            texts = scripts.chain(recipes).filter(|text| followed.insert(text.clone())).collect();
        }
        closure
    }

    /// What the words could mean in these directories, as paths or as Python modules.
    fn paths_from(&self, dirs: &BTreeSet<String>) -> BTreeSet<String> {
        let names = self.words.iter().flat_map(|word| [word.clone(), format!("{}.py", word.replace('.', "/"))]);
        names.flat_map(|name| dirs.iter().filter_map(move |dir| join(dir, &name))).collect()
    }

    pub(crate) fn has_script(&self, path: &str) -> bool {
        self.scripts.iter().any(|script| script.eq_ignore_ascii_case(path))
    }

    pub(crate) fn names(&self, word: &str) -> bool {
        self.words.contains(word)
    }

    pub(crate) fn names_any(&self, words: &[&str]) -> bool {
        words.iter().any(|word| self.names(word))
    }

    /// The entries of a `package.json`'s `scripts` that the checks run, or `None` if it cannot be parsed.
    pub(crate) fn package_scripts(&self, manifest: &str) -> Option<BTreeMap<String, String>> {
        let mut scripts = package_scripts(manifest)?;
        scripts.retain(|name, _| {
            let mut stems = ["", "pre", "post"].iter().filter_map(|hook| name.strip_prefix(hook));
            self.names_any(&PACKAGE_MANAGERS) && stems.any(|stem| self.runs_package_script(stem))
        });
        Some(scripts)
    }

    fn runs_package_script(&self, name: &str) -> bool {
        // How the code is built is part of the work, unless building it is the check.
        if name.starts_with("build") && !is_about_tests(name) {
            return self.typed.contains(name);
        }
        let is_wildcard =
            |word: &String| word.strip_suffix('*').is_some_and(|start| start.len() > 1 && name.starts_with(start));
        self.names(name) || (name == "test" && self.names("t")) || self.words.iter().any(is_wildcard)
    }

    fn recipes_in(&self, dir: &str, trees: &Trees<'_>) -> Vec<String> {
        let text = |name: &str| trees.starting_file(dir, name).unwrap_or_default();
        let mut recipes = Vec::from_iter(self.package_scripts(&text("package.json")).unwrap_or_default().into_values());
        if self.names_any(&["make", "just"]) {
            recipes.extend(MAKEFILES.iter().flat_map(|name| checking_rules(&text(name)).into_values()));
        }
        recipes
    }
}

/// A makefile's rules that check something, going by their names or recipes, and the variables that change how those run.
pub(crate) fn checking_rules(text: &str) -> BTreeMap<String, String> {
    let Makefile { mut rules, variables } = Makefile::parse(text);
    rules.retain(|name, rule| {
        name != ".PHONY" && (is_about_tests(name) || name == ".IGNORE" || rule.lines().skip(1).any(runs_tests))
    });
    let recipes: String = rules.values().map(String::as_str).collect();
    for (name, lines) in variables {
        let is_command = ["\n$(", "\n@$("].iter().any(|lead| recipes.contains(&format!("{lead}{name})")));
        if is_command || ["SHELL", ".SHELLFLAGS", "MAKEFLAGS"].contains(&name.as_str()) {
            rules.entry(name).or_default().push_str(&lines);
        }
    }
    rules
}

fn runs_tests(line: &str) -> bool {
    let is_housekeeping = words(line).any(|word| word == "-o" || word == "rm") || words(line).next() == Some("test");
    !is_housekeeping
        && words(line).any(|word| ["test", "pytest", "unittest", "jest", "vitest", "mocha"].contains(&word))
}
