//! Sends each loop's milestones to another service: in order, at least once, and signed as Standard Webhooks.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use base64::Engine as _;
use base64::prelude::BASE64_STANDARD;
use camino::{Utf8Path, Utf8PathBuf};
use hmac::{Hmac, KeyInit, Mac};
use serde_json::json;
use sha2::Sha256;
use superloop_core::Clock;
use superloop_protocol::{Digest, Event, EventKind, to_value};
use superloop_runner::Follower;
use superloop_runner::internal::SystemClock;
use superloop_runner::internal::http_client;
use ureq::http::Uri;

use crate::app::App;
use crate::error::{Error, Result, Warn};
use crate::tokens::keep;

const LOOK: Duration = Duration::from_secs(1);
const PATIENCE: Duration = Duration::from_secs(15);
/// With delays that double up to an hour, this many tries take about a day.
const MAX_TRIES: u32 = 35;

pub(crate) struct Webhook {
    url: Uri,
    key: Hmac<Sha256>,
}

/// How far one loop's events have been delivered.
struct Cursor {
    follower: Follower,
    /// Holds the sequence number of the last event delivered.
    file: Utf8PathBuf,
    /// The undelivered events in reverse order, so the next one is last.
    waiting: Vec<Event>,
    tries: u32,
    due: Instant,
}

fn is_milestone(event: &Event) -> bool {
    use EventKind::*;
    matches!(
        event.kind,
        Created { .. } | Planned { .. } | Decided(_) | RunRecorded(_) | HandedOver(_) | Delivered(_) | Stopped(_)
    )
}

fn number_in(file: &Utf8Path) -> Option<u64> {
    std::fs::read_to_string(file).ok()?.parse().ok()
}

impl Webhook {
    pub(crate) fn new(url: &str, secret: &str) -> Result<Self> {
        let url = url.parse::<Uri>().ok().filter(|url| matches!(url.scheme_str(), Some("http" | "https")));
        let key = secret
            .trim()
            .strip_prefix("whsec_")
            .and_then(|key| BASE64_STANDARD.decode(key).ok())
            .filter(|key| key.len() >= 24);
        let weak = || {
            Error::invalid(
                "a webhook's secret is `whsec_` and then 24 or more bytes in base64, as `openssl rand -base64 32` prints",
            )
        };
        Ok(Self {
            url: url.ok_or_else(|| Error::invalid("a webhook must be an http or https URL"))?,
            key: key.and_then(|key| Hmac::new_from_slice(&key).ok()).ok_or_else(weak)?,
        })
    }

    /// Delivers every event since this webhook was first set, until the server stops.
    pub(crate) fn spawn(self, app: Arc<App>, state: &Utf8Path, warn: Warn) -> Result<()> {
        let dir = state.join("webhooks").join(Digest::of_bytes(self.url.to_string().as_bytes()).as_str());
        let since = number_in(&dir.join("since")).map_or(SystemClock.now().millis(), |since| since as i64);
        keep(&dir.join("since"), &since.to_string())?;
        std::thread::spawn(move || {
            let mut cursors = HashMap::<String, Cursor>::new();
            while !app.cancel.is_cancelled() {
                // Those of loops that have been removed are left behind.
                let mut earlier = std::mem::take(&mut cursors);
                for (id, home) in app.projects.loops(&app.environment) {
                    let Ok(life) = home.follow(0).map(|log| format!("{:.32}", log.life())) else { continue };
                    let fresh = || {
                        let file = dir.join(&life);
                        let follower = home.follow(number_in(&file).unwrap_or(0)).ok()?;
                        Some(Cursor { follower, file, waiting: Vec::new(), tries: 0, due: Instant::now() })
                    };
                    let Some(mut cursor) = earlier.remove(&life).or_else(fresh) else { continue };
                    let _ = self.tell(&id, &life, &mut cursor, since).inspect_err(warn.as_ref());
                    cursors.insert(life, cursor);
                }
                std::thread::sleep(LOOK);
            }
        });
        Ok(())
    }

    fn tell(&self, id: &str, life: &str, cursor: &mut Cursor, since: i64) -> Result<()> {
        while cursor.due <= Instant::now() {
            let Some(event) = cursor.waiting.last() else {
                let events = cursor.follower.poll()?;
                if events.is_empty() {
                    break;
                }
                cursor.waiting = events
                    .into_iter()
                    .rev()
                    .filter(|event| is_milestone(event) && event.at.millis() >= since)
                    .collect();
                continue;
            };
            let sent = self.send(&format!("{life}-{}", event.sequence), id, event);
            cursor.tries = if sent.is_ok() { 0 } else { (cursor.tries + 1) % MAX_TRIES };
            match cursor.tries {
                0 => keep(&cursor.file, &event.sequence.to_string()).map(|()| drop(cursor.waiting.pop()))?,
                tries => cursor.due = Instant::now() + Duration::from_secs(3600.min(1 << (tries - 1))),
            }
            sent?;
        }
        Ok(())
    }

    fn send(&self, message: &str, id: &str, event: &Event) -> Result<()> {
        let data = to_value(event);
        let body = json!({ "type": data["type"], "timestamp": event.at, "loop": id, "data": data }).to_string();
        let now = (SystemClock.now().millis() / 1000).to_string();
        let signature = self.key.clone().chain_update(format!("{message}.{now}.{body}")).finalize().into_bytes();
        let request = http_client(&self.url).post(&self.url).config().timeout_global(Some(PATIENCE)).build();
        let request = request.content_type("application/json").header("webhook-id", message);
        let request = request
            .header("webhook-timestamp", now)
            .header("webhook-signature", format!("v1,{}", BASE64_STANDARD.encode(signature)));
        // The rest of its address may be a secret.
        let failed =
            |why: String| Error::io(format!("notify the webhook at {}", self.url.host().unwrap_or_default()), why);
        let status = request.send(body).map_err(|error| failed(error.to_string()))?.status();
        if status.is_success() { Ok(()) } else { Err(failed(format!("it answered {status}"))) }
    }
}
