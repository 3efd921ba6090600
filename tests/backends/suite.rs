//! What holds on every backend.

use rustix::process::{Pid, Signal, kill_process};

use crate::bed::{Bed, Kind, command_lines};
use crate::support::env::{FIX, IS_42, Ran};

pub(crate) fn files_and_exit_codes_are_true(bed: Bed) {
    let (env, long) = (&bed.env, "deep/".repeat(30));
    env.write(".gitignore", "node_modules\n");
    env.write("old/gone", "");
    env.write(&format!("{long}it's \"øød\" $x"), [0, 255, 10, 13]);
    env.commit();
    // 255 is also how `ssh` fails, and 125 how Docker does.
    let check = format!("[ -f node_modules/tool ] || exit 9; [ -f tried ] || exit 255; {IS_42} || exit 125; ./link");
    let worker = format!(
        r#"grep -q 'Make the answer' && grep -q 'Make the answer' "$SUPERLOOP_BRIEF" && [ -f node_modules/tool ] || exit 9
        [ -f tried ] || {{ touch tried; exit 126; }}
        {FIX}; rm -r old; mv {long}it* moved; echo 'exit 0' > script; chmod +x script; ln -s script link
        echo '{{"status": "done", "costUsd": 0.5}}' > "$SUPERLOOP_REPLY""#
    );
    let evaluator = r#"grep -qx 42 answer && echo '{"verdict": "pass", "critique": "Fine"}' > "$SUPERLOOP_REPLY""#;
    let ran = bed.run(
        &check,
        &worker,
        &["--setup", "mkdir -p node_modules; touch node_modules/tool", "--evaluator-cmd", evaluator],
    );
    let report = ran
        .exits(0)
        .says("exited with 255")
        .says("worker exited with 126")
        .says("exited with 125")
        .says("$0.50")
        .json();
    assert_eq!(
        (&report["iterations"], &report["assurance"]["observed"][0]["backend"]),
        (&2.into(), &bed.backend.as_str().into())
    );
    assert_eq!(
        env.sh("git ls-tree -r --format='%(objectmode) %(objectsize) %(path)' superloop/job"),
        "100644 13 .gitignore\n100644 3 answer\n120000 6 link\n100644 4 moved\n100755 7 script\n100644 0 tried"
    );
    env.loopctl(&["audit"]).exits(0);
    bed.is_left_clean();
}

pub(crate) fn output_is_live_and_a_cancellation_kills_but_keeps_the_work(mut bed: Bed) {
    let key = format!("sk-it's-{}-secret", bed.nap);
    bed.env.set("ANTHROPIC_API_KEY", &key);
    let worker = format!(r#"touch half; echo "my key is $ANTHROPIC_API_KEY."; {}"#, bed.stubborn());
    let engine = bed.start(&format!(r#"echo "the key is $ANTHROPIC_API_KEY."; {IS_42}"#), &worker, &[]);
    bed.await_text("runs/0001-main/worker.log", "my key is [redacted].");
    bed.await_sleepers(2);
    assert_eq!(bed.read("runs/0000-baseline/check-1.log").lines().last(), Some("the key is ."));
    let lines = command_lines().into_iter().map(|(_, line)| line);
    let seen: String = lines.chain([bed.holdings(), bed.env.sh("cat $ROOT/calls 2> /dev/null || :")]).collect();
    assert!(!seen.contains(&format!("{}-secret", bed.nap)));

    bed.env.loopctl(&["cancel"]).exits(0);
    Ran::from(engine).exits(130);
    bed.is_left_clean();
    bed.env.loopctl(&["diff"]).says("b/half");
}

pub(crate) fn a_deadline_kills_and_a_leftover_child_hangs_nothing(bed: Bed) {
    let check = format!("{IS_42} || {{ {}; }}", bed.stubborn());
    let worker = format!("{FIX}; trap '' TERM; setsid sleep {0} & sleep {0} &", bed.nap);
    let ran = bed.run(&check, &worker, &["--verification-timeout-ms", "4000"]);
    ran.exits(0).says("timed out").says("The worker finished");
    bed.is_left_clean();
}

pub(crate) fn a_crash_leaves_nothing_behind(bed: Bed) {
    let engine = bed.start(IS_42, &format!("touch half; {}", bed.stubborn()), &[]);
    bed.await_sleepers(2);
    kill_process(Pid::from_child(&engine), Signal::KILL).unwrap();
    drop(Ran::from(engine));
    bed.await_sleepers(0);

    // Even if the loop goes on elsewhere.
    bed.env.loopctl(&["run", "--resume", "--agent-cmd", FIX, "--backend", "local"]).exits(0);
    let kept = if bed.kind == Kind::Service { "answer" } else { "answer\nhalf" };
    assert_eq!(bed.env.sh("git diff --name-only main superloop/job"), kept);
    bed.is_left_clean();
}

pub(crate) fn a_check_that_swaps_a_file_and_puts_it_back_is_caught(bed: Bed) {
    bed.env.write("tests/expected", "42\n");
    let swap = "mv tests/expected kept; echo 41 > tests/expected; trap 'mv kept tests/expected' EXIT";
    let check = r#"[ ! -e build.sh ] || . ./build.sh; [ "$(cat answer)" = "$(cat tests/expected)" ]"#;
    bed.run(check, &format!("echo \"{swap}\" > build.sh"), &["--max-iterations", "1"])
        .exits(2)
        .says("it changed `tests/expected` as it ran");
}

pub(crate) fn odd_work_is_kept_as_it_is(bed: Bed) {
    bed.env.write("tool/main.py", "");
    let worker = format!("touch tool/pyvenv.cfg locked; chmod 000 locked; echo edited > lock; {FIX}; kill -9 0");
    bed.run(IS_42, &worker, &["--setup", "[ -e lock ] || echo made > lock", "--max-iterations", "1"]).exits(0);
    assert_eq!(bed.env.sh("git ls-tree -r --name-only superloop/job"), "answer\nlock\nlocked\ntool/main.py");
}

pub(crate) fn links_lead_no_file_out_of_the_workspace(bed: Bed) {
    bed.env.write("../outside/precious", "kept");
    let outside = bed.env.root.join("outside").display().to_string();
    let worker = format!(
        "if [ -L door ]; then rm door; mkdir door; echo planted > door/precious; {FIX}; else ln -s {outside} door; fi"
    );
    bed.run(IS_42, &worker, &[]).exits(0);
    assert_eq!(
        bed.env.sh("git show superloop/job:door/precious; ls ../outside; cat ../outside/precious"),
        "planted\nprecious\nkept"
    );
}

pub(crate) fn a_missing_program_is_named_and_costs_no_attempt(bed: Bed) {
    bed.run("nosuchtool -q", FIX, &[]).exits(1).says("`nosuchtool` is not installed");
    bed.run(IS_42, "nosuchagent -p", &[]).exits(1).says("`nosuchagent` is not installed");
    assert!(!bed.read("state.json").contains(r#""attempts": 1"#));
}

pub(crate) fn a_program_that_only_this_machine_has_is_named(bed: Bed) {
    bed.env.install("onlyhere", "");
    bed.env.write("check.sh", "onlyhere && grep -qx 42 answer");
    bed.run("sh check.sh", FIX, &[]).exits(1).says("`onlyhere` is not installed at");
}

pub(crate) fn a_fault_is_retried_and_costs_no_attempt(mut bed: Bed) {
    let nap = format!("sleep {}", bed.nap);
    let engine = bed.start(
        &format!("{IS_42} && {{ {nap}; true; }}"),
        &format!("[ ! -e half ] || touch found; touch half; {nap}; {FIX}"),
        &["--max-iterations", "1"],
    );
    for notice in ["was cut off", "Trying"] {
        bed.await_sleepers(1);
        let first = bed.sleepers();
        bed.disrupt();
        bed.await_text("events.jsonl", notice);
        crate::support::env::wait_until("another try", || bed.sleepers().len() == 1 && bed.sleepers() != first);
        bed.wake();
        bed.await_sleepers(0);
    }
    let report = Ran::from(engine).exits(0).json();
    assert_eq!((&report["iterations"], report["costUsd"].is_null()), (&1.into(), true));
    let is_kept = bed.env.sh("git ls-tree --name-only superloop/job").contains("found");
    assert_eq!(is_kept, [Kind::Container, Kind::Ssh].contains(&bed.kind));
    bed.is_left_clean();
}

pub(crate) fn one_that_is_down_is_an_error_that_names_it(mut bed: Bed) {
    let _silent = bed.freeze();
    let ran = bed.run(IS_42, &format!("touch $ROOT/ran; {FIX}"), &[]).exits(1);
    assert_eq!(ran.says(&format!("the backend {} cannot be used", bed.backend)).json()["error"]["code"], "backend");
    assert!(!bed.env.root.join("ran").exists() && bed.read("loop.yaml").is_empty());
}
