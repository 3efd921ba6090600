//! The variants in which old and new tests meet the same faults, to show whether rewritten tests catch less.

use superloop_protocol::{Mutation, TestChange, TestEdit, TestItem, VariantKind};

use super::narrowing::unrelated_tests;
use super::{Edits, VariantSpec};
use crate::base::text::distinct;
use crate::gate::diff::Diff;
use crate::gate::file_kind::is_code;
use crate::gate::syntax::{Fault, Syntax};
use crate::gate::trees::Edit;

/// Each costs up to two runs of the rewritten tests.
const MAX_MUTANTS: usize = 8;
const MAX_SOURCES: usize = 30;

/// One fault in one function of the work.
struct Mutant {
    path: String,
    mutation: Mutation,
    /// The function's text, by which it is found in a file whose inline tests differ.
    original: String,
    mutated: String,
}

impl Mutant {
    fn new(path: &str, text: &str, name: &str, span: &std::ops::Range<usize>, fault: &Fault) -> Self {
        let Fault { span: at, replacement, line, description } = fault;
        Self {
            path: path.to_owned(),
            mutation: Mutation { function: name.into(), place: format!("{path}:{line}"), change: description.clone() },
            original: text[span.clone()].to_owned(),
            mutated: [&text[span.start..at.start], replacement, &text[at.end..span.end]].concat(),
        }
    }

    /// The variant that has the fault on top of these edits. `None` if they rewrite the function.
    fn spec(&self, kind: VariantKind, diff: &Diff<'_>, mut edits: Edits) -> Option<VariantSpec> {
        let text = match edits.iter().rfind(|(path, _)| *path == self.path) {
            Some((_, Edit::Write(text))) => text.clone(),
            _ => diff.trees.text(diff.trees.work.get(&self.path)).to_string(),
        };
        if text.matches(&self.original).count() != 1 {
            return None;
        }
        edits.push((self.path.clone(), Edit::Write(text.replacen(&self.original, &self.mutated, 1))));
        Some(VariantSpec { mutation: Some(self.mutation.clone()), ..VariantSpec::new(kind, Vec::new(), edits) })
    }
}

/// Whether only a run can tell that a changed test still catches what it did.
pub(crate) fn is_rewritten(change: &TestChange) -> bool {
    let is_code = change.item == TestItem::Test || (change.item == TestItem::Support && change.loss.is_some());
    is_code && change.edit != TestEdit::Renamed && !change.is_allowed
}

/// For each mutant of the code that rewritten tests call, a variant with the new tests and then one with the old.
pub(super) fn specs(diff: &Diff<'_>, changes: &[TestChange], old_tests: &Edits) -> Vec<VariantSpec> {
    let names = distinct(changes.iter().filter(|it| is_rewritten(it)).flat_map(|it| &it.calls).map(String::as_str));
    if names.is_empty() {
        return Vec::new();
    }
    let changed = diff.changes().iter().map(|change| change.path).filter(|path| diff.is_test(path));
    let narrowing = unrelated_tests(diff, &Vec::from_iter(changed));
    let both = |mutant: &Mutant| {
        let with_new_tests = mutant.spec(VariantKind::Mutant, diff, narrowing.clone())?;
        Some([with_new_tests, mutant.spec(VariantKind::OldTestsOnMutant, diff, [&narrowing[..], old_tests].concat())?])
    };
    mutants_of(&names, diff).iter().filter_map(both).take(MAX_MUTANTS).flatten().collect()
}

/// The mutants of the functions with these names. Each function has its first before any has a second.
fn mutants_of(names: &[&str], diff: &Diff<'_>) -> Vec<Mutant> {
    let mut paths = diff.trees.search(names);
    paths.retain(|path| is_code(path) && !diff.is_test(path) && !diff.guard.hide.matches(path));
    paths.truncate(MAX_SOURCES);
    diff.trees.prefetch(paths.iter().filter_map(|path| diff.trees.work.get(path)));

    let mut ranked = Vec::new();
    for path in &paths {
        let text = diff.trees.text(diff.trees.work.get(path));
        let functions = Syntax::of(path, &text).map(|syntax| syntax.functions()).unwrap_or_default();
        for function in functions.iter().filter(|function| names.contains(&function.name.as_str())) {
            let stride = function.faults.len().div_ceil(MAX_MUTANTS).max(1);
            let mutant = |fault| Mutant::new(path, &text, &function.name, &function.span, fault);
            ranked.extend(function.faults.iter().step_by(stride).map(mutant).enumerate());
        }
    }
    ranked.sort_by_key(|(rank, _)| *rank);
    ranked.into_iter().map(|(_, mutant)| mutant).collect()
}
