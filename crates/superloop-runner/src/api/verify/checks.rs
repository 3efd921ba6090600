//! Works out the checks and the settings. They come from the base, since a change must not choose how it is judged.

use camino::{Utf8Path, Utf8PathBuf};
use superloop_core::internal::{SETTINGS_FILE, usual_checks};
use superloop_protocol::{Origin, Settings, Source};

use super::{CheckSource, Verify, VerifyEvent};
use crate::config::settings;
use crate::config::trust::{ProjectTrust, mark};
use crate::error::{ErrorKind, Result};
use crate::git::repository::{GitTrees, Repository};
use crate::sys::environment::Environment;

/// The project's settings file, as it is at the base.
struct ProjectFile {
    /// Its folder, from the top of the repository.
    folder: Utf8PathBuf,
    path: Utf8PathBuf,
    /// What messages call it.
    name: String,
    settings: Settings,
}

impl ProjectFile {
    fn find(repository: &Repository, origin: &Origin, environment: &Environment) -> Result<Option<Self>> {
        let tree = repository.tree(&origin.start.tree)?;
        let found = Utf8Path::new(&origin.folder)
            .ancestors()
            .find_map(|folder| Some((folder, tree.listing.get(folder.join(SETTINGS_FILE).as_str())?)));
        let Some((folder, file)) = found else { return Ok(None) };
        let name = format!("{:.12}:{}", origin.start.commit, folder.join(SETTINGS_FILE));
        let source = Source::from_bytes(&name, &repository.blob(&file.id)?)?;
        let path = repository.top.join(folder).join(SETTINGS_FILE);
        let settings = settings::parse(&source, &path, environment)?;
        Ok(Some(Self { folder: folder.to_owned(), path, name, settings }))
    }
}

impl Verify<'_> {
    /// Returns the settings, and fills in the checks if none were given. It then moves `origin` to the folder in which
    /// those must run.
    pub(super) fn configure(
        &mut self,
        repository: &Repository,
        origin: &mut Origin,
        cwd: &Utf8Path,
        environment: &Environment,
    ) -> Result<(Settings, CheckSource)> {
        let file = ProjectFile::find(repository, origin, environment)?;
        let settings = self.gather_settings(file.as_ref(), cwd, &repository.top, environment)?;
        let file = file.filter(|file| !file.settings.verify.is_empty());
        let is_given = !self.policy.checks.is_empty() || !self.policy.safeguards.verify_hidden.is_empty();
        if is_given && !self.is_trusted_only {
            return Ok((settings, CheckSource::Given));
        }

        let mut trust = ProjectTrust::default();
        if self.is_trusted_only {
            let untrusted = || ErrorKind::UntrustedProject(repository.top.clone());
            trust = ProjectTrust::load(repository, environment)?.ok_or_else(untrusted)?;
            if let Some(ProjectFile { path, settings, .. }) = &file
                && trust.checks.is_empty()
                && !mark(path, settings, environment)?.exists()
            {
                return Err(ErrorKind::Untrusted(path.clone()).into());
            }
        }
        let (checks, folder, source) = if !trust.checks.is_empty() {
            (trust.checks, trust.folder, CheckSource::Given)
        } else if !settings.verify.is_empty() {
            let folder = file.map_or(origin.folder.clone(), |file| file.folder.into_string());
            (settings.verify.clone(), folder, CheckSource::Settings)
        } else {
            let (checks, folder) = usual(repository, origin)?;
            (checks, folder, CheckSource::Usual)
        };
        let mut given = self.policy.checks.iter().chain(&self.policy.safeguards.verify_hidden).chain(&self.setup);
        if self.is_trusted_only
            && let Some(check) = given.find(|check| !checks.contains(check))
        {
            return Err(ErrorKind::UntrustedCheck { check: check.clone(), trusted: checks }.into());
        }
        if !is_given {
            self.policy.checks = checks;
        }
        origin.folder = folder;
        Ok((settings, source))
    }

    fn gather_settings(
        &self,
        file: Option<&ProjectFile>,
        cwd: &Utf8Path,
        top: &Utf8Path,
        environment: &Environment,
    ) -> Result<Settings> {
        let gather = |project| settings::gather(self.settings.clone(), project, cwd, top, environment);
        let Some(ProjectFile { path, name, settings, .. }) = file else { return gather(None) };
        match gather(Some((path.clone(), settings.clone()))) {
            Err(error) if error.code() == "untrusted" => {
                let warning = format!("Only `verify` and `impact` are taken from {name}, which you have not trusted");
                (self.listener)(VerifyEvent::Warned(warning));
                let mut policy_only = Settings::default();
                policy_only.verify.clone_from(&settings.verify);
                policy_only.impact.clone_from(&settings.impact);
                gather(Some((path.clone(), policy_only)))
            }
            gathered => gathered,
        }
    }

    /// The checks that would run on a change to the files in `cwd` as they are now.
    pub(in crate::api) fn checks_in(
        mut self,
        repository: &Repository,
        mut origin: Origin,
        cwd: &Utf8Path,
        environment: &Environment,
    ) -> Result<Vec<String>> {
        self.configure(repository, &mut origin, cwd, environment)?;
        Ok(self.policy.checks)
    }
}

/// The usual test commands of the nearest folder that has any, and that folder.
fn usual(repository: &Repository, origin: &Origin) -> Result<(Vec<String>, String)> {
    let trees = GitTrees { repository, start: &origin.start.tree };
    for folder in Utf8Path::new(&origin.folder).ancestors() {
        let checks = usual_checks(&trees, &origin.start.tree, folder.as_str())?;
        if !checks.is_empty() {
            return Ok((checks, folder.to_string()));
        }
    }
    Err(ErrorKind::NoChecks.into())
}
