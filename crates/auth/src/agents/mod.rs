//! Pairing agents, and granting and revoking what they may do. Every function here blocks.

mod agent;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::Duration;

use byleave_store::{Store, StoreError, Tx, private_file};
use byleave_wire::{Digest, Secret, random_id, reveal_line};
use serde_json::json;

pub use self::agent::Agent;
pub(crate) use self::agent::AgentProof;
use crate::change::{log, record};
use crate::error::invalid;
use crate::{AuthError, Capability, Collections, Granted, SignedIn, name, people};

/// How long revoking waits after its commit. The gateway sends a call sooner than this after it last looked at
/// the store, or looks again, so no call starts once revoking has returned.
pub const REVOKE_GRACE: Duration = Duration::from_millis(250);

/// What a person should settle before an agent reads their data.
pub const BEFORE_PAIRING: [&str; 4] = [
    "May the agent's model provider process this data?",
    "Does the provider train on it, or keep logs of it?",
    "Does your team's policy allow that?",
    "Are only the collections that the agent needs granted?",
];

pub(crate) const SECRET_PREFIX: &str = "byleave_agent_";
const LOCAL_PREFIX: &str = "byleave_local_";
const MAX_FINGERPRINT_CHARS: usize = 200;

pub struct Pairing<'a> {
    pub agent: &'a str,
    /// For whom the agent acts. Only an admin may name another person.
    pub person: &'a str,
    pub servers: &'a [String],
    pub collections: Collections,
}

/// Pairs an agent that may read its servers, writes its local credential, and returns the secret to show once.
pub fn pair(
    store: &Store,
    home: &Path,
    by: &SignedIn,
    pairing: Pairing,
) -> Result<Secret, AuthError> {
    let Pairing {
        agent: name,
        person,
        servers,
        collections,
    } = pairing;
    name::check("an agent", name)?;
    by.require_self_or_admin(person, "pair an agent for another person")?;
    if servers.is_empty() {
        invalid!("name at least one server for {name}");
    }
    let reads = servers
        .iter()
        .map(|server| Capability::read(server))
        .collect::<Result<Vec<_>, _>>()?;
    let (shown, local) = (Secret::random(SECRET_PREFIX), Secret::random(LOCAL_PREFIX));
    let proof = AgentProof::Secret {
        shown: shown.digest(),
        local: local.digest(),
    };
    let agent = Agent::new(person, Granted::new(reads, collections), proof);
    store.write(|tx| {
        people::find(tx, person)?;
        if tx.get::<Agent>(name)?.is_some() {
            invalid!(
                "{name} is paired already: `byleave grant {name} SERVER:read` adds a server, \
                 and `byleave revoke {name}` frees the name"
            );
        }
        save(tx, by.name(), "pair", name, &agent)?;
        Ok(private_file::write(
            &credential_path(home, name),
            local.expose(),
        )?)
    })?;
    Ok(shown)
}

/// Grants one capability, for the named collections or else for those chosen at pairing.
/// Granting `SERVER:read` adds that server to the pairing.
pub fn grant(
    store: &Store,
    by: &SignedIn,
    name: &str,
    capability: &Capability,
    collections: Collections,
) -> Result<Agent, AuthError> {
    store.write(|tx| {
        let mut agent = find(tx, name)?;
        by.require_self_or_admin(&agent.person, "grant to another person's agent")?;
        let server = capability.server();
        if !capability.is_read() && !agent.granted.servers().contains(server) {
            invalid!("{name} is not paired with the server {server}; `byleave grant {name} {server}:read` adds it");
        }
        if collections.is_none() && agent.granted.collections.as_ref().is_some_and(BTreeSet::is_empty) {
            invalid!("every collection of {name}'s pairing has been revoked; name one with --collection");
        }
        agent.granted.add(capability.clone(), collections);
        save(tx, by.name(), "grant", name, &agent)?;
        Ok(agent)
    })
}

/// Takes away a capability, some collections, or with neither everything. `by` is only for the log.
/// Returns what is left, which is `None` when the last grant went and the pairing with it.
pub fn revoke(
    store: &Store,
    home: &Path,
    by: &str,
    name: &str,
    capability: Option<&Capability>,
    collections: Collections,
) -> Result<Option<Agent>, AuthError> {
    let left = store.write(|tx| {
        let mut agent = find(tx, name)?;
        let before = agent.granted.clone();
        match (capability, &collections) {
            (_, Some(collections)) => agent.granted.take(capability, collections)?,
            (Some(capability), None) => agent.granted.capabilities.retain(|held, _| held != capability),
            (None, None) => agent.granted.capabilities.clear(),
        }
        if agent.granted == before && !before.capabilities.is_empty() {
            invalid!("{name} has no such grant, so nothing was revoked; `byleave agents` shows what it has");
        }
        let unpaired = agent.granted.capabilities.is_empty();
        // The provider goes on issuing tokens, so its agent's entry stays, to keep them from granting anything.
        if let AgentProof::Provider { scopes_grant } = &mut agent.proof {
            *scopes_grant = false;
        }
        agent.advance_grant_generation();
        if unpaired {
            agent.pairing = random_id();
        }
        if unpaired && !agent.is_barred() {
            tx.remove::<Agent>(name)?;
        } else {
            tx.put(name, &agent, None)?;
        }
        let details =
            json!({ "agent": name, "capability": capability, "collections": collections, "unpaired": unpaired });
        record(tx, by, "revoke", &details)?;
        Ok(Some(agent).filter(|_| !unpaired))
    })?;
    finish_revoking(home, left.is_none().then(|| name.to_owned()).as_slice())?;
    Ok(left)
}

pub fn list(store: &Store) -> Result<Vec<(String, Agent)>, StoreError> {
    store.read(|tx| tx.list(""))
}

/// What `byleave run --agent` proves on the machine where the agent was paired. HTTP does not accept it.
pub fn local_credential(home: &Path, agent: &str) -> Result<Option<Secret>, AuthError> {
    Ok(private_file::read(&credential_path(home, agent))?)
}

/// Keeps the first description that a client gives of itself, and logs when a later one differs.
pub fn note_fingerprint(store: &Store, name: &str, seen: &str) -> Result<(), AuthError> {
    let seen: String = seen.chars().take(MAX_FINGERPRINT_CHARS).collect();
    let is_news = |agent: &Agent| {
        ![&agent.fingerprint, &agent.changed_fingerprint].contains(&&Some(seen.clone()))
    };
    if store
        .read(|tx| tx.get::<Agent>(name))?
        .filter(is_news)
        .is_none()
    {
        return Ok(());
    }
    store.write(|tx| {
        let Some(mut agent) = tx.get::<Agent>(name)?.filter(is_news) else {
            return Ok(());
        };
        if let Some(first) = &agent.fingerprint {
            tracing::warn!(
                "{name} was first used by {}, and now by {}",
                reveal_line(first),
                reveal_line(&seen)
            );
            log(
                tx,
                name,
                "fingerprint changed",
                &json!({ "agent": name, "first": first, "now": seen }),
            )?;
            agent.changed_fingerprint = Some(seen.clone());
        } else {
            agent.fingerprint = Some(seen.clone());
        }
        Ok(tx.put(name, &agent, None)?)
    })
}

/// The name of the one agent that an OAuth client is for a person. Nobody else can foresee it and take it first.
pub(crate) fn name_for_client(person: &SignedIn, client: &str, label: &str) -> String {
    let words: Vec<_> = label
        .split(|c: char| !c.is_ascii_alphanumeric())
        .filter(|word| !word.is_empty())
        .collect();
    let label = if words.is_empty() {
        "client".into()
    } else {
        words.join("-").to_lowercase()
    };
    format!(
        "{label:.32}-{:.10}",
        Digest::of_parts([person.id(), client])
    )
}

pub(crate) fn save(
    tx: &mut Tx,
    by: &str,
    action: &str,
    name: &str,
    agent: &Agent,
) -> Result<(), AuthError> {
    tx.put(name, agent, None)?;
    record(
        tx,
        by,
        action,
        &json!({ "agent": name, "person": agent.person, "grants": agent.granted.capabilities }),
    )
}

pub(crate) fn remove_all_of(tx: &mut Tx, person: &str) -> Result<Vec<String>, AuthError> {
    let mut removed = Vec::new();
    for (name, _) in tx
        .list::<Agent>("")?
        .into_iter()
        .filter(|(_, agent)| agent.person == person)
    {
        tx.remove::<Agent>(&name)?;
        removed.push(name);
    }
    Ok(removed)
}

pub(crate) fn finish_revoking(home: &Path, unpaired: &[String]) -> Result<(), AuthError> {
    std::thread::sleep(REVOKE_GRACE);
    for path in unpaired
        .iter()
        .map(|name| credential_path(home, name))
        .filter(|path| path.exists())
    {
        if let Err(cause) = std::fs::remove_file(&path) {
            invalid!(
                "the pairing has ended, but its useless credential is still in {}: {cause}",
                path.display()
            );
        }
    }
    Ok(())
}

fn find(tx: &mut Tx, name: &str) -> Result<Agent, AuthError> {
    match tx.get(name)? {
        Some(agent) => Ok(agent),
        None => invalid!(
            "there is no agent named {}; `byleave agents` shows them",
            reveal_line(name)
        ),
    }
}

/// Named by a digest, because some file systems take `Bot` and `bot` for one name.
fn credential_path(home: &Path, agent: &str) -> PathBuf {
    home.join("credentials")
        .join(format!("{:.32}", Digest::of(agent)))
}
