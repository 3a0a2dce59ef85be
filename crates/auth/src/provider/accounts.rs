//! Which person an account at the provider is. It is bound by its subject: a name only labels a new account.

use std::collections::BTreeSet;

use byleave_policy::settings::ProviderSettings;
use byleave_store::{Entry, Store, Tx};
use byleave_wire::Digest;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::Claims;
use crate::agents::{self, Agent, AgentProof};
use crate::change::record;
use crate::error::invalid;
use crate::oauth::quoted;
use crate::people::{self, Person, Proof, Standing};
use crate::{AuthError, Capability, Granted, SignedIn, name};

/// The name of the person that an issuer's subject is.
#[derive(Serialize, Deserialize)]
struct Subject(String);

impl Entry for Subject {
    const KIND: &'static str = "provider_subject";
}

/// Finds or makes the person, and keeps their groups for the agents that act for them.
pub fn sign_in(
    store: &Store,
    settings: &ProviderSettings,
    claims: &Claims,
) -> Result<SignedIn, AuthError> {
    let groups = claims.list(&settings.groups_claim);
    // Lost groups are written down even when that ends the person's admission.
    store.write(|tx| {
        let Some((name, mut person)) = known(tx, settings, claims)? else {
            return Ok(());
        };
        if person.groups == groups {
            return Ok(());
        }
        person.groups = groups;
        tx.put(&name, &person, None)?;
        record(
            tx,
            &name,
            "person groups",
            &json!({ "person": name, "groups": person.groups }),
        )
    })?;
    store.write(|tx| admit(tx, settings, claims))
}

/// Finds or makes the person, and the agent that their client is. Returns the agent's name too.
pub fn pair_client(
    store: &Store,
    settings: &ProviderSettings,
    claims: &Claims,
    scopes: &BTreeSet<Capability>,
) -> Result<(SignedIn, String), AuthError> {
    let client = ["client_id", "azp", "cid", "appid"]
        .iter()
        .find_map(|claim| claims.text(claim))
        .unwrap_or("client");
    store.write(|tx| {
        let person = admit(tx, settings, claims)?;
        let name = agents::name_for_client(&person, client, client);
        let stored = tx.get::<Agent>(&name)?;
        let before = stored.as_ref().map(|agent| agent.granted.clone());
        let fresh = || {
            Agent::new(
                person.name(),
                Granted::default(),
                AgentProof::Provider { scopes_grant: true },
            )
        };
        let mut agent = stored.unwrap_or_else(fresh);
        if matches!(agent.proof, AgentProof::Provider { scopes_grant: true }) {
            scopes
                .iter()
                .for_each(|scope| agent.granted.add(scope.clone(), None));
        }
        if before.as_ref() != Some(&agent.granted) {
            agents::save(
                tx,
                person.name(),
                if before.is_some() { "grant" } else { "pair" },
                &name,
                &agent,
            )?;
        }
        Ok((person, name))
    })
}

fn admit(tx: &mut Tx, settings: &ProviderSettings, claims: &Claims) -> Result<SignedIn, AuthError> {
    let groups = claims.list(&settings.groups_claim);
    if let Some((name, person)) = known(tx, settings, claims)? {
        if !person.is_admitted(&groups, &settings.admit_groups) {
            return Err(AuthError::Forbidden(format!(
                "{name} is no longer in a group that is admitted here"
            )));
        }
        return Ok(SignedIn::new(&name, &person));
    }

    let name = name_of(settings, claims)?;
    let (issuer, subject) = (settings.issuer.clone(), subject(claims)?.to_owned());
    let person = match tx.get::<Person>(name)? {
        Some(invited) if invited.proof == Proof::Invited => {
            let person = Person {
                proof: Proof::Provider {
                    issuer,
                    subject,
                    invited: true,
                },
                groups,
                ..invited
            };
            tx.put(name, &person, None)?;
            record(
                tx,
                name,
                "person bound",
                &json!({ "person": name, "issuer": settings.issuer }),
            )?;
            person
        }
        Some(_) => {
            return Err(AuthError::Forbidden(format!(
                "the name {name} belongs to another account here"
            )));
        }
        None => {
            let proof = Proof::Provider {
                issuer,
                subject,
                invited: false,
            };
            let person = Person {
                groups,
                ..Person::new(Standing::Member, proof)
            };
            if !person.is_admitted(&person.groups, &settings.admit_groups)
                || tx.count::<Person>("")? == 0
            {
                return Err(AuthError::Forbidden(format!(
                    "{name} has no account here; an admin can run `byleave person add {name} --oidc`"
                )));
            }
            people::insert(tx, name, name, &person)?;
            person
        }
    };
    tx.put(&subject_key(settings, claims)?, &Subject(name.into()), None)?;
    Ok(SignedIn::new(name, &person))
}

fn known(
    tx: &mut Tx,
    settings: &ProviderSettings,
    claims: &Claims,
) -> Result<Option<(String, Person)>, AuthError> {
    let Some(Subject(name)) = tx.get(&subject_key(settings, claims)?)? else {
        return Ok(None);
    };
    // The person may have been removed since, and the name given to another.
    let is_same = |person: &Person| {
        matches!(&person.proof, Proof::Provider { issuer, subject, .. }
            if *issuer == settings.issuer && claims.text("sub") == Some(subject))
    };
    Ok(tx
        .get::<Person>(&name)?
        .filter(is_same)
        .map(|person| (name, person)))
}

fn name_of<'a>(settings: &ProviderSettings, claims: &'a Claims) -> Result<&'a str, AuthError> {
    let claim = &settings.name_claim;
    let Some(name) = claims.text(claim) else {
        invalid!(
            "the provider sent no claim {}; set `name_claim` to one that it sends",
            quoted(claim)
        );
    };
    let verified = claims.0.get("email_verified");
    if claim == "email"
        && verified != Some(&Value::Bool(true))
        && claims.text("email_verified") != Some("true")
    {
        invalid!(
            "the provider has not verified the address {}; verify it, or set `name_claim`",
            quoted(name)
        );
    }
    name::check("a person", name).map(|()| name)
}

fn subject(claims: &Claims) -> Result<&str, AuthError> {
    claims
        .text("sub")
        .ok_or_else(|| AuthError::Invalid("the token names no subject".into()))
}

fn subject_key(settings: &ProviderSettings, claims: &Claims) -> Result<String, AuthError> {
    Ok(Digest::of_parts([&settings.issuer, subject(claims)?]).to_string())
}
