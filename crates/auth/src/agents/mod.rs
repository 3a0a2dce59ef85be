//! Pairing agents, and granting and revoking what they may do. Every function here blocks.

mod agent;
mod fingerprint;
mod revoke;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use byleave_store::{Store, StoreError, Tx, private_file};
use byleave_wire::{Digest, Secret};
use serde_json::json;

pub use self::agent::Agent;
pub(crate) use self::agent::AuthMethod;
pub use self::fingerprint::note_fingerprint;
pub use self::revoke::{REVOKE_GRACE, revoke};
pub(crate) use self::revoke::{finish_revoking, remove_all_of};
use crate::change::{log_event, record_change};
use crate::error::invalid;
use crate::{AuthError, Capability, Collections, Granted, SignedIn, name, people};

/// What a person should settle before an agent reads their data.
pub const BEFORE_PAIRING: [&str; 4] = [
    "May the agent's model provider process this data?",
    "Does the provider train on it, or keep logs of it?",
    "Does your team's policy allow that?",
    "Are only the collections that the agent needs granted?",
];

pub(crate) const SECRET_PREFIX: &str = "byleave_agent_";
const LOCAL_PREFIX: &str = "byleave_local_";

/// The agent to pair, and what it may read at first.
pub struct Pairing<'a> {
    pub agent: &'a str,
    /// For whom the agent acts. Only an admin may name another person.
    pub person: &'a str,
    pub servers: &'a [String],
    pub collections: Collections,
}

/// Pairs an agent that may read its servers, and writes its local credential under `home`.
///
/// Returns the pairing secret, which can be shown only this once.
pub fn pair(
    store: &Store,
    home: &Path,
    by: &SignedIn,
    pairing: Pairing,
) -> Result<Secret, AuthError> {
    let name = pairing.agent;
    name::check("an agent", name)?;
    by.require_self_or_admin(pairing.person, "pair an agent for another person")?;
    if pairing.servers.is_empty() {
        invalid!("name at least one server for {name}");
    }

    let mut reads = Vec::new();
    for server in pairing.servers {
        reads.push(Capability::read(server)?);
    }
    let granted = Granted::new(reads, pairing.collections);

    let shown = Secret::random(SECRET_PREFIX);
    let local = Secret::random(LOCAL_PREFIX);
    let method = AuthMethod::Secret {
        shown: shown.digest(),
        local: local.digest(),
    };

    store.write(|tx| {
        people::require_current(tx, by)?;
        people::find(tx, pairing.person)?;
        if tx.get::<Agent>(name)?.is_some() {
            invalid!(
                "{name} is paired already: `byleave grant {name} SERVER:read` adds a server, \
                 and `byleave revoke {name}` frees the name"
            );
        }

        let agent = Agent::new(pairing.person, granted, method, tx.now());
        save_grants(tx, by.name(), "pair", name, &agent)?;

        // This is inside the transaction, so that there is no pairing if the file cannot be made.
        private_file::write(&credential_path(home, name), local.expose())?;
        Ok(shown)
    })
}

/// Grants one capability, for the named collections or else for those chosen at pairing.
///
/// Granting `SERVER:read` adds that server to the pairing.
pub fn grant(
    store: &Store,
    by: &SignedIn,
    name: &str,
    capability: &Capability,
    collections: Collections,
) -> Result<Agent, AuthError> {
    store.write(|tx| {
        people::require_current(tx, by)?;
        let mut agent = find(tx, name)?;
        by.require_self_or_admin(&agent.person, "grant to another person's agent")?;

        let server = capability.server();
        if !capability.is_read() && !agent.granted.servers().contains(server) {
            invalid!(
                "{name} is not paired with the server {server}; \
                 `byleave grant {name} {server}:read` adds it"
            );
        }

        let paired_collections = agent.granted.collections.as_ref();
        if collections.is_none() && paired_collections.is_some_and(BTreeSet::is_empty) {
            invalid!(
                "every collection of {name}'s pairing has been revoked; name one with --collection"
            );
        }

        agent.granted.add(capability.clone(), collections);
        save_grants(tx, by.name(), "grant", name, &agent)?;
        Ok(agent)
    })
}

/// Every agent with its name, in the order of the names.
pub fn list(store: &Store) -> Result<Vec<(String, Agent)>, StoreError> {
    store.read(|tx| tx.list(""))
}

/// The credential that `byleave run --agent` presents, if the agent was paired on this machine.
///
/// It is not accepted over HTTP.
pub fn local_credential(home: &Path, agent: &str) -> Result<Option<Secret>, AuthError> {
    Ok(private_file::read(&credential_path(home, agent))?)
}

/// The name under which an OAuth client is paired for a person.
///
/// It ends in a digest of the person's id, so nobody else can foresee it and take it first.
pub(crate) fn name_for_client(person: &SignedIn, client_id: &str, label: &str) -> String {
    let words: Vec<&str> = label
        .split(|character: char| !character.is_ascii_alphanumeric())
        .filter(|word| !word.is_empty())
        .collect();
    let prefix = if words.is_empty() {
        "client".to_owned()
    } else {
        words.join("-").to_lowercase()
    };

    let digest = Digest::of_parts([person.id().as_str(), client_id]);
    format!("{prefix:.32}-{digest:.10}")
}

/// Stores a new agent, or one whose grants may have changed, and logs `action`.
pub(crate) fn save_grants(
    tx: &mut Tx,
    by: &str,
    action: &str,
    name: &str,
    agent: &Agent,
) -> Result<(), AuthError> {
    let details = json!({
        "agent": name,
        "person": agent.person,
        "grants": agent.granted.capabilities,
    });

    // A client that signs in again usually gets what it had, and then no process needs to reload.
    let stored = tx.get::<Agent>(name)?;
    if stored.is_some_and(|stored| stored.granted == agent.granted) {
        return log_event(tx, by, action, &details);
    }

    tx.put(name, agent, None)?;
    record_change(tx, by, action, &details)
}

fn find(tx: &mut Tx, name: &str) -> Result<Agent, AuthError> {
    let agent = tx.get(name)?;
    agent.ok_or_else(|| AuthError::NoSuchAgent(name.to_owned()))
}

/// The file is named by a digest, because some file systems take `Bot` and `bot` for one name.
fn credential_path(home: &Path, agent: &str) -> PathBuf {
    let file_name = format!("{:.32}", Digest::of(agent));
    home.join("credentials").join(file_name)
}
