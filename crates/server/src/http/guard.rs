//! What every HTTP request passes: checks of where it comes from, limits, and the headers of its reply.

use std::hash::Hash;
use std::net::IpAddr;
use std::num::NonZeroU32;
use std::time::Duration;

use askgate_common::address::Address;
use axum::body::to_bytes;
use axum::extract::{Request, State};
use axum::http::header::{self, HeaderName, HeaderValue};
use axum::http::{Method, StatusCode};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use governor::{DefaultKeyedRateLimiter, Quota, RateLimiter};

use super::Shared;
use crate::error::{Error, Result, refusal, require};
use crate::protocol::{LARGEST_BODY, LONGEST_WAIT};

const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; connect-src 'self'; \
    manifest-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'";
const HEADERS: [(&str, &str); 7] = [
    ("cache-control", "no-store"),
    ("content-security-policy", POLICY),
    ("cross-origin-opener-policy", "same-origin"),
    ("cross-origin-resource-policy", "same-origin"),
    ("referrer-policy", "same-origin"),
    ("x-content-type-options", "nosniff"),
    ("x-frame-options", "DENY"),
];
/// Ends a body that trickles in.
const TIMEOUT: Duration = LONGEST_WAIT.saturating_mul(2);
/// Past this many callers, a limiter forgets those that it has not seen of late.
const MOST_REMEMBERED: usize = 10_000;

pub(super) struct Limits {
    tokens: DefaultKeyedRateLimiter<String>,
    strangers: DefaultKeyedRateLimiter<IpAddr>,
}

impl Limits {
    pub fn new() -> Self {
        let quota = |per_second, burst| {
            let whole = |number| NonZeroU32::new(number).unwrap_or(NonZeroU32::MIN);
            Quota::per_second(whole(per_second)).allow_burst(whole(burst))
        };
        // A machine that comes back online sends all of its requests at once.
        Self { tokens: RateLimiter::keyed(quota(100, 3000)), strangers: RateLimiter::keyed(quota(2, 120)) }
    }

    pub fn admit_token(&self, id: &String) -> Result<()> {
        admit(&self.tokens, id)
    }

    /// For sign-ins and bad tokens. A good token from the same address is not held up by them.
    pub fn admit_stranger(&self, address: IpAddr) -> Result<()> {
        admit(&self.strangers, &address)
    }
}

fn admit<K: Clone + Eq + Hash>(limiter: &DefaultKeyedRateLimiter<K>, key: &K) -> Result<()> {
    if limiter.len() > MOST_REMEMBERED {
        limiter.retain_recent();
    }
    limiter
        .check_key(key)
        .map_err(|_| refusal!(TOO_MANY_REQUESTS, "too many requests; wait a second, and try again"))
}

pub(super) async fn guard(State(app): Shared, request: Request, next: Next) -> Response {
    let served = async {
        check_source(&request, &app.public_url)?;
        let only_reads = request.method() == Method::GET;
        let work = tokio::time::timeout(TIMEOUT, next.run(request));
        // A change is finished and announced even if its caller hangs up.
        let reply = if only_reads { work.await } else { tokio::spawn(work).await? };
        in_json(reply.map_err(|_| refusal!(REQUEST_TIMEOUT, "the request took too long; try again"))?).await
    };
    let mut reply = served.await.into_response();
    let extra = match reply.status() {
        StatusCode::UNAUTHORIZED => Some(("www-authenticate", "Bearer")),
        StatusCode::TOO_MANY_REQUESTS => Some(("retry-after", "1")),
        _ => None,
    };
    for (name, value) in HEADERS.into_iter().chain(extra) {
        reply.headers_mut().insert(HeaderName::from_static(name), HeaderValue::from_static(value));
    }
    reply
}

/// Turns away a page of another site, also one that has pointed its own name at this address.
fn check_source(request: &Request, public_url: &Address) -> Result<()> {
    let header = |name| request.headers().get(name).map(|value| value.to_str().unwrap_or_default());
    // HTTP/2 has the host in the URI.
    let host =
        header(header::HOST).or(request.uri().authority().map(|host| host.as_str())).unwrap_or_default();
    let reached_as = |scheme: &str| format!("{scheme}://{host}").parse::<Address>().ok();
    let own = reached_as(public_url.url().scheme()).filter(|own| own == public_url || own.is_loopback());
    require!(
        own.is_some(),
        MISDIRECTED_REQUEST,
        "this server does not answer to that name; use or change its --public-url"
    );
    let is_own = |origin: Address| origin == *public_url || Some(origin) == reached_as("http");
    require!(
        header(header::ORIGIN).is_none_or(|origin| origin.parse().is_ok_and(is_own)),
        FORBIDDEN,
        "pages of other sites may not call this server"
    );
    Ok(())
}

/// axum words its own refusals as plain text.
async fn in_json(reply: Response) -> Result<Response> {
    let status = reply.status();
    let is_json = reply.headers().get(header::CONTENT_TYPE).is_some_and(|kind| kind == "application/json");
    if !status.is_client_error() || is_json {
        return Ok(reply);
    }
    let words = match to_bytes(reply.into_body(), LARGEST_BODY).await {
        _ if status == StatusCode::PAYLOAD_TOO_LARGE => {
            "the body is over the limit of 1 MiB; make it smaller".into()
        }
        Ok(words) if !words.is_empty() => String::from_utf8_lossy(&words).into_owned(),
        _ => status.to_string(),
    };
    Err(Error::Refused(status, words))
}
