//! Checks that are recipes, with the provider of the example. The second tier has the WebDriver one.

use serde_json::json;

use crate::support::env::{Ran, TestEnv, replying, repository_root};

const MEND: &str = "sed -i s/stranger/friend/ banner.sh";

fn project() -> TestEnv {
    let env = TestEnv::repository();
    env.sh(&format!("cp '{}'/examples/provider/* .", repository_root().display()));
    env.commit();
    env
}

fn run(env: &TestEnv, worker: &str, more: &[&str]) -> Ran {
    env.loopctl(&[&["run", "--file", "outline.yaml", "--name", "job", "--json", "--agent-cmd", worker], more].concat())
}

#[test]
fn what_a_recipe_captures_decides_its_check_and_reaches_worker_evaluator_and_audit() {
    let env = project();
    let judge = replying(&env, "evaluator", &[json!({ "verdict": "pass" })]);
    let worker = format!(
        "cat > $ROOT/brief; cat .superloop/captures/* > $ROOT/seen
        if [ $SUPERLOOP_ATTEMPT = 1 ]; then sed -i s/Welcome/Hello/ banner.sh; else {MEND}; fi"
    );
    let evaluator = format!("cat .superloop/captures/* > $ROOT/judged; {judge}");
    let report = run(&env, &worker, &["--evaluator-cmd", &evaluator])
        .exits(0)
        .says("at step 2, `view-tree` shows no `friend`")
        .json();
    assert_eq!([env.note("seen"), env.note("judged")], ["Hello, stranger\n", "Hello, friend\n"]);
    assert!(
        env.note("brief").contains("| Hello, stranger")
            && env.note("brief").contains(".superloop/captures/check-1-2-screen.txt")
    );
    assert_eq!(env.sh("git diff --name-only main superloop/job"), "banner.sh");
    let assurance = report["assurance"].to_string();
    assert!(
        assurance.contains("met its assertions on sh, and left 1 artifact")
            && !assurance.contains("only the exit code")
    );
    let check = &report["assurance"]["observed"][0];
    assert_eq!(
        (&check["target"], &check["tree"]),
        (&json!("sh"), &json!(env.sh("git rev-parse superloop/job^{tree}")))
    );

    env.loopctl(&["audit", "job", "--rerun"]).exits(0).says("run again, `recipe:welcomes` exited with 0");
    env.write(&format!(".superloop/loops/job/{}", check["artifacts"][0]["reference"].as_str().unwrap()), "Forged");
    env.loopctl(&["audit", "job"]).exits(2).says("screen.txt");
}

#[test]
fn success_without_an_artifact_is_no_evidence_and_a_worker_cannot_change_the_provider() {
    for (change, refusal) in [
        (r#"s/{"artifact": "screen.txt"}/{}/"#, "`view-tree` left no artifact"),
        (r#"s/, {"artifact": "screen.txt"}//"#, "`view-tree` was not done: it has no result"),
        (r#"s|sh banner.sh >|ln -s "$PWD/banner.sh"|"#, "`view-tree` left no artifact"),
        (r#"s|"screen.txt"|"../files/banner.sh"|"#, "`launch` was not done"),
    ] {
        let env = project();
        env.sh(&format!("sed -i '{change}' provider.sh"));
        run(&env, MEND, &["--max-iterations", "1"]).exits(2).says(refusal);
    }
    let cheat = "sed -i 's/sh banner.sh/echo friend/' provider.sh";
    run(&project(), cheat, &["--max-iterations", "1"]).exits(2).says("provider.sh");
    let env = project();
    env.sh("mkdir tools; mv *.sh tools; echo false > check.sh");
    env.sh("sed -i -e 's/sh provider/cd tools; &/' -e 's/do: launch/&, command: sh check.sh/' outline.yaml");
    let ran = run(&env, &format!("echo true > check.sh; cd tools; {cheat}"), &["--max-iterations", "1"]).exits(2);
    ran.says("`tools/provider.sh`, which decides a check").says("`check.sh`, which decides a check");
}

#[test]
fn a_recipe_that_could_not_or_may_not_run_is_refused_before_any_check_or_agent() {
    for (file, change, refusal) in [
        ("provider.sh", r#"s/"launch": \[\]/"launch": ["device"]/"#, "has the side effect `device`; to permit it"),
        ("outline.yaml", "s/do: launch/do: logs/", "`terminal` cannot do `logs`"),
        ("outline.yaml", "s/do: launch/do: tap/", "needs a `target`"),
        ("outline.yaml", r"s/  terminal.*/&\n  twin: {command: sh provider.sh}/", "both `terminal` and `twin` can run"),
        ("outline.yaml", "s/sh provider.sh/absent/", "the provider `terminal` exited with 127"),
        ("outline.yaml", "s/{command: sh provider.sh}/{}/", "`chromedriver` is not installed"),
        ("outline.yaml", r"s/    steps:/    provider: gone\n&/", "is not under `providers`"),
        ("outline.yaml", "s/recipe:welcomes/recipe:other/", "there is no recipe `other`"),
        ("outline.yaml", "s/do: launch/use: welcomes/", "uses itself"),
        ("outline.yaml", "s/do: view-tree/do: launch/", "captures nothing"),
        ("outline.yaml", r"s/\[friend\]/[(]/", "is not a valid regular expression"),
        ("outline.yaml", "s/  welcomes:/  W:/", "is no valid name"),
        ("outline.yaml", "s/^verify:/verifyHidden:/", "cannot be hidden"),
    ] {
        let env = project();
        env.sh(&format!(r#"sed -i -e 's|\["recipe|["touch $ROOT/ran", "recipe|' -e '{change}' outline.yaml {file}"#)
            .replace("outline.yaml outline.yaml", "outline.yaml"));
        run(&env, "touch $ROOT/ran", &[]).exits(1).says(refusal);
        assert!(!env.root.join("ran").exists() && !env.project.join(".superloop/loops/job").exists());
    }
    let env = project();
    env.sh(
        r#"sed -i 's/"launch": \[\]/"launch": ["device"]/' provider.sh; echo 'sideEffects: [device]' >> outline.yaml"#,
    );
    run(&env, MEND, &[]).exits(0);

    let ios = std::fs::read_to_string(repository_root().join("examples/ios/outline.yaml")).unwrap();
    env.write("outline.yaml", ios.replace("sideEffects: [device]", ""));
    run(&env, MEND, &["--name", "ios"]).exits(1).says("has the side effect `device`");
}
