//! Passkeys, by WebAuthn. Every function here blocks.
//!
//! A passkey is bound to the inbox's host name, and each use of it to the inbox's exact origin.
//! Adding one and using one both take two steps: byleave gives the browser a challenge, and then
//! checks the browser's response.

mod ceremony;

use byleave_store::{Entry, StoreError, Tx};
use byleave_wire::{Digest, random_id};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use url::Url;
use webauthn_rs::prelude::{
    Passkey, PasskeyAuthentication, PasskeyRegistration, PublicKeyCredential,
    RegisterPublicKeyCredential, Uuid,
};
use webauthn_rs::{Webauthn, WebauthnBuilder};

use self::ceremony::Ceremony;
use crate::change::{log_event, remove_all};
use crate::error::forbidden;
use crate::{AuthError, FreshProof, SignedIn, Vault, people};

const MAX_LABEL_CHARS: usize = 60;

/// A person's passkey. It is stored under `NAME/ID`.
#[derive(Serialize, Deserialize)]
pub struct StoredPasskey {
    pub id: String,
    /// What the person calls it.
    pub label: String,
    pub added: Timestamp,
    /// The person's stamp when they added it. So a passkey ends when the passphrase changes, and
    /// never serves a later holder of the name.
    stamp: Digest,
    key: Passkey,
}

impl Entry for StoredPasskey {
    const KIND: &'static str = "passkey";
}

/// byleave, as the site at which people's passkeys are registered.
pub struct RelyingParty {
    vault: Vault,
    webauthn: Webauthn,
}

/// What must be remembered while the browser creates a passkey.
#[derive(Serialize, Deserialize)]
struct PendingPasskey {
    label: String,
    registration: PasskeyRegistration,
}

/// The passkeys with which the named person can sign in now.
pub fn list(tx: &mut Tx, name: &str) -> Result<Vec<StoredPasskey>, StoreError> {
    let mut current = Vec::new();

    for (_, passkey) in tx.list::<StoredPasskey>(&key_of(name, ""))? {
        if people::resume(tx, name, passkey.stamp)?.is_some() {
            current.push(passkey);
        }
    }
    Ok(current)
}

/// Removes one of a person's own passkeys. One that is gone already is no error.
pub fn remove(tx: &mut Tx, person: &SignedIn, id: &str) -> Result<(), AuthError> {
    people::require_current(tx, person)?;

    if tx.remove::<StoredPasskey>(&key_of(person.name(), id))? {
        log_event(tx, person.name(), "passkey remove", &json!({ "id": id }))?;
    }
    Ok(())
}

pub(crate) fn remove_all_of(tx: &mut Tx, name: &str) -> Result<(), AuthError> {
    remove_all::<StoredPasskey>(tx, &key_of(name, ""))
}

impl RelyingParty {
    /// The relying party for the inbox at `origin`, which must have a host name.
    pub fn new(vault: &Vault, origin: &Url) -> Result<Self, AuthError> {
        let host_name = origin.domain().unwrap_or_default();
        let Ok(builder) = WebauthnBuilder::new(host_name, origin) else {
            forbidden!("passkeys need the inbox to have a host name, not an IP address");
        };
        let webauthn = builder
            .rp_name("byleave")
            .build()
            .map_err(AuthError::internal)?;

        Ok(Self {
            vault: vault.clone(),
            webauthn,
        })
    }

    /// The challenge with which a browser creates a passkey.
    ///
    /// A session is not enough for this: whatever drives the browser could add its own passkey.
    pub fn begin_registration(
        &self,
        person: &SignedIn,
        proof: &FreshProof,
        label: &str,
    ) -> Result<Value, AuthError> {
        if !proof.is_for(person) {
            return Err(AuthError::SignInEnded);
        }

        let name = person.name();
        let existing = self.vault.store().read(|tx| list(tx, name))?;
        let excluded = existing
            .iter()
            .map(|passkey| passkey.key.cred_id().clone())
            .collect();

        // Every byleave on a machine has the host name `localhost`. If two used the same user
        // handle, a passkey for one would replace the passkey for the other.
        let digest = Digest::of(person.stamp());
        let user_handle = Uuid::from_slice(&digest.0[..16]).map_err(AuthError::internal)?;
        let (options, registration) = self
            .webauthn
            .start_passkey_registration(user_handle, name, name, Some(excluded))
            .map_err(AuthError::internal)?;

        let pending = PendingPasskey {
            label: label.chars().take(MAX_LABEL_CHARS).collect(),
            registration,
        };
        Ceremony::begin(&self.vault, &registration_purpose(person), pending, options)
    }

    /// Stores the passkey that the browser created. `response` is the JSON that the page sends.
    pub fn finish_registration(&self, person: &SignedIn, response: &str) -> Result<(), AuthError> {
        let (ceremony, credential): (Ceremony<PendingPasskey>, RegisterPublicKeyCredential) =
            Ceremony::resume(&self.vault, &registration_purpose(person), response)?;
        let key = self
            .webauthn
            .finish_passkey_registration(&credential, &ceremony.state.registration)
            .map_err(|_| AuthError::WrongPasskey)?;

        self.vault.store().write(|tx| {
            people::require_current(tx, person)?;
            ceremony.spend(tx)?;

            let passkey = StoredPasskey {
                id: random_id(),
                label: ceremony.state.label,
                added: tx.now(),
                stamp: person.stamp(),
                key,
            };
            tx.put(&key_of(person.name(), &passkey.id), &passkey, None)?;

            let details = json!({ "id": passkey.id, "label": passkey.label });
            log_event(tx, person.name(), "passkey add", &details)
        })
    }

    /// The challenge that one of the named person's passkeys must sign. Anyone may ask for it.
    pub fn begin_sign_in(&self, name: &str) -> Result<Value, AuthError> {
        let stored = self.vault.store().read(|tx| list(tx, name))?;
        let keys: Vec<Passkey> = stored.into_iter().map(|passkey| passkey.key).collect();
        if keys.is_empty() {
            forbidden!(
                "that name has no passkey. Use the passphrase, then add one on your own page"
            );
        }

        let (options, state) = self
            .webauthn
            .start_passkey_authentication(&keys)
            .map_err(AuthError::internal)?;
        Ceremony::begin(&self.vault, &sign_in_purpose(name), state, options)
    }

    /// Checks the browser's signature. `response` is the JSON that the page sends.
    pub fn finish_sign_in(
        &self,
        name: &str,
        response: &str,
    ) -> Result<(SignedIn, FreshProof), AuthError> {
        let (ceremony, credential): (Ceremony<PasskeyAuthentication>, PublicKeyCredential) =
            Ceremony::resume(&self.vault, &sign_in_purpose(name), response)?;
        let used = self
            .webauthn
            .finish_passkey_authentication(&credential, &ceremony.state)
            .map_err(|_| AuthError::WrongPasskey)?;

        let person = self.vault.store().write(|tx| {
            ceremony.spend(tx)?;

            // The passkey may have been removed since the challenge was made.
            let mut passkey = list(tx, name)?
                .into_iter()
                .find(|passkey| passkey.key.cred_id() == used.cred_id())
                .ok_or(AuthError::WrongPasskey)?;

            // Its signature counter is kept, so that a copy of the passkey can be noticed.
            passkey.key.update_credential(&used);
            tx.put(&key_of(name, &passkey.id), &passkey, None)?;

            people::resume(tx, name, passkey.stamp)?.ok_or(AuthError::WrongPasskey)
        })?;

        let proof = FreshProof::new(&person);
        Ok((person, proof))
    }
}

/// It holds the stamp, so that nobody but the person who gave the proof can finish the ceremony.
fn registration_purpose(person: &SignedIn) -> String {
    format!("passkey registration {}", person.stamp())
}

fn sign_in_purpose(name: &str) -> String {
    format!("passkey sign-in {name}")
}

fn key_of(name: &str, id: &str) -> String {
    format!("{name}/{id}")
}
