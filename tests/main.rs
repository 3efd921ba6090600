//! End-to-end tests of the real `loopctl` and `loopd`. They need only Rust, git and a POSIX system.

mod acp;
mod adapters;
mod auditing;
mod bad_input;
mod builtin;
mod daemon;
mod doctor;
mod documents;
mod env;
mod evaluating;
mod guarding;
mod interruptions;
mod model;
mod overview;
mod parallel;
mod parts;
mod plain;
mod planning;
mod protocol;
mod proving;
mod readme;
mod remembering;
mod repositories;
mod results;
mod settings;
mod supervising;
