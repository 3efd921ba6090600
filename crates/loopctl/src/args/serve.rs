use camino::Utf8PathBuf;
use clap::{Args, Subcommand, value_parser};
use superloop_server::{Scope, Server};

use super::Agents;

#[derive(Subcommand)]
pub(crate) enum ServerCommand {
    /// Serve the dashboard, the REST API, MCP and A2A
    Serve(Box<ServeArgs>),
    /// Serve MCP on stdin and stdout
    Mcp(Box<McpArgs>),
    /// Manage who may call `loopctl serve`
    #[command(subcommand)]
    Token(TokenCommand),
}

#[derive(Args)]
pub(crate) struct ServeArgs {
    /// Where to listen
    #[arg(long, value_name = "ADDRESS:PORT", default_value = "127.0.0.1:7432")]
    pub(crate) listen: String,
    /// A host name to accept, besides localhost and the server's addresses (repeatable)
    #[arg(long, value_name = "NAME")]
    pub(crate) host: Vec<String>,
    /// The requests per second that each token may make
    #[arg(long, value_name = "N", default_value_t = Server::DEFAULT_RATE, value_parser = value_parser!(u32).range(1..))]
    pub(crate) rate: u32,
    /// Post each loop's milestones there, signed with SUPERLOOP_WEBHOOK_SECRET (repeatable)
    #[arg(long, value_name = "URL")]
    pub(crate) webhook: Vec<String>,
    #[command(flatten)]
    pub(crate) served: Served,
}

#[derive(Args)]
pub(crate) struct McpArgs {
    /// What the client may do: read, run, approve
    #[arg(long, value_name = "SCOPES", value_delimiter = ',', default_value = "read,run")]
    pub(crate) scope: Vec<Scope>,
    #[command(flatten)]
    pub(crate) served: Served,
}

#[derive(Args)]
pub(crate) struct Served {
    /// A folder of projects to serve, besides the project folder (repeatable)
    #[arg(long, value_name = "DIR")]
    pub(crate) root: Vec<Utf8PathBuf>,
    #[command(flatten)]
    pub(crate) agents: Agents,
}

#[derive(Subcommand)]
pub(crate) enum TokenCommand {
    /// Create a token, and print it once
    Create {
        /// A name for the token, which is recorded with its actions
        name: String,
        /// What the token may do: read, run, approve
        #[arg(long, value_name = "SCOPES", value_delimiter = ',', default_value = "read,run")]
        scope: Vec<Scope>,
    },
    /// List the tokens and their scopes
    List {
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Revoke a token immediately, for every server
    Revoke {
        /// The token's name
        name: String,
    },
}
