//! Tests with real peers: agent programs, Python, Node and tmux. `.ci/install` puts them in `target/tools`,
//! and `.ci/second-tier` runs these tests where no network but loopback exists.

#[path = "../env.rs"]
mod env;
#[path = "../model.rs"]
mod model;

mod agents;
mod projects;
mod terminal;

use std::path::PathBuf;

/// One of the pinned tools.
fn tool(path: &str) -> PathBuf {
    let tool = env::repository_root().join("target/tools").join(path);
    assert!(tool.exists(), "{} is missing; run .ci/install", tool.display());
    tool
}
