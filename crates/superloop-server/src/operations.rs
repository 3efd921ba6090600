//! Every operation, defined once. REST, MCP and A2A are three ways to call them.

mod hand_over;
pub(crate) mod lessons;
pub(crate) mod read;
pub(crate) mod steer;
mod verify;

use std::sync::LazyLock;

use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use superloop_protocol::to_value;

use crate::app::Caller;
use crate::error::{Error, Result};
use crate::tokens::Scope::{self, Approve, Read, Run};

/// Defines request types. They reject unknown fields, so that a typo in a name is an error.
macro_rules! inputs {
    ($($item:item)*) => {$(
        #[derive(serde::Deserialize, schemars::JsonSchema)]
        #[serde(rename_all = "camelCase", deny_unknown_fields)]
        $item
    )*};
}

use inputs;

type Call = Box<dyn Fn(&Caller, Value) -> Result<Value> + Send + Sync>;

pub(crate) struct Operation {
    pub(crate) name: &'static str,
    pub(crate) method: &'static str,
    /// Its parameters are fields of the input. The other fields are the query of a GET, or the body of a POST.
    pub(crate) path: &'static str,
    pub(crate) scope: Scope,
    pub(crate) description: &'static str,
    pub(crate) is_tool: bool,
    pub(crate) input: fn(&mut SchemaGenerator) -> Schema,
    pub(crate) output: fn(&mut SchemaGenerator) -> Schema,
    call: Call,
}

impl Operation {
    fn new<I: DeserializeOwned + JsonSchema + 'static, O: Serialize + JsonSchema + 'static>(
        name: &'static str,
        route: &'static str,
        scope: Scope,
        call: fn(&Caller, I) -> Result<O>,
        description: &'static str,
    ) -> Self {
        let (method, path) = route.split_once(' ').unwrap_or_default();
        let call = Box::new(move |caller: &Caller, input| Ok(to_value(&call(caller, typed(input)?)?)));
        Self {
            name,
            method,
            path,
            scope,
            description,
            is_tool: false,
            input: I::json_schema,
            output: O::json_schema,
            call,
        }
    }

    fn tool(self) -> Self {
        Self { is_tool: true, ..self }
    }

    pub(crate) async fn call(&'static self, caller: &Caller, input: Value) -> Result<Value> {
        caller.needs(self.scope)?;
        caller.blocking(move |caller| (self.call)(caller, input)).await
    }

    /// Returns the input schema with all references inlined.
    pub(crate) fn input_schema(&self) -> Value {
        let settings =
            schemars::generate::SchemaSettings::draft2020_12().with(|settings| settings.inline_subschemas = true);
        let mut schema = (self.input)(&mut settings.into_generator()).to_value();
        schema.as_object_mut().map(|fields| fields.entry("properties").or_insert(Value::Object(Default::default())));
        schema
    }
}

pub(crate) fn typed<T: DeserializeOwned>(input: Value) -> Result<T> {
    serde_path_to_error::deserialize(input).map_err(Error::invalid)
}

#[rustfmt::skip]
pub(crate) static OPERATIONS: LazyLock<Vec<Operation>> = LazyLock::new(|| vec![
    Operation::new("get_session", "GET /v1/session", Read, read::session,
        "Tell the caller's scopes, and the folders that it may work in."),
    Operation::new("verify", "POST /v1/verify", Run, verify::verify,
        "Judge the project's uncommitted and unmerged work, or a revision, by running its checks on a copy. Call it before \
         you say that a change is done. If it is `not-proven`, fix what `output` shows and call it again. Show `concerns` \
         to the user.").tool(),
    Operation::new("list_loops", "GET /v1/loops", Read, read::list,
        "List every loop, those that need a human first.").tool(),
    Operation::new("start_goal", "POST /v1/loops", Run, steer::start,
        "Start a loop that works on a copy of the project until the goal is proven by its checks, and then hands over a \
         branch. It returns at once: follow it with wait_for_loop. Unless the caller may approve, nothing runs before a \
         human has approved the plan.").tool(),
    Operation::new("get_loop", "GET /v1/loops/{id}", Read, read::inspect,
        "Tell where a loop stands: its plan, Parts, evidence, reviews and spend.").tool(),
    Operation::new("wait_for_loop", "GET /v1/loops/{id}/wait", Read, read::wait,
        "Wait until a loop stops. If its outcome is still `running`, call this again.").tool(),
    Operation::new("list_runs", "GET /v1/loops/{id}/runs", Read, read::runs,
        "List a loop's attempts and gates, each with what happened in it."),
    Operation::new("get_run", "GET /v1/loops/{id}/runs/{run}", Read, read::attempt,
        "Get one run's diff, output and screenshots."),
    Operation::new("get_diff", "GET /v1/loops/{id}/diff", Read, read::diff,
        "Get a loop's work so far as a patch, proven or not.").tool(),
    Operation::new("get_change", "GET /v1/loops/{id}/change", Read, read::change,
        "Get the same to read: it may be longer, and only names binary files."),
    Operation::new("get_logs", "GET /v1/loops/{id}/logs", Read, read::logs,
        "Read what agents and checks printed, to see why an attempt failed.").tool(),
    Operation::new("list_events", "GET /v1/loops/{id}/events", Read, read::events,
        "Get the next batch of a loop's events."),
    Operation::new("get_report", "GET /v1/loops/{id}/report", Read, read::readiness,
        "Report whether a loop's work is ready to merge, and why."),
    Operation::new("get_receipt", "GET /v1/loops/{id}/receipt", Read, read::receipt,
        "Get the signed statement of what a proven loop has shown, as a DSSE envelope."),
    Operation::new("list_experiments", "GET /v1/loops/{id}/experiments", Read, read::experiments,
        "List a loop's strategy experiments, and any that waits for review."),
    Operation::new("approve_plan", "POST /v1/loops/{id}/approve", Approve, steer::approve,
        "Approve the plan that has this digest, which lets its commands run. Read it first, with get_loop.").tool(),
    Operation::new("reject_plan", "POST /v1/loops/{id}/reject", Approve, steer::reject,
        "Reject the plan that has this digest, which ends the loop.").tool(),
    Operation::new("accept_risk", "POST /v1/loops/{id}/accept-risk", Approve, steer::accept_risk,
        "Accept the concerns about this tree, which get_loop lists. It costs no attempt. Ask the user first.").tool(),
    Operation::new("answer", "POST /v1/loops/{id}/answer", Run, steer::answer,
        "Answer a plan's questions or ask for changes to it, or answer a worker that is blocked. The loop then continues.").tool(),
    Operation::new("send_guidance", "POST /v1/loops/{id}/guide", Run, steer::guide,
        "Add advice to every later brief of a loop, whether or not it is running.").tool(),
    Operation::new("pause_loop", "POST /v1/loops/{id}/pause", Run, steer::pause,
        "Stop a loop once its current attempt has been judged."),
    Operation::new("resume_loop", "POST /v1/loops/{id}/resume", Run, steer::resume,
        "Resume a loop that has stopped, with fresh attempts. New limits and edits take the scope `approve`.").tool(),
    Operation::new("cancel_loop", "POST /v1/loops/{id}/cancel", Run, steer::cancel,
        "Stop a loop now. Its work is kept, and it can be resumed.").tool(),
    Operation::new("close_loop", "POST /v1/loops/{id}/close", Run, steer::close,
        "Set a stopped loop aside, so that it no longer waits for a human. It can still be resumed."),
    Operation::new("apply", "POST /v1/loops/{id}/apply", Approve, hand_over::apply,
        "Bring a loop's work into the project's working tree."),
    Operation::new("deliver", "POST /v1/loops/{id}/deliver", Approve, hand_over::deliver,
        "Push a proven branch to `origin`, and open a draft pull request."),
    Operation::new("rebase", "POST /v1/loops/{id}/rebase", Approve, hand_over::rebase,
        "Replay a proven loop's branch on its base, and prove it again."),
    Operation::new("reopen", "POST /v1/loops/{id}/reopen", Run, steer::reopen,
        "Give a Part or item that is stuck, or else the Goal Gate, its attempts back. It starts nothing."),
    Operation::new("run_gate", "POST /v1/loops/{id}/gate", Run, steer::gate,
        "If you do the work yourself: put the project's files, as they now are, to the gate of a loop that was started \
         with `selfWork` before you changed them. It runs the checks on a copy, and refuses changes to what decides them. \
         If the outcome is `not-proven`, read get_logs, fix the work and call this again.").tool(),
    Operation::new("list_lessons", "GET /v1/lessons", Read, lessons::list,
        "List what a project has learnt from failures, or the lessons that match an error or a task.").tool(),
    Operation::new("add_lesson", "POST /v1/lessons", Run, lessons::add,
        "Keep a lesson for later briefs."),
    Operation::new("forget_lesson", "POST /v1/lessons/{lesson}/forget", Run, lessons::forget,
        "Remove a lesson."),
]);
