//! Input past a limit is refused in little time and memory.

use serde_json::{Value, json};

use crate::support::env::{FIX, IS_42, Ran, TestEnv, replying};
use crate::support::plain::template;

/// With 500 MB of address space, and a deadline in CPU time that only keeps a broken build from hanging.
fn confined(env: &TestEnv, arguments: &str) -> Ran {
    let script = format!("ulimit -v 500000; ulimit -t 60; exec $LOOPCTL {arguments}");
    env.command("/bin/sh").args(["-c", &script]).output().unwrap().into()
}

fn sparse(env: &TestEnv, path: &str) {
    std::fs::File::create(env.project.join(path)).unwrap().set_len(10 << 30).unwrap();
}

#[test]
fn a_document_past_a_limit_is_refused_by_that_limit() {
    let env = TestEnv::repository();
    let laughs: String = (1..30).map(|i| format!("a{i}: &a{i} [*a{0}, *a{0}, *a{0}]\n", i - 1)).collect();
    let parts = Value::from_iter((0..1001).map(|i| json!({"id": format!("p{i}"), "objective": "Work"})));
    for (name, text, limit) in [
        ("flow.yaml", format!("goal: {}", "[".repeat(1_000_000)), "128 levels"),
        ("maps.yaml", "{a: ".repeat(1_000_000), "128 levels"),
        ("block.yaml", "- ".repeat(200), "128 levels"),
        ("deep.json", "[".repeat(200), "128 levels"),
        ("wide.yaml", format!("[{}]", "1,".repeat(4_000_000)), "1000000 lines and commas"),
        ("laughs.yaml", format!("a0: &a0 ha\n{laughs}"), "limit"),
        ("echoes.yaml", format!("a: &a {}\nb: [{}]", "x".repeat(100_000), "*a,".repeat(100_000)), "16 MiB"),
        ("parts.json", json!({"goal": "Work", "parts": parts}).to_string(), "1000"),
    ] {
        env.write(name, text);
        let ran = confined(&env, &format!("run --file {name} --agent-cmd true")).exits(1).says(limit);
        assert!(ran.stderr.len() < 1000, "{name}");
    }
    sparse(&env, "huge.yaml");
    for arguments in ["validate huge.yaml", "run --file /dev/zero", "init job --from huge.yaml", "run < /dev/zero"] {
        confined(&env, arguments).exits(1).says("larger than the limit of 16 MiB");
    }
}

#[test]
fn brackets_in_a_text_are_no_nesting() {
    let env = TestEnv::repository();
    let brackets = "[".repeat(2000);
    let evaluator = replying(&env, "evaluator", &[json!({"verdict": "pass", "critique": brackets})]);
    let (goal, worker) = (format!("Parse {brackets}"), format!("{FIX} # {brackets}"));
    env.loopctl(&["run", &goal, "--verify", IS_42, "--agent-cmd", &worker, "--evaluator-cmd", &evaluator]).exits(0);
    env.loopctl(&["show"]).exits(0);
}

#[test]
fn a_contract_that_could_not_be_read_again_is_never_written() {
    let env = TestEnv::repository();
    env.write("../goal", "x,".repeat(600_000));
    confined(&env, "run --verify false --agent-cmd true < ../goal").exits(1).says("limit");
    assert!(!env.project.join(".superloop").exists());
}

#[test]
fn evidence_that_is_huge_a_pipe_or_elsewhere_is_refused() {
    let env = TestEnv::folder();
    env.init("job", &template("finite"));
    let mut log = env.log("job", "run-1", "reader", "pass");
    sparse(&env, ".superloop/loops/job/huge.json");
    env.sh("cd .superloop/loops/job; mkfifo pipe; cp -R evidence $ROOT; ln -s $ROOT/evidence link; ln -s loop loop");
    for (reference, why) in [
        ("huge.json", "larger than the limit of 128 MiB"),
        ("pipe", "not a regular file"),
        ("link/run-1/evaluation-reader.json", "outside the loop directory"),
        ("../../../../evidence/run-1/evaluation-reader.json", "outside the loop directory"),
        ("/dev/zero", "outside the loop directory"),
        ("loop", "a broken link"),
    ] {
        log["results"][0]["evaluator"]["artifact"] = json!(reference);
        env.write("../run.json", log.to_string());
        confined(&env, "record job --run ../run.json").exits(1).says(why);
    }
    env.sh(
        "cd .superloop/loops/job; rm inbox.md; mkfifo inbox.md; mkdir -p locks/requests; mkfifo locks/requests/a.json",
    );
    env.loopctl(&["pause", "job"]).exits(0);
}

#[test]
fn no_control_sequence_of_an_agents_reaches_the_terminal() {
    let env = TestEnv::repository();
    let nasty = "\u{1b}]0;title\u{7}\u{1b}[2J\u{9b}2J\r\u{8}";
    env.write("../nasty", nasty);
    env.write("../reply", json!({"status": "blocked", "summary": nasty, "notes": nasty}).to_string());
    let worker = r#"cat $ROOT/nasty; touch "file$(cat $ROOT/nasty)"; [ -e first ] && cp $ROOT/reply $SUPERLOOP_REPLY; touch first"#;
    let mut runs =
        vec![env.loopctl(&["run", "Work", "--verify", "cat $ROOT/nasty; false", "--agent-cmd", worker]).exits(3)];
    let commands = ["show", "logs", "status", "report", "report --markdown", "doctor", "apply --unproven"];
    runs.extend(commands.map(|command| env.loopctl(&Vec::from_iter(command.split(' '))).exits(0)));
    for text in
        runs.iter().flat_map(|ran| [&ran.stdout, &ran.stderr]).chain([&env.sh("cat .superloop/loops/*/inbox.md")])
    {
        assert!(!text.contains(|c: char| c.is_control() && c != '\n' && c != '\t'), "{text:?}");
    }
}
