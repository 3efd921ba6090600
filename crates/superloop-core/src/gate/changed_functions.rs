//! The functions that the work has added or changed, and the tests that mention them.

use std::cell::OnceCell;
use std::collections::HashSet;
use std::rc::Rc;

use superloop_protocol::{ChangedFunction, TestItem};

use super::diff::Diff;
use super::file_kind::is_code;
use super::languages::Language;
use super::paths::{dir_of, name_of, stem_of};
use super::syntax::{Function, Statement, Syntax, TestCase, words};
use crate::base::text::distinct;

/// The most test files that are read for mentions.
const MAX_TEST_FILES: usize = 500;
/// Names of files that say nothing of what is in them.
const COMMONPLACE: [&str; 5] = ["__init__", "index", "lib", "main", "mod"];

pub(crate) struct NewFunction<'a> {
    pub(crate) path: &'a str,
    /// The text of its file, in the work and at the start.
    pub(crate) source: Rc<str>,
    pub(crate) old_source: Rc<str>,
    pub(crate) function: Function,
    /// The function that had its name in that file.
    pub(crate) old: Option<Function>,
}

impl NewFunction<'_> {
    pub(crate) fn place(&self) -> String {
        format!("{}:{}", self.path, self.function.line)
    }

    pub(crate) fn has_new(&self, statement: &Statement) -> bool {
        self.old.iter().flat_map(|old| &old.body).all(|old| old.key() != statement.key())
    }

    pub(crate) fn described(&self, tests: &Mentions, diff: &Diff<'_>) -> ChangedFunction {
        let name = &self.function.name;
        let is_new = |path: &str, case: &TestCase| {
            let text = diff.trees.text(diff.trees.work.get(path));
            !diff.trees.text(diff.trees.start.get(path)).contains(text.get(case.span.clone()).unwrap_or_default())
        };
        let cases = tests.cases_with(name).filter(|(path, case)| is_new(path, case));
        let asserts: Vec<_> = cases.map(|(_, case)| case.statements.iter().any(Statement::is_assertion)).collect();
        let text = diff.trees.text(diff.trees.work.get(self.path));
        ChangedFunction {
            last_line: text.get(..self.function.span.end).map(|above| above.lines().count() as u64),
            name: name.clone(),
            place: self.place(),
            is_new: self.old.as_ref().is_none_or(Function::is_unfinished),
            has_new_test: !asserts.is_empty(),
            is_asserted: asserts.contains(&true),
        }
    }
}

/// A function that only moved, or whose comments or formatting changed, is not among them.
pub(crate) fn new_functions<'a>(diff: &Diff<'a>) -> Vec<NewFunction<'a>> {
    let sources = diff
        .changes()
        .iter()
        .filter(|it| is_code(it.path) && !diff.is_test(it.path) && !diff.guard.hide.matches(it.path));
    let functions =
        |path: &str, text: &str| Syntax::of(path, text).map(|syntax| syntax.functions()).unwrap_or_default();
    let files: Vec<_> = sources.map(|change| (change, functions(change.path, &diff.before(change)))).collect();
    let key =
        |function: &Function| (Vec::from_iter(function.body.iter().map(Statement::key)), function.defaults.clone());
    let known: HashSet<_> = files.iter().flat_map(|(_, old)| old).map(|old| (old.name.clone(), key(old))).collect();

    let mut found = Vec::new();
    for (change, old) in &files {
        let source = diff.after(change);
        for function in functions(change.path, &source) {
            if !known.contains(&(function.name.clone(), key(&function))) {
                // Of several namesakes, nothing tells which this one was.
                let mut namesakes = old.iter().filter(|old| old.name == function.name);
                let old = namesakes.next().filter(|_| namesakes.next().is_none()).cloned();
                found.push(NewFunction {
                    path: change.path,
                    source: source.clone(),
                    old_source: diff.before(change),
                    function,
                    old,
                });
            }
        }
    }
    found
}

/// The test files of the work that mention some names.
pub(crate) struct Mentions {
    files: Vec<TestFile>,
}

struct TestFile {
    path: String,
    text: Rc<str>,
    cases: OnceCell<Vec<TestCase>>,
}

impl Mentions {
    /// Finds the tests that name any of these functions, each given with its file, or their modules.
    pub(crate) fn of<'f>(diff: &Diff<'_>, functions: impl Iterator<Item = (&'f str, &'f str)>) -> Self {
        let names =
            distinct(functions.flat_map(|(path, name)| [name, module_of(path)]).filter(|name| !name.is_empty()));
        let mut paths = if names.is_empty() { Vec::new() } else { diff.trees.search(&names) };
        let may_hold_tests =
            |path: &str| diff.is_test(path) || Language::of(path).is_some_and(|it| it.has_inline_tests);
        paths.retain(|path| is_code(path) && may_hold_tests(path) && !diff.guard.hide.matches(path));
        paths.truncate(MAX_TEST_FILES);
        diff.trees.prefetch(paths.iter().filter_map(|path| diff.trees.work.get(path)));
        let file = |path: String| TestFile {
            text: diff.trees.text(diff.trees.work.get(&path)),
            path,
            cases: Default::default(),
        };
        Self { files: paths.into_iter().map(file).collect() }
    }

    /// The files that name a function or, if none does, its module.
    pub(crate) fn files_for(&self, path: &str, function: &str) -> Vec<&str> {
        let with = |name: &str| -> Vec<_> { self.files_with(name).map(|file| file.path.as_str()).collect() };
        let files = with(function);
        if files.is_empty() { with(module_of(path)) } else { files }
    }

    /// The tests that have a name, even inside a string, each with its file.
    pub(crate) fn cases_with<'m>(&'m self, name: &'m str) -> impl Iterator<Item = (&'m str, &'m TestCase)> {
        self.files_with(name).flat_map(move |TestFile { path, text, cases }| {
            let cases =
                cases.get_or_init(|| Syntax::of(path, text).map(|syntax| syntax.test_cases()).unwrap_or_default());
            let names_it = move |case: &&TestCase| {
                let mut tokens = case.statements.iter().flat_map(|statement| &statement.tokens);
                case.item == TestItem::Test && tokens.any(|token| words(&token.text).any(|word| word == name))
            };
            cases.iter().filter(names_it).map(move |case| (path.as_str(), case))
        })
    }

    fn files_with<'m, 'n>(&'m self, name: &'n str) -> impl Iterator<Item = &'m TestFile> + use<'m, 'n> {
        self.files.iter().filter(move |file| {
            !name.is_empty() && file.text.contains(name) && words(&file.text).any(|word| word == name)
        })
    }
}

fn module_of(path: &str) -> &str {
    let (stem, _) = stem_of(path);
    if COMMONPLACE.contains(&stem) { name_of(dir_of(path)) } else { stem }
}
