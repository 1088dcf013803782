//! The routes for devices and machines.

use askgate_common::names::Principal;
use axum::Json;
use axum::extract::{Query, State};
use axum::http::{HeaderMap, Method, StatusCode};
use axum::response::Response;
use qrcode::QrCode;
use qrcode::render::svg;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::caller::Id;
use super::openapi::Api;
use super::watch::{Wait, watch};
use super::{Shared, typed};
use crate::error::{Result, require};
use crate::keys::Secret;
use crate::protocol::Me;
use crate::push::Subscription;
use crate::store::{Caller, Person, Role, TokenRecord};

pub(super) fn routes(api: &mut Api) {
    api.route(Method::GET, "/me", me, "Say whom the token stands for").gives::<Me>();
    api.route(Method::PUT, "/me/push", subscribe, "Send this device notifications").takes::<Subscription>();
    api.route(Method::DELETE, "/me/push", unsubscribe, "Stop this device's notifications");
    api.route(Method::POST, "/links", add_link, "Make a link that signs the caller in on another device")
        .gives::<Link>();
    api.route(Method::GET, "/tokens", list, "List the caller's devices and machines; for an admin, all")
        .query::<Wait>()
        .gives::<Tokens>();
    api.route(Method::POST, "/tokens", add_machine, "Make a machine's token")
        .takes::<NewMachine>()
        .gives::<NewToken>();
    api.route(Method::DELETE, "/tokens/{id}", revoke, "Revoke a token");
}

#[derive(Deserialize, JsonSchema)]
struct NewMachine {
    name: String,
    /// The person or the `group:NAME` that gets its requests; by default, `person`. Only an admin may name another
    /// person, or a group that they are not in.
    owner: Option<String>,
    /// Whose agents run on it; by default `owner`, or the caller if that is a group. Only an admin may name another.
    person: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct NewToken {
    /// It is not shown again.
    pub token: Secret,
}

#[derive(Serialize, JsonSchema)]
struct Tokens {
    tokens: Vec<TokenRecord>,
}

/// Good once, for a day.
#[derive(Serialize, JsonSchema)]
pub(super) struct Link {
    url: String,
    /// The same as a QR code, in SVG.
    qr: String,
}

impl Link {
    pub fn new(url: String) -> Result<Self> {
        Ok(Self { qr: QrCode::new(&url).map_err(anyhow::Error::msg)?.render::<svg::Color>().build(), url })
    }
}

async fn me(State(app): Shared, Caller { token, role, .. }: Caller) -> Json<Me> {
    let (is_admin, groups) = match role {
        Role::Person(person) => (person.is_admin(), person.groups),
        Role::Machine(_) => (false, Vec::new()),
    };
    Json(Me {
        token_id: token.id,
        kind: token.kind,
        name: token.name,
        owner: token.owner,
        groups,
        is_admin,
        public_url: app.public_url.clone(),
        key: app.key.public(),
        push_key: app.pusher.key(),
    })
}

async fn subscribe(
    State(app): Shared,
    _: Person,
    caller: Caller,
    Json(to): Json<Subscription>,
) -> Result<StatusCode> {
    app.pusher.check(&to)?;
    app.store.set_push(&caller.token.id, Some(&to)).await.map(|()| StatusCode::NO_CONTENT)
}

async fn unsubscribe(State(app): Shared, _: Person, caller: Caller) -> Result<StatusCode> {
    app.store.set_push(&caller.token.id, None).await.map(|()| StatusCode::NO_CONTENT)
}

/// The new sign-in ends with the one that asks for it, or it would be a way to stay past the provider's say.
async fn add_link(State(app): Shared, person: Person, caller: Caller) -> Result<Json<Link>> {
    Link::new(
        app.store.add_link_by(&caller.token, &person.name, &app.public_url, caller.token.ends_at).await?,
    )
    .map(Json)
}

async fn list(
    State(app): Shared,
    caller: Caller,
    headers: HeaderMap,
    Query(wait): Query<Wait>,
) -> Result<Response> {
    let store = &app.store;
    let load = |role| async move { Ok(Tokens { tokens: store.tokens(&Person::of(role)?).await? }) };
    watch(&app, caller, (headers, wait), None, load).await
}

async fn add_machine(
    State(app): Shared,
    caller: Person,
    Json(machine): Json<NewMachine>,
) -> Result<Json<NewToken>> {
    let owner: Option<Principal> = machine.owner.as_deref().map(typed).transpose()?;
    let person = match (&machine.person, &owner) {
        (Some(person), _) => typed(person)?,
        (None, Some(Principal::Person(owner))) => owner.clone(),
        (None, Some(Principal::Group(_)) | None) => caller.name.clone(),
    };
    let owner = owner.unwrap_or_else(|| Principal::Person(person.clone()));
    for whose in [&owner, &Principal::Person(person.clone())] {
        require!(
            caller.is(whose) || caller.is_admin(),
            FORBIDDEN,
            "only an admin may add a machine for {whose}"
        );
    }
    let token = app.store.add_machine(&machine.name, &owner, &person).await?;
    tracing::info!(%owner, %person, by = caller.name.as_str(), "added a machine");
    Ok(Json(NewToken { token }))
}

async fn revoke(State(app): Shared, person: Person, Id(id): Id) -> Result<StatusCode> {
    let is_theirs = app.store.tokens(&person).await?.iter().any(|token| token.id == id);
    require!(
        is_theirs,
        NOT_FOUND,
        "you have no token with the id {id}; it may just have been used or revoked"
    );
    app.store.revoke(&id).await?;
    tracing::info!(token = id, by = person.name.as_str(), "revoked");
    Ok(StatusCode::NO_CONTENT)
}
