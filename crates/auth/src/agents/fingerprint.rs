//! Noticing when an agent's credential is used by a client that describes itself differently.

use byleave_store::Store;
use byleave_wire::reveal_line;
use serde_json::json;

use super::Agent;
use crate::AuthError;
use crate::change::log_event;

const MAX_CHARS: usize = 200;

/// Keeps the first description that a client gives of itself, and logs when a later one differs.
pub fn note_fingerprint(store: &Store, name: &str, seen: &str) -> Result<(), AuthError> {
    let seen: String = seen.chars().take(MAX_CHARS).collect();

    // Nearly every description is a known one, and reading takes no lock.
    let stored = store.read(|tx| tx.get::<Agent>(name))?;
    if stored.is_none_or(|agent| has_seen(&agent, &seen)) {
        return Ok(());
    }

    store.write(|tx| {
        let Some(mut agent) = tx.get::<Agent>(name)? else {
            return Ok(());
        };
        if has_seen(&agent, &seen) {
            return Ok(());
        }

        if let Some(first) = &agent.fingerprint {
            tracing::warn!(
                "{name} was first used by {}, and now by {}",
                reveal_line(first),
                reveal_line(&seen)
            );
            let details = json!({ "agent": name, "first": first, "now": seen });
            log_event(tx, name, "fingerprint changed", &details)?;
            agent.changed_fingerprint = Some(seen);
        } else {
            agent.fingerprint = Some(seen);
        }

        tx.put(name, &agent, None)?;
        Ok(())
    })
}

fn has_seen(agent: &Agent, fingerprint: &str) -> bool {
    agent.fingerprint.as_deref() == Some(fingerprint)
        || agent.changed_fingerprint.as_deref() == Some(fingerprint)
}
