//! The web inbox's files. They hold no data, so they need no token.

use std::sync::Arc;

use axum::Router;
use axum::http::header::CONTENT_TYPE;
use axum::routing::get;

use super::App;

macro_rules! files {
    ($($kind:literal: $($name:literal)+;)+) => {
        &[$($(($name, $kind, include_bytes!(concat!("../../web/", $name))),)+)+]
    };
}

const FILES: &[(&str, &str, &[u8])] = files! {
    "text/html; charset=utf-8": "index.html";
    "text/css; charset=utf-8": "style.css";
    "text/javascript; charset=utf-8": "api.js" "answer.js" "dom.js" "history.js" "inbox.js" "main.js" "people.js"
        "push.js" "request.js" "rows.js" "settings.js" "sign-in.js" "words.js" "worker.js";
    "application/manifest+json": "manifest.json";
    "image/svg+xml": "icon.svg";
    "image/png": "icon.png";
};

pub(super) fn routes() -> Router<Arc<App>> {
    FILES.iter().fold(Router::new(), |router, &(name, kind, bytes)| {
        let path = format!("/{}", name.trim_end_matches("index.html"));
        router.route(&path, get(async move || ([(CONTENT_TYPE, kind)], bytes)))
    })
}
