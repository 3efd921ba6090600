//! That the code has the layers that ARCHITECTURE.md lists, and no import cycle between modules at any depth.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use regex::Regex;

use crate::support::env::repository_root;

/// The names that lead to a module or an item, from the root of its crate.
type Names = Vec<String>;

/// Each module of a crate, with the paths that it mentions.
struct Crate(BTreeMap<Names, Vec<Names>>);

impl Crate {
    fn read(name: &str) -> Self {
        let mut sources = BTreeMap::new();
        read_sources(&repository_root().join("crates").join(name).join("src"), &[], &mut sources);
        let path =
            Regex::new(r"\b(?:crate|super|self)(?:::\w+)*::(?:\{[^}]*\}|\w+)|\buse \w+::(?:\{[^}]*\}|\w+)").unwrap();
        let paths_in = |module: &Names, text: &String| -> Vec<Names> {
            let code: String = text.lines().map(|line| line.split("//").next().unwrap().to_owned() + "\n").collect();
            path.find_iter(&code).flat_map(|found| absolute(module, found.as_str())).collect()
        };
        Self(sources.iter().map(|(module, text)| (module.clone(), paths_in(module, text))).collect())
    }

    /// The module that defines an item, behind any re-exports.
    fn home_of(&self, path: &[String]) -> Names {
        let depth = (0..=path.len()).rfind(|depth| self.0.contains_key(&path[..*depth])).unwrap();
        let (module, item) = path.split_at(depth);
        let leads_on = |other: &&Names| other.last() == item.first() && self.0.contains_key(&other[..other.len() - 1]);
        match self.0[module].iter().filter(leads_on).find(|other| other.len() > path.len()) {
            Some(reexport) => self.home_of(reexport),
            None => module.to_vec(),
        }
    }

    /// The pairs of sibling modules in which the first, or a module inside it, uses the second.
    fn dependencies(&self) -> BTreeSet<(String, String)> {
        let mut pairs = BTreeSet::new();
        for (module, paths) in &self.0 {
            for target in paths.iter().map(|path| self.home_of(path)) {
                if let Some(depth) = module.iter().zip(&target).position(|(ours, theirs)| ours != theirs) {
                    pairs.insert((module[..=depth].join("::"), target[..=depth].join("::")));
                }
            }
        }
        pairs
    }
}

fn read_sources(dir: &Path, module: &[String], sources: &mut BTreeMap<Names, String>) {
    for path in fs::read_dir(dir).unwrap().map(|entry| entry.unwrap().path()) {
        let name = path.file_stem().unwrap().to_str().unwrap();
        let is_root = module.is_empty() && ["lib", "main"].contains(&name);
        let inner = if is_root { Vec::new() } else { [module, &[name.to_owned()]].concat() };
        if path.is_dir() {
            read_sources(&path, &inner, sources);
        } else if path.extension().is_some_and(|extension| extension == "rs") {
            sources.insert(inner, fs::read_to_string(&path).unwrap());
        }
    }
}

/// Each path in text such as `super::a::{B, c::D}`, written in `module`.
fn absolute(module: &[String], text: &str) -> Vec<Names> {
    let text = text.trim_start_matches("use ");
    let (prefix, leaves) = text.split_once('{').unwrap_or((text, ""));
    let resolve = |leaf: &str| {
        let mut path = module.to_vec();
        for name in format!("{prefix}{}", leaf.split_whitespace().next().unwrap_or_default()).split("::") {
            match name {
                "crate" => path.clear(),
                "super" => drop(path.pop()),
                "self" | "" => {}
                _ => path.push(name.to_owned()),
            }
        }
        path
    };
    leaves.trim_end_matches('}').split(',').map(resolve).filter(|path| !path.is_empty()).collect()
}

#[test]
fn no_modules_import_each_other() {
    for name in ["superloop-protocol", "superloop-core", "superloop-runner", "superloop-server", "loopctl"] {
        let mut pairs = Crate::read(name).dependencies();
        assert!(pairs.len() > 10, "the imports of {name} were not understood");
        // Peeling off modules that use no other leaves only cycles, and what leads to them.
        loop {
            let users: BTreeSet<_> = pairs.iter().map(|(user, _)| user.clone()).collect();
            let before = pairs.len();
            pairs.retain(|(_, used)| users.contains(used));
            if pairs.len() == before {
                break;
            }
        }
        assert!(pairs.is_empty(), "{name} has an import cycle among {pairs:#?}");
    }
}

#[test]
fn each_layer_imports_only_those_listed_before_it() {
    let page = fs::read_to_string(repository_root().join("ARCHITECTURE.md")).unwrap();
    for name in ["superloop-core", "superloop-runner"] {
        let section = page.split("\n### ").find(|section| section.starts_with(&format!("`{name}`"))).unwrap();
        let layers: Vec<_> = section.lines().filter_map(|row| row.strip_prefix("| `")?.split('`').next()).collect();
        let rank =
            |module: &str| layers.iter().position(|layer| *layer == module).unwrap_or_else(|| panic!("list {module}"));
        for (user, used) in Crate::read(name).dependencies().iter().filter(|(user, _)| !user.contains("::")) {
            assert!(rank(used) < rank(user), "in {name}, `{user}` must not import `{used}`");
        }
    }
}
