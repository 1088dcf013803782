//! Has `jsonwebtoken` check signatures with ring. Each of its own backends is a second cryptography library.

use jsonwebtoken::crypto::{CryptoProvider, JwtVerifier, KeyUtils};
use jsonwebtoken::errors::ErrorKind;
use jsonwebtoken::signature::{Error, Verifier};
use jsonwebtoken::{Algorithm, DecodingKey, DecodingKeyKind};
use ring::hmac;
use ring::signature::{self, RsaPublicKeyComponents, UnparsedPublicKey};

static RING: CryptoProvider = CryptoProvider {
    signer_factory: |_, _| Err(ErrorKind::UnsupportedAlgorithm.into()),
    verifier_factory: |algorithm, key| Ok(Box::new(Key { algorithm: *algorithm, key: key.clone() })),
    key_utils: KeyUtils::new_unimplemented(),
};

pub(super) fn use_ring() {
    // This fails only if an earlier sign-in has installed it.
    let _ = RING.install_default();
}

struct Key {
    algorithm: Algorithm,
    key: DecodingKey,
}

impl JwtVerifier for Key {
    fn algorithm(&self) -> Algorithm {
        self.algorithm
    }
}

impl Verifier<Vec<u8>> for Key {
    fn verify(&self, message: &[u8], signed: &Vec<u8>) -> Result<(), Error> {
        // Otherwise a public key could be taken for a shared secret.
        if self.key.family() != self.algorithm.family() {
            return Err(Error::new());
        }
        let verified = match self.key.kind() {
            DecodingKeyKind::RsaModulusExponent { n, e } => {
                let padding = match self.algorithm {
                    Algorithm::RS256 => &signature::RSA_PKCS1_2048_8192_SHA256,
                    Algorithm::RS384 => &signature::RSA_PKCS1_2048_8192_SHA384,
                    Algorithm::RS512 => &signature::RSA_PKCS1_2048_8192_SHA512,
                    Algorithm::PS256 => &signature::RSA_PSS_2048_8192_SHA256,
                    Algorithm::PS384 => &signature::RSA_PSS_2048_8192_SHA384,
                    Algorithm::PS512 => &signature::RSA_PSS_2048_8192_SHA512,
                    _ => return Err(Error::new()),
                };
                // Some providers put a zero byte before the modulus, which ring refuses.
                let n = n.strip_prefix(&[0]).unwrap_or(n);
                RsaPublicKeyComponents { n, e }.verify(padding, message, signed)
            }
            DecodingKeyKind::SecretOrDer(key) => {
                let by_secret = |hash| hmac::verify(&hmac::Key::new(hash, key), message, signed);
                let by_curve = |curve| UnparsedPublicKey::new(curve, key).verify(message, signed);
                match self.algorithm {
                    Algorithm::HS256 => by_secret(hmac::HMAC_SHA256),
                    Algorithm::HS384 => by_secret(hmac::HMAC_SHA384),
                    Algorithm::HS512 => by_secret(hmac::HMAC_SHA512),
                    Algorithm::ES256 => by_curve(&signature::ECDSA_P256_SHA256_FIXED),
                    Algorithm::ES384 => by_curve(&signature::ECDSA_P384_SHA384_FIXED),
                    Algorithm::EdDSA => by_curve(&signature::ED25519),
                    _ => return Err(Error::new()),
                }
            }
        };
        verified.map_err(|_| Error::new())
    }
}
