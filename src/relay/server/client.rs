//! A machine's calls to the server's API.

use std::fmt;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use askgate_common::text::shortened;
use askgate_gate::Route;
use askgate_server::protocol::{LONGEST_WAIT, Me, Outcome, Refusal, Request, Requests, Signed, Submission};
use reqwest::header::{ETAG, IF_NONE_MATCH};
use reqwest::{Method, RequestBuilder, Response, StatusCode};

use crate::relay::http::{self, TIMEOUT};

/// Between two long polls that brought nothing, in case the server does not wait.
const PAUSE: Duration = Duration::from_millis(100);

pub(crate) struct Client {
    http: reqwest::Client,
    route: Route,
}

/// The server does not know this machine's token, so trying again will not help.
#[derive(Debug)]
pub(super) struct Revoked(String);

impl fmt::Display for Revoked {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl Client {
    pub fn new(route: &Route) -> Result<Self> {
        Ok(Self { http: http::client(route)?, route: route.clone() })
    }

    pub async fn me(&self) -> Result<Me> {
        let reply = self.send(self.to(Method::GET, "me")).await?;
        reply.json().await.ok().with_context(|| format!("{} is no askgate server", self.route.url))
    }

    /// This machine's latest requests.
    pub async fn requests(&self) -> Result<Vec<Request>> {
        Ok(self.send(self.to(Method::GET, "requests?limit=100")).await?.json::<Requests>().await?.requests)
    }

    /// Gives the digest of what was sent.
    pub async fn submit(&self, id: &str, copy: &Submission) -> Result<String> {
        // It may be large, and the line slow.
        self.send(self.to(Method::PUT, &format!("requests/{id}")).json(copy).timeout(6 * TIMEOUT)).await?;
        copy.call.digest(id)
    }

    pub async fn report(&self, id: &str, outcome: &Outcome) -> Result<()> {
        self.send(self.to(Method::PUT, &format!("requests/{id}/outcome")).json(outcome)).await.map(drop)
    }

    /// Waits until a person has decided.
    pub async fn decision(&self, id: &str) -> Result<Signed> {
        let (path, mut seen) = (format!("requests/{id}?wait={}", LONGEST_WAIT.as_secs()), None);
        loop {
            let poll = self.to(Method::GET, &path).timeout(LONGEST_WAIT + TIMEOUT);
            let reply =
                self.send(seen.iter().fold(poll, |poll, tag| poll.header(IF_NONE_MATCH, tag))).await?;
            if reply.status() == StatusCode::NOT_MODIFIED {
                tokio::time::sleep(PAUSE).await;
                continue;
            }
            let tag = reply.headers().get(ETAG).cloned();
            if let Some(signed) = reply.json::<Request>().await?.signed {
                return Ok(signed);
            }
            seen =
                Some(tag.filter(|tag| seen.as_ref() != Some(tag)).context("a proxy has dropped the ETag")?);
        }
    }

    fn to(&self, method: Method, path: &str) -> RequestBuilder {
        self.http.request(method, format!("{}/api/v1/{path}", self.route.url)).bearer_auth(&self.route.token)
    }

    async fn send(&self, request: RequestBuilder) -> Result<Response> {
        let url = &self.route.url;
        let reply = http::send(request, url).await?;
        let status = reply.status();
        if status.is_success() || status == StatusCode::NOT_MODIFIED {
            return Ok(reply);
        }
        let Ok(Refusal { error }) = reply.json().await else {
            bail!("{url} answers {status}, and not as askgate would")
        };
        let words = format!("{url} refuses: {}", shortened(&error, 300));
        Err(if status == StatusCode::UNAUTHORIZED { anyhow!(Revoked(words)) } else { anyhow!(words) })
    }
}
