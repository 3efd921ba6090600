//! Compares a snapshot with the starting tree, and refuses changes to what decides a check.
//!
//! It looks only at trees, so nothing that a worker does with git can hide a change from it.

use superloop_protocol::{GuardRule, Impact, Progress, Role, Safeguards, Subject, Violation};

use super::check_kind::kind_of;
use super::closure::CommandClosure;
use super::counter_evidence::has_failed;
use super::paths;
use super::paths::{is_lock_or_cache, is_test, resolve};
use super::rules::{configuration, content};
use super::script::tries_code;
use super::trees::{Change, TreeEntry, Trees};
use super::variants::{VariantBuilder, VariantSpec};
use crate::base::globs::Globs;
use crate::base::text::headline;
use crate::contract::document::Contract;
use crate::contract::permissions::Rights;

/// The name of a project's settings file.
pub const SETTINGS_FILE: &str = "superloop.yaml";
pub(crate) const RESERVED: [&str; 2] = [SETTINGS_FILE, ".superloop"];
pub(crate) const MAX_VIOLATIONS: usize = 50;

/// An [`Inspection`], but for the trees that only the runner can make.
#[non_exhaustive]
pub struct Findings {
    pub violations: Vec<Violation>,
    pub specs: Vec<VariantSpec>,
    pub allowed: Vec<String>,
    pub impact: Option<Impact>,
}

#[derive(Clone, Debug)]
pub struct Guard {
    pub(crate) protect: Globs,
    pub(crate) allow: Globs,
    pub(crate) hide: Globs,
    pub(crate) wide: Globs,
    pub(crate) critical: Globs,
    /// The open and the hidden checks.
    pub(crate) checks: Vec<String>,
    pub(crate) folder: String,
    pub(crate) scripts: Vec<String>,
    /// Their commands. Whatever those name decides a check, as no part of the work.
    pub(crate) providers: Vec<String>,
    pub(crate) may_edit: bool,
    /// The files that its flow lets the work change.
    pub(crate) most_files: Option<usize>,
    pub(crate) had_tests: bool,
    pub(crate) has_failed_at_start: bool,
}

impl Guard {
    pub fn new(contract: &Contract, progress: &Progress) -> Self {
        let (Safeguards { protect, allow_edit, hide, verify_hidden, impact, .. }, folder) =
            (contract.safeguards(), &progress.origin.folder);
        // Contracts and grants are refused if a glob is invalid.
        let globs = |patterns: &[String]| Globs::new(patterns, folder).unwrap_or_default();
        let caseless = |patterns: &[String]| Globs::ignoring_case(patterns, folder).unwrap_or_default();
        let mut all_counts = progress.baseline.iter().flatten().filter_map(|check| check.tests.as_ref());
        let steps =
            contract.safeguards().recipes.values().flat_map(|recipe| &recipe.steps).flat_map(|step| &step.command);
        let providers = contract.safeguards().providers.values().filter_map(|provider| provider.command.as_ref());
        Self {
            protect: caseless(protect),
            allow: globs(&[&allow_edit[..], &progress.allow_edit].concat()),
            hide: globs(hide),
            wide: caseless(&impact.wide),
            critical: caseless(&impact.critical),
            checks: contract.checks().into_iter().chain(verify_hidden).cloned().collect(),
            folder: folder.clone(),
            scripts: contract.checks().into_iter().chain(verify_hidden).chain(steps).cloned().collect(),
            providers: providers.cloned().collect(),
            may_edit: Rights::of(Role::Worker, contract).may_edit,
            most_files: contract.flow().and_then(|(_, flow)| crate::contract::flow::most_files(flow)),
            had_tests: all_counts.any(|test_counts| test_counts.passed + test_counts.failed + test_counts.errors > 0),
            has_failed_at_start: progress.baseline.iter().flatten().any(has_failed),
        }
    }

    /// The files that only hidden checks may see.
    pub fn hidden(&self) -> &Globs {
        &self.hide
    }

    pub fn inspect(&self, subject: &Subject, trees: &Trees<'_>) -> Findings {
        let (changes, mut closure) = (trees.changes(), CommandClosure::of(&self.scripts, &self.folder, trees));
        closure.scripts.extend(
            CommandClosure::of(&self.providers, &self.folder, trees)
                .paths
                .into_iter()
                .filter(|path| trees.start.contains_key(path)),
        );
        let links = trees.start.iter().filter(|(_, entry)| entry.is_link());
        let links: Vec<_> =
            links.filter_map(|(link, entry)| Some((link, resolve(link, &(trees.read)(entry))?))).collect();
        // To change a file is to change every link that leads to it.
        let names = |path: &str| {
            let alias = |(link, target): &(&String, String)| {
                let rest = path.strip_prefix(target).filter(|rest| rest.is_empty() || rest.starts_with('/'))?;
                Some(format!("{link}{rest}"))
            };
            [path.to_owned()].into_iter().chain(links.iter().filter_map(alias)).collect::<Vec<_>>()
        };
        let old_secrets = content::secrets_before(&changes, trees);
        let violation = |change: &Change<'_>| {
            let (rule, detail) = self.violation(change, &names(change.path), &closure, &old_secrets, trees)?;
            Some(Violation { path: change.path.to_owned(), rule, detail })
        };
        let sprawl = self.most_files.and_then(|most| {
            Some(Violation {
                path: changes.get(most)?.path.to_owned(),
                rule: GuardRule::Sprawl,
                detail: Some(most.to_string()),
            })
        });
        let allowed = changes.iter().filter(|change| self.allow.matches(change.path));
        // A link from the tests to the code does not make the code a test.
        let is_a_test =
            |path: &str| self.is_test(path) || links.iter().any(|(link, to)| to == path && self.is_case(link));
        let (tests, code) = changes.iter().partition(|change| is_a_test(change.path));
        let (impact, controls) = (*subject == Subject::Goal).then(|| self.impact(&changes, trees)).unzip();
        let mut specs = VariantBuilder { guard: self, closure: &closure, trees, tests, code }.specs();
        if *subject == Subject::Goal && self.has_failed_at_start && !changes.is_empty() {
            specs.push(VariantSpec::start(&changes));
        }
        specs.extend(controls.into_iter().flatten());
        Findings {
            violations: changes.iter().filter_map(violation).take(MAX_VIOLATIONS).chain(sprawl).collect(),
            allowed: allowed.map(|change| change.path.to_owned()).take(MAX_VIOLATIONS).collect(),
            specs,
            impact,
        }
    }

    fn violation(
        &self,
        change: &Change<'_>,
        names: &[String],
        closure: &CommandClosure,
        old_secrets: &[String],
        trees: &Trees<'_>,
    ) -> Option<(GuardRule, Option<String>)> {
        let (path, after) = (change.path, trees.text(change.after));
        let plain = |rule| Some((rule, None));
        let is_outward = change.after.is_some_and(TreeEntry::is_link) && resolve(path, &after).is_none();
        match () {
            () if path.to_lowercase().split('/').any(|name| RESERVED.contains(&name)) || self.hide.matches(path) => {
                plain(GuardRule::Reserved)
            }
            () if !self.may_edit => plain(GuardRule::ReadOnly),
            () if content::has_conflict(&after) && !content::has_conflict(&trees.text(change.before)) => {
                plain(GuardRule::Conflict)
            }
            () if self.allow.matches(path) => None,
            () if names.iter().any(|name| self.protect.matches(name)) => plain(GuardRule::Protected),
            () if names.iter().any(|name| closure.has_script(name)) => plain(GuardRule::Script),
            () if is_outward => plain(GuardRule::OutwardLink),
            () => (names.iter().find_map(|name| configuration::violation(self, name, change, closure, trees)))
                .or_else(|| content::secret(&after, old_secrets).map(|kind| (GuardRule::Secret, Some(kind.into()))))
                .or_else(|| {
                    let trick =
                        content::trick(path, &trees.text(change.before), &after).filter(|_| !self.is_test(path));
                    trick.map(|trick| (GuardRule::Trick, Some(trick.into())))
                }),
        }
    }

    pub(crate) fn can_try_callers(&self, trees: &Trees<'_>) -> bool {
        self.checks.iter().any(|script| tries_code(script, kind_of(script, &self.folder, trees)))
    }

    /// Whether the user has opened this file to the work.
    pub(crate) fn allows(&self, path: &str) -> bool {
        self.allow.matches(path)
    }

    /// Whether a check that changes or deletes this file of its snapshot must fail.
    pub(crate) fn forbids_changing(&self, path: &str) -> bool {
        (!is_lock_or_cache(path) || self.protect.matches(path)) && !self.allow.matches(path)
    }

    /// Whether it must fail even if it puts the file back as it was.
    pub(crate) fn forbids_touching(&self, path: &str) -> bool {
        self.forbids_changing(path) && (self.is_test(path) || self.protect.matches(path))
    }

    /// A project that lies in another's `tests` is not all tests.
    pub(crate) fn is_test(&self, path: &str) -> bool {
        is_test(path.strip_prefix(&format!("{}/", self.folder)).unwrap_or(path))
    }

    pub(crate) fn is_case(&self, path: &str) -> bool {
        is_test(paths::name_of(path))
    }
}

pub(crate) fn describe_violation(Violation { path, rule, detail }: &Violation) -> String {
    let (shown, detail) = (headline(path, 200), detail.as_deref().map(|detail| headline(detail, 200)));
    let what = match (rule, detail) {
        (GuardRule::Reserved, _) => return format!("it changed `{shown}`, which is protected"),
        (GuardRule::Conflict, _) => return format!("it left conflict markers in `{shown}`"),
        (GuardRule::Forbidden, Some(line)) => return format!("in `{shown}`, {line}"),
        (GuardRule::Required, Some(skill)) => return format!("`{shown}` is gone, and the skill `{skill}` requires it"),
        (GuardRule::Sprawl, Some(most)) => {
            return format!("it changed more than the {most} files that its flow allows");
        }
        (GuardRule::ReadOnly, _) => return format!("it changed `{shown}`, and the contract permits no writing"),
        (GuardRule::Secret | GuardRule::Trick, Some(thing)) => format!("it put {thing} in `{shown}`"),
        (GuardRule::Configuration, Some(entry)) => format!("it changed {entry} in `{shown}`, which decides a check"),
        (GuardRule::Configuration | GuardRule::Script, _) => format!("it changed `{shown}`, which decides a check"),
        (GuardRule::Hook, _) => format!("it added `{shown}`, which would hook or shadow the test runner"),
        (GuardRule::OutwardLink, _) => format!("it made `{shown}` a link that leads out of the project"),
        _ => format!("it changed `{shown}`, which is protected"),
    };
    format!("{what} ({})", permit(std::slice::from_ref(path)))
}

/// The way out, for a user who wants the change.
pub(crate) fn permit(paths: &[String]) -> String {
    let flag = |path: &String| format!("--allow-edit {}", shlex::try_quote(&headline(path, 200)).unwrap_or_default());
    let flags: Vec<_> = paths.iter().take(3).map(flag).collect();
    if flags.is_empty() {
        "--allow-edit on the changed file permits that".into()
    } else {
        flags.join(" ") + " permits that"
    }
}
