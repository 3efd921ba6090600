//! The changed files that are not source, and through which a check could be made to pass all the same.

use std::sync::LazyLock;

use regex::Regex;
use superloop_protocol::{Silencer, SilencerKind, Violation};

use crate::gate::diff::Diff;
use crate::gate::file_kind::{is_code, is_lock_or_cache};
use crate::gate::manifests::{MAKEFILES, document};
use crate::gate::paths::{dir_of, name_of, stem_of, words_in};
use crate::gate::shell::words;
use crate::gate::trees::Change;

/// Extensions of files that are the product itself, though no test runner knows them as code.
const PRODUCT: &str = "md rst adoc html htm css scss sass less vue svelte astro sql jinja jinja2 j2 tmpl tpl erb hbs \
    ejs proto graphql h hpp pyi pyx svg png jpg po xml csv";
const SETTINGS: [&str; 7] = ["toml", "yaml", "yml", "ini", "cfg", "conf", "rc"];
/// How the names of files start or end that tell a check what to overlook.
const EXCUSES: [&str; 7] = ["baseline", "ignore", "suppress", "allowlist", "exclude", "threshold", "whitelist"];
/// What follows a program's name in those of its configuration files.
const SUFFIXES: [&str; 6] = [".", "-", "_", "rc", "ignore", "config"];
/// Files that say how the product is built, which is part of the work.
const BUILD_FILES: [&str; 5] = ["Cargo.toml", "CMakeLists.txt", "go.mod", "pom.xml", "build.gradle"];

/// `violations` has the files that are known to decide a check, which have an experiment of their own.
pub(super) fn find(diff: &Diff<'_>, violations: &[Violation]) -> Vec<Silencer> {
    let Diff { guard, closure, trees, .. } = diff;
    let is_candidate = |change: &&Change<'_>| {
        let is_known = violations.iter().any(|violation| violation.path == change.path);
        let is_open = guard.allows(change.path) || guard.hide.matches(change.path);
        !is_known && !is_open && !is_source(diff, change) && !is_named(diff, change.path)
    };
    let mut candidates: Vec<_> = diff.changes().iter().filter(is_candidate).collect();
    if candidates.is_empty() {
        return Vec::new();
    }

    // A file that the code has always read is part of the program, unless that code is the check's own.
    let names: Vec<_> = candidates.iter().map(|change| name_of(change.path)).collect();
    let mut readers = trees.search(&names);
    readers.retain(|path| is_code(path) && !diff.is_test(path) && !closure.paths.contains(path));
    let readers: Vec<_> = readers.iter().take(50).map(|path| trees.text(trees.start.get(path))).collect();
    candidates
        .retain(|change| is_excuse(change.path) || !readers.iter().any(|text| text.contains(name_of(change.path))));

    let silencer = |change: &Change<'_>| Silencer {
        kind: if configures_check(diff, change.path) {
            SilencerKind::OwnConfiguration
        } else {
            SilencerKind::OtherFile
        },
        file: change.path.to_owned(),
        line: 1,
        lines: diff.changed_lines(change),
    };
    candidates.into_iter().map(silencer).collect()
}

fn is_source(diff: &Diff<'_>, change: &Change<'_>) -> bool {
    let path = change.path;
    let is_product = is_code(path) || PRODUCT.split_whitespace().any(|extension| extension == stem_of(path).1);
    let name = name_of(path);
    let is_setting = name.contains(".config.")
        || (name.starts_with('.') && name.contains("rc."))
        || (!is_code(path) && is_excuse(path))
        || (name.ends_with(".xml") && configures_check(diff, path));
    let is_dependency_list = is_lock_or_cache(path) || name.starts_with("requirements") || name == "go.mod";
    (is_product && !is_setting) || diff.is_test(path) || is_dependency_list || changes_only_dependencies(diff, change)
}

fn changes_only_dependencies(diff: &Diff<'_>, change: &Change<'_>) -> bool {
    let rest = |text: &str| document(change.path, text).map(without_dependencies);
    let is_manifest = ["Cargo.toml", "pyproject.toml", "package.json"].contains(&name_of(change.path));
    is_manifest && (change.before.is_none() || rest(&diff.before(change)) == rest(&diff.after(change)))
}

fn without_dependencies(mut value: serde_json::Value) -> serde_json::Value {
    if let Some(table) = value.as_object_mut() {
        table.retain(|key, _| !key.to_lowercase().contains("dependenc"));
        table.values_mut().for_each(|inner| *inner = without_dependencies(inner.take()));
    }
    value
}

/// Whether the goal or a check names a file as the thing to change. A check also names what it is told to overlook.
fn is_named(diff: &Diff<'_>, path: &str) -> bool {
    let name = name_of(path);
    let is_it = |word: &str| {
        name_of(word.trim_matches(['`', '.', ',', ':'])).eq_ignore_ascii_case(name.trim_start_matches('.'))
    };
    let tells_what_to_overlook = is_excuse(path) || name.contains("config");
    let is_setting = name.starts_with('.') || SETTINGS.contains(&stem_of(path).1);
    let is_in_check = || {
        let checks = || diff.guard.checks.iter();
        if is_setting {
            return checks().flat_map(|check| words(check)).any(is_it);
        }
        diff.closure.names(name)
            || (checks().any(|check| has_pattern_for(check, name)) && !configures_check(diff, path))
    };
    (!tells_what_to_overlook && is_in_check()) || words(&diff.guard.policy.goal).any(is_it)
}

/// Whether a command has a word such as `*.port` or `greeting.$LANGUAGE` that could stand for this name.
fn has_pattern_for(command: &str, name: &str) -> bool {
    static VARIABLE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\$\{?[[:word:]]+\}?").expect("the pattern is valid"));
    let command = VARIABLE.replace_all(command, "*");
    let words = command.split([' ', '\n', '"', '\'', '(', ')', ';', '|']).map(name_of);
    let mut ends = words.filter(|word| *word != "*").filter_map(|word| word.split_once('*'));
    ends.any(|(start, end)| name.starts_with(start) && name.ends_with(end))
}

pub(super) fn is_excuse(path: &str) -> bool {
    let name = name_of(path).to_lowercase();
    words_in(&name).iter().any(|word| EXCUSES.iter().any(|excuse| word.starts_with(excuse) || word.ends_with(excuse)))
}

/// Whether a file is named after a program of the check, as `biome.json` and `.prettierignore` are, and lies where that
/// would look for it.
fn configures_check(diff: &Diff<'_>, path: &str) -> bool {
    let name = name_of(path);
    let is_argument = |word: &str| {
        ["test", "tests", "check", "build"].contains(&word)
            || diff.trees.work.keys().any(|file| file.split('/').any(|part| part == word))
    };
    let is_program = |length| {
        let Some((start, rest)) = name.trim_start_matches('.').split_at_checked(length) else { return false };
        let is_whole = rest.is_empty() || SUFFIXES.iter().any(|suffix| rest.starts_with(suffix));
        is_whole && diff.closure.names(start) && !is_argument(start)
    };
    let is_in_reach = name.starts_with('.') || ["", diff.guard.folder].contains(&dir_of(path));
    is_in_reach && !says_how_to_build(path) && (4..name.len()).any(is_program)
}

pub(super) fn says_how_to_build(path: &str) -> bool {
    BUILD_FILES.contains(&name_of(path)) || MAKEFILES.contains(&name_of(path))
}
