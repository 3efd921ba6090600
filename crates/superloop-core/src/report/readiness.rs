//! Whether a loop's work is fit to merge, and what a plan is likely to cost.

use serde::Serialize;
use superloop_protocol::{BackendName, Concern, Event, EventKind, Name, Progress, StopCause, Verdict};

use super::events::backends;
use super::summary::{BaseMoved, Report};
use crate::base::text::{counted, headline, listed, named};
use crate::base::views::views;
use crate::gate::pinning::Pinning;
use crate::state::outcome::Outcome;

/// Whether one aspect of the work allows a merge.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, schemars::JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Signal {
    /// Nothing stands in the way.
    Go,
    /// The work may be merged once a human has read the reasons.
    Caution,
    /// The work should not be merged.
    NoGo,
}

views! {
    /// Whether a loop's work is fit to merge, aspect by aspect.
    pub struct Readiness {
        /// The loop's name.
        #[serde(rename = "loop")]
        pub name: Name,
        /// The loop's goal.
        pub goal: String,
        /// Whether no aspect says no-go.
        pub go: bool,
        /// The assessment of each aspect.
        pub aspects: Vec<Aspect>,
        /// The concerns about the work, with who has accepted each.
        pub concerns: Vec<Concern>,
        /// Which of the changed functions are pinned by tests.
        pub pinning: Option<Pinning>,
        /// What the assessment does not cover.
        pub not_checked: Vec<String>,
    }

    /// The assessment of one aspect of the work.
    pub struct Aspect {
        /// `quality`, `time`, `cost`, `safety` or `delivery`.
        pub name: String,
        /// The worst signal among its reasons.
        pub signal: Signal,
        /// The reasons for the signal.
        pub reasons: Vec<String>,
    }

    /// A cost estimate, based on the project's proven loops whose cost is known.
    pub struct Estimate {
        /// The low estimate, in US dollars.
        pub least_usd: f64,
        /// The high estimate, in US dollars.
        pub most_usd: f64,
        /// The number of loops that it is based on.
        pub loops: usize,
    }
}

/// What only the repository and the loop's files can tell about a result.
#[derive(Default)]
pub struct Inventory {
    /// What an audit of the receipt finds wrong.
    pub audit_faults: Vec<String>,
    /// The files on the branch that the user had never committed.
    pub uncommitted: Vec<String>,
    /// The uncommitted files that hold a secret.
    pub secrets: Vec<String>,
    /// Whether the result's branch has been deleted.
    pub is_branch_deleted: bool,
}

type Reasons = Vec<(Signal, String)>;

impl Readiness {
    pub(crate) fn of(report: &Report, progress: &Progress, events: &[Event], inventory: &Inventory) -> Self {
        let aspects = [
            ("quality", quality(report)),
            ("time", time(report, progress)),
            ("cost", cost(report, progress)),
            ("safety", safety(report, progress, events, inventory)),
            ("delivery", delivery(report, events, inventory)),
        ];
        let aspects = Vec::from(aspects.map(|(name, reasons)| {
            let signal = reasons.iter().map(|(signal, _)| *signal).max().unwrap_or(Signal::Go);
            Aspect { name: name.into(), signal, reasons: reasons.into_iter().map(|(_, reason)| reason).collect() }
        }));
        Self {
            name: report.name.clone(),
            goal: report.goal.clone(),
            go: aspects.iter().all(|aspect| aspect.signal != Signal::NoGo),
            aspects,
            concerns: report.concerns.clone(),
            pinning: report.pinning.clone(),
            not_checked: report.assurance.not_checked.clone(),
        }
    }
}

fn quality(Report { outcome, reason, assurance, .. }: &Report) -> Reasons {
    if *outcome != Outcome::Proven {
        return vec![(Signal::NoGo, format!("the goal is not proven: {}", headline(reason, 600)))];
    }
    let facts = [reason].into_iter().chain(&assurance.established).map(|fact| (Signal::Go, fact.clone()));
    let doubts = [
        (!assurance.flaky.is_empty()).then(|| format!("{} passed only on a rerun", listed(&assurance.flaky))),
        assurance.counter_evidence.is_empty().then(|| "no check shows that the work did anything".into()),
    ];
    facts.chain(doubts.into_iter().flatten().map(|doubt| (Signal::Caution, doubt))).collect()
}

fn time(report: &Report, Progress { limits, .. }: &Progress) -> Reasons {
    let limit = limits.max_time_ms.map(|limit| format!(", of {} allowed", counted(limit / 1000, "second")));
    let took = format!("{} in {}", counted(report.iterations, "attempt"), counted(report.elapsed_ms / 1000, "second"));
    vec![(
        if report.cause == Some(StopCause::OutOfTime) { Signal::NoGo } else { Signal::Go },
        took + &limit.unwrap_or_default(),
    )]
}

fn cost(report: &Report, Progress { limits, spent, .. }: &Progress) -> Reasons {
    let signal = match (report.cause, report.cost_usd) {
        (Some(StopCause::OutOfMoney | StopCause::OutOfTokens), _) => Signal::NoGo,
        (_, Some(usd)) if limits.max_usd.is_none_or(|limit| usd <= limit) => Signal::Go,
        _ => Signal::Caution,
    };
    let known = (spent.usd > 0.0 || report.cost_usd.is_some()).then(|| format!("${:.2}", spent.usd));
    let unknown =
        report.cost_usd.is_none().then(|| format!("{} of unknown cost", counted(spent.unpriced_turns, "turn")));
    let limit = limits.max_usd.map(|limit| format!(", of ${limit:.2} allowed"));
    vec![(signal, Vec::from_iter(known.into_iter().chain(unknown)).join(" and ") + &limit.unwrap_or_default())]
}

fn safety(report: &Report, progress: &Progress, events: &[Event], inventory: &Inventory) -> Reasons {
    if !inventory.secrets.is_empty() {
        return vec![(Signal::NoGo, format!("the branch has uncommitted secrets, in {}", named(&inventory.secrets)))];
    }
    let inspection = progress.goal.as_ref().and_then(|gate| gate.inspection.as_ref());
    let allowed = inspection.map(|inspection| &inspection.allowed).filter(|allowed| !allowed.is_empty());
    let doubts = [
        (!backends(events).into_iter().all(BackendName::confines))
            .then(|| "agents or checks ran without a sandbox".into()),
        allowed.map(|files| format!("{} changed under --allow-edit", listed(files))),
        report.plan.as_ref().filter(|plan| plan.unseen).map(|_| "the plan was approved unseen".into()),
        progress.vetoes.iter().any(|veto| veto.is_overruled).then(|| "a human overruled a veto".into()),
        (!inventory.uncommitted.is_empty())
            .then(|| format!("the branch includes your uncommitted changes to {}", named(&inventory.uncommitted))),
    ];
    let doubts: Vec<_> = doubts.into_iter().flatten().map(|doubt| (Signal::Caution, doubt)).collect();
    if doubts.is_empty() {
        vec![(Signal::Go, "all that ran was in a sandbox, and no protection was lifted".into())]
    } else {
        doubts
    }
}

fn delivery(report: &Report, events: &[Event], inventory: &Inventory) -> Reasons {
    if !inventory.audit_faults.is_empty() {
        return inventory
            .audit_faults
            .iter()
            .map(|fault| (Signal::NoGo, format!("the audit fails: {fault}")))
            .collect();
    }
    let Some(branch) = &report.branch else {
        return match report.outcome {
            Outcome::Proven => vec![(Signal::Caution, "the files went into a folder, with no commit to revert".into())],
            _ => vec![(Signal::NoGo, "nothing has been handed over".into())],
        };
    };
    if inventory.is_branch_deleted {
        return vec![(Signal::Caution, format!("the branch `{branch}` has been deleted"))];
    }
    if let Some(BaseMoved { branch: base, commits }) = &report.base_moved {
        let commits = counted(*commits, "commit");
        return vec![(Signal::Caution, format!("`{base}` has gained {commits} that the proof does not cover"))];
    }
    let results = events
        .iter()
        .filter_map(|event| if let EventKind::RunRecorded(run) = &event.kind { run.log.results.first() } else { None });
    let passes: Vec<_> =
        results.filter(|result| result.verdict == Verdict::Pass).map(|result| result.item_id.as_str()).collect();
    let ids = report.parts.iter().map(|part| part.id.to_string());
    let reopened: Vec<_> = ids.filter(|id| passes.iter().filter(|passed| *passed == id).count() > 1).collect();
    vec![match &reopened[..] {
        [] => (Signal::Go, format!("the branch `{branch}` has one commit for each Part that changed a file")),
        parts => (
            Signal::Caution,
            format!("on the branch `{branch}`, {} took several commits, which revert together", listed(parts)),
        ),
    }]
}

impl Estimate {
    /// Estimates a plan of `parts` Parts from the lowest and highest past cost of a Part. `None` without such history.
    pub fn of(parts: usize, history: &[Report]) -> Option<Self> {
        let proven = history.iter().filter(|report| report.outcome == Outcome::Proven);
        let costs: Vec<_> = proven
            .filter_map(|report| Some(report.cost_usd? / report.parts.len().max(1) as f64 * parts as f64))
            .collect();
        let (least_usd, most_usd) = (costs.iter().copied().reduce(f64::min)?, costs.iter().copied().reduce(f64::max)?);
        Some(Self { least_usd, most_usd, loops: costs.len() })
    }
}

impl Signal {
    /// What reports call it.
    pub fn word(self) -> &'static str {
        match self {
            Self::Go => "go",
            Self::Caution => "caution",
            Self::NoGo => "no-go",
        }
    }
}
