//! How a contract's permissions and outputs map to human gates and to the rights of agents.

use std::sync::LazyLock;

use regex::Regex;
use superloop_protocol::{Ability, ActionKind, Id, LoopSpec, Output, Permission, Role, TeamRole};

pub(crate) struct Action {
    pub(crate) kind: ActionKind,
    /// The permission or output, as it is written.
    pub(crate) value: String,
    /// Its name in the lists of `humanGates`.
    pub(crate) id: String,
    /// Whether only a human may take it.
    pub(crate) is_outward: bool,
}

pub(crate) fn actions(spec: &LoopSpec) -> impl Iterator<Item = Action> {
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

/// Commands that act beyond the machine or decide for a human, by their first words. No agent may
/// run one, since each takes a human's grant.
pub const HUMAN_ONLY: [&str; 32] = [
    "git push",
    "gh pr create",
    "gh pr merge",
    "gh pr comment",
    "gh pr review",
    "gh issue create",
    "gh issue comment",
    "gh release create",
    "gh workflow run",
    "glab mr create",
    "glab mr merge",
    "cargo publish",
    "npm publish",
    "pnpm publish",
    "yarn publish",
    "twine upload",
    "uv publish",
    "poetry publish",
    "docker push",
    "kubectl apply",
    "kubectl delete",
    "helm install",
    "helm upgrade",
    "terraform apply",
    "terraform destroy",
    "loopctl run --resume",
    "loopctl run --approve",
    "loopctl part reopen",
    "loopctl goal resolve",
    "loopctl proposal decide",
    "loopctl trust",
    "loopctl deliver",
];

/// Finds a [`HUMAN_ONLY`] command where a shell would run it, in a script or in the JSON that holds one.
/// It suits `grep -E` too.
pub fn human_only_pattern() -> String {
    let options = "( +[-+][^ ]*| +-[CcnR] +[^ ]+)* +";
    let commands = HUMAN_ONLY.map(|command| command.replacen(' ', "\0", 1).replace(' ', " +").replace('\0', options));
    let start = r#"(^|[;&(`]|\| |\\n|"command": ?"|sh -l?c \\?['"]|(then|do|else) )"#;
    format!(
        "{start} *((sudo|env|exec|command|time|timeout +[0-9a-z]+|npx|python3? +-m|[A-Za-z_]+=[^ ]*) +)*([^ ]*/)?({})($|[^a-z-])",
        commands.join("|")
    )
}

/// Why an agent may not run this script, if it may not.
pub fn forbids(script: &str) -> Option<&'static str> {
    static PATTERN: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(&human_only_pattern()).expect("the pattern is valid"));
    script.lines().any(|line| PATTERN.is_match(line) && !line.contains("--dry-run")).then_some(HUMAN_ONLY_REASON)
}

/// The message for an agent that tries to run a [`HUMAN_ONLY`] command.
pub const HUMAN_ONLY_REASON: &str =
    "Only a human may push, publish, deploy or approve. Finish without it, or reply blocked.";

/// What a contract permits an agent to do, besides reading.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Rights {
    /// Whether the agent may edit files.
    pub may_edit: bool,
    /// Whether the agent may run commands.
    pub may_run: bool,
}

impl Rights {
    pub(crate) fn within(self, post: Option<&TeamRole>) -> Self {
        let has = |ability| {
            post.and_then(|post| post.permissions.as_ref()).is_none_or(|abilities| abilities.contains(&ability))
        };
        Self { may_edit: self.may_edit && has(Ability::Edit), may_run: self.may_run && has(Ability::Run) }
    }

    pub(crate) fn of(role: Role, spec: &LoopSpec) -> Self {
        let is_for_humans =
            |permission| spec.safety.human_gates.human_only.contains(&Id::new(of_permission(permission).id));
        let is_granted = |permission| {
            role == Role::Worker && spec.handoff.permissions.contains(&permission) && !is_for_humans(permission)
        };
        Self {
            may_edit: is_granted(Permission::WriteWorktree) || is_granted(Permission::WriteLocalFiles),
            may_run: is_granted(Permission::RunTests) || is_granted(Permission::RunApprovedTools),
        }
    }
}
