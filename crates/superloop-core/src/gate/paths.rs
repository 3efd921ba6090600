//! What a file is for, going by the conventions for its path.

/// Directories that hold only tests, or what they rely on, in lowercase and without punctuation.
const TEST_DIRS: &str =
    "test tests testdata testcases testsuite testfixtures testutil testutils testhelpers unittest golden e2e";
const CODE: &str = "py rs js mjs cjs jsx ts mts cts tsx go java kt rb php c cc cpp sh bats cs fs swift scala groovy \
    dart ex exs lua pl";
const LOCK_FILES: [&str; 7] = [
    "package-lock.json",
    "npm-shrinkwrap.json",
    "pnpm-lock.yaml",
    "go.sum",
    "go.work.sum",
    "bun.lockb",
    "gradle.lockfile",
];

pub(crate) fn name_of(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

pub(crate) fn dir_of(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(dir, _)| dir)
}

/// A file's name without its extension, and that extension.
pub(crate) fn stem_of(path: &str) -> (&str, &str) {
    name_of(path).rsplit_once('.').unwrap_or((name_of(path), ""))
}

pub fn is_code(path: &str) -> bool {
    CODE.split(' ').any(|extension| extension.eq_ignore_ascii_case(stem_of(path).1))
}

/// Whether a test runner might import a file, or take it for configuration.
pub fn is_loadable(path: &str) -> bool {
    let extension = stem_of(path).1.to_lowercase();
    is_code(path) || ["pyc", "pth", "ini", "cfg", "toml", "json", "yaml", "yml", "npmrc"].contains(&extension.as_str())
}

fn words(stem: &str) -> Vec<&str> {
    stem.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).collect()
}

/// Whether a file holds tests, or what they expect or rely on, going by its path. Some disks ignore case.
pub fn is_test(path: &str) -> bool {
    let lowercase = path.to_lowercase();
    let (stem, extension) = stem_of(&lowercase);
    let is_named = match (&words(stem)[..], extension) {
        (_, "snap" | "golden" | "expected" | "bats") => true,
        (["expected" | "golden" | "want", ..] | [.., "expected"], _) if !is_code(path) => true,
        _ if !is_code(path) => false,
        ([_, .., "test"], "go") | ([.., "test" | "tests"], "rs") => true,
        (_, "go" | "rs") => false,
        ([_, .., "spec"], _) => extension != "py",
        (["test" | "tests", ..] | [.., "test" | "tests"] | ["conftest" | "setuptests"], _) => true,
        (_, "java" | "kt" | "cs" | "fs" | "swift" | "scala" | "groovy" | "php") => ends_in_test(stem_of(path).0),
        _ => false,
    };
    let is_spec_dir = |dir: &str| {
        ["spec", "specs"].contains(&dir.to_lowercase().as_str()) && ["js", "ts", "rb", "lua"].contains(&extension)
    };
    is_named || dir_of(path).split('/').any(|dir| is_test_dir(dir) || is_spec_dir(dir))
}

/// As `Tests`, `__tests__`, `test_data`, `unit-tests`, `App.Tests` and `androidTest` are.
fn is_test_dir(name: &str) -> bool {
    let lowercase = name.to_lowercase();
    let words = words(&lowercase);
    TEST_DIRS.split(' ').any(|known| known == words.concat())
        || ["__mocks__", "__snapshots__", "__fixtures__"].contains(&lowercase.as_str())
        || words.iter().any(|word| word.ends_with("tests") && !["contests", "protests", "attests"].contains(word))
        || ends_in_test(name)
}

/// Whether the last word of a name in camel case is `Test` or `Tests`.
fn ends_in_test(name: &str) -> bool {
    name.ends_with("Test") || name.ends_with("Tests")
}

/// Whether a file that a check names drives the tests, and is neither one of them nor the work.
pub(crate) fn is_script(path: &str, text: impl FnOnce() -> String) -> bool {
    let lowercase = path.to_lowercase();
    let (stem, extension) = stem_of(&lowercase);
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
pub(crate) fn is_about_tests(name: &str) -> bool {
    let about = ["check", "checks", "verify", "validate", "lint", "ci", "smoke", "e2e", "spec"];
    words(&name.to_lowercase())
        .iter()
        .any(|word| word.starts_with("test") || word.ends_with("test") || about.contains(word))
}

/// Whether tools refresh it as they run.
pub(crate) fn is_lock_or_cache(path: &str) -> bool {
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
