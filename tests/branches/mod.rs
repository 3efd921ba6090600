//! What happens to a branch after "Proven": its commits, follow-ups and rebases.

mod commits;
mod follow_up;
mod rebase;
