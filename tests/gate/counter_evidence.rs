//! A failure on the old code proves the work only if it comes back, and is not the engine's own doing.

use crate::support::env::{FIX, IS_42, TestEnv};

fn ignoring_cache() -> TestEnv {
    let env = TestEnv::repository();
    env.write(".gitignore", "cache*\n");
    env.commit();
    env
}

#[test]
fn a_check_that_fails_by_accident_proves_no_edit() {
    let fails_once = "test -e $ROOT/up || { touch $ROOT/up; exit 1; }";
    let fails_cold = "test -d cache || { mkdir cache; touch cache/x; exit 1; }";
    let fails_swept = "test -e cache.json || { touch cache.json; exit 1; }";
    for check in [fails_once, fails_cold, fails_swept] {
        for worker in ["true", "echo >> answer", "touch notes", "mkdir -p tests; touch notes tests/new"] {
            let report = ignoring_cache().run(check, worker, &[]).json();
            assert_ne!(report["outcome"], "proven", "{check} with {worker}");
        }
    }
}

#[test]
fn a_flake_on_the_old_code_with_the_new_tests_proves_nothing() {
    let env = TestEnv::repository();
    let check = "if [ -e tests/new -a ! -e notes -a ! -e $ROOT/flaked ]; then touch $ROOT/flaked; exit 1; fi";
    env.run(check, "mkdir tests; touch tests/new notes", &[]).exits(3).says("again with the new tests on the old code");
}

#[test]
fn another_test_failing_is_no_repeat() {
    let env = TestEnv::repository();
    let check = format!(
        r#"echo >> $ROOT/runs; echo 1..2; echo "ok 1 stays"; if {IS_42}; then echo ok 2 odd; echo ok 3 even; exit; fi
        if [ $(wc -l < $ROOT/runs) = 1 ]; then echo 'not ok 2 odd'; else echo 'not ok 2 even'; fi; exit 1"#
    );
    env.run(&check, FIX, &[]).exits(3).says("nothing could tell");
}

#[test]
fn a_real_failure_is_repeated_with_the_checks_that_it_builds_on() {
    let env = ignoring_cache();
    let build = "mkdir -p cache; cp answer cache/built";
    let ran = env.run(build, &format!("{FIX}; touch notes"), &["--verify", "grep -qx 42 cache/built"]).exits(0);
    assert_eq!(ran.json()["assurance"]["counterEvidence"][0]["command"], "grep -qx 42 cache/built");
}

#[test]
fn rust_tests_that_the_splice_breaks_prove_no_refactoring() {
    let mut env = TestEnv::repository();
    env.lend_cargo();
    env.write("Cargo.toml", "[package]\nname = 'm'\nedition = '2021'\n[lib]\ndoctest = false\n");
    env.write(".gitignore", "target\nCargo.lock\n");
    env.write("src/a.rs", "#[test]\nfn one() { same!(crate::One::get(), 1); }\n");
    let source = |body: &str, helper: &str, test: &str| {
        format!(
            "#[cfg(test)]\nmacro_rules! same {{ ($a:expr, $b:expr) => {{ assert_eq!($a, $b) }}; }}\nmod a;\npub struct One;
            impl One {{ pub fn get() -> u8 {{ {body} }} {helper} }}\n#[test]\nfn first() {{ same!(One::get(), 1); {test} }}\n"
        )
    };
    env.write("src/lib.rs", source("1", "", ""));
    env.commit();
    for (name, work, code) in [
        ("macro", source("2 - 1", "", "same!(1, One::get());"), 3),
        ("helper", source("2 - 1", "#[cfg(test)] fn two() -> u8 { 2 }", "same!(One::two(), 2);"), 3),
        ("feature", source("1", "pub fn two() -> u8 { 2 }", "same!(One::two(), 2);"), 0),
    ] {
        env.write("../work", work);
        env.run("cargo test --offline", "cp $ROOT/work src/lib.rs", &["--name", name, "--backend", "local"])
            .exits(code);
    }
}
