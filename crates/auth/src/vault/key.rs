//! The key that encrypts secrets, with AES-256-GCM.

use std::path::Path;

use aws_lc_rs::aead::{AES_256_GCM, Aad, Nonce, RandomizedNonceKey};
use byleave_store::{Entry, Tx, private_file};
use byleave_wire::Secret;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::AuthError;

/// The environment variable that holds the key, in place of the file.
pub const KEY_VARIABLE: &str = "BYLEAVE_SECRET_KEY";

/// Both the store's key for the [`KeyCheck`], and the label under which that is sealed.
const KEY_CHECK: &str = "witness";

/// The key that all of one store's secrets share.
pub struct Key(RandomizedNonceKey);

/// An encrypted value. Both fields are hexadecimal.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Sealed {
    nonce: String,
    #[serde(rename = "text")]
    ciphertext: String,
}

/// An empty value, sealed with the store's first key.
///
/// It must open before anything else is sealed, so that a replica with another key cannot write
/// what the others cannot read.
#[derive(Serialize, Deserialize)]
struct KeyCheck(Sealed);

impl Entry for KeyCheck {
    const KIND: &'static str = "key_witness";
}

impl Key {
    /// Reads the key from the environment, or else from `file`.
    pub fn load(file: &Path) -> Result<Self, AuthError> {
        let Some(text) = read_key_text(file)? else {
            let file = file.to_owned();
            return Err(AuthError::KeyMissing { file });
        };
        Self::parse(&text)
    }

    /// The key to seal with. If the store has never had one, this makes it the store's key.
    pub fn load_or_create(tx: &mut Tx, file: &Path) -> Result<Self, AuthError> {
        if let Some(KeyCheck(check)) = tx.get(KEY_CHECK)? {
            let key = Self::load(file)?;
            key.open::<()>(KEY_CHECK, &check)?;
            return Ok(key);
        }

        if read_key_text(file)?.is_none() {
            private_file::write_once(file, || Secret::random(""))?;
        }

        let key = Self::load(file)?;
        let check = KeyCheck(key.seal(KEY_CHECK, &())?);
        tx.put(KEY_CHECK, &check, None)?;
        Ok(key)
    }

    /// Unbinds the store from its key, so that it takes whichever key is used next.
    pub fn release(tx: &mut Tx) -> Result<(), AuthError> {
        tx.remove::<KeyCheck>(KEY_CHECK)?;
        Ok(())
    }

    /// Encrypts a value's JSON. It will open only under the same `label`.
    pub fn seal(&self, label: &str, value: &impl Serialize) -> Result<Sealed, AuthError> {
        // The causes are left out, because they might quote the value.
        let failed = || AuthError::internal("a secret could not be encrypted");

        let mut bytes = serde_json::to_vec(value).map_err(|_| failed())?;
        let nonce = self
            .0
            .seal_in_place_append_tag(Aad::from(label), &mut bytes)
            .map_err(|_| failed())?;

        Ok(Sealed {
            nonce: hex::encode(nonce.as_ref()),
            ciphertext: hex::encode(bytes),
        })
    }

    /// Decrypts what [`Self::seal`] made.
    pub fn open<T: DeserializeOwned>(&self, label: &str, sealed: &Sealed) -> Result<T, AuthError> {
        self.decrypt(label, sealed).ok_or(AuthError::WrongKey)
    }

    fn decrypt<T: DeserializeOwned>(&self, label: &str, sealed: &Sealed) -> Option<T> {
        let nonce = hex::decode(&sealed.nonce).ok()?;
        let nonce = Nonce::try_assume_unique_for_key(&nonce).ok()?;
        let mut bytes = hex::decode(&sealed.ciphertext).ok()?;

        let plaintext = self
            .0
            .open_in_place(nonce, Aad::from(label), &mut bytes)
            .ok()?;
        serde_json::from_slice(plaintext).ok()
    }

    fn parse(text: &Secret) -> Result<Self, AuthError> {
        let malformed = || {
            AuthError::Invalid(format!(
                "the key in {KEY_VARIABLE} or secrets.key must be 64 hexadecimal digits, \
                 as from `openssl rand -hex 32`"
            ))
        };

        let bytes = hex::decode(text.expose().trim()).map_err(|_| malformed())?;
        let key = RandomizedNonceKey::new(&AES_256_GCM, &bytes).map_err(|_| malformed())?;
        Ok(Self(key))
    }
}

fn read_key_text(file: &Path) -> Result<Option<Secret>, AuthError> {
    if let Ok(text) = std::env::var(KEY_VARIABLE)
        && !text.is_empty()
    {
        return Ok(Some(Secret::new(text)));
    }
    Ok(private_file::read(file)?)
}
