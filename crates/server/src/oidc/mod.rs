//! Sign-in by OpenID Connect: the code flow with PKCE.
//!
//! The page keeps the verifier while the person is at the provider, so any process can finish what another began.

mod claims;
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

use self::claims::{Email, groups_in};
use self::provider::Provider;
use crate::error::{Error, Result, refusal, require};
use crate::keys::{Secret, encode, random, sha256};
use crate::store::{ADMINS, Identity, Person, without_slash};

const EMAIL: &str = "email";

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
    fn admits(&self, person: &Person, is_in_its_domain: bool) -> bool {
        match &self.0 {
            Principal::Person(domain) if domain.as_str().starts_with('@') => {
                is_in_its_domain && person.name.as_str().ends_with(domain.as_str())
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

    pub(crate) async fn begin(&self, server: &Address, without_groups: bool) -> Result<Attempt> {
        let provider = Provider::discover(self).await.map_err(failed)?;
        let (state, verifier) = (encode(random()?), encode(random()?));
        // Some providers name groups only for this scope, and others refuse a scope that they do not know.
        // Keycloak also refuses one that it advertises, if the client lacks it. The page then tries again without.
        let scope = if provider.has_scope("groups") && !without_groups {
            "openid email profile groups"
        } else {
            "openid email profile"
        };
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
        let provider = Provider::discover(self).await.map_err(failed)?;
        let (subject, claims) = self.redeem(&provider, server, code, verifier).await.map_err(failed)?;
        self.identify(format!("{} {subject}", self.issuer), &claims, provider.is_google())
    }

    /// Spends the code, and gives the provider's id for the person and its claims about them.
    async fn redeem(
        &self,
        provider: &Provider<'_>,
        server: &Address,
        code: &str,
        verifier: &str,
    ) -> anyhow::Result<(String, Claims)> {
        let tokens = provider.exchange(server.url(), code, verifier).await?;
        let (subject, mut claims) = provider.verifier().id_token(&tokens.id_token, &nonce_of(verifier))?;
        let mut wanted = vec![self.name_claim.as_str(), &self.groups_claim];
        // Okta has it only in the user info.
        wanted.extend((self.name_claim == EMAIL).then_some("email_verified"));
        if !wanted.iter().all(|claim| claims.contains_key(*claim)) {
            claims::complete(&mut claims, provider.user_info(&tokens.access_token, &subject).await?);
        }
        Ok((subject, claims))
    }

    fn identify(&self, subject: String, claims: &Claims, is_google: bool) -> Result<Identity> {
        let claim = &self.name_claim;
        let missing = || {
            refusal!(FORBIDDEN, "the provider gave no {claim}; an admin can choose another --oidc-name-claim")
        };
        let (name, owns_name, is_in_its_domain) = if claim == EMAIL {
            match Email::of(claims, is_google).ok_or_else(missing)? {
                Email::Verified(address) => (address, true, true),
                Email::OfPersonalAccount(address) => (address, false, false),
                Email::Unverified => {
                    return Err(refusal!(
                        FORBIDDEN,
                        "the provider has not verified your email address; verify it there"
                    ));
                }
            }
        } else {
            (claims.get(claim).and_then(Value::as_str).ok_or_else(missing)?, false, true)
        };
        let name = name.parse().map_err(|why| refusal!(FORBIDDEN, "{why}"))?;
        let mut person =
            Person { name, groups: claims.get(&self.groups_claim).map(groups_in).unwrap_or_default() };
        require!(
            self.allow.iter().any(|it| it.admits(&person, is_in_its_domain)),
            FORBIDDEN,
            "{}{} may not join this server; ask an admin",
            if is_in_its_domain { "" } else { "the personal account " },
            person.name
        );

        // A group that just happens to have the admins' name makes no admin.
        let is_admin =
            self.admin_group.as_ref().is_some_and(|group| person.groups.contains(&without_slash(group)));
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
