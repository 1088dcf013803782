//! Sign-in by OpenID Connect: the code flow with PKCE.
//!
//! The page keeps the verifier while the person is at the provider, so any process can finish what another began.

mod provider;
mod signatures;
mod token;

use std::str::FromStr;

use askgate_common::address::Address;
use askgate_common::names::{Name, Principal};
use jiff::SignedDuration;
use ring::digest::{SHA256, digest};
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::{Map, Value};

use self::provider::Provider;
use crate::error::{Error, Result, refusal, require};
use crate::keys::{Secret, encode, random, sha256};
use crate::store::{ADMINS, Identity, Person};

/// What the provider says about a person.
type Claims = Map<String, Value>;

#[derive(Clone)]
pub struct Oidc {
    pub issuer: String,
    pub client_id: String,
    pub client_secret: Option<Secret>,
    /// Who may join. Anyone else is turned away, however well the provider knows them.
    pub allow: Vec<Admission>,
    pub name_claim: String,
    pub groups_claim: String,
    /// The provider's group whose members are admins.
    pub admin_group: Option<Name>,
    /// How long a sign-in lasts, and so how stale its groups can be.
    pub lifetime: SignedDuration,
}

/// A person, a `group:NAME` or an `@domain`.
#[derive(Clone, Debug)]
pub struct Admission(Principal);

impl FromStr for Admission {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        text.trim().parse().map(Self)
    }
}

impl Admission {
    fn admits(&self, person: &Person) -> bool {
        match &self.0 {
            Principal::Person(domain) if domain.as_str().starts_with('@') => {
                person.name.as_str().ends_with(domain.as_str())
            }
            principal => person.is(principal),
        }
    }
}

/// A sign-in that has begun.
#[derive(Serialize, JsonSchema)]
pub(crate) struct Attempt {
    /// Where to send the person.
    url: String,
    /// It must come back with the code.
    state: String,
    verifier: String,
}

impl Oidc {
    pub(crate) fn check(&self) -> anyhow::Result<()> {
        let issuer = self.issuer.parse().map_err(|why| format!("it is no URL ({why})"));
        issuer
            .and_then(|url| Address::of(&url))
            .map(drop)
            .map_err(|why| anyhow::anyhow!("--oidc-issuer: {why}"))
    }

    pub(crate) async fn begin(&self, server: &Address) -> Result<Attempt> {
        let provider = Provider::discover(self).await.map_err(failed)?;
        let (state, verifier) = (encode(random()?), encode(random()?));
        // Some providers name groups only for this scope, and others refuse a scope that they do not know.
        let scope =
            if provider.has_scope("groups") { "openid email profile groups" } else { "openid email profile" };
        let mut url = provider.authorization_endpoint();
        url.query_pairs_mut().extend_pairs([
            ("response_type", "code"),
            ("client_id", &self.client_id),
            ("redirect_uri", server.url().as_str()),
            ("scope", scope),
            ("state", &state),
            ("nonce", &nonce_of(&verifier)),
            ("code_challenge", &encode(digest(&SHA256, verifier.as_bytes()))),
            ("code_challenge_method", "S256"),
        ]);
        Ok(Attempt { url: url.into(), state, verifier })
    }

    pub(crate) async fn finish(&self, server: &Address, code: &str, verifier: &str) -> Result<Identity> {
        let (subject, claims) = self.redeem(server, code, verifier).await.map_err(failed)?;
        self.identify(format!("{} {subject}", self.issuer), &claims)
    }

    /// Spends the code, and gives the provider's id for the person and its claims about them.
    async fn redeem(&self, server: &Address, code: &str, verifier: &str) -> anyhow::Result<(String, Claims)> {
        let provider = Provider::discover(self).await?;
        let tokens = provider.exchange(server.url(), code, verifier).await?;
        let (subject, mut claims) = provider.verifier().id_token(&tokens.id_token, &nonce_of(verifier))?;
        if !(claims.contains_key(&self.name_claim) && claims.contains_key(&self.groups_claim)) {
            claims.extend(provider.user_info(&tokens.access_token, &subject).await?);
        }
        Ok((subject, claims))
    }

    fn identify(&self, subject: String, claims: &Claims) -> Result<Identity> {
        let claim = &self.name_claim;
        let name = claims.get(claim).and_then(Value::as_str);
        let name = name.ok_or_else(|| {
            refusal!(FORBIDDEN, "the provider gave no {claim}; an admin can choose another --oidc-name-claim")
        })?;
        let owns_name = claim == "email";
        let is_verified = claims.get("email_verified").is_some_and(|it| *it == true || it == "true");
        require!(
            is_verified || !owns_name,
            FORBIDDEN,
            "the provider has not verified your email address; verify it there"
        );

        let listed = claims
            .get(&self.groups_claim)
            .map(|it| it.as_array().map_or(std::slice::from_ref(it), Vec::as_slice));
        let groups = listed.into_iter().flatten().filter_map(|group| group.as_str()?.parse().ok()).collect();
        let mut person = Person { name: name.parse().map_err(|why| refusal!(FORBIDDEN, "{why}"))?, groups };
        require!(
            self.allow.iter().any(|it| it.admits(&person)),
            FORBIDDEN,
            "{} may not join this server; ask an admin",
            person.name
        );

        // A group that just happens to have the admins' name makes no admin.
        let is_admin = self.admin_group.as_ref().is_some_and(|group| person.groups.contains(group));
        person.groups.retain(|group| group.as_str() != ADMINS);
        person.groups.extend(ADMINS.parse().ok().filter(|_| is_admin));
        Ok(Identity { subject, person, owns_name })
    }
}

/// The nonce ties the ID token to the page that began the sign-in, even at a provider that ignores PKCE.
fn nonce_of(verifier: &str) -> String {
    sha256(format!("nonce {verifier}").as_bytes())
}

fn failed(why: anyhow::Error) -> Error {
    tracing::warn!(error = format!("{why:#}"), "a sign-in at the provider failed");
    refusal!(BAD_GATEWAY, "the sign-in at the provider failed; try again, or see the server's log")
}
