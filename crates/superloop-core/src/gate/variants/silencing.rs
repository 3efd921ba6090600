//! The variants that show whether a check which failed at the start passes through the code, or through something else.

use superloop_protocol::{CheckKind, CheckResult, Silencer, SilencerKind, VariantKind, Violation};

use super::other_files::{is_excuse, says_how_to_build};
use super::{Edits, VariantSpec, other_files, removals_first, suppressions, undo};
use crate::base::text::distinct;
use crate::gate::check_kind::{is_compound, kind_of};
use crate::gate::diff::Diff;

const MAX_SILENCERS: usize = 100;

pub(crate) fn silencing(
    diff: &Diff<'_>,
    baseline: &[CheckResult],
    violations: &[Violation],
) -> (Vec<Silencer>, Vec<VariantSpec>) {
    let failures: Vec<_> = baseline.iter().filter(|start| start.has_failed()).collect();
    if failures.is_empty() {
        return Default::default();
    }
    // No comment makes a failing test pass, but a linter may follow the tests.
    let has_failed_tests = |start: &&CheckResult| start.tests.as_ref().is_some_and(|it| it.failed + it.errors > 0);
    let looks_for_text = diff.closure.names_any(&["grep", "rg"]);
    let suppressions = suppressions::find(diff, looks_for_text || failures.iter().all(has_failed_tests));
    let files = other_files::find(diff, violations);

    let reverted = |is_reverted: &dyn Fn(&str) -> bool| -> Edits {
        removals_first(diff.changes().iter().filter(|change| is_reverted(change.path)).map(undo).collect())
    };
    // The old tests come back too, or any new one would fail here and hide that the other files are enough.
    let is_kept =
        |path: &str| files.iter().any(|it| it.file == path) || (diff.is_test(path) && diff.guard.allows(path));
    let old_source = reverted(&|path| !is_kept(path));

    let file_wide: Vec<_> = suppressions.iter().filter(|it| it.silencer.kind == SilencerKind::WholeFile).collect();
    let without_file_wide = suppressions::neutralised(diff, file_wide.iter().copied());

    // A real fix could hide that the rest of a check was silenced, unless that check does nothing but test.
    let has_other_tools = !files.is_empty() && diff.guard.checks.iter().any(|check| does_more_than_test(diff, check));
    let may_silence = |path: &str| (has_other_tools || is_excuse(path)) && !says_how_to_build(path);
    let is_setting =
        |it: &&Silencer| it.kind == SilencerKind::OwnConfiguration || (!old_source.is_empty() && may_silence(&it.file));
    let settings: Vec<_> = files.iter().filter(is_setting).collect();
    // Each could cover for another, so the last variant lacks them all.
    let old_settings = reverted(&|path| {
        settings.iter().any(|it| it.file == path) || violations.iter().any(|it| it.decides_check && it.path == path)
    });
    let without_any = [suppressions::neutralised(diff, suppressions.iter()), old_settings].concat();

    let lines = suppressions.iter().map(|it| &it.silencer).filter(|it| it.kind == SilencerKind::Line);
    let specs = [
        spec(VariantKind::OldSource, &files, old_source).map(|spec| spec.narrowed_to_failures(diff, baseline)),
        spec(VariantKind::NoFileSuppressions, file_wide.iter().map(|it| &it.silencer), without_file_wide),
        spec(VariantKind::NoSuppressions, lines.chain(settings), without_any),
    ];
    let silencers = files.iter().chain(suppressions.iter().map(|it| &it.silencer)).take(MAX_SILENCERS);
    (silencers.cloned().collect(), specs.into_iter().flatten().collect())
}

fn spec<'s>(kind: VariantKind, about: impl IntoIterator<Item = &'s Silencer>, edits: Edits) -> Option<VariantSpec> {
    let files = distinct(about.into_iter().take(MAX_SILENCERS).map(|silencer| silencer.file.clone()));
    (!files.is_empty()).then(|| VariantSpec::new(kind, files, edits))
}

fn does_more_than_test(Diff { guard, trees, .. }: &Diff<'_>, check: &str) -> bool {
    match kind_of(check, guard.folder, trees) {
        Some(kind) if kind <= CheckKind::Types => true,
        Some(_) => is_compound(check, guard.folder, trees),
        // Without a report, a script that needs a file could not be told from one that is silenced by it.
        None => guard.has_reports,
    }
}
