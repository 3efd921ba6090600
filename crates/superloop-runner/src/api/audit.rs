//! Checks a receipt, and the loop behind it if that is at hand, without any network.

mod rerun;

use std::path::Path;

use camino::{Utf8Path, Utf8PathBuf};
use ed25519_dalek::VerifyingKey;
use serde::Serialize;
use superloop_core::internal::{CONTRACT, EVENTS, Globs, RECEIPT, headline};
use superloop_protocol::{Concern, Digest, GitDigests, ObjectId, Proof, Settings, Snapshot, Statement};

use self::rerun::Rerun;
use super::finding::Finding;
use crate::config::settings;
use crate::config::user_secrets::user_secrets;
use crate::error::{ErrorKind, Result};
use crate::git::repository::Repository;
use crate::signing::receipt;
use crate::signing::ssh_signer::SshSigner;
use crate::store::Loop;
use crate::sys::cancel::Cancel;
use crate::sys::disk::utf8;
use crate::sys::environment::Environment;
use crate::sys::file_store::Journal;
use crate::verify::standalone::Scratch;

/// What to audit, and how thoroughly.
///
/// ```
/// # use superloop_runner::*;
/// # let scratch = tempfile::tempdir()?;
/// # let project = scratch.path().join("project");
/// # let environment = Environment::from_iter(std::env::vars_os()).with("XDG_STATE_HOME", scratch.path()).with("XDG_CONFIG_HOME", scratch.path());
/// # let greet = |it: &Assignment<'_>| Ok(std::fs::write(it.workspace().join("hello"), "").map(|()| WorkerReply::done("Done"))?);
/// # Run::goal("Greet").name("greet").verify("test -e hello").worker(greet).execute(&project, &environment)?;
/// let audit = Audit::of(Some("greet")).rerun().execute(&project, &environment)?;
/// assert!(audit.ok, "{:?}", audit.findings);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[must_use = "nothing happens until `execute` is called"]
#[derive(Clone, Debug)]
pub struct Audit {
    target: Option<String>,
    key: Option<Utf8PathBuf>,
    reruns: bool,
    cancel: Cancel,
}

/// The result of an [`Audit`].
#[derive(Clone, Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct AuditReport {
    /// Whether every check passed.
    pub ok: bool,
    /// The commit that the receipt is about.
    pub commit: Option<ObjectId>,
    /// The tree that the receipt is about. Any commit that has it is proven.
    pub tree: Option<ObjectId>,
    /// The id of the key that signed the receipt.
    pub signer: Option<Digest>,
    /// Whether the signer is the pinned key.
    pub signer_verified: bool,
    /// The result of each check that the audit made.
    pub findings: Vec<Finding>,
    /// What this audit did not check, followed by what the loop itself did not check.
    pub not_checked: Vec<String>,
}

impl AuditReport {
    fn expect(&mut self, holds: bool, fine: String, fault: String) {
        self.findings.push(if holds { Finding::fine(fine) } else { Finding::fault(fault) });
    }
}

impl Audit {
    /// Audits a receipt file, or a loop given by name or directory. `None` selects the latest loop.
    pub fn of(target: Option<&str>) -> Self {
        Self { target: target.map(str::to_owned), key: None, reruns: false, cancel: Cancel::default() }
    }

    /// Demands that the receipt was signed by the public key in this PEM file.
    pub fn key(self, path: impl Into<Utf8PathBuf>) -> Self {
        Self { key: Some(path.into()), ..self }
    }

    /// Also runs the receipt's setup and checks on its commit, if all else holds.
    pub fn rerun(self) -> Self {
        Self { reruns: true, ..self }
    }

    /// Stops the audit when `cancel` fires. A cancelled check does not count as passed.
    pub fn cancel_on(self, cancel: Cancel) -> Self {
        Self { cancel, ..self }
    }

    /// Runs the audit. Mismatches are reported as findings; it fails only if there is nothing to audit.
    pub fn execute(&self, cwd: impl AsRef<Path>, environment: &Environment) -> Result<AuditReport> {
        let cwd = utf8(cwd.as_ref())?;
        let mut report = AuditReport::default();
        self.examine(cwd, environment, &mut report)?;
        report.ok = !report.findings.iter().any(|finding| finding.is_fault);
        Ok(report)
    }

    fn examine(&self, cwd: &Utf8Path, environment: &Environment, report: &mut AuditReport) -> Result<()> {
        let pinned = self.key.as_ref().map(|key| receipt::read_public(&cwd.join(key))).transpose()?;
        let (file, named) = self.locate(cwd, environment)?;
        let opened = match &named {
            Some(home) if home.contract().is_ok_and(|contract| contract.template().is_some()) => {
                return Err(ErrorKind::Recurring(home.name().into()).into());
            }
            Some(home) if !file.exists() => {
                Err(format!("there is none, so nothing shows that `{}` is proven", home.name()))
            }
            _ => receipt::open::<Statement>(&receipt::read(&file)?),
        };
        let proof = opened.as_ref().ok().map(|(statement, _)| &statement.predicate);
        let home = named.or_else(|| loop_behind(proof?, &file, cwd, environment));
        let journal = home.as_ref().map(|home| examine_loop(home, report)).transpose()?.flatten();
        let (statement, signer) = match opened {
            Ok(opened) => opened,
            Err(why) => {
                report.findings.push(Finding::fault(format!("the receipt: {why}")));
                return Ok(());
            }
        };
        examine_signer(signer, pinned, environment, report);
        report.commit = Some(statement.subject[0].digest.git_commit.clone());
        report.tree = Some(statement.subject[0].digest.git_tree.clone());
        match &journal {
            Some(journal) => compare(&statement, journal, report),
            None if statement.predicate.name.is_none() => {
                let verdict =
                    if statement.predicate.only_holds { "holds, but shows no new behaviour" } else { "is proven" };
                let base = &statement.predicate.origin.start.commit;
                report.findings.push(Finding::fine(format!("it says that the change since {base:.12} {verdict}")));
                report.not_checked.push("the checks' logs, which are not part of the receipt".into());
            }
            None if home.is_none() && file.with_file_name(EVENTS).exists() => {
                report.findings.push(Finding::fault(format!("{} is missing", file.with_file_name(CONTRACT))));
            }
            None => report
                .not_checked
                .push("the chain, the logs and the contract, which are in the loop's directory".into()),
        }
        self.examine_work(&statement, home.as_ref().zip(journal.as_ref()), cwd, environment, report)?;
        for Concern { message, accepted, .. } in &statement.predicate.concerns {
            let by = accepted.as_ref().map_or("nobody", |acceptance| &acceptance.by);
            report.not_checked.push(headline(&format!("what {by} accepted: {message}"), 600));
        }
        report.not_checked.extend(statement.predicate.not_checked.iter().map(|gap| headline(gap, 400)));
        Ok(())
    }

    /// Returns the receipt's path, and its loop if the target named a loop.
    fn locate(&self, cwd: &Utf8Path, environment: &Environment) -> Result<(Utf8PathBuf, Option<Loop>)> {
        let is_receipt = |path: &Utf8PathBuf| {
            path.extension() == Some("json") || (path.is_file() && path.extension() != Some("yaml"))
        };
        match self.target.as_ref().map(|target| cwd.join(target)).filter(is_receipt) {
            Some(file) => Ok((file, None)),
            None => Loop::find(cwd, self.target.as_deref(), environment).map(|home| (home.path(RECEIPT), Some(home))),
        }
    }

    fn examine_work(
        &self,
        statement: &Statement,
        behind: Option<(&Loop, &Journal)>,
        cwd: &Utf8Path,
        environment: &Environment,
        report: &mut AuditReport,
    ) -> Result<()> {
        let repository = match behind {
            Some((home, journal)) if !journal.progress().origin.in_repository => {
                report.not_checked.push("the folder's files as they are now, which may have changed since".into());
                Some(home.repository(journal)?)
            }
            Some((home, _)) => Repository::enclosing(home.project(), environment)?,
            None => Repository::enclosing(cwd, environment)?,
        };
        let Some(repository) = repository else {
            report.not_checked.push("the commit and its tree, as there is no repository here".into());
            let unable = ErrorKind::Usage("--rerun needs the repository; run it in a clone".into());
            return if self.reruns { Err(unable.into()) } else { Ok(()) };
        };
        let journal = behind.map(|(_, journal)| journal);
        let branch = journal.and_then(|journal| journal.progress().handover.as_ref()?.branch.as_deref());
        let GitDigests { git_commit: commit, git_tree: tree } = statement.subject[0].digest.clone();
        let mut work = Snapshot { commit, tree };
        let is_uncommitted = statement.predicate.is_uncommitted;
        if !is_uncommitted {
            work = examine_tree(work, branch, &repository, report)?;
        }
        if !is_uncommitted && !self.reruns {
            return Ok(());
        }

        // A clone's own settings may name agents that nobody here has trusted, and none is needed.
        let settings = settings::of_user(Settings::default(), &repository.top, environment)?;
        let scratch = Scratch::new(&settings, "audit")?;
        let repository = repository.with_scratch_objects(&scratch.0.join("objects"))?;
        if is_uncommitted {
            let now =
                repository.snapshot_to_judge(&Globs::default(), &user_secrets(environment, &settings))?.0.snapshot;
            report.expect(
                now.tree == work.tree,
                format!("the files here are the tree {:.12} that was verified", work.tree),
                format!(
                    "the files here are the tree {:.12}, not the tree {:.12} that was verified; a receipt or report among them counts too",
                    now.tree, work.tree
                ),
            );
            report.commit = None;
            work = now;
        }
        if self.reruns && !report.findings.iter().any(|finding| finding.is_fault) {
            let rerun = Rerun {
                proof: &statement.predicate,
                contract: journal.map(Journal::contract),
                work: &work,
                repository: &repository,
                settings: &settings,
                scratch: &scratch,
                cancel: &self.cancel,
                is_trusted: report.signer_verified
                    || report.signer == own_key(environment).map(|(_, key)| receipt::id_of(&key)),
            };
            rerun.execute(environment, report)?;
        }
        Ok(())
    }
}

/// The user's own public key, with its file.
fn own_key(environment: &Environment) -> Option<(Utf8PathBuf, VerifyingKey)> {
    let path = receipt::public_file(environment).ok()?;
    let key = receipt::read_public(&path).ok()?;
    Some((path, key))
}

fn examine_signer(
    signer: VerifyingKey,
    pinned: Option<VerifyingKey>,
    environment: &Environment,
    report: &mut AuditReport,
) {
    let id = receipt::id_of(&signer);
    match pinned {
        Some(pinned) => report.expect(
            pinned == signer,
            format!("the receipt is signed by the pinned key {id:.12}"),
            format!("the receipt is signed by the key {id:.12}, not by the pinned {:.12}", receipt::id_of(&pinned)),
        ),
        None => {
            report.findings.push(Finding::fine(format!("the receipt is as the key {id:.12} signed it")));
            let own = own_key(environment).filter(|(_, key)| *key == signer);
            let key = own.map_or("FILE".into(), |(path, _)| String::from(path));
            report.not_checked.push(format!("whose key that is: the signer is unverified; pin it with --key {key}"));
        }
    }
    (report.signer, report.signer_verified) = (Some(id), pinned == Some(signer));
}

/// The loop that a receipt lies in or, unless that name has been reused, that it names.
fn loop_behind(proof: &Proof, file: &Utf8Path, cwd: &Utf8Path, environment: &Environment) -> Option<Loop> {
    // A change that was verified by itself has no loop.
    proof.name.as_ref()?;
    let around = Loop::at(&file.with_file_name(CONTRACT), environment).filter(|home| home.is_managed().unwrap_or(true));
    let is_another = |home: &Loop| home.journal().is_ok_and(|journal| journal.state().generation != proof.generation);
    around.or_else(|| {
        Loop::find(cwd, Some(proof.name.as_ref()?.as_str()), environment).ok().filter(|home| !is_another(home))
    })
}

/// Returns the journal, if it opens.
fn examine_loop(home: &Loop, report: &mut AuditReport) -> Result<Option<Journal>> {
    let journal = match home.journal() {
        Ok(journal) => journal,
        Err(error) if error.code() == "wrong-kind" => return Err(error),
        Err(error) => {
            report.findings.push(Finding::fault(error.to_string()));
            return Ok(None);
        }
    };
    let events = journal.events();
    report
        .findings
        .push(Finding::fine(format!("the chain of {} events, the contract and the gates' records hold", events.len())));
    let mut list = |faults: Vec<String>, fine: Option<&str>| {
        report.findings.extend(fine.filter(|_| faults.is_empty()).map(Finding::fine));
        report.findings.extend(faults.into_iter().map(Finding::fault));
    };
    let changed = journal.changed_logs().into_iter().map(|error| home.placed(error).to_string());
    list(changed.collect(), Some("every check's log has its digest"));
    let has_signatures = events.iter().any(|event| event.signature.is_some());
    list(SshSigner::faults_in(&journal, &home.environment)?, has_signatures.then_some("every signed decision holds"));
    Ok(Some(journal))
}

fn compare(
    Statement { subject: [subject], predicate: proof, .. }: &Statement,
    journal: &Journal,
    report: &mut AuditReport,
) {
    let unbound = "agents' briefs and logs, `state.json` and the events after the Goal Gate, on which no proof rests";
    report.not_checked.push(unbound.into());
    let differences = [
        ("contract", proof.contract_sha256.as_ref() == Some(journal.contract().digest())),
        ("chain of events", proof.chain.as_ref().is_some_and(|chain| journal.extends(chain))),
        (
            "proven commit",
            journal.state().is_completed() && journal.progress().head.commit == subject.digest.git_commit,
        ),
    ];
    let differences: Vec<_> = differences.into_iter().filter(|(_, is_same)| !is_same).map(|(what, _)| what).collect();
    report.expect(
        differences.is_empty(),
        "the receipt is about this contract and this chain".into(),
        format!("the loop differs from the receipt in its {}", differences.join(" and its ")),
    );
}

/// Returns a commit that has the proven tree. Rewording or squashing makes another, and a clone may have only that.
fn examine_tree(
    proven: Snapshot,
    branch: Option<&str>,
    repository: &Repository,
    report: &mut AuditReport,
) -> Result<Snapshot> {
    let Snapshot { commit, tree } = &proven;
    let is_id = commit.as_str().bytes().all(|byte| byte.is_ascii_hexdigit());
    let mut found = if is_id { repository.snapshot_of(commit.as_str())? } else { None };
    let tip = branch.map(|branch| repository.branch_tip(branch)).transpose()?.flatten();
    if found.is_none() {
        found = tip.iter().cloned().chain(repository.snapshot_of("HEAD")?).find(|other| other.tree == *tree);
    }
    report.findings.push(match &found {
        Some(found) if found.tree == *tree => {
            Finding::fine(format!("the commit {:.12} has the proven tree {tree:.12}", found.commit))
        }
        Some(found) => {
            Finding::fault(format!("the commit {commit:.12} has the tree {:.12}, not {tree:.12}", found.tree))
        }
        None => Finding::fault(format!("the commit {commit:.12} is not in this repository; fetch its branch")),
    });
    match (branch, tip) {
        (None, _) => {}
        (Some(branch), None) => report.not_checked.push(format!("the branch {branch}, which is gone")),
        (Some(branch), Some(tip)) => report.expect(
            tip.tree == *tree,
            format!("the branch {branch} has that tree"),
            format!("the branch {branch} has moved to {:.12}, which does not have the proven tree", tip.commit),
        ),
    }
    Ok(found.unwrap_or(proven))
}
