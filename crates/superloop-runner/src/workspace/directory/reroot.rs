//! Makes paths that lead into the user's checkout lead into a workspace, so that checks test the
//! attempt's code and never the original's.

use std::fs;
use std::path::{Path, PathBuf};

use camino::Utf8Path;

use crate::error::{Context, Result};
use crate::sys::disk::replace_path;
use crate::sys::environment::Environment;

/// Each spelling of an original directory, with that of its copy.
#[derive(Default)]
pub(super) struct Reroot(Vec<(String, String)>);

impl Reroot {
    pub(super) fn add(&mut self, from: &Utf8Path, to: &Utf8Path, environment: &Environment) {
        let ancestors = environment.get("PWD").into_iter().flat_map(|pwd| Utf8Path::new(pwd).ancestors());
        let through_links =
            ancestors.filter(|path| *path != from && path.canonicalize_utf8().is_ok_and(|real| real == from));
        let in_home = |path: &Utf8Path| Some(path.strip_prefix(environment.get("HOME")?).ok()?.to_owned());
        for from in through_links.chain([from]) {
            self.0.push((from.to_string(), to.to_string()));
            let Some(from) = in_home(from).filter(|rest| rest != "") else { continue };
            for home in ["~", "$HOME", "${HOME}"] {
                self.0
                    .push((format!("{home}/{from}"), in_home(to).map_or(to.to_string(), |to| format!("{home}/{to}"))));
            }
        }
    }

    pub(super) fn path(&self, path: &Path) -> PathBuf {
        let moved = self.0.iter().find_map(|(from, to)| Some(Path::new(to).join(path.strip_prefix(from).ok()?)));
        moved.unwrap_or_else(|| path.to_owned())
    }

    /// Replaces an original's path wherever it is not a piece of some other path.
    pub(super) fn text(&self, text: &str) -> String {
        self.0.iter().fold(text.to_owned(), |text, (from, to)| replace_path(&text, from, to))
    }

    pub(super) fn environment(&self, original: &Environment, hook_dir: Option<&Utf8Path>) -> Environment {
        let mut environment = original.clone();
        for name in original.names().filter(|name| name.ends_with("PATH") || *name == "VIRTUAL_ENV") {
            let Some(value) = original.get(name) else { continue };
            // Tools that were installed in the checkout, and not copied, must still be found.
            let entry = |entry: &str| match self.text(entry) {
                moved if name == "PATH" && moved != entry && !Path::new(&moved).exists() => format!("{moved}:{entry}"),
                moved => moved,
            };
            environment = environment.with(name, value.split(':').map(entry).collect::<Vec<_>>().join(":"));
        }
        if let Some(hook_dir) = hook_dir {
            let python_path: Vec<_> = [hook_dir.as_str()].into_iter().chain(environment.get("PYTHONPATH")).collect();
            let python_path = python_path.join(":");
            environment = environment.with("PYTHONPATH", python_path);
        }
        environment
            // A build directory shared with the worker would let it supply the check's binaries.
            .without("CARGO_TARGET_DIR")
            .without("CARGO_BUILD_TARGET_DIR")
            .without("OLDPWD")
    }
}

/// Writes the hook that reroots editable installs in a Python that was not copied.
pub(super) fn install_hook(hook_dir: &Utf8Path) -> Result<()> {
    let hook = hook_dir.join("sitecustomize.py");
    fs::create_dir_all(hook_dir)
        .and_then(|()| fs::write(&hook, include_str!("sitecustomize.py")))
        .cannot("write", &hook)
}
