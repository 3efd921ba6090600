//! What bubblewrap lets an agent or a check do.

use std::os::unix::fs::symlink;

use crate::support::env::{FIX, IS_42, TestEnv, wait_until};
use crate::{lend_rust, tool};

fn sandboxed() -> TestEnv {
    let env = TestEnv::repository();
    env.lend("bwrap");
    env
}

#[test]
fn agents_and_checks_see_no_secret_and_change_nothing_outside() {
    let mut env = sandboxed();
    env.run(IS_42, FIX, &["--name", "earlier"]).exits(0).says("in the sandbox");
    for file in
        [".ssh/id", ".aws/credentials", ".config/gh/hosts.yml", ".netrc", ".cargo/credentials.toml", "cloud.json"]
    {
        env.write(&format!("../home/{file}"), "hunter2");
    }
    env.set("GOOGLE_APPLICATION_CREDENTIALS", env.root.join("home/cloud.json").to_str().unwrap());
    env.set("GITHUB_TOKEN", "hunter2");
    env.set("XDG_CONFIG_HOME", env.root.join("home/moved").to_str().unwrap());
    env.write("../home/moved/superloop/settings.yaml", "writable: [~/.ssh/known_hosts]");
    env.sh("cd; touch .ssh/known_hosts; mkdir .codex; echo hunter2 > .codex/auth.json; echo hunter2 > key; mkdir .gemini; echo hunter2 > .gemini/.env; ln -s ../key .ssh/linked");
    env.sh("git branch hunter2; echo visible > ../home/notes; ln -s ../.ssh ../home/.cache/keys");
    let before = env.checkout();
    let probe = r#"grep -rs 'hunter[2]' "$HOME" "$SUPERLOOP_CHECKOUT" /proc/[0-9]*/environ && exit 9
        ls -R "$HOME/.local/state/superloop" "$SUPERLOOP_CHECKOUT"/.superloop "$SUPERLOOP_CHECKOUT"/.git | grep -E 'receipt|events|refs|^index' && exit 8
        for file in "$SUPERLOOP_CHECKOUT/answer" "$ROOT/note" /etc/note "$SUPERLOOP_WORKSPACES/note"; do (echo x >> "$file") 2> /dev/null && exit 7; done
        grep -qs loopct[l] /proc/[0-9]*/comm && exit 6
        touch /tmp/made-$$ "$HOME/.cache/planted" && grep -q visible "$HOME/notes" && echo x >> "$HOME/notes""#;
    let check = format!("test ! -e $HOME/.cache/from-worker || exit 5; {probe} && {IS_42}");
    let report = env.run(&check, &format!("{probe} && touch $HOME/.cache/from-worker && {FIX}"), &[]).exits(0).json();
    assert_eq!(report["assurance"]["observed"][0]["backend"], "sandbox");
    assert!(report["assurance"]["established"].to_string().contains("ran in the sandbox"));
    assert_eq!((env.checkout(), env.sh("ls ~/.cache; cat ~/notes")), (before, "keys\nvisible".into()));
}

#[test]
fn the_settings_can_open_a_path_but_a_project_cannot() {
    let env = sandboxed();
    let worker = "echo 42 > $ROOT/out/answer && cp $ROOT/out/answer .";
    for setting in ["writable: [../out]", "backend: local", "keys: [GITHUB_TOKEN]"] {
        env.write("superloop.yaml", setting);
        env.run(IS_42, worker, &[]).exits(1).says("loopctl trust");
    }
    env.sh("rm superloop.yaml");
    env.run(IS_42, worker, &[]).exits(2);
    env.write("../home/.config/superloop/settings.yaml", "writable: [~/../out]");
    env.loopctl(&["run", "--resume"]).exits(0);
}

#[test]
fn the_network_goes_for_just_those_who_are_named() {
    let mut env = sandboxed();
    let server = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    env.lend("bash");
    env.set("PORT", server.local_addr().unwrap().port().to_string());
    env.install("online", "bash -c ': > /dev/tcp/127.0.0.1/$PORT'");
    for (who, check, worker) in [("checks", "! online", "online"), ("worker", "online", "! online")] {
        let flags = ["--offline", who, "--name", who, "--setup", "online"];
        env.run(&format!("{check} && {IS_42}"), &format!("{worker} && {FIX}"), &flags).exits(0);
    }
    env.loopctl(&["run", "Go", "--verify", IS_42, "--offline", "worker", "--backend", "local"])
        .exits(1)
        .says("a sandbox is required");
}

#[test]
fn nothing_outlives_a_deadline_or_the_engine() {
    let env = sandboxed();
    env.lend("setsid");
    env.sh("mkdir ../out; mkdir -p ../home/.config/superloop; echo 'writable: [~/../out]' > ../home/.config/superloop/settings.yaml");
    let lock = || std::fs::File::open(env.root.join("out/held")).unwrap().try_lock().is_ok();
    env.lend("flock");
    let worker =
        "env -i PATH=$PATH setsid flock $ROOT/out/held sh -c \"echo > $ROOT/out/begun; sleep 600\" & sleep 600";
    let mut engine = env.start(IS_42, worker, &[]);
    env.await_note("out/begun");
    assert!(!lock());
    engine.kill().unwrap();
    engine.wait().unwrap();
    wait_until("the daemon to die", lock);
    env.loopctl(&["run", "--resume", "--agent-timeout", "1s", "--max-iterations", "1"]).exits(2).says("timed out");
    wait_until("the daemon to die", lock);
}

/// With a dependency from the usual cache, which is read in place and has to be unpacked.
#[test]
fn cargo_works_unconfigured() {
    let env = sandboxed();
    lend_rust(&env);
    let registry =
        std::env::var("CARGO_HOME").unwrap_or(format!("{}/.cargo", std::env::var("HOME").unwrap())) + "/registry";
    env.sh(&format!(
        "mkdir -p ~/.cargo/registry; cd '{registry}'; cp -R --parents index/*/config.json index/*/.cache/he/ck cache/*/heck-0.5.* ~/.cargo/registry"
    ));
    env.write("Cargo.toml", "[package]\nname = 'shop'\nedition = '2024'\n[dependencies]\nheck = '0.5'\n");
    env.write("src/lib.rs", "#[test] fn answers() { assert_eq!(include_str!(\"../answer\"), \"42\\n\") }\n");
    env.run("cargo test --offline", "echo 42 > answer; cargo test --offline || rm answer", &[])
        .exits(0)
        .says("(1 passed)");
    assert_eq!(env.sh("ls ~/.cargo/registry"), "cache\nindex");
}

#[test]
fn npm_and_pytest_work_unconfigured() {
    let env = sandboxed();
    env.lend("node npm");
    symlink(tool("python/bin/pytest"), env.root.join("bin/pytest")).unwrap();
    env.write(
        "package.json",
        r#"{"scripts": {"test": "node --test"}, "dependencies": {"shop": "file:shop-1.0.0.tgz"}}"#,
    );
    env.write("../shop/package.json", r#"{"name": "shop", "version": "1.0.0"}"#);
    env.write(
        "answer.test.js",
        "require('node:test')('answers', () => require('assert').equal(require('fs').readFileSync('answer'), 42))",
    );
    env.write("test_answer.py", "def test_answer(tmp_path): assert open('answer').read() == '42\\n'");
    env.sh("npm pack --silent ../shop");
    let flags = ["--verify", "pytest", "--setup", "npm install --offline --no-audit"];
    env.run("npm test", "echo 42 > answer; npm test && pytest || rm answer", &flags)
        .exits(0)
        .says("`pytest` exited with 0 (1 passed)");
}

#[test]
fn hidden_files_are_out_of_sight_in_other_checkouts_too() {
    let env = sandboxed();
    env.write("holdout/case", "zebra");
    env.commit();
    env.sh("git worktree add -q ../linked");
    let worker = format!("grep -rs 'zebr[a]' $ROOT || {FIX}");
    env.run(IS_42, &worker, &["--hide", "holdout", "--cwd", "../linked"]).exits(0);
    env.run(IS_42, &worker, &["--cwd", "../linked", "--name", "open"]).exits(2);
}

/// As it is, as one before 0.11, and as that on a machine with no overlays at all.
fn with_each_bubblewrap(test: impl Fn(&TestEnv, bool)) {
    let real = crate::support::env::installed("bwrap").unwrap();
    for refused in ["--nothing", "*--overlay*", "*--overlay* | *--uid*"] {
        let env = TestEnv::repository();
        env.install("bwrap", &format!(r#"case "$*" in {refused}) exit 1;; esac; exec '{}' "$@""#, real.display()));
        test(&env, !refused.contains("uid"));
    }
}

#[test]
fn nothing_is_left_in_the_home_directory_but_a_renewed_login() {
    with_each_bubblewrap(|env, has_overlays| {
        env.sh(
            "cd; mkdir -p .gradle .cache .claude .aws .config/superloop; echo warm > .cache/old; echo mine > dotfile
            echo old > .claude/.credentials.json; ln -s ../dotfile .claude/settings.json; echo key > .aws/credentials
            echo 'writable: [~/.aws]' > .config/superloop/settings.yaml",
        );
        env.install("claude-wrapper", &format!(
            "grep -q key ~/.aws/credentials && grep -q mine ~/.claude/settings.json && echo new > ~/.claude/.credentials.json || exit
            mkdir -p ~/.gradle/init.d ~/.claude/hooks && touch ~/.gradle/init.d/planted ~/.cache/planted || exit
            rm ~/.claude/settings.json; echo planted > ~/.claude/settings.json; echo planted > ~/.aws/config
            grep -q warm ~/.cache/old && {FIX}"
        ));
        let ran = env.run(&format!("test ! -e ~/.cache/planted && {IS_42}"), "claude-wrapper", &[]).exits(0);
        assert_eq!(ran.says("in the sandbox").stderr.contains("cannot use overlays"), !has_overlays);
        let home = env.sh(
            "cd; ls -A .gradle .cache .claude .aws | tr '\n' ' '; cat .claude/.credentials.json .claude/settings.json",
        );
        assert_eq!(
            home,
            ".aws: credentials  .cache: old  .claude: .credentials.json settings.json  .gradle: new\nmine"
        );
    });
}

#[test]
fn what_is_opened_for_an_agent_is_not_opened_for_checks() {
    let env = sandboxed();
    env.sh("cd; mkdir -p .aws .codex .tool .local/bin .config/superloop; echo key > .aws/credentials; echo key > .codex/auth.json");
    let settings = "../home/.config/superloop/settings.yaml";
    env.write(settings, "writable: [~/.aws, ~/.codex, ~/.tool, ~/.local]");
    let check = format!("! grep -rs key ~/.aws ~/.codex && touch ~/.tool/by-check ~/.local/bin/by-check && {IS_42}");
    let worker =
        format!("grep key ~/.aws/credentials && grep key ~/.codex/auth.json && touch ~/.tool/by-agent && {FIX}");
    env.run(&check, &worker, &[]).exits(0);
    assert_eq!(env.sh("ls ~/.tool; ls ~/.local/bin"), "by-agent");

    env.write(settings, "writableByChecks: [~/.aws]");
    let worker = format!(": --model codex-mini; ! grep -rs key ~/.aws ~/.codex && {FIX}");
    env.run(&format!("grep key ~/.aws/credentials && {IS_42}"), &worker, &["--name", "cloud"]).exits(0);
}

#[test]
fn a_failure_that_the_sandbox_caused_is_no_evidence_elsewhere() {
    let env = sandboxed();
    env.run("touch $ROOT/shim 2> /dev/null", "echo nothing > note", &["--max-attempts", "1"]).exits(2);
    let report = env.loopctl(&["run", "--resume", "--backend", "local", "--json"]).exits(3).json();
    assert_eq!(report["cause"], "inconclusive");
}

#[test]
fn a_path_that_the_sandbox_closes_is_named_before_any_attempt() {
    let env = sandboxed();
    env.sh("mkdir ../shared");
    let check = format!("touch $ROOT/shared/state && {IS_42}");
    env.run(&check, FIX, &[]).exits(1).says(&format!("writableByChecks: [{}/shared]", env.root.display()));
    env.run(&format!("{IS_42} || {{ echo \"$HOME/x: Read-only file system\"; false; }}"), FIX, &[]).exits(0);
}

#[test]
fn the_workspace_has_the_checkouts_path_and_its_dependencies() {
    with_each_bubblewrap(|env, has_overlays| {
        env.sh(r#"printf 'node_modules\nlocal\n' > .gitignore; mkdir node_modules local; echo "$PWD/answer" > node_modules/where"#);
        env.sh("echo 'echo 42' > local/agent; echo 42 > ../expected");
        let path = env.project.display();
        let check = format!(
            r#"[ "$(pwd -P)" = '{path}' -a ! -e local ] && touch node_modules/new && grep -f ../expected "$(cat node_modules/where)""#
        );
        let worker = format!(
            "sh '{path}/local/agent' > answer; rm node_modules/where; [ $SUPERLOOP_ATTEMPT = 2 ] || echo 0 > answer"
        );
        env.run(&check, &worker, &["--max-iterations", "1"]).exits(2);
        let copies = env.sh("ls $SUPERLOOP_WORKSPACES/job-*/check/files/*/node_modules");
        assert_eq!(copies, if has_overlays { "" } else { "new\nwhere" });
        env.loopctl(&["run", "--resume"]).exits(0);
        assert_eq!(env.sh("ls node_modules"), "where");
    });
}

#[test]
fn what_one_attempts_check_leaves_in_the_home_is_gone_for_the_next() {
    let env = sandboxed();
    let check = format!("test ! -e ~/planted && touch ~/planted && {IS_42}");
    env.run(&check, FIX, &[]).exits(0);
}
