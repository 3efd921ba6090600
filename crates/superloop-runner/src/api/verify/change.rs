//! Works out which two trees to compare, and with which checks and settings.

use camino::{Utf8Path, Utf8PathBuf};
use superloop_core::internal::{Globs, SETTINGS_FILE, usual_checks};
use superloop_protocol::{Origin, Settings, Snapshot, Source};

use super::{CheckSource, Verify, VerifyEvent};
use crate::config::settings;
use crate::error::{ErrorKind, Result};
use crate::git::repository::{GitTrees, Repository, Start};
use crate::sys::environment::Environment;
use crate::sys::secrets::Secrets;

pub(super) struct Change {
    /// Its start is the base.
    pub(super) origin: Origin,
    pub(super) work: Snapshot,
    pub(super) is_uncommitted: bool,
    /// The uncommitted files that are part of the work and hold a secret.
    pub(super) with_secrets: Vec<String>,
}

impl Change {
    /// The changed files that lie outside the checks' folder.
    pub(super) fn outside(&self, repository: &Repository) -> Result<Vec<String>> {
        let changed = repository.diff(&self.origin.start.tree, &self.work.tree, &["--name-only", "-z"]).paths()?;
        let outside = changed.iter().filter(|path| !path.starts_with(&self.origin.folder));
        Ok(outside.map(|path| path.display().to_string()).collect())
    }
}

impl Verify<'_> {
    pub(super) fn find_change(&self, repository: &Repository, folder: &str, secrets: &Secrets) -> Result<Change> {
        let tip = match &self.revision {
            Some(revision) => repository.revision(revision)?,
            None => repository.snapshot_of("HEAD")?.ok_or(ErrorKind::NoCommit)?,
        };
        let (Start { snapshot: work, withheld }, with_secrets) = match &self.revision {
            Some(_) => (tip.clone().into(), Vec::new()),
            None => {
                let hidden = Globs::new(&self.policy.safeguards.hide, folder).map_err(ErrorKind::Usage)?;
                repository.snapshot_to_judge(&hidden, secrets)?
            }
        };

        let mut bases = match &self.base {
            Some(base) => vec![base.clone()],
            None => repository.default_branches()?,
        };
        if bases.is_empty() {
            // Without a default branch, only uncommitted work has an obvious start.
            if work == tip {
                return Err(ErrorKind::NoDefaultBranch.into());
            }
            bases.push("HEAD".into());
        }
        let mut start = repository.merge_base(&tip, &bases)?;
        // On the default branch itself, the change is what has not been pushed.
        if start.tree == work.tree && bases.len() > 1 {
            start = repository.merge_base(&tip, &bases[1..])?;
        }
        if start.tree == work.tree {
            let subject = self.revision.as_ref().map_or("the working tree".into(), |revision| format!("`{revision}`"));
            return Err(ErrorKind::EmptyChange { subject, base: start.commit }.into());
        }
        let mut origin = Origin::new(start, folder, true);
        origin.withheld = withheld;
        Ok(Change { origin, is_uncommitted: work != tip, work, with_secrets })
    }

    /// The settings, with the project's file as it is at the base. A change must not choose how it is judged.
    /// Also returns the folder of that file.
    pub(super) fn settings_at(
        &self,
        repository: &Repository,
        origin: &Origin,
        cwd: &Utf8Path,
        environment: &Environment,
    ) -> Result<(Settings, Option<Utf8PathBuf>)> {
        let gather = |project| settings::gather(self.settings.clone(), project, cwd, &repository.top, environment);
        let tree = repository.tree(&origin.start.tree)?;
        let found = Utf8Path::new(&origin.folder)
            .ancestors()
            .find_map(|folder| Some((folder, tree.listing.get(folder.join(SETTINGS_FILE).as_str())?)));
        let Some((folder, file)) = found else { return Ok((gather(None)?, None)) };

        let name = format!("{:.12}:{}", origin.start.commit, folder.join(SETTINGS_FILE));
        let source = Source::from_bytes(&name, &repository.blob(&file.id)?)?;
        let path = repository.top.join(folder).join(SETTINGS_FILE);
        let project = settings::parse(&source, &path, environment)?;
        let mut policy_only = Settings::default();
        policy_only.verify.clone_from(&project.verify);
        policy_only.impact.clone_from(&project.impact);
        let has_checks = !project.verify.is_empty();

        let settings = match gather(Some((path.clone(), project))) {
            Err(error) if error.code() == "untrusted" => {
                let warning = format!("Only `verify` and `impact` are taken from {name}, which you have not trusted");
                (self.listener)(VerifyEvent::Warned(warning));
                gather(Some((path, policy_only)))?
            }
            gathered => gathered?,
        };
        Ok((settings, has_checks.then(|| folder.to_owned())))
    }

    /// Fills in the checks if none were given, and then moves `origin` to the folder in which those must run.
    pub(super) fn choose_checks(
        &mut self,
        repository: &Repository,
        origin: &mut Origin,
        settings: &Settings,
        settings_folder: Option<Utf8PathBuf>,
    ) -> Result<CheckSource> {
        if !self.policy.checks.is_empty() || !self.policy.safeguards.verify_hidden.is_empty() {
            return Ok(CheckSource::Given);
        }
        if !settings.verify.is_empty() {
            self.policy.checks.clone_from(&settings.verify);
            if let Some(folder) = settings_folder {
                origin.folder = folder.into_string();
            }
            return Ok(CheckSource::Settings);
        }
        let trees = GitTrees { repository, start: &origin.start.tree };
        for folder in Utf8Path::new(&origin.folder).ancestors() {
            self.policy.checks = usual_checks(&trees, &origin.start.tree, folder.as_str())?;
            if !self.policy.checks.is_empty() {
                origin.folder = folder.to_string();
                return Ok(CheckSource::Usual);
            }
        }
        Err(ErrorKind::NoChecks.into())
    }
}
