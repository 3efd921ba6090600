//! The rules that only a managed contract must obey.

use superloop_protocol::{Executor, Problem};

use super::{Rules, invalid_globs};
use crate::base::refusal::require;
use crate::base::text::{compile_pattern, is_safe_path};
use crate::contract::requirements::{CHECK_EVIDENCE, REVIEW_EVIDENCE, SNAPSHOT_EVIDENCE};

impl Rules<'_> {
    pub(super) fn execution(&mut self) {
        let Some(execution) = &self.spec.execution else { return };
        let driven = self.spec.runner.as_ref().is_some_and(|runner| runner.executor == Executor::Agent);
        require!(self, driven, "/execution", "needs `runner.executor: agent`");
        let recurs = execution.template.as_ref().map(|template| template.outline.recur.as_ref());
        let has_one_shape = matches!((&self.spec.work_plan, recurs), (Some(_), None) | (None, Some(Some(_))));
        require!(self, has_one_shape, "/execution", "needs either a `workPlan`, or a `template` with `recur`");
        require!(self, self.spec.evolving().is_none(), "/evolution/enabled", "must be false in a managed loop");
        self.problems.extend(invalid_globs(&[], &execution.safeguards, "/execution/safeguards"));
        let is_known = execution.flow.iter().all(|name| execution.flows.contains_key(name));
        require!(self, is_known, "/execution/flow", "must be one of `execution.flows`");
        let patterns = execution.skills.values().flat_map(|skill| &skill.forbidden_patterns);
        self.problems.extend(
            patterns.filter_map(|pattern| Some(Problem::new("/execution/skills", compile_pattern(pattern).err()?))),
        );
        for (id, part) in &execution.parts {
            let at = format!("/execution/parts/{id}");
            let planned = self.spec.work_plan.iter().flat_map(|plan| &plan.parts).any(|part| part.id == *id);
            require!(self, planned, &at, "no Part is called `{id}`");
            for name in part.skills.iter().flatten() {
                require!(self, execution.skills.contains_key(name), &at, "`execution.skills` has no {name:?}");
            }
            for path in part.files.values() {
                require!(self, is_safe_path(path), &at, "{path:?} must be a relative path without `..`");
            }
        }
    }

    pub(super) fn observable(&mut self, at: &str, kind: &str) {
        require!(
            self,
            [CHECK_EVIDENCE, REVIEW_EVIDENCE, SNAPSHOT_EVIDENCE].contains(&kind),
            format!("{at}/requiredEvidence"),
            "a managed loop observes `{CHECK_EVIDENCE}`, `{REVIEW_EVIDENCE}` and `{SNAPSHOT_EVIDENCE}` evidence, not `{kind}`"
        );
    }
}
