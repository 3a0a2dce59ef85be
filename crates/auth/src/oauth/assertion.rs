//! The JWT by which a client proves that it holds its private key (RFC 7523).

use aws_lc_rs::error::Unspecified;
use aws_lc_rs::rand::SystemRandom;
use aws_lc_rs::signature::{
    ECDSA_P256_SHA256_FIXED_SIGNING, EcdsaKeyPair, RSA_PKCS1_SHA256, RsaKeyPair,
};
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use byleave_wire::{Secret, random_id};
use jiff::Timestamp;
use rustls::pki_types::PrivateKeyDer;
use rustls::pki_types::pem::PemObject;
use serde_json::json;

use crate::AuthError;
use crate::error::invalid;

const LIFETIME_SECONDS: i64 = 120;

enum SigningKey {
    P256(EcdsaKeyPair),
    Rsa(RsaKeyPair),
}

/// An assertion for one request to `issuer`, signed with the private key in `pem`.
pub fn sign_assertion(
    pem: &Secret,
    client_id: &str,
    issuer: &str,
    now: Timestamp,
) -> Result<Secret, AuthError> {
    let Some(key) = SigningKey::from_pem(pem) else {
        invalid!("`private_key` is not an unencrypted P-256 or RSA key in PEM form");
    };

    let header = json!({ "alg": key.algorithm(), "typ": "JWT" });
    let claims = json!({
        "iss": client_id,
        "sub": client_id,
        "aud": issuer,
        "iat": now.as_second(),
        "exp": now.as_second() + LIFETIME_SECONDS,
        "jti": random_id(),
    });
    let header = URL_SAFE_NO_PAD.encode(header.to_string());
    let claims = URL_SAFE_NO_PAD.encode(claims.to_string());
    let message = format!("{header}.{claims}");

    let signature = key
        .sign(message.as_bytes())
        .map_err(|_| AuthError::internal("signing with `private_key` failed"))?;
    let signature = URL_SAFE_NO_PAD.encode(signature);
    Ok(Secret::new(format!("{message}.{signature}")))
}

impl SigningKey {
    fn from_pem(pem: &Secret) -> Option<Self> {
        // A key that was pasted into a configuration file is often indented.
        let lines: Vec<&str> = pem.expose().lines().map(str::trim).collect();
        let pem = Secret::new(lines.join("\n"));

        let key = PrivateKeyDer::from_pem_slice(pem.expose().as_bytes()).ok()?;
        let der = key.secret_der();

        if let Ok(key) = EcdsaKeyPair::from_private_key_der(&ECDSA_P256_SHA256_FIXED_SIGNING, der) {
            return Some(Self::P256(key));
        }
        let key = RsaKeyPair::from_pkcs8(der).or_else(|_| RsaKeyPair::from_der(der));
        key.ok().map(Self::Rsa)
    }

    fn algorithm(&self) -> &'static str {
        match self {
            Self::P256(_) => "ES256",
            Self::Rsa(_) => "RS256",
        }
    }

    fn sign(&self, message: &[u8]) -> Result<Vec<u8>, Unspecified> {
        let random = SystemRandom::new();

        match self {
            Self::P256(key) => Ok(key.sign(&random, message)?.as_ref().to_vec()),
            Self::Rsa(key) => {
                let mut signature = vec![0; key.public_modulus_len()];
                key.sign(&RSA_PKCS1_SHA256, &random, message, &mut signature)?;
                Ok(signature)
            }
        }
    }
}
