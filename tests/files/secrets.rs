//! The user's secrets are there for the work, and in no ref, log, brief or report.

use crate::support::env::{FIX, IS_42, TestEnv, replying};

const TOKEN: &str = "ghp_0123456789abcdefghijklmnopqrstuvwxyz";
const KEY: &str =
    "-----BEGIN OPENSSH PRIVATE KEY-----\nb3BlbnNzaC1rZXktdjEAAAAABG5vbmUAAAAE\n-----END OPENSSH PRIVATE KEY-----\n";

/// All that a run has left in the repository and the loop's directory.
fn traces(env: &TestEnv) -> String {
    env.sh("git log --all -p; $LOOPCTL report --html; $LOOPCTL diff; grep -rh '' .superloop")
}

#[test]
fn uncommitted_secrets_stay_off_every_ref_and_other_files_are_named() {
    let env = TestEnv::repository();
    env.write("settings.py", "TOKEN = ''\n");
    env.commit();
    env.write(".env", "DB_PASSWORD=hunter2-planted\n");
    env.write("deploy/notes", "Log in with hunter2-planted\n");
    env.write("deploy/server.pem", KEY);
    env.write("deploy/plan", "Go\n");
    env.write("staged", TOKEN);
    env.write("settings.py", format!("TOKEN = '{TOKEN}'\n"));
    env.sh("git add staged");
    let uses_them = "cat .env deploy/notes deploy/server.pem staged";
    let ran = env.run(&format!("{uses_them} && {IS_42}"), &format!("{uses_them} && {FIX}"), &[]).exits(0);
    ran.says("will be on the branch too: deploy/plan, settings.py\n")
        .says(".env, deploy/notes, deploy/server.pem, settings.py, staged");
    assert_eq!(env.sh("git diff --name-only main superloop/job"), "answer\ndeploy/plan\nsettings.py");
    assert_eq!(env.sh("git show superloop/job:settings.py"), "TOKEN = '[redacted]'");
    let traces = traces(&env);
    assert!(["hunter2", TOKEN, "b3BlbnNza"].iter().all(|secret| !traces.contains(secret)));
    env.loopctl(&["report"]).says("safety: caution").says("your uncommitted changes to deploy/plan");
    env.loopctl(&["audit", "job", "--rerun"]).exits(0);
    env.loopctl(&["apply"]).exits(0).says("differ from it in settings.py,");
}

#[test]
fn a_value_from_an_ignored_dotenv_is_masked_everywhere_and_ordinary_ones_are_not() {
    let env = TestEnv::repository();
    env.write(".gitignore", ".env\n");
    env.write("README", "For tests, use API_TOKEN=public-test-token\n");
    env.commit();
    let ordinary = "DEBUG=true\r\nHOST=localhost\r\nAPI_TOKEN=public-test-token\r\n";
    env.write("new/notes", "");
    env.write("new/.env", format!("\u{feff}export DB_PASSWORD=\"hunter2-planted\" # live\r\n{ordinary}"));
    let evaluator = replying(&env, "evaluator", &[serde_json::json!({"verdict": "pass"})]);
    let worker = format!("cat new/.env; {FIX}; [ $SUPERLOOP_ATTEMPT = 2 ] || cp new/.env .env.example");
    let ran = env.run(&format!("cat new/.env; {IS_42}"), &worker, &["--evaluator-cmd", &evaluator]).exits(0);
    assert_eq!(ran.says("it put a secret from your environment in `.env.example`").json()["iterations"], 2);
    let example = env.sh("git show superloop/job:.env.example");
    assert!(example.contains("DB_PASSWORD=\"[redacted]\"") && example.contains(ordinary.trim_end()), "{example}");
    assert!(!traces(&env).contains("hunter2") && !env.note("evaluator-1").contains("hunter2"));
    env.loopctl(&["logs"]).says("HOST=localhost");
}

#[test]
fn a_branch_on_which_an_earlier_release_put_a_secret_is_no_go() {
    let env = TestEnv::repository();
    env.write(".env", "A=1\n");
    env.sh("git add .env; git -c user.name=T -c user.email=t@example.com commit -qm 'Keep the files that were uncommitted when the loop began'");
    env.run(IS_42, FIX, &[]).exits(0);
    env.loopctl(&["report"]).says("safety: no-go").says("uncommitted secrets, in .env");
}

#[test]
fn work_in_the_checkout_waits_until_its_new_secret_is_gone() {
    let env = TestEnv::repository();
    env.loopctl(&["run", "Make it 42", "--verify", IS_42, "--agent", "checkout"]).exits(3);
    env.sh(&format!("{FIX}; echo {TOKEN} > config"));
    env.loopctl(&["run", "--resume"]).exits(3).says("Take the new secrets out of config");
    env.sh("rm config; $LOOPCTL run --resume");
    assert!(!traces(&env).contains(TOKEN));
}
