//! What the changes to people, agents and secrets have in common.

use byleave_store::{Entry, Tx};
use byleave_wire::Json;
use serde_json::Value;

use crate::AuthError;

/// Logs a change of configuration, and makes every process reload before its next call.
///
/// Reloading judges every call in flight again, so use [`log_event`] when nothing has changed.
pub fn record_change(
    tx: &mut Tx,
    by: &str,
    action: &str,
    details: &Value,
) -> Result<(), AuthError> {
    log_event(tx, by, action, details)?;
    tx.advance_epoch()?;
    Ok(())
}

/// Logs something that changes no permission.
pub fn log_event(tx: &mut Tx, by: &str, action: &str, details: &Value) -> Result<(), AuthError> {
    let details = Json::parse(details.to_string()).map_err(AuthError::internal)?;
    tx.log_change(by, action, details)?;
    Ok(())
}

/// Removes every entry of one kind whose key starts with `prefix`.
pub fn remove_all<T: Entry>(tx: &mut Tx, prefix: &str) -> Result<(), AuthError> {
    for key in tx.keys::<T>(prefix)? {
        tx.remove::<T>(&key)?;
    }
    Ok(())
}
