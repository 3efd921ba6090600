//! Tests with real peers: agent programs, Python, Node and tmux. `.ci/install` puts them in `target/tools`,
//! and `.ci/second-tier` runs these tests where no network but loopback exists.

#[path = "../support/mod.rs"]
mod support;

mod action;
mod agent_setup;
mod agents;
mod cheats;
mod dashboard;
mod delivery;
mod full_disk;
mod hooks;
mod impact;
mod landlock;
mod peers;
mod projects;
mod sandbox;
mod scale;
mod servers;
mod signing;
mod terminal;
mod webdriver;

use std::path::PathBuf;

/// One of the pinned tools.
fn tool(path: &str) -> PathBuf {
    let tool = support::env::repository_root().join("target/tools").join(path);
    assert!(tool.exists(), "{} is missing; run .ci/install", tool.display());
    tool
}

/// The toolchain that built these tests, without any of its caches.
fn lend_rust(env: &support::env::TestEnv) {
    env.lend("cc ld as");
    for program in ["cargo", "rustc", "rustdoc"] {
        let real = std::path::Path::new(env!("CARGO")).with_file_name(program);
        std::os::unix::fs::symlink(real, env.root.join("bin").join(program)).unwrap();
    }
}

/// Puts some of the pinned tools in one folder on the PATH.
fn lend_tools(env: &support::env::TestEnv, folder: &str, programs: &str) {
    for program in programs.split(' ') {
        std::os::unix::fs::symlink(tool(folder).join(program), env.root.join("bin").join(program)).unwrap();
    }
}
