//! Makes the variants that results have called for.

use std::collections::BTreeMap;

use superloop_protocol::{CheckResult, Reach, TreeVariant};

use super::narrowing::{files_of_failures, unrelated_tests};
use super::{Edits, VariantSpec};
use crate::base::merge::merge_lines;
use crate::gate::diff::Diff;
use crate::gate::trees::{Edit, TreeEntry, changes};

/// The file that a variant has a fault in.
fn faulty_file(diff: &Diff<'_>, fault: &TreeVariant) -> Option<(String, TreeEntry)> {
    let files = diff.trees.list(&fault.tree);
    changes(diff.trees.work, &files)
        .into_iter()
        .find_map(|change| Some((change.path.to_owned(), change.after?.clone())))
}

/// One variant with as many of the faults as do not touch the same line, and with every test.
pub(crate) fn together(diff: &Diff<'_>, faults: &[&TreeVariant]) -> VariantSpec {
    let mut texts = BTreeMap::<String, String>::new();
    let mut spec = VariantSpec::new(faults[0].kind, Vec::new(), Vec::new());
    spec.reach = Reach::Together;
    for fault in faults {
        let Some((path, file)) = faulty_file(diff, fault) else { continue };
        let sound = diff.trees.text(diff.trees.work.get(&path));
        let so_far = texts.get(&path).map_or(&*sound, String::as_str);
        if let Some(merged) = merge_lines(sound.as_bytes(), so_far.as_bytes(), diff.trees.text(Some(&file)).as_bytes())
        {
            texts.insert(path, String::from_utf8_lossy(&merged).into_owned());
            spec.members.push(fault.tree.clone());
        }
    }
    // A variant without members would pass for a fault of its own.
    if spec.members.is_empty() {
        spec.members.push(diff.trees.work_id.clone());
    }
    spec.edits = texts.into_iter().map(|(path, text)| (path, Edit::Write(text))).collect();
    spec
}

/// Each fault alone, with the tests that failed when all were there.
pub(crate) fn widened(diff: &Diff<'_>, faults: &[&TreeVariant], failure: &CheckResult) -> Vec<VariantSpec> {
    let files = files_of_failures(diff, failure).unwrap_or_default();
    let kept: Vec<_> = files.iter().map(String::as_str).collect();
    let narrowing = if kept.is_empty() { Vec::new() } else { unrelated_tests(diff, &kept) };
    let spec = |fault: &&TreeVariant| {
        let restored = faulty_file(diff, fault).map(|(path, file)| (path, Edit::Restore(file)));
        let edits: Edits = narrowing.iter().cloned().chain(restored).collect();
        let spec = VariantSpec::new(fault.kind, fault.files.clone(), edits);
        VariantSpec {
            mutation: fault.mutation.clone(),
            reach: Reach::Widened,
            members: vec![fault.tree.clone()],
            ..spec
        }
    };
    faults.iter().map(spec).collect()
}
