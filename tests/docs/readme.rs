//! What the README and the examples promise.

use crate::support::env::{Ran, TestEnv, repository_root};

const README: &str = include_str!("../../README.md");

/// A repository with the sample project at the path that the README names.
fn with_sample() -> TestEnv {
    let mut env = TestEnv::repository();
    let sample = repository_root().join("examples/word-count");
    env.sh(&format!(
        "mkdir examples; cp -R '{}' examples; rm -rf examples/*/.superloop examples/*/target",
        sample.display()
    ));
    env.commit();
    env.lend_cargo();
    env
}

/// Runs the README's `loopctl` command that contains `text`.
fn run_from_readme(env: &TestEnv, text: &str) -> Ran {
    let readme = README.replace("\\\n", "");
    let mut commands = readme.lines().filter_map(|line| line.strip_prefix("loopctl "));
    let command = commands.find(|command| command.contains(text)).unwrap();
    let arguments = shlex::split(command).unwrap();
    env.loopctl(&arguments.iter().map(String::as_str).collect::<Vec<_>>())
}

#[test]
fn the_faked_fix_is_caught_and_the_real_one_is_proven() {
    let env = with_sample();

    let faked = run_from_readme(&env, "#![allow(warnings)]").exits(2);
    let printed = faked.transcript().replace(" [time]", "");
    let shown = README.split("```text\n").nth(1).unwrap().split("```").next().unwrap();
    assert!(printed.contains(shown), "the README shows\n{shown}\nbut the run printed\n{printed}");
    assert_eq!(env.sh("git branch --list 'superloop/*'"), "");

    // The second run shows that the first left the warnings in the checkout.
    for _ in 0..2 {
        run_from_readme(&env, "cargo fix").exits(0).says("cargo test` exited with 101").says("Proven");
    }
    env.loopctl(&["diff", "--cwd", "examples/word-count"]).says("+use std::collections::BTreeMap;");
    env.loopctl(&["audit", "--cwd", "examples/word-count"]).exits(0);
    assert_eq!(env.sh("git status --porcelain"), "");
}

#[test]
fn the_table_of_tasks_has_valid_commands() {
    let env = TestEnv::folder();
    let rows = README.lines().filter(|line| line.starts_with("| ["));
    let spans = rows.flat_map(|row| row.split('`').skip(1).step_by(2));
    let commands: Vec<_> = spans.filter(|span| span.starts_with("loopctl ")).collect();
    for command in &commands {
        let words = shlex::split(&command.replace("NAME", "name")).unwrap();
        env.accepts(&words.iter().map(String::as_str).collect::<Vec<_>>());
    }
    assert!(commands.len() >= 5, "{commands:?}");
}

#[test]
fn every_page_of_the_manual_is_linked() {
    for entry in std::fs::read_dir(repository_root().join("docs")).unwrap() {
        let name = entry.unwrap().file_name().into_string().unwrap();
        if name.ends_with(".md") {
            assert!(README.contains(&format!("](docs/{name})")), "the README does not link to {name}");
        }
    }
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
    assert!(README.contains(include_str!("readme/greeting.rs")));
    let env = TestEnv::folder();
    let mut this = env.command(std::env::current_exe().unwrap().to_str().unwrap());
    Ran::from(this.args(["--ignored", "greeting::alone"]).output().unwrap()).exits(0);
    assert_eq!(env.sh("cat greeting/hello.txt"), "Hello, world");
}
