//! Web Push (RFC 8030). A message is encrypted for its device, so the push service cannot read it.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, anyhow};
use askgate_common::address::Address;
use askgate_common::text::shortened;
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
use crate::store::Store;

/// The domains of Chrome's, Firefox's, Safari's and Edge's. A device must not aim the server at any other host.
const SERVICES: [&str; 4] =
    ["fcm.googleapis.com", "push.services.mozilla.com", "push.apple.com", "notify.windows.com"];
const TIMEOUT: Duration = Duration::from_secs(10);
/// Before each attempt to send a message.
const PAUSES: [Duration; 3] = [Duration::ZERO, Duration::from_secs(2), Duration::from_secs(15)];
const VAPID_LIFETIME: SignedDuration = SignedDuration::from_hours(12);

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
    sender: Address,
    other_services: Vec<Address>,
    store: Store,
}

impl Pusher {
    pub async fn new(store: &Store, sender: &Address, other_services: Vec<Address>) -> Result<Self> {
        Ok(Self {
            key: store.key("push").await?,
            sender: sender.clone(),
            other_services,
            store: store.clone(),
        })
    }

    pub fn key(&self) -> PublicKey {
        self.key.public()
    }

    pub fn check(&self, Subscription { endpoint, keys }: &Subscription) -> Result<()> {
        let service = Address::of(endpoint).map_err(|why| refusal!(BAD_REQUEST, "{why}"))?;
        let host = format!(".{}", endpoint.domain().unwrap_or_default());
        let is_usual =
            endpoint.port().is_none() && SERVICES.iter().any(|known| host.ends_with(&format!(".{known}")));
        require!(
            is_usual || self.other_services.contains(&service),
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
        for (token, subscription) in self.store.subscribers(request).await? {
            let (pusher, message, expires_at) = (Arc::clone(self), message.to_string(), request.expires_at);
            tokio::spawn(async move {
                for pause in PAUSES {
                    tokio::time::sleep(pause).await;
                    match pusher.send(&token, &subscription, &message, expires_at).await {
                        Ok(()) => break,
                        Err(why) => tracing::warn!(token, error = format!("{why:#}"), "a push failed"),
                    }
                }
            });
        }
        Ok(())
    }

    async fn send(
        &self,
        token: &str,
        to: &Subscription,
        message: &str,
        until: Timestamp,
    ) -> anyhow::Result<()> {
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
        match post.send().await.map_err(reqwest::Error::without_url)?.status() {
            StatusCode::NOT_FOUND | StatusCode::GONE => Ok(self.store.set_push(token, None).await?),
            status if status.is_success() => Ok(()),
            status => Err(anyhow!("the service answered {status}")),
        }
    }

    /// Shows the service that this is the server for which the device subscribed (RFC 8292).
    fn authorization(&self, endpoint: &Url) -> anyhow::Result<String> {
        let claims = json!({
            "aud": endpoint.origin().ascii_serialization(),
            "exp": Timestamp::now().checked_add(VAPID_LIFETIME)?.as_second(),
            "sub": self.sender,
        });
        let token = format!("{}.{}", encode(r#"{"typ":"JWT","alg":"ES256"}"#), encode(claims.to_string()));
        Ok(format!("vapid t={token}.{}, k={}", self.key.sign(token.as_bytes())?, self.key().0))
    }
}
