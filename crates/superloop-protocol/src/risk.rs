//! How much harm a piece of work could do.

use crate::macros::{apply, choice};

#[apply(choice)]
#[derive(PartialOrd, Ord)]
#[non_exhaustive]
pub enum Risk {
    Low,
    Medium,
    High,
}
