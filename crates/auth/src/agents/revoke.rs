//! Taking grants away from an agent, up to ending its pairing.

use std::path::Path;
use std::time::Duration;
use std::{fs, io};

use byleave_store::{Store, Tx};
use byleave_wire::random_id;
use serde_json::json;

use super::{Agent, AuthMethod, credential_path, find};
use crate::change::record_change;
use crate::error::invalid;
use crate::{AuthError, Capability, Collections, Granted};

/// How long revoking waits after its commit.
///
/// A process begins to send a call only if it has looked at the store more recently than this. So
/// once the wait is over, every process that sends has seen the revocation.
pub const REVOKE_GRACE: Duration = Duration::from_millis(250);

/// Takes away a capability, some collections or, if neither is given, everything.
///
/// Anyone may revoke, so `by` is only for the log. Returns the agent as it is left, or `None` if
/// its last grant went and its pairing with it.
pub fn revoke(
    store: &Store,
    home: &Path,
    by: &str,
    name: &str,
    capability: Option<&Capability>,
    collections: Collections,
) -> Result<Option<Agent>, AuthError> {
    let remaining = store.write(|tx| {
        let mut agent = find(tx, name)?;

        let before = agent.granted.clone();
        take_away(&mut agent.granted, capability, &collections)?;
        if agent.granted == before && !before.capabilities.is_empty() {
            invalid!(
                "{name} has no such grant, so nothing was revoked; \
                 `byleave agents` shows what it has"
            );
        }
        let remaining = save_revoked(tx, name, agent)?;

        let details = json!({
            "agent": name,
            "capability": capability,
            "collections": collections,
            "unpaired": remaining.is_none(),
        });
        record_change(tx, by, "revoke", &details)?;
        Ok(remaining)
    })?;

    let unpaired = match remaining {
        Some(_) => Vec::new(),
        None => vec![name.to_owned()],
    };
    finish_revoking(store, home, &unpaired)?;
    Ok(remaining)
}

/// Removes every agent of a person, and returns their names.
pub(crate) fn remove_all_of(tx: &mut Tx, person: &str) -> Result<Vec<String>, AuthError> {
    let mut removed = Vec::new();

    for (name, agent) in tx.list::<Agent>("")? {
        if agent.person == person {
            tx.remove::<Agent>(&name)?;
            removed.push(name);
        }
    }
    Ok(removed)
}

/// Waits until a committed revocation holds in every process, and deletes the local credentials of
/// the agents that it unpaired.
pub(crate) fn finish_revoking(
    store: &Store,
    home: &Path,
    unpaired: &[String],
) -> Result<(), AuthError> {
    store.clock().block_for(REVOKE_GRACE);

    for name in unpaired {
        let path = credential_path(home, name);

        // An agent that was paired through OAuth, or on another machine, has no file here.
        if path.exists()
            && let Err(cause) = fs::remove_file(&path)
            && cause.kind() != io::ErrorKind::NotFound
        {
            invalid!(
                "the pairing has ended, but its useless credential is still in {}: {cause}",
                path.display()
            );
        }
    }
    Ok(())
}

fn take_away(
    granted: &mut Granted,
    capability: Option<&Capability>,
    collections: &Collections,
) -> Result<(), AuthError> {
    if let Some(collections) = collections {
        return granted.remove_collections(capability, collections);
    }

    if let Some(capability) = capability {
        granted.capabilities.remove(capability);
    } else {
        granted.capabilities.clear();
    }
    Ok(())
}

/// Stores an agent that has just lost grants, and returns it if it has any left.
fn save_revoked(tx: &mut Tx, name: &str, mut agent: Agent) -> Result<Option<Agent>, AuthError> {
    agent.advance_grant_generation();

    // The provider goes on issuing tokens, whose scopes must not bring the grant back.
    if let AuthMethod::Provider { scopes_grant } = &mut agent.method {
        *scopes_grant = false;
    }

    if !agent.granted.capabilities.is_empty() {
        tx.put(name, &agent, None)?;
        return Ok(Some(agent));
    }

    if agent.is_barred() {
        // If it is ever granted something again, it starts as a new pairing.
        agent.pairing = random_id();
        tx.put(name, &agent, None)?;
    } else {
        tx.remove::<Agent>(name)?;
    }
    Ok(None)
}
