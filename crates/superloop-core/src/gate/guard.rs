//! A compiled policy, which answers questions about single files.

use std::io;

use superloop_protocol::CheckResult;

use super::file_kind::{is_lock_or_cache, is_test};
use super::paths::name_of;
use super::policy::Policy;
use crate::base::globs::Globs;

pub(crate) struct Guard<'a> {
    pub(crate) policy: &'a Policy,
    pub(crate) folder: &'a str,
    pub(crate) protect: Globs,
    pub(crate) allow: Globs,
    pub(crate) hide: Globs,
    pub(crate) wide: Globs,
    pub(crate) critical: Globs,
    /// Every open and hidden check.
    pub(crate) checks: Vec<String>,
    /// The checks, plus the commands in recipes.
    pub(crate) scripts: Vec<String>,
    /// Whether any test ran on the starting tree.
    pub(crate) had_tests: bool,
    /// Whether a check is known to give a test report.
    pub(crate) has_reports: bool,
}

impl<'a> Guard<'a> {
    /// Fails if a glob is invalid.
    pub(crate) fn new(policy: &'a Policy, baseline: &[CheckResult]) -> io::Result<Self> {
        let Policy { safeguards, folder, .. } = policy;
        let invalid = |problem| io::Error::new(io::ErrorKind::InvalidInput, problem);
        let checks = [&policy.checks[..], &policy.other_checks, &safeguards.verify_hidden].concat();
        let steps =
            safeguards.recipes.values().flat_map(|recipe| &recipe.steps).filter_map(|step| step.command.clone());
        let mut counts = baseline.iter().filter_map(|check| check.tests.as_ref());
        Ok(Self {
            policy,
            folder,
            protect: Globs::ignoring_case(&safeguards.protect, folder).map_err(invalid)?,
            allow: Globs::new(&safeguards.allow_edit, folder).map_err(invalid)?,
            hide: Globs::new(&safeguards.hide, folder).map_err(invalid)?,
            wide: Globs::ignoring_case(&safeguards.impact.wide, folder).map_err(invalid)?,
            critical: Globs::ignoring_case(&safeguards.impact.critical, folder).map_err(invalid)?,
            scripts: checks.iter().cloned().chain(steps).collect(),
            checks,
            has_reports: baseline.iter().any(|check| check.tests.is_some()),
            had_tests: counts.any(|counts| counts.passed + counts.failed + counts.errors > 0),
        })
    }

    /// Whether the user allows edits to this file.
    pub(crate) fn allows(&self, path: &str) -> bool {
        self.allow.matches(path)
    }

    /// Whether a check that changes or deletes this file of its snapshot must fail.
    pub(crate) fn forbids_changing(&self, path: &str) -> bool {
        (!is_lock_or_cache(path) || self.protect.matches(path)) && !self.allow.matches(path)
    }

    /// Whether a check that writes to this file must fail, even if it restores the content.
    pub(crate) fn forbids_touching(&self, path: &str) -> bool {
        self.forbids_changing(path) && (self.is_test(path) || self.protect.matches(path))
    }

    /// Whether a file is a test. The project's folder is ignored, since a project inside another's `tests` is not all
    /// tests.
    pub(crate) fn is_test(&self, path: &str) -> bool {
        is_test(path.strip_prefix(&format!("{}/", self.folder)).unwrap_or(path))
    }

    /// Whether the file's own name marks it as a test, unlike a helper in a test directory.
    pub(crate) fn is_case(&self, path: &str) -> bool {
        is_test(name_of(path))
    }
}
