//! Our own small agent, for any OpenAI-compatible endpoint.

mod endpoint;
mod tools;

use std::sync::Arc;
use std::time::{Duration, Instant};

use superloop_protocol::{Exit, Metering, ProviderError, Role, Seat, Turn};

pub(super) use self::endpoint::BASE_URL;
use self::endpoint::{Completion, Endpoint, Message, Rejection, Response};
use self::tools::Tool;
use super::{Agent, Assignment};
use crate::error::{Context, Error, ErrorKind, Result};
use crate::programs::reply;
use crate::programs::turn_state::{Model, TurnState};
use crate::sys::environment::Environment;
use crate::sys::process::{CappedLog, Flow};

const LOGIN: &str = "Fix LLM_API_KEY and LLM_AUTH_MODE";
const MAX_CALLS: usize = 200;
/// Beyond this many bytes of tool results, the oldest are dropped from the conversation.
const MEMORY: usize = 192 * 1024;
/// The delays between retries of a failed request.
const RETRIES: [Duration; 3] = [Duration::from_secs(1), Duration::from_secs(4), Duration::from_secs(15)];

pub(super) struct Builtin {
    endpoint: Arc<Endpoint>,
    model: Model,
}

impl Builtin {
    pub(super) fn new(model: Model, environment: &Environment) -> Result<Self> {
        let name = model.name.as_deref().ok_or_else(|| ErrorKind::Endpoint("LLM_MODEL is not set".into()))?;
        Ok(Self { endpoint: Arc::new(Endpoint::new(name, environment)?), model })
    }
}

impl Agent for Builtin {
    fn seat(&self, role: Role) -> Seat {
        self.model.seat(role, "the built-in agent", Metering::Never, Metering::IfReported)
    }

    fn play(&self, assignment: &Assignment<'_>) -> Result<Turn> {
        let mut conversation = Conversation {
            endpoint: &self.endpoint,
            assignment,
            account: TurnState::new(&self.model),
            messages: vec![Message::user(reply::prompt(assignment.brief, assignment.role()))],
            log: CappedLog::create(&assignment.log).cannot("create", &assignment.log)?,
            started: Instant::now(),
        };
        let exit = conversation.hold()?;
        conversation.log.finish().cannot("write", &assignment.log)?;
        Ok(conversation.account.settle(assignment.turn(exit), LOGIN))
    }
}

struct Conversation<'a> {
    endpoint: &'a Arc<Endpoint>,
    assignment: &'a Assignment<'a>,
    account: TurnState,
    messages: Vec<Message>,
    log: CappedLog,
    started: Instant,
}

impl Conversation<'_> {
    fn hold(&mut self) -> Result<Exit> {
        for _ in 0..MAX_CALLS {
            let Completion { message, usage } = match self.ask() {
                Ok(Ok(completion)) => completion,
                Ok(Err(Rejection { problem, provider_error, retry_after })) => {
                    self.account.retries_after(retry_after.as_deref());
                    self.account.fails(problem, provider_error);
                    return Ok(Exit::Code(1));
                }
                Err(exit) => return Ok(exit),
            };
            usage.into_iter().for_each(|usage| self.account.uses(usage));
            self.account.says(message.content.clone().unwrap_or_default());
            let calls = message.tool_calls.clone().unwrap_or_default();
            self.add(message)?;
            if calls.is_empty() {
                return Ok(Exit::SUCCESS);
            }
            for call in calls {
                let result = Tool::parse(&call.function).and_then(|tool| {
                    self.assignment.report(&tool.to_string());
                    tool.apply(self.assignment, self.time_left())
                });
                let result = result.or_else(|error| match error.downcast::<Error>() {
                    Ok(error) if error.code() == "backend" => Err(error),
                    Ok(error) => Ok(format!("Error: {error}")),
                    Err(error) => Ok(format!("Error: {error}")),
                })?;
                self.account.message.clear();
                self.add(Message::tool(call.id, result))?;
            }
            if self.account.flow(self.assignment.launch) == Flow::Stop {
                return Ok(Exit::Stopped);
            }
        }
        self.account.fails(format!("it was not done after {MAX_CALLS} calls to its model"), None);
        Ok(Exit::Code(1))
    }

    /// The model's next message, unless a deadline or a cancellation comes first.
    fn ask(&self) -> std::result::Result<Response, Exit> {
        let mut pauses = RETRIES.into_iter().filter(|_| self.account.has_answered);
        let mut pause = Duration::ZERO;
        loop {
            let answer = self.call(pause)?;
            let wait = |rejection: &Rejection| {
                let asked = rejection.retry_after.as_ref().map_or(Some(0), |seconds| seconds.parse().ok());
                let may_pass = matches!(rejection.provider_error, Some(ProviderError::Limit | ProviderError::Outage));
                asked.filter(|seconds| may_pass && *seconds <= 20).map(Duration::from_secs)
            };
            match pauses.next().zip(answer.as_ref().err().and_then(wait)) {
                Some((ours, theirs)) => pause = ours.max(theirs),
                None => return Ok(answer),
            }
        }
    }

    fn call(&self, pause: Duration) -> std::result::Result<Response, Exit> {
        if !self.assignment.cancel.sleep(pause.min(self.time_left())) {
            return Err(Exit::Interrupted);
        }
        let asked = Instant::now();
        let overdue = || match () {
            () if self.time_left().is_zero() => Some(Exit::TimedOut),
            () => (asked.elapsed() > self.assignment.max_wait()).then_some(Exit::Silent),
        };
        overdue().map_or(Ok(()), Err)?;
        let (endpoint, messages) = (self.endpoint.clone(), self.messages.clone());
        let (tools, timeout) =
            (Tool::offered(self.assignment.launch.rights), self.time_left() + Duration::from_secs(1));
        self.assignment.await_request(move || endpoint.complete(&messages, tools, timeout), overdue)
    }

    fn add(&mut self, mut message: Message) -> Result<()> {
        let Assignment { supervisor, log, .. } = self.assignment;
        message.content = message.content.map(|text| supervisor.secrets.redact(&text));
        let line = supervisor.secrets.redact(&format!("{}\n", superloop_protocol::to_value(&message)));
        self.log.write(line.as_bytes()).cannot("write", log)?;
        self.messages.push(message);

        let results = self.messages.iter_mut().rev().filter(|message| message.tool_call_id.is_some());
        let mut kept = 0;
        for content in results.filter_map(|message| message.content.as_mut()) {
            kept += content.len();
            if kept > MEMORY {
                *content = "(dropped to save room; ask again if you need it)".into();
            }
        }
        Ok(())
    }

    fn time_left(&self) -> Duration {
        self.assignment.launch.timeout.saturating_sub(self.started.elapsed())
    }
}
