//! The routes for signing in, which need no token.

use axum::Json;
use axum::extract::State;
use axum::http::Method;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::caller::Stranger;
use super::openapi::Api;
use super::tokens::NewToken;
use super::{App, Shared};
use crate::error::{Result, refusal};
use crate::keys::Secret;
use crate::oidc::{Attempt, Oidc};

pub(super) fn routes(api: &mut Api) {
    api.route(Method::GET, "/sign-in", ways, "Say how people sign in here").public().gives::<Ways>();
    api.route(Method::POST, "/sign-in", by_link, "Spend a link for a sign-in")
        .public()
        .takes::<ByLink>()
        .gives::<NewToken>();
    api.route(Method::POST, "/sign-in/oidc", begin, "Begin a sign-in at the OpenID provider")
        .public()
        .gives::<Attempt>();
    api.route(Method::POST, "/sign-in/oidc/code", by_code, "Spend the provider's code for a sign-in")
        .public()
        .takes::<ByCode>()
        .gives::<NewToken>();
}

#[derive(Serialize, JsonSchema)]
struct Ways {
    /// Links always work.
    has_oidc: bool,
}

#[derive(Deserialize, JsonSchema)]
struct ByLink {
    /// The end of the link, after its last slash.
    secret: Secret,
    /// What the list of devices will call this one.
    device: String,
}

#[derive(Deserialize, JsonSchema)]
struct ByCode {
    code: String,
    verifier: String,
    device: String,
}

async fn ways(State(app): Shared) -> Json<Ways> {
    Json(Ways { has_oidc: app.oidc.is_some() })
}

async fn by_link(State(app): Shared, _: Stranger, Json(form): Json<ByLink>) -> Result<Json<NewToken>> {
    Ok(Json(NewToken { token: app.store.sign_in(&form.secret, &form.device).await? }))
}

async fn begin(State(app): Shared, _: Stranger) -> Result<Json<Attempt>> {
    provider(&app)?.begin(&app.public_url).await.map(Json)
}

async fn by_code(State(app): Shared, _: Stranger, Json(form): Json<ByCode>) -> Result<Json<NewToken>> {
    let oidc = provider(&app)?;
    let name = app
        .store
        .admit(&oidc.finish(&app.public_url, &form.code, &form.verifier).await?, oidc.lifetime)
        .await?;
    tracing::info!(person = name.as_str(), "signed in at the provider");
    Ok(Json(NewToken { token: app.store.add_device(&form.device, &name, oidc.lifetime).await? }))
}

fn provider(app: &App) -> Result<&Oidc> {
    app.oidc
        .as_ref()
        .ok_or_else(|| refusal!(NOT_FOUND, "this server has no OpenID provider; sign in with a link"))
}
