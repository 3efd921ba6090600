//! Makes `node_modules`, and the built files that packages import from each other, follow the tree.

use std::collections::BTreeMap;

use serde_json::Value;
use superloop_protocol::Digest;

use crate::gate::comparison::{Build, Comparison, Preparation, Step, is_within, upwards};
use crate::gate::manifests::json;
use crate::gate::paths::{dir_of, join, name_of};
use crate::gate::shell::quoted;

pub(super) struct Manager {
    pub(super) lock_file: &'static str,
    install: &'static str,
    /// What comes before the name of one of the usual scripts.
    pub(super) run: &'static str,
}

pub(super) const NPM: Manager = Manager {
    lock_file: "package-lock.json",
    // By default it waits 70 seconds for each package in turn before it says that there is no network.
    install: "npm install --no-save --no-audit --no-fund --fetch-retry-mintimeout=500 --fetch-retry-maxtimeout=2000",
    run: "npm",
};

pub(super) const MANAGERS: [Manager; 5] = [
    Manager {
        lock_file: "pnpm-lock.yaml",
        install: "pnpm install --no-frozen-lockfile --config.confirmModulesPurge=false",
        run: "pnpm",
    },
    Manager { lock_file: "yarn.lock", install: "YARN_ENABLE_IMMUTABLE_INSTALLS=false yarn install", run: "yarn" },
    Manager { lock_file: "bun.lock", install: "bun install", run: "bun run" },
    Manager { lock_file: "bun.lockb", install: "bun install", run: "bun run" },
    NPM,
];

const DEPENDENCIES: [&str; 4] = ["/dependencies", "/devDependencies", "/optionalDependencies", "/peerDependencies"];
const RESOLUTION: [&str; 4] = ["/overrides", "/resolutions", "/pnpm", "/workspaces"];
const CACHES: [&str; 2] = ["node_modules/.cache", "node_modules/.vite"];
const ENTRY_POINTS: [&str; 7] = ["main", "module", "browser", "types", "typings", "bin", "exports"];

pub(super) fn prepare(comparison: &Comparison<'_>, preparation: &mut Preparation) {
    let manifests = comparison.trees.work.iter().filter(|(path, _)| name_of(path) == "package.json");
    comparison.trees.prefetch(manifests.clone().map(|(_, file)| file));
    let parsed = manifests.filter_map(|(path, file)| Some((dir_of(path), json(&comparison.trees.read(file)?)?)));
    let packages = Packages { comparison, manifests: parsed.collect() };
    packages.install(preparation);
    packages.build(preparation);
    let installed = packages.manifests.keys().filter(|dir| comparison.ignores(dir, "node_modules"));
    preparation.caches.extend(installed.flat_map(|dir| CACHES.map(|cache| join(dir, cache))).flatten());
}

struct Packages<'a> {
    comparison: &'a Comparison<'a>,
    /// The tree's, by directory.
    manifests: BTreeMap<&'a str, Value>,
}

impl<'a> Packages<'a> {
    /// The directory from which a package's dependencies are installed, and what installs them.
    fn root_of(&self, dir: &'a str) -> (&'a str, &'static Manager) {
        let manager_at = |dir| MANAGERS.iter().find(|manager| self.comparison.has(dir, manager.lock_file));
        let has_workspaces = |dir: &&str| self.manifests.get(dir).is_some_and(|it| it.get("workspaces").is_some());
        let locked = upwards(dir).find_map(|dir| Some((dir, manager_at(dir)?)));
        locked.unwrap_or((upwards(dir).find(has_workspaces).unwrap_or(dir), &NPM))
    }

    fn install(&self, preparation: &mut Preparation) {
        let comparison = self.comparison;
        let mut roots = BTreeMap::new();
        for change in comparison.changes() {
            let matters = match name_of(change.path) {
                "package.json" => comparison.differs_at(&change, &[DEPENDENCIES, RESOLUTION].concat()),
                name => MANAGERS.iter().any(|manager| manager.lock_file == name),
            };
            if matters && self.manifests.contains_key(dir_of(change.path)) {
                let (root, manager) = self.root_of(dir_of(change.path));
                roots.entry(root).or_insert((manager, change.path));
            }
        }
        let mut stale = Vec::new();
        for (dir, name, changed) in self.edited_local_dependencies() {
            let (root, manager) = self.root_of(dir);
            roots.entry(root).or_insert((manager, changed));
            // A package manager would take its copy for up to date.
            for dir in [root, dir] {
                let copy = join(&dir[root.len()..], &format!("node_modules/{name}"));
                stale.extend(
                    copy.filter(|copy| copy.contains("node_modules/")).map(|copy| (root, quoted(&format!("./{copy}")))),
                );
            }
        }
        stale.dedup();
        for (root, (manager, changed)) in roots {
            let removals = stale.iter().filter(|(of, _)| *of == root).map(|(_, copy)| format!("rm -rf {copy} && "));
            let is_in_use = root == comparison.checkout.folder
                || ["node_modules", ".pnp.cjs"].iter().any(|name| comparison.ignores(root, name));
            let is_new = join(root, "package.json").is_some_and(|path| !comparison.trees.start.contains_key(&path));
            if is_in_use || is_new {
                preparation.installs.push(Step {
                    dir: root.to_owned(),
                    command: String::from_iter(removals) + manager.install,
                    purpose: format!("Updating node_modules, as {changed} has changed"),
                    is_required: is_in_use,
                });
            }
        }
    }

    /// Each `file:` dependency with an edited file: the package that has it, its name, and that file.
    fn edited_local_dependencies(&self) -> Vec<(&'a str, &str, &'a str)> {
        let (changes, mut found) = (self.comparison.changes(), Vec::new());
        for (&dir, manifest) in &self.manifests {
            let lists = DEPENDENCIES.iter().filter_map(|pointer| manifest.pointer(pointer)?.as_object());
            for (name, version) in lists.flatten() {
                let source = version.as_str().and_then(|version| join(dir, version.strip_prefix("file:")?));
                let edited = source.and_then(|source| changes.iter().find(|change| is_within(change.path, &source)));
                found.extend(edited.map(|change| (dir, name.as_str(), change.path)));
            }
        }
        found
    }

    /// Nothing shows what the checkout's output was built from, so a check gets it only where it cannot be remade.
    fn build(&self, preparation: &mut Preparation) {
        let Comparison { checkout, trees, .. } = self.comparison;
        let is_near = |dir: &&&str| is_within(dir, checkout.folder) || is_within(checkout.folder, dir);
        let ordered = self.with_dependencies(self.manifests.keys().filter(is_near).copied());
        let imported: Vec<_> = ordered.iter().flat_map(|dir| self.dependencies_of(dir)).collect();
        let changes = self.comparison.changes();
        for dir in ordered {
            let outputs: Vec<_> = self.outputs_of(dir).into_iter().cloned().collect();
            // Tools such as Preconstruct link the entry points to the sources, which is never out of date.
            let links_to_source = |path: &String| {
                outputs.iter().any(|output| is_within(path, output))
                    && (checkout.link_target)(path).is_some_and(|target| trees.start.contains_key(&target))
            };
            if self.entry_points(dir).iter().any(links_to_source) && !checkout.has_hidden_files {
                preparation.reused.extend(outputs);
                continue;
            }
            if outputs.is_empty() || !(imported.contains(&dir) || self.loads_own(dir, &outputs)) {
                continue;
            }
            let (root, manager) = self.root_of(dir);
            let has_script =
                |dir: &&str| self.manifests.get(dir).is_some_and(|it| it.pointer("/scripts/build").is_some());
            let builder = [dir, root].into_iter().find(has_script);
            let sources = self.with_dependencies([builder.unwrap_or(dir)]);
            let is_input = |path: &str| sources.iter().any(|source| self.may_be_input(path, source));
            let may_reuse = !checkout.has_hidden_files && !changes.iter().any(|change| is_input(change.path));
            if may_reuse && (checkout.is_for_worker || builder.is_none()) {
                preparation.reused.extend(outputs);
            } else if let Some(builder) = builder {
                let inputs = trees.work.iter().filter(|(path, _)| is_input(path));
                let inputs: String = inputs.map(|(path, file)| format!("\0{path}\0{}", file.id)).collect();
                let inputs = Digest::of_bytes(format!("{builder}{inputs}").as_bytes());
                if let Some(shared) = preparation.builds.iter_mut().find(|build| build.inputs == inputs) {
                    shared.outputs.extend(outputs);
                    continue;
                }
                let step = Step {
                    dir: builder.to_owned(),
                    command: format!("{} run build", manager.run.trim_end_matches(" run")),
                    purpose: format!("Building {}, which the checks may import", outputs[0]),
                    is_required: true,
                };
                preparation.builds.push(Build { steps: vec![step], outputs, inputs });
            }
        }
    }

    /// These packages and all that they depend on, each after its dependencies.
    fn with_dependencies(&self, dirs: impl IntoIterator<Item = &'a str>) -> Vec<&'a str> {
        let (mut visited, mut ordered) = (Vec::new(), Vec::new());
        for dir in dirs {
            self.add_after_dependencies(dir, &mut visited, &mut ordered);
        }
        ordered
    }

    fn add_after_dependencies(&self, dir: &'a str, visited: &mut Vec<&'a str>, ordered: &mut Vec<&'a str>) {
        if !visited.contains(&dir) {
            visited.push(dir);
            for dependency in self.dependencies_of(dir) {
                self.add_after_dependencies(dependency, visited, ordered);
            }
            ordered.push(dir);
        }
    }

    /// The directories of the tree's other packages that this one depends on.
    fn dependencies_of(&self, dir: &str) -> Vec<&'a str> {
        let lists: Vec<_> = DEPENDENCIES.iter().filter_map(|pointer| self.manifests[dir].pointer(pointer)).collect();
        let is_listed =
            |other: &Value| other["name"].as_str().is_some_and(|name| lists.iter().any(|it| it.get(name).is_some()));
        self.manifests
            .iter()
            .filter(|(other, manifest)| **other != dir && is_listed(manifest))
            .map(|it| *it.0)
            .collect()
    }

    /// A package is built from its own files, and from those that it shares with the packages beside it.
    fn may_be_input(&self, path: &str, dir: &str) -> bool {
        let owner = upwards(dir_of(path)).find(|owner| self.manifests.contains_key(owner)).unwrap_or_default();
        (is_within(path, dir) || is_within(dir, owner)) && !path.ends_with(".md")
    }

    fn entry_points(&self, dir: &str) -> Vec<String> {
        let mut targets = Vec::new();
        for field in ENTRY_POINTS {
            strings_in(&self.manifests[dir][field], &mut targets);
        }
        targets.into_iter().filter_map(|target| join(dir, target)).collect()
    }

    /// The checkout's ignored paths that hold the package's entry points.
    fn outputs_of(&self, dir: &str) -> Vec<&'a String> {
        let targets = self.entry_points(dir);
        let holds_target = |ignored: &&String| targets.iter().any(|target| is_within(target, ignored));
        self.comparison.checkout.ignored.iter().filter(holds_target).collect()
    }

    /// Whether the package's code may load its own output, as tests of a built library do.
    fn loads_own(&self, dir: &str, outputs: &[String]) -> bool {
        let (trees, manifest) = (&self.comparison.trees, &self.manifests[dir]);
        let mut specifiers: Vec<_> = outputs.iter().map(|output| format!("./{}", name_of(output))).collect();
        for name in ["..", "../"].into_iter().chain(manifest["name"].as_str()) {
            specifiers.extend([format!("'{name}'"), format!("\"{name}\"")]);
        }
        let is_own_test =
            |path: &&String| is_within(path, dir) && ["test", "spec"].iter().any(|word| path.contains(word));
        let tests = trees.work.iter().filter(|(path, _)| is_own_test(path)).map(|(_, file)| file);
        trees.prefetch(tests.clone());
        let mut texts = tests.map(|file| trees.text(Some(file)));
        texts.any(|text| specifiers.iter().any(|specifier| text.contains(specifier)))
    }
}

fn strings_in<'a>(value: &'a Value, strings: &mut Vec<&'a str>) {
    match value {
        Value::String(text) => strings.push(text),
        Value::Array(items) => items.iter().for_each(|item| strings_in(item, strings)),
        Value::Object(fields) => fields.values().for_each(|field| strings_in(field, strings)),
        _ => {}
    }
}
