//! Loops over HTTP and MCP: a dashboard, a REST API with live events, an MCP server and an A2A agent. Each operation
//! is defined once, over the runner's functions.
//!
//! ```no_run
//! use superloop_runner::{Cancel, Environment};
//! use superloop_server::{Scope, Server, Tokens};
//!
//! let environment = Environment::from_iter(std::env::vars_os());
//! let token = Tokens::of(&environment)?.create("ci", &[Scope::Read, Scope::Run])?;
//! let listener = std::net::TcpListener::bind("127.0.0.1:7432")?;
//! Server::new("/srv/projects", &environment)?.serve(listener, &Cancel::default())?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod a2a;
mod app;
mod dashboard;
mod engines;
mod error;
mod events;
mod guard;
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

pub use dashboard::html_report;
pub use error::Error;
pub use server::Server;
pub use tokens::{Scope, Token, Tokens};
