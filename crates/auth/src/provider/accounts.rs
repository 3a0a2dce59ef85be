//! Which person an account at the provider is. Every function here blocks.
//!
//! An account is recognised by its subject, which never changes. Its name or address matters only
//! at its first sign-in, so whoever is given that address later does not become the same person.

use std::collections::BTreeSet;

use byleave_policy::settings::ProviderSettings;
use byleave_store::{Entry, Store, Tx};
use byleave_wire::Digest;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::Claims;
use crate::agents::{self, Agent, AuthMethod};
use crate::change::record_change;
use crate::error::{forbidden, invalid};
use crate::oauth::quoted;
use crate::people::{self, AccountType, Person, SignInMethod};
use crate::{AuthError, Capability, Granted, SignedIn, name};

/// A person's name. It is stored under a digest of their issuer and subject.
#[derive(Serialize, Deserialize)]
struct NameOfSubject(String);

impl Entry for NameOfSubject {
    const KIND: &'static str = "provider_subject";
}

/// Finds or adds the person, and stores their groups for the agents that act for them.
pub fn sign_in(
    store: &Store,
    settings: &ProviderSettings,
    claims: &Claims,
) -> Result<SignedIn, AuthError> {
    // This has its own transaction, so that a lost group is stored even if that refuses the person.
    store.write(|tx| update_groups(tx, settings, claims))?;

    store.write(|tx| admit(tx, settings, claims))
}

/// Finds or adds the person, and pairs their client with `scopes`. Also returns the agent's name.
pub fn pair_client(
    store: &Store,
    settings: &ProviderSettings,
    claims: &Claims,
    scopes: &BTreeSet<Capability>,
) -> Result<(SignedIn, String), AuthError> {
    let client_id = claims.client_id().unwrap_or("client");

    store.write(|tx| {
        let person = admit(tx, settings, claims)?;
        let name = agents::name_for_client(&person, client_id, client_id);

        match tx.get::<Agent>(&name)? {
            Some(agent) => grant_new_scopes(tx, &name, agent, scopes)?,
            None => {
                let granted = Granted::new(scopes.iter().cloned(), None);
                let method = AuthMethod::Provider { scopes_grant: true };
                let agent = Agent::new(person.name(), granted, method, tx.now());
                agents::save_grants(tx, person.name(), "pair", &name, &agent)?;
            }
        }
        Ok((person, name))
    })
}

fn grant_new_scopes(
    tx: &mut Tx,
    name: &str,
    mut agent: Agent,
    scopes: &BTreeSet<Capability>,
) -> Result<(), AuthError> {
    if !matches!(agent.method, AuthMethod::Provider { scopes_grant: true }) {
        return Ok(());
    }

    let before = agent.granted.clone();
    for scope in scopes {
        agent.granted.add(scope.clone(), None);
    }

    // Every new token comes this way, and most bring nothing that is worth a line in the log.
    if agent.granted == before {
        return Ok(());
    }
    agents::save_grants(tx, &agent.person, "grant", name, &agent)
}

fn update_groups(
    tx: &mut Tx,
    settings: &ProviderSettings,
    claims: &Claims,
) -> Result<(), AuthError> {
    let Some((name, mut person)) = find_by_subject(tx, settings, claims)? else {
        return Ok(());
    };

    // Providers list groups in no fixed order, and a new order is no change.
    let groups = claims.list(&settings.groups_claim);
    if BTreeSet::from_iter(&groups) == BTreeSet::from_iter(&person.groups) {
        return Ok(());
    }

    person.groups = groups;
    tx.put(&name, &person, None)?;

    let details = json!({ "person": name, "groups": person.groups });
    record_change(tx, &name, "person groups", &details)
}

/// The person that these claims describe. They are added, if this is their first visit.
fn admit(tx: &mut Tx, settings: &ProviderSettings, claims: &Claims) -> Result<SignedIn, AuthError> {
    if let Some((name, person)) = find_by_subject(tx, settings, claims)? {
        let groups = claims.list(&settings.groups_claim);
        if !person.is_admitted(&groups, &settings.admit_groups) {
            forbidden!("{name} is no longer in a group that is admitted here");
        }
        return Ok(SignedIn::new(&name, &person));
    }

    let name = claimed_name(settings, claims)?;
    let signed_in = match tx.get::<Person>(name)? {
        Some(person) => bind_invited(tx, settings, claims, name, person)?,
        None => add_through_group(tx, settings, claims, name)?,
    };

    let key = subject_key(settings, claims)?;
    tx.put(&key, &NameOfSubject(name.to_owned()), None)?;
    Ok(signed_in)
}

/// Binds a person whom an admin added by name to the first account that bears the name.
fn bind_invited(
    tx: &mut Tx,
    settings: &ProviderSettings,
    claims: &Claims,
    name: &str,
    mut person: Person,
) -> Result<SignedIn, AuthError> {
    if person.method != SignInMethod::Invited {
        forbidden!("the name {name} belongs to another account here");
    }

    person.groups = claims.list(&settings.groups_claim);
    person.method = SignInMethod::Provider {
        issuer: settings.issuer.clone(),
        subject: claims.subject()?.to_owned(),
        invited: true,
    };
    tx.put(name, &person, None)?;

    let details = json!({ "person": name, "issuer": settings.issuer });
    record_change(tx, name, "person bound", &details)?;
    Ok(SignedIn::new(name, &person))
}

/// Adds a member whom nobody invited, if they are in one of the groups that the map admits.
fn add_through_group(
    tx: &mut Tx,
    settings: &ProviderSettings,
    claims: &Claims,
    name: &str,
) -> Result<SignedIn, AuthError> {
    let method = SignInMethod::Provider {
        issuer: settings.issuer.clone(),
        subject: claims.subject()?.to_owned(),
        invited: false,
    };
    let mut person = Person::new(AccountType::Member, method, tx.now());
    person.groups = claims.list(&settings.groups_claim);

    // A member must not be the first person, or no owner could ever be added.
    let has_owner = tx.count::<Person>("")? > 0;
    if !has_owner || !person.is_admitted(&person.groups, &settings.admit_groups) {
        forbidden!(
            "{name} has no account here; an admin can run `byleave person add {name} --oidc`"
        );
    }
    people::insert(tx, name, name, person)
}

fn find_by_subject(
    tx: &mut Tx,
    settings: &ProviderSettings,
    claims: &Claims,
) -> Result<Option<(String, Person)>, AuthError> {
    let Some(NameOfSubject(name)) = tx.get(&subject_key(settings, claims)?)? else {
        return Ok(None);
    };
    let Some(person) = tx.get::<Person>(&name)? else {
        return Ok(None);
    };

    // The person may have been removed since, and the name given to another.
    let SignInMethod::Provider {
        issuer, subject, ..
    } = &person.method
    else {
        return Ok(None);
    };
    if *issuer != settings.issuer || subject != claims.subject()? {
        return Ok(None);
    }
    Ok(Some((name, person)))
}

/// The name that a new account gets.
fn claimed_name<'a>(settings: &ProviderSettings, claims: &'a Claims) -> Result<&'a str, AuthError> {
    let claim = &settings.name_claim;
    let Some(name) = claims.text(claim) else {
        invalid!(
            "the provider sent no claim {}; set `name_claim` to one that it sends",
            quoted(claim)
        );
    };

    if claim == "email" && !claims.is_email_verified() {
        invalid!(
            "the provider has not verified the address {}; verify it, or set `name_claim`",
            quoted(name)
        );
    }

    name::check("a person", name)?;
    Ok(name)
}

fn subject_key(settings: &ProviderSettings, claims: &Claims) -> Result<String, AuthError> {
    let digest = Digest::of_parts([&settings.issuer, claims.subject()?]);
    Ok(digest.to_string())
}
