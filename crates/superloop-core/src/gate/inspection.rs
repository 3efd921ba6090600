//! Compares the work with the starting tree: which rules it breaks, how far it reaches, and which variants it calls for.
//!
//! It looks only at trees, so nothing that a worker does with git can hide a change from it.

use std::collections::HashSet;
use std::io;

use superloop_protocol::{CheckResult, Inspection, ObjectId, VariantKind, Violation};

use super::changed_functions::{Mentions, new_functions};
use super::check::hidden_check_name;
use super::check_kind::{is_compound, kind_of, lint_steps};
use super::diff::Diff;
use super::experiments::FollowUp;
use super::file_kind::is_code;
use super::guard::Guard;
use super::impact::impact;
use super::policy::{Policy, Scope};
use super::rules::{BUILT_IN, Rule};
use super::suspects::suspects;
use super::test_changes::TestDiff;
use super::trees::{TreeStore, Trees};
use super::variants::{VariantSpec, mutants_of_changed_code, silencing, test_variants, together, widened};
use crate::base::text::headline;

/// The most files that an inspection lists as refused, and as allowed.
const MAX_LISTED: usize = 50;
/// The most changed functions whose pinning is looked into.
const MAX_FUNCTIONS: usize = 60;

pub(crate) fn inspect(
    policy: &Policy,
    rules: &[&dyn Rule],
    [start, work]: [&ObjectId; 2],
    baseline: &[CheckResult],
    store: &dyn TreeStore,
) -> io::Result<Inspection> {
    let guard = Guard::new(policy, baseline)?;
    let start_files = store.list(start)?;
    let work_files = store.list(work)?;
    let trees = Trees::new(store, &start_files, &work_files, work);
    let diff = Diff::new(&trees, &guard);

    let mut inspection = Inspection::new(work.clone());
    inspection.violations = violations(&diff, rules);
    let allowed = diff.changes().iter().filter(|change| guard.allows(change.path));
    inspection.allowed = allowed.map(|change| change.path.to_owned()).take(MAX_LISTED).collect();

    if matches!(policy.scope, Scope::Part { .. }) {
        inspection.new_code_lines = new_code_lines(&diff);
    }

    let open = policy.checks.iter().map(|script| (script.clone(), script));
    let hidden = policy.safeguards.verify_hidden.iter().enumerate().map(|(i, script)| (hidden_check_name(i), script));
    for (name, script) in open.chain(hidden) {
        if is_compound(script, guard.folder, &trees) {
            inspection.compound_checks.push(name.clone());
        }
        let steps = lint_steps(script, guard.folder, &trees);
        if !steps.is_empty() {
            inspection.lint_steps.insert(name.clone(), steps);
        }
        inspection.check_kinds.extend(kind_of(script, guard.folder, &trees).map(|kind| (name, kind)));
    }

    let tests = TestDiff::of(&diff);
    let mut specs = test_variants(&diff, &tests, &inspection.violations);
    inspection.test_changes = tests.changes;
    inspection.renames = tests.renames;
    let (silencers, silencing) = silencing(&diff, baseline, &inspection.violations);
    inspection.silencers = silencers;
    specs.extend(silencing);

    let functions = new_functions(&diff);
    let mentions = Mentions::of(&diff, functions.iter().map(|new| (new.path, new.function.name.as_str())));
    inspection.suspects = suspects(&diff, &functions, &mentions);
    if policy.scope.is_whole_change() {
        inspection.functions =
            functions.iter().take(MAX_FUNCTIONS).map(|new| new.described(&mentions, &diff)).collect();
        inspection.more_functions = functions.len().saturating_sub(MAX_FUNCTIONS) as u64;
    }
    if policy.scope == Scope::Whole {
        specs.extend(starts(&diff, baseline));
        let (impact, broken_callers) = impact(&diff);
        inspection.impact = Some(impact);
        specs.extend(broken_callers);
    }

    // No check will run on refused work, so it needs no variants.
    if !inspection.violations.iter().any(|violation| is_fatal(violation, policy.has_worker)) {
        for spec in specs {
            let base = if spec.kind == VariantKind::Start { start } else { work };
            inspection.variants.push(spec.stored(base, store)?);
        }
    }
    trees.finish(inspection)
}

/// Adds to an inspection the variants that the `results` call for.
pub(crate) fn follow_up(
    policy: &Policy,
    earlier: &Inspection,
    wanted: FollowUp<'_>,
    [start, work]: [&ObjectId; 2],
    [baseline, results]: [&[CheckResult]; 2],
    store: &dyn TreeStore,
) -> io::Result<Inspection> {
    let guard = Guard::new(policy, results)?;
    let start_files = store.list(start)?;
    let work_files = store.list(work)?;
    let trees = Trees::new(store, &start_files, &work_files, work);
    let diff = Diff::new(&trees, &guard);

    let mut inspection = earlier.clone();
    let specs = match wanted {
        FollowUp::Mutants => {
            inspection.has_mutants = true;
            mutants_of_changed_code(&diff, &earlier.functions, baseline)
        }
        FollowUp::Together(faults) => vec![together(&diff, &faults)],
        FollowUp::Widened(faults, failure) => widened(&diff, &faults, failure),
    };
    for spec in specs {
        inspection.variants.push(spec.stored(work, store)?);
    }
    trees.finish(inspection)
}

/// The starting tree, for a failure that must repeat. If its tests are known, it is first tried with those alone.
fn starts(diff: &Diff<'_>, baseline: &[CheckResult]) -> Vec<VariantSpec> {
    if !baseline.iter().any(CheckResult::has_failed) || diff.changes().is_empty() {
        return Vec::new();
    }
    let whole = || VariantSpec::new(VariantKind::Start, Vec::new(), Vec::new());
    let narrowed = whole().narrowed_to_failures(diff, baseline);
    if narrowed.reach.is_partial() { vec![narrowed, whole()] } else { vec![whole()] }
}

/// Counts the distinct lines of source that the start does not have in the same file.
fn new_code_lines(diff: &Diff<'_>) -> u64 {
    let sources: Vec<_> = diff.changes().iter().filter(|it| is_code(it.path) && !diff.guard.is_test(it.path)).collect();
    diff.trees.prefetch(sources.iter().flat_map(|change| [change.before, change.after]).flatten());
    let mut count = 0;
    for change in sources {
        let [before, after] = [change.before, change.after].map(|file| diff.trees.text(file));
        let [before, after] = [&before, &after].map(|text| HashSet::<_>::from_iter(text.lines().map(str::trim)));
        count += after.difference(&before).count() as u64;
    }
    count
}

/// Whether a violation fails the gate. Otherwise it is a concern, or calls for an experiment.
pub(crate) fn is_fatal(violation: &Violation, has_worker: bool) -> bool {
    !violation.is_waivable || (has_worker && !violation.decides_check)
}

/// The violations, at most one for each file. Those that cannot be waived come first.
fn violations(diff: &Diff<'_>, rules: &[&dyn Rule]) -> Vec<Violation> {
    let mut violations: Vec<_> = BUILT_IN.iter().chain(rules).flat_map(|rule| rule.check(diff)).collect();
    violations.retain(|violation| !(violation.is_waivable && diff.guard.allows(&violation.path)));
    violations.sort_by_key(|violation| (violation.is_waivable, violation.decides_check));
    let mut seen = HashSet::new();
    violations.retain(|violation| seen.insert(violation.path.clone()));
    if violations.len() > MAX_LISTED {
        let unlisted = violations.split_off(MAX_LISTED);
        let message = format!("the rules refuse {} more of its files", unlisted.len());
        violations.push(Violation::new("more", &unlisted[0].path, message).waivable());
    }
    for violation in &mut violations {
        violation.message = Some(headline(&violation.to_string(), 600));
        let change = diff.changes().iter().find(|change| violation.decides_check && change.path == violation.path);
        violation.lines = change.map(|change| diff.changed_lines(change));
    }
    violations
}
