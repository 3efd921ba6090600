//! Programs.

pub(crate) mod claude;
pub(crate) mod codex;
pub(crate) mod gemini;
pub(crate) mod opencode;
pub(crate) mod reply;
pub(crate) mod turn_state;
pub(crate) mod vendor;
