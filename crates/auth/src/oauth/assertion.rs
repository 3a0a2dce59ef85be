//! The JWT of RFC 7523, by which a client proves that it holds its key.

use aws_lc_rs::rand::SystemRandom;
use aws_lc_rs::signature::{ECDSA_P256_SHA256_FIXED_SIGNING, EcdsaKeyPair, RSA_PKCS1_SHA256, RsaKeyPair};
use base64::Engine;
use base64::engine::general_purpose::{STANDARD, URL_SAFE_NO_PAD};
use byleave_wire::{Secret, random_id};
use jiff::Timestamp;
use serde_json::{Value, json};

use crate::AuthError;

const LASTS_SECONDS: i64 = 120;

pub fn sign(pem: &Secret, client: &str, issuer: &str) -> Result<String, AuthError> {
    let now = Timestamp::now().as_second();
    let expires = now + LASTS_SECONDS;
    let claims = json!({ "iss": client, "sub": client, "aud": issuer, "iat": now, "exp": expires, "jti": random_id() });
    let body: String = pem.expose().lines().filter(|line| !line.contains("-----")).map(str::trim).collect();
    STANDARD.decode(body).ok().and_then(|key| signed(&key, &claims)).ok_or_else(|| {
        AuthError::Invalid("`private_key` is not an unencrypted P-256 or RSA key in PKCS #8 PEM form".into())
    })
}

fn signed(key: &[u8], claims: &Value) -> Option<String> {
    let encode = |part: &Value| URL_SAFE_NO_PAD.encode(part.to_string());
    let message = |algorithm| format!("{}.{}", encode(&json!({ "alg": algorithm, "typ": "JWT" })), encode(claims));
    let (message, signature) = match EcdsaKeyPair::from_pkcs8(&ECDSA_P256_SHA256_FIXED_SIGNING, key) {
        Ok(key) => {
            let message = message("ES256");
            let signature = key.sign(&SystemRandom::new(), message.as_bytes()).ok()?;
            (message, signature.as_ref().to_vec())
        }
        Err(_) => {
            let (key, message) = (RsaKeyPair::from_pkcs8(key).ok()?, message("RS256"));
            let mut signature = vec![0; key.public_modulus_len()];
            key.sign(&RSA_PKCS1_SHA256, &SystemRandom::new(), message.as_bytes(), &mut signature).ok()?;
            (message, signature)
        }
    };
    Some(format!("{message}.{}", URL_SAFE_NO_PAD.encode(signature)))
}
