//! A loop as a task, and a message as an operation.

use a2a::{Artifact, Message, Part, PartContent, Role, Task, TaskState, TaskStatus};
use serde_json::json;
use superloop_protocol::{Digest, StopCause, to_value};
use superloop_runner::Outcome;

use crate::app::Caller;
use crate::error::{Error, Result};
use crate::operations::read::OnLoop;
use crate::operations::steer::{self, OnPlan, OnTree, Words};
use crate::operations::typed;
use crate::tokens::Scope;
use crate::views::{Detail, Summary};

pub(super) fn task_of(caller: &Caller, id: &str) -> Result<Task> {
    let home = caller.find(id)?;
    let Detail { summary, report, is_cancelled, .. } = Detail::of(id, &home)?;
    let report = report.ok_or_else(|| Error::new("not-found", "a plain loop is not an A2A task"))?;
    let state = match (summary.outcome, summary.cause) {
        (Outcome::Running, _) => TaskState::Working,
        (Outcome::Proven | Outcome::Idle | Outcome::Completed, _) => TaskState::Completed,
        (_, Some(StopCause::Rejected)) => TaskState::Rejected,
        _ if is_cancelled => TaskState::Canceled,
        // A crash has ended nothing: any message resumes it.
        (Outcome::NeedsHuman | Outcome::Interrupted, _) => TaskState::InputRequired,
        _ => TaskState::Failed,
    };
    let parts = match report.waiting_plan() {
        Some(plan) => {
            let questions: String = plan.proposed.questions.iter().map(|question| format!("\n{question}")).collect();
            let text = format!(
                "The plan waits. Send `approve {0}`, `reject {0}`, or what should change.{questions}",
                plan.sha256
            );
            vec![Part::text(text), Part::data(json!({ "digest": plan.sha256, "plan": plan }))]
        }
        None if summary.cause == Some(StopCause::NeedsAcceptance) => {
            let text =
                format!("Concerns wait: {}. Send `accept {}`, or what should change.", summary.reason, report.tree);
            vec![Part::text(text), Part::data(json!({ "tree": report.tree, "concerns": report.concerns }))]
        }
        None if state == TaskState::Working => {
            vec![Part::text(format!("{} of {} Parts have passed", summary.parts_passed, summary.parts))]
        }
        None => vec![Part::text(&summary.reason)],
    };
    // Derive the id from the text, so that the same text is the same message.
    let message_id = format!("{:.32}", Digest::of_value(&json!([id, parts])));
    let message = Message {
        message_id,
        task_id: Some(id.into()),
        context_id: Some(id.into()),
        ..Message::new(Role::Agent, parts)
    };

    let artifact = |name: &str, data| Artifact {
        artifact_id: name.into(),
        name: Some(name.into()),
        description: None,
        parts: vec![Part::data(data).with_media_type("application/json")],
        metadata: None,
        extensions: None,
    };
    let receipt = (summary.outcome == Outcome::Proven).then(|| home.signed_receipt()).transpose()?;
    let artifacts =
        receipt.map(|receipt| vec![artifact("receipt", to_value(&receipt)), artifact("report", to_value(&report))]);
    let timestamp = summary.updated_at.and_then(|at| at.to_string().parse().ok());
    let status = TaskStatus { state, message: Some(message), timestamp };
    Ok(Task { id: id.into(), context_id: id.into(), status, artifacts, history: None, metadata: None })
}

/// Starts a goal or, in a task, rules on its plan, accepts its concerns, answers it or guides it.
pub(super) fn act_on(caller: &Caller, message: Message) -> Result<Summary> {
    let text = message.parts.iter().filter_map(Part::as_text).collect::<Vec<_>>().join("\n");
    let Some(id) = message.task_id.filter(|id| !id.is_empty()) else {
        let data = message
            .parts
            .into_iter()
            .find_map(|part| if let PartContent::Data(data) = part.content { Some(data) } else { None });
        // Numbers have been through protobuf, and come as `3.0`.
        let data = data.map(|data| superloop_protocol::Source::new("data.json", &data.to_string()).value()).transpose();
        let mut start = data.map_err(Error::invalid)?.filter(|data| data.is_object()).unwrap_or(json!({}));
        if start.get("outline").is_none() {
            start["outline"] = json!({ "goal": text });
        }
        return steer::start(caller, typed(start)?);
    };
    let summary = crate::operations::read::summary(caller, &id)?;
    match text.split_whitespace().collect::<Vec<_>>()[..] {
        [ruling @ ("approve" | "reject"), digest] if summary.digest.is_some() => {
            caller.needs(Scope::Approve)?;
            let rule = if ruling == "approve" { steer::approve } else { steer::reject };
            rule(caller, OnPlan { id, digest: digest.into() })
        }
        ["accept", tree] if summary.cause == Some(StopCause::NeedsAcceptance) => {
            caller.needs(Scope::Approve)?;
            steer::accept_risk(caller, OnTree { id, tree: tree.into(), rulings: Vec::new() })
        }
        _ if summary.outcome == Outcome::Running => steer::guide(caller, Words { id, text }),
        _ => steer::answer(caller, Words { id, text }),
    }
}

pub(super) fn cancel(caller: &Caller, id: String) -> Result<Task> {
    task_of(caller, &steer::cancel(caller, OnLoop { id })?.id)
}
