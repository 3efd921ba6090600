//! What a release has stored opens, whole, in every later one. The folders under `released/` are never edited.

use std::fs;
use std::path::Path;

use serde_json::json;

use crate::env::{FIX, IS_42, TestEnv, replying, repository_root};
use crate::experimenting::{experiment, failing_at};
use crate::plain::template;

/// Stands for the scratch folder in the files that name it.
const PLACE: &str = "$ROOT";
const STATE: &str = "home/.local/state/superloop";

fn copy(from: &Path, to: &Path, rewrite: &impl Fn(String) -> String) {
    if from.is_dir() {
        fs::create_dir_all(to).unwrap();
        return from.read_dir().unwrap().flatten().for_each(|it| copy(&it.path(), &to.join(it.file_name()), rewrite));
    }
    let text = String::from_utf8(fs::read(from).unwrap());
    fs::write(to, text.map(rewrite).map_or_else(|binary| binary.into_bytes(), String::into_bytes)).unwrap();
}

fn agents(env: &TestEnv) {
    env.install("worker", &format!("[ $SUPERLOOP_PART = second ] && touch second || {FIX}; [ ! -e $ROOT/hang -o ! -e second ] || {{ echo > $ROOT/hangs; sleep 60; }}"));
    replying(env, "evaluator", &[json!({ "verdict": "pass", "costUsd": 0.25 })]);
    replying(env, "planner", &[json!({ "goal": "Make the answer 42", "verify": [IS_42] })]);
}

fn restored(release: &Path) -> TestEnv {
    let env = TestEnv::folder();
    agents(&env);
    let bundle = release.join("repository.bundle");
    env.sh(&format!("git init -q -b main; git fetch -qu '{}' 'refs/*:refs/*'; git reset -q --hard", bundle.display()));
    let here = |text: String| text.replace(PLACE, env.root.to_str().unwrap());
    copy(&release.join("project"), &env.project.join(".superloop"), &here);
    copy(&release.join("state"), &env.root.join(STATE), &here);
    env
}

#[test]
fn every_releases_loops_open_and_carry_on() {
    for release in repository_root().join("tests/released").read_dir().unwrap().map(|entry| entry.unwrap().path()) {
        let env = restored(&release);
        let status = env.loopctl(&["status", "--json"]).exits(0).json();
        assert!(status.as_array().unwrap().iter().all(|entry| entry.get("error").is_none()), "{status:#}");

        let key = release.join("receipt.pub.pem");
        env.loopctl(&["audit", "completed", "--rerun", "--key", key.to_str().unwrap()]).exits(0);
        assert_eq!(env.loopctl(&["show", "completed", "--json"]).json()["costUsd"], json!(null));
        env.loopctl(&["diff", "completed"]).says("+42");

        let resumed = env.loopctl(&["run", "--resume", "mid-run", "--json"]).exits(0).says("Mind the newline").json();
        assert_eq!((&resumed["parts"][0]["attempts"], &resumed["parts"][1]["attempts"]), (&json!(1), &json!(2)));
        let plan = env.loopctl(&["show", "planned", "--json"]).json();
        env.loopctl(&["run", "--resume", "planned", "--approve", plan["plan"]["sha256"].as_str().unwrap()]).exits(0);

        env.record("plain", &env.log("plain", "later", &next_part(&env), "pass")).exits(0);
        let pending = env.sh("ls .superloop/loops/job/experiments/raw-study-*.json");
        env.loopctl(&[
            "experiment",
            "reject",
            "job",
            "--experiment",
            &pending,
            "--actor",
            "maintainer",
            "--reason",
            "Too few",
        ])
        .exits(0);
        assert_eq!(env.stored("job", "state.json")["recordedRuns"].as_array().unwrap().len(), 2);
        env.loopctl(&["lesson", "list"]).says("Count on");
        env.loopctl(&["token", "list"]).says("reader  read");
    }
}

fn next_part(env: &TestEnv) -> String {
    env.loopctl(&["next", "plain"]).json()["eligibleParts"][0]["id"].as_str().unwrap().to_owned()
}

#[test]
fn what_a_later_release_has_stored_is_refused_and_left_alone() {
    let cases = [
        ("my prøject/.superloop/loops/mid-run/events.jsonl", "run --resume mid-run"),
        ("my prøject/.superloop/loops/mid-run/locks/requests/*.json", "guide mid-run Hurry"),
        ("my prøject/.superloop/lessons/lessons.yaml", "lesson add --symptom a --fix b"),
        ("my prøject/.superloop/studies/*/study.json", "experiment run job --yes --agent-cmd worker"),
        (&format!("{STATE}/format.json"), "token list"),
    ];
    for (file, command) in cases {
        let env = restored(&repository_root().join("tests/released/0.1.0"));
        let file = env.sh(&format!("ls $ROOT/{}", file.replace(' ', "\\ ")));
        env.sh(&format!("sed -E 's/(format\"?: ?)1/\\12/' '{file}' > $ROOT/later; cp $ROOT/later '{file}'"));
        if file.ends_with("events.jsonl") {
            env.sh("echo 'unheardOf: true' >> .superloop/loops/mid-run/loop.yaml");
        }
        let refused = env.loopctl(&command.split(' ').collect::<Vec<_>>()).exits(1);
        refused.says("has format 2, and this release reads format 1; upgrade SuperLoop");
        assert_eq!(fs::read_to_string(&file).unwrap(), env.note("later"));
    }
}

#[test]
#[ignore = "writes the folder of a new release"]
fn write_this_release() {
    let env = failing_at(2, "human-review");
    agents(&env);
    env.write("../cases.yaml", "generations: 1\ntrain: [{id: warm, goal: Count up}]\nselect: [{id: one, goal: Count up}, {id: two, goal: Count on}]");
    experiment(&env, &["--yes", "--cases", "../cases.yaml"]).exits(0);
    env.init("plain", &template("finite"));
    env.record("plain", &env.log("plain", "first", &next_part(&env), "fail")).exits(0);

    let run = ["run", "--agent-cmd", "worker", "--name"];
    env.loopctl(
        &[&run[..], &["completed", "Make the answer 42", "--verify", IS_42, "--evaluator-cmd", "evaluator"]].concat(),
    )
    .exits(0);
    env.loopctl(&[&run[..], &["planned", "Make the answer 42", "--planner-cmd", "planner"]].concat()).exits(3);
    let parts = json!([{ "id": "first", "objective": "Count on", "verify": [IS_42] }, { "id": "second", "objective": "Add a file", "after": ["first"], "verify": ["test -e second"] }]);
    env.write("../outline.json", json!({ "goal": "Do two things", "parts": parts }).to_string());
    env.write("../hang", "");
    let mut engine = env.spawn(&[&run[..], &["mid-run", "--file", "../outline.json"]].concat());
    env.await_note("hangs");
    // Stopped, it holds the loop and takes no request.
    env.sh(&format!("kill -STOP {}; $LOOPCTL guide mid-run 'Mind the newline'", engine.id()));
    engine.kill().and_then(|()| engine.wait()).unwrap();
    env.sh(
        "$LOOPCTL lesson add --symptom 'The answer is 41' --fix 'Count on'; $LOOPCTL token create reader --scope read",
    );

    let release = repository_root().join("tests/released").join(env!("CARGO_PKG_VERSION"));
    fs::create_dir(&release).unwrap();
    let anywhere = |text: String| text.replace(env.root.to_str().unwrap(), PLACE);
    copy(&env.project.join(".superloop"), &release.join("project"), &anywhere);
    env.sh(&format!("git bundle create -q '{}/repository.bundle' --all", release.display()));
    copy(&env.root.join(STATE).join("keys/receipt.pub.pem"), &release.join("receipt.pub.pem"), &anywhere);
    env.sh(&format!("cd $ROOT/{STATE}; rm -rf keys workspaces"));
    copy(&env.root.join(STATE), &release.join("state"), &anywhere);
}
