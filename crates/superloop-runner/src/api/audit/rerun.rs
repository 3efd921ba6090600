//! Puts a receipt's commit through the gate's checks again, in fresh workspaces.

use std::time::Duration;

use superloop_core::internal::{Globs, describe_check, fails_only_as, headline, salient};
use superloop_core::{Contract, Gate, Policy};
use superloop_protocol::{CheckResult, Origin, ProcessRole, Proof, Settings, Snapshot};

use super::AuditReport;
use crate::api::finding::Finding;
use crate::backend::{ExecContext, Placement, Purpose};
use crate::error::{ErrorKind, Result};
use crate::git::repository::Repository;
use crate::sys::cancel::Cancel;
use crate::sys::environment::Environment;
use crate::sys::file_store::FileStore;
use crate::verify::standalone::{Scratch, Standalone, supervisor};
use crate::workspace::session::output_in;
use crate::workspace::session_spec::SessionSpec;

const TIMEOUT: Duration = Duration::from_secs(60 * 60);

pub(super) struct Rerun<'a> {
    pub(super) proof: &'a Proof,
    /// Only the loop's contract knows the hidden checks and files.
    pub(super) contract: Option<&'a Contract>,
    pub(super) work: &'a Snapshot,
    pub(super) repository: &'a Repository,
    pub(super) settings: &'a Settings,
    pub(super) scratch: &'a Scratch,
    pub(super) cancel: &'a Cancel,
    /// Whether the receipt is signed by the pinned key, or by the user's own.
    pub(super) is_trusted: bool,
}

impl Rerun<'_> {
    pub(super) fn execute(&self, environment: &Environment, report: &mut AuditReport) -> Result<()> {
        let Self { proof, contract, work, repository, settings, scratch, cancel, is_trusted } = *self;
        let environment = &environment.clone().for_item(proof.item.as_ref());
        let policy = self.policy()?;
        // A clone may have the proven commit and no other, so the gate compares that with itself.
        let mut origin = Origin::new(work.clone(), &policy.folder, true);
        // A receipt may be a stranger's, and must not choose which files are read.
        if contract.is_some() {
            origin.withheld.clone_from(&proof.origin.withheld);
        }
        let copy = if is_trusted || contract.is_some() { &proof.copy[..] } else { &[] };
        if copy != proof.copy {
            report
                .not_checked
                .push("the checks with the ignored files that the receipt names, as its signer is unverified".into());
        }
        let placement = Placement::choose([ProcessRole::Checks], settings, &policy.safeguards, environment)?;
        report.not_checked.extend(placement.caveats().iter().map(|caveat| format!("the rerun's isolation. {caveat}")));
        if contract.is_none() && proof.hides_files {
            report.not_checked.push("the open checks without the hidden files, which the receipt does not name".into());
        }
        if policy.checks.is_empty() && policy.safeguards.verify_hidden.is_empty() {
            report.findings.push(Finding::fault("there is no check here that could be run again"));
        }

        let purpose = Purpose { contract_sha256: proof.contract_sha256.clone(), ..Purpose::default() };
        let supervisor = supervisor(repository, &origin, copy, settings, environment)?;
        let spec = SessionSpec {
            repository,
            origin: &origin,
            environment,
            context: ExecContext { purpose, ..ExecContext::around(repository, &origin.folder)? },
            safeguards: &policy.safeguards,
            checks: policy.checks.clone(),
            setup: &proof.setup,
            copy,
            placement: &placement,
            supervisor: &supervisor,
            cancel,
            max_wait: TIMEOUT,
            invocation: "audit",
            observe: &drop,
        };
        let logs = FileStore::at(&scratch.0)?;
        let mut gate = Gate::new(policy.clone(), work.tree.clone(), work.tree.clone());
        let start = &repository.snapshot_of(proof.origin.start.commit.as_str())?.unwrap_or(work.clone());
        if (Standalone { spec, start, work, scratch, logs: &logs, timeout: TIMEOUT }).drive(&mut gate)?.is_none() {
            report.findings.push(Finding::fault("the rerun was interrupted"));
            return Ok(());
        }
        for proven in proof.checks.iter().filter(|check| check.variant.is_none()) {
            match gate.results().iter().find(|again| again.command == proven.command) {
                Some(again) => compare(again, proven, &logs, report)?,
                None => report
                    .not_checked
                    .push(format!("{} again, which only the loop's contract has", headline(&proven.command, 40))),
            }
        }
        Ok(())
    }

    fn policy(&self) -> Result<Policy> {
        let Self { proof, contract, .. } = self;
        let folder = &proof.origin.folder;
        if folder.split('/').any(|name| name == "..") || folder.starts_with('/') {
            return Err(ErrorKind::Usage("the receipt's folder lies outside its tree".into()).into());
        }
        let open = proof.checks.iter().filter(|check| check.variant.is_none() && !check.hidden);
        let mut policy = Policy::new(open.map(|check| &check.command));
        policy.folder.clone_from(folder);
        policy.safeguards = contract.map_or(&proof.safeguards, Contract::safeguards).clone();
        // The receipt does not say which files a check was allowed to write.
        policy.safeguards.allow_edit = vec![".".into()];
        Globs::new(&policy.safeguards.hide, folder).map_err(ErrorKind::Usage)?;
        Ok(policy)
    }
}

fn compare(again: &CheckResult, proven: &CheckResult, logs: &FileStore, report: &mut AuditReport) -> Result<()> {
    let passed = |check: &CheckResult| check.tests.as_ref().map_or(0, |counts| counts.passed);
    let output = output_in(&logs.root.join(&again.log))?;
    let quoted = if proven.hidden { String::new() } else { format!("\n{}", salient(output.trim_end(), 2000)) };
    report.expect(
        (again.passed() || fails_only_as(again, proven)) && passed(again) >= passed(proven),
        format!("run again, {}", describe_check(again)),
        format!("run again, {}, where the receipt has {}{quoted}", describe_check(again), describe_check(proven)),
    );
    Ok(())
}
