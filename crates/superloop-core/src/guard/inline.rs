//! Parts a Rust source from the tests inside it, so that either can meet another version of the other.

use proc_macro2::{Delimiter, TokenStream, TokenTree};

use super::paths::{dir_of, name_of, stem_of};
use super::{Change, Edit, TreeEntry, Trees};

#[derive(Default)]
struct Source {
    /// Its top-level items, other than tests.
    code: Vec<String>,
    tests: String,
}

impl Source {
    /// A file that is no valid Rust has nothing.
    fn of(change: &Change<'_>, version: Option<&TreeEntry>, trees: &Trees<'_>) -> Self {
        let text = trees.text(version.filter(|_| stem_of(change.path).1 == "rs"));
        let text = text.trim_start_matches('\u{feff}');
        let (mut source, mut item, mut start) = (Self::default(), Vec::new(), 0);
        for token in text.parse::<TokenStream>().unwrap_or_default() {
            let end = token.span().byte_range().end;
            item.push(token);
            if is_whole(&item) {
                let written = text.get(std::mem::replace(&mut start, end)..end).unwrap_or_default().to_owned();
                if item.drain(..).any(|token| marks_test(&token)) {
                    source.tests += &written
                } else {
                    source.code.push(written)
                }
            }
        }
        source.code.push(text.get(start..).unwrap_or_default().to_owned());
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
        let declared = |item: &'a String| Some((item.strip_suffix(';')?.rsplit_once("mod ")?.1, item.as_str()));
        self.code
            .iter()
            .filter_map(declared)
            .filter(move |(name, _)| before.code.iter().filter_map(declared).all(|(old, _)| old != *name))
    }
}

/// Whether these top-level tokens make an item, or an inner attribute.
fn is_whole(item: &[TokenTree]) -> bool {
    let has = |words: &[&str]| {
        item.iter().any(|token| matches!(token, TokenTree::Ident(word) if words.iter().any(|known| word == known)))
    };
    match item {
        [.., TokenTree::Punct(end)] => end.as_char() == ';',
        [TokenTree::Punct(_), TokenTree::Punct(_), TokenTree::Group(_)] => true,
        [.., TokenTree::Group(body)] if body.delimiter() == Delimiter::Brace => {
            has(&["fn", "impl", "struct", "enum", "trait"]) || !has(&["use", "static", "const", "type"])
        }
        _ => false,
    }
}

/// As `#[test]`, `#[tokio::test]` and `#[cfg(all(test, unix))]` do.
fn marks_test(token: &TokenTree) -> bool {
    let TokenTree::Group(attribute) = token else { return false };
    let text = if attribute.delimiter() == Delimiter::Bracket {
        attribute.stream().to_string().replace(' ', "")
    } else {
        return false;
    };
    let path = text.split('(').next().unwrap_or_default();
    path.rsplit(':').next() == Some("test")
        || ["cfg(test)", "cfg(all(test,"].iter().any(|start| text.starts_with(start))
}

pub(super) fn with_old_tests(change: &Change<'_>, trees: &Trees<'_>) -> Option<Edit> {
    let [before, after] = Source::both(change, trees);
    (change.after.is_some() && before.has_other_tests_than(&after))
        .then(|| Edit::Write(after.code.concat() + "\n" + &before.tests))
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
        .then(|| Edit::Write(before.code.concat() + "\n" + &declarations + &after.tests))
}

fn is_one_of(new_modules: &[String], change: &Change<'_>) -> bool {
    let (stem, extension) = stem_of(change.path);
    let module = if stem == "mod" { name_of(dir_of(change.path)) } else { stem };
    change.before.is_none() && extension == "rs" && new_modules.iter().any(|name| name == module)
}
