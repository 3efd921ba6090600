//! Loops over HTTP and MCP: a dashboard, a REST API with live events, an MCP server and an A2A agent. Each operation
//! is defined once, over the runner's functions.
//!
//! ```
//! use superloop_runner::{Cancel, Environment};
//! use superloop_server::{Scope, Server, Tokens};
//!
//! # let scratch = tempfile::tempdir()?;
//! # let projects = scratch.path().to_str().unwrap();
//! let environment = Environment::from_iter(std::env::vars_os());
//! # let environment = environment.with("XDG_STATE_HOME", projects).with("XDG_CONFIG_HOME", projects);
//! let token = Tokens::of(&environment)?.create("ci", &[Scope::Read, Scope::Run])?;
//! let (listener, stop) = (std::net::TcpListener::bind("127.0.0.1:0")?, Cancel::default());
//! # stop.cancel();
//! Server::new(projects, &environment)?.serve(listener, &stop)?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod a2a;
mod access;
mod app;
mod dashboard;
mod error;
mod events;
mod mcp;
mod metrics;
mod openapi;
mod operations;
mod projects;
mod rest;
mod server;
mod tokens;
mod views;
mod webhooks;

pub use dashboard::{html_report, html_verification};
pub use error::Error;
pub use server::Server;
pub use tokens::{Scope, Token, Tokens};
