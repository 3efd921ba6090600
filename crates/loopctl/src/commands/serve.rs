//! `loopctl serve`, `mcp` and `token`.

use std::io::{self, Write};
use std::net::TcpListener;

use camino::Utf8Path;
use superloop_core::internal::printable;
use superloop_runner::{Cancel, Environment};
use superloop_server::{Scope, Server, Token, Tokens};

use crate::args::{ServeArgs, Served, ServerCommand, TokenCommand};
use crate::failure::Failure;
use crate::startup::watch_signals;

const WEBHOOK_SECRET: &str = "SUPERLOOP_WEBHOOK_SECRET";

pub(crate) fn dispatch(command: ServerCommand, cwd: &Utf8Path, environment: &Environment) -> Result<(), Failure> {
    match command {
        ServerCommand::Serve(args) => serve(*args, cwd, environment),
        ServerCommand::Mcp(args) => Ok(server(args.served, cwd, environment)?.serve_mcp(&args.scope, &signalled()?)?),
        ServerCommand::Token(command) => token(command, &Tokens::of(environment)?),
    }
}

fn signalled() -> Result<Cancel, Failure> {
    Ok(watch_signals().map_err(|error| Failure::io("handle signals", &error))?.into())
}

fn tell(line: &str) {
    let _ = writeln!(io::stderr(), "{}", printable(line));
}

fn server(Served { root, agents }: Served, cwd: &Utf8Path, environment: &Environment) -> Result<Server, Failure> {
    let server = Server::new(cwd, &environment.clone().without(WEBHOOK_SECRET))?;
    let server = root.iter().try_fold(server, Server::root)?.settings(agents.settings());
    Ok(server.configure(move |run| agents.on(run)).on_warning(|error| tell(&format!("warning: {error}"))))
}

fn serve(args: ServeArgs, cwd: &Utf8Path, environment: &Environment) -> Result<(), Failure> {
    let mut server = args.host.iter().fold(server(args.served, cwd, environment)?, Server::host).rate(args.rate);
    for url in &args.webhook {
        let unset = || Failure::invalid(format!("set {WEBHOOK_SECRET} to `whsec_$(openssl rand -base64 32)`"));
        server = server.webhook(url, environment.get(WEBHOOK_SECRET).ok_or_else(unset)?)?;
    }
    let cannot = |error| Failure::io(&format!("listen at {} (see --listen)", args.listen), &error);
    let listener = TcpListener::bind(&args.listen).map_err(cannot)?;
    let (address, tokens, cancel) = (listener.local_addr().map_err(cannot)?, Tokens::of(environment)?, signalled()?);
    if !address.ip().is_loopback() {
        tell("warning: this is plain HTTP, so put a proxy with TLS in front of it, or tokens travel in the clear");
    }
    let first = tokens.list().is_empty().then(|| tokens.create("owner", Scope::ALL)).transpose()?;
    tell(match first {
        Some(_) => "This address holds a new token with every scope, which is not shown again:",
        None => "Serving. `loopctl token create NAME` makes a token.",
    });
    writeln!(io::stdout(), "http://{address}/{}", first.map(|token| format!("#token={token}")).unwrap_or_default())?;
    Ok(server.serve(listener, &cancel)?)
}

fn token(command: TokenCommand, tokens: &Tokens) -> Result<(), Failure> {
    let line = |Token { name, scopes, .. }: &Token| {
        format!("{name}  {}\n", scopes.iter().map(Scope::to_string).collect::<Vec<_>>().join(","))
    };
    let text = match command {
        TokenCommand::Create { name, scope } => tokens.create(&name, &scope)? + "\n",
        TokenCommand::List { json: true } => crate::render::json(&tokens.list()),
        TokenCommand::List { json: false } => tokens.list().iter().map(line).collect(),
        TokenCommand::Revoke { name } => tokens.revoke(&name).map(|()| format!("Revoked {name}.\n"))?,
    };
    Ok(write!(io::stdout(), "{}", printable(&text))?)
}
