//! Figures for Prometheus. Those of loops are read from their journals, so a restart resets none.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};

use axum::Extension;
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use superloop_runner::Outcome::{self, Idle, Interrupted, NeedsHuman, NotProven, Proven, Running};

use crate::app::Caller;
use crate::error::{Error, Result};
use crate::operations::read::{LoopList, Nothing, list};
use crate::tokens::Scope;

const MAX_SUBSCRIBERS: usize = 1000;

#[derive(Default)]
pub(crate) struct Metrics {
    responses: Mutex<BTreeMap<u16, u64>>,
    /// Each subscriber holds a clone.
    subscribers: Arc<()>,
}

impl Metrics {
    pub(crate) fn count(&self, status: StatusCode) {
        *self.responses.lock().unwrap_or_else(PoisonError::into_inner).entry(status.as_u16()).or_default() += 1;
    }

    pub(crate) fn subscribe(&self) -> Result<Arc<()>> {
        let is_full = Arc::strong_count(&self.subscribers) > MAX_SUBSCRIBERS;
        if is_full {
            Err(Error::new("too-many", format!("too many streams (the limit is {MAX_SUBSCRIBERS})")))
        } else {
            Ok(self.subscribers.clone())
        }
    }
}

pub(crate) async fn report(
    Extension(caller): Extension<Caller>,
    Extension(metrics): Extension<Arc<Metrics>>,
) -> Result<impl IntoResponse> {
    caller.needs(Scope::Read)?;
    let LoopList { loops } = caller.blocking(|caller| list(caller, Nothing {})).await?;
    let one = |value: f64| vec![(String::new(), value)];
    let outcomes = [Running, NeedsHuman, Proven, NotProven, Interrupted, Idle, Outcome::Completed, Outcome::Error].map(
        |outcome| {
            (format!("{{outcome=\"{outcome}\"}}"), loops.iter().filter(|it| it.outcome == outcome).count() as f64)
        },
    );
    let responses = metrics.responses.lock().unwrap_or_else(PoisonError::into_inner).clone();
    let responses =
        responses.into_iter().map(|(status, count)| (format!("{{status=\"{status}\"}}"), count as f64)).collect();
    let families = [
        ("loops", "Loops, by where they stand.", outcomes.to_vec()),
        ("attempts", "Workers' attempts, in all loops.", one(loops.iter().map(|it| it.attempts as f64).sum())),
        (
            "cost_usd",
            "The cost of the loops whose cost is known.",
            one(loops.iter().filter_map(|it| it.cost_usd).sum()),
        ),
        ("engines", "Loops that this server is running.", one(caller.app.engines.count() as f64)),
        ("subscribers", "Open event streams.", one((Arc::strong_count(&metrics.subscribers) - 1) as f64)),
        ("http_responses_total", "Responses, by status.", responses),
    ];
    let mut text = String::new();
    for (name, help, samples) in families {
        let kind = if name.ends_with("_total") { "counter" } else { "gauge" };
        text += &format!("# HELP superloop_{name} {help}\n# TYPE superloop_{name} {kind}\n");
        // An empty sum is minus zero.
        text.extend(samples.into_iter().map(|(labels, value)| format!("superloop_{name}{labels} {}\n", value.abs())));
    }
    Ok(([(header::CONTENT_TYPE, "text/plain; version=0.0.4")], text))
}
