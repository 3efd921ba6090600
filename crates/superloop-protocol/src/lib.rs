//! The documents of the `superloop/v2` protocol as types, with strict parsing, digests and schemas.
//!
//! ```
//! use superloop_protocol::{Outline, Source};
//!
//! let source = Source::new("goal.yaml", "goal: Parse quoted fields\nverfy: [cargo test]\n");
//! let invalid = source.parse::<Outline>().unwrap_err();
//! assert!(invalid.to_string().starts_with("goal.yaml:2:1: /verfy: unknown key; did you mean `verify`?"));
//! ```

mod backend;
mod bounds;
mod case;
mod check;
mod contract;
mod delivery;
mod digest;
mod document;
mod evaluation;
mod event;
mod experiment;
mod explain;
mod flow;
mod impact;
mod lesson;
mod locate;
mod locks;
mod macros;
mod names;
mod outline;
mod planning;
mod problem;
mod progress;
mod proposal;
mod provider;
mod receipt;
mod recurring;
mod reply;
mod run_log;
mod schema;
mod settings;
mod skill;
mod state;
mod strict;
mod study;
mod team;
mod time;
mod turn;
mod version;

pub use backend::*;
#[doc(hidden)]
pub use case::*;
pub use check::*;
pub use contract::*;
pub use delivery::*;
pub use digest::Digest;
pub use document::{Document, Format, Source};
pub use evaluation::*;
pub use event::*;
pub use experiment::*;
pub use flow::*;
pub use impact::*;
pub use lesson::*;
#[doc(hidden)]
pub use locks::*;
pub use names::*;
pub use outline::*;
#[doc(hidden)]
pub use planning::*;
pub use problem::{Invalid, Problem};
pub use progress::*;
pub use proposal::*;
pub use provider::*;
pub use receipt::*;
pub use recurring::*;
pub use reply::*;
pub use run_log::*;
pub use schema::{Kind, Schema, generate_schemas};
pub use settings::*;
pub use skill::*;
pub use state::*;
pub use strict::to_value;
#[doc(hidden)]
pub use study::*;
pub use team::*;
pub use time::{InvalidTimestamp, Timestamp};
pub use turn::*;
pub use version::{FORMAT, FromTheFuture};
