//! Calls to an ntfy server: publishing to a topic, and reading one.

use std::fmt;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use askgate_common::text::shortened;
use askgate_gate::Route;
use reqwest::header::RETRY_AFTER;
use reqwest::{Method, RequestBuilder, Response, StatusCode};
use serde::{Deserialize, Serialize};
use tokio::time::timeout;

use crate::relay::http;

/// A server sends a keepalive every 45 seconds, so a stream that is silent for this long has been dropped.
const SILENCE: Duration = Duration::from_secs(100);
const LONGEST_STREAM: Duration = Duration::from_secs(6 * 3600);
/// Several times the largest message that ntfy takes.
const LONGEST_LINE: usize = 64 << 10;

pub(crate) struct Ntfy {
    http: reqwest::Client,
    route: Route,
}

/// A message as it is published, and as it is read back.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Message {
    pub topic: String,
    /// A message replaces the earlier one with the same id on the phone.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub sequence_id: String,
    pub title: String,
    /// Plain text, since Markdown is off unless it is asked for.
    pub message: String,
    /// From 1, which is silent, to 5. With 0 the server chooses.
    pub priority: u8,
    /// At most three.
    pub actions: Vec<Action>,
}

/// A button that posts `body` to `url`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Action {
    pub action: String,
    pub label: String,
    pub url: String,
    pub body: String,
    #[serde(skip_serializing_if = "serde_json::Map::is_empty")]
    pub headers: serde_json::Map<String, serde_json::Value>,
    /// The phone dismisses the notification once the post has worked.
    pub clear: bool,
}

/// The server has answered, and not with success.
#[derive(Debug)]
pub(crate) struct Refusal {
    pub status: StatusCode,
    pub retry_after: Option<Duration>,
    words: String,
}

/// The messages of one topic, as they come.
pub(crate) struct Stream {
    reply: Response,
    unread: Vec<u8>,
}

impl Ntfy {
    pub fn new(route: &Route) -> Result<Self> {
        Ok(Self { http: http::client(route)?, route: route.clone() })
    }

    pub async fn publish(&self, message: &Message) -> Result<()> {
        // Whatever else may listen at this address, it does not echo a message.
        let echo = self.send(self.to(Method::POST, "").json(message)).await?.json::<Message>().await;
        ensure!(echo.is_ok_and(|echo| echo.topic == message.topic), "{} is no ntfy server", self.route.url);
        Ok(())
    }

    /// The messages that the server still has of the topic, oldest first. It keeps them for 12 hours by default.
    pub async fn cached(&self, topic: &str) -> Result<Vec<Message>> {
        let reply = self.send(self.to(Method::GET, &format!("{topic}/json?poll=1&since=all"))).await?;
        let (mut stream, mut all) = (Stream { reply, unread: Vec::new() }, Vec::new());
        while let Some(message) = stream.next().await? {
            all.push(message);
        }
        Ok(all)
    }

    /// The cached messages come first, so none is lost between one stream and the next.
    pub async fn subscribe(&self, topic: &str) -> Result<Stream> {
        let request = self.to(Method::GET, &format!("{topic}/json?since=all")).timeout(LONGEST_STREAM);
        let reply = timeout(SILENCE, self.send(request)).await.context("the server is silent")??;
        Ok(Stream { reply, unread: Vec::new() })
    }

    fn to(&self, method: Method, path: &str) -> RequestBuilder {
        let Route { url, token, .. } = &self.route;
        let request = self.http.request(method, format!("{url}/{path}"));
        if token.is_empty() { request } else { request.bearer_auth(token) }
    }

    async fn send(&self, request: RequestBuilder) -> Result<Response> {
        let url = &self.route.url;
        let reply = http::send(request, url).await?;
        let status = reply.status();
        if status.is_success() {
            return Ok(reply);
        }
        let seconds = reply.headers().get(RETRY_AFTER).and_then(|value| value.to_str().ok()?.parse().ok());
        let body: serde_json::Value = reply.json().await.unwrap_or_default();
        let words = match body["error"].as_str() {
            Some(error) => format!("{url} refuses: {}", shortened(error, 300)),
            None => format!("{url} answers {status}, and not as ntfy would"),
        };
        bail!(Refusal { status, retry_after: seconds.map(Duration::from_secs), words })
    }
}

impl Stream {
    /// `None` once the server has ended the stream.
    pub async fn next(&mut self) -> Result<Option<Message>> {
        loop {
            while let Some(end) = self.unread.iter().position(|byte| *byte == b'\n') {
                let line: Vec<u8> = self.unread.drain(..=end).collect();
                // The other events, such as keepalives, have no text.
                if let Some(message) =
                    serde_json::from_slice(&line).ok().filter(|one: &Message| !one.message.is_empty())
                {
                    return Ok(Some(message));
                }
            }
            ensure!(self.unread.len() <= LONGEST_LINE, "the server sends a line with no end");
            // reqwest's own words would quote the address, and with it the topic.
            match timeout(SILENCE, self.reply.chunk()).await?.map_err(reqwest::Error::without_url)? {
                Some(chunk) => self.unread.extend_from_slice(&chunk),
                None => return Ok(None),
            }
        }
    }
}

impl Refusal {
    /// Whether `error` is a refusal with one of these statuses.
    pub fn is_among(error: &anyhow::Error, statuses: [StatusCode; 2]) -> bool {
        error.downcast_ref::<Self>().is_some_and(|refusal| statuses.contains(&refusal.status))
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.words)
    }
}
