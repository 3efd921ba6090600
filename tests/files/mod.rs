//! The user's files and secrets.

pub(crate) mod apply;
pub(crate) mod checkout;
mod repositories;
pub(crate) mod secrets;
