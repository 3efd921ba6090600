//! What the next server does with the loops of the last.

use serde_json::json;

use super::{PATIENT, release};
use crate::support::env::{FIX, TestEnv};
use crate::support::server::{Server, job};

fn midway(env: &TestEnv) -> Server {
    let server = Server::start(env, &format!("[ -e draft ] || echo $$ > draft; cp draft $ROOT; {PATIENT}"), &[]);
    server.ok("POST /v1/loops", job());
    env.await_note("turns");
    server
}

#[test]
fn it_goes_on_with_their_work_after_a_stop_or_a_crash() {
    for signal in ["TERM", "KILL"] {
        let env = TestEnv::repository();
        let (server, draft) = (midway(&env), env.note("draft"));
        server.signal(&env, signal);
        let server = Server::start(&env, "false", &[]);
        release(&env);
        server.stops("job", "proven");
        assert_eq!(env.sh("git show superloop/job:draft"), draft.trim(), "{signal}");
    }
}

#[test]
fn it_leaves_a_loop_that_a_human_cancelled() {
    for is_before_the_stop in [true, false] {
        let env = TestEnv::repository();
        let server = midway(&env);
        env.sh("cp -r ~/.local/state/superloop/server/running ../notes");
        if is_before_the_stop {
            server.act("cancel", json!({}));
        }
        server.signal(&env, "TERM");
        if !is_before_the_stop {
            env.loopctl(&["cancel", "job"]).exits(0);
        }
        // The server may be stopped before it has removed its note of the loop, so the note is put back.
        env.sh("cp ../notes/* ~/.local/state/superloop/server/running/");
        release(&env);
        assert_eq!(Server::start(&env, FIX, &[]).stops("job", "interrupted")["attempts"], 1);
    }
}
