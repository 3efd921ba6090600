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

mod base;
mod contract;
mod gate;
mod journal;
mod machine;
#[doc(hidden)]
pub mod optimize;
mod prompt;
mod report;
mod state;
mod verdict;

pub use crate::base::error::JournalError;
pub use crate::base::refusal::Refusal;
pub use crate::base::store::{Clock, Durability, FileFacts, MemoryStore, Store};
pub use crate::contract::attribution::Attribution;
pub use crate::contract::document::Contract;
pub use crate::contract::outline::expand;
pub use crate::contract::permissions::Rights;
pub use crate::contract::terms::Terms;
pub use crate::gate::analysis::CheckEffects;
pub use crate::gate::basis::CounterEvidence;
pub use crate::gate::check::Check;
pub use crate::gate::diff::Diff;
pub use crate::gate::machine::{Gate, GateStep};
pub use crate::gate::memory_trees::MemoryTrees;
pub use crate::gate::pinning::{FunctionPinning, Pinning, PinningStatus};
pub use crate::gate::policy::Policy;
pub use crate::gate::rules::Rule;
pub use crate::gate::trees::{Change, Edit, Listing, TreeEntry, TreeStore};
pub use crate::gate::verdict::GateVerdict;
pub use crate::journal::managed::Journal;
pub use crate::machine::admit::admit;
pub use crate::machine::apply::{apply, initial_state};
pub use crate::machine::command::{Command, Filed, Recorder};
pub use crate::machine::evidence::Evidence;
pub use crate::machine::plan::plan;
pub use crate::machine::planning::Decision;
pub use crate::machine::step::{Phase, Plan, Step, Task};
pub use crate::prompt::brief::Brief;
pub use crate::report::impact::ImpactReport;
pub use crate::report::summary::{
    Assurance, BaseMoved, Intervention, ItemReport, PartReport, PlanReport, Report, ReviewReport, VetoReport,
};
pub use crate::report::verification::VerifyReport;
pub use crate::state::budget::Launch;
pub use crate::state::outcome::Outcome;
pub use crate::verdict::needs::run_file;

/// Items that SuperLoop's other crates need. They are not part of the API, and any release may change them.
#[doc(hidden)]
pub mod internal {
    pub use crate::base::globs::{Globs, invalid_name_glob};
    pub use crate::base::merge::merge_lines;
    pub use crate::base::text::{
        SHORT_DIGEST, abbreviates, counted, excerpt, headline, is_safe_path, named, printable, slug,
    };
    pub use crate::base::title::title_of;
    pub use crate::contract::amendment::{Amendment, outline_of};
    pub use crate::contract::cron::Due;
    pub use crate::contract::document::{CONTRACT, hidden_checks};
    pub use crate::contract::flow::{FLOWS, read_flow};
    pub use crate::contract::follow_up::follow_up;
    pub use crate::contract::outline::names_for;
    pub use crate::contract::permissions::{HUMAN_ONLY, HUMAN_ONLY_REASON, forbids, human_only_pattern};
    pub use crate::contract::proposal::Proposal;
    pub use crate::contract::recipe::{CAPTURES, RecipePlan, captures_for, unmet};
    pub use crate::contract::role_options::{Available, RoleOptions};
    pub use crate::contract::skill::read_skill;
    pub use crate::contract::task_list::{names_task_file, read_task_list};
    pub use crate::gate::check::{describe_check, describe_variant, is_good_news};
    pub use crate::gate::comparison::{Checkout, Preparation, Step};
    pub use crate::gate::failing_tests::{failing, fails_only_as};
    pub use crate::gate::failure_signature::{failure_signature, failures_in, salient};
    pub use crate::gate::file_kind::is_test;
    pub use crate::gate::preflight::{
        Complaint, compares_commits, got_further, has_port_conflict, is_offline, may_do_without, missed_path,
        missing_tool, names_number, paths_in, required_programs, unfound_programs,
    };
    pub use crate::gate::preparation::{IgnoredKind, ignored_kind, preparation};
    pub use crate::gate::rules::conflict_markers::has_conflict_markers;
    pub use crate::gate::rules::reserved::SETTINGS_FILE;
    pub use crate::gate::script::recipe_in;
    pub use crate::gate::secret::{gains_secret, is_secret_file, secrets_in_file, secrets_in_variable};
    pub use crate::gate::shell::{quoted, words};
    pub use crate::gate::test_report::{REPORT_CUT, count_tests, junit_lines, report_lines, without_passes};
    pub use crate::gate::usual_checks::usual_checks;
    pub use crate::journal::managed::{EVENTS, RECEIPT, STATE, check_format};
    pub use crate::journal::v2::{Executed, Layout, PlainJournal, Settled, TRANSACTION, instantiate};
    pub use crate::machine::admit::operator::may_rebase;
    pub use crate::machine::resume::ResumeScope;
    pub use crate::prompt::brief::DIFF_FILE;
    pub use crate::prompt::change_review::ChangeReview;
    pub use crate::prompt::lesson::recall;
    pub use crate::prompt::stop_hook::{Conversation, HookAnswer, Judgement, MAX_BLOCKS, not_checked};
    pub use crate::report::annotation::{Annotation, Topic, annotations};
    pub use crate::report::case_file::describe_reading;
    pub use crate::report::commit_message::{commit_message, conventional, without_trailer};
    pub use crate::report::concern::{concern_details, concern_sections};
    pub use crate::report::markdown;
    pub use crate::report::next_view::{
        BudgetView, EligiblePart, EvolutionView, Exhausted, LockedPart, NextView, Parked, PartsView, Queued,
        StrategyView,
    };
    pub use crate::report::readiness::{Aspect, Estimate, Inventory, Readiness, Signal};
    pub use crate::report::status::{LoopStatus, Skip, Status};
    pub use crate::report::timeline::{Moment, RunReport, timeline};
    pub use crate::report::verification::{CHANGE_FILE, Review, Verification};
    pub use crate::state::delivery::{CiStatus, may_deliver};
    pub use crate::state::recurring::{contract_for, new_items};
    pub use crate::state::team::pause_after;
    pub use crate::verdict::diagnosis::ProbeRun;
    pub use crate::verdict::fixes::takes_fixes;
    pub use crate::verdict::run_gate::{gate_of, hidden_files};
}
