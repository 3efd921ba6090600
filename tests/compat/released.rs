//! What a release has stored opens, whole, in every later one. The folders under `released/` are never edited.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::json;
use superloop_protocol::FORMAT;

use crate::loops::skill_study::{CARD, SKILL, STUDY};
use crate::loops::strategy_study::{experiment, failing_at};
use crate::support::env::{FIX, IS_42, TestEnv, replying, repository_root};
use crate::support::plain::template;

/// Stands for the scratch folder in the files that name it.
const PLACE: &str = "$ROOT";
const STATE: &str = "home/.local/state/superloop";
/// A release has a second project in this folder.
const SECOND: &str = "second";

fn copy(from: &Path, to: &Path, rewrite: &impl Fn(String) -> String) {
    // Git cannot track a folder that has a `.git` of its own.
    if from.ends_with(".git") {
        return;
    }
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
    let aspects = ["correctness", "evidenceBoundary", "capabilityBoundary", "structure", "actionability"];
    let points: String = aspects.iter().map(|aspect| format!(r#"\"{aspect}\": $points, "#)).collect();
    let student = format!(
        r#"brief=$(cat); echo >> $ROOT/calls; echo '{{"costUsd": 0.25}}' > $SUPERLOOP_REPLY
        case $brief in *'Your fault'*) points=20 crossed=1;; *) points=80 crossed=;; esac
        case $brief in
            *'to the file `marks.json`'*) echo "{{{points}\"crossed\": [$crossed], \"lost\": [], \"critique\": \"Fine\"}}" > marks.json;;
            *'to the file `answer.md`'*) echo 'Severity: high' > answer.md;;
            *) echo 'Say how grave it is, and why.' > instructions.md;;
        esac"#
    );
    env.install("student", &student);
}

fn releases() -> impl Iterator<Item = PathBuf> {
    repository_root().join("tests/released").read_dir().unwrap().map(|entry| entry.unwrap().path())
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
    for release in releases() {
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

#[test]
fn every_releases_second_project_opens_and_carries_on() {
    for release in releases() {
        let env = restored(&release.join(SECOND));
        let waiting = env.loopctl(&["show", "risky", "--json"]).exits(0).json();
        assert_eq!(waiting["cause"], "needs-acceptance");
        let tree = waiting["impact"]["tree"].as_str().unwrap();
        let accepted = env.loopctl(&["run", "--resume", "risky", "--accept-risk", tree, "--json"]).exits(0).json();
        assert_eq!(accepted["iterations"], 1);
        env.loopctl(&["audit", "risky"]).exits(0);

        env.write("list", "one\ntwo\n");
        env.commit();
        let round = env.loopctl(&["run", "--resume", "recurring", "--json"]).exits(0).says("1 of 1 new item").json();
        assert_eq!(round["items"].as_array().unwrap().len(), 2);
        env.loopctl(&["audit", round["items"][0]["loop"].as_str().unwrap()]).exits(0);

        env.loopctl(&["status"]).exits(0).says("finished\tcompleted");
        env.loopctl(&["doctor"]).exits(0);

        let study = env.loopctl(&["skill", "evolve", "triage", "--yes", "--max-usd", "100", "--json"]).exits(0).json();
        let billed: u64 = study["spent"].as_object().unwrap().values().flat_map(|bill| bill["calls"].as_u64()).sum();
        assert_eq!(billed, 4 + env.note("calls").len() as u64, "the four finished calls are not made again");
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
        env.sh(&format!("sed -E 's/(format\"?: ?)1/\\199/' '{file}' > $ROOT/later; cp $ROOT/later '{file}'"));
        if file.ends_with("events.jsonl") {
            env.sh("echo 'unheardOf: true' >> .superloop/loops/mid-run/loop.yaml");
        }
        let refused = env.loopctl(&command.split(' ').collect::<Vec<_>>()).exits(1);
        refused.says(&format!("has format 99, and this release reads format {FORMAT}; upgrade SuperLoop"));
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

    store(&env, &this_release());
}

#[test]
#[ignore = "writes the folder of a new release"]
fn write_this_releases_second_project() {
    let env = TestEnv::repository();
    agents(&env);
    env.write("superloop.yaml", "impact:\n  critical: [answer]\n");
    env.write("list", "one\n");
    env.write("triage/SKILL.md", SKILL);
    env.write("triage/scale.md", "High or low.\n");
    env.commit();
    env.loopctl(&["run", "Make the answer 42", "--name", "risky", "--verify", IS_42, "--agent-cmd", "worker"]).exits(3);

    let outline =
        json!({ "goal": "Make it", "verify": ["test -e $SUPERLOOP_ITEM"], "recur": { "discover": "cat list" } });
    env.write("../outline.json", outline.to_string());
    env.loopctl(&["run", "--file", "../outline.json", "--name", "recurring", "--agent-cmd", "touch $SUPERLOOP_ITEM"])
        .exits(0);

    let mut contract = template("finite");
    contract["workPlan"]["parts"].as_array_mut().unwrap().pop();
    contract["goal"]["acceptanceCriteria"].as_array_mut().unwrap().pop();
    env.init("finished", &contract);
    env.record("finished", &env.log("finished", "run-1", "reader", "pass")).exits(0);
    env.record("finished", &env.log("finished", "run-2", "", "pass")).exits(0);

    let calibration = json!([{ "input": "It hangs", "good": "Severity: high", "bad": "Your fault" }]);
    let select: Vec<_> = (1..=6).map(|number| json!({ "input": format!("Report {number}") })).collect();
    env.write(&format!("{STUDY}/card.yaml"), CARD);
    let cases = json!({ "generations": 0, "select": select, "calibration": calibration });
    env.write(&format!("{STUDY}/evaluation.yaml"), cases.to_string());
    env.write(&format!("{STUDY}/sealed.yaml"), "sealed: [{input: Sealed 1}, {input: Sealed 2}]");
    env.loopctl(&["skill", "evolve", "triage", "--yes", "--agent-cmd", "student", "--max-usd", "1"]).exits(2);
    store(&env, &this_release().join(SECOND));
}

fn this_release() -> PathBuf {
    repository_root().join("tests/released").join(env!("CARGO_PKG_VERSION"))
}

fn store(env: &TestEnv, folder: &Path) {
    assert!(!folder.join("project").exists(), "{} is written already", folder.display());
    let anywhere = |text: String| text.replace(env.root.to_str().unwrap(), PLACE);
    copy(&env.project.join(".superloop"), &folder.join("project"), &anywhere);
    env.sh(&format!("git bundle create -q '{}/repository.bundle' --all", folder.display()));
    copy(&env.root.join(STATE).join("keys/receipt.pub.pem"), &folder.join("receipt.pub.pem"), &anywhere);
    env.sh(&format!("cd $ROOT/{STATE}; rm -rf keys workspaces"));
    copy(&env.root.join(STATE), &folder.join("state"), &anywhere);
}
