//! What the README and the examples promise.

use crate::env::{TestEnv, repository_root};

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
    // The toolchain needs its own PATH. No agent is looked for, as the command names its worker.
    let toolchain = std::path::Path::new(env!("CARGO")).parent().unwrap();
    env.set("PATH", format!("{}:{}", toolchain.display(), std::env::var("PATH").unwrap()));
    for _ in 0..2 {
        let ran = env.loopctl(&arguments.iter().map(String::as_str).collect::<Vec<_>>());
        ran.exits(0).says("cargo test` exited with 101").says("cargo test` exited with 0").says("Proven");
    }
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
