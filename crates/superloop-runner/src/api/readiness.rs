//! Gathers what the go or no-go report needs besides the journal.

use superloop_core::Outcome;
use superloop_core::internal::{Inventory, Readiness};

use super::audit::Audit;
use crate::error::Result;
use crate::store::Loop;
use crate::sys::ownership::Ownership;

impl Loop {
    #[doc(hidden)]
    pub fn readiness(&self) -> Result<Readiness> {
        let running = Ownership::is_taken(&self.dir);
        let journal = self.goal_journal()?;
        let report = self.with_branches(journal.report(running), journal.progress())?;
        let mut inventory = Inventory::default();
        if report.outcome == Outcome::Proven {
            let audit = Audit::of(Some(self.dir.as_str())).execute(self.project(), &self.environment)?;
            let faults = audit.findings.into_iter().filter(|finding| finding.is_fault);
            inventory.audit_faults = faults.map(|finding| finding.text).collect();
        }
        if let Some(commit) =
            report.commit.as_ref().filter(|_| report.branch.is_some() && inventory.audit_faults.is_empty())
        {
            let repository = self.repository(&journal)?;
            inventory.is_branch_deleted =
                !repository.branches()?.iter().any(|name| report.branch.as_ref() == Some(name));
            let uncommitted = repository.uncommitted_in(&[commit.as_str(), "--not", "--remotes"])?;
            inventory.uncommitted = uncommitted.files;
            inventory.secrets = uncommitted.secrets;
        }
        Ok(journal.readiness(&report, &inventory))
    }
}
