//! What the tests share: a scratch machine, scripted models, and clients.
#![allow(dead_code, reason = "each test binary uses only a part of it")]

pub(crate) mod env;
pub(crate) mod executor;
pub(crate) mod model;
pub(crate) mod plain;
pub(crate) mod server;
