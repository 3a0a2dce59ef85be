//! Secrets at rest. They are encrypted in the store, under a key that is kept outside it.

mod expand;
mod key;
mod literals;
mod places;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use byleave_store::{Entry, Store, Tx};
use byleave_wire::Secret;
use jiff::Timestamp;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::json;

pub use self::expand::{Expanded, OWN_VARIABLES};
use self::key::Key;
pub use self::key::{KEY_VARIABLE, Sealed};
pub use self::literals::{SHORTEST_SECRET, account_names, flagged, literal_secrets, looks_secret};
pub use self::places::{SecretPlace, SecretSign, secret_places};
use crate::blocking::blocking;
use crate::change::{record_change, remove_all};
use crate::error::invalid;
use crate::{AuthError, SignedIn, login, name, people};

/// The size of the longest value that can be stored as a secret.
pub const MAX_SECRET_BYTES: usize = 64 * 1024;

/// A store's secrets, and the key that encrypts them. Every method that is not async blocks.
#[derive(Clone)]
pub struct Vault {
    store: Store,
    key_file: Arc<PathBuf>,
}

/// A secret. It is stored under its name.
#[derive(Serialize, Deserialize)]
struct StoredSecret {
    value: Sealed,
    set_at: Timestamp,
}

impl Entry for StoredSecret {
    const KIND: &'static str = "secret";
}

impl Vault {
    /// The vault whose key is in byleave's `home`. It reads nothing until a secret is needed.
    pub fn new(store: &Store, home: &Path) -> Self {
        Self {
            store: store.clone(),
            key_file: Arc::new(home.join("secrets.key")),
        }
    }

    /// Stores a secret, in place of any of that name. Only an admin may.
    pub fn set(&self, by: &SignedIn, name: &str, value: &Secret) -> Result<(), AuthError> {
        by.require_admin("set secrets")?;
        name::check("a secret", name)?;
        if value.expose().is_empty() {
            invalid!("the value of the secret {name} is empty");
        }
        if value.expose().len() > MAX_SECRET_BYTES {
            invalid!("a secret may have at most {MAX_SECRET_BYTES} bytes");
        }

        self.store.write(|tx| {
            people::require_current(tx, by)?;

            let stored = StoredSecret {
                value: self.seal_in(tx, &label(name), &value.expose())?,
                set_at: tx.now(),
            };
            tx.put(name, &stored, None)?;
            record_change(tx, by.name(), "secret set", &json!({ "secret": name }))
        })
    }

    /// Removes a secret. Only an admin may.
    pub fn remove(&self, by: &SignedIn, name: &str) -> Result<(), AuthError> {
        by.require_admin("remove secrets")?;

        self.store.write(|tx| {
            people::require_current(tx, by)?;

            if !tx.remove::<StoredSecret>(name)? {
                invalid!("there is no secret named {name}; `byleave secret list` shows them");
            }
            record_change(tx, by.name(), "secret remove", &json!({ "secret": name }))
        })
    }

    /// Removes every secret and every sign-in to a server, so that a lost key can be replaced.
    pub fn reset(&self, by: &SignedIn) -> Result<(), AuthError> {
        by.require_admin("remove secrets")?;

        self.store.write(|tx| {
            people::require_current(tx, by)?;

            remove_all::<StoredSecret>(tx, "")?;
            login::remove_all_tokens(tx)?;
            Key::release(tx)?;
            record_change(tx, by.name(), "secret reset", &json!({}))
        })
    }

    /// The name of each secret, and when it was set.
    pub fn list(&self) -> Result<Vec<(String, Timestamp)>, AuthError> {
        let stored = self.store.read(|tx| tx.list::<StoredSecret>(""))?;
        let listed = stored
            .into_iter()
            .map(|(name, secret)| (name, secret.set_at));
        Ok(listed.collect())
    }

    /// The value of every stored secret, for masking. If any cannot be read, none is returned.
    pub fn all_secrets(&self, tx: &mut Tx) -> Result<Vec<Secret>, AuthError> {
        let stored = tx.list::<StoredSecret>("")?;
        if stored.is_empty() {
            // A store that never held a secret has no key.
            return Ok(Vec::new());
        }

        let key = Key::load(&self.key_file)?;
        let mut secrets = Vec::new();
        for (name, secret) in stored {
            let value: String = key.open(&label(&name), &secret.value)?;
            secrets.push(Secret::new(value));
        }
        Ok(secrets)
    }

    /// Fills in each `${secret:NAME}`, `${env:NAME}` and `${env:NAME:-default}`, and nothing else.
    pub fn expand(&self, text: &str) -> Result<Expanded, AuthError> {
        expand::expand(text, |name| self.get(name), |name| std::env::var(name).ok())
    }

    /// The value that [`Self::expand`] gives, without blocking.
    pub async fn expand_async(&self, text: &str) -> Result<Secret, AuthError> {
        let vault = self.clone();
        let text = text.to_owned();

        let expanded = blocking(move || vault.expand(&text)).await?;
        Ok(expanded.value)
    }

    /// Encrypts a value so that it opens only under the same label.
    ///
    /// It runs a transaction of its own, so it must not be called inside one.
    pub fn seal(&self, label: &str, value: &impl Serialize) -> Result<Sealed, AuthError> {
        let key = self
            .store
            .write(|tx| Key::load_or_create(tx, &self.key_file))?;
        key.seal(label, value)
    }

    /// Decrypts what [`Self::seal`] made.
    pub fn open<T: DeserializeOwned>(&self, label: &str, sealed: &Sealed) -> Result<T, AuthError> {
        Key::load(&self.key_file)?.open(label, sealed)
    }

    /// As [`Self::seal`], inside a writing transaction.
    pub(crate) fn seal_in(
        &self,
        tx: &mut Tx,
        label: &str,
        value: &impl Serialize,
    ) -> Result<Sealed, AuthError> {
        Key::load_or_create(tx, &self.key_file)?.seal(label, value)
    }

    pub(crate) fn store(&self) -> &Store {
        &self.store
    }

    fn get(&self, name: &str) -> Result<Secret, AuthError> {
        name::check("a secret", name)?;
        let Some(stored) = self.store.read(|tx| tx.get::<StoredSecret>(name))? else {
            return Err(AuthError::SecretNotSet(name.to_owned()));
        };

        let value: String = self.open(&label(name), &stored.value)?;
        Ok(Secret::new(value))
    }
}

/// The label binds a value to its name, so that it cannot be copied to another name in the store.
fn label(name: &str) -> String {
    format!("secret {name}")
}
