//! End-to-end tests of the real `loopctl` and `loopd`. They need only Rust, git and a POSIX system.

mod adapters;
mod bad_input;
mod daemon;
mod doctor;
mod documents;
mod env;
mod interruptions;
mod parts;
mod plain;
mod protocol;
mod proving;
mod readme;
mod repositories;
mod results;
mod settings;
