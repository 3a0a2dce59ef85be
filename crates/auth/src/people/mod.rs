//! The people who approve, pair and administer. Every function here blocks.
//!
//! A person has a name, by which maps and commands refer to them, and an id. The name can be given
//! to someone else once the person is removed. The id never is, and the newcomer inherits nothing.

mod guesses;
mod passphrase;
mod person;
mod signed_in;

use std::path::Path;

use byleave_store::{Entry, Store, StoreError, Tx};
use byleave_wire::Secret;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::json;

pub(crate) use self::person::SignInMethod;
pub use self::person::{AccountType, Person};
pub(crate) use self::signed_in::require_current;
pub use self::signed_in::{FreshProof, SignedIn, is_current, resume, sign_in, sign_in_with_proof};
use crate::change::record_change;
use crate::error::{forbidden, invalid};
use crate::{AuthError, agents, login, name};

/// When the last holder of a name was removed. It is stored under the name until that is reused.
#[derive(Serialize, Deserialize)]
struct FreedName {
    at: Timestamp,
}

impl Entry for FreedName {
    const KIND: &'static str = "freed_name";
}

/// Every person with their name, in the order of the names.
pub fn list(store: &Store) -> Result<Vec<(String, Person)>, StoreError> {
    store.read(|tx| tx.list(""))
}

/// Adds the first person. It fails when there is one already.
pub fn add_owner(store: &Store, name: &str, passphrase: &Secret) -> Result<SignedIn, AuthError> {
    let method = SignInMethod::Passphrase(passphrase::hash(passphrase)?);

    store.write(|tx| {
        if tx.count::<Person>("")? > 0 {
            invalid!("there is an owner already, who must sign in to add {name}");
        }

        let owner = Person::new(AccountType::Owner, method, tx.now());
        insert(tx, name, name, owner)
    })
}

/// Adds a member or an admin. Without a passphrase, they sign in at the organisation's provider.
pub fn add(
    store: &Store,
    by: &SignedIn,
    name: &str,
    passphrase: Option<&Secret>,
    admin: bool,
) -> Result<(), AuthError> {
    by.require_admin("add people")?;

    let method = match passphrase {
        Some(passphrase) => SignInMethod::Passphrase(passphrase::hash(passphrase)?),
        None => SignInMethod::Invited,
    };
    let account_type = if admin {
        AccountType::Admin
    } else {
        AccountType::Member
    };

    store.write(|tx| {
        require_current(tx, by)?;

        let person = Person::new(account_type, method, tx.now());
        insert(tx, by.name(), name, person)?;
        Ok(())
    })
}

/// Sets a passphrase. A person may set their own, an admin a member's, and the owner anyone's.
pub fn set_passphrase(
    store: &Store,
    by: &SignedIn,
    name: &str,
    passphrase: &Secret,
) -> Result<(), AuthError> {
    let hash = passphrase::hash(passphrase)?;

    store.write(|tx| {
        require_current(tx, by)?;

        let mut person = find(tx, name)?;
        if by.id() != &person.id {
            require_authority_over(by, &person, "change another's passphrase")?;
        }
        if !person.has_passphrase() {
            invalid!("{name} signs in at the identity provider, and has no passphrase");
        }

        person.method = SignInMethod::Passphrase(hash);
        tx.put(name, &person, None)?;
        guesses::forget(tx, &person.storage_name)?;

        let details = json!({ "person": name });
        record_change(tx, by.name(), "person passphrase", &details)
    })
}

/// Removes a person with their agents, their passkeys and their sign-ins to servers.
///
/// Once it returns, no process begins to send a call for them.
pub fn remove(store: &Store, home: &Path, by: &SignedIn, name: &str) -> Result<(), AuthError> {
    let unpaired = store.write(|tx| {
        require_current(tx, by)?;

        let person = find(tx, name)?;
        if person.account_type == AccountType::Owner {
            invalid!("the owner cannot be removed");
        }
        require_authority_over(by, &person, "remove people")?;

        tx.remove::<Person>(name)?;
        tx.put(name, &FreedName { at: tx.now() }, None)?;
        remove_entries_under(tx, name)?;
        let unpaired = agents::remove_all_of(tx, name)?;

        let details = json!({ "person": name, "agents": unpaired });
        record_change(tx, by.name(), "person remove", &details)?;
        Ok(unpaired)
    })?;

    agents::finish_revoking(store, home, &unpaired)
}

pub(crate) fn find(tx: &mut Tx, name: &str) -> Result<Person, AuthError> {
    let person = tx.get(name)?;
    person.ok_or_else(|| AuthError::NoSuchPerson(name.to_owned()))
}

/// Stores a new person under a name that must be free. `by` is for the log.
pub(crate) fn insert(
    tx: &mut Tx,
    by: &str,
    name: &str,
    mut person: Person,
) -> Result<SignedIn, AuthError> {
    name::check("a person", name)?;
    if tx.get::<Person>(name)?.is_some() {
        invalid!("there is already a person named {name}");
    }

    if let Some(freed) = tx.get::<FreedName>(name)? {
        person.name_freed_at = Some(freed.at);
        tx.remove::<FreedName>(name)?;
    }
    // A call that was in flight when the earlier holder was removed may have left something since.
    remove_entries_under(tx, name)?;
    tx.put(name, &person, None)?;

    let details = json!({ "person": name, "standing": person.account_type });
    record_change(tx, by, "person add", &details)?;
    Ok(SignedIn::new(name, &person))
}

/// Removes what is stored under a person's name, and would pass to its next holder.
fn remove_entries_under(tx: &mut Tx, name: &str) -> Result<(), AuthError> {
    #[cfg(feature = "passkeys")]
    crate::passkeys::remove_all_of(tx, name)?;

    login::remove_all_of(tx, name)
}

/// An admin may change a member's account, and only the owner an admin's.
fn require_authority_over(by: &SignedIn, other: &Person, action: &str) -> Result<(), AuthError> {
    by.require_admin(action)?;

    if other.account_type != AccountType::Member && !by.is_owner() {
        forbidden!("only the owner may change the account of an admin");
    }
    Ok(())
}
