//! The change as a rule sees it.

use std::collections::HashSet;
use std::rc::Rc;

use superloop_protocol::{ChangedLines, Digest, Violation};

use super::closure::CommandClosure;
use super::guard::Guard;
use super::paths::resolve;
use super::secret::without_tokens;
use super::trees::{Change, Trees, changes};
use crate::base::text::headline;

/// The most lines of a file that a concern quotes of each version.
const MAX_QUOTED: usize = 20;

/// Everything that differs between the starting tree and the work.
pub struct Diff<'a> {
    changes: Vec<Change<'a>>,
    pub(crate) trees: &'a Trees<'a>,
    pub(crate) guard: &'a Guard<'a>,
    /// What the checks may run.
    pub(crate) closure: CommandClosure,
    /// Each symbolic link of the starting tree, with the path that it leads to.
    pub(crate) links: Vec<(&'a str, String)>,
}

impl<'a> Diff<'a> {
    pub(crate) fn new(trees: &'a Trees<'a>, guard: &'a Guard<'a>) -> Self {
        let changes = changes(trees.start, trees.work);
        let links: Vec<_> = trees.start.iter().filter(|(_, file)| file.is_link()).collect();
        let versions = changes.iter().flat_map(|change| [change.before, change.after]).flatten();
        trees.prefetch(versions.chain(links.iter().map(|(_, file)| *file)));
        let links =
            links.into_iter().filter_map(|(link, file)| Some((link.as_str(), resolve(link, &trees.read(file)?)?)));

        let mut closure = CommandClosure::of(&guard.scripts, guard.folder, trees);
        // A provider is never part of the work, so every file that its command names decides a check.
        let providers = guard.policy.safeguards.providers.values().filter_map(|provider| provider.command.clone());
        let named = CommandClosure::of(&Vec::from_iter(providers), guard.folder, trees).paths;
        closure.scripts.extend(named.into_iter().filter(|path| trees.start.contains_key(path)));
        Self { changes, trees, guard, closure, links: links.collect() }
    }

    /// Each file that was added, modified or removed.
    pub fn changes(&self) -> &[Change<'a>] {
        &self.changes
    }

    /// A file's text at the start. It is empty if the file is new, a submodule or too large to read.
    pub fn before(&self, change: &Change<'_>) -> Rc<str> {
        self.trees.text(change.before)
    }

    /// A file's text in the work. It is empty if the file was removed, is a submodule or is too large to read.
    pub fn after(&self, change: &Change<'_>) -> Rc<str> {
        self.trees.text(change.after)
    }

    /// The first of the lines that only one version of a file has.
    pub(crate) fn changed_lines(&self, change: &Change<'_>) -> ChangedLines {
        let only_in = |text: &str, other: &str| {
            let known: HashSet<_> = other.lines().map(str::trim).collect();
            let lines = text.lines().filter(|line| !line.trim().is_empty() && !known.contains(line.trim()));
            without_tokens(&lines.take(MAX_QUOTED).map(|line| headline(line, 240)).collect::<Vec<_>>().join("\n"))
        };
        let (before, after) = (self.before(change), self.after(change));
        ChangedLines {
            before: only_in(&before, &after),
            after: only_in(&after, &before),
            sha256: Digest::of_bytes(after.as_bytes()),
        }
    }

    /// A change to what decides a check, whose two versions the gate compares by running the checks with each.
    pub(crate) fn deciding(&self, rule: &str, path: &str, message: String) -> Violation {
        let mut violation = Violation::new(rule, path, message).waivable();
        // A recipe acts on a live target, so it runs only once.
        violation.decides_check = self.guard.policy.safeguards.recipes.is_empty();
        violation
    }

    /// Whether a file is a test. A link from a test directory to the code does not make it one, but a link with a test's
    /// name does.
    pub(crate) fn is_test(&self, path: &str) -> bool {
        self.guard.is_test(path) || self.links.iter().any(|(link, target)| target == path && self.guard.is_case(link))
    }

    /// A file's path, and every path that leads to it through a symbolic link.
    pub fn names(&self, change: &Change<'_>) -> Vec<String> {
        let mut names = vec![change.path.to_owned()];
        for (link, target) in &self.links {
            if let Some(rest) = change.path.strip_prefix(target).filter(|rest| rest.is_empty() || rest.starts_with('/'))
            {
                names.push(format!("{link}{rest}"));
            }
        }
        names
    }
}
