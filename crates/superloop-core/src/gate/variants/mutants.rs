//! The variants with a fault in one function: to show whether tests pin changed code, and whether rewritten tests catch
//! less than they did.

use std::collections::HashSet;

use superloop_protocol::{ChangedFunction, CheckResult, Mutation, TestChange, TestEdit, TestItem, VariantKind};

use super::narrowing::files_of_failures;
use super::{Edits, VariantSpec};
use crate::base::text::distinct;
use crate::gate::changed_functions::{Mentions, new_functions};
use crate::gate::diff::Diff;
use crate::gate::file_kind::is_code;
use crate::gate::syntax::{Fault, Function, Syntax};
use crate::gate::trees::Edit;

/// Each costs up to two runs of the rewritten tests.
const MAX_MUTANTS: usize = 8;
/// The most operators and constants that are changed in one changed function.
const MAX_SMALL_FAULTS: usize = 2;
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
    fn new(path: &str, text: &str, Function { name, span, line, .. }: &Function, fault: &Fault) -> Self {
        let Fault { span: at, replacement, description, skips_body, .. } = fault;
        let place = format!("{path}:{line}");
        Self {
            path: path.to_owned(),
            mutation: Mutation { function: name.clone(), place, change: description.clone(), skips_body: *skips_body },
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
pub(super) fn of_rewritten_tests(diff: &Diff<'_>, changes: &[TestChange], old_tests: &Edits) -> Vec<VariantSpec> {
    let names = distinct(changes.iter().filter(|it| is_rewritten(it)).flat_map(|it| &it.calls).map(String::as_str));
    if names.is_empty() {
        return Vec::new();
    }
    let changed = diff.changes().iter().map(|change| change.path).filter(|path| diff.is_test(path));
    let changed: Vec<_> = changed.collect();
    let both = |mutant: &Mutant| {
        let with_new_tests = mutant.spec(VariantKind::Mutant, diff, Vec::new())?;
        let with_old_tests = mutant.spec(VariantKind::OldTestsOnMutant, diff, old_tests.clone())?;
        Some([with_new_tests, with_old_tests].map(|spec| spec.narrowed(diff, &changed)))
    };
    mutants_of(&names, diff).iter().filter_map(both).take(MAX_MUTANTS).flatten().collect()
}

/// For each function, one mutant that skips its body, and later a few that change an operator or a constant on a new line.
pub(crate) fn mutants_of_changed_code(
    diff: &Diff<'_>,
    listed: &[ChangedFunction],
    baseline: &[CheckResult],
) -> Vec<VariantSpec> {
    let mut functions = new_functions(diff);
    functions
        .retain(|new| listed.iter().any(|it| it.place == new.place() && (diff.guard.has_reports || it.has_new_test)));
    let mentions = Mentions::of(diff, functions.iter().map(|new| (new.path, new.function.name.as_str())));
    let tests = diff.changes().iter().filter(|it| it.after.is_some() && is_code(it.path) && diff.is_test(it.path));
    let fixed: Vec<_> = baseline.iter().filter_map(|start| files_of_failures(diff, start)).flatten().collect();
    // These tests are about the work, even where they reach a function only through others.
    let own_tests: Vec<_> = tests.map(|change| change.path).chain(fixed.iter().map(String::as_str)).collect();

    let mut ranked = Vec::new();
    for new in &functions {
        let old_lines: HashSet<_> = new.old_source.lines().map(str::trim).collect();
        let lines: Vec<_> = new.source.lines().collect();
        let is_on_new_line =
            |fault: &&Fault| lines.get(fault.line - 1).is_some_and(|it| !old_lines.contains(it.trim()));
        let (body, small): (Vec<_>, Vec<_>) = new.function.faults.iter().partition(|fault| fault.skips_body);
        let small: Vec<_> = small.into_iter().filter(is_on_new_line).collect();
        let stride = small.len().div_ceil(MAX_SMALL_FAULTS).max(1);
        let tests = [mentions.files_for(new.path, &new.function.name), own_tests.clone()].concat();
        for (rank, fault) in body.into_iter().chain(small.into_iter().step_by(stride)).enumerate() {
            let mutant = Mutant::new(new.path, &new.source, &new.function, fault);
            let spec = mutant.spec(VariantKind::ChangedCodeMutant, diff, Vec::new());
            ranked.extend(spec.map(|spec| (rank, spec.narrowed_for(diff, new.path, &tests))));
        }
    }
    ranked.sort_by_key(|(rank, _)| *rank);
    // Without a report no test can be left out, and each mutant would cost a run of the whole suite.
    ranked.into_iter().map(|(_, spec)| spec).take(if diff.guard.has_reports { usize::MAX } else { 1 }).collect()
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
            let mutant = |fault| Mutant::new(path, &text, function, fault);
            ranked.extend(function.faults.iter().step_by(stride).map(mutant).enumerate());
        }
    }
    ranked.sort_by_key(|(rank, _)| *rank);
    ranked.into_iter().map(|(_, mutant)| mutant).collect()
}
