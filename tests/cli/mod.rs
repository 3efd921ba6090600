//! The commands that read a loop, and what all commands have in common.

pub(crate) mod bad_input;
pub(crate) mod common;
pub(crate) mod doctor;
pub(crate) mod input_size;
pub(crate) mod overview;
pub(crate) mod results;
pub(crate) mod settings;
