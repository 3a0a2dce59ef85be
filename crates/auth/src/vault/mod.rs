//! Secrets at rest. They are encrypted in the store, under a key that is kept outside it.
//! The public methods block, unless they are async.

mod expand;
mod key;
mod literals;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use byleave_store::{Entry, Store, Tx};
use byleave_wire::Secret;
use jiff::Timestamp;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::json;

pub use self::expand::{Expanded, OWN_VARIABLES, looks_secret};
use self::key::Key;
pub use self::key::Sealed;
pub use self::literals::{SHORTEST_SECRET, flagged, literal_secrets};
use crate::blocking::blocking;
use crate::change::{record, remove_all};
use crate::error::invalid;
use crate::{AuthError, SignedIn, login, name};

pub const MAX_SECRET_BYTES: usize = 64 * 1024;

#[derive(Clone)]
pub struct Vault {
    store: Store,
    key_file: Arc<PathBuf>,
}

#[derive(Serialize, Deserialize)]
struct Stored {
    value: Sealed,
    set_at: Timestamp,
}

impl Entry for Stored {
    const KIND: &'static str = "secret";
}

impl Vault {
    /// Touches nothing until a secret is needed.
    pub fn new(store: &Store, home: &Path) -> Self {
        Self {
            store: store.clone(),
            key_file: Arc::new(home.join("secrets.key")),
        }
    }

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
            let value = self.seal_in(tx, &label(name), &value.expose())?;
            tx.put(
                name,
                &Stored {
                    value,
                    set_at: Timestamp::now(),
                },
                None,
            )?;
            record(tx, by.name(), "secret set", &json!({ "secret": name }))
        })
    }

    pub fn remove(&self, by: &SignedIn, name: &str) -> Result<(), AuthError> {
        by.require_admin("remove secrets")?;
        self.store.write(|tx| {
            if !tx.remove::<Stored>(name)? {
                invalid!("there is no secret named {name}; `byleave secret list` shows them");
            }
            record(tx, by.name(), "secret remove", &json!({ "secret": name }))
        })
    }

    /// Forgets every secret and every sign-in to a server, so that another key can replace a lost one.
    pub fn reset(&self, by: &SignedIn) -> Result<(), AuthError> {
        by.require_admin("remove secrets")?;
        self.store.write(|tx| {
            remove_all::<Stored>(tx, "")?;
            login::forget(tx, None)?;
            Key::release(tx)?;
            record(tx, by.name(), "secret reset", &json!({}))
        })
    }

    /// The name of each secret, and when it was set.
    pub fn list(&self) -> Result<Vec<(String, Timestamp)>, AuthError> {
        let stored = self.store.read(|tx| tx.list::<Stored>(""))?;
        Ok(stored
            .into_iter()
            .map(|(name, stored)| (name, stored.set_at))
            .collect())
    }

    /// The value of every stored secret, for masking. If any cannot be read, none is returned.
    pub fn all_secrets(&self, tx: &mut Tx) -> Result<Vec<Secret>, AuthError> {
        let stored = tx.list::<Stored>("")?;
        if stored.is_empty() {
            // A store that never held a secret has no key.
            return Ok(Vec::new());
        }

        let key = Key::load(&self.key_file)?;
        let mut secrets = Vec::new();
        for (name, stored) in stored {
            let value: String = key.open(&label(&name), &stored.value)?;
            secrets.push(Secret::new(value));
        }
        Ok(secrets)
    }

    /// Replaces each `${secret:NAME}`, `${env:NAME}` and `${env:NAME:-default}`. All other text stays as it is.
    pub fn expand(&self, text: &str) -> Result<Expanded, AuthError> {
        expand::expand(text, |name| self.get(name), |name| std::env::var(name).ok())
    }

    /// Encrypts a value so that it opens only under the same label. It takes a transaction of its own.
    pub fn seal(&self, label: &str, value: &impl Serialize) -> Result<Sealed, AuthError> {
        self.store
            .write(|tx| Key::load_or_create(tx, &self.key_file))?
            .seal(label, value)
    }

    pub fn open<T: DeserializeOwned>(&self, label: &str, sealed: &Sealed) -> Result<T, AuthError> {
        Key::load(&self.key_file)?.open(label, sealed)
    }

    /// The value that [`Self::expand`] gives, without blocking.
    pub async fn expand_async(&self, text: &str) -> Result<Secret, AuthError> {
        let (vault, text) = (self.clone(), text.to_owned());
        blocking(move || Ok(vault.expand(&text)?.value)).await
    }

    pub(crate) fn store(&self) -> &Store {
        &self.store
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

    fn get(&self, name: &str) -> Result<Secret, AuthError> {
        name::check("a secret", name)?;
        match self.store.read(|tx| tx.get::<Stored>(name))? {
            Some(stored) => self
                .open::<String>(&label(name), &stored.value)
                .map(Secret::new),
            None => invalid!("the secret {name} is not set; run `byleave secret set {name}`"),
        }
    }
}

fn label(name: &str) -> String {
    format!("secret {name}")
}
