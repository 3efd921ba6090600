//! Directories that hold a tree, and running commands in them.

pub(crate) mod directory;
pub(crate) mod preflight;
pub(crate) mod session;
pub(crate) mod session_spec;
