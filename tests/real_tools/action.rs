//! The GitHub Action: actionlint on its definition, its install step on a release in a folder, and its script on a merge
//! commit such as GitHub makes.

use serde_json::{Value, json};

use crate::support::env::{Ran, TestEnv, repository_root};
use crate::{lend_tools, tool};

#[test]
fn actionlint_takes_the_release_workflow_and_the_example_with_the_action() {
    let (env, root) = (TestEnv::repository(), repository_root());
    let read = |file: &str| std::fs::read_to_string(root.join(file)).unwrap();
    // Only a local action is checked against its use.
    env.write(
        ".github/workflows/verify.yml",
        read("examples/verify-pull-request.yml").replace("OWNER/superloop@COMMIT", "./"),
    );
    env.write(".github/workflows/release.yml", read(".github/workflows/release.yml"));
    env.write("action.yml", read("action.yml"));
    let actionlint = format!("'{}'", tool("conda/bin/actionlint").display());
    env.sh(&actionlint);
    env.write("action.yml", read("action.yml").replace("require-proof:", "other:"));
    assert!(env.sh(&format!("{actionlint} || true")).contains("require-proof"));
}

/// Runs the Action's install step, with the project folder in the place of GitHub.
fn install(env: &TestEnv, variables: &[(&str, &str)]) -> Ran {
    env.sh(": > ../path");
    let mut step = env.command(repository_root().join("action/install.sh").to_str().unwrap());
    step.env("RUNNER_TEMP", &env.root).env("GITHUB_PATH", env.root.join("path"));
    step.env("GITHUB_SERVER_URL", format!("file://{}", env.root.display())).env("ACTION_REPOSITORY", "owner/name");
    step.envs(variables.iter().copied()).output().unwrap().into()
}

#[test]
fn its_install_step_takes_the_release_of_its_version_only_if_the_checksum_matches() {
    let env = TestEnv::folder();
    env.lend("bash curl dirname gzip mktemp sha256sum tar uname");
    install(&env, &[]).exits(1).says("::error::Failed to download");
    install(&env, &[("ACTION_REPOSITORY", "")]).exits(1).says("Put loopctl on the PATH in an earlier step");

    let version = env!("CARGO_PKG_VERSION");
    let release = format!("../owner/name/releases/download/v{version}");
    let archive = format!("{release}/superloop-{version}-{}-unknown-linux-gnu.tar.gz", std::env::consts::ARCH);
    env.sh(&format!("mkdir -p {release} top; echo released > top/loopctl; tar -czf {archive} top"));
    install(&env, &[]).exits(1).says(".tar.gz.sha256");
    env.sh(&format!("sha256sum {archive} > {archive}.sha256"));
    install(&env, &[]).exits(0);
    assert_eq!(env.sh("cat $(cat ../path)/loopctl"), "released");
    let pinned = env.sh(&format!("sha256sum {archive}"))[..64].to_owned();
    install(&env, &[("SHA256", &pinned)]).exits(0);

    env.sh(&format!("echo replaced > top/loopctl; tar -czf {archive} top"));
    install(&env, &[]).exits(1).says("::error::The SHA-256 of");
    env.sh(&format!("sha256sum {archive} > {archive}.sha256"));
    install(&env, &[("SHA256", &pinned)]).exits(1).says("::error::The SHA-256 of");
    assert_eq!(env.note("path"), "");

    env.install("loopctl", "true");
    install(&env, &[]).exits(0);
    assert_eq!(env.note("path"), "");
}

/// Merges the branch `change` as GitHub would, and runs the Action's script in a shallow clone of that.
fn verify(env: &TestEnv, labels: &[&str]) -> Ran {
    env.sh(
        "git checkout -qB merge main; git -c user.name=A -c user.email=a@example.com merge -q --no-ff -m Merge change
        rm -rf ../ci; git clone -q --depth 2 --no-local . ../ci; : > ../summary; : > ../output; git checkout -q change",
    );
    let mut step = env.command(repository_root().join("action/verify.sh").to_str().unwrap());
    step.current_dir(env.root.join("ci")).env("RUNNER_TEMP", &env.root).env("NUMBER", "7");
    step.env("GITHUB_STEP_SUMMARY", env.root.join("summary")).env("GITHUB_OUTPUT", env.root.join("output"));
    step.env("HEAD_SHA", env.sh("git rev-parse change")).env("LABELS", format!("{:#}", json!(labels)));
    step.output().unwrap().into()
}

#[test]
fn its_script_annotates_the_lines_takes_the_bases_policy_and_a_label_accepts_one_commit() {
    let env = TestEnv::repository();
    env.lend("bash mktemp od tail tee");
    lend_tools(&env, "python/bin", "pytest");
    env.write("tax.py", "def rate():\n    return 1\n");
    env.write("test_tax.py", "from tax import rate\n\n\ndef test_rate():\n    assert rate() == 1\n");
    env.write("superloop.yaml", "verify: ['true']");
    env.commit();
    env.sh("ln -s $LOOPCTL ../bin/loopctl; git branch change; echo 'verify: [pytest -q]' > superloop.yaml");
    env.commit();
    env.sh("git checkout -q change");
    env.write("tax.py", "def rate():\n    return 2\n\n\ndef double(x):\n    return x * 2\n");
    env.commit();
    verify(&env, &[]).exits(2).says("::error title=SuperLoop not-proven::`pytest -q` exited with 1");
    assert!(env.note("summary").starts_with("## Not proven"));

    env.sh("sed -i 's/== 1/== 2/' test_tax.py");
    env.commit();
    let ran = verify(&env, &[&format!("accept-{}", env.sh("git rev-parse HEAD~"))]).exits(3);
    ran.says("::warning file=test_tax.py,line=")
        .says("::notice file=tax.py,line=5,title=SuperLoop not-pinned::`double`");
    let label = format!("accept-{}", env.sh("git rev-parse HEAD"));
    assert!(env.note("summary").contains(&format!("gh pr edit 7 --add-label {label}")));
    let sarif: Value = serde_json::from_str(&env.sh("cat $(sed -n 's/^sarif=//p' ../output)")).unwrap();
    let results = sarif["runs"][0]["results"].as_array().unwrap().iter();
    let places =
        results.map(|it| json!([it["ruleId"], it["locations"][0]["physicalLocation"]["artifactLocation"]["uri"]]));
    assert_eq!(Value::from_iter(places), json!([["changed-test", "test_tax.py"], ["not-pinned", "tax.py"]]));

    verify(&env, &["bug", &label]).exits(0);
    assert!(env.note("summary").contains(&format!("Accepted by the label {label}")));
    assert!(env.note("output").starts_with("outcome=proven\n") && env.note("output").contains("receipt="));
}
