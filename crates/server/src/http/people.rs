//! The admins' routes for people and their groups.

use askgate_common::names::Name;
use axum::Json;
use axum::extract::{Path, Query, State};
use axum::http::{HeaderMap, Method, StatusCode};
use axum::response::Response;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::caller::Admin;
use super::openapi::Api;
use super::tokens::Link;
use super::watch::{Wait, watch};
use super::{Shared, typed};
use crate::error::{Result, require};
use crate::store::{Caller, Expected, Person, PersonRecord, Role};

const MOST_GROUPS: usize = 100;

pub(super) fn routes(api: &mut Api) {
    api.route(Method::GET, "/people", list, "List people, as an admin").query::<Wait>().gives::<People>();
    api.route(Method::PUT, "/people/{name}", set, "Add a person or set their groups, as an admin")
        .takes::<Groups>();
    api.route(
        Method::DELETE,
        "/people/{name}",
        remove,
        "Remove a person with their sign-ins and tokens, as an admin",
    );
    api.route(Method::POST, "/people/{name}/links", invite, "Make a person's sign-in link, as an admin")
        .gives::<Link>();
}

#[derive(Serialize, JsonSchema)]
struct People {
    people: Vec<PersonRecord>,
}

#[derive(Deserialize, JsonSchema)]
struct Groups {
    groups: Vec<String>,
    /// Refuse the change unless the person is here, and an admin has given them just these groups.
    previous_groups: Option<Vec<Name>>,
    /// Refuse the change if the person is here already.
    #[serde(default)]
    is_new: bool,
}

async fn list(
    State(app): Shared,
    caller: Caller,
    headers: HeaderMap,
    Query(wait): Query<Wait>,
) -> Result<Response> {
    let store = &app.store;
    let load = |role: Role| async move {
        Admin::of(role)?;
        Ok(People { people: store.people().await? })
    };
    watch(&app, caller, (headers, wait), None, load).await
}

async fn set(
    State(app): Shared,
    Admin(admin): Admin,
    Path(name): Path<String>,
    Json(body): Json<Groups>,
) -> Result<StatusCode> {
    let person = Person {
        name: typed(&name)?,
        groups: body.groups.iter().map(|it| typed(it)).collect::<Result<_>>()?,
    };
    require!(person.groups.len() <= MOST_GROUPS, BAD_REQUEST, "a person is in at most {MOST_GROUPS} groups");
    let expected = match body.previous_groups {
        Some(groups) => Expected::Groups(groups),
        None if body.is_new => Expected::Nobody,
        None => Expected::Anything,
    };
    require!(
        person.name != admin.name || person.is_admin() || matches!(expected, Expected::Nobody),
        CONFLICT,
        "keep yourself in the group admin; another admin can take you out"
    );
    app.store.set_person(&person.name, &person.groups, expected).await?;
    let groups = person.groups.iter().map(Name::as_str).collect::<Vec<_>>().join(" ");
    tracing::info!(person = person.name.as_str(), groups, by = admin.name.as_str(), "set groups");
    Ok(StatusCode::NO_CONTENT)
}

async fn remove(State(app): Shared, Admin(admin): Admin, Path(name): Path<Name>) -> Result<StatusCode> {
    require!(name != admin.name, CONFLICT, "you cannot remove yourself; ask another admin");
    app.store.remove_person(&name).await?;
    tracing::info!(person = name.as_str(), by = admin.name.as_str(), "removed");
    Ok(StatusCode::NO_CONTENT)
}

async fn invite(
    State(app): Shared,
    Admin(admin): Admin,
    caller: Caller,
    Path(name): Path<Name>,
) -> Result<Json<Link>> {
    let link = app.store.add_link_by(&caller.token, &name, &app.public_url, None).await?;
    tracing::info!(person = name.as_str(), by = admin.name.as_str(), "invited");
    Link::new(link).map(Json)
}
