//! What frontends and embedders call.

pub(crate) mod audit;
pub(crate) mod clean;
pub(crate) mod daemon;
pub(crate) mod delivery;
pub(crate) mod doctor;
pub(crate) mod finding;
mod github;
pub(crate) mod hook;
mod issue;
pub(crate) mod optimize;
mod readiness;
pub(crate) mod run;
pub(crate) mod trust;
pub(crate) mod verify;
pub(crate) mod webdriver;
