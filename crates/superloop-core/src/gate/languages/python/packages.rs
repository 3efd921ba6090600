//! Makes a Python environment follow the tree's requirements.

use crate::gate::comparison::{Comparison, Preparation, Step, is_within, upwards};
use crate::gate::paths::{dir_of, join, name_of};
use crate::gate::shell::quoted;
use crate::gate::trees::Change;

const REQUIREMENTS: [&str; 7] = [
    "/project/dependencies",
    "/project/optional-dependencies",
    "/dependency-groups",
    "/tool/uv",
    "/tool/poetry/dependencies",
    "/tool/poetry/dev-dependencies",
    "/tool/poetry/group",
];

pub(super) fn prepare(comparison: &Comparison<'_>, preparation: &mut Preparation) {
    let folder = comparison.checkout.folder;
    let locked = |name| upwards(folder).find(|dir| comparison.has(dir, name));
    let changed = |root: &str, lock_file: &str| {
        let matters = |change: &Change<'_>| match name_of(change.path) {
            "pyproject.toml" => is_within(change.path, root) && comparison.differs_at(change, &REQUIREMENTS),
            name => name == lock_file && dir_of(change.path) == root,
        };
        comparison.changes().into_iter().find(matters).map(|change| change.path)
    };

    if let Some(root) = locked("uv.lock") {
        // Without `--inexact` it would remove the extras that the user has installed.
        let install = |path| step(folder, "uv sync --inexact".into(), path, true);
        preparation.installs.extend(changed(root, "uv.lock").map(install));
    } else if let Some(root) = locked("poetry.lock") {
        preparation.installs.extend(poetry(comparison, root, changed(root, "poetry.lock")));
    } else {
        preparation.installs.extend(pip(comparison));
    }
}

fn step(dir: &str, command: String, changed: &str, is_required: bool) -> Step {
    let purpose = format!("Updating the Python environment, as {changed} has changed");
    Step { dir: dir.to_owned(), command, purpose, is_required }
}

fn poetry(comparison: &Comparison<'_>, root: &str, changed: Option<&str>) -> Option<Step> {
    if comparison.checkout.is_mounted || comparison.ignores(root, ".venv") {
        return Some(step(root, "poetry install --no-interaction".into(), changed?, true));
    }
    // Poetry finds an environment by the project's path, so a copy elsewhere needs its own.
    let command = "POETRY_VIRTUALENVS_IN_PROJECT=true poetry install --no-interaction".into();
    let purpose = "Creating Poetry's environment for the workspace".into();
    let is_needed = changed.is_some() || comparison.check_words().contains(&"poetry");
    is_needed.then(|| Step { dir: root.to_owned(), command, purpose, is_required: changed.is_some() })
}

/// Nothing says which of these files the user's environment was made from, so no failure counts.
fn pip(comparison: &Comparison<'_>) -> Vec<Step> {
    let folder = comparison.checkout.folder;
    let mut steps = Vec::new();
    for change in comparison.changes().iter().filter(|change| change.after.is_some() && is_within(change.path, folder))
    {
        let path = change.path[folder.len()..].trim_start_matches('/');
        let arguments = if path.starts_with("requirements") && path.ends_with(".txt") {
            format!("--requirement {}", quoted(path))
        } else if path == "pyproject.toml" && comparison.differs_at(change, &REQUIREMENTS) {
            "--editable .".to_owned()
        } else {
            continue;
        };
        let install = |installer| step(folder, format!("{installer} {arguments}"), change.path, false);
        steps.extend(installer(comparison).map(install));
    }
    steps.dedup();
    steps
}

/// The start of the command that installs into the checks' environment, unless that is the user's own.
fn installer(comparison: &Comparison<'_>) -> Option<String> {
    let checkout = comparison.checkout;
    let words = comparison.check_words();
    let named = words.iter().find_map(|word| Some(word.split_once("/bin/")?.0).filter(|dir| dir.ends_with("env")));
    let named = named.filter(|dir| join(checkout.folder, dir).is_some());
    let settings = |dir: &str| (checkout.read)(&join(checkout.folder, &format!("{dir}/pyvenv.cfg"))?);
    let Some(venv) = named.or([".venv", "venv"].into_iter().find(|dir| settings(dir).is_some())) else {
        return checkout.may_install_globally.then(|| "PIP_BREAK_SYSTEM_PACKAGES=1 python3 -m pip install".into());
    };
    let python = quoted(&format!("{venv}/bin/python"));
    Some(match settings(venv) {
        // The environments that uv makes have no pip.
        Some(settings) if settings.contains("\nuv = ") => format!("uv pip install --python {python}"),
        Some(_) => format!("{python} -m pip install"),
        None => format!("python3 -m venv {} && {python} -m pip install", quoted(venv)),
    })
}
