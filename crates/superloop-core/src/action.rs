//! What a contract's permissions and outputs amount to at its human gates.

use superloop_protocol::{ActionKind, Loop, Output, Permission};

pub(crate) struct Action {
    pub(crate) kind: ActionKind,
    /// The permission or output, as it is written.
    pub(crate) value: String,
    /// Its name in the lists of `humanGates`.
    pub(crate) id: String,
    /// Whether only a human may take it.
    pub(crate) is_outward: bool,
}

pub(crate) fn actions(spec: &Loop) -> impl Iterator<Item = Action> {
    spec.handoff.permissions.iter().copied().map(of_permission).chain(spec.outputs.iter().copied().map(of_output))
}

fn of_permission(permission: Permission) -> Action {
    use Permission::*;
    let value = permission.to_string();
    let id = match permission {
        ReadRepo => "read-repository",
        WriteWorktree => "write-isolated-worktree",
        OpenPr => "open-pull-request",
        CommentIssue => "comment-on-issue",
        Deploy => "deploy-production",
        Merge => "merge-pull-request",
        _ => &value,
    };
    let is_inward =
        [ReadRepo, ReadLocalFiles, ReadApprovedSources, WriteWorktree, WriteLocalFiles, RunTests, RunApprovedTools];
    Action { kind: ActionKind::Permission, id: id.to_owned(), value, is_outward: !is_inward.contains(&permission) }
}

fn of_output(output: Output) -> Action {
    let (id, is_outward) = match output {
        Output::PullRequest => (of_permission(Permission::OpenPr).id, true),
        Output::IssueComment => (of_permission(Permission::CommentIssue).id, true),
        Output::InboxUpdate => ("update-inbox".into(), false),
        Output::RunSummary | Output::Patch | Output::Report | Output::Artifact => (format!("write-{output}"), false),
    };
    Action { kind: ActionKind::Output, value: output.to_string(), id, is_outward }
}
