//! Tests with real peers: Claude Code, Python and Node. `.ci/install` puts them in `target/tools`,
//! and `.ci/second-tier` runs these tests where no network but loopback exists.

#[path = "../env.rs"]
mod env;

mod claude;
mod model;
mod projects;

use std::path::PathBuf;

/// One of the pinned tools.
fn tool(path: &str) -> PathBuf {
    let tool = env::repository_root().join("target/tools").join(path);
    assert!(tool.exists(), "{} is missing; run .ci/install", tool.display());
    tool
}
