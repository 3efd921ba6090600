//! Directories that hold a tree, and running commands in them.

pub(crate) mod claim;
pub(crate) mod directory;
pub(crate) mod obstacle;
pub(crate) mod preflight;
pub(crate) mod session;
pub(crate) mod session_spec;
