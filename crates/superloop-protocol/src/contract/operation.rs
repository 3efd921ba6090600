//! How a loop finds work, who does and judges it, where it is kept and when it runs.

use serde_json::{Map, Value};

use crate::macros::{apply, choice, object};
use crate::{Id, Name, Verdict};

#[apply(object)]
pub struct Discovery {
    #[schemars(length(min = 1))]
    pub sources: Vec<DiscoverySource>,
    pub ranking: Ranking,
    #[schemars(range(min = 1, max = 50))]
    pub max_items_per_run: usize,
}

#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
pub struct DiscoverySource {
    #[serde(rename = "type")]
    #[schemars(length(min = 1))]
    pub kind: String,
    #[schemars(length(min = 3))]
    pub description: String,
    /// The protocol leaves a source open to whatever its type needs.
    #[serde(flatten)]
    pub details: Map<String, Value>,
}

#[apply(object)]
pub struct Ranking {
    #[schemars(length(min = 3))]
    pub strategy: String,
    pub deterministic_first: bool,
}

#[apply(object)]
pub struct Handoff {
    #[schemars(length(min = 3))]
    pub worker: String,
    pub isolation: Isolation,
    pub worktree: Option<Worktree>,
    #[schemars(length(min = 1))]
    pub permissions: Vec<Permission>,
    #[schemars(length(min = 10))]
    pub prompt: String,
}

#[apply(choice)]
#[non_exhaustive]
pub enum Isolation {
    Worktree,
    Branch,
    TaskDirectory,
    Thread,
    None,
}

#[apply(object)]
pub struct Worktree {
    pub enabled: bool,
    #[schemars(length(min = 1))]
    pub branch_prefix: String,
}

#[apply(choice)]
#[non_exhaustive]
pub enum Permission {
    ReadRepo,
    ReadLocalFiles,
    ReadApprovedSources,
    WriteWorktree,
    WriteLocalFiles,
    RunTests,
    RunApprovedTools,
    OpenPr,
    CommentIssue,
    WriteExternalSystem,
    Deploy,
    Merge,
    DeleteData,
    SpendMoney,
    ChangePermissions,
}

#[apply(object)]
pub struct Verification {
    #[schemars(length(min = 3))]
    pub evaluator: String,
    #[schemars(extend("const" = true))]
    pub independent: bool,
    pub default_stance: Stance,
    #[schemars(length(min = 1), extend("uniqueItems" = true))]
    pub required_evidence: Vec<Id>,
    #[schemars(extend("uniqueItems" = true))]
    pub commands: Vec<String>,
    #[schemars(length(equal = 4), extend("uniqueItems" = true))]
    pub verdicts: Vec<Verdict>,
}

#[apply(choice)]
#[non_exhaustive]
pub enum Stance {
    AssumeBroken,
    Neutral,
}

#[apply(object)]
#[non_exhaustive]
pub struct Persistence {
    #[schemars(length(min = 1))]
    pub state_path: String,
    #[schemars(length(min = 1))]
    pub run_log_dir: String,
    #[schemars(length(min = 1))]
    pub inbox_path: String,
    #[schemars(length(min = 1))]
    pub decisions_path: String,
    #[schemars(length(min = 1))]
    pub strategy_path: Option<String>,
    #[schemars(length(min = 1))]
    pub experiment_dir: Option<String>,
}

impl Persistence {
    /// The directory that holds a project's loops.
    pub const LOOPS: &str = ".superloop/loops";

    /// The standard layout of the loop `name`.
    pub fn standard(name: &Name, evolves: bool) -> Self {
        let path = |entry: &str| format!("{}/{name}/{entry}", Self::LOOPS);
        Self {
            state_path: path("state.json"),
            run_log_dir: path("runs"),
            inbox_path: path("inbox.md"),
            decisions_path: path("decisions.md"),
            strategy_path: evolves.then(|| path("strategy.json")),
            experiment_dir: evolves.then(|| path("experiments")),
        }
    }
}

#[apply(object)]
pub struct Schedule {
    pub runtime: Runtime,
    #[schemars(length(min = 1))]
    pub cadence: String,
    #[schemars(length(min = 1))]
    pub timezone: String,
    #[schemars(range(min = 1, max = 360))]
    pub timeout_minutes: u64,
    pub concurrency: Concurrency,
}

#[apply(choice)]
#[non_exhaustive]
pub enum Runtime {
    Manual,
    GithubActions,
    CodexAutomation,
    Cron,
    CloudScheduler,
    Custom,
}

#[apply(object)]
pub struct Concurrency {
    #[schemars(length(min = 1))]
    pub group: String,
    pub cancel_in_progress: bool,
}

#[apply(object)]
pub struct Runner {
    pub executor: Executor,
    #[schemars(length(min = 1))]
    pub command: Option<String>,
    #[schemars(length(min = 1))]
    pub working_directory: String,
    #[schemars(range(min = 1, max = 3600))]
    pub poll_seconds: u64,
}

#[apply(choice)]
#[non_exhaustive]
pub enum Executor {
    DryRun,
    Command,
    Agent,
}
