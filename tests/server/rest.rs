//! The REST API, its events and its guards.

mod events;
mod guards;
mod holding;
mod life;
mod restart;

use serde_json::{Value, json};

use crate::support::env::{TestEnv, wait_until};
use crate::support::server::Server;

/// Tells that it has begun, and does the work once `$ROOT/go` is there.
const PATIENT: &str = "echo >> $ROOT/turns; until [ -e $ROOT/go ]; do sleep 0.02; done; echo 42 > answer";

fn release(env: &TestEnv) {
    env.write("../go", "");
}

impl Server {
    /// Acts on the loop `job`, as the owner.
    #[track_caller]
    fn act(&self, action: &str, body: Value) -> Value {
        self.ok(&format!("POST /v1/loops/job/{action}"), body)
    }

    /// Waits for a loop to stop, which it must do with this outcome.
    #[track_caller]
    fn stops(&self, id: &str, outcome: &str) -> Value {
        let summary = self.get(&format!("/v1/loops/{id}/wait"));
        assert_eq!(summary["outcome"], outcome, "{summary}");
        summary
    }

    /// The status and the error's code.
    fn refusal(&self, token: &str, route: &str, body: Value) -> (u16, String) {
        let (status, answer) = self.call(token, route, body);
        (status, answer["error"]["code"].as_str().map_or(answer.to_string(), Into::into))
    }

    fn await_metric(&self, sample: &str) {
        wait_until(sample, || {
            self.call(&self.owner, "GET /metrics", json!(null))
                .1
                .as_str()
                .is_some_and(|text| text.lines().any(|line| line == sample))
        });
    }
}

/// The events of the loop `job`, as they are on disk.
fn journal(env: &TestEnv) -> Vec<Value> {
    env.sh("cat .superloop/loops/job/events.jsonl").lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

/// One field of each entry.
fn column(list: &Value, field: &str) -> Value {
    list.as_array().unwrap().iter().map(|entry| entry[field].clone()).collect()
}
