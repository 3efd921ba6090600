//! Puts a snapshot before the guard, and makes the trees that it asks for.

use std::cell::RefCell;
use std::collections::HashMap;

use superloop_core::internal::{Findings, TreeEntry, Trees, VariantSpec, check_kinds, skill_violations};
use superloop_protocol::{Inspection, Observation, TreeVariant, VariantKind};

use super::{RunContext, TaskContext};
use crate::error::Result;

impl TaskContext<'_> {
    pub(super) fn inspect(&self) -> Result<()> {
        let RunContext { repository, key, .. } = self.run_context;
        let (from, snapshot) = (&self.progress.origin.start.tree, self.run.snapshot());
        let (start, work) = (repository.tree(from)?, repository.tree(&snapshot.tree)?);
        let (texts, failure) = (RefCell::new(HashMap::<_, String>::new()), RefCell::new(Ok(())));
        // Besides what is needed, it reads only a few scripts and manifests.
        let read = |entry: &TreeEntry| {
            let fetch = || repository.texts([entry].into_iter()).map_err(|error| *failure.borrow_mut() = Err(error));
            let text = || fetch().unwrap_or_default().into_values().collect();
            texts.borrow_mut().entry(entry.id.clone()).or_insert_with(text).clone()
        };
        let search = |words: &[&str]| {
            let found = repository.files_with(words, &snapshot.tree);
            found.map_err(|error| *failure.borrow_mut() = Err(error)).unwrap_or_default()
        };
        let trees = Trees { start: &start.listing, work: &work.listing, read: &read, search: &search };
        texts.replace(repository.texts(trees.needed())?);
        let Findings { mut violations, specs, allowed, impact, .. } = self.guard().inspect(&self.run.subject, &trees);
        let base = repository.tree(&self.run.base.tree)?;
        violations.extend(skill_violations(
            &self.contract,
            &self.progress.origin,
            &self.run.subject,
            &Trees { start: &base.listing, ..trees },
        ));
        let kinds = check_kinds(&self.contract, &self.progress.origin, &self.run.subject, &trees);
        failure.into_inner()?;

        let mut inspection = Inspection::new(snapshot.tree.clone());
        inspection.check_kinds = kinds;
        for VariantSpec { kind, files, lacks, should_build, edits, .. } in
            specs.into_iter().filter(|_| violations.is_empty())
        {
            let mut tree = from.clone();
            if kind != VariantKind::Start {
                tree = repository.edited(&snapshot.tree, &edits, &[&start, &work])?;
                let kept = repository.commit(tree.clone(), Some(snapshot), &format!("The blend {kind}\n"))?;
                repository
                    .keep(&format!("{key}/{}-{kind}-{}", self.run.id, inspection.variants.len()), &kept.commit)?;
            }
            inspection.variants.push(TreeVariant { kind, tree, files, lacks, should_build });
        }
        (inspection.violations, inspection.allowed, inspection.impact) = (violations, allowed, impact);
        (self.observe)(Observation::Inspected(inspection));
        Ok(())
    }
}
