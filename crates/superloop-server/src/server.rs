//! The builder, and the life of a server.

use std::io;
use std::net::TcpListener;
use std::os::fd::OwnedFd;
use std::sync::{Arc, Mutex};

use axum::routing::get;
use axum::{Extension, Json, Router, middleware};
use camino::{Utf8Path, Utf8PathBuf};
use serde_json::json;
use superloop_protocol::Settings;
use superloop_runner::{Cancel, Environment, Run};

use crate::access::{self, Access};
use crate::app::{App, Caller, Configure, Engines, TICK};
use crate::error::{Error, Result, Warn};
use crate::metrics::{self, Metrics};
use crate::projects::Projects;
use crate::tokens::{Scope, Token, Tokens};
use crate::webhooks::Webhook;
use crate::{a2a, dashboard, events, mcp, openapi, rest};

/// What the kernel may queue for a client that does not read, which is otherwise megabytes.
const SEND_BUFFER: u32 = 128 * 1024;

/// Serves the loops of the projects under some roots, whoever started them.
#[must_use = "nothing happens until `serve` or `serve_mcp` is called"]
pub struct Server {
    roots: Vec<Utf8PathBuf>,
    environment: Environment,
    settings: Settings,
    configure: Configure,
    hosts: Vec<String>,
    rate: u32,
    webhooks: Vec<Webhook>,
    warn: Warn,
}

impl Server {
    #[doc(hidden)]
    pub const DEFAULT_RATE: u32 = 50;

    /// Creates a server. `root` is also the default project for new goals.
    pub fn new(root: impl AsRef<Utf8Path>, environment: &Environment) -> Result<Self> {
        let server = Self {
            roots: Vec::new(),
            environment: environment.clone(),
            settings: Settings::default(),
            configure: Box::new(|run| run),
            hosts: Vec::new(),
            rate: Self::DEFAULT_RATE,
            webhooks: Vec::new(),
            warn: Arc::new(|_| {}),
        };
        server.root(root)
    }

    /// Adds a folder in which, and up to three levels below which, there may be projects.
    pub fn root(mut self, root: impl AsRef<Utf8Path>) -> Result<Self> {
        let root = root.as_ref();
        let real = root.read_dir().and_then(|_| root.canonicalize_utf8());
        self.roots.push(real.map_err(|error| Error::invalid(format!("cannot serve {root}: {error}")))?);
        Ok(self)
    }

    /// Who works on new loops, and where. These come before the environment and the files, and no caller can change them.
    pub fn settings(self, settings: Settings) -> Self {
        Self { settings, ..self }
    }

    /// Calls `configure` on each new loop before the caller's limits are applied.
    pub fn configure(self, configure: impl Fn(Run<'static>) -> Run<'static> + Send + Sync + 'static) -> Self {
        Self { configure: Box::new(configure), ..self }
    }

    /// Adds a name that requests may call the server by, besides `localhost` and its addresses.
    pub fn host(mut self, name: impl Into<String>) -> Self {
        self.hosts.push(name.into());
        self
    }

    /// The requests a second that each token may make, on average over ten seconds.
    pub fn rate(self, rate: u32) -> Self {
        Self { rate, ..self }
    }

    /// Sends every loop's milestones to `url`, signed with this `whsec_` secret.
    pub fn webhook(mut self, url: &str, secret: &str) -> Result<Self> {
        self.webhooks.push(Webhook::new(url, secret)?);
        Ok(self)
    }

    /// Calls `warn` for errors that have no caller to report to.
    pub fn on_warning(self, warn: impl Fn(&Error) + Send + Sync + 'static) -> Self {
        Self { warn: Arc::new(warn), ..self }
    }

    /// Serves HTTP to those who have one of the user's [`Tokens`]. Cancelling it stops its loops, and the next
    /// server goes on with them.
    pub fn serve(mut self, listener: TcpListener, cancel: &Cancel) -> Result<()> {
        let (state, tokens) = (self.environment.scratch_dir()?.join("server"), Tokens::of(&self.environment)?);
        let (webhooks, hosts, rate, warn) =
            (std::mem::take(&mut self.webhooks), self.hosts.clone(), self.rate.into(), self.warn.clone());
        let app = self.into_app(Some(state.join("running")), cancel);
        webhooks.into_iter().try_for_each(|webhook| webhook.spawn(app.clone(), &state, warn.clone()))?;
        app.carry_on().iter().for_each(warn.as_ref());
        let metrics = Arc::<Metrics>::default();
        let access =
            Access { app: app.clone(), tokens, hosts, rate, allowances: Mutex::default(), metrics: metrics.clone() };
        let router =
            routes().layer(Extension(metrics)).layer(middleware::from_fn_with_state(Arc::new(access), access::watch));
        live(&app, async {
            axum::serve(adopt(listener).map_err(|error| Error::io("listen", error))?, router)
                .await
                .map_err(|error| Error::io("serve", error))
        })
    }

    /// Serves MCP on stdin and stdout to one caller with these scopes. Its loops stop when it hangs up, and can be resumed.
    pub fn serve_mcp(self, scopes: &[Scope], cancel: &Cancel) -> Result<()> {
        let app = self.into_app(None, cancel);
        live(&app, mcp::serve_stdio(Caller { app: app.clone(), token: Token::new("mcp", scopes) }))
    }

    fn into_app(self, notes: Option<Utf8PathBuf>, cancel: &Cancel) -> Arc<App> {
        let Self { roots, environment, settings, configure, .. } = self;
        let (projects, engines) = (Projects::under(roots), Engines::new(notes));
        let (summaries, waiters) = Default::default();
        Arc::new(App {
            projects,
            engines,
            summaries,
            waiters,
            environment,
            settings,
            configure,
            cancel: cancel.clone(),
        })
    }
}

fn adopt(listener: TcpListener) -> io::Result<tokio::net::TcpListener> {
    listener.set_nonblocking(true)?;
    let socket = tokio::net::TcpSocket::from_std_stream(OwnedFd::from(listener).into());
    socket.set_send_buffer_size(SEND_BUFFER)?;
    socket.listen(1024)
}

fn routes() -> Router {
    let document = Json(openapi::document());
    rest::routes()
        .merge(dashboard::routes())
        .merge(mcp::routes())
        .merge(a2a::routes())
        .route(events::STREAM, get(events::subscribe))
        .route("/metrics", get(metrics::report))
        .route("/openapi.json", get(async move || document))
        .route("/health", get(async || Json(json!({ "status": "ok" }))))
        .fallback(async || Error::new("not-found", "there is no such route; /openapi.json lists them"))
}

/// Runs until `serving` ends or the server is cancelled, and then until its loops have saved their work.
fn live(app: &App, serving: impl Future<Output = Result<()>>) -> Result<()> {
    let runtime =
        tokio::runtime::Builder::new_multi_thread().enable_all().build().map_err(|error| Error::io("start", error))?;
    let cancelled = async {
        while !app.cancel.is_cancelled() {
            tokio::time::sleep(TICK).await;
        }
        // The port is kept until the loops are free, or the next server would find them taken and leave them.
        while !app.engines.stop() {
            tokio::time::sleep(TICK).await;
        }
    };
    let result = runtime.block_on(async {
        tokio::select! { result = serving => result, () = cancelled => Ok(()) }
    });
    // No client is waited for: one that has stalled would never let go.
    runtime.shutdown_background();
    while !app.engines.stop() {
        std::thread::sleep(TICK);
    }
    result
}
