//! A real `loopctl serve`, and a client for it.

use std::io::{BufRead, BufReader};
use std::process::Child;

use serde_json::{Value, json};

use crate::support::env::{IS_42, TestEnv};

pub(crate) struct Server {
    process: Child,
    /// Such as `http://127.0.0.1:4000`.
    pub(crate) url: String,
    /// Has every scope.
    pub(crate) owner: String,
}

pub(crate) fn token(env: &TestEnv, name: &str, scopes: &str) -> String {
    env.loopctl(&["token", "create", name, "--scope", scopes]).exits(0).stdout.trim().to_owned()
}

/// What starts the loop `job`.
pub(crate) fn job() -> Value {
    json!({ "name": "job", "outline": { "goal": "Make the answer 42", "verify": [IS_42] } })
}

impl Server {
    pub(crate) fn start(env: &TestEnv, worker: &str, more: &[&str]) -> Self {
        let owner = token(env, &format!("owner-{}", fastrand::u32(..)), "read,run,approve");
        let mut server = Self::announced(env, &[&["--agent-cmd", worker], more].concat());
        server.owner = owner;
        server
    }

    /// Its owner is the token in the address that it prints, if there is one.
    pub(crate) fn announced(env: &TestEnv, flags: &[&str]) -> Self {
        let mut process = env.spawn(&[&["serve", "--listen", "127.0.0.1:0"], flags].concat());
        let mut url = String::new();
        BufReader::new(process.stdout.as_mut().unwrap()).read_line(&mut url).unwrap();
        assert!(url.starts_with("http://"), "{:?}", process.wait_with_output());
        let (url, owner) = url.trim_end().split_once("#token=").unwrap_or((url.trim_end(), ""));
        Self { process, url: url.trim_end_matches('/').into(), owner: owner.into() }
    }

    /// Returns once it has ended.
    pub(crate) fn signal(mut self, env: &TestEnv, signal: &str) {
        env.sh(&format!("kill -{signal} {}", self.process.id()));
        self.process.wait().unwrap();
    }

    /// The `route` is a method and a path. A body that is no JSON comes back as a string.
    pub(crate) fn send(&self, route: &str, headers: &[(&str, &str)], body: &str) -> (u16, Value) {
        let (method, path) = route.split_once(' ').unwrap();
        let request = ureq::http::Request::builder().method(method).uri(format!("{}{path}", self.url));
        let request = headers.iter().fold(request, |request, (name, value)| request.header(*name, *value));
        let client = ureq::Agent::config_builder().http_status_as_error(false).proxy(None).build().new_agent();
        let mut response = client.run(request.body(body).unwrap()).unwrap();
        let text = response.body_mut().read_to_string().unwrap();
        (response.status().as_u16(), serde_json::from_str(&text).unwrap_or(text.into()))
    }

    pub(crate) fn call(&self, token: &str, route: &str, body: Value) -> (u16, Value) {
        let headers = [("authorization", &*format!("Bearer {token}")), ("content-type", "application/json")];
        self.send(route, &headers, &if body.is_null() { String::new() } else { body.to_string() })
    }

    /// As the owner. It must succeed.
    #[track_caller]
    pub(crate) fn ok(&self, route: &str, body: Value) -> Value {
        let (status, answer) = self.call(&self.owner, route, body);
        assert_eq!(status, 200, "{route}: {answer}");
        answer
    }

    #[track_caller]
    pub(crate) fn get(&self, path: &str) -> Value {
        self.ok(&format!("GET {path}"), Value::Null)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.process.kill().and_then(|()| self.process.wait());
    }
}
