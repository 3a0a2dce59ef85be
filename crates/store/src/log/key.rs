//! The Ed25519 key that signs checkpoints. It lives in the home folder, never in the database.

use std::fmt;
use std::path::Path;
use std::str::FromStr;

use aws_lc_rs::signature::{ED25519, Ed25519KeyPair, KeyPair, UnparsedPublicKey};
use byleave_wire::Secret;
use serde::{Deserialize, Serialize};

use crate::{StoreError, private_file};

const KEY_FILE: &str = "log.key";

/// The key that verifies a home's checkpoints. It is written as 64 hexadecimal digits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct PublicKey([u8; 32]);

/// The error for text that is not a [`PublicKey`].
#[derive(Clone, Copy, Debug, thiserror::Error)]
#[error("a public key is 64 hexadecimal digits")]
pub struct InvalidPublicKey;

impl PublicKey {
    /// This home's key, which is made if there is none.
    pub fn of(home: &Path) -> Result<Self, StoreError> {
        Ok(SigningKey::of(home)?.public)
    }

    /// This home's key, if it has one.
    pub fn existing(home: &Path) -> Result<Option<Self>, StoreError> {
        if !home.join(KEY_FILE).exists() {
            return Ok(None);
        }
        Self::of(home).map(Some)
    }

    /// Whether `signature`, in hexadecimal, is this key's signature of the message.
    pub(super) fn verifies(&self, message: &str, signature: &str) -> bool {
        let Ok(signature) = hex::decode(signature) else {
            return false;
        };

        let key = UnparsedPublicKey::new(&ED25519, self.0);
        key.verify(message.as_bytes(), &signature).is_ok()
    }
}

/// The private key of a home.
pub(super) struct SigningKey {
    pair: Ed25519KeyPair,
    pub public: PublicKey,
}

impl SigningKey {
    /// This home's key, which is made if there is none.
    pub fn of(home: &Path) -> Result<Self, StoreError> {
        let path = home.join(KEY_FILE);
        private_file::write_once(&path, || Secret::random(""))?;

        if let Some(seed) = private_file::read(&path)?
            && let Some(key) = Self::from_seed(&seed)
        {
            return Ok(key);
        }

        let cause = "it must hold 64 hexadecimal digits; restore it from a backup";
        Err(StoreError::file(&path, cause))
    }

    fn from_seed(seed: &Secret) -> Option<Self> {
        let seed = hex::decode(seed.expose()).ok()?;
        let pair = Ed25519KeyPair::from_seed_unchecked(&seed).ok()?;
        let public = pair.public_key().as_ref().try_into().ok()?;

        Some(Self {
            pair,
            public: PublicKey(public),
        })
    }

    /// The message's signature, in hexadecimal.
    pub fn sign(&self, message: &str) -> String {
        hex::encode(self.pair.sign(message.as_bytes()))
    }
}

impl fmt::Display for PublicKey {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&hex::encode(self.0))
    }
}

impl FromStr for PublicKey {
    type Err = InvalidPublicKey;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        hex::FromHex::from_hex(text)
            .map(Self)
            .map_err(|_| InvalidPublicKey)
    }
}

impl TryFrom<String> for PublicKey {
    type Error = InvalidPublicKey;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.parse()
    }
}

impl From<PublicKey> for String {
    fn from(key: PublicKey) -> Self {
        key.to_string()
    }
}
