//! The checks on what an OpenID provider has signed (OpenID Connect Core, 3.1.3.7 and 5.3.2).

use anyhow::{Context, Result, bail, ensure};
use jiff::Timestamp;
use jsonwebtoken::jwk::{AlgorithmParameters, EllipticCurve, Jwk, PublicKeyUse};
use jsonwebtoken::{Algorithm, AlgorithmFamily, DecodingKey, Header, Validation};
use serde_json::Value;

use super::{Claims, Oidc, signatures};

pub(super) struct Verifier<'a> {
    pub settings: &'a Oidc,
    pub issuer: &'a str,
    pub keys: &'a [Jwk],
    /// The algorithms with which the provider says that it signs.
    pub algorithms: &'a [String],
}

impl Verifier<'_> {
    /// Gives the token's subject and all of its claims.
    pub fn id_token(&self, token: &str, nonce: &str) -> Result<(String, Claims)> {
        let verify = || {
            let claims = self.verify(token)?;
            let expiry = claims.get("exp").and_then(Value::as_f64).context("it has no expiry")?;
            ensure!(Timestamp::now().as_duration().as_secs_f64() < expiry, "it has expired");
            ensure!(claims.get("iat").is_some_and(Value::is_number), "it has no time of issue");
            ensure!(claims.get("nonce").is_some_and(|own| own == nonce), "its nonce is not this sign-in's");
            // Zitadel lists every application of a project as an audience, and names the one that asked.
            let has_others = claims.get("aud").and_then(Value::as_array).is_some_and(|all| all.len() > 1);
            let is_ours = claims.get("azp").map_or(!has_others, |party| *party == self.settings.client_id);
            ensure!(is_ours, "its audience includes others, and it was not issued to this server");
            let subject = claims.get("sub").and_then(Value::as_str).context("it has no subject")?;
            Ok((subject.to_owned(), claims))
        };
        verify().context("the ID token is not valid")
    }

    pub fn user_info(&self, token: &str) -> Result<Claims> {
        self.verify(token).context("the signed user info is not valid")
    }

    /// The claims of a token that the provider signed for this server.
    fn verify(&self, token: &str) -> Result<Claims> {
        let header = jsonwebtoken::decode_header(token)?;
        ensure!(is_plain_jwt(&header), "its header marks it as another kind of token");
        let is_announced = self.algorithms.iter().any(|name| name.parse().ok() == Some(header.alg));
        ensure!(is_announced, "the provider does not announce the algorithm {:?}", header.alg);

        // The library checks only the signature. It would accept a list of issuers or audiences in which any one
        // matches, and refuse an expiry with a fraction of a second.
        let mut validation = Validation::new(header.alg);
        validation.required_spec_claims.clear();
        validation.validate_aud = false;
        validation.validate_exp = false;
        signatures::use_ring();
        let claims: Claims = jsonwebtoken::decode(token, &self.key_for(&header)?, &validation)?.claims;

        let (issuer, client_id) = (self.issuer, &self.settings.client_id);
        ensure!(claims.get("iss").is_some_and(|own| own == issuer), "its issuer is not {issuer}");
        let is_for_this_server = |audience: &Value| {
            audience == client_id
                || audience.as_array().is_some_and(|all| all.iter().any(|one| one == client_id))
        };
        ensure!(claims.get("aud").is_some_and(is_for_this_server), "its audience is not {client_id}");
        Ok(claims)
    }

    fn key_for(&self, header: &Header) -> Result<DecodingKey> {
        if header.alg.family() == AlgorithmFamily::Hmac {
            let secret = self.settings.client_secret.as_ref();
            let secret = secret.context("it is signed with a client secret, and the server has none")?;
            return Ok(DecodingKey::from_secret(secret.expose().as_bytes())?);
        }
        match self.keys.iter().filter(|key| fits(key, header)).collect::<Vec<_>>()[..] {
            [key] => Ok(DecodingKey::from_jwk(key)?),
            [] => bail!("the provider publishes no key that fits it"),
            _ => bail!("it does not say which of the provider's keys signed it"),
        }
    }
}

/// An access token or a logout token may be signed with the same key as an ID token, but its header names its kind.
fn is_plain_jwt(header: &Header) -> bool {
    let kind = header.typ.as_deref().unwrap_or("jwt").to_ascii_lowercase();
    matches!(kind.trim_start_matches("application/"), "jwt" | "jose")
        && header.cty.is_none()
        && header.crit.is_none()
}

fn fits(key: &Jwk, header: &Header) -> bool {
    let is_of_its_kind = match (&key.algorithm, header.alg) {
        (AlgorithmParameters::RSA(_), algorithm) => algorithm.family() == AlgorithmFamily::Rsa,
        (AlgorithmParameters::EllipticCurve(key), Algorithm::ES256) => key.curve == EllipticCurve::P256,
        (AlgorithmParameters::EllipticCurve(key), Algorithm::ES384) => key.curve == EllipticCurve::P384,
        (AlgorithmParameters::OctetKeyPair(key), Algorithm::EdDSA) => key.curve == EllipticCurve::Ed25519,
        _ => false,
    };
    let common = &key.common;
    is_of_its_kind
        && (header.kid.is_none() || header.kid == common.key_id)
        && common.public_key_use.as_ref().is_none_or(|purpose| *purpose == PublicKeyUse::Signature)
        && common.key_algorithm.is_none_or(|only| only.to_string().parse().ok() == Some(header.alg))
}
