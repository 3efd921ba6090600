//! End-to-end tests of the real `loopctl`. They need only Rust, git and a POSIX system.

mod bad_input;
mod env;
mod interruptions;
mod parts;
mod proving;
mod readme;
mod repositories;
mod results;
mod settings;
