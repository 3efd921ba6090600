//! Server-sent events. Each subscriber reads the journal at its own pace, so none can hold up an engine or another.

use std::sync::Arc;

use axum::Extension;
use axum::http::{HeaderMap, HeaderName};
use axum::response::IntoResponse;
use axum::response::sse::{Event as Sent, KeepAlive, Sse};
use futures_util::{Stream, StreamExt, stream};
use serde_json::Value;
use superloop_protocol::Event;
use superloop_runner::Follower;

use crate::access::header_of;
use crate::app::{Caller, TICK};
use crate::error::{Error, Result};
use crate::metrics::Metrics;
use crate::operations::read::OnLoop;
use crate::operations::typed;
use crate::rest::{InPath, InQuery, fields};
use crate::tokens::Scope;

pub(crate) const STREAM: &str = "/v1/loops/{id}/stream";

pub(crate) async fn subscribe(
    Extension(caller): Extension<Caller>,
    Extension(metrics): Extension<Arc<Metrics>>,
    path: InPath,
    query: InQuery,
    headers: HeaderMap,
) -> Result<impl IntoResponse> {
    caller.needs(Scope::Read)?;
    let OnLoop { id } = typed(fields(&Value::Null, path, query)?.into())?;
    let after = header_of(&headers, HeaderName::from_static("last-event-id")).map_or(Ok(0), str::parse);
    let after = after.map_err(|_| Error::invalid("`Last-Event-ID` must be the id of an event"))?;
    let (subscription, follower) =
        (metrics.subscribe()?, caller.blocking(move |caller| Ok(caller.find(&id)?.follow(after)?)).await?);
    let events = follow(caller, follower).map(move |event| {
        let _for_as_long_as_the_stream = &subscription;
        Ok::<_, Error>(Sent::default().id(event.sequence.to_string()).data(event.line()))
    });
    Ok(Sse::new(events).keep_alive(KeepAlive::default()))
}

/// Streams events until the loop's folder is removed or the token is revoked.
fn follow(caller: Caller, follower: Follower) -> impl Stream<Item = Event> {
    let batches = stream::unfold((caller, follower), async |(caller, mut follower)| {
        let (events, follower) = caller.blocking(move |_| Ok((follower.poll()?, follower))).await.ok()?;
        if events.is_empty() {
            tokio::time::sleep(4 * TICK).await;
        }
        Some((stream::iter(events), (caller, follower)))
    });
    batches.flatten()
}
