//! The routes for signing in, which need no token.

use askgate_common::names::Name;
use axum::Json;
use axum::extract::{Query, State};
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
    api.route(Method::POST, "/sign-in/link", inspect, "Say whom a link signs in, without spending it")
        .public()
        .takes::<LinkSecret>()
        .gives::<LinkOwner>();
    api.route(Method::POST, "/sign-in/oidc", begin, "Begin a sign-in at the OpenID provider")
        .public()
        .query::<Scopes>()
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
    /// The token of this device's earlier sign-in, which then ends.
    replaces: Option<Secret>,
}

#[derive(Deserialize, JsonSchema)]
struct LinkSecret {
    secret: Secret,
}

#[derive(Serialize, JsonSchema)]
struct LinkOwner {
    person: Name,
}

#[derive(Deserialize, JsonSchema)]
struct Scopes {
    /// For a second try, after the provider has answered `invalid_scope`.
    #[serde(default)]
    without_groups: bool,
}

#[derive(Deserialize, JsonSchema)]
struct ByCode {
    code: String,
    verifier: String,
    device: String,
    /// The token of this device's earlier sign-in, which then ends.
    replaces: Option<Secret>,
}

async fn ways(State(app): Shared) -> Json<Ways> {
    Json(Ways { has_oidc: app.oidc.is_some() })
}

async fn by_link(State(app): Shared, _: Stranger, Json(form): Json<ByLink>) -> Result<Json<NewToken>> {
    hand_over(&app, form.replaces, app.store.sign_in(&form.secret, &form.device).await?).await
}

async fn inspect(State(app): Shared, _: Stranger, Json(link): Json<LinkSecret>) -> Result<Json<LinkOwner>> {
    Ok(Json(LinkOwner { person: app.store.link_owner(&link.secret).await? }))
}

async fn begin(State(app): Shared, _: Stranger, Query(scopes): Query<Scopes>) -> Result<Json<Attempt>> {
    provider(&app)?.begin(&app.public_url, scopes.without_groups).await.map(Json)
}

async fn by_code(State(app): Shared, _: Stranger, Json(form): Json<ByCode>) -> Result<Json<NewToken>> {
    let oidc = provider(&app)?;
    let name = app
        .store
        .admit(&oidc.finish(&app.public_url, &form.code, &form.verifier).await?, oidc.lifetime)
        .await?;
    tracing::info!(person = name.as_str(), "signed in at the provider");
    hand_over(&app, form.replaces, app.store.add_device(&form.device, &name, oidc.lifetime).await?).await
}

async fn hand_over(app: &App, earlier: Option<Secret>, token: Secret) -> Result<Json<NewToken>> {
    if let Some(earlier) = earlier {
        app.store.replace_sign_in(&earlier, &token).await?;
    }
    Ok(Json(NewToken { token }))
}

fn provider(app: &App) -> Result<&Oidc> {
    app.oidc
        .as_ref()
        .ok_or_else(|| refusal!(NOT_FOUND, "this server has no OpenID provider; sign in with a link"))
}
