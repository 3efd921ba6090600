//! What every request passes first: its token, then its Host and Origin, then its rate.

use std::collections::HashMap;
use std::net::IpAddr;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Instant;

use axum::extract::{Request, State};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, HeaderName, HeaderValue, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};

use crate::app::{App, Caller};
use crate::dashboard::{ASSETS, POLICY};
use crate::error::{Error, Result};
use crate::metrics::Metrics;
use crate::tokens::Tokens;

/// The path of the A2A agent card, which anyone may read.
pub(crate) const CARD: &str = "/.well-known/agent-card.json";

/// The burst allowance, in seconds of the caller's rate.
const BURST: f64 = 10.0;

pub(crate) struct Access {
    pub(crate) app: Arc<App>,
    pub(crate) tokens: Tokens,
    /// The server's host names, besides `localhost` and IP addresses.
    pub(crate) hosts: Vec<String>,
    /// Requests a second, for each token.
    pub(crate) rate: f64,
    pub(crate) allowances: Mutex<HashMap<String, (f64, Instant)>>,
    pub(crate) metrics: Arc<Metrics>,
}

pub(crate) async fn watch(State(access): State<Arc<Access>>, mut request: Request, next: Next) -> Response {
    let mut response = match access.admit(&request) {
        Ok(caller) => {
            caller.map(|caller| request.extensions_mut().insert(caller));
            next.run(request).await
        }
        Err(refusal) => refusal.into_response(),
    };
    let always = [
        (header::CONTENT_SECURITY_POLICY, POLICY),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::REFERRER_POLICY, "no-referrer"),
        (header::CACHE_CONTROL, "no-store"),
    ];
    response.headers_mut().extend(always.map(|(name, value)| (name, HeaderValue::from_static(value))));
    access.metrics.count(response.status());
    response
}

pub(crate) fn header_of(headers: &HeaderMap, name: HeaderName) -> Option<&str> {
    headers.get(name).map(|value| value.to_str().unwrap_or_default())
}

impl Access {
    /// A public route has no caller.
    fn admit(&self, request: &Request) -> Result<Option<Caller>> {
        let (path, headers) = (request.uri().path(), request.headers());
        let is_public =
            ["/health", "/openapi.json", CARD].contains(&path) || ASSETS.iter().any(|asset| asset.path == path);
        let caller = (!is_public).then(|| self.identify(headers)).transpose()?;
        self.check_source(headers)?;
        caller.iter().try_for_each(|caller| self.spend(&caller.token.name))?;
        Ok(caller)
    }

    fn identify(&self, headers: &HeaderMap) -> Result<Caller> {
        let given = header_of(headers, header::AUTHORIZATION).and_then(|value| value.split_once(' '));
        let token = given
            .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"))
            .and_then(|(_, secret)| self.tokens.find(secret.trim()));
        let missing = || {
            Error::new("unauthorized", "send `Authorization: Bearer TOKEN`, with a token from `loopctl token create`")
        };
        Ok(Caller { app: self.app.clone(), token: token.ok_or_else(missing)? })
    }

    /// Checks the Host and Origin, because another website can point its own name at this machine or send its visitors'
    /// browsers here.
    fn check_source(&self, headers: &HeaderMap) -> Result<()> {
        let host = header_of(headers, header::HOST).unwrap_or_default();
        let is_ours = |name: &str| {
            name.eq_ignore_ascii_case("localhost")
                || name.trim_matches(['[', ']']).parse::<IpAddr>().is_ok()
                || self.hosts.iter().any(|ours| ours.eq_ignore_ascii_case(name))
        };
        if !host.parse::<Authority>().is_ok_and(|host| is_ours(host.host())) {
            return Err(Error::new("forbidden", "unknown host name for this server; start it with --host NAME"));
        }
        match header_of(headers, header::ORIGIN).map(|origin| origin.split_once("://")) {
            None => Ok(()),
            Some(Some((_, origin))) if origin.eq_ignore_ascii_case(host) => Ok(()),
            Some(_) => Err(Error::new("forbidden", "requests from another site's pages are refused")),
        }
    }

    fn spend(&self, name: &str) -> Result<()> {
        let mut allowances = self.allowances.lock().unwrap_or_else(PoisonError::into_inner);
        let (left, at) = allowances.entry(name.into()).or_insert((BURST * self.rate, Instant::now()));
        let earned = std::mem::replace(at, Instant::now()).elapsed().as_secs_f64() * self.rate;
        *left = (*left + earned).min(BURST * self.rate);
        if *left < 1.0 {
            return Err(Error::new("too-many", format!("a token may make {} requests a second", self.rate)));
        }
        *left -= 1.0;
        Ok(())
    }
}
