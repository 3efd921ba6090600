//! The operations that take a loop's work somewhere.

use std::time::Duration;

use superloop_runner::Run;

use super::inputs;
use super::read::{OnLoop, summary};
use super::steer::ask;
use crate::app::Caller;
use crate::error::{Error, Result};
use crate::views::Summary;

/// The grant is used at once.
const GRANT: Duration = Duration::from_secs(60);

inputs! {
    pub(crate) struct Apply {
        id: String,
        /// Whether to take work that is not proven, which closes the loop.
        #[serde(default)]
        unproven: bool,
    }
}

pub(crate) fn apply(caller: &Caller, Apply { id, unproven }: Apply) -> Result<Summary> {
    ask(caller, &id, |home| Ok(if unproven { home.apply_unproven() } else { home.apply() }.map(drop)?))
}

pub(crate) fn deliver(caller: &Caller, OnLoop { id }: OnLoop) -> Result<Summary> {
    ask(caller, &id, |home| {
        let delivery = home.delivery("origin")?;
        // A terminal would show these to whoever confirms.
        if let [file, ..] = &delivery.uncommitted()?[..] {
            let advice = format!("run `loopctl deliver {}`, which lists them", home.name());
            return Err(Error::new(
                "refused",
                format!("the branch has your uncommitted changes, as to {file}; {advice}"),
            ));
        }
        let description = delivery.description()?;
        delivery.grant(GRANT)?;
        Ok(delivery.send(None, &description.title, &description.body()).map(drop)?)
    })
}

pub(crate) fn rebase(caller: &Caller, OnLoop { id }: OnLoop) -> Result<Summary> {
    let home = caller.find(&id)?;
    caller.app.await_release(&home)?;
    let dir = home.directory().to_owned();
    caller.app.launch(home.project(), caller.environment(), move |_| Run::rebase(Some(dir.as_str()), None))?;
    summary(caller, &id)
}
