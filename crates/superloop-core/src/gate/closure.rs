//! Follows the checks' commands through the starting tree's scripts, to learn what they run.

use std::collections::{BTreeMap, BTreeSet};

use super::check_kind::kind_of;
use super::paths::{is_about_tests, is_script, name_of, resolve};
use super::script::words;
use super::selector::{json, make_rules};
use super::trees::Trees;

const PACKAGE_MANAGERS: [&str; 4] = ["npm", "pnpm", "yarn", "bun"];
/// The `test` script that `npm init` writes.
const NPM_PLACEHOLDER: &str = r#"echo "Error: no test specified" && exit 1"#;
pub(crate) const MAKEFILES: [&str; 5] = ["GNUmakefile", "makefile", "Makefile", "justfile", "Justfile"];

#[derive(Default)]
pub(crate) struct CommandClosure {
    /// Of the commands and scripts. A path is there by its last name too.
    words: BTreeSet<String>,
    /// Those of the commands alone.
    typed: BTreeSet<String>,
    /// The test scripts among the starting files.
    pub(crate) scripts: BTreeSet<String>,
    /// Every path that a word could mean.
    pub(crate) paths: BTreeSet<String>,
    /// Whether some command may run a tool that none of the words names.
    pub(crate) is_opaque: bool,
}

impl CommandClosure {
    pub(crate) fn of(commands: &[String], folder: &str, trees: &Trees<'_>) -> Self {
        let (mut closure, mut followed) = (Self::default(), BTreeSet::new());
        let mut dirs = BTreeSet::from([folder.to_owned(), String::new()]);
        closure.typed = commands.iter().flat_map(|command| words(command)).map(str::to_owned).collect();
        closure.is_opaque = commands.iter().any(|command| kind_of(command, folder, trees).is_none());
        let mut texts = commands.to_vec();
        while !texts.is_empty() {
            let lines = texts.iter().flat_map(|text| text.lines()).filter(|line| !line.trim_start().starts_with('#'));
            closure.words.extend(lines.flat_map(words).flat_map(|word| [word, name_of(word)]).map(str::to_owned));
            let meant = |dirs: &BTreeSet<String>| -> BTreeSet<_> {
                let module = |word: &String| [word.clone(), format!("{}.py", word.replace('.', "/"))];
                let from = |word: String| dirs.iter().filter_map(move |dir| resolve(&format!("{dir}/"), &word));
                closure.words.iter().flat_map(module).flat_map(from).collect()
            };
            // A command may change into any directory that it names.
            dirs.extend(meant(&dirs).into_iter().filter(|path| trees.under(path).next().is_some()));
            closure.paths = meant(&dirs);
            closure.scripts = closure
                .paths
                .iter()
                .filter(|path| trees.start.get(*path).is_some_and(|entry| is_script(path, || (trees.read)(entry))))
                .cloned()
                .collect();
            let reached = closure.scripts.iter().map(|path| trees.text(trees.start.get(path)));
            let manifests = dirs.iter().flat_map(|dir| closure.recipes_in(dir, trees));
            texts = reached.chain(manifests).filter(|text| followed.insert(text.clone())).collect();
        }
        closure
    }

    pub(crate) fn has_script(&self, path: &str) -> bool {
        self.scripts.iter().any(|script| script.eq_ignore_ascii_case(path))
    }

    pub(crate) fn names(&self, word: &str) -> bool {
        self.words.contains(word)
    }

    /// The entries of a `package.json`'s `scripts` that the checks run.
    pub(crate) fn package_scripts(&self, manifest: &str) -> Option<BTreeMap<String, String>> {
        let is_named = |name: &str| {
            let is_prefix =
                |word: &String| word.strip_suffix('*').is_some_and(|start| start.len() > 1 && name.starts_with(start));
            self.names(name) || (name == "test" && self.names("t")) || self.words.iter().any(is_prefix)
        };
        // How the code is built is part of the work, unless to build it is the check.
        let is_build = |name: &str| name.starts_with("build") && !is_about_tests(name);
        let is_named = |name: &str| is_named(name) && (!is_build(name) || self.typed.contains(name));
        let is_run = |name: &str| ["", "pre", "post"].iter().filter_map(|hook| name.strip_prefix(hook)).any(is_named);
        let manifest = json(manifest)?;
        let scripts = manifest["scripts"].as_object().into_iter().flatten();
        let scripts = scripts.filter(|_| PACKAGE_MANAGERS.iter().any(|manager| self.names(manager)));
        let scripts = scripts.filter_map(|(name, script)| Some((name.clone(), script.as_str()?.to_owned())));
        Some(scripts.filter(|(name, script)| is_run(name) && script != NPM_PLACEHOLDER).collect())
    }

    fn recipes_in(&self, dir: &str, trees: &Trees<'_>) -> Vec<String> {
        let text = |name: &str| trees.text(resolve(&format!("{dir}/"), name).and_then(|path| trees.start.get(&path)));
        let makefiles = MAKEFILES.iter().filter(|_| self.names("make") || self.names("just"));
        let rules = makefiles.flat_map(|name| make_rules(&text(name)));
        let scripts = self.package_scripts(&text("package.json")).unwrap_or_default();
        scripts.into_iter().chain(rules).map(|(_, recipe)| recipe).collect()
    }
}
