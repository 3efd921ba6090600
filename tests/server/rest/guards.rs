//! What a request must pass.

use serde_json::{Value, json};

use crate::support::env::{FIX, TestEnv};
use crate::support::server::{Server, job, token};

const SCOPES: [&str; 3] = ["read", "run", "approve"];

fn rpc(method: &str, params: Value) -> Value {
    json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params })
}

/// For each scope, a token that has both of the others.
fn lacking(env: &TestEnv) -> impl Fn(&str) -> String + use<> {
    let tokens = SCOPES.map(|scope| {
        let others: Vec<_> = SCOPES.into_iter().filter(|other| *other != scope).collect();
        (scope, token(env, &format!("no-{scope}"), &others.join(",")))
    });
    move |scope| tokens.iter().find(|(lacked, _)| *lacked == scope).unwrap().1.clone()
}

/// The routes of the manual's table, each with its scope and its tool.
fn documented() -> Vec<[String; 3]> {
    let rows = include_str!("../../../docs/server.md").lines();
    let rows = rows.filter(|line| line.starts_with("| `GET ") || line.starts_with("| `POST "));
    let cells = |row: &str| row.replace('…', "/v1/loops/{id}").replace('`', "");
    rows.map(cells).map(|row| [1, 2, 3].map(|cell| row.split('|').nth(cell).unwrap().trim().to_owned())).collect()
}

#[test]
fn every_route_refuses_a_missing_a_wrong_and_an_under_scoped_token() {
    let env = TestEnv::repository();
    let (server, lacking) = (Server::start(&env, FIX, &[]), lacking(&env));
    let (_, document) = server.send("GET /openapi.json", &[], "");
    let served = document["paths"].as_object().unwrap().iter().filter(|(path, _)| path.starts_with("/v1/"));
    let mut served: Vec<_> = served
        .flat_map(|(path, methods)| {
            methods.as_object().unwrap().keys().map(move |it| format!("{} {path}", it.to_uppercase()))
        })
        .collect();
    let mut routes: Vec<_> = documented().into_iter().map(|[route, scope, _]| (route, scope)).collect();
    served.sort();
    routes.sort();
    assert_eq!(served, routes.iter().map(|(route, _)| route.clone()).collect::<Vec<_>>());

    routes.extend(["GET /metrics", "POST /a2a"].map(|route| (route.into(), "read".into())));
    for (route, scope) in routes {
        let route = route.replace(['{', '}'], "");
        // Neither another fault of the request nor what it asks for is told of first.
        assert_eq!(server.send(&route, &[("origin", "http://elsewhere.example")], "").0, 401, "{route}");
        assert_eq!(server.refusal("slt_wrong", &route, Value::Null), (401, "unauthorized".into()), "{route}");
        assert_eq!(server.refusal(&lacking(&scope), &route, Value::Null), (403, "forbidden".into()), "{route}");
    }
    for route in ["POST /mcp", "GET /mcp", "DELETE /v1/loops", "GET /none", "GET /health/", "GET /health/../v1/loops"] {
        assert_eq!(server.send(route, &[], "").0, 401, "{route}");
    }
    for path in ["/health", "/openapi.json", "/.well-known/agent-card.json", "/", "/app.js", "/style.css"] {
        assert_eq!(server.send(&format!("GET {path}"), &[], "").0, 200, "{path}");
    }
}

#[test]
fn every_tool_is_hidden_from_and_refused_to_an_under_scoped_token() {
    let env = TestEnv::repository();
    let (server, lacking) = (Server::start(&env, FIX, &[]), lacking(&env));
    let ask = |token: &str, request: Value| {
        let bearer = format!("Bearer {token}");
        let kinds = "application/json, text/event-stream";
        let headers = [("authorization", &*bearer), ("content-type", "application/json"), ("accept", kinds)];
        server.send("POST /mcp", &headers, &request.to_string()).1.to_string().replace('\\', "")
    };
    let tools: Vec<_> = documented().into_iter().filter(|[.., tool]| !tool.is_empty()).collect();
    let all = ask(&server.owner, rpc("tools/list", json!({})));
    assert_eq!(all.matches("\"inputSchema\"").count(), tools.len());
    for [_, scope, tool] in tools {
        let name = format!("\"name\":\"{tool}\"");
        assert!(all.contains(&name) && !ask(&lacking(&scope), rpc("tools/list", json!({}))).contains(&name), "{tool}");
        assert!(ask(&lacking(&scope), rpc("tools/call", json!({ "name": tool }))).contains("forbidden"), "{tool}");
    }
}

#[test]
fn a_task_takes_the_scopes_of_its_operations() {
    let env = TestEnv::repository();
    let (server, lacking) = (Server::start(&env, FIX, &[]), lacking(&env));
    let digest = server.call(&lacking("approve"), "POST /v1/loops", job()).1["digest"].as_str().unwrap().to_owned();
    let say = |task: Option<&str>, text: &str| {
        let message = json!({ "messageId": "m", "taskId": task, "role": "ROLE_USER", "parts": [{ "text": text }] });
        rpc("SendMessage", json!({ "message": message }))
    };
    for (scope, request) in [
        ("run", say(None, "Make the answer 42")),
        ("run", say(Some("job"), "Base ten")),
        ("run", rpc("CancelTask", json!({ "id": "job" }))),
        ("approve", say(Some("job"), &format!("approve {digest}"))),
        ("approve", say(Some("job"), &format!("reject {digest}"))),
    ] {
        assert_eq!(server.refusal(&lacking(scope), "POST /a2a", request.clone()).0, 403, "{request}");
    }
    assert_eq!(server.stops("job", "needs-human")["digest"], digest);
}

#[test]
fn only_its_own_names_and_pages_are_served() {
    let env = TestEnv::repository();
    let server = Server::start(&env, FIX, &["--host", "loops.example"]);
    for (host, origin, status) in [
        ("LOCALHOST:1", None, 200),
        ("[::1]:1", Some("http://[::1]:1"), 200),
        ("loops.example", Some("https://loops.example"), 200),
        ("elsewhere.example", None, 403),
        ("localhost.elsewhere.example", None, 403),
        ("localhost:1", Some("http://localhost:2"), 403),
        ("localhost:1", Some("null"), 403),
    ] {
        let headers: Vec<_> = [("host", host)].into_iter().chain(origin.map(|origin| ("origin", origin))).collect();
        assert_eq!(server.send("GET /health", &headers, "").0, status, "{headers:?}");
    }
}

#[test]
fn a_request_chooses_no_agent_and_no_folder_outside_the_roots() {
    let env = TestEnv::repository();
    env.sh("mkdir ../outside linked; ln -s ../outside link; ln -s ../../outside linked/.superloop");
    let server = Server::start(&env, FIX, &[]);
    let outside = env.root.join("outside");
    for project in ["../outside", outside.to_str().unwrap(), "link", "link/new", "new/../../outside", "linked", ".git"]
    {
        let start = json!({ "project": project, "outline": job()["outline"] });
        assert_eq!(server.refusal(&server.owner, "POST /v1/loops", start).0, 403, "{project}");
        assert_eq!(server.refusal(&server.owner, &format!("GET /v1/lessons?project={project}"), Value::Null).0, 403);
    }
    for field in ["agent", "agentCmd", "backend"] {
        let start = json!({ field: "local", "outline": job()["outline"] });
        assert_eq!(server.refusal(&server.owner, "POST /v1/loops", start).0, 400, "{field}");
    }
    assert_eq!(env.sh("ls -A ../outside"), "");
}

#[test]
fn bodies_and_rates_are_limited() {
    let env = TestEnv::repository();
    let (server, eager) = (Server::start(&env, FIX, &["--rate", "1"]), token(&env, "eager", "read"));
    let large = json!({ "outline": { "goal": "x".repeat(1 << 20) } });
    assert_eq!(server.refusal(&server.owner, "POST /v1/loops", large), (413, "too-large".into()));
    let served = (0..200).take_while(|_| server.call(&eager, "GET /v1/session", Value::Null).0 != 429).count();
    assert!((10..200).contains(&served), "{served}");
    server.get("/v1/session");
}

#[test]
fn a_token_is_stored_hashed_and_ends_when_it_is_revoked() {
    let env = TestEnv::repository();
    let (server, ci) = (Server::start(&env, FIX, &[]), token(&env, "ci", "read"));
    assert_eq!(
        server.call(&ci, "GET /v1/session", Value::Null).1["token"],
        json!({ "name": "ci", "scopes": ["read"] })
    );
    env.sh(&format!("! grep -rF {ci} $ROOT"));
    env.loopctl(&["token", "create", "ci"]).exits(1).says("exists");
    env.loopctl(&["token", "create", "two\nlines"]).exits(1).says("one word");
    env.loopctl(&["token", "revoke", "ci"]).exits(0);
    assert_eq!(server.call(&ci, "GET /v1/session", Value::Null).0, 401);
}

#[test]
fn the_first_token_is_made_and_printed_once() {
    let env = TestEnv::repository();
    let first = Server::announced(&env, &[]);
    assert_eq!(first.get("/v1/session")["token"]["scopes"], json!(SCOPES));
    let second = Server::announced(&env, &[]);
    assert_eq!(second.owner, "");
    assert_eq!(second.call(&first.owner, "GET /v1/session", Value::Null).0, 200);
}
