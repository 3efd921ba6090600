//! A client of `POST /chat/completions`, at the one address that the user gave.

use std::time::Duration;

use serde::{Deserialize, Serialize};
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
}

pub(super) struct Rejection {
    pub(super) problem: String,
    pub(super) provider_error: Option<ProviderError>,
    pub(super) retry_after: Option<String>,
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
        Ok(Self { client: http::client(), url, authorization, model: model.to_owned() })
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

        let Answer { choices, usage, error } = serde_json::from_slice(&body).unwrap_or_default();
        if let Some(Choice { message }) = choices.into_iter().next().filter(|_| response.status().is_success()) {
            return Ok(Completion { message, usage: usage.map(Usage::from) });
        }
        let provider_error = match error["code"] == "insufficient_quota" || error["type"] == "insufficient_quota" {
            true => Some(ProviderError::Credit),
            false => provider_error_of(response.status().as_u16()),
        };
        let words = error["message"].as_str().map_or_else(|| String::from_utf8_lossy(&body), Into::into);
        let retry_after = response.headers().get("retry-after").and_then(|value| value.to_str().ok());
        Err(Rejection {
            problem: format!("{host} answered {}: {}", response.status(), headline(&words, 4000)),
            provider_error,
            retry_after: retry_after.map(str::to_owned),
        })
    }
}

#[derive(Clone, Deserialize, Serialize)]
pub(super) struct Message {
    role: Speaker,
    pub(super) content: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) tool_calls: Option<Vec<Call>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) tool_call_id: Option<String>,
}

impl Message {
    pub(super) fn user(text: String) -> Self {
        Self { role: Speaker::User, content: Some(text), tool_calls: None, tool_call_id: None }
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
    message: Message,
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
