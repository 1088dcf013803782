//! The HTTP calls to an OpenID provider.

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use askgate_common::text::shortened;
use jsonwebtoken::jwk::Jwk;
use reqwest::header::{ACCEPT, CONTENT_TYPE};
use reqwest::{Client, RequestBuilder, Response, StatusCode, redirect};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use url::{Url, form_urlencoded};

use super::token::Verifier;
use super::{Claims, Oidc};

const TIMEOUT: Duration = Duration::from_secs(10);

pub(super) struct Provider<'a> {
    settings: &'a Oidc,
    http: Client,
    metadata: Metadata,
    keys: Vec<Jwk>,
}

#[derive(Deserialize)]
struct Metadata {
    issuer: String,
    authorization_endpoint: Url,
    token_endpoint: Url,
    userinfo_endpoint: Option<Url>,
    jwks_uri: Url,
    scopes_supported: Option<Vec<String>>,
    id_token_signing_alg_values_supported: Vec<String>,
}

#[derive(Deserialize)]
struct KeySet {
    keys: Vec<Value>,
}

#[derive(Deserialize)]
pub(super) struct Tokens {
    pub id_token: String,
    pub access_token: String,
}

impl<'a> Provider<'a> {
    /// Runs for each sign-in, so the server starts without its provider and never has stale keys.
    pub async fn discover(settings: &'a Oidc) -> Result<Self> {
        let http = Client::builder().timeout(TIMEOUT).redirect(redirect::Policy::none()).build()?;
        let issuer = &settings.issuer;
        let address = format!("{}/.well-known/openid-configuration", issuer.trim_end_matches('/'));
        let metadata: Metadata = fetch_json(http.get(address)).await?;
        // Auth0's ends in a slash, which is easily left out.
        ensure!(
            metadata.issuer.trim_end_matches('/') == issuer.trim_end_matches('/'),
            "the provider calls itself {:?}, but --oidc-issuer is {issuer:?}",
            metadata.issuer
        );
        let KeySet { keys } = fetch_json(http.get(metadata.jwks_uri.clone())).await?;
        // A key of an unknown kind must not make the others unusable.
        let keys = keys.into_iter().filter_map(|key| serde_json::from_value(key).ok()).collect();
        Ok(Self { settings, http, metadata, keys })
    }

    pub fn authorization_endpoint(&self) -> Url {
        self.metadata.authorization_endpoint.clone()
    }

    pub fn is_google(&self) -> bool {
        self.metadata.authorization_endpoint.domain() == Some("accounts.google.com")
    }

    pub fn has_scope(&self, scope: &str) -> bool {
        self.metadata.scopes_supported.iter().flatten().any(|supported| supported == scope)
    }

    pub fn verifier(&self) -> Verifier<'_> {
        let algorithms = &self.metadata.id_token_signing_alg_values_supported;
        Verifier { settings: self.settings, issuer: &self.metadata.issuer, keys: &self.keys, algorithms }
    }

    pub async fn exchange(&self, redirect_uri: &Url, code: &str, verifier: &str) -> Result<Tokens> {
        let Oidc { client_id, client_secret, .. } = self.settings;
        let mut request = self.http.post(self.metadata.token_endpoint.clone());
        let mut form = vec![
            ("grant_type", "authorization_code"),
            ("code", code),
            ("code_verifier", verifier),
            ("redirect_uri", redirect_uri.as_str()),
        ];
        // Unlike plain Basic authentication, OAuth escapes the name and the password (RFC 6749, 2.3.1).
        let escaped = |text: &str| form_urlencoded::byte_serialize(text.as_bytes()).collect::<String>();
        match client_secret {
            Some(secret) => request = request.basic_auth(escaped(client_id), Some(escaped(secret.expose()))),
            None => form.push(("client_id", client_id)),
        }
        fetch_json(request.form(&form)).await
    }

    /// The claims that the provider keeps out of its ID tokens. There are none if it has no endpoint for them.
    pub async fn user_info(&self, access_token: &str, subject: &str) -> Result<Claims> {
        let Some(endpoint) = self.metadata.userinfo_endpoint.clone() else { return Ok(Claims::new()) };
        let reply = fetch(self.http.get(endpoint).bearer_auth(access_token)).await?;
        let kind = reply.headers().get(CONTENT_TYPE).and_then(|kind| kind.to_str().ok());
        let is_signed = kind.is_some_and(|kind| kind.to_ascii_lowercase().starts_with("application/jwt"));
        let mut claims: Claims = if is_signed {
            self.verifier().user_info(&reply.text().await?)?
        } else {
            reply.json().await.context("cannot read the user info")?
        };
        ensure!(claims.get("sub").is_some_and(|sub| sub == subject), "the user info is about another person");
        claims.retain(|_, value| !value.is_null());
        Ok(claims)
    }
}

async fn fetch(request: RequestBuilder) -> Result<Response> {
    let reply = request.header(ACCEPT, "application/json").send().await?;
    if reply.status() != StatusCode::OK {
        let (url, status) = (reply.url().clone(), reply.status());
        bail!("{url} answered {status}: {:?}", shortened(&reply.text().await?, 300));
    }
    Ok(reply)
}

async fn fetch_json<T: DeserializeOwned>(request: RequestBuilder) -> Result<T> {
    let reply = fetch(request).await?;
    let url = reply.url().clone();
    reply.json().await.with_context(|| format!("cannot read the answer of {url}"))
}
