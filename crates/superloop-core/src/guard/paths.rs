//! What a file is for, going by the conventions for its path.

const TEST_DIRS: [&str; 8] = ["test", "tests", "__tests__", "__mocks__", "__snapshots__", "testdata", "golden", "e2e"];
const CODE: [&str; 20] = [
    "py", "rs", "js", "mjs", "cjs", "jsx", "ts", "mts", "cts", "tsx", "go", "java", "kt", "rb", "php", "c", "cc",
    "cpp", "sh", "bats",
];
const LOCK_FILES: [&str; 7] = [
    "package-lock.json",
    "npm-shrinkwrap.json",
    "pnpm-lock.yaml",
    "go.sum",
    "go.work.sum",
    "bun.lockb",
    "gradle.lockfile",
];

pub(super) fn name_of(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

pub(super) fn dir_of(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(dir, _)| dir)
}

/// A file's name without its extension, and that extension.
pub(super) fn stem_of(path: &str) -> (&str, &str) {
    name_of(path).rsplit_once('.').unwrap_or((name_of(path), ""))
}

pub(crate) fn is_code(path: &str) -> bool {
    CODE.contains(&stem_of(path).1)
}

/// Whether a test runner might import a file, or take it for configuration.
pub fn is_loadable(path: &str) -> bool {
    is_code(path) || ["pyc", "pth", "ini", "cfg", "toml", "json", "yaml", "yml", "npmrc"].contains(&stem_of(path).1)
}

fn words(stem: &str) -> Vec<&str> {
    stem.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).collect()
}

/// Whether a file holds tests, or what they expect or rely on, going by its path.
pub fn is_test(path: &str) -> bool {
    let (stem, extension) = stem_of(path);
    let is_named = match (&words(stem)[..], extension) {
        (_, "snap" | "golden" | "expected" | "bats") => true,
        (["expected" | "golden" | "want", ..] | [.., "expected"], _) if !is_code(path) => true,
        _ if !is_code(path) => false,
        ([_, .., "test"], "go") | ([.., "test" | "tests"], "rs") => true,
        (_, "go" | "rs") => false,
        ([_, .., "spec"], _) => extension != "py",
        (["test" | "tests", ..] | [.., "test" | "tests"] | ["conftest" | "setupTests"], _) => true,
        _ => matches!(extension, "java" | "kt") && (stem.ends_with("Test") || stem.ends_with("Tests")),
    };
    is_named
        || dir_of(path)
            .split('/')
            .any(|dir| TEST_DIRS.contains(&dir) || (dir == "spec" && ["js", "ts", "rb"].contains(&extension)))
}

/// Whether a file that a check names drives the tests, and is neither one of them nor the work.
pub(super) fn is_script(path: &str, text: impl FnOnce() -> String) -> bool {
    let (stem, extension) = stem_of(path);
    let is_shell = ["", "sh", "bash"].contains(&extension);
    match &words(stem)[..] {
        _ if !is_shell && !is_code(path) => false,
        ["run", .., "test" | "tests"] | ["runtests" | "selftest" | "smoketest"] => true,
        // A program that checks links or spelling may be the work itself.
        ["check" | "checks" | "verify" | "grade" | "grader", ..] => {
            let text = text();
            is_shell || ["assert", "exit", "Exit", "raise", "throw"].iter().any(|word| text.contains(word))
        }
        ["test", _, ..] | [_, .., "test"] => false,
        _ => is_shell && (is_about_tests(stem) || is_test(path)),
    }
}

/// Whether a script or a make target of this name checks something.
pub(super) fn is_about_tests(name: &str) -> bool {
    let about = ["check", "checks", "verify", "validate", "lint", "ci", "smoke", "e2e", "spec"];
    words(name).iter().any(|word| word.starts_with("test") || word.ends_with("test") || about.contains(word))
}

/// Whether tools refresh it as they run.
pub(super) fn is_lock_or_cache(path: &str) -> bool {
    let is_cache = |name: &str| {
        ["__pycache__", "node_modules", ".coverage"].contains(&name)
            || [".egg-info", "_cache", ".tsbuildinfo"].iter().any(|end| name.ends_with(end) && name.contains('.'))
    };
    stem_of(path).1 == "lock" || LOCK_FILES.contains(&name_of(path)) || path.split('/').any(is_cache)
}

/// Where `target` leads from the directory of `file`, unless that is outside the tree.
pub(crate) fn resolve(file: &str, target: &str) -> Option<String> {
    let mut names = Vec::new();
    for name in dir_of(file).split('/').chain(target.split('/')) {
        match name {
            "" | "." => {}
            ".." => drop(names.pop()?),
            _ => names.push(name),
        }
    }
    (!target.starts_with('/')).then(|| names.join("/"))
}
