//! SuperLoop's decisions, as pure functions. This crate starts no process and reads no file or
//! clock.
//!
//! There are three verbs: [`plan`] says what to do next, [`admit`] turns a command into an event or
//! refuses it, and [`apply`] folds an event into the state. A [`Journal`] runs them over a
//! [`Store`] and a [`Clock`].
//! The `in_memory` example drives a whole loop with them.
//!
//! ```
//! use superloop_core::{Journal, MemoryStore, Step, Terms, expand};
//! use superloop_protocol::{Name, ObjectId, Origin, Outline, Snapshot, Subject, Timestamp};
//!
//! let mut outline = Outline::new("Parse quoted CSV fields");
//! outline.verify.push("cargo test".into());
//! let contract = expand(&outline, &Terms::new(Name::new("csv"))).unwrap();
//!
//! let id = ObjectId::new("0".repeat(40));
//! let origin = Origin::new(Snapshot { commit: id.clone(), tree: id }, "", true);
//! let clock = || Timestamp::from_millis(0);
//! let generation = "00000000-0000-4000-8000-000000000000";
//! let journal = Journal::create(MemoryStore::default(), clock, contract, generation, origin)?;
//!
//! assert_eq!(journal.plan().step, Step::Start(Subject::Baseline));
//! # Ok::<(), superloop_core::JournalError>(())
//! ```

mod action;
mod admit;
mod amendment;
mod apply;
mod brief;
mod budget;
mod cadence;
mod check;
mod contract;
mod dag;
mod delivery;
mod diagnosis;
mod error;
mod evidence;
mod evolution;
mod flow;
mod gate;
mod globs;
mod guard;
mod journal;
mod lesson;
mod likeness;
mod merge;
mod outline;
mod outlook;
mod plain;
mod plan;
mod planning;
mod proposal;
mod readiness;
mod recipe;
mod recurring;
mod refusal;
mod report;
mod review;
mod revival;
mod rules;
mod schedule;
mod secret;
mod shell;
mod skill;
mod stall;
mod standing;
mod store;
#[doc(hidden)]
pub mod study;
mod symptom;
mod tally;
mod team;
mod text;
mod timeline;
mod veto;
mod wishes;

pub use action::Rights;
pub use admit::{Attribution, Command, Filed, Recorder, admit};
pub use apply::{apply, initial_state};
pub use brief::Brief;
pub use budget::Launch;
pub use check::Check;
pub use contract::Contract;
pub use error::JournalError;
pub use evidence::Evidence;
pub use gate::run_file;
pub use journal::Journal;
pub use outline::{Terms, expand};
pub use plan::{Phase, Plan, Step, Task, plan};
pub use planning::Decision;
pub use refusal::Refusal;
pub use report::{
    Assurance, CounterEvidence, ImpactReport, Intervention, ItemReport, Outcome, PartReport, PlanReport, Report,
    ReviewReport, VetoReport,
};
pub use store::{Clock, Durability, FileFacts, MemoryStore, Store};

use self::internal::*;

/// What SuperLoop's other crates need besides. It is no part of the API, and any release may change it.
#[doc(hidden)]
pub mod internal {
    pub use crate::action::{HUMAN_ONLY, HUMAN_ONLY_REASON, forbids, human_only_pattern};
    pub use crate::amendment::{Amendment, outline_of};
    pub use crate::brief::DIFF_FILE;
    pub use crate::cadence::Due;
    pub use crate::check::script::words;
    pub use crate::check::{
        CheckAnalyzer, CheckEffects, Past, describe_check, fails_gate, hidden_checks, is_good_news,
    };
    pub use crate::contract::CONTRACT;
    pub use crate::delivery::{CiStatus, may_deliver};
    pub use crate::diagnosis::{ProbeRun, describe_reading};
    pub use crate::flow::{FLOWS, read_flow};
    pub use crate::globs::Globs;
    pub use crate::guard::{
        Edit, Findings, Guard, Listing, SETTINGS_FILE, TreeEntry, Trees, VariantSpec, check_kinds, is_code,
        is_loadable, is_test, skill_violations,
    };
    pub use crate::journal::{EVENTS, RECEIPT, check_format};
    pub use crate::lesson::recall;
    pub use crate::merge::merge_lines;
    pub use crate::outline::names_for;
    pub use crate::outlook::{
        BudgetView, EligiblePart, EvolutionView, Exhausted, LockedPart, NextView, Parked, PartsView, Queued,
        StrategyView,
    };
    pub use crate::plain::{Executed, Layout, PlainJournal, Settled, TRANSACTION, instantiate};
    pub use crate::planning::{SHORT_DIGEST, abbreviates};
    pub use crate::proposal::Proposal;
    pub use crate::readiness::{Aspect, Estimate, Inventory, Readiness, Signal};
    pub use crate::recipe::{CAPTURES, RecipePlan, captures_for, recipe_in, unmet};
    pub use crate::recurring::{contract_for, new_items};
    pub use crate::review::steers;
    pub use crate::revival::ResumeScope;
    pub use crate::secret::{gains_secret, is_secret_file, secrets_in_file, secrets_in_variable};
    pub use crate::shell::{missed_path, missing_tool, required_programs};
    pub use crate::skill::read_skill;
    pub use crate::standing::{LoopStatus, Skip, Status};
    pub use crate::symptom::{failure_signature, failures_in, salient};
    pub use crate::tally::{count_tests, junit_lines};
    pub use crate::team::pause_after;
    pub use crate::text::{headline, is_safe_path, named, printable, slug};
    pub use crate::timeline::{Moment, RunReport, timeline};
    pub use crate::wishes::{Available, RoleOptions};
}
