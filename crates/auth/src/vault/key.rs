//! The key that encrypts secrets, with AES-256-GCM.

use std::path::Path;

use aws_lc_rs::aead::{AES_256_GCM, Aad, Nonce, RandomizedNonceKey};
use byleave_store::{Entry, Tx, private_file};
use byleave_wire::Secret;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::AuthError;
use crate::error::invalid;

pub const KEY_VARIABLE: &str = "BYLEAVE_SECRET_KEY";
const WITNESS: &str = "witness";

pub struct Key(RandomizedNonceKey);

/// Both fields are hexadecimal.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Sealed {
    nonce: String,
    text: String,
}

/// Sealed with the store's first key, so that a replica with another key cannot write what the rest cannot read.
#[derive(Serialize, Deserialize)]
struct Witness(Sealed);

impl Entry for Witness {
    const KIND: &'static str = "key_witness";
}

impl Key {
    pub fn load(file: &Path) -> Result<Self, AuthError> {
        match find(file)? {
            Some(text) => Self::parse(&text),
            None => invalid!(
                "the key to this store's secrets is missing: restore {}, or put its content in {KEY_VARIABLE}. \
                 If it is lost, `byleave secret reset` starts over",
                file.display()
            ),
        }
    }

    pub fn load_or_create(tx: &mut Tx, file: &Path) -> Result<Self, AuthError> {
        if let Some(Witness(witness)) = tx.get(WITNESS)? {
            let key = Self::load(file)?;
            return key.open::<()>(WITNESS, &witness).map(|()| key);
        }
        if find(file)?.is_none() {
            private_file::write_once(file, || Secret::random(""))?;
        }
        let key = Self::load(file)?;
        tx.put(WITNESS, &Witness(key.seal(WITNESS, &())?), None)?;
        Ok(key)
    }

    /// Lets the store take whichever key comes next.
    pub fn release(tx: &mut Tx) -> Result<(), AuthError> {
        Ok(tx.remove::<Witness>(WITNESS).map(drop)?)
    }

    pub fn seal(&self, label: &str, value: &impl Serialize) -> Result<Sealed, AuthError> {
        let sealed = serde_json::to_vec(value).ok().and_then(|mut text| {
            let nonce = self
                .0
                .seal_in_place_append_tag(Aad::from(label), &mut text)
                .ok()?;
            Some(Sealed {
                nonce: hex::encode(nonce.as_ref()),
                text: hex::encode(text),
            })
        });
        sealed.ok_or_else(|| AuthError::Invalid("a secret could not be encrypted".into()))
    }

    pub fn open<T: DeserializeOwned>(&self, label: &str, sealed: &Sealed) -> Result<T, AuthError> {
        let open = || {
            let nonce = Nonce::try_assume_unique_for_key(&hex::decode(&sealed.nonce).ok()?).ok()?;
            let mut text = hex::decode(&sealed.text).ok()?;
            serde_json::from_slice(
                self.0
                    .open_in_place(nonce, Aad::from(label), &mut text)
                    .ok()?,
            )
            .ok()
        };
        open().ok_or_else(|| {
            AuthError::Invalid(format!(
                "this store's secrets were encrypted with another key, or have been altered; \
                 every process needs the same secrets.key or {KEY_VARIABLE}"
            ))
        })
    }

    fn parse(text: &Secret) -> Result<Self, AuthError> {
        let bytes = hex::decode(text.expose().trim()).unwrap_or_default();
        match RandomizedNonceKey::new(&AES_256_GCM, &bytes) {
            Ok(key) => Ok(Self(key)),
            Err(_) => invalid!(
                "the key in {KEY_VARIABLE} or secrets.key must be 64 hexadecimal digits, as from `openssl rand -hex 32`"
            ),
        }
    }
}

fn find(file: &Path) -> Result<Option<Secret>, AuthError> {
    match std::env::var(KEY_VARIABLE) {
        Ok(text) if !text.is_empty() => Ok(Some(Secret::new(text))),
        _ => Ok(private_file::read(file)?),
    }
}
