use serde_json::json;

use crate::bed::{Bed, Kind, beds};
use crate::support::env::{FIX, IS_42};
use crate::support::model::{Model, Step};

suite!(remote Ssh);

#[test]
fn an_unknown_host_key_is_refused_whatever_the_configuration_says() {
    let bed = Bed::new(Kind::Ssh);
    bed.run(IS_42, FIX, &["--backend", "ssh://stranger"]).exits(1).says("Host key verification failed");
    bed.run(IS_42, FIX, &["--offline", "checks"]).exits(1).says("a sandbox is required");
}

#[test]
fn one_connection_serves_and_caches_stay_there() {
    let bed = Bed::new(Kind::Ssh);
    bed.env.write(".gitignore", "target\n");
    let check = format!(
        "mkdir -p target; touch target/CACHEDIR.TAG; echo \"$SSH_CONNECTION\" >> target/runs; cat target/runs; {IS_42}"
    );
    bed.run(&check, "echo $SUPERLOOP_ATTEMPT > answer", &["--max-iterations", "2"]).exits(2);
    let log = bed.read("runs/0002-main/check-1.log");
    let runs: Vec<_> = log.lines().filter(|line| *line != "Welcome").collect();
    assert!(runs.len() == 3 && runs.iter().all(|connection| *connection == runs[0]), "{log}");
    assert_eq!(bed.env.sh("ls ~/.local/state/superloop/workspaces/*/check/files/*"), "answer");
    bed.is_left_clean();
}

#[test]
fn files_that_cannot_be_fetched_stay_there_until_they_can() {
    let bed = Bed::new(Kind::Ssh);
    let mut engine = bed.start(IS_42, &format!("touch half; sleep {}", bed.nap), &[]);
    bed.await_sleepers(1);
    engine.kill().and_then(|()| engine.wait()).unwrap();
    bed.env.sh("mv $ROOT/bin/ssh $ROOT/bin/real");
    bed.env.install("ssh", r#"case "$*" in *collect*) exit 255;; esac; exec real "$@""#);
    let resume = || bed.env.loopctl(&["run", "--resume", "--agent-cmd", FIX]);
    resume().exits(1).says("a worker's files are still at ssh://root@bed").says("to continue without them");
    bed.env.sh("mv $ROOT/bin/real $ROOT/bin/ssh");
    resume().exits(0);
    assert_eq!(bed.env.sh("git diff --name-only main superloop/job"), "answer\nhalf");
}

/// Build tools would take the output of the last check for newer than the next edit.
#[test]
fn an_edit_is_newer_than_what_was_built_there_even_by_a_clock_that_is_ahead() {
    let bed = Bed::new(Kind::Ssh);
    bed.env.write(".gitignore", "built\n");
    let real = beds().join("bin/ssh");
    let tar = format!(
        r#"#!/bin/sh\ncase $1 in -cf) touch -d tomorrow status;; esac; exec {}/far/bin/tar "$@"\n"#,
        beds().display()
    );
    bed.env.sh(&format!("mkdir ../far; printf '{tar}' > ../far/tar; chmod +x ../far/tar"));
    let script = format!(
        r#"for word; do shift; case $word in exec*) word="PATH=$ROOT/far:\$PATH $word";; esac; set -- "$@" "$word"; done; exec {} "$@""#,
        real.display()
    );
    bed.env.install("ssh", &script);
    let check = "[ -e built ] && [ ! answer -nt built ] || { cat answer > built; touch -d 'tomorrow 2 seconds ago' built; }; grep -qx 42 built";
    assert_eq!(bed.run(check, FIX, &[]).exits(0).json()["iterations"], 1);
}

#[test]
fn real_agents_work_there_with_the_keys_from_here() {
    for agent in ["claude", "acp:gemini --acp --skip-trust"] {
        let mut bed = Bed::new(Kind::Ssh);
        let model = Model::start(vec![Step::Read("answer"), Step::Edit("answer", "41", "42"), Step::Say("Done.")]);
        for name in ["ANTHROPIC_BASE_URL", "GOOGLE_GEMINI_BASE_URL"] {
            bed.env.set(name, format!("http://{}", model.address));
        }
        for name in ["ANTHROPIC_API_KEY", "GEMINI_API_KEY", "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC"] {
            bed.env.set(name, "a-dummy-key");
        }
        let gemini = json!({ "security": { "auth": { "selectedType": "gemini-api-key" } }, "model": { "name": "gemini-2.5-pro" }, "privacy": { "usageStatisticsEnabled": false }, "general": { "enableAutoUpdate": false } });
        bed.env.write(&format!("{}/far/.gemini/settings.json", beds().display()), gemini.to_string());
        let flags = [
            "run",
            "Make the answer 42",
            "--verify",
            IS_42,
            "--agent",
            agent,
            "--no-evaluator",
            "--backend",
            &bed.backend,
        ];
        bed.env.loopctl(&flags).exits(0);
        assert!(model.requests()[0].headers.iter().any(|header| header.contains("a-dummy-key")));
    }
}
