//! Sign-in by OpenID Connect: the code flow with PKCE.
//!
//! The page keeps the verifier while the person is at the provider, so any process can finish what another began.

use std::str::FromStr;
use std::time::Duration;

use askgate_common::address::Address;
use askgate_common::names::{Name, Principal};
use jiff::SignedDuration;
use openidconnect::core::{CoreAuthenticationFlow, CoreClient, CoreGenderClaim, CoreProviderMetadata};
use openidconnect::{
    AdditionalClaims, AuthorizationCode, ClientId, ClientSecret, CsrfToken, EndpointMaybeSet, EndpointNotSet,
    EndpointSet, HttpRequest, HttpResponse, IssuerUrl, Nonce, OAuth2TokenResponse, PkceCodeChallenge,
    PkceCodeVerifier, RedirectUrl, Scope, TokenResponse, UserInfoClaims,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::error::{Error, Result, refusal, require};
use crate::keys::{Secret, decode, sha256};
use crate::store::{ADMINS, Identity, Person};

const TIMEOUT: Duration = Duration::from_secs(10);

type Client = CoreClient<
    EndpointSet,
    EndpointNotSet,
    EndpointNotSet,
    EndpointNotSet,
    EndpointMaybeSet,
    EndpointMaybeSet,
>;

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

#[derive(Debug, Serialize, Deserialize)]
struct OtherClaims {
    #[serde(flatten)]
    all: Map<String, Value>,
}

impl AdditionalClaims for OtherClaims {}

impl Oidc {
    pub(crate) fn check(&self) -> anyhow::Result<()> {
        let issuer = self.issuer.parse().map_err(|why| format!("it is no URL ({why})"));
        issuer
            .and_then(|url| Address::of(&url))
            .map(drop)
            .map_err(|why| anyhow::anyhow!("--oidc-issuer: {why}"))
    }

    pub(crate) async fn begin(&self, server: &Address) -> Result<Attempt> {
        let ((client, scopes), (challenge, verifier)) =
            (self.discover(server).await?, PkceCodeChallenge::new_random_sha256());
        let nonce = nonce_of(verifier.secret());
        let request =
            client.authorize_url(CoreAuthenticationFlow::AuthorizationCode, CsrfToken::new_random, || nonce);
        let (url, state, _) = request.add_scopes(scopes).set_pkce_challenge(challenge).url();
        Ok(Attempt { url: url.into(), state: state.into_secret(), verifier: verifier.into_secret() })
    }

    pub(crate) async fn finish(&self, server: &Address, code: String, verifier: String) -> Result<Identity> {
        let ((client, _), nonce) = (self.discover(server).await?, nonce_of(&verifier));
        let exchange = client.exchange_code(AuthorizationCode::new(code)).map_err(failed)?;
        let tokens = exchange
            .set_pkce_verifier(PkceCodeVerifier::new(verifier))
            .request_async(&fetch)
            .await
            .map_err(failed)?;
        let id_token =
            tokens.id_token().ok_or_else(|| refusal!(BAD_GATEWAY, "the provider sent no ID token"))?;
        let subject = id_token.claims(&client.id_token_verifier(), &nonce).map_err(failed)?.subject().clone();

        // The token is verified. It is read again for the claims whose names only the settings know.
        let payload = decode(id_token.to_string().split('.').nth(1).unwrap_or_default())?;
        let mut claims: Map<String, Value> = serde_json::from_slice(&payload)?;
        if !(claims.contains_key(&self.name_claim) && claims.contains_key(&self.groups_claim))
            && let Ok(request) = client.user_info(tokens.access_token().clone(), Some(subject.clone()))
        {
            let more: UserInfoClaims<OtherClaims, CoreGenderClaim> =
                request.request_async(&fetch).await.map_err(failed)?;
            claims.extend(serde_json::from_value::<Map<_, _>>(serde_json::to_value(more)?)?);
        }
        self.identify(format!("{} {}", self.issuer, subject.as_str()), &claims)
    }

    fn identify(&self, subject: String, claims: &Map<String, Value>) -> Result<Identity> {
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

    /// Asked anew for each sign-in, so the server starts without its provider and never has stale keys.
    async fn discover(&self, server: &Address) -> Result<(Client, Vec<Scope>)> {
        let issuer = IssuerUrl::new(self.issuer.clone()).map_err(failed)?;
        let provider = CoreProviderMetadata::discover_async(issuer, &fetch).await.map_err(failed)?;
        // Some providers name groups only for this scope, and others refuse a scope that they do not know.
        let groups =
            provider.scopes_supported().into_iter().flatten().find(|scope| scope.as_str() == "groups");
        let scopes = ["email", "profile"]
            .map(|name| Scope::new(name.into()))
            .into_iter()
            .chain(groups.cloned())
            .collect();
        let secret = self.client_secret.as_ref().map(|secret| ClientSecret::new(secret.expose().into()));
        let client =
            CoreClient::from_provider_metadata(provider, ClientId::new(self.client_id.clone()), secret);
        Ok((client.set_redirect_uri(RedirectUrl::from_url(server.url().clone())), scopes))
    }
}

/// It ties the ID token to the page that began, even at a provider that ignores PKCE.
fn nonce_of(verifier: &str) -> Nonce {
    Nonce::new(sha256(format!("nonce {verifier}").as_bytes()))
}

async fn fetch(request: HttpRequest) -> reqwest::Result<HttpResponse> {
    let client =
        reqwest::Client::builder().timeout(TIMEOUT).redirect(reqwest::redirect::Policy::none()).build()?;
    let (reply, mut response) = (client.execute(request.try_into()?).await?, HttpResponse::default());
    (*response.status_mut(), *response.headers_mut()) = (reply.status(), reply.headers().clone());
    *response.body_mut() = reply.bytes().await?.into();
    Ok(response)
}

fn failed(why: impl std::error::Error + Send + Sync + 'static) -> Error {
    tracing::warn!(error = format!("{:#}", anyhow::Error::new(why)), "a sign-in at the provider failed");
    refusal!(BAD_GATEWAY, "the sign-in at the provider failed; try again, or see the server's log")
}
