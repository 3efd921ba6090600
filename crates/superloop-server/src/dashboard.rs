//! The dashboard's files, and the same view of one loop as a single file.

use std::fs::File;

use axum::Router;
use axum::http::header;
use axum::routing::get;
use base64::Engine as _;
use base64::prelude::BASE64_STANDARD;
use camino::Utf8Path;
use serde_json::{Map, Value, json};
use sha2::{Digest, Sha256};
use superloop_core::internal::CHANGE_FILE;
use superloop_protocol::to_value;
use superloop_runner::{Loop, VerifyReport};

use crate::error::{Error, Result};
use crate::views::{Attempt, Detail, Patch, logs_of, runs_of};

/// Nothing is loaded from elsewhere, and no text can become a script or markup.
pub(crate) const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src 'self' data:; \
    base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'";

const PAGE: &str = include_str!("../web/index.html");
const STYLE: &str = include_str!("../web/style.css");

macro_rules! scripts {
    ($($name:literal)*) => { concat!("'use strict';\n", $(include_str!(concat!("../web/", $name, ".js"))),*) };
}

const SCRIPT: &str = scripts!("dom" "graph" "spend" "diff" "review" "runs" "plan" "stops" "loop" "api" "home" "app");

pub(crate) struct Asset {
    pub(crate) path: &'static str,
    kind: &'static str,
    text: &'static str,
}

pub(crate) const ASSETS: [Asset; 3] = [
    Asset { path: "/", kind: "text/html; charset=utf-8", text: PAGE },
    Asset { path: "/style.css", kind: "text/css; charset=utf-8", text: STYLE },
    Asset { path: "/app.js", kind: "text/javascript; charset=utf-8", text: SCRIPT },
];

pub(crate) fn routes() -> Router {
    let add = |router: Router, Asset { path, kind, text }| {
        router.route(path, get(async move || ([(header::CONTENT_TYPE, kind)], text)))
    };
    ASSETS.into_iter().fold(Router::new(), add)
}

/// A managed loop as the dashboard shows it, in one file that needs no server. Hidden checks' output is left out.
pub fn html_report(home: &Loop) -> Result<String> {
    let (detail, runs, logs) = (Detail::of(home.name(), home)?, runs_of(home)?, logs_of(home, false)?);
    let differ = home.differ()?;
    let attempts = runs.iter().map(|run| Ok((run.id.to_string(), to_value(&Attempt::of(home, run, &logs, &differ)?))));
    let attempts: Map<_, _> = attempts.collect::<Result<_>>()?;
    let change = home.diff_to_read().ok().map(Patch::for_review).transpose()?;
    let receipt = home.signed_receipt().ok();
    Ok(frozen(&json!({ "detail": detail, "runs": runs, "attempts": attempts, "change": change, "receipt": receipt })))
}

/// A verdict on a change as the dashboard shows it, in one file that needs no server.
pub fn html_verification(report: &VerifyReport) -> Result<String> {
    let path = Utf8Path::new(&report.logs).join(CHANGE_FILE);
    let patch = File::open(&path).map_err(|error| Error::io(format!("read {path}"), error))?;
    Ok(frozen(&json!({ "verification": report, "change": Patch::for_review(patch)? })))
}

fn frozen(data: &Value) -> String {
    let hash = |text: &str| format!("'sha256-{}'", BASE64_STANDARD.encode(Sha256::digest(text)));
    let policy = format!("default-src 'none'; script-src {}; style-src {}; img-src data:", hash(SCRIPT), hash(STYLE));
    let head = format!("<meta http-equiv=\"Content-Security-Policy\" content=\"{policy}\">\n<style>{STYLE}</style>");
    // Without a `<`, no text can end its element.
    let data = data.to_string().replace('<', "\\u003c");
    let scripts = format!("<script type=\"application/json\" id=\"frozen\">{data}</script>\n<script>{SCRIPT}</script>");
    let page = PAGE.replace(r#"<link rel="stylesheet" href="style.css">"#, &head);
    page.replacen(r#"<script src="app.js"></script>"#, &scripts, 1)
}
