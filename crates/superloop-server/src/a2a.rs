//! A2A 1.0 over JSON-RPC: a goal is a task.

mod task;

use a2a::{
    A2AError, CancelTaskRequest, GetTaskRequest, JsonRpcId, JsonRpcRequest, JsonRpcResponse, ListTasksRequest,
    ListTasksResponse, SendMessageRequest, SendMessageResponse, StreamResponse, SubscribeToTaskRequest, Task,
    TaskArtifactUpdateEvent, TaskState, TaskStatusUpdateEvent, methods,
};
use axum::body::Body;
use axum::http::{HeaderMap, HeaderName, header};
use axum::response::sse::{Event, KeepAlive, Sse};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Extension, Json, Router};
use futures_util::{StreamExt, stream};
use serde::Serialize;
use serde_json::{Value, json};
use superloop_protocol::to_value;

use self::task::{act_on, cancel, task_of};
use crate::access::{CARD, header_of};
use crate::app::Caller;
use crate::error::{Error, Result};
use crate::operations::read::{Nothing, Wait, list, wait};
use crate::operations::typed;
use crate::tokens::Scope;

pub(crate) fn routes() -> Router {
    Router::new().route(CARD, get(card)).route("/a2a", post(serve))
}

async fn card(headers: HeaderMap) -> Json<Value> {
    let is_secure = header_of(&headers, HeaderName::from_static("x-forwarded-proto")) == Some("https");
    let url = format!(
        "http{}://{}/a2a",
        if is_secure { "s" } else { "" },
        header_of(&headers, header::HOST).unwrap_or_default()
    );
    Json(json!({
        "name": "SuperLoop",
        "description": "Runs a coding agent until a goal is proven by checks, and hands over a branch and a signed receipt.",
        "version": env!("CARGO_PKG_VERSION"),
        "supportedInterfaces": [{ "url": url, "protocolBinding": a2a::TRANSPORT_PROTOCOL_JSONRPC, "protocolVersion": "1.0" }],
        "capabilities": { "streaming": true, "pushNotifications": false },
        "securitySchemes": { "token": { "httpAuthSecurityScheme": { "scheme": "Bearer" } } },
        "securityRequirements": [{ "schemes": { "token": {} } }],
        "defaultInputModes": ["text/plain", "application/json"],
        "defaultOutputModes": ["text/plain", "application/json"],
        "skills": [{
            "id": "prove-goal",
            "name": "Prove a goal",
            "description": "Send a goal as text or, as data, what POST /v1/loops takes. While input is required, send \
                `approve DIGEST`, `reject DIGEST`, `accept TREE`, or an answer.",
            "tags": ["code", "tests"],
            "examples": ["Parse quoted CSV fields"],
        }],
    }))
}

enum Fault {
    /// An authorization error, which is reported through the HTTP status.
    Http(Error),
    Rpc(A2AError),
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        Self::Rpc(match error.code() {
            "forbidden" | "too-many" => return Self::Http(error),
            "not-found" => A2AError::new(a2a::error_code::TASK_NOT_FOUND, error.to_string()),
            "io" | "git" => A2AError::internal(error.to_string()),
            _ => A2AError::invalid_params(error.to_string()),
        })
    }
}

impl From<A2AError> for Fault {
    fn from(error: A2AError) -> Self {
        Self::Rpc(error)
    }
}

async fn serve(Extension(caller): Extension<Caller>, headers: HeaderMap, body: Body) -> Result<Response> {
    // Every response is a task, which reveals its loop's state.
    caller.needs(Scope::Read)?;
    let (id, outcome) = match serde_json::from_slice::<JsonRpcRequest>(&crate::rest::read(body).await?) {
        Ok(request) => (request.id.clone(), answer(&caller, &headers, request).await),
        Err(error) if error.is_data() => (JsonRpcId::Null, Err(A2AError::invalid_request(error.to_string()).into())),
        Err(error) => (JsonRpcId::Null, Err(A2AError::parse_error(error.to_string()).into())),
    };
    outcome.or_else(|fault| match fault {
        Fault::Http(error) => Err(error),
        Fault::Rpc(error) => Ok(Json(JsonRpcResponse::error(id, error.to_jsonrpc_error())).into_response()),
    })
}

fn success(id: &JsonRpcId, result: &impl Serialize) -> JsonRpcResponse {
    JsonRpcResponse::success(id.clone(), to_value(result))
}

async fn answer(caller: &Caller, headers: &HeaderMap, request: JsonRpcRequest) -> std::result::Result<Response, Fault> {
    if let Some(version) =
        header_of(headers, HeaderName::from_static("a2a-version")).filter(|version| !version.starts_with("1."))
    {
        return Err(A2AError::version_not_supported(version).into());
    }
    let (JsonRpcRequest { id, method, params, .. }, get) =
        (request, |id: String| caller.blocking(move |caller| task_of(caller, &id)));
    let params = params.unwrap_or(json!({}));
    let result = match method.as_str() {
        methods::SEND_MESSAGE | methods::SEND_STREAMING_MESSAGE => {
            caller.needs(Scope::Run)?;
            let SendMessageRequest { message, configuration, .. } = typed(params)?;
            if let Some(task) = &message.task_id {
                is_open(&get(task.clone()).await?)?;
            }
            let mut task = caller.blocking(|caller| task_of(caller, &act_on(caller, message)?.id)).await?;
            if method == methods::SEND_STREAMING_MESSAGE {
                return Ok(streamed(caller.clone(), id, task));
            }
            let is_blocking = configuration.and_then(|configuration| configuration.return_immediately) != Some(true);
            while is_blocking && task.status.state == TaskState::Working {
                task = next(caller, &task).await?;
            }
            to_value(&SendMessageResponse::Task(task))
        }
        methods::SUBSCRIBE_TO_TASK => {
            let task = get(typed::<SubscribeToTaskRequest>(params)?.id).await?;
            return is_open(&task).map(|()| streamed(caller.clone(), id, task));
        }
        methods::GET_TASK => to_value(&get(typed::<GetTaskRequest>(params)?.id).await?),
        methods::LIST_TASKS => {
            let request = typed(params)?;
            to_value(&caller.blocking(|caller| page(caller, request)).await?)
        }
        methods::CANCEL_TASK => {
            caller.needs(Scope::Run)?;
            let task = get(typed::<CancelTaskRequest>(params)?.id).await?;
            is_open(&task).map_err(|_| A2AError::task_not_cancelable(&task.id))?;
            to_value(&caller.blocking(move |caller| cancel(caller, task.id)).await?)
        }
        methods::GET_EXTENDED_AGENT_CARD => {
            return Err(A2AError::unsupported_operation("there is no extended card").into());
        }
        known if methods::is_valid(known) => return Err(A2AError::push_notification_not_supported().into()),
        unknown => return Err(A2AError::method_not_found(unknown).into()),
    };
    Ok(Json(success(&id, &result)).into_response())
}

fn is_open(task: &Task) -> std::result::Result<(), Fault> {
    let over = || A2AError::unsupported_operation("the task is over; start another, or resume its loop").into();
    if task.status.state.is_terminal() { Err(over()) } else { Ok(()) }
}

/// Returns the task once its loop has stopped, or after a short wait.
async fn next(caller: &Caller, task: &Task) -> Result<Task> {
    let id = task.id.clone();
    caller.blocking(|caller| task_of(caller, &wait(caller, Wait { id, seconds: Some(2) })?.id)).await
}

fn page(caller: &Caller, request: ListTasksRequest) -> Result<ListTasksResponse> {
    let loops = list(caller, Nothing {})?
        .loops
        .into_iter()
        .filter(|it| request.context_id.as_ref().is_none_or(|id| *id == it.id));
    let mut tasks: Vec<_> = loops.filter_map(|it| task_of(caller, &it.id).ok()).collect();
    tasks.retain(|task| {
        request.status.as_ref().is_none_or(|state| [&task.status.state, &TaskState::Unspecified].contains(&state))
    });
    tasks.retain(|task| task.status.timestamp >= request.status_timestamp_after);
    tasks.sort_by_key(|task| std::cmp::Reverse(task.status.timestamp));
    let skipped = request.page_token.filter(|token| !token.is_empty()).map_or(Ok(0), |token| token.parse());
    let skipped: usize = skipped.map_err(|_| Error::invalid("invalid page token"))?;
    let (page_size, total) = (request.page_size.filter(|size| *size > 0).unwrap_or(50).min(100), tasks.len());
    let mut tasks: Vec<_> = tasks.into_iter().skip(skipped).take(page_size as usize).collect();
    tasks.iter_mut().filter(|_| request.include_artifacts != Some(true)).for_each(|task| task.artifacts = None);
    let next = Some(skipped + tasks.len()).filter(|next| *next < total);
    Ok(ListTasksResponse {
        tasks,
        next_page_token: next.map(|next| next.to_string()).unwrap_or_default(),
        page_size,
        total_size: total as i32,
    })
}

/// The task, and then each change of it, until it is over or needs input.
fn streamed(caller: Caller, id: JsonRpcId, task: Task) -> Response {
    let first = stream::iter([Ok(StreamResponse::Task(task.clone()))]);
    let changes = stream::unfold((caller, Some(task)), async |(caller, before)| {
        let before = before.filter(|task| task.status.state == TaskState::Working)?;
        let task = match next(&caller, &before).await {
            Ok(task) => task,
            Err(error) => return Some((vec![Err(error)], (caller, None))),
        };
        let (task_id, context_id) = (|| task.id.clone(), || task.context_id.clone());
        let artifacts = task.artifacts.clone().into_iter().flatten().map(|artifact| {
            let (append, last_chunk, metadata) = (None, Some(true), None);
            StreamResponse::ArtifactUpdate(TaskArtifactUpdateEvent {
                task_id: task_id(),
                context_id: context_id(),
                artifact,
                append,
                last_chunk,
                metadata,
            })
        });
        let update = TaskStatusUpdateEvent {
            task_id: task_id(),
            context_id: context_id(),
            status: task.status.clone(),
            metadata: None,
        };
        let has_changed = (&task.status.state, &task.status.message) != (&before.status.state, &before.status.message);
        let updates = artifacts.chain(has_changed.then_some(StreamResponse::StatusUpdate(update))).map(Ok).collect();
        Some((updates, (caller, Some(task))))
    });
    let events = first.chain(changes.flat_map(stream::iter)).map(move |update: Result<_>| {
        let failed =
            |error: Error| JsonRpcResponse::error(id.clone(), A2AError::internal(error.to_string()).to_jsonrpc_error());
        Event::default().json_data(update.map_or_else(failed, |update| success(&id, &update)))
    });
    Sse::new(events).keep_alive(KeepAlive::default()).into_response()
}
