//! A client of `POST /chat/completions`, at the one address that the user gave.

use std::time::Duration;

use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Value, json};
use superloop_core::internal::headline;
use superloop_protocol::ProviderError;
use ureq::http::{HeaderValue, Uri};

use crate::error::{ErrorKind, Result};
use crate::programs::turn_state::{Usage, provider_error_of};
use crate::sys::environment::Environment;
use crate::sys::http;

pub(in crate::agent) const BASE_URL: &str = "LLM_BASE_URL";

pub(super) struct Endpoint {
    client: ureq::Agent,
    url: Uri,
    authorization: Option<HeaderValue>,
    model: String,
}

pub(super) type Response = std::result::Result<Completion, Rejection>;

pub(super) struct Completion {
    pub(super) message: Message,
    pub(super) usage: Option<Usage>,
    pub(super) finish: Finish,
}

/// Why the model stopped.
#[derive(Clone, Copy, Default, Deserialize, PartialEq)]
#[serde(rename_all = "snake_case")]
pub(super) enum Finish {
    #[serde(alias = "model_length")]
    Length,
    ContentFilter,
    #[serde(alias = "insufficient_system_resource")]
    Error,
    #[default]
    #[serde(other)]
    Complete,
}

pub(super) struct Rejection {
    pub(super) problem: String,
    pub(super) provider_error: Option<ProviderError>,
    pub(super) retry_after: Option<String>,
}

impl Rejection {
    /// Servers have no common code for a conversation that is too long for the model.
    pub(super) fn is_overflow(&self) -> bool {
        const WORDS: [&str; 8] = [
            "context length",
            "context_length",
            "context size",
            "context window",
            "too long",
            "too large",
            "reduce the length",
            "maximum number of tokens",
        ];
        let problem = self.problem.to_lowercase();
        self.provider_error != Some(ProviderError::Limit) && WORDS.iter().any(|words| problem.contains(words))
    }
}

impl Endpoint {
    pub(super) fn new(model: &str, environment: &Environment) -> Result<Self> {
        let wrong = |problem: &str| ErrorKind::Endpoint(problem.into());
        let variable = |name| environment.get(name).map(str::trim).ok_or_else(|| wrong(&format!("{name} is not set")));
        let url = format!("{}/chat/completions", variable(BASE_URL)?.trim_end_matches('/')).parse::<Uri>().ok();
        let url = url.filter(|url| matches!(url.scheme_str(), Some("http" | "https")) && url.query().is_none());
        let url = url.ok_or_else(|| wrong("LLM_BASE_URL is not an http or https address without a query"))?;
        let authorization = match variable("LLM_AUTH_MODE")? {
            "none" => None,
            "bearer" => Some(
                HeaderValue::try_from(format!("Bearer {}", variable("LLM_API_KEY")?))
                    .map_err(|_| wrong("LLM_API_KEY contains a character that is invalid in an HTTP header"))?,
            ),
            _ => return Err(wrong("LLM_AUTH_MODE is neither `none` nor `bearer`").into()),
        };
        Ok(Self { client: http::client(&url), url, authorization, model: model.to_owned() })
    }

    pub(super) fn complete(&self, messages: &[Message], tools: Vec<Value>, timeout: Duration) -> Response {
        let host = self.url.host().unwrap_or_default();
        let unreachable = |error: ureq::Error| Rejection {
            problem: format!("{host}: {error}"),
            provider_error: Some(ProviderError::Outage),
            retry_after: None,
        };
        let mut request = self.client.post(&self.url).content_type("application/json");
        if let Some(authorization) = &self.authorization {
            request = request.header("authorization", authorization);
        }
        let request = request.config().timeout_global(Some(timeout)).build();
        let body = json!({ "model": self.model, "messages": messages, "tools": tools }).to_string();
        let mut response = request.send(body).map_err(unreachable)?;
        let body = response.body_mut().read_to_vec().map_err(unreachable)?;

        let Answer { choices, usage, mut error } = serde_json::from_slice(&body).unwrap_or_default();
        let mut status = response.status().as_u16();
        if let Some(choice) = choices.into_iter().next() {
            let finish = choice.finish_reason.unwrap_or_default();
            if !choice.error.is_null() {
                error = choice.error;
            }
            match choice.message {
                Some(message) if status < 300 && error.is_null() && finish != Finish::Error => {
                    return Ok(Completion { message, usage: usage.map(Usage::from), finish });
                }
                _ if status < 300 => status = 502,
                _ => {}
            }
        }
        // A router has sent its 200 before it hears from the provider, and puts that one's status in the error.
        if response.status().is_success() && !error.is_null() {
            status = error["code"].to_string().trim_matches('"').parse().unwrap_or(502);
        }
        let is_out_of_credit = error["code"] == "insufficient_quota" || error["type"] == "insufficient_quota";
        let provider_error = if is_out_of_credit { Some(ProviderError::Credit) } else { provider_error_of(status) };
        let words = error["message"].as_str().map_or_else(|| String::from_utf8_lossy(&body), Into::into);
        let retry_after = response.headers().get("retry-after").and_then(|value| value.to_str().ok());
        Err(Rejection {
            problem: format!("{host} answered {status}: {}", headline(&words, 4000)),
            provider_error,
            retry_after: retry_after.map(str::to_owned),
        })
    }
}

#[derive(Clone, Deserialize, Serialize)]
pub(super) struct Message {
    role: Speaker,
    #[serde(default, deserialize_with = "text_of")]
    pub(super) content: Option<String>,
    #[serde(flatten)]
    reasoning: Reasoning,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) tool_calls: Option<Vec<Call>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) tool_call_id: Option<String>,
}

/// A model's thoughts, which DeepSeek and OpenRouter require to be sent back.
#[derive(Clone, Default, Deserialize, Serialize)]
struct Reasoning {
    #[serde(skip_serializing_if = "Option::is_none")]
    reasoning_content: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reasoning_details: Option<Value>,
}

/// Mistral sends a list of chunks, with its thoughts among them.
fn text_of<'de, D: Deserializer<'de>>(deserializer: D) -> std::result::Result<Option<String>, D::Error> {
    Ok(match Value::deserialize(deserializer)? {
        Value::String(text) => Some(text),
        Value::Array(chunks) => Some(chunks.iter().filter_map(|chunk| chunk["text"].as_str()).collect()),
        _ => None,
    })
}

impl Message {
    pub(super) fn user(text: String) -> Self {
        Self {
            role: Speaker::User,
            content: Some(text),
            reasoning: Reasoning::default(),
            tool_calls: None,
            tool_call_id: None,
        }
    }

    pub(super) fn tool(call: String, result: String) -> Self {
        Self { role: Speaker::Tool, tool_call_id: Some(call), ..Self::user(result) }
    }
}

#[derive(Clone, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
enum Speaker {
    User,
    Assistant,
    Tool,
}

#[derive(Clone, Deserialize, Serialize)]
pub(super) struct Call {
    pub(super) id: String,
    pub(super) function: Function,
    /// Unknown fields, which some servers require to be sent back.
    #[serde(flatten)]
    rest: serde_json::Map<String, Value>,
}

#[derive(Clone, Deserialize, Serialize)]
pub(super) struct Function {
    pub(super) name: String,
    /// JSON, as text.
    pub(super) arguments: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Answer {
    choices: Vec<Choice>,
    usage: Option<Tokens>,
    error: Value,
}

#[derive(Deserialize)]
struct Choice {
    message: Option<Message>,
    finish_reason: Option<Finish>,
    #[serde(default)]
    error: Value,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Tokens {
    prompt_tokens: u64,
    completion_tokens: u64,
    prompt_tokens_details: Option<Details>,
}

#[derive(Deserialize)]
struct Details {
    cached_tokens: Option<u64>,
}

impl From<Tokens> for Usage {
    fn from(tokens: Tokens) -> Self {
        let cached = tokens.prompt_tokens_details.and_then(|details| details.cached_tokens).unwrap_or(0);
        Self { input: tokens.prompt_tokens, cached, output: tokens.completion_tokens }
    }
}
