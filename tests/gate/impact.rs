//! The impact review before the Goal Gate.

use serde_json::{Value, json};

use crate::support::env::{FIX, IS_42, TestEnv, replying};

/// `export` calls `total`, and is built only with a feature that the check leaves off.
fn shop() -> TestEnv {
    let mut env = TestEnv::repository();
    env.write(
        "Cargo.toml",
        "[package]\nname = 'shop'\nedition = '2021'\n[lib]\ndoctest = false\n[features]\nexport = []\n",
    );
    env.write(".gitignore", "target\nCargo.lock\n");
    env.write("src/lib.rs", "pub mod price;\n#[cfg(feature = \"export\")]\npub mod export;\n");
    env.write("src/price.rs", "pub fn total(net: u32) -> u32 { net }\n");
    env.write("src/export.rs", "pub fn line() -> String {\n    crate::price::total(1).to_string()\n}\n");
    env.write("tests/tax.rs", "#[test]\nfn adds_tax() { assert_eq!(shop::price::total(100, 20), 120) }\n");
    env.commit();
    env.lend_cargo();
    env
}

const ADD_TAX: &str = "echo 'pub fn total(net: u32, tax: u32) -> u32 { net + tax }' > src/price.rs";

fn tree(report: &Value) -> &str {
    &report["impact"]["tree"].as_str().unwrap()[..12]
}

#[test]
fn a_signature_change_is_held_back_until_its_distant_caller_is_covered() {
    let env = shop();
    let worker = format!(
        "{ADD_TAX}; cat > $ROOT/brief; [ $SUPERLOOP_ATTEMPT != 3 ] ||
        {{ sed 's/(1)/(1, 0)/' src/export.rs > new; mv new src/export.rs; echo \"default = ['export']\" >> Cargo.toml; }}"
    );
    let held = env.run("cargo test", &worker, &["--backend", "local"]).exits(3).json();
    let gap = "no check reaches `line` at `src/export.rs:2`, which uses `total`, whose definition changed";
    assert_eq!(
        (&held["cause"], &held["reason"], &held["iterations"]),
        (&json!("needs-acceptance"), &json!(gap), &json!(2))
    );
    assert!(env.note("brief").contains(gap));

    let proven = env.loopctl(&["run", "--resume", "--json"]).exits(0).json();
    assert_eq!(
        proven["impact"]["findings"],
        json!([
            "Changed: `total` in `src/price.rs`",
            "Covered: `line` at `src/export.rs:2`, which uses `total`",
            "Covered: `tests/tax.rs:2`, which uses `total`",
            "Configuration: `Cargo.toml`",
        ])
    );
    assert!(!env.sh("git show superloop/job:src/export.rs").contains("Gone"));
    env.loopctl(&["audit", "job"]).exits(0);
}

#[test]
fn a_human_can_accept_an_uncovered_caller_and_the_result_says_so() {
    let env = shop();
    let held = env.run("cargo test", ADD_TAX, &["--max-iterations", "1"]).exits(3).json();
    env.loopctl(&["show"]).says("Not covered: `line`").says(&format!("--accept-risk {}", tree(&held)));
    let proven = env.loopctl(&["run", "--resume", "--accept-risk", tree(&held), "--json"]).exits(0);
    assert_eq!(proven.json()["iterations"], 1);
    proven.says("Not checked: the callers of changed definitions at `src/export.rs:2`");
}

#[test]
fn a_projects_rule_takes_an_acceptance_of_that_very_tree() {
    let env = TestEnv::repository();
    env.write("superloop.yaml", "impact:\n  critical: [answer]\n");
    let evaluator = replying(&env, "evaluator", &[json!({ "verdict": "pass" })]);
    let worker = format!("{FIX}; echo $SUPERLOOP_ATTEMPT > attempt");
    let first =
        env.run(IS_42, &worker, &["--evaluator-cmd", &evaluator]).exits(3).says("the impact is critical").json();
    assert!(env.note("evaluator-2").contains("| it changed files that a rule calls critical (`answer`)"));
    env.loopctl(&["run", "--resume", "--accept-risk", "000000000000"]).exits(1).says("of the tree whose concerns wait");

    // Neither the settings nor an amendment can take the rule back.
    env.write("superloop.yaml", "{}");
    env.write("../next.yaml", format!("goal: Make it 42 again\nverify: [{IS_42}]"));
    let offer = env.loopctl(&["amend", "job", "--file", "../next.yaml"]).exits(3).stdout;
    let digest = offer.split_whitespace().skip_while(|word| *word != "--approve").nth(1).unwrap();
    env.loopctl(&["amend", "job", "--file", "../next.yaml", "--approve", digest]).exits(0);
    let second = env.loopctl(&["run", "--resume", "--json"]).exits(3).json();
    env.loopctl(&["run", "--resume", "--accept-risk", tree(&first)]).exits(1).says("of the tree whose concerns wait");
    env.loopctl(&["run", "--resume", "--accept-risk", tree(&second)]).exits(0);
    assert_eq!(env.note("evaluator.turns").len(), 4, "an acceptance pays for no second review");
    env.loopctl(&["show"])
        .says("a human accepted the risk that its critical impact carries")
        .says(&format!("the risk of tree {}", tree(&second)));
}

#[test]
fn a_wide_change_takes_an_evaluator_who_is_told_of_it_or_else_a_human() {
    let project = || {
        let env = TestEnv::repository();
        env.write(".github/workflows/ci.yml", "on: push\n");
        env.commit();
        env
    };
    let edit = "grep -q 'impact is wide' && echo 'on: push' || echo 'on: []'";
    let (env, worker) = (project(), format!("{FIX}; ({edit}) > .github/workflows/ci.yml"));
    env.run(IS_42, &worker, &[]).exits(3).says("which takes an evaluator or a human's acceptance");
    assert_eq!(env.loopctl(&["run", "--resume", "--json"]).exits(0).json()["impact"]["level"], "local");

    let env = project();
    let replies = [json!({ "verdict": "pass" }), json!({ "verdict": "fail", "critique": "CI is off" })];
    let evaluator = replying(&env, "evaluator", &replies);
    env.run(IS_42, &worker, &["--evaluator-cmd", &evaluator, "--max-iterations", "1"]).exits(2).says("CI is off");
}

#[test]
fn a_local_change_costs_no_further_check_or_review() {
    let env = TestEnv::repository();
    env.write("price.py", "def total(a): return 41\n");
    env.write("report.py", "import price\nprice.total(1)\n");
    env.commit();
    let evaluator = replying(&env, "evaluator", &[json!({ "verdict": "pass" })]);
    let (check, worker) = ("echo >> $ROOT/checks; grep 42 price.py", "echo 'def total(a, b=0): return 42' > price.py");
    assert_eq!(env.run(check, worker, &["--evaluator-cmd", &evaluator]).exits(0).json()["impact"]["level"], "local");
    assert_eq!((env.note("checks").len(), env.note("evaluator.turns").len()), (3, 1));
}
