//! Signing in with a passphrase, and the values that show that someone has signed in.

use byleave_store::{PersonId, PersonIdentity, Store, StoreError, Tx};
use byleave_wire::{Digest, Secret};
use jiff::Timestamp;

use super::{AccountType, Person, guesses, passphrase};
use crate::error::forbidden;
use crate::{AuthError, name};

/// A person who has shown who they are. Only this crate can make one.
///
/// It describes them as they were at that moment. [`is_current`] tells whether it still holds.
#[derive(Clone, Debug)]
pub struct SignedIn {
    identity: PersonIdentity,
    storage_name: String,
    name_freed_at: Option<Timestamp>,
    stamp: Digest,
    account_type: AccountType,
    groups: Vec<String>,
}

/// Evidence that a person gave their passphrase or used a passkey just now.
///
/// An open session is not enough to approve while an agent can drive the screen that shows it. Only
/// this crate can make a proof, and it cannot be cloned or stored.
#[derive(Debug)]
pub struct FreshProof {
    stamp: Digest,
}

/// Checks a person's passphrase. Wrong guesses make the next one wait.
pub fn sign_in(store: &Store, name: &str, passphrase: &Secret) -> Result<SignedIn, AuthError> {
    let (person, counter) = store.read(|tx| {
        let person = find_if_well_formed(tx, name)?;
        let counter = guesses::counter_for(name, person.as_ref());
        guesses::require_turn(tx, &counter)?;
        Ok::<_, AuthError>((person, counter))
    })?;

    // Hashing is slow, so it is done outside any transaction.
    let stored_hash = person.as_ref().and_then(Person::passphrase_hash);
    let is_right = passphrase::matches(passphrase, stored_hash);

    match person {
        Some(person) if is_right => {
            store.write(|tx| guesses::count_right(tx, &counter))?;
            Ok(SignedIn::new(name, &person))
        }
        _ => {
            store.write(|tx| guesses::count_wrong(tx, &counter))?;
            Err(AuthError::WrongPassphrase)
        }
    }
}

/// Checks a passphrase as [`sign_in`] does, and also returns the evidence that it was just given.
pub fn sign_in_with_proof(
    store: &Store,
    name: &str,
    passphrase: &Secret,
) -> Result<(SignedIn, FreshProof), AuthError> {
    let person = sign_in(store, name, passphrase)?;
    let proof = FreshProof::new(&person);
    Ok((person, proof))
}

/// The person who once signed in with this [stamp](SignedIn::stamp), as they are now.
///
/// It is `None` if they have since been removed, or their passphrase has changed.
pub fn resume(tx: &mut Tx, name: &str, stamp: Digest) -> Result<Option<SignedIn>, StoreError> {
    let Some(person) = tx.get::<Person>(name)? else {
        return Ok(None);
    };

    let signed_in = SignedIn::new(name, &person);
    if signed_in.stamp != stamp {
        return Ok(None);
    }
    Ok(Some(signed_in))
}

/// Whether this person still exists, and still has the passphrase with which they signed in.
pub fn is_current(tx: &mut Tx, person: &SignedIn) -> Result<bool, StoreError> {
    let current = resume(tx, person.name(), person.stamp)?;
    Ok(current.is_some())
}

/// Fails unless [`is_current`] holds.
///
/// Every change that a person makes calls this in its own transaction, because any time may have
/// passed since they signed in, and their name may be someone else's by now.
pub(crate) fn require_current(tx: &mut Tx, person: &SignedIn) -> Result<(), AuthError> {
    if !is_current(tx, person)? {
        return Err(AuthError::SignInEnded);
    }
    Ok(())
}

/// A stranger may send anything as a name, so only a possible one is looked up.
fn find_if_well_formed(tx: &mut Tx, name: &str) -> Result<Option<Person>, StoreError> {
    if name::check("a person", name).is_err() {
        return Ok(None);
    }
    tx.get(name)
}

impl SignedIn {
    pub(crate) fn new(name: &str, person: &Person) -> Self {
        let passphrase_hash = person.passphrase_hash().unwrap_or_default();

        Self {
            identity: PersonIdentity {
                name: name.to_owned(),
                id: person.id.clone(),
                added_at: person.added_at,
            },
            storage_name: person.storage_name.clone(),
            name_freed_at: person.name_freed_at,
            stamp: Digest::of_parts([person.id.as_str(), passphrase_hash]),
            account_type: person.account_type,
            groups: person.groups.clone(),
        }
    }

    /// The name by which maps, commands and pages refer to them.
    pub fn name(&self) -> &str {
        &self.identity.name
    }

    /// What tells them from every other holder of their name.
    pub fn id(&self) -> &PersonId {
        &self.identity.id
    }

    /// The key of their private folders and familiar hosts. Nobody else ever has the same.
    pub fn storage_name(&self) -> &str {
        &self.storage_name
    }

    /// What picks their records out of the log.
    pub fn log_identity(&self) -> &PersonIdentity {
        &self.identity
    }

    /// Whether a list of names that was written at `written_at` means this person.
    ///
    /// A name means whoever held it then or, if nobody did, the first to take it afterwards. So an
    /// approver can answer a request that is older than their first sign-in, but not one that was
    /// put to an earlier holder of their name.
    pub fn is_named_in(&self, names: &[String], written_at: Timestamp) -> bool {
        let meant_another = self
            .name_freed_at
            .is_some_and(|freed_at| written_at <= freed_at);

        !meant_another && names.contains(&self.identity.name)
    }

    /// What a session keeps, to [`resume`] later. It changes with the id and with the passphrase.
    pub fn stamp(&self) -> Digest {
        self.stamp
    }

    /// Their groups at the identity provider.
    pub fn groups(&self) -> &[String] {
        &self.groups
    }

    /// Whether they are an admin. The owner is one.
    pub fn is_admin(&self) -> bool {
        self.account_type != AccountType::Member
    }

    pub(super) fn is_owner(&self) -> bool {
        self.account_type == AccountType::Owner
    }

    /// Fails for a member. `action` completes the sentence "only the owner or an admin may …".
    pub fn require_admin(&self, action: &str) -> Result<(), AuthError> {
        if !self.is_admin() {
            let name = self.name();
            forbidden!("only the owner or an admin may {action}, and {name} is neither");
        }
        Ok(())
    }

    /// As [`Self::require_admin`], but anyone may act for themselves.
    pub fn require_self_or_admin(&self, person: &str, action: &str) -> Result<(), AuthError> {
        if self.name() == person {
            return Ok(());
        }
        self.require_admin(action)
    }
}

impl FreshProof {
    pub(crate) fn new(person: &SignedIn) -> Self {
        Self {
            stamp: person.stamp,
        }
    }

    /// Whether it was this person who gave the proof.
    pub fn is_for(&self, person: &SignedIn) -> bool {
        self.stamp == person.stamp
    }
}
