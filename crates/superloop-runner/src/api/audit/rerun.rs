//! Repeats a receipt's checks on its commit, in fresh workspaces.

use std::sync::Arc;
use std::time::Duration;

use camino::Utf8PathBuf;
use superloop_core::Contract;
use superloop_core::internal::{Globs, count_tests, describe_check, headline, hidden_checks, salient};
use superloop_protocol::{CheckResult, Digest, Exit, Origin, ProcessRole, Settings, Snapshot, Statement};

use super::AuditReport;
use crate::api::finding::Finding;
use crate::backend::{Backend, ExecContext, Network, Placement, Purpose};
use crate::config::settings;
use crate::error::{Context, ErrorKind, Result};
use crate::git::repository::Repository;
use crate::sys::cancel::Cancel;
use crate::sys::disk::remove;
use crate::sys::environment::Environment;
use crate::sys::process::Supervisor;
use crate::sys::secrets::Secrets;
use crate::workspace::directory::{CHECK, HIDDEN, Workspace};
use crate::workspace::session::{Session, output_in};

const TIMEOUT: Duration = Duration::from_secs(60 * 60);

struct Scratch<'a>(Utf8PathBuf, &'a dyn Backend);

impl Drop for Scratch<'_> {
    fn drop(&mut self) {
        let _ = (self.1.reclaim(&self.0), remove(&self.0));
    }
}

/// Only the `contract` knows the hidden checks.
pub(super) fn rerun(
    Statement { subject: [subject], predicate: proof, .. }: &Statement,
    contract: Option<&Contract>,
    repository: &Repository,
    cancel: &Cancel,
    environment: &Environment,
    report: &mut AuditReport,
) -> Result<()> {
    if proof.origin.folder.split('/').any(|name| name == "..") || proof.origin.folder.starts_with('/') {
        return Err(ErrorKind::Usage("the receipt's folder lies outside its tree".into()).into());
    }
    let environment = &environment.clone().for_item(proof.item.as_ref());
    // A clone's own settings may name agents that nobody here has trusted, and none is needed.
    let settings = settings::of_user(Settings::default(), &repository.top, environment)?;
    let root = Utf8PathBuf::from(settings.workspaces.clone().unwrap_or_default());
    let safeguards = contract.map_or(&proof.safeguards, Contract::safeguards);
    let placement = Placement::choose([ProcessRole::Checks], &settings, safeguards, environment)?;
    let backend = placement.of(ProcessRole::Checks);
    let scratch = Scratch(root.join(format!("audit-{}", uuid::Uuid::new_v4().simple())), backend);
    let lock = Arc::new(tempfile::tempfile().cannot("create", "a temporary file")?);
    let supervisor = Supervisor { lock, secrets: Secrets::of(environment, &settings) };
    let copied = Globs::new(&proof.copy, &proof.origin.folder).map_err(ErrorKind::Usage)?;
    // A receipt may be a stranger's, and must not choose which files are read.
    let withheld = if contract.is_some() { proof.origin.withheld.clone() } else { Vec::new() };
    let snapshot = Snapshot { commit: subject.digest.git_commit.clone(), tree: subject.digest.git_tree.clone() };
    // A clone may have the proven commit and no other.
    let mut origin = Origin::new(snapshot.clone(), &proof.origin.folder, true);
    origin.withheld = withheld;
    supervisor.secrets.add(repository.local_secrets([&snapshot.tree; 2], &origin.withheld, &copied)?);
    report.not_checked.extend(backend.caveat().map(|caveat| format!("the rerun's isolation. {caveat}")));
    if contract.is_none() && proof.hides_files {
        report
            .not_checked
            .push("the open checks without the hidden files, which only the loop's contract names".into());
    }
    if proof.checks.iter().all(|check| check.hidden && contract.is_none()) {
        report.findings.push(Finding::fault("there is no check here that could be run again"));
    }

    for proven in proof.checks.iter().filter(|check| check.variant.is_none()) {
        let hidden = contract.into_iter().flat_map(hidden_checks).find(|(name, _)| *name == proven.command);
        let Some(script) = (if proven.hidden { hidden.map(|(_, script)| script) } else { Some(&proven.command) })
        else {
            report
                .not_checked
                .push(format!("{} again, which only the loop's contract has", headline(&proven.command, 40)));
            continue;
        };
        let (purpose, without_hidden, shown) = match proven.hidden {
            true => (HIDDEN, &[][..], &safeguards.hide[..]),
            false => (CHECK, &safeguards.hide[..], &[][..]),
        };
        let without_hidden = Globs::new(without_hidden, &origin.folder).map_err(ErrorKind::Usage)?;
        let workspace = Workspace::new(scratch.0.join(purpose), repository, &origin, without_hidden, environment);
        let network = Network::of(ProcessRole::Checks, safeguards);
        let purpose = Purpose { contract_sha256: Some(proof.contract_sha256.clone()), ..Purpose::default() };
        let session = Session {
            context: ExecContext {
                network,
                purpose,
                ..workspace.context(ExecContext::around(repository, &origin.folder)?)
            },
            workspace,
            backend,
            supervisor: &supervisor,
            cancel,
            setup: &proof.setup,
            max_wait: TIMEOUT,
            copy: [&proof.copy[..], shown].concat(),
            invocation: "audit",
            observe: &drop,
        };
        let (log, tree) = (scratch.0.join("check.log"), &snapshot.tree);
        let mut again = CheckResult::new(
            proven.command.clone(),
            tree.clone(),
            Exit::SetupFailed,
            String::new(),
            Digest::of_bytes(b""),
        );
        if session.prepare_for_check(&snapshot, tree, tree, &log)?.is_none() {
            let (exit, _, recipe_result) = session.check(script, safeguards, tree, &log, TIMEOUT)?;
            (again.exit, again.defects) = (exit, recipe_result.defects);
        }
        let output = output_in(&log)?;
        (again.hidden, again.tests) = (proven.hidden, count_tests(&output));
        let passed = |check: &CheckResult| check.tests.as_ref().map_or(0, |test_counts| test_counts.passed);
        let quoted = if proven.hidden { String::new() } else { format!("\n{}", salient(output.trim_end(), 2000)) };
        report.expect(
            again.passed() && passed(&again) >= passed(proven),
            format!("run again, {}", describe_check(&again)),
            format!("run again, {}, where the receipt has {}{quoted}", describe_check(&again), describe_check(proven)),
        );
    }
    Ok(())
}
