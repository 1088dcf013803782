//! Who calls. A handler names the role that it serves as an argument, and no other gets in.
//!
//! Only a bearer token counts. Cookies ignore ports, so any other server on the same host would be sent one.

use std::net::SocketAddr;
use std::sync::Arc;

use axum::extract::{ConnectInfo, FromRequestParts, Path};
use axum::http::header::AUTHORIZATION;
use axum::http::request::Parts;

use super::App;
use crate::error::{Error, Result, refusal, require};
use crate::store::{Caller, Machine, Person, Role};

/// Somebody who has no token yet.
pub(super) struct Stranger;

pub(super) struct Admin(pub Person);

/// The `{id}` in a route.
pub(super) struct Id(pub String);

impl Person {
    pub(super) fn of(role: Role) -> Result<Self> {
        match role {
            Role::Person(person) => Ok(person),
            Role::Machine(_) => {
                Err(refusal!(FORBIDDEN, "this takes a person's sign-in, and not a machine's token"))
            }
        }
    }
}

impl Admin {
    pub fn of(role: Role) -> Result<Self> {
        let person = Person::of(role)?;
        require!(person.is_admin(), FORBIDDEN, "only an admin may do this");
        Ok(Self(person))
    }
}

impl FromRequestParts<Arc<App>> for Caller {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, app: &Arc<App>) -> Result<Self> {
        if let Some(known) = parts.extensions.get::<Self>() {
            return Ok(known.clone());
        }
        let header = parts.headers.get(AUTHORIZATION).and_then(|value| value.to_str().ok()?.split_once(' '));
        let found = match header {
            Some((scheme, token)) if scheme.eq_ignore_ascii_case("bearer") => {
                app.store.caller(token.trim().into()).await
            }
            _ => Err(refusal!(UNAUTHORIZED, "send a token, as `Authorization: Bearer TOKEN`")),
        };
        match &found {
            Ok(caller) => {
                app.limits.admit_token(&caller.token.id)?;
                parts.extensions.insert(caller.clone());
            }
            Err(Error::Refused(..)) => _ = Stranger::from_request_parts(parts, app).await?,
            Err(Error::Failed(_)) => {}
        }
        found
    }
}

impl FromRequestParts<Arc<App>> for Person {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, app: &Arc<App>) -> Result<Self> {
        Self::of(Caller::from_request_parts(parts, app).await?.role)
    }
}

impl FromRequestParts<Arc<App>> for Admin {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, app: &Arc<App>) -> Result<Self> {
        Self::of(Caller::from_request_parts(parts, app).await?.role)
    }
}

impl FromRequestParts<Arc<App>> for Machine {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, app: &Arc<App>) -> Result<Self> {
        match Caller::from_request_parts(parts, app).await?.role {
            Role::Machine(machine) => Ok(machine),
            Role::Person(_) => Err(refusal!(FORBIDDEN, "this takes a machine's token, and not a person's")),
        }
    }
}

impl FromRequestParts<Arc<App>> for Stranger {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, app: &Arc<App>) -> Result<Self> {
        let peer =
            ConnectInfo::<SocketAddr>::from_request_parts(parts, app).await.map_err(anyhow::Error::new)?;
        app.limits.admit_stranger(peer.ip()).map(|()| Self)
    }
}

impl FromRequestParts<Arc<App>> for Id {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, app: &Arc<App>) -> Result<Self> {
        let id = Path::<String>::from_request_parts(parts, app).await.map(|Path(id)| id).unwrap_or_default();
        let is_plain = id.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
        require!(
            is_plain && (1..=64).contains(&id.len()),
            BAD_REQUEST,
            "an id has 1 to 64 letters, digits and _"
        );
        Ok(Self(id))
    }
}
