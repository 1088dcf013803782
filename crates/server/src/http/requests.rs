//! The routes for requests.

use askgate_common::text::visible;
use axum::Json;
use axum::extract::{Query, State};
use axum::http::{HeaderMap, Method};
use axum::response::Response;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::Shared;
use super::caller::Id;
use super::openapi::Api;
use super::watch::{Wait, watch};
use crate::error::{Result, require};
use crate::protocol::{Outcome, Request, Requests, Signed, Submission};
use crate::store::{Answer, Caller, Filter, Machine, Person, Role};

const LONGEST_LIFE: u32 = 24 * 60 * 60;
/// In bytes of JSON. Lists hold many headings.
const LARGEST_HEADING: usize = 16 << 10;

pub(super) fn routes(api: &mut Api) {
    api.route(Method::GET, "/requests", list, "List the requests that the caller sees")
        .query::<Filter>()
        .query::<Wait>()
        .gives::<Requests>();
    api.route(Method::GET, "/requests/{id}", show, "Read a request, or wait for it to change")
        .query::<Wait>()
        .gives::<Request>();
    api.route(
        Method::PUT,
        "/requests/{id}",
        submit,
        "Submit a request, as a machine; a repeat can only say that its agent has gone",
    )
    .takes::<Submission>()
    .gives::<Request>();
    api.route(
        Method::PUT,
        "/requests/{id}/outcome",
        report,
        "Withdraw a request or say what became of it, as its machine",
    )
    .takes::<Outcome>()
    .gives::<Request>();
    api.route(Method::POST, "/requests/{id}/decision", decide, "Approve or deny a request, as a person")
        .takes::<Answer>()
        .gives::<Request>();
}

async fn list(
    State(app): Shared,
    caller: Caller,
    headers: HeaderMap,
    Query(wait): Query<Wait>,
    Query(filter): Query<Filter>,
) -> Result<Response> {
    let (store, filter) = (&app.store, &filter);
    watch(&app, caller, (headers, wait), None, |role| async move { store.requests(&role, filter).await })
        .await
}

async fn show(
    State(app): Shared,
    caller: Caller,
    Id(id): Id,
    headers: HeaderMap,
    Query(wait): Query<Wait>,
) -> Result<Response> {
    let (app, id) = (&app, id.as_str());
    let load = |role| async move {
        let mut request = app.store.request(&role, id).await?;
        let is_awaited = request.outcome.as_ref().is_none_or(|outcome| outcome.is_parked);
        if let (Role::Machine(_), Some(decision), true) = (role, &request.decision, is_awaited) {
            request.signed = Some(Signed::new(decision, &app.key)?);
        }
        Ok(request)
    };
    watch(app, caller, (headers, wait), Some(id), load).await
}

async fn submit(
    State(app): Shared,
    machine: Machine,
    Id(id): Id,
    Json(copy): Json<Submission>,
) -> Result<Json<Request>> {
    require!(
        copy.seconds_left <= LONGEST_LIFE,
        BAD_REQUEST,
        "a request lives at most a day; lower seconds_left"
    );
    require!(
        is_small(&(&copy.call.heading, &copy.call.approvers, &copy.offer))?,
        BAD_REQUEST,
        "the heading, approvers and offer are over the limit of 16 KiB"
    );
    let (digest, is_open) = (copy.call.digest(&id)?, copy.seconds_left > 0);
    let is_new = app.store.submit(&machine, &id, &digest, spelled_out(&copy)?).await?;
    let request = app.store.request(&Role::Machine(machine), &id).await?;
    if is_new && is_open {
        app.pusher.announce(&request).await?;
    }
    Ok(Json(request))
}

async fn report(
    State(app): Shared,
    machine: Machine,
    Id(id): Id,
    Json(outcome): Json<Outcome>,
) -> Result<Json<Request>> {
    require!(is_small(&outcome)?, BAD_REQUEST, "the outcome is over the limit of 16 KiB");
    let role = Role::Machine(machine.clone());
    let before = app.store.request(&role, &id).await?;
    app.store.report(&machine, &id, &spelled_out(&outcome)?).await?;
    let request = app.store.request(&role, &id).await?;
    // Nobody has been told of a request that was parked as it was made.
    if request.is_parked && before.outcome.is_none() && request.expires_at <= request.created_at {
        app.pusher.announce(&request).await?;
    }
    Ok(Json(request))
}

async fn decide(
    State(app): Shared,
    person: Person,
    Id(id): Id,
    Json(answer): Json<Answer>,
) -> Result<Json<Request>> {
    if let Some(choice) = app.store.decide(&person, &id, &answer).await? {
        app.metrics.decisions.get_or_create(&[("decision", choice.as_str())]).inc();
    }
    app.store.request(&Role::Person(person), &id).await.map(Json)
}

fn is_small(part: &impl Serialize) -> Result<bool> {
    Ok(serde_json::to_vec(part)?.len() <= LARGEST_HEADING)
}

/// What a machine sent, with the hidden characters of every text in it written as escapes.
fn spelled_out<T: Serialize + DeserializeOwned>(sent: &T) -> Result<T> {
    fn spell(value: &mut Value) {
        match value {
            // A page shows a tab as the space that it is.
            Value::String(text) => *text = text.split('\t').map(visible).collect::<Vec<_>>().join("\t"),
            Value::Array(items) => items.iter_mut().for_each(spell),
            Value::Object(fields) => fields.values_mut().for_each(spell),
            Value::Null | Value::Bool(_) | Value::Number(_) => {}
        }
    }
    let mut value = serde_json::to_value(sent)?;
    spell(&mut value);
    Ok(serde_json::from_value(value)?)
}
