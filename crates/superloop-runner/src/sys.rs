//! What the runner needs from the operating system: files, processes, the environment and secrets.

pub(crate) mod cancel;
pub(crate) mod cryptography;
pub(crate) mod disk;
pub(crate) mod environment;
pub(crate) mod file_store;
pub(crate) mod home;
pub(crate) mod http;
pub(crate) mod landlock;
pub(crate) mod listeners;
pub(crate) mod ownership;
pub(crate) mod parallel;
pub(crate) mod platform;
pub(crate) mod process;
pub(crate) mod secrets;
pub(crate) mod transaction;
