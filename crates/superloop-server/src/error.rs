use std::fmt::Display;

use axum::Json;
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use schemars::JsonSchema;
use serde::Serialize;

pub(crate) type Result<T> = std::result::Result<T, Error>;
pub(crate) type Warn = std::sync::Arc<dyn Fn(&Error) + Send + Sync>;

/// Why an operation was not done.
#[derive(Clone, Debug, Serialize, JsonSchema, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    /// Stable, where the message is free to change.
    code: &'static str,
    message: String,
    /// The way out, in terms of `loopctl`.
    hint: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub(crate) struct Failure {
    pub(crate) error: Error,
}

impl Error {
    pub(crate) fn new(code: &'static str, message: impl Display) -> Self {
        Self { code, message: message.to_string(), hint: None }
    }

    pub(crate) fn invalid(message: impl Display) -> Self {
        Self::new("invalid", message)
    }

    pub(crate) fn io(action: impl Display, error: impl Display) -> Self {
        Self::new("io", format!("cannot {action}: {error}"))
    }

    pub fn code(&self) -> &'static str {
        self.code
    }

    pub fn hint(&self) -> Option<&str> {
        self.hint.as_deref()
    }

    pub(crate) fn status(&self) -> StatusCode {
        match self.code {
            "invalid" => StatusCode::BAD_REQUEST,
            "unauthorized" => StatusCode::UNAUTHORIZED,
            "forbidden" => StatusCode::FORBIDDEN,
            "not-found" => StatusCode::NOT_FOUND,
            "too-large" => StatusCode::PAYLOAD_TOO_LARGE,
            "too-many" => StatusCode::TOO_MANY_REQUESTS,
            "stopping" => StatusCode::SERVICE_UNAVAILABLE,
            "io" | "git" => StatusCode::INTERNAL_SERVER_ERROR,
            // The request is sound, but not where the loop, the project or the settings stand.
            _ => StatusCode::CONFLICT,
        }
    }
}

impl From<superloop_runner::Error> for Error {
    fn from(error: superloop_runner::Error) -> Self {
        Self { code: error.code(), message: error.to_string(), hint: error.hint() }
    }
}

impl IntoResponse for Error {
    fn into_response(self) -> Response {
        let status = self.status();
        let mut response = (status, Json(Failure { error: self })).into_response();
        response.headers_mut().extend(match status {
            StatusCode::UNAUTHORIZED => Some((header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"))),
            StatusCode::TOO_MANY_REQUESTS => Some((header::RETRY_AFTER, HeaderValue::from_static("1"))),
            _ => None,
        });
        response
    }
}
