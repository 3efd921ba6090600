//! Finds the public definitions that a change breaks, and who uses them. Uses are found by name, without types.

use std::collections::{BTreeMap, HashSet};

use superloop_protocol::{BlendKind, Caller, ChangedDefinition};

use super::paths::{dir_of, stem_of};
use super::syntax::{Definition, Form, Language, Mention, Syntax, words};
use super::{Change, Edit, Guard, Mix, Trees};

/// The search ends once it has found so many.
const MOST_CALLERS: usize = 50;
/// Names of files and folders that say nothing of what is in them.
const COMMONPLACE: [&str; 7] = ["src", "lib", "main", "mod", "index", "__init__", "java"];

pub(super) struct Broken<'a> {
    path: &'a str,
    definition: Definition,
    is_removed: bool,
}

/// `None` unless both versions can be parsed.
pub(super) fn broken_by<'a>(change: &Change<'a>, trees: &Trees<'_>) -> Option<Vec<Broken<'a>>> {
    let definitions = |entry| {
        let text = trees.text(entry);
        Syntax::of(change.path, &text).map(|syntax| (syntax.definitions(), syntax.has_errors()))
    };
    let ((mut before, was_faulty), (after, is_faulty)) = (definitions(change.before)?, definitions(change.after)?);
    before.retain(|old| !after.iter().any(|new| new.stands_in_for(old)));
    // Past syntax that the parser does not know, a definition may only seem to be gone.
    if !before.is_empty() && (was_faulty || is_faulty) && change.after.is_some() {
        return None;
    }
    let broken = |definition| Broken {
        path: change.path,
        is_removed: !after.iter().any(|new| new.is_named_as(&definition)),
        definition,
    };
    Some(before.into_iter().map(broken).collect())
}

impl Broken<'_> {
    pub(super) fn described(&self) -> ChangedDefinition {
        let Definition { owner, name, .. } = &self.definition;
        let name = owner.as_ref().map_or(name.clone(), |owner| format!("{owner}.{name}"));
        ChangedDefinition { path: self.path.to_owned(), name, is_removed: self.is_removed }
    }

    /// The mentions in a file that may mean this definition.
    fn uses<'t>(&self, path: &str, text: &str, syntax: &Syntax<'t>) -> Vec<Mention<'t>> {
        let Definition { owner, name, .. } = &self.definition;
        let mut mentions = syntax.mentions(name);
        let alias = mentions.iter().find_map(|it| if let Form::Import(alias) = it.form { Some(alias) } else { None });
        mentions.extend(alias.filter(|alias| alias != name).map(|alias| syntax.mentions(alias)).unwrap_or_default());
        let bound: HashSet<_> = mentions.iter().filter(|it| it.form == Form::Binding).map(|it| it.within).collect();

        let modules = dir_of(self.path).split('/').chain([stem_of(self.path).0]);
        let modules: Vec<_> =
            modules.filter(|it| !it.is_empty() && !COMMONPLACE.contains(it)).map(|it| it.replace('-', "_")).collect();
        let names = |word: &String| words(text).any(|it| it == word);
        let is_telling = name.contains('_') || name.chars().skip(1).any(char::is_uppercase);
        // Such an import may lead through a re-export, and name no module on the way.
        let is_relative = ["crate::", "super::", "from .", "'.", "\"."].iter().any(|start| text.contains(start))
            && (alias.is_some() || syntax.language == Language::Rust);
        let is_near = match owner {
            Some(owner) => names(owner) || modules.last().is_some_and(names),
            None => modules.iter().any(names) || is_relative,
        };
        let shares_package =
            matches!(syntax.language, Language::Go | Language::Java) && dir_of(path) == dir_of(self.path);
        if !is_near && !shares_package && (!is_telling || bound.contains(&None)) {
            return Vec::new();
        }

        let is_module = |word: &str| {
            modules.iter().any(|module| module == word)
                || (!word.is_empty() && syntax.mentions(word).iter().any(|it| matches!(it.form, Form::Import(_))))
        };
        let is_use = |it: &Mention<'_>| match (it.form, owner) {
            (Form::Path(of), Some(owner)) => of == owner || (of == "Self" && !bound.contains(&None)),
            (Form::Path(_), None) => true,
            (Form::Member(of), Some(_)) => !(["self", "this"].contains(&of) && bound.contains(&None)),
            (Form::Member(of), None) => is_module(of),
            (Form::Bare, None) => !bound.contains(&it.within) && (alias.is_some() || !bound.contains(&None)),
            _ => false,
        };
        // An import alone is hurt only if there is nothing left to import.
        let only_imports = self.is_removed && owner.is_none() && !mentions.iter().any(is_use);
        mentions.retain(|it| if only_imports { matches!(it.form, Form::Import(_)) } else { is_use(it) });
        mentions
    }
}

/// Each with the way to break it. Those that the work has left alone come first, and tests last.
pub(super) fn callers_of(broken: &[Broken<'_>], guard: &Guard, trees: &Trees<'_>) -> Vec<(Caller, Mix)> {
    let names: Vec<_> = broken.iter().map(|it| it.definition.name.as_str()).collect();
    let mut paths = if names.is_empty() { Vec::new() } else { (trees.search)(&names) };
    let is_changed = |path: &String| trees.start.get(path) != trees.work.get(path);
    // A test that the work has rewritten is the guard's business.
    paths.retain(|path| !guard.hide.matches(path) && !(guard.is_test(path) && is_changed(path)));
    paths.sort_by_key(|path| (guard.is_test(path), is_changed(path)));
    let callers = |path: &String| {
        let is_usable = |it: &&Broken<'_>| it.path != path && Language::of(it.path) == Language::of(path);
        let usable: Vec<_> = broken.iter().filter(is_usable).collect();
        let text = if usable.is_empty() { String::new() } else { trees.text(trees.work.get(path)) };
        let Some(syntax) = Syntax::of(path, &text) else { return Vec::new() };
        let mut groups = BTreeMap::<_, BTreeMap<_, _>>::new();
        for broken in usable {
            for mention in broken.uses(path, &text, &syntax) {
                let within = mention.within.filter(|_| !guard.is_test(path));
                groups.entry((within, broken.described().name)).or_default().insert(mention.bytes.end, mention.line);
            }
        }
        let caller = |((within, uses), lines): ((Option<&str>, _), BTreeMap<usize, usize>)| {
            let (place, mut text) = (format!("{path}:{}", lines.values().next()?), text.clone());
            lines.keys().rev().for_each(|&end| text.insert_str(end, "Gone"));
            let mix = Mix::new(BlendKind::BrokenCaller, vec![place.clone()], vec![(path.clone(), Edit::Write(text))]);
            Some((Caller { place, within: within.map(str::to_owned), uses }, mix))
        };
        groups.into_iter().filter_map(caller).take(MOST_CALLERS).collect()
    };
    paths.iter().flat_map(callers).take(MOST_CALLERS).collect()
}
