//! What a model-driven agent has reported about its turn so far, in a form common to all agents.

use std::collections::HashMap;
use std::ops::AddAssign;

use superloop_core::Launch;
use superloop_core::internal::{headline, printable};
use superloop_protocol::{Exit, Metering, Price, ProviderError, Reply, Role, Seat, Timestamp, Turn, WorkerReply};

use super::reply;
use super::reply::Author;
use crate::sys::process::Flow;

const COMPLAINTS_KEPT: usize = 40;
const DENIALS_KEPT: usize = 10;

/// A model, as the settings name and price it.
#[derive(Clone, Default)]
pub(crate) struct Model {
    pub(crate) name: Option<String>,
    pub(crate) price: Option<Price>,
}

impl Model {
    pub(crate) fn seat(&self, role: Role, agent: &str, cost: Metering, tokens: Metering) -> Seat {
        let mut seat = Seat::new(role, self.name.as_ref().map_or(agent.into(), |model| format!("{agent} ({model})")));
        (seat.cost, seat.tokens) = (if self.price.is_some() { tokens } else { cost }, tokens);
        seat
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Usage {
    /// The input tokens, including cached ones.
    pub(crate) input: u64,
    pub(crate) cached: u64,
    pub(crate) output: u64,
}

impl AddAssign for Usage {
    fn add_assign(&mut self, other: Self) {
        self.input = self.input.saturating_add(other.input);
        self.cached = self.cached.saturating_add(other.cached);
        self.output = self.output.saturating_add(other.output);
    }
}

#[derive(Default)]
pub(crate) struct TurnState {
    pub(crate) model: Model,
    /// Activity lines that have not been forwarded yet.
    pub(crate) activity: Vec<String>,
    /// Its last message.
    pub(crate) message: String,
    pub(crate) usd: Option<f64>,
    pub(crate) usage: Option<Usage>,
    /// Whether its model has said anything.
    pub(crate) has_answered: bool,
    /// Whether it has given its result.
    pub(crate) is_over: bool,
    /// Whether more may follow a result, so that it must be left to end by itself.
    pub(crate) may_go_on: bool,
    /// The tool calls that it was not permitted to make.
    pub(crate) denied: Vec<String>,
    pub(crate) problem: Option<String>,
    pub(crate) provider_error: Option<ProviderError>,
    pub(crate) resets_at: Option<Timestamp>,
    /// The output lines since the last event that were not events.
    pub(crate) complaints: Vec<String>,
    /// The tool and the object of each call that has no result yet, by its id.
    open_calls: HashMap<String, (String, Option<String>)>,
}

impl TurnState {
    pub(crate) fn new(model: &Model) -> Self {
        Self { model: model.clone(), ..Self::default() }
    }

    pub(crate) fn says(&mut self, message: String) {
        self.is_at_work();
        self.activity.push(message.clone());
        self.message = message;
    }

    /// Appends a piece of a streamed message.
    pub(crate) fn goes_on(&mut self, piece: &str) {
        self.has_answered = true;
        if self.message.len() <= reply::REPLY_LIMIT {
            self.message.push_str(piece);
        }
    }

    pub(crate) fn does(&mut self, tool: &str, object: Option<String>) {
        self.is_at_work();
        self.message.clear();
        self.activity.push(call(tool, object));
    }

    /// Notes a call whose result will name only its `id`.
    pub(crate) fn starts_call(&mut self, id: String, tool: String, object: Option<String>) {
        self.does(&tool, object.clone());
        self.open_calls.insert(id, (tool, object));
    }

    pub(crate) fn ends_call(&mut self, id: &str, is_denied: bool) {
        if let Some((tool, object)) = self.open_calls.remove(id)
            && is_denied
        {
            self.is_denied(&tool, object);
        }
    }

    pub(crate) fn is_denied(&mut self, tool: &str, object: Option<String>) {
        let call = headline(&call(tool, object), 200);
        if self.denied.len() < DENIALS_KEPT && !self.denied.contains(&call) {
            self.denied.push(call);
        }
    }

    /// Takes back a result or a failure that it has gone on after.
    pub(crate) fn is_at_work(&mut self) {
        self.has_answered = true;
        if self.is_over && self.may_go_on && self.provider_error.is_none() {
            self.is_over = false;
            self.problem = None;
        }
    }

    pub(crate) fn uses(&mut self, usage: Usage) {
        *self.usage.get_or_insert_default() += usage;
    }

    pub(crate) fn fails(&mut self, problem: String, provider_error: Option<ProviderError>) {
        (self.problem, self.provider_error, self.is_over) = (Some(problem), provider_error, true);
    }

    /// Takes the seconds of a `retry-after` header.
    pub(crate) fn retries_after(&mut self, seconds: Option<&str>) {
        self.resets_at = seconds.and_then(|text| reply::reset_after(text.parse().ok()?));
    }

    pub(crate) fn complains(&mut self, line: &[u8]) {
        if self.complaints.len() == COMPLAINTS_KEPT {
            self.complaints.remove(0);
        }
        self.complaints.push(printable(&String::from_utf8_lossy(&line[..line.len().min(1000)])));
    }

    pub(crate) fn flow(&self, launch: &Launch) -> Flow {
        let is_spent = self.cost().zip(launch.reserve.usd).is_some_and(|(usd, left)| usd >= left)
            || self.tokens().zip(launch.reserve.tokens).is_some_and(|(tokens, left)| tokens >= left);
        match () {
            () if self.is_over && !self.may_go_on => Flow::Finish,
            () if is_spent || self.provider_error.is_some() => Flow::Stop,
            () => Flow::Continue,
        }
    }

    /// Completes a turn that holds only how the agent ended. `login` says how to fix a failed login.
    pub(crate) fn settle(mut self, mut turn: Turn, login: &str) -> Turn {
        match turn.exit {
            // It lingered after its result.
            Exit::Stopped | Exit::Silent if self.is_over && (self.has_answered || turn.exit == Exit::Stopped) => {
                turn.exit = Exit::Code(self.problem.is_some().into())
            }
            Exit::Interrupted => self.provider_error = None,
            Exit::Silent if !self.has_answered => {
                self.provider_error.get_or_insert(ProviderError::Outage);
                self.problem.get_or_insert_with(|| format!("it {}", turn.exit));
            }
            _ => {}
        }
        if matches!(turn.exit, Exit::Code(1..) | Exit::Signal(_)) || self.problem.is_some() {
            let telling = self.complaints.iter().find(|line| names_error(line));
            self.problem = self.problem.or(telling.or(self.complaints.last()).cloned());
            if !self.has_answered && turn.exit != Exit::Interrupted {
                self.provider_error.get_or_insert(ProviderError::Broken);
                self.problem.get_or_insert_with(|| format!("it {}", turn.exit));
            }
        }
        (turn.usd, turn.tokens) = match self.provider_error {
            Some(_) if !self.has_answered => (Some(0.0), Some(0)),
            _ => (self.cost(), self.tokens()),
        };
        turn.problem = self.problem.map(|problem| match self.provider_error {
            Some(ProviderError::Login) => {
                format!("{}. {login}", headline(&problem, 300).trim_end_matches('.'))
            }
            _ => problem,
        });
        (turn.model, turn.provider_error) = (self.model.name, self.provider_error);
        turn.denied = self.denied;
        turn.resets_at = self.resets_at.filter(|_| turn.provider_error == Some(ProviderError::Limit));
        let call_for_help = reply::call_for_help(&self.message).filter(|_| turn.seat.role == Role::Worker);
        match (reply::ending(&self.message).or(call_for_help), turn.seat.role) {
            (Some(json), _) => reply::read(&mut turn, json.as_bytes(), Author::Model),
            (None, _) if self.message.trim().is_empty() => {}
            (None, Role::Worker) => turn.reply = Some(Reply::Worker(WorkerReply::done(self.message.trim()))),
            (None, _) => drop(turn.problem.get_or_insert("its last message did not end with a JSON object".into())),
        }
        turn
    }

    fn tokens(&self) -> Option<u64> {
        self.usage.map(|usage| usage.input.saturating_add(usage.output))
    }

    fn cost(&self) -> Option<f64> {
        let priced = self.usage.zip(self.model.price.as_ref()).map(|(Usage { input, cached, output }, price)| {
            let fresh = input.saturating_sub(cached) as f64 * price.input;
            (fresh + cached as f64 * price.cached_input.unwrap_or(price.input) + output as f64 * price.output) / 1e6
        });
        self.usd.filter(|usd| (0.0..=1e6).contains(usd)).or(priced)
    }
}

fn call(tool: &str, object: Option<String>) -> String {
    object.map_or(tool.to_owned(), |object| format!("{tool} {object}"))
}

/// Whether a line names an error, as in `Error: no model` or `EROFS: read-only file system`.
fn names_error(line: &str) -> bool {
    let is_errno = |word: &str| word.starts_with('E') && word.bytes().all(|byte| byte.is_ascii_uppercase());
    line.to_lowercase().contains("error:") || line.split_once(": ").is_some_and(|(word, _)| is_errno(word))
}

/// What an HTTP status from a model's server means for the turn.
pub(crate) fn provider_error_of(status: u16) -> Option<ProviderError> {
    match status {
        401 | 403 => Some(ProviderError::Login),
        402 => Some(ProviderError::Credit),
        429 | 503 | 529 => Some(ProviderError::Limit),
        408 | 500.. => Some(ProviderError::Outage),
        _ => None,
    }
}
