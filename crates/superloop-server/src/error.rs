use std::fmt::Display;

use axum::Json;
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use schemars::JsonSchema;
use serde::Serialize;

pub(crate) type Result<T> = std::result::Result<T, Error>;
pub(crate) type Warn = std::sync::Arc<dyn Fn(&Error) + Send + Sync>;

/// Why an operation failed.
#[derive(Clone, Debug, Serialize, JsonSchema, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    /// A stable code. The message may change.
    code: &'static str,
    message: String,
    /// How to fix it, in terms of `loopctl`.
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

    /// Returns a stable code for the kind of error, such as `not-found`.
    pub fn code(&self) -> &'static str {
        self.code
    }

    /// Returns advice on how to fix the error, if there is any.
    pub fn hint(&self) -> Option<&str> {
        self.hint.as_deref()
    }

    pub(crate) fn no_project(project: &camino::Utf8Path) -> Self {
        Self::new("no-project", format!("there is no folder {project}"))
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
            // The request is valid, but conflicts with the state of the loop, project or settings.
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
