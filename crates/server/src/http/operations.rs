//! What those who run a server look at: its health, its metrics and its log. None of them holds an input.

use std::sync::Arc;

use axum::Router;
use axum::extract::{MatchedPath, Request, State};
use axum::http::header::CONTENT_TYPE;
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use prometheus_client::encoding::text::encode;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;

use super::{App, Shared};
use crate::error::Result;

const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

#[derive(Default)]
pub(super) struct Metrics {
    replies: Family<[(&'static str, String); 2], Counter>,
    pub decisions: Family<[(&'static str, &'static str); 1], Counter>,
}

pub(super) async fn health(State(app): Shared) -> Result<&'static str> {
    app.store.count_pending().await.map(|_| "ok\n")
}

/// For a port of its own, so that Prometheus needs no token.
pub(crate) fn metrics_router(app: &Arc<App>) -> Router {
    Router::new().route("/metrics", get(metrics)).with_state(Arc::clone(app))
}

async fn metrics(State(app): Shared) -> Result<Response> {
    let (pending, watchers): (Gauge, Gauge) = Default::default();
    pending.set(app.store.count_pending().await?);
    watchers.set(app.store.changes.count_watchers().try_into().unwrap_or(i64::MAX));
    let (mut registry, mut text) = (Registry::with_prefix("askgate"), String::new());
    registry.register("pending_requests", "Requests in the database that wait for an answer", pending);
    registry.register("watchers", "Relays and pages that wait on this process", watchers);
    registry.register("decisions", "Decisions made through this process", app.metrics.decisions.clone());
    registry.register("http_replies", "HTTP replies of this process", app.metrics.replies.clone());
    encode(&mut text, &registry).map_err(anyhow::Error::new)?;
    Ok(([(CONTENT_TYPE, OPEN_METRICS)], text).into_response())
}

/// Counts each reply, and logs a refusal. It names the route and not the address, whose query may be a search.
pub(super) async fn record(State(app): Shared, request: Request, next: Next) -> Response {
    let route = request.extensions().get::<MatchedPath>().map_or("other", MatchedPath::as_str).to_owned();
    let reply = next.run(request).await;
    let status = reply.status().as_u16();
    // Past a rate limit, a line for each would only fill the disk.
    if matches!(status, 401 | 403 | 409 | 413) {
        tracing::info!(route, status, "refused");
    }
    app.metrics.replies.get_or_create(&[("route", route), ("status", status.to_string())]).inc();
    reply
}
