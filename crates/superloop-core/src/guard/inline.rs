//! Parts a Rust source from the tests inside it, so that either can meet another version of the other.

use super::paths::{dir_of, name_of, stem_of};
use super::{Change, Edit, TreeEntry, Trees};

#[derive(Default)]
struct Source {
    /// Its top-level items, other than tests.
    code: Vec<String>,
    tests: String,
}

impl Source {
    /// As rustfmt has it, an item ends on a line that is not indented.
    fn of(change: &Change<'_>, version: Option<&TreeEntry>, trees: &Trees<'_>) -> Self {
        let (mut source, mut item, mut is_test) = (Self::default(), String::new(), false);
        let text = trees.text(version.filter(|_| stem_of(change.path).1 == "rs"));
        let mut lines = text.lines().peekable();
        while let Some(line) = lines.next() {
            item.extend([line, "\n"]);
            is_test |= line.starts_with("#[test]") || line.starts_with("#[cfg(test)]");
            if lines.peek().is_none() || (!line.starts_with([' ', '\t', '/']) && line.trim_end().ends_with(['}', ';']))
            {
                match std::mem::take(&mut is_test) {
                    true => source.tests += &std::mem::take(&mut item),
                    false => source.code.push(std::mem::take(&mut item)),
                }
            }
        }
        source
    }

    fn both(change: &Change<'_>, trees: &Trees<'_>) -> [Self; 2] {
        [change.before, change.after].map(|version| Self::of(change, version, trees))
    }

    fn has_other_tests_than(&self, other: &Self) -> bool {
        !self.tests.is_empty() && self.tests.trim() != other.tests.trim()
    }

    /// Each `mod NAME;` that `before` lacks, with its name.
    fn new_declarations<'a>(&'a self, before: &'a Self) -> impl Iterator<Item = (&'a str, &'a str)> {
        let declared = |item: &'a String| {
            Some((item.lines().last()?.trim_end().strip_suffix(';')?.rsplit_once("mod ")?.1, item.as_str()))
        };
        self.code
            .iter()
            .filter_map(declared)
            .filter(move |(name, _)| before.code.iter().filter_map(declared).all(|(old, _)| old != *name))
    }
}

pub(super) fn with_old_tests(change: &Change<'_>, trees: &Trees<'_>) -> Option<Edit> {
    let [before, after] = Source::both(change, trees);
    (change.after.is_some() && before.has_other_tests_than(&after))
        .then(|| Edit::Write(after.code.concat() + &before.tests))
}

/// The names of the modules that the work has added, if any of them has tests.
pub(super) fn new_modules(changes: &[&Change<'_>], trees: &Trees<'_>) -> Vec<String> {
    let sources: Vec<_> = changes.iter().map(|change| Source::both(change, trees)).collect();
    let names =
        sources.iter().flat_map(|[before, after]| after.new_declarations(before)).map(|(name, _)| name.to_owned());
    let names: Vec<_> = names.collect();
    let is_tested =
        changes.iter().zip(&sources).any(|(change, [_, after])| is_one_of(&names, change) && !after.tests.is_empty());
    if is_tested { names } else { Vec::new() }
}

/// Of the `new_modules` only the tests stay.
pub(super) fn with_old_code(change: &Change<'_>, new_modules: &[String], trees: &Trees<'_>) -> Option<Edit> {
    let [before, after] = Source::both(change, trees);
    let declarations: String =
        after.new_declarations(&before).filter(|_| !new_modules.is_empty()).map(|(_, item)| item).collect();
    let has_gained = change.before.is_some() && (after.has_other_tests_than(&before) || !declarations.is_empty());
    (has_gained || is_one_of(new_modules, change))
        .then(|| Edit::Write(before.code.concat() + &declarations + &after.tests))
}

fn is_one_of(new_modules: &[String], change: &Change<'_>) -> bool {
    let (stem, extension) = stem_of(change.path);
    let module = if stem == "mod" { name_of(dir_of(change.path)) } else { stem };
    change.before.is_none() && extension == "rs" && new_modules.iter().any(|name| name == module)
}
