//! Long polling: a `GET` that names what it has seen waits until there is something else.

use std::time::Duration;

use axum::http::header::{CONTENT_TYPE, ETAG, IF_NONE_MATCH};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tokio::time::{Instant, sleep, sleep_until};

use super::App;
use crate::error::Result;
use crate::keys::sha256;
use crate::protocol::LONGEST_WAIT;
use crate::store::{Caller, Role};

/// A list is read again after any change, so it lets a burst of them pass first.
const LIST_PAUSE: Duration = Duration::from_millis(100);

#[derive(Deserialize, JsonSchema)]
pub(super) struct Wait {
    /// With an `ETag` in `If-None-Match`: how many seconds to wait for a change before a 304, at most 25.
    #[serde(default)]
    wait: u64,
}

/// Answers with what `load` gives. `request` is the one that this is about, if it is about one.
pub(super) async fn watch<T: Serialize, F: Future<Output = Result<T>>>(
    app: &App,
    Caller { secret, .. }: Caller,
    (headers, Wait { wait }): (HeaderMap, Wait),
    request: Option<&str>,
    load: impl Fn(Role) -> F,
) -> Result<Response> {
    let deadline = Instant::now() + Duration::from_secs(wait).min(LONGEST_WAIT);
    // A proxy that compresses a reply weakens its tag.
    let seen = headers
        .get(IF_NONE_MATCH)
        .and_then(|tag| Some(tag.to_str().ok()?.trim_start_matches("W/").to_owned()));
    drop(headers);
    let mut stopping = app.stopping.subscribe();
    loop {
        // Before the look, so that no change falls between the two.
        let mut change = app.store.changes.next(request);
        // The token may have been revoked meanwhile.
        let role = app.store.caller(secret.clone()).await?.role;
        let body = serde_json::to_vec(&load(role).await?)?;
        let tag = format!("\"{}\"", sha256(&body));
        if seen.as_ref() != Some(&tag) {
            return Ok(([(CONTENT_TYPE, "application/json"), (ETAG, &tag)], body).into_response());
        }
        drop(body);
        let has_changed = tokio::select! {
            _ = change.changed() => true,
            () = sleep_until(deadline) => false,
            _ = stopping.wait_for(|is_stopping| *is_stopping) => false,
        };
        if !has_changed {
            return Ok((StatusCode::NOT_MODIFIED, [(ETAG, tag)]).into_response());
        }
        if request.is_none() {
            sleep(LIST_PAUSE).await;
        }
    }
}
