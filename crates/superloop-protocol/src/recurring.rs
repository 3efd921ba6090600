//! A managed loop that recurs. In each *round* it discovers items, and gives each new one a loop of its own.

use crate::macros::{apply, object};
use crate::{Name, Spent, Stop};

/// Makes an outline the template for each item that is discovered.
#[apply(object)]
#[derive(Default)]
#[non_exhaustive]
pub struct Recur {
    /// A shell command that prints an item on each line, or a JSON list of them.
    #[schemars(pattern(r"\S"))]
    pub discover: Option<String>,
    /// What an agent should look for, instead of a `discover` command.
    #[schemars(pattern(r"\S"))]
    pub ask: Option<String>,
    /// When `loopd` starts a round: an interval such as `every 1d`, or cron.
    #[schemars(pattern(r"\S"))]
    pub cadence: Option<String>,
    /// The time zone of a cron cadence. Defaults to UTC.
    #[schemars(pattern(r"\S"))]
    pub timezone: Option<String>,
    /// The most items in one round. Defaults to 5.
    #[schemars(range(min = 1, max = 50))]
    pub max_items: Option<usize>,
    /// The most items in one day. Defaults to 10.
    #[schemars(range(min = 1, max = 100_000))]
    pub max_daily_items: Option<u64>,
    #[schemars(extend("exclusiveMinimum" = 0))]
    pub max_daily_usd: Option<f64>,
}

/// One piece of recurring work. Its words are a stranger's.
#[apply(object)]
#[doc(hidden)]
pub struct WorkItem {
    pub id: String,
    /// All that the discovery said of it.
    pub text: String,
}

#[apply(object)]
#[derive(Default)]
#[non_exhaustive]
#[doc(hidden)]
pub struct Rounds {
    /// Every item that was given a loop, oldest first.
    pub taken: Vec<Taken>,
    pub latest: Round,
}

#[apply(object)]
#[derive(Default)]
#[non_exhaustive]
#[doc(hidden)]
pub struct Round {
    /// The new items that wait, once there has been a discovery.
    pub queue: Option<Vec<WorkItem>>,
    /// The loops that it has run.
    pub ended: Vec<Name>,
    /// Why it cannot continue.
    pub failure: Option<String>,
}

#[apply(object)]
#[doc(hidden)]
pub struct Taken {
    pub item: WorkItem,
    #[serde(rename = "loop")]
    pub name: Name,
    /// Its share of the day's money.
    pub max_usd: Option<f64>,
    pub ending: Option<Ending>,
}

/// How an item's loop stood when it stopped.
#[apply(object)]
#[doc(hidden)]
pub struct Ending {
    pub stop: Stop,
    pub branch: Option<String>,
    pub attempts: u64,
    pub spent: Spent,
    /// Whether it is unproven, and its worker never once ended well. The next item would fare no better.
    pub has_broken_worker: bool,
}
