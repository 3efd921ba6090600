//! The impact review, as users and the evaluator read it.

use superloop_protocol::{ChangedDefinition, Impact, ImpactLevel, ObjectId};

use crate::base::text::headline;
use crate::base::views::views;
use crate::gate::state::GateState;
use crate::gate::verdict::describe_caller;

views! {
    /// How far the whole change reaches.
    pub struct ImpactReport {
        /// The tree that was reviewed. Any other tree has a review of its own.
        pub tree: ObjectId,
        /// The overall level of impact.
        pub level: ImpactLevel,
        /// Why it has that level.
        pub reasons: Vec<String>,
        /// Each definition, caller, dependency and configuration file, in a line.
        pub findings: Vec<String>,
        /// Whether a human has accepted the risk.
        pub is_accepted: bool,
    }
}

impl ImpactReport {
    pub(crate) fn of(gate: &GateState<'_>) -> Option<Self> {
        let Impact { level, reasons, definitions, configuration, dependencies, unread, .. } = gate.impact()?;
        let definitions = definitions.iter().map(|ChangedDefinition { path, name, is_removed }| {
            format!("{}: `{name}` in `{path}`", if *is_removed { "Removed" } else { "Changed" })
        });
        let callers = gate.coverage().into_iter().map(|(caller, is_covered)| {
            let coverage = is_covered.map_or("Not tried", |is| if is { "Covered" } else { "Not covered" });
            format!("{coverage}: {}", describe_caller(caller))
        });
        let findings = (definitions.chain(callers))
            .chain(dependencies.iter().map(|name| format!("Dependency: `{name}`")))
            .chain(configuration.iter().map(|path| format!("Configuration: `{path}`")))
            .chain(unread.iter().map(|path| format!("Not parsed: `{path}`")));
        Some(Self {
            tree: gate.work.clone(),
            level: *level,
            reasons: reasons.clone(),
            findings: findings.map(|line| headline(&line, 400)).collect(),
            is_accepted: gate.is_accepted,
        })
    }
}
