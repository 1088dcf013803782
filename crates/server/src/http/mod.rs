//! HTTP: the routes, and what they share.

mod caller;
mod guard;
mod openapi;
mod operations;
mod pages;
mod people;
mod requests;
mod sign_in;
mod tokens;
mod watch;

use std::str::FromStr;
use std::sync::Arc;

use askgate_common::address::Address;
use axum::extract::DefaultBodyLimit;
use axum::routing::get;
use axum::{Router, middleware};

use self::guard::Limits;
use self::openapi::Api;
use self::operations::Metrics;
pub(crate) use self::operations::metrics_router;
use crate::error::{Error, Result, refusal};
use crate::keys::SigningKey;
use crate::protocol::LARGEST_BODY;
use crate::push::Pusher;
use crate::{Oidc, Settings, Store};

pub(crate) struct App {
    pub store: Store,
    pub public_url: Address,
    /// It signs decisions.
    pub key: SigningKey,
    pub stopping: tokio::sync::watch::Sender<bool>,
    pusher: Arc<Pusher>,
    oidc: Option<Oidc>,
    limits: Limits,
    metrics: Metrics,
}

type Shared = axum::extract::State<Arc<App>>;

impl App {
    pub async fn new(store: Store, public_url: Address, settings: &Settings) -> Result<Self> {
        Ok(Self {
            key: store.key("decisions").await?,
            pusher: Arc::new(Pusher::new(&store, &public_url, settings.push_services.clone()).await?),
            stopping: tokio::sync::watch::Sender::new(false),
            oidc: settings.oidc.clone(),
            limits: Limits::new(),
            metrics: Metrics::default(),
            store,
            public_url,
        })
    }
}

/// Reads a field that a person has typed. serde's own refusal would bury the reason among its details.
fn typed<T: FromStr<Err = String>>(text: &str) -> Result<T> {
    text.trim().parse().map_err(|why| refusal!(BAD_REQUEST, "{why}"))
}

pub(crate) fn router(app: &Arc<App>) -> Result<Router> {
    let mut api = Api::new();
    requests::routes(&mut api);
    sign_in::routes(&mut api);
    tokens::routes(&mut api);
    people::routes(&mut api);
    Ok(pages::routes()
        .merge(api.into_router()?)
        .fallback(async || -> Error {
            refusal!(NOT_FOUND, "there is no such route; see /api/v1/openapi.json")
        })
        .layer(DefaultBodyLimit::max(LARGEST_BODY))
        .layer(middleware::from_fn_with_state(Arc::clone(app), guard::guard))
        // Past the guard, since a load balancer asks by the address of one process.
        .route("/healthz", get(operations::health))
        .layer(middleware::from_fn_with_state(Arc::clone(app), operations::record))
        .with_state(Arc::clone(app)))
}
