//! Why something was not done.

use std::fmt;

use axum::Json;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};

use crate::protocol::Refusal;

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug)]
pub enum Error {
    /// Worded for whoever asked.
    Refused(StatusCode, String),
    /// The server's own fault. Its cause goes to the log alone.
    Failed(anyhow::Error),
}

/// Returns a refusal from the function, unless the condition holds.
macro_rules! require {
    ($condition:expr, $status:ident, $($words:tt)+) => {
        if !$condition {
            return Err($crate::error::refusal!($status, $($words)+));
        }
    };
}

macro_rules! refusal {
    ($status:ident, $($words:tt)+) => {
        $crate::error::Error::Refused(axum::http::StatusCode::$status, format!($($words)+))
    };
}

pub(crate) use {refusal, require};

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Refused(_, words) => f.write_str(words),
            Self::Failed(why) => write!(f, "{why}"),
        }
    }
}

impl std::error::Error for Error {}

macro_rules! failures {
    ($($cause:ty),+) => {$(
        impl From<$cause> for Error {
            fn from(why: $cause) -> Self {
                Self::Failed(why.into())
            }
        }
    )+};
}

failures!(anyhow::Error, jiff::Error, serde_json::Error, sqlx::Error, tokio::task::JoinError);

impl IntoResponse for Error {
    fn into_response(self) -> Response {
        let (status, error) = match self {
            Self::Refused(status, words) => (status, words),
            Self::Failed(why) => {
                tracing::error!(error = %why, "a request failed");
                (StatusCode::SERVICE_UNAVAILABLE, "the server failed; try again, or see its log".into())
            }
        };
        (status, Json(Refusal { error })).into_response()
    }
}
