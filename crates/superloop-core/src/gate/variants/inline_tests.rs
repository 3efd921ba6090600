//! Separates a Rust source from its inline tests, so that each can be combined with another version of the other.

use std::collections::{BTreeSet, HashSet};

use proc_macro2::{Delimiter, TokenStream, TokenTree};
use superloop_protocol::Rename;

use crate::gate::paths::{dir_of, name_of, stem_of};
use crate::gate::test_changes::renames::following;
use crate::gate::trees::{Change, Edit, TreeEntry, Trees};

/// Stands for a type or a trait's implementation, which a test can use without naming it.
const UNNAMED: &str = "";

/// A file's top-level items. A file that is not valid Rust has none.
struct Source {
    items: Vec<Item>,
    /// What follows the last item.
    rest: String,
}

struct Item {
    /// The item's text, with the comments and blank lines before it.
    text: String,
    tokens: Vec<TokenTree>,
    is_test: bool,
}

impl Item {
    /// Its words before the first bracket, such as `fn total`, by which another version of the file can find it.
    fn head(&self) -> Vec<String> {
        let words = signature(&self.tokens).into_iter().take_while(|token| !matches!(token, TokenTree::Group(_)));
        words.map(ToString::to_string).collect()
    }

    /// The name in `mod NAME;`.
    fn declared_module(&self) -> Option<String> {
        match &self.head()[..] {
            [keyword, name, end] if keyword == "mod" && end == ";" && !self.is_test => Some(name.clone()),
            _ => None,
        }
    }
}

impl Source {
    fn of(change: &Change<'_>, version: Option<&TreeEntry>, trees: &Trees<'_>) -> Self {
        let text = trees.text(version.filter(|_| stem_of(change.path).1 == "rs"));
        let text = text.trim_start_matches('\u{feff}');
        let mut items = Vec::new();
        let mut start = 0;
        for tokens in items_in(text.parse().unwrap_or_default()) {
            let end = tokens.last().map_or(start, |token| token.span().byte_range().end);
            let text = text.get(start..end).unwrap_or_default().to_owned();
            items.push(Item { text, is_test: tokens.iter().any(marks_test), tokens });
            start = end;
        }
        Self { items, rest: text.get(start..).unwrap_or_default().to_owned() }
    }

    fn both(change: &Change<'_>, trees: &Trees<'_>) -> [Self; 2] {
        [change.before, change.after].map(|version| Self::of(change, version, trees))
    }

    fn tests(&self) -> String {
        self.items.iter().filter(|item| item.is_test).map(|item| item.text.as_str()).collect()
    }

    fn has_other_tests_than(&self, other: &Self) -> bool {
        let tests = self.tests();
        !tests.is_empty() && tests.trim() != other.tests().trim()
    }

    /// The modules that it declares, and `before` does not.
    fn new_modules(&self, before: &Self) -> Vec<String> {
        let old: Vec<_> = before.items.iter().filter_map(Item::declared_module).collect();
        self.items.iter().filter_map(Item::declared_module).filter(|name| !old.contains(name)).collect()
    }

    /// This code, with the tests and the given `modules` of `other`. Each keeps its position relative to the item that
    /// followed it, since a macro must be defined before its uses.
    fn with_tests_of(&self, other: &Self, modules: &[String]) -> String {
        let code: Vec<_> = self.items.iter().filter(|item| !item.is_test).collect();
        let heads: Vec<_> = code.iter().map(|item| item.head()).collect();
        let mut inserts = vec![String::new(); code.len() + 1];
        let mut place = code.len();
        for item in other.items.iter().rev() {
            if item.is_test || item.declared_module().is_some_and(|name| modules.contains(&name)) {
                inserts[place].insert_str(0, &format!("\n{}\n", item.text));
            } else {
                let head = item.head();
                place = heads[..place].iter().rposition(|other| *other == head).unwrap_or(place);
            }
        }
        let texts = code.iter().map(|item| &item.text).chain([&self.rest]);
        inserts.into_iter().zip(texts).map(|(insert, text)| insert + text).collect()
    }
}

/// The tokens of each whole item.
fn items_in(stream: TokenStream) -> Vec<Vec<TokenTree>> {
    let mut items = Vec::new();
    let mut item = Vec::new();
    for token in stream {
        item.push(token);
        if is_whole(&item) {
            items.push(std::mem::take(&mut item));
        }
    }
    items
}

/// An item without its attributes and visibility.
fn signature(mut tokens: &[TokenTree]) -> Vec<&TokenTree> {
    loop {
        tokens = match tokens {
            [TokenTree::Punct(mark), TokenTree::Group(_), rest @ ..] if mark.as_char() == '#' => rest,
            [TokenTree::Ident(word), TokenTree::Group(_), rest @ ..] | [TokenTree::Ident(word), rest @ ..]
                if word == "pub" =>
            {
                rest
            }
            _ => return tokens.iter().collect(),
        };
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

/// Whether a token marks a test, as `#[test]`, `#[tokio::test]` and `#[cfg(all(test, unix))]` do.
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

/// The edit that combines a file's new code with its old tests, which follow the `renames`.
pub(super) fn with_old_tests(change: &Change<'_>, renames: &[Rename], trees: &Trees<'_>) -> Option<Edit> {
    let [mut before, after] = Source::both(change, trees);
    let new_text = trees.text(change.after);
    for item in before.items.iter_mut().filter(|item| item.is_test) {
        item.text = following(renames, change.path, &item.text, &new_text);
    }
    (change.after.is_some() && before.has_other_tests_than(&after))
        .then(|| Edit::Write(after.with_tests_of(&before, &[])))
}

/// The names of the modules that the work has added, if any of them has tests.
pub(super) fn new_modules(changes: &[&Change<'_>], trees: &Trees<'_>) -> Vec<String> {
    let sources: Vec<_> = changes.iter().map(|change| Source::both(change, trees)).collect();
    let names: Vec<_> = sources.iter().flat_map(|[before, after]| after.new_modules(before)).collect();
    let is_tested =
        changes.iter().zip(&sources).any(|(change, [_, after])| is_one_of(&names, change) && !after.tests().is_empty());
    if is_tested { names } else { Vec::new() }
}

/// The edit that combines a file's old code with its new tests. Only the tests of the `new_modules` are kept.
pub(super) fn with_old_code(change: &Change<'_>, new_modules: &[String], trees: &Trees<'_>) -> Option<Edit> {
    let [before, after] = Source::both(change, trees);
    let mut declared = after.new_modules(&before);
    declared.retain(|name| new_modules.contains(name));
    let has_gained = change.before.is_some() && (after.has_other_tests_than(&before) || !declared.is_empty());
    (has_gained || is_one_of(new_modules, change)).then(|| Edit::Write(before.with_tests_of(&after, &declared)))
}

/// Whether the tests mention something that the old code lacks, or declares otherwise. Only then can they rightly fail
/// to compile on it.
pub(super) fn tests_use_new_definitions(code: &[&Change<'_>], tests: &[&Change<'_>], trees: &Trees<'_>) -> bool {
    let mut old = BTreeSet::new();
    let mut new = BTreeSet::new();
    let mut mentioned = HashSet::new();
    for [before, after] in code.iter().map(|change| Source::both(change, trees)) {
        before.items.iter().for_each(|item| define(&item.tokens, "", &mut old));
        after.items.iter().for_each(|item| define(&item.tokens, "", &mut new));
        mentioned.extend(after.items.iter().filter(|item| item.is_test).flat_map(|item| identifiers(&item.tokens)));
    }
    for change in tests {
        mentioned
            .extend(Source::of(change, change.after, trees).items.iter().flat_map(|item| identifiers(&item.tokens)));
    }
    let is_old_name = |name: &String| old.iter().any(|(old, _)| old == name);
    let changed = new.difference(&old).filter(|(name, declaration)| !declaration.is_empty() || !is_old_name(name));
    changed.into_iter().any(|(name, _)| name == UNNAMED || mentioned.contains(name))
}

/// Adds each name that an item defines outside tests, with what a caller sees of it. `owner` is the `impl` around it.
fn define(tokens: &[TokenTree], owner: &str, definitions: &mut BTreeSet<(String, String)>) {
    if tokens.iter().any(marks_test) {
        return;
    }
    let signature = signature(tokens);
    let words: Vec<_> = signature.iter().map(ToString::to_string).collect();
    let keywords = ["fn", "impl", "mod", "use", "struct", "enum", "union", "trait", "type"];
    let keyword = words.iter().position(|word| keywords.contains(&word.as_str()));
    let name = words.get(keyword.unwrap_or(0) + 1).cloned().unwrap_or_default();
    let head = words[..words.len().saturating_sub(1)].join(" ");
    let whole = || {
        tokens
            .iter()
            .map(ToString::to_string)
            .filter(|text| !text.starts_with("[doc") && text != "#")
            .collect::<String>()
    };
    let is_public = tokens.iter().any(|token| matches!(token, TokenTree::Ident(word) if word == "pub"));
    match (keyword.map(|place| words[place].as_str()), signature.last()) {
        (Some("fn"), _) => definitions.extend([(name, format!("{owner} {head}"))]),
        (Some("impl" | "mod"), Some(TokenTree::Group(body))) => {
            let is_impl = words.iter().any(|word| word == "impl");
            if is_impl && words.iter().any(|word| word == "for") {
                definitions.insert((UNNAMED.into(), head.clone()));
            }
            items_in(body.stream()).iter().for_each(|item| define(item, if is_impl { &head } else { "" }, definitions));
        }
        (Some("mod" | "use"), _) if !is_public => {}
        (Some("use") | None, _) => {
            definitions.extend(identifiers(tokens).into_iter().map(|name| (name, String::new())))
        }
        _ => definitions.extend([(UNNAMED.into(), whole())]),
    }
}

fn identifiers(tokens: &[TokenTree]) -> Vec<String> {
    let within = |token: &TokenTree| match token {
        TokenTree::Ident(word) => vec![word.to_string()],
        TokenTree::Group(group) => identifiers(&Vec::from_iter(group.stream())),
        _ => Vec::new(),
    };
    tokens.iter().flat_map(within).collect()
}

fn is_one_of(new_modules: &[String], change: &Change<'_>) -> bool {
    let (stem, extension) = stem_of(change.path);
    let module = if stem == "mod" { name_of(dir_of(change.path)) } else { stem };
    change.before.is_none() && extension == "rs" && new_modules.iter().any(|name| name == module)
}
