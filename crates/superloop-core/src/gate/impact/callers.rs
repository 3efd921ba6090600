//! Finds the public definitions that a change breaks, and who uses them. Uses are found by name, without types.

use std::collections::HashSet;

use superloop_protocol::{Caller, ChangedDefinition, VariantKind};

use crate::gate::comparison::upwards;
use crate::gate::file_kind::is_declaration_file;
use crate::gate::guard::Guard;
use crate::gate::languages::{Imports, Language};
use crate::gate::manifests::document;
use crate::gate::paths::{dir_of, name_of, stem_of};
use crate::gate::syntax::{Definition, Form, Mention, Syntax, words};
use crate::gate::trees::{Change, Edit, Trees};
use crate::gate::variants::VariantSpec;

/// The search stops after this many callers.
const MAX_CALLERS: usize = 50;
/// Names of files and folders that say nothing of what is in them.
const COMMONPLACE: [&str; 7] = ["src", "lib", "main", "mod", "index", "__init__", "java"];

pub(super) struct Broken<'a> {
    path: &'a str,
    /// The name by which examples, benchmarks and other packages import its package.
    package: Option<String>,
    definition: Definition,
    is_removed: bool,
}

/// A changed source's definitions, before and after.
struct Versions<'a> {
    path: &'a str,
    before: Vec<Definition>,
    after: Vec<Definition>,
}

impl<'a> Versions<'a> {
    /// Only the definitions that differ. `None` unless both versions can be parsed.
    fn of(change: &Change<'a>, trees: &Trees<'_>) -> Option<Self> {
        let definitions = |entry| {
            let text = trees.text(entry);
            Syntax::of(change.path, &text).map(|syntax| (syntax.definitions(), syntax.has_errors()))
        };
        let ((old, was_faulty), (new, is_faulty)) = (definitions(change.before)?, definitions(change.after)?);
        let before: Vec<_> = old.iter().filter(|old| !new.iter().any(|new| new.stands_in_for(old))).cloned().collect();
        let after = new.into_iter().filter(|new| !old.contains(new)).collect();
        // After a parse error, a definition may only seem to be gone.
        let is_doubtful = !before.is_empty() && (was_faulty || is_faulty) && change.after.is_some();
        (!is_doubtful).then_some(Self { path: change.path, before, after })
    }
}

/// The definitions that these changes break, and the files that could not be analysed.
pub(super) fn broken_by<'a>(changes: &[&Change<'a>], trees: &Trees<'_>) -> (Vec<Broken<'a>>, Vec<String>) {
    let (mut files, mut unread, mut broken) = (Vec::new(), Vec::new(), Vec::<Broken<'a>>::new());
    for change in changes {
        match Versions::of(change, trees) {
            Some(versions) => files.push(versions),
            None => unread.push(change.path.to_owned()),
        }
    }
    for Versions { path, before, after } in &files {
        for old in before {
            let is_removed = !after.iter().any(|new| new.is_named_as(old));
            let has_moved = !is_removed && files.iter().flat_map(|file| &file.after).any(|new| new.stands_in_for(old));
            if !has_moved && !broken.iter().any(|known| known.path == *path && known.definition.is_named_as(old)) {
                broken.push(Broken { path, package: package_of(path, trees), definition: old.clone(), is_removed });
            }
        }
    }
    (broken, unread)
}

fn package_of(path: &str, trees: &Trees<'_>) -> Option<String> {
    let name_in = |dir: &str, file: &str| {
        let text = trees.starting_file(dir, file)?;
        let declared = text.lines().find_map(|line| line.strip_prefix("module ")).map(str::to_owned);
        let name = declared.or_else(|| {
            let manifest = document(file, &text)?;
            let name = ["/lib/name", "/package/name", "/name"].iter().find_map(|key| manifest.pointer(key))?;
            Some(name.as_str()?.to_owned())
        })?;
        Some(name_of(name.trim()).to_owned())
    };
    upwards(dir_of(path))
        .find_map(|dir| ["Cargo.toml", "package.json", "go.mod"].iter().find_map(|file| name_in(dir, file)))
}

impl Broken<'_> {
    pub(super) fn described(&self) -> ChangedDefinition {
        let Definition { owner, name, .. } = &self.definition;
        let name = owner.as_ref().map_or(name.clone(), |owner| format!("{owner}.{name}"));
        ChangedDefinition { path: self.path.to_owned(), name, is_removed: self.is_removed }
    }

    /// Whether an import may lead to this definition: it names a module on its path, or is relative and may go through
    /// a re-export.
    fn may_come_from(&self, import: &str) -> bool {
        let is_relative = ["crate::", "super::", "from .", "'.", "\"."].iter().any(|start| import.contains(start));
        is_relative || words(&import.replace('-', "_")).any(|word| self.is_in_module(word))
    }

    fn is_in_module(&self, word: &str) -> bool {
        let mut modules = dir_of(self.path).split('/').chain([stem_of(self.path).0]).chain(self.package.as_deref());
        !word.is_empty() && !COMMONPLACE.contains(&word) && modules.any(|module| module.replace('-', "_") == word)
    }

    /// Whether a file shows any sign of using this definition.
    fn is_known_to(&self, file: &Syntax<'_>, imports: &[&str]) -> bool {
        let Definition { owner, name, .. } = &self.definition;
        let shares_package =
            file.language.imports == Imports::AcrossDirectories && dir_of(file.path) == dir_of(self.path);
        let is_telling = name.contains('_') || name.chars().skip(1).any(char::is_uppercase);
        let is_imported = match owner {
            Some(owner) => {
                !file.mentions(owner).is_empty()
                    || imports.iter().flat_map(|it| words(it)).any(|it| it == stem_of(self.path).0)
            }
            None => {
                file.language.imports == Imports::Optional || imports.iter().any(|import| self.may_come_from(import))
            }
        };
        file.path == self.path || shares_package || is_telling || is_imported
    }

    /// The mentions in a file that may mean this definition.
    fn uses<'t>(&self, file: &Syntax<'t>, imports: &[&str]) -> Vec<Mention<'t>> {
        let (Definition { owner, name, .. }, is_home) = (&self.definition, file.path == self.path);
        let mut mentions = if self.is_known_to(file, imports) { file.mentions(name) } else { Vec::new() };
        let import = mentions.iter().find_map(|it| match it.form {
            Form::Import { statement, alias } => Some((self.may_come_from(statement), alias)),
            _ => None,
        });
        mentions.extend(import.iter().filter(|(_, alias)| alias != name).flat_map(|(_, alias)| file.mentions(alias)));
        let bound: HashSet<_> = mentions.iter().filter(|it| it.form == Form::Binding).map(|it| it.within).collect();
        // The file defines or imports something else with the same name.
        let has_other = (self.is_removed || !is_home) && import.map_or(bound.contains(&None), |(is_ours, _)| !is_ours);
        let is_module = |word| {
            self.is_in_module(word) || imports.iter().any(|it| self.may_come_from(it) && words(it).any(|it| it == word))
        };
        let is_use = |it: &Mention<'t>| match (it.form, owner) {
            (Form::Path("Self") | Form::Member("self" | "this"), Some(_)) => !has_other,
            (Form::Path(of), Some(owner)) => of == owner,
            (Form::Member(_), Some(_)) => true,
            (Form::Path(of), None) => ["crate", "super"].contains(&of) || is_module(of),
            (Form::Member(of), None) => !of.is_empty() && is_module(of),
            (Form::Bare, None) => !has_other && (it.within.is_none() || !bound.contains(&it.within)),
            _ => false,
        };
        // Without a compiler, no test could notice a broken type.
        mentions.retain(|it| file.language.is_compiled || !it.is_in_type);
        // An unused import breaks only if the definition was removed.
        let only_imports = self.is_removed && owner.is_none() && !has_other && !mentions.iter().any(is_use);
        mentions.retain(|it| if only_imports { matches!(it.form, Form::Import { .. }) } else { is_use(it) });
        mentions
    }
}

/// The callers, each with an edit that breaks it. Unchanged callers come first, and tests last.
pub(super) fn callers_of(broken: &[Broken<'_>], guard: &Guard<'_>, trees: &Trees<'_>) -> Vec<(Caller, VariantSpec)> {
    let names: Vec<_> = broken.iter().map(|it| it.definition.name.as_str()).collect();
    let mut paths = if names.is_empty() { Vec::new() } else { trees.search(&names) };
    let is_changed = |path: &String| trees.start.get(path) != trees.work.get(path);
    // The gate's rules already cover tests that the work has rewritten.
    paths.retain(|path| !(guard.hide.matches(path) || (guard.is_test(path) && is_changed(path))));
    paths.retain(|path| !is_declaration_file(path));
    paths.sort_by_key(|path| (guard.is_test(path), is_changed(path)));
    let callers = |path: &String| {
        let is_same_language = |it: &&Broken<'_>| Language::of(path).is_some_and(|language| language.has_file(it.path));
        let usable: Vec<_> = broken.iter().filter(is_same_language).collect();
        if usable.is_empty() {
            return Vec::new();
        }
        let text = trees.text(trees.work.get(path));
        let Some(file) = Syntax::of(path, &text) else { return Vec::new() };
        let (imports, mut callers) = (file.imports(), Vec::new());
        // A compiler reads all of a file, and a test runner runs all of one.
        let is_one_caller = file.language.is_compiled || guard.is_test(path);
        for broken in usable {
            let mut uses = broken.uses(&file, &imports);
            uses.sort_by_key(|it| it.end);
            for group in uses.chunk_by(|_, _| is_one_caller).take(MAX_CALLERS) {
                let (place, mut text) = (format!("{path}:{}", group[0].line), text.to_string());
                group.iter().rev().for_each(|mention| text.insert_str(mention.end, "Gone"));
                let spec = VariantSpec::new(
                    VariantKind::BrokenCaller,
                    vec![place.clone()],
                    vec![(path.clone(), Edit::Write(text))],
                );
                let within = group[0].within.filter(|_| !guard.is_test(path)).map(str::to_owned);
                callers.push((Caller { place, within, uses: broken.described().name }, spec));
            }
        }
        callers
    };
    paths.iter().flat_map(callers).take(MAX_CALLERS).collect()
}
