//! What the README and the examples promise.

use crate::support::env::{Ran, TestEnv, repository_root};

#[test]
fn the_first_command_proves_the_sample_project_twice() {
    let readme = std::fs::read_to_string(repository_root().join("README.md")).unwrap().replace("\\\n", "");
    let arguments = readme.lines().find_map(|line| line.strip_prefix("cargo run -q -- ")).unwrap();
    let arguments = shlex::split(arguments).unwrap();

    let mut env = TestEnv::repository();
    let sample = repository_root().join("examples/word-count");
    env.sh(&format!(
        "mkdir examples; cp -R '{}' examples; rm -rf examples/*/.superloop examples/*/target",
        sample.display()
    ));
    env.lend_cargo();
    let run = || env.loopctl(&arguments.iter().map(String::as_str).collect::<Vec<_>>()).exits(0);
    let (first, transcript) = (run(), readme.split("```text\n").nth(1).unwrap().split("```").next().unwrap());
    // Times and the backend vary.
    let steady = transcript.lines().filter_map(|line| line.split(" (").next()?.split(", in the").next());
    steady.fold(first, Ran::says);
    run().says("cargo test` exited with 101").says("Proven");
    env.loopctl(&["diff", "--cwd", "examples/word-count"]).says("+use std::collections::BTreeMap;");
}

#[test]
fn the_example_outline_runs() {
    let env = TestEnv::repository();
    env.install("cargo", "test -e docs/quoting.md");
    let outline = repository_root().join("examples/csv-outline.yaml");
    let worker = "mkdir -p docs; echo $SUPERLOOP_PART >> docs/quoting.md";
    env.loopctl(&["run", "--file", outline.to_str().unwrap(), "--agent-cmd", worker]).exits(0);
    assert_eq!(env.sh("git show superloop/parse-quoted-csv-fields:docs/quoting.md"), "lexer\ndocs");
}

#[test]
fn the_example_updates_each_dependency_on_a_branch_of_its_own() {
    let mut env = TestEnv::repository();
    env.lend_cargo();
    let publish = |name: &str, version: &str, function: &str| {
        let put = |file: &str, text: &str| env.write(&format!("../registry/{name}-{version}/{file}"), text);
        put("Cargo.toml", &format!("[package]\nname = '{name}'\nversion = '{version}'\n"));
        put(".cargo-checksum.json", r#"{"files": {}}"#);
        put("src/lib.rs", &format!("pub fn {function}() {{}}\n"));
    };
    let source = format!(
        "[source.crates-io]\nreplace-with = 'ours'\n[source.ours]\ndirectory = '{}/registry'\n",
        env.root.display()
    );
    env.write("../home/.cargo/config.toml", source);
    env.write(
        "Cargo.toml",
        "[package]\nname = 'app'\nedition = '2021'\n[lib]\ndoctest = false\n[dependencies]\ncalm = '1'\nwild = '1'\n",
    );
    env.write("src/lib.rs", "pub fn run() { calm::go(); wild::go() }\n#[test]\nfn runs() { run() }\n");
    publish("calm", "1.0.0", "go");
    publish("wild", "1.0.0", "go");
    env.sh("cargo generate-lockfile");
    env.commit();
    publish("calm", "1.1.0", "go");
    publish("wild", "1.2.0", "start");

    let outline = repository_root().join("examples/dependency-updates.yaml");
    let worker = r#"cargo update "${SUPERLOOP_ITEM%@*}" --precise "${SUPERLOOP_ITEM#*@}"
        if grep -q 'cannot find function' $SUPERLOOP_BRIEF; then sed s/wild::go/wild::start/ src/lib.rs > new; mv new src/lib.rs; fi"#;
    let report = env
        .loopctl(&["run", "--file", outline.to_str().unwrap(), "--agent-cmd", worker, "--max-usd", "2", "--json"])
        .exits(0)
        .json();
    let work = |item: &serde_json::Value| {
        env.sh(&format!("git log --format=%s --name-only main..{}", item["branch"].as_str().unwrap()))
    };
    assert_eq!(
        Vec::from_iter(report["items"].as_array().unwrap().iter().map(work)),
        ["Update a dependency: calm@1.1.0\n\nCargo.lock", "Update a dependency: wild@1.2.0\n\nCargo.lock\nsrc/lib.rs"]
    );
}

#[allow(clippy::print_stdout)]
mod greeting {
    include!("readme/greeting.rs");

    #[test]
    #[ignore = "the next test runs it, in a folder and a home of its own"]
    fn alone() {
        main().unwrap();
    }
}

#[test]
fn the_program_runs_as_the_readme_has_it() {
    assert!(include_str!("../../README.md").contains(include_str!("readme/greeting.rs")));
    let env = TestEnv::folder();
    let mut this = env.command(std::env::current_exe().unwrap().to_str().unwrap());
    Ran::from(this.args(["--ignored", "greeting::alone"]).output().unwrap()).exits(0);
    assert_eq!(env.sh("cat greeting/hello.txt"), "Hello, world");
}
