//! What all requests share, and what each knows of its caller.

mod engines;

use std::sync::Arc;

use superloop_protocol::Settings;
use superloop_runner::{Cancel, Environment, Loop, Run};

pub(crate) use self::engines::{Engines, TICK};
use crate::error::{Error, Result};
use crate::projects::Projects;
use crate::tokens::{Scope, Token};
use crate::views::Summaries;

pub(crate) type Configure = Box<dyn Fn(Run<'static>) -> Run<'static> + Send + Sync>;

pub(crate) struct App {
    pub(crate) projects: Projects,
    pub(crate) engines: Engines,
    pub(crate) summaries: Summaries,
    /// Each request that waits for a loop holds a clone.
    pub(crate) waiters: Arc<()>,
    pub(crate) environment: Environment,
    /// With `configure`, for new loops.
    pub(crate) settings: Settings,
    pub(crate) configure: Configure,
    /// The server is stopping.
    pub(crate) cancel: Cancel,
}

#[derive(Clone)]
pub(crate) struct Caller {
    pub(crate) app: Arc<App>,
    pub(crate) token: Token,
}

impl Caller {
    pub(crate) fn has(&self, scope: Scope) -> bool {
        self.token.scopes.contains(&scope)
    }

    pub(crate) fn needs(&self, scope: Scope) -> Result<()> {
        if self.has(scope) {
            Ok(())
        } else {
            Err(Error::new("forbidden", format!("this requires the scope `{scope}`")))
        }
    }

    /// Returns the actor to record in the journal.
    pub(crate) fn actor(&self) -> String {
        format!("token {}", self.token.name)
    }

    pub(crate) fn environment(&self) -> Environment {
        self.app.environment.clone().with(Environment::ACTOR, self.actor())
    }

    pub(crate) fn find(&self, id: &str) -> Result<Loop> {
        self.app.projects.find(id, &self.environment())
    }

    /// The runner blocks, so it is called on a thread that may. A stream comes here for each step, and so ends with
    /// its token.
    pub(crate) async fn blocking<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Self) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        if self.token.is_revoked() {
            return Err(Error::new("unauthorized", "the token has been revoked"));
        }
        let caller = self.clone();
        tokio::task::spawn_blocking(move || work(&caller)).await.map_err(|error| Error::io("finish", error))?
    }
}
