//! The Ed25519 key that signs checkpoints. It lives in the home folder, never in the database.

use std::fmt;
use std::path::Path;
use std::str::FromStr;

use aws_lc_rs::signature::{ED25519, Ed25519KeyPair, KeyPair, UnparsedPublicKey};
use byleave_wire::Secret;
use serde::{Deserialize, Serialize};

use crate::{StoreError, private_file};

const FILE: &str = "log.key";

/// Written as 64 hexadecimal digits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct PublicKey([u8; 32]);

impl PublicKey {
    /// This home's key, which is made if there is none.
    pub fn of(home: &Path) -> Result<Self, StoreError> {
        Ok(SigningKey::of(home)?.public)
    }

    /// This home's key, if it has one.
    pub fn existing(home: &Path) -> Result<Option<Self>, StoreError> {
        home.join(FILE).exists().then(|| Self::of(home)).transpose()
    }

    pub(super) fn signed(&self, message: &str, signature: &str) -> bool {
        let key = UnparsedPublicKey::new(&ED25519, self.0);
        hex::decode(signature)
            .is_ok_and(|signature| key.verify(message.as_bytes(), &signature).is_ok())
    }
}

pub(super) struct SigningKey {
    pair: Ed25519KeyPair,
    pub public: PublicKey,
}

impl SigningKey {
    pub fn of(home: &Path) -> Result<Self, StoreError> {
        let path = home.join(FILE);
        private_file::write_once(&path, || Secret::random(""))?;
        let key = private_file::read(&path)?.and_then(|seed| {
            let pair =
                Ed25519KeyPair::from_seed_unchecked(&hex::decode(seed.expose()).ok()?).ok()?;
            Some(Self {
                public: PublicKey(pair.public_key().as_ref().try_into().ok()?),
                pair,
            })
        });
        key.ok_or_else(|| {
            StoreError::file(
                &path,
                "it must hold 64 hexadecimal digits; restore it from a backup",
            )
        })
    }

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
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        hex::FromHex::from_hex(text)
            .map(Self)
            .map_err(|_| "a public key is 64 hexadecimal digits")
    }
}

impl TryFrom<String> for PublicKey {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.parse()
    }
}

impl From<PublicKey> for String {
    fn from(key: PublicKey) -> Self {
        key.to_string()
    }
}
