//! Makes paths that lead into the user's checkout lead into a workspace, so that checks test the
//! attempt's code and never the original's.

use std::path::{Path, PathBuf};

use camino::Utf8Path;

use crate::Environment;
use crate::error::Result;

pub(super) struct Reroot<'a> {
    pub(super) from: &'a Utf8Path,
    pub(super) to: &'a Utf8Path,
}

impl Reroot<'_> {
    pub(super) fn path(&self, path: &Path) -> PathBuf {
        path.strip_prefix(self.from).map_or_else(|_| path.to_owned(), |inside| self.to.as_std_path().join(inside))
    }

    /// Replaces the checkout's path wherever it is not a piece of some other path.
    pub(super) fn text(&self, text: &str) -> String {
        let is_name = |c: char| c.is_alphanumeric() || "._-".contains(c);
        let (mut rerooted, mut copied) = (String::new(), 0);
        for (start, found) in text.match_indices(self.from.as_str()) {
            let end = start + found.len();
            if !text[..start].ends_with(is_name) && !text[end..].starts_with(is_name) {
                rerooted.extend([&text[copied..start], self.to.as_str()]);
                copied = end;
            }
        }
        rerooted + &text[copied..]
    }

    /// Writes the hook that reroots editable installs in a Python outside the checkout.
    pub(super) fn install(&self, hook_dir: &Utf8Path) -> Result<()> {
        crate::store::write(&hook_dir.join("sitecustomize.py"), include_str!("sitecustomize.py"))
    }

    pub(super) fn environment(&self, original: &Environment, hook_dir: &Utf8Path) -> Environment {
        let mut environment = original.clone();
        for name in original.names().filter(|name| name.ends_with("PATH") || *name == "VIRTUAL_ENV") {
            let Some(value) = original.get(name) else { continue };
            // Tools that were installed in the checkout, and not copied, must still be found.
            let entry = |entry: &str| match self.text(entry) {
                moved if name == "PATH" && !Path::new(&moved).exists() => entry.to_owned(),
                moved => moved,
            };
            environment = environment.with(name, value.split(':').map(entry).collect::<Vec<_>>().join(":"));
        }
        let python_path: Vec<_> = [hook_dir.as_str()].into_iter().chain(environment.get("PYTHONPATH")).collect();
        let python_path = python_path.join(":");
        environment
            .with("PYTHONPATH", python_path)
            .with("SUPERLOOP_CHECKOUT", self.from)
            .with("SUPERLOOP_WORKSPACE", self.to)
            // Python would mistake a same-sized edit within one second for no edit.
            .with("PYTHONDONTWRITEBYTECODE", "1")
            // A build directory shared with the worker would let it supply the check's binaries.
            .without("CARGO_TARGET_DIR")
            .without("CARGO_BUILD_TARGET_DIR")
            .without("OLDPWD")
    }
}
