//! HTTP and JSON-RPC, at the one origin that the user gave.

use std::time::Duration;

use serde_json::{Value, json};
use superloop_core::internal::headline;
use superloop_protocol::ProviderError;
use ureq::http;
use ureq::http::Uri;

use crate::error::{ErrorKind, Result};
use crate::programs::turn_state::provider_error_of;

const LARGEST_ANSWER: u64 = 16 * 1024 * 1024;

pub(super) struct Failure {
    pub(super) problem: String,
    /// `None` if the peer accepted the task and then failed.
    pub(super) provider_error: Option<ProviderError>,
}

pub(super) type Answered<T> = std::result::Result<T, Failure>;

impl Failure {
    pub(super) fn of_work(problem: impl Into<String>) -> Self {
        Self { problem: problem.into(), provider_error: None }
    }

    pub(super) fn of_protocol(problem: impl Into<String>) -> Self {
        Self { problem: problem.into(), provider_error: Some(ProviderError::Broken) }
    }
}

#[derive(Clone)]
pub(super) struct Peer {
    pub(super) url: Uri,
    token: Option<String>,
    timeout: Duration,
}

pub(super) struct Response {
    pub(super) headers: http::HeaderMap,
    pub(super) body: String,
}

impl Peer {
    pub(super) fn new(url: &str, token: Option<&str>) -> Result<Self> {
        // The address goes into the journal and the receipt.
        let parsed = url.parse::<Uri>().ok().filter(|url| url.authority().is_some_and(|at| !at.as_str().contains('@')));
        let wrong = || {
            ErrorKind::Usage(
                "an outside agent's address must be a URL without a password; name a token in `tokens`".into(),
            )
        };
        Ok(Self {
            url: parsed.ok_or_else(wrong)?,
            token: token.map(|token| token.trim().to_owned()),
            timeout: Duration::ZERO,
        })
    }

    pub(super) fn within(&self, timeout: Duration) -> Self {
        Self { timeout: timeout.saturating_add(Duration::from_secs(1)), ..self.clone() }
    }

    pub(super) fn post(&self, url: &Uri, headers: &[(&str, &str)], body: &Value) -> Answered<Response> {
        let kinds = [("content-type", "application/json"), ("accept", "application/json, text/event-stream")];
        self.send("POST", url, &[&kinds, headers].concat(), body.to_string())
    }

    pub(super) fn send(&self, method: &str, url: &Uri, headers: &[(&str, &str)], body: String) -> Answered<Response> {
        if (url.scheme(), url.authority()) != (self.url.scheme(), self.url.authority()) {
            return Err(Failure::of_protocol(format!(
                "it redirects to {url}; if you trust that, name it as the agent"
            )));
        }
        let mut request =
            headers.iter().fold(http::Request::builder().method(method).uri(url), |request, (name, value)| {
                request.header(*name, *value)
            });
        if let Some(token) = &self.token {
            request = request.header("authorization", format!("Bearer {token}"));
        }
        let (client, request) = (
            crate::sys::http::client(url),
            request.body(body).map_err(|error| Failure::of_protocol(error.to_string()))?,
        );
        let unreachable = |error: ureq::Error| Failure {
            problem: format!("{url}: {error}"),
            provider_error: Some(ProviderError::Outage),
        };
        let request = client.configure_request(request).timeout_global(Some(self.timeout)).build();
        let (head, mut body) = client.run(request).map_err(unreachable)?.into_parts();
        let body = body.with_config().limit(LARGEST_ANSWER).lossy_utf8(true).read_to_string();
        match body.map_err(|error| Failure::of_work(format!("{url}: {error}")))? {
            body if head.status.is_success() => Ok(Response { headers: head.headers, body }),
            body => Err(Failure {
                problem: format!("{url} answered {}: {}", head.status, headline(&body, 400)),
                provider_error: provider_error_of(head.status.as_u16()).or(Some(ProviderError::Broken)),
            }),
        }
    }

    /// Calls a method and returns its result, which may arrive as JSON or as a server-sent event.
    pub(super) fn call(
        &self,
        url: &Uri,
        headers: &[(&str, &str)],
        method: &str,
        params: Value,
    ) -> Answered<(Value, http::HeaderMap)> {
        let Response { headers, body } =
            self.post(url, headers, &json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params }))?;
        let mut messages = [body.clone()].into_iter().chain(event_data(&body));
        let is_answer =
            |message: &Value| (message["id"] == 1 && message.get("result").is_some()) || message.get("error").is_some();
        match messages.find_map(|json| serde_json::from_str(&json).ok().filter(is_answer)) {
            Some(mut answer) if answer["error"].is_null() => Ok((answer["result"].take(), headers)),
            Some(answer) => Err(Failure::of_protocol(format!("it refused {method}: {}", answer["error"]["message"]))),
            None => Err(Failure::of_protocol(format!("it gave no answer to {method}"))),
        }
    }
}

/// The data of each server-sent event in a stream. It may be spread over several lines.
fn event_data(stream: &str) -> Vec<String> {
    let stream = stream.replace("\r\n", "\n").replace('\r', "\n");
    let data = |event: &str| Vec::from_iter(event.lines().filter_map(|line| line.strip_prefix("data:"))).join("\n");
    stream.split("\n\n").map(data).collect()
}
