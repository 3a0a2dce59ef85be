//! The people who approve, pair and administer. Every function here blocks.

use std::path::Path;

use byleave_store::{Entry, Store, StoreError, Tx};
use byleave_wire::{Digest, Secret, random_id, reveal_line};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::change::record;
use crate::error::invalid;
use crate::passphrase::{self, Guesses};
use crate::{AuthError, agents, login, name};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Standing {
    /// The first person: an admin who cannot be removed.
    Owner,
    Admin,
    Member,
}

impl Standing {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Owner => "owner",
            Self::Admin => "admin",
            Self::Member => "member",
        }
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Person {
    pub standing: Standing,
    /// As the identity provider gave them at the last sign-in.
    pub groups: Vec<String>,
    pub added_at: Timestamp,
    pub(crate) id: String,
    pub(crate) proof: Proof,
}

impl Entry for Person {
    const KIND: &'static str = "person";
}

/// How a person signs in. An account has one way only, so the provider can never claim a local account.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Proof {
    Passphrase(String),
    /// Added by name, for the first account of the provider that bears the name.
    Invited,
    Provider {
        issuer: String,
        subject: String,
        invited: bool,
    },
}

impl Person {
    pub(crate) fn new(standing: Standing, proof: Proof) -> Self {
        Self {
            standing,
            groups: Vec::new(),
            added_at: Timestamp::now(),
            id: random_id(),
            proof,
        }
    }

    pub fn has_passphrase(&self) -> bool {
        self.hash().is_some()
    }

    /// Whether they may be here with these groups. Only someone who came in through a group depends on one.
    pub(crate) fn is_admitted(&self, groups: &[String], admit_groups: &[String]) -> bool {
        !matches!(self.proof, Proof::Provider { invited: false, .. })
            || groups.iter().any(|group| admit_groups.contains(group))
    }

    fn hash(&self) -> Option<&str> {
        match &self.proof {
            Proof::Passphrase(hash) => Some(hash),
            Proof::Invited | Proof::Provider { .. } => None,
        }
    }
}

/// Proof that a person has shown who they are.
#[derive(Clone, Debug)]
pub struct SignedIn {
    name: String,
    id: String,
    stamp: Digest,
    admin: bool,
    groups: Vec<String>,
}

impl SignedIn {
    pub(crate) fn new(name: &str, person: &Person) -> Self {
        let stamp = Digest::of_parts([&person.id, person.hash().unwrap_or_default()]);
        let (admin, groups) = (person.standing != Standing::Member, person.groups.clone());
        Self {
            name: name.into(),
            id: person.id.clone(),
            stamp,
            admin,
            groups,
        }
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    /// Differs for a later person of the same name.
    pub(crate) fn id(&self) -> &str {
        &self.id
    }

    /// Changes with the passphrase, and differs for a later person of the same name.
    pub fn stamp(&self) -> Digest {
        self.stamp
    }

    pub fn groups(&self) -> &[String] {
        &self.groups
    }

    pub fn is_admin(&self) -> bool {
        self.admin
    }

    /// `action` completes "only the owner or an admin may …".
    pub fn require_admin(&self, action: &str) -> Result<(), AuthError> {
        if self.admin {
            return Ok(());
        }
        Err(AuthError::Forbidden(format!(
            "only the owner or an admin may {action}, and {} is neither",
            self.name
        )))
    }

    pub fn require_self_or_admin(&self, person: &str, action: &str) -> Result<(), AuthError> {
        if self.name == person {
            Ok(())
        } else {
            self.require_admin(action)
        }
    }
}

/// Evidence that a person gave their passphrase or used a passkey just now.
///
/// An open session is not enough to approve while an agent can drive the screen that shows it. Only
/// this crate can make a proof, and it cannot be cloned or stored.
#[derive(Debug)]
pub struct FreshProof {
    stamp: Digest,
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

/// Whether this person still exists, and still has the passphrase with which they signed in.
pub fn is_current(tx: &mut Tx, person: &SignedIn) -> Result<bool, StoreError> {
    let current = resume(tx, person.name(), person.stamp())?;
    Ok(current.is_some())
}

pub fn sign_in(store: &Store, name: &str, passphrase: &Secret) -> Result<SignedIn, AuthError> {
    let well_formed = name::check("a person", name).is_ok();
    let (person, account) = store.read(|tx| {
        let person = if well_formed {
            tx.get::<Person>(name)?
        } else {
            None
        };
        // Unknown names back off like known ones. They share 256 counters, so that they cannot fill the store.
        let account = if person.is_some() {
            name.into()
        } else {
            format!("?{:.2}", Digest::of(name))
        };
        Guesses::admit(tx, &account)?;
        Ok::<_, AuthError>((person, account))
    })?;
    let right = passphrase::matches(passphrase, person.as_ref().and_then(Person::hash));
    store.write(|tx| Guesses::settle(tx, &account, right))?;
    person
        .filter(|_| right)
        .map(|person| SignedIn::new(name, &person))
        .ok_or(AuthError::WrongPassphrase)
}

/// The person who once signed in with this stamp, unless they have since been removed or changed their passphrase.
pub fn resume(tx: &mut Tx, name: &str, stamp: Digest) -> Result<Option<SignedIn>, StoreError> {
    Ok(tx
        .get::<Person>(name)?
        .map(|person| SignedIn::new(name, &person))
        .filter(|person| person.stamp == stamp))
}

pub fn list(store: &Store) -> Result<Vec<(String, Person)>, StoreError> {
    store.read(|tx| tx.list(""))
}

/// Adds the first person. It fails when there is one already.
pub fn add_owner(store: &Store, name: &str, passphrase: &Secret) -> Result<SignedIn, AuthError> {
    let owner = Person::new(
        Standing::Owner,
        Proof::Passphrase(passphrase::hash(passphrase)?),
    );
    store.write(|tx| {
        if tx.count::<Person>("")? > 0 {
            invalid!("there is an owner already, who must sign in to add {name}");
        }
        insert(tx, name, name, &owner)
    })?;
    Ok(SignedIn::new(name, &owner))
}

/// Adds a person. Without a passphrase, they sign in at the organisation's provider.
pub fn add(
    store: &Store,
    by: &SignedIn,
    name: &str,
    passphrase: Option<&Secret>,
    admin: bool,
) -> Result<(), AuthError> {
    by.require_admin("add people")?;
    let proof = passphrase
        .map(passphrase::hash)
        .transpose()?
        .map_or(Proof::Invited, Proof::Passphrase);
    let person = Person::new(
        if admin {
            Standing::Admin
        } else {
            Standing::Member
        },
        proof,
    );
    store.write(|tx| insert(tx, by.name(), name, &person))
}

/// A person changes their own passphrase. An admin resets a member's, and the owner anyone's.
pub fn set_passphrase(
    store: &Store,
    by: &SignedIn,
    name: &str,
    passphrase: &Secret,
) -> Result<(), AuthError> {
    let hash = passphrase::hash(passphrase)?;
    store.write(|tx| {
        let mut person = find(tx, name)?;
        if by.name() != name {
            require_higher_standing(tx, by, &person, "change another's passphrase")?;
        }
        if !person.has_passphrase() {
            invalid!("{name} signs in at the identity provider, and has no passphrase");
        }
        person.proof = Proof::Passphrase(hash);
        tx.put(name, &person, None)?;
        tx.remove::<Guesses>(name)?;
        record(
            tx,
            by.name(),
            "person passphrase",
            &json!({ "person": name }),
        )
    })
}

/// Removes a person with their agents and their sign-ins to servers.
pub fn remove(store: &Store, home: &Path, by: &SignedIn, name: &str) -> Result<(), AuthError> {
    let unpaired = store.write(|tx| {
        let person = find(tx, name)?;
        if person.standing == Standing::Owner {
            invalid!("the owner cannot be removed");
        }
        require_higher_standing(tx, by, &person, "remove people")?;
        tx.remove::<Person>(name)?;
        login::forget(tx, Some(name))?;
        let unpaired = agents::remove_all_of(tx, name)?;
        record(
            tx,
            by.name(),
            "person remove",
            &json!({ "person": name, "agents": unpaired }),
        )?;
        Ok(unpaired)
    })?;
    agents::finish_revoking(home, &unpaired)
}

pub(crate) fn find(tx: &mut Tx, name: &str) -> Result<Person, AuthError> {
    match tx.get(name)? {
        Some(person) => Ok(person),
        None => invalid!(
            "there is no person named {}; `byleave person list` shows them",
            reveal_line(name)
        ),
    }
}

pub(crate) fn insert(tx: &mut Tx, by: &str, name: &str, person: &Person) -> Result<(), AuthError> {
    name::check("a person", name)?;
    if tx.get::<Person>(name)?.is_some() {
        invalid!("there is already a person named {name}");
    }
    tx.put(name, person, None)?;
    record(
        tx,
        by,
        "person add",
        &json!({ "person": name, "standing": person.standing }),
    )
}

fn require_higher_standing(
    tx: &mut Tx,
    by: &SignedIn,
    other: &Person,
    action: &str,
) -> Result<(), AuthError> {
    by.require_admin(action)?;
    if other.standing != Standing::Member && find(tx, by.name())?.standing != Standing::Owner {
        return Err(AuthError::Forbidden(
            "only the owner may change the account of an admin".into(),
        ));
    }
    Ok(())
}
