//! End-to-end tests of the real `loopctl` and `loopd`. They need only Rust, git and a POSIX system.

mod agents;
mod branches;
mod cli;
mod compat;
mod docs;
mod files;
mod gate;
mod loops;
mod server;
mod support;
