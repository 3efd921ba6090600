//! One W3C WebDriver session.

use std::time::Duration;

use serde_json::{Value, json};
use ureq::http::Request;

/// Its error becomes a step's, as text.
pub(super) type Outcome<T> = Result<T, Box<dyn std::error::Error>>;

/// A simulator's first session builds its agent.
const PATIENCE: Duration = Duration::from_secs(5 * 60);
const LARGEST_ANSWER: u64 = 64 * 1024 * 1024;

pub(super) struct Client {
    session: String,
    /// The browser or device, with its version.
    pub(super) target: String,
}

impl Client {
    pub(super) fn open(server: &str, capabilities: Value) -> Outcome<Self> {
        let sessions = format!("{}/session", server.trim_end_matches('/'));
        let opened = send("POST", &sessions, Some(json!({ "capabilities": { "alwaysMatch": capabilities } })))?;
        let id = opened["sessionId"].as_str().ok_or("the server opened no session")?;
        let facts = ["browserName", "browserVersion", "deviceName", "platformName", "platformVersion"];
        let target = Vec::from_iter(facts.iter().filter_map(|key| opened["capabilities"][key].as_str())).join(" ");
        Ok(Self { session: format!("{sessions}/{id}"), target })
    }

    pub(super) fn get(&self, path: &str) -> Outcome<Value> {
        send("GET", &format!("{}/{path}", self.session), None)
    }

    pub(super) fn post(&self, path: &str, body: Value) -> Outcome<Value> {
        send("POST", &format!("{}/{path}", self.session), Some(body))
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        let _may_be_gone = send("DELETE", &self.session, None);
    }
}

pub(super) fn answers(url: &str) -> bool {
    let Ok(url) = url.parse() else { return false };
    let request =
        crate::sys::http::client(&url).get(&url).config().timeout_global(Some(Duration::from_secs(5))).build();
    request.call().is_ok_and(|response| response.status().as_u16() < 400)
}

fn send(method: &str, url: &str, body: Option<Value>) -> Outcome<Value> {
    let request = Request::builder().method(method).uri(url).header("content-type", "application/json");
    let (client, body) =
        (crate::sys::http::client(&url.parse()?), body.map(|body| body.to_string()).unwrap_or_default());
    let request = client.configure_request(request.body(body)?).timeout_global(Some(PATIENCE)).build();
    let (head, mut body) = client.run(request)?.into_parts();
    let value = serde_json::from_slice::<Value>(&body.with_config().limit(LARGEST_ANSWER).read_to_vec()?)?
        .get("value")
        .cloned();
    match value.unwrap_or_default() {
        value if head.status.is_success() => Ok(value),
        value => {
            Err(value["message"].as_str().and_then(|text| text.lines().next()).unwrap_or(head.status.as_str()).into())
        }
    }
}
