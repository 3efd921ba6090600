//! Questions about a loop's state that several layers ask.

pub(crate) mod budget;
pub(crate) mod delivery;
pub(crate) mod evolution;
pub(crate) mod outcome;
pub(crate) mod queries;
pub(crate) mod recurring;
pub(crate) mod team;
