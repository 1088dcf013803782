//! Secrets that people and machines hold, and the keys with which the server signs.

use anyhow::{Result, anyhow};
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD as BASE64;
use ring::digest::{SHA256, digest};
use ring::rand::{self, SystemRandom};
use ring::signature::{
    ECDSA_P256_SHA256_FIXED, ECDSA_P256_SHA256_FIXED_SIGNING, EcdsaKeyPair, KeyPair, UnparsedPublicKey,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A token, or the secret part of a link. Only its hash is stored, and it has no `Debug` by which to reach a log.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct Secret(String);

impl Secret {
    pub(crate) fn generate() -> Result<Self> {
        // The prefix lets a secret scanner know it.
        Ok(Self(format!("askgate_{}", hex::encode(random()?))))
    }

    pub fn expose(&self) -> &str {
        &self.0
    }

    pub(crate) fn hash(&self) -> String {
        sha256(self.0.as_bytes())
    }
}

impl From<&str> for Secret {
    fn from(text: &str) -> Self {
        Self(text.to_owned())
    }
}

/// For ES256.
pub(crate) struct SigningKey(EcdsaKeyPair);

/// An uncompressed P-256 point, in base64url.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct PublicKey(pub String);

impl SigningKey {
    /// A new key, as it is stored.
    pub fn generate() -> Result<String> {
        let key = EcdsaKeyPair::generate_pkcs8(&ECDSA_P256_SHA256_FIXED_SIGNING, &SystemRandom::new());
        Ok(encode(key.map_err(no_randomness)?))
    }

    pub fn parse(stored: &str) -> Result<Self> {
        EcdsaKeyPair::from_pkcs8(&ECDSA_P256_SHA256_FIXED_SIGNING, &decode(stored)?, &SystemRandom::new())
            .map(Self)
            .map_err(|why| anyhow!("a key in the server's database is damaged ({why}); restore a backup"))
    }

    pub fn public(&self) -> PublicKey {
        PublicKey(encode(self.0.public_key()))
    }

    pub fn sign(&self, message: &[u8]) -> Result<String> {
        Ok(encode(self.0.sign(&SystemRandom::new(), message).map_err(no_randomness)?))
    }
}

impl PublicKey {
    pub(crate) fn has_signed(&self, message: &[u8], signature: &str) -> bool {
        let (Ok(key), Ok(signature)) = (decode(&self.0), decode(signature)) else { return false };
        UnparsedPublicKey::new(&ECDSA_P256_SHA256_FIXED, key).verify(message, &signature).is_ok()
    }
}

pub(crate) fn random() -> Result<[u8; 32]> {
    Ok(rand::generate(&SystemRandom::new()).map_err(no_randomness)?.expose())
}

pub(crate) fn sha256(bytes: &[u8]) -> String {
    hex::encode(digest(&SHA256, bytes))
}

pub(crate) fn encode(bytes: impl AsRef<[u8]>) -> String {
    BASE64.encode(bytes)
}

pub(crate) fn decode(text: &str) -> Result<Vec<u8>> {
    Ok(BASE64.decode(text.trim_end_matches('='))?)
}

fn no_randomness(_: ring::error::Unspecified) -> anyhow::Error {
    anyhow!("the system gives no random numbers")
}
