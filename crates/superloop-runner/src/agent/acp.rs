//! Any agent that speaks the Agent Client Protocol: JSON-RPC, one message a line.

mod messages;

use std::io::Write;
use std::os::fd::OwnedFd;
use std::sync::mpsc;

use serde_json::{Value, json};
use superloop_core::Rights;
use superloop_core::internal::forbids;
use superloop_protocol::{Metering, ProviderError, Role, Seat, Turn};

use self::messages::*;
use super::command::title_of;
use super::{Agent, Assignment};
use crate::error::{Context, Result};
use crate::programs::reply;
use crate::programs::turn_state::{Model, TurnState, Usage, provider_error_of};

pub(super) const LOGIN: &str = "Log in with the agent's own program";
const AUTH_REQUIRED: i64 = -32000;
const METHOD_NOT_FOUND: i64 = -32601;

pub(super) struct Acp {
    pub(super) script: String,
    pub(super) model: Model,
    pub(super) title: String,
    pub(super) login: &'static str,
    /// The paths of a project's files that are known to make it run commands.
    pub(super) commands: &'static [&'static str],
}

impl Acp {
    pub(super) fn command(script: &str, model: Model) -> Self {
        let title = format!("{} over ACP", title_of(script));
        Self { script: script.to_owned(), model, title, login: LOGIN, commands: &[] }
    }
}

impl Agent for Acp {
    fn seat(&self, role: Role) -> Seat {
        self.model.seat(role, &self.title, Metering::IfReported, Metering::IfReported)
    }

    fn play(&self, assignment: &Assignment<'_>) -> Result<Turn> {
        assignment.trust_in(self.commands).require(&self.title)?;
        let (stdin, mut pipe) = std::io::pipe().cannot("open", "a pipe")?;
        let (sender, outgoing) = mpsc::channel::<Value>();
        // An agent that does not read must not keep the engine from its deadlines.
        std::thread::spawn(move || {
            outgoing.iter().try_for_each(|message| pipe.write_all(format!("{message}\n").as_bytes()))
        });

        let prompt = reply::prompt(assignment.brief, assignment.role());
        let mut client = Client::start(sender, assignment.cwd().into_string(), prompt, assignment.launch.rights);
        let mut state = TurnState::new(&self.model);
        let command = assignment.environment.shell(&self.script);
        let exit = assignment
            .follow(command, OwnedFd::from(stdin).into(), &mut state, |line, state| client.read(line, state))?;
        if !state.is_over && exit == superloop_protocol::Exit::SUCCESS {
            state.fails("it ended without an answer; is this the command that speaks ACP?".into(), None);
        }
        Ok(state.settle(assignment.turn(exit), self.login))
    }
}

/// Our requests, in order. Each one's number is its id.
#[derive(Clone, Copy, PartialEq)]
enum Request {
    Initialize = 1,
    NewSession,
    Prompt,
    SetModel,
}

pub(super) struct Client {
    /// Dropping it closes the agent's stdin.
    sender: Option<mpsc::Sender<Value>>,
    awaited: Request,
    session: String,
    cwd: String,
    prompt: String,
    rights: Rights,
}

impl Client {
    pub(super) fn start(sender: mpsc::Sender<Value>, cwd: String, prompt: String, rights: Rights) -> Self {
        let (awaited, session) = (Request::Initialize, String::new());
        let mut client = Self { sender: Some(sender), awaited, session, cwd, prompt, rights };
        let capabilities = json!({ "fs": { "readTextFile": false, "writeTextFile": false }, "terminal": false });
        client.ask(awaited, "initialize", json!({ "protocolVersion": 1, "clientCapabilities": capabilities }));
        client
    }

    pub(super) fn read(&mut self, line: &[u8], state: &mut TurnState) {
        let Ok(Message { id, method, params, result, error }) = serde_json::from_slice(line) else {
            return state.complains(line);
        };
        match (method.as_deref(), id, error) {
            (Some("session/update"), None, _) => update(parse::<Notification>(params).update, state),
            (Some("session/request_permission"), Some(id), _) => {
                self.send(json!({ "id": id, "result": { "outcome": self.permit(parse(params), state) } }));
            }
            // Cursor waits for these answers.
            (Some("cursor/ask_question"), Some(id), _) => {
                let skipped = json!({ "outcome": "skipped", "reason": "Nobody is here. Decide, or reply blocked." });
                self.send(json!({ "id": id, "result": { "outcome": skipped } }));
            }
            (Some("cursor/create_plan"), Some(id), _) => {
                self.send(json!({ "id": id, "result": { "outcome": { "outcome": "accepted" } } }));
            }
            (Some(_), Some(id), _) => {
                self.send(json!({ "id": id, "error": { "code": METHOD_NOT_FOUND, "message": "Method not found" } }));
            }
            (None, Some(id), None) if id == self.awaited as u8 => self.advance(result, state),
            (None, _, Some(Failure { code, message, data })) => {
                let status = u16::try_from(code).ok().and_then(provider_error_of);
                let problem = data.map_or(message.clone(), |data| format!("{message}: {data}"));
                state.fails(problem, status.or((code == AUTH_REQUIRED).then_some(ProviderError::Login)));
            }
            _ => {}
        }
        if state.is_over {
            self.sender = None;
        }
    }

    /// Takes the answer to one request, and sends the next.
    fn advance(&mut self, result: Value, state: &mut TurnState) {
        match self.awaited {
            Request::Initialize => {
                self.ask(Request::NewSession, "session/new", json!({ "cwd": self.cwd, "mcpServers": [] }));
            }
            Request::NewSession => self.choose_model(parse(result), state),
            Request::SetModel => self.send_prompt(),
            Request::Prompt => {
                let Stop { stop_reason, usage } = parse(result);
                state.usage = usage.map(|Tokens { total_tokens, output_tokens, cached_read_tokens }| Usage {
                    input: total_tokens.saturating_sub(output_tokens),
                    cached: cached_read_tokens.unwrap_or(0),
                    output: output_tokens,
                });
                state.problem = (stop_reason != "end_turn").then(|| format!("it stopped with `{stop_reason}`"));
                (state.has_answered, state.is_over) = (true, true);
            }
        }
    }

    fn choose_model(&mut self, Session { session_id, models, config_options }: Session, state: &mut TurnState) {
        self.session = session_id;
        let option = config_options.into_iter().flatten().find(|option| option.category.as_deref() == Some("model"));
        match (state.model.name.as_ref(), option) {
            (Some(model), Some(option)) => {
                let params = json!({ "sessionId": self.session, "configId": option.id, "value": model });
                self.ask(Request::SetModel, "session/set_config_option", params);
            }
            (Some(model), None) => {
                self.ask(
                    Request::SetModel,
                    "session/set_model",
                    json!({ "sessionId": self.session, "modelId": model }),
                );
            }
            (None, option) => {
                let current = option.and_then(|option| option.current_value.as_str().map(str::to_owned));
                state.model.name = current.or(models.map(|models| models.current_model_id));
                self.send_prompt();
            }
        }
    }

    fn send_prompt(&mut self) {
        let params = json!({ "sessionId": self.session, "prompt": [{ "type": "text", "text": self.prompt }] });
        self.ask(Request::Prompt, "session/prompt", params);
    }

    fn permit(&self, Permission { tool_call, options }: Permission, state: &mut TurnState) -> Value {
        let Rights { may_edit, may_run, .. } = self.rights;
        let scripts = [tool_call.title.unwrap_or_default(), tool_call.raw_input.to_string()];
        let is_permitted = match tool_call.kind.as_deref() {
            Some("read" | "search" | "think") => true,
            Some("edit" | "delete" | "move") => may_edit,
            Some("execute") => may_run && scripts.iter().all(|script| forbids(script).is_none()),
            _ => may_edit && may_run,
        };
        if !is_permitted {
            state.is_denied(&scripts[0], None);
        }
        // An "always" answer may be saved in the user's settings.
        let kinds = if is_permitted { ["allow_once", "allow_always"] } else { ["reject_once", "reject_always"] };
        match kinds.iter().find_map(|kind| options.iter().find(|option| option.kind == *kind)) {
            Some(option) => json!({ "outcome": "selected", "optionId": option.option_id }),
            None => json!({ "outcome": "cancelled" }),
        }
    }

    fn ask(&mut self, request: Request, method: &str, params: Value) {
        self.awaited = request;
        self.send(json!({ "id": request as u8, "method": method, "params": params }));
    }

    fn send(&self, mut message: Value) {
        message["jsonrpc"] = "2.0".into();
        // Ignore send errors: if the agent has exited, its exit status explains why.
        let _ = self.sender.as_ref().map(|sender| sender.send(message));
    }
}

fn update(update: Update, state: &mut TurnState) {
    match update {
        Update::AgentMessageChunk { content } => state.goes_on(&content.text),
        Update::ToolCall { title } => state.does(&title, None),
        // It is the session's total so far.
        Update::Usage { cost: Some(Cost { amount, currency }) } if currency == "USD" && amount > 0.0 => {
            state.usd = Some(amount);
        }
        _ => {}
    }
}

fn parse<T: serde::de::DeserializeOwned + Default>(value: Value) -> T {
    serde_json::from_value(value).unwrap_or_default()
}
