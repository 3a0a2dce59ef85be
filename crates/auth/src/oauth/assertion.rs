//! The JWT of RFC 7523, by which a client proves that it holds its key.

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
use serde_json::{Value, json};

use crate::AuthError;

const LASTS_SECONDS: i64 = 120;

pub fn sign(pem: &Secret, client: &str, issuer: &str) -> Result<String, AuthError> {
    let now = Timestamp::now().as_second();
    let expires = now + LASTS_SECONDS;
    let claims = json!({ "iss": client, "sub": client, "aud": issuer, "iat": now, "exp": expires, "jti": random_id() });
    // A key that was pasted into a configuration file is often indented.
    let pem = Secret::new(
        pem.expose()
            .lines()
            .map(str::trim)
            .collect::<Vec<_>>()
            .join("\n"),
    );
    let key = PrivateKeyDer::from_pem_slice(pem.expose().as_bytes()).ok();
    key.and_then(|key| signed(key.secret_der(), &claims))
        .ok_or_else(|| {
            AuthError::Invalid(
                "`private_key` is not an unencrypted P-256 or RSA key in PEM form".into(),
            )
        })
}

fn signed(key: &[u8], claims: &Value) -> Option<String> {
    let encode = |part: &Value| URL_SAFE_NO_PAD.encode(part.to_string());
    let message = |algorithm| {
        format!(
            "{}.{}",
            encode(&json!({ "alg": algorithm, "typ": "JWT" })),
            encode(claims)
        )
    };
    let (message, signature) =
        match EcdsaKeyPair::from_private_key_der(&ECDSA_P256_SHA256_FIXED_SIGNING, key) {
            Ok(key) => {
                let message = message("ES256");
                let signature = key.sign(&SystemRandom::new(), message.as_bytes()).ok()?;
                (message, signature.as_ref().to_vec())
            }
            Err(_) => {
                let (key, message) = (
                    RsaKeyPair::from_pkcs8(key)
                        .or_else(|_| RsaKeyPair::from_der(key))
                        .ok()?,
                    message("RS256"),
                );
                let mut signature = vec![0; key.public_modulus_len()];
                key.sign(
                    &RSA_PKCS1_SHA256,
                    &SystemRandom::new(),
                    message.as_bytes(),
                    &mut signature,
                )
                .ok()?;
                (message, signature)
            }
        };
    Some(format!("{message}.{}", URL_SAFE_NO_PAD.encode(signature)))
}
