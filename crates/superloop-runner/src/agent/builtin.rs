//! Our own small agent, for any OpenAI-compatible endpoint.

mod endpoint;
mod tools;

use std::sync::Arc;
use std::time::{Duration, Instant};

use superloop_protocol::{Exit, Metering, ProviderError, Role, Seat, Turn};

pub(super) use self::endpoint::BASE_URL;
use self::endpoint::{Completion, Endpoint, Finish, Message, Rejection, Response};
use self::tools::{Tool, instructions};
use super::{Agent, Assignment};
use crate::error::{Context, Error, ErrorKind, Result};
use crate::programs::reply;
use crate::programs::turn_state::{Model, TurnState};
use crate::sys::environment::Environment;
use crate::sys::process::{CappedLog, Flow};

const LOGIN: &str = "Fix LLM_API_KEY and LLM_AUTH_MODE";
const MAX_CALLS: usize = 200;
/// The most and the least bytes of tool results that the conversation holds. The oldest are dropped first.
const MOST_MEMORY: usize = 192 * 1024;
const LEAST_MEMORY: usize = 2 * 1024;
const MAX_CUT_OFF: usize = 3;
const CUT_OFF: &str =
    "Your message was cut off at the length limit, and nothing of it was done. Continue in smaller steps.";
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
            messages: vec![Message::user(
                instructions(assignment) + &reply::prompt(assignment.brief, assignment.role()),
            )],
            memory: MOST_MEMORY,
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
    /// It shrinks when the server finds the conversation too long.
    memory: usize,
    log: CappedLog,
    started: Instant,
}

impl Conversation<'_> {
    fn hold(&mut self) -> Result<Exit> {
        let mut cut_off = 0;
        for _ in 0..MAX_CALLS {
            let Completion { mut message, usage, finish } = match self.ask() {
                Ok(Ok(completion)) => completion,
                Ok(Err(rejection)) if rejection.is_overflow() && self.halve_memory() => continue,
                Ok(Err(Rejection { problem, provider_error, retry_after })) => {
                    self.account.retries_after(retry_after.as_deref());
                    self.account.fails(problem, provider_error);
                    return Ok(Exit::Code(1));
                }
                Err(exit) => return Ok(exit),
            };
            usage.into_iter().for_each(|usage| self.account.uses(usage));
            cut_off = if finish == Finish::Length { cut_off + 1 } else { 0 };
            if finish == Finish::ContentFilter || cut_off > MAX_CUT_OFF {
                let limit = if cut_off > 0 { "length limit" } else { "content filter" };
                self.account.has_answered = true;
                self.account.fails(format!("its model was stopped by the server's {limit}"), None);
                return Ok(Exit::Code(1));
            }
            if finish == Finish::Length {
                // A call that was cut off has broken arguments, which some servers refuse to be sent.
                message.tool_calls = None;
                message.content = Some(message.content.unwrap_or_default() + "…");
                self.add(message)?;
                self.add(Message::user(CUT_OFF.into()))?;
                // Some servers stop this way when the context is full.
                if cut_off > 1 {
                    self.halve_memory();
                }
                continue;
            }
            self.account.says(message.content.clone().unwrap_or_default());
            let calls = message.tool_calls.clone().unwrap_or_default();
            self.add(message)?;
            if calls.is_empty() {
                return Ok(Exit::SUCCESS);
            }
            for call in calls {
                let result = Tool::parse(&call.function).and_then(|tool| {
                    self.assignment.report(&tool.to_string());
                    if let Some(reason) = tool.refusal(self.assignment.launch.rights) {
                        self.account.is_denied(&tool.to_string(), None);
                        return Err(std::io::Error::other(reason));
                    }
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
                let may_pass = matches!(rejection.provider_error, Some(ProviderError::Limit | ProviderError::Outage))
                    && !rejection.is_overflow();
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
        self.fit_results();
        Ok(())
    }

    /// The results of tool calls, latest first.
    fn results(&mut self) -> impl Iterator<Item = &mut String> {
        let results = self.messages.iter_mut().rev().filter(|message| message.tool_call_id.is_some());
        results.filter_map(|message| message.content.as_mut())
    }

    fn fit_results(&mut self) {
        let mut room = self.memory;
        for (index, content) in self.results().enumerate() {
            let size = content.len();
            if size > room {
                content.truncate(if index == 0 { content.floor_char_boundary(room) } else { 0 });
                content.push_str("[dropped to save room; ask again if you need it]");
            }
            room = room.saturating_sub(size);
        }
    }

    /// Returns whether there was room to gain.
    fn halve_memory(&mut self) -> bool {
        let half = self.memory.min(self.results().map(|content| content.len()).sum()) / 2;
        if half < LEAST_MEMORY {
            return false;
        }
        self.memory = half;
        self.fit_results();
        true
    }

    fn time_left(&self) -> Duration {
        self.assignment.launch.timeout.saturating_sub(self.started.elapsed())
    }
}
