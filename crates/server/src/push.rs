//! Web Push (RFC 8030). A message is encrypted for its device, so the push service cannot read it.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use anyhow::Context;
use askgate_common::address::Address;
use askgate_common::text::{is_among, shortened};
use jiff::{SignedDuration, Timestamp};
use reqwest::header::{AUTHORIZATION, CONTENT_ENCODING};
use reqwest::{StatusCode, redirect};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;
use url::Url;
use web_push_native::{Auth, p256};

use crate::error::{Result, refusal, require};
use crate::keys::{PublicKey, SigningKey, decode, encode};
use crate::protocol::Request;
use crate::store::{Store, Subscriber};

/// The domains of Chrome's, Firefox's, Safari's and Edge's. A device must not aim the server at any other host.
const SERVICES: [&str; 4] =
    ["fcm.googleapis.com", "push.services.mozilla.com", "push.apple.com", "notify.windows.com"];
const TIMEOUT: Duration = Duration::from_secs(10);
/// Before each attempt to send a message.
const PAUSES: [Duration; 3] = [Duration::ZERO, Duration::from_secs(2), Duration::from_secs(15)];
/// How long a push service keeps the notification of a parked request for a device that is off.
const PARKED_TTL: Duration = Duration::from_secs(12 * 3600);
const VAPID_LIFETIME: SignedDuration = SignedDuration::from_hours(12);
/// Apple asks that a token be renewed at most once an hour.
const VAPID_REUSE: SignedDuration = SignedDuration::from_hours(6);
/// The contact of a server without a public name. Apple refuses one that names a local host.
const NO_CONTACT: &str = "mailto:askgate@example.com";

/// What a browser's `PushSubscription.toJSON()` gives.
#[derive(Serialize, Deserialize, JsonSchema)]
pub(crate) struct Subscription {
    #[schemars(with = "String")]
    endpoint: Url,
    keys: SubscriptionKeys,
}

#[derive(Serialize, Deserialize, JsonSchema)]
struct SubscriptionKeys {
    p256dh: String,
    auth: String,
}

impl SubscriptionKeys {
    fn encrypt(&self, message: &str) -> Option<Vec<u8>> {
        let key = p256::PublicKey::from_sec1_bytes(&decode(&self.p256dh).ok()?).ok()?;
        let auth = Auth::from_exact_iter(decode(&self.auth).ok()?)?;
        web_push_native::encrypt(message.into(), &key, &auth).ok()
    }
}

pub(crate) struct Pusher {
    key: SigningKey,
    contact: String,
    /// For each push service's origin: when its `Authorization` header was made, and the header.
    authorizations: Mutex<HashMap<String, (Timestamp, String)>>,
    other_services: Vec<Address>,
    store: Store,
}

impl Pusher {
    pub async fn new(store: &Store, sender: &Address, other_services: Vec<Address>) -> Result<Self> {
        Ok(Self {
            key: store.key("push").await?,
            contact: contact(sender),
            authorizations: Mutex::default(),
            other_services,
            store: store.clone(),
        })
    }

    pub fn key(&self) -> PublicKey {
        self.key.public()
    }

    pub fn check(&self, Subscription { endpoint, keys }: &Subscription) -> Result<()> {
        let service = Address::of(endpoint).map_err(|why| refusal!(BAD_REQUEST, "{why}"))?;
        require!(
            is_browsers_service(endpoint) || self.other_services.contains(&service),
            BAD_REQUEST,
            "{service} is no push service that this server knows; its admin can add it with --push-service"
        );
        require!(keys.encrypt("").is_some(), BAD_REQUEST, "the subscription's keys are not valid");
        Ok(())
    }

    /// Tells those who could approve a request of it, and does not wait for that.
    pub async fn announce(self: &Arc<Self>, request: &Request) -> Result<()> {
        let heading = &request.heading;
        let message = json!({
            "id": request.id,
            "title": shortened(&format!("{} on {}", heading.repository, request.machine), 100),
            "body": shortened(&format!("{} {}", heading.tool_name, heading.summary.as_deref().unwrap_or_default()), 200),
        });
        let plea = json!({ "id": request.id, "title": "askgate", "body": "A request is waiting. Sign in to see it." });
        let expires_at = if request.is_parked {
            request.created_at.saturating_add(PARKED_TTL)?
        } else {
            request.expires_at
        };
        for subscriber in self.store.subscribers(request).await? {
            let message = if subscriber.is_signed_in { &message } else { &plea }.to_string();
            let pusher = Arc::clone(self);
            tokio::spawn(async move {
                if let Err(why) = pusher.deliver(&subscriber, &message, expires_at).await {
                    tracing::warn!(error = %why, "cannot record how a push went");
                }
            });
        }
        Ok(())
    }

    /// Sends a message, again if the service is busy or down, and records how that went.
    async fn deliver(&self, to: &Subscriber, message: &str, until: Timestamp) -> Result<()> {
        let token = to.token_id.as_str();
        for pause in PAUSES {
            tokio::time::sleep(pause).await;
            let (problem, is_final) = match self.send(&to.subscription, message, until).await {
                Ok(status) if status.is_success() => return self.store.set_push_problem(token, None).await,
                Ok(StatusCode::NOT_FOUND | StatusCode::GONE) => {
                    return self.store.set_push(token, None).await;
                }
                Ok(status) => (
                    format!("the push service answered {status}"),
                    status.is_client_error() && status != StatusCode::TOO_MANY_REQUESTS,
                ),
                Err(why) => {
                    (format!("the server cannot reach the push service ({})", why.root_cause()), false)
                }
            };
            tracing::warn!(token, error = problem, "a push failed");
            self.store.set_push_problem(token, Some(problem)).await?;
            if is_final {
                break;
            }
        }
        Ok(())
    }

    async fn send(&self, to: &Subscription, message: &str, until: Timestamp) -> anyhow::Result<StatusCode> {
        self.check(to)?;
        let client =
            reqwest::Client::builder().timeout(TIMEOUT).redirect(redirect::Policy::none()).build()?;
        let post = client
            .post(to.endpoint.clone())
            .header(AUTHORIZATION, self.authorization(&to.endpoint)?)
            .header(CONTENT_ENCODING, "aes128gcm")
            .header("TTL", until.duration_since(Timestamp::now()).as_secs().max(0))
            .header("Urgency", "high")
            .body(to.keys.encrypt(message).context("cannot encrypt it")?);
        // An endpoint's path is a secret.
        Ok(post.send().await.map_err(reqwest::Error::without_url)?.status())
    }

    /// Shows the service that this is the server for which the device subscribed (RFC 8292).
    fn authorization(&self, endpoint: &Url) -> anyhow::Result<String> {
        let (origin, now) = (endpoint.origin().ascii_serialization(), Timestamp::now());
        let mut authorizations = self.authorizations.lock().unwrap_or_else(PoisonError::into_inner);
        authorizations.retain(|_, (made, _)| now.duration_since(*made) < VAPID_REUSE);
        if let Some((_, header)) = authorizations.get(&origin) {
            return Ok(header.clone());
        }
        let claims = json!({ "aud": origin, "exp": now.checked_add(VAPID_LIFETIME)?.as_second(), "sub": self.contact });
        let token = format!("{}.{}", encode(r#"{"typ":"JWT","alg":"ES256"}"#), encode(claims.to_string()));
        let header = format!("vapid t={token}.{}, k={}", self.key.sign(token.as_bytes())?, self.key().0);
        authorizations.insert(origin, (now, header.clone()));
        Ok(header)
    }
}

fn is_browsers_service(endpoint: &Url) -> bool {
    let host = endpoint.domain().unwrap_or_default();
    let is_under =
        |known: &&str| host.strip_suffix(known).is_some_and(|start| start.is_empty() || start.ends_with('.'));
    // Chrome also hands out numbered hosts, such as `jmt17.google.com`.
    let number = host.strip_prefix("jmt").and_then(|rest| rest.strip_suffix(".google.com"));
    endpoint.port().is_none()
        && (SERVICES.iter().any(is_under) || number.is_some_and(|number| number.parse::<u16>().is_ok()))
}

/// Whom a push service can turn to about this server's messages.
fn contact(server: &Address) -> String {
    const LOCAL_ENDINGS: &str =
        "localhost local localdomain internal lan home corp arpa test invalid example";
    let ending = server.url().domain().and_then(|domain| domain.rsplit_once('.'));
    let is_public = ending.is_some_and(|(_, ending)| !is_among(LOCAL_ENDINGS, ending));
    if is_public { server.to_string() } else { NO_CONTACT.into() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_browsers_own_hosts_are_push_services() {
        for (host, expected) in [
            ("jmt17.google.com", true),
            ("fcm.googleapis.com", true),
            ("web.push.apple.com", true),
            ("jmt.google.com", false),
            ("sites.google.com", false),
            ("jmt17.google.com.example", false),
            ("jmt17.google.com:8443", false),
            ("notpush.apple.com", false),
        ] {
            assert_eq!(
                is_browsers_service(&format!("https://{host}/x").parse().unwrap()),
                expected,
                "{host}"
            );
        }
    }

    #[test]
    fn the_contact_never_names_a_local_host() {
        let contact = |server: &str| contact(&server.parse().unwrap());
        assert_eq!(contact("https://askgate.example.com"), "https://askgate.example.com");
        for local in ["http://127.0.0.1:7465", "http://localhost", "https://10.0.0.1", "https://mac.local"] {
            assert_eq!(contact(local), NO_CONTACT);
        }
    }
}
