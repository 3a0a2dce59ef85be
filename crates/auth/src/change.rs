//! What the changes to people, agents and secrets have in common.

use byleave_store::{Entry, Tx};
use byleave_wire::Json;
use serde_json::Value;

use crate::AuthError;

/// Logs the change, and makes every process reload before its next call.
pub fn record(tx: &mut Tx, by: &str, action: &str, details: &Value) -> Result<(), AuthError> {
    log(tx, by, action, details)?;
    tx.advance_epoch()?;
    Ok(())
}

/// Logs something that changes no permission.
pub fn log(tx: &mut Tx, by: &str, action: &str, details: &Value) -> Result<(), AuthError> {
    let details =
        Json::parse(details.to_string()).map_err(|error| AuthError::Invalid(error.to_string()))?;
    tx.log_change(by, action, details)?;
    Ok(())
}

pub fn remove_all<T: Entry>(tx: &mut Tx, prefix: &str) -> Result<(), AuthError> {
    for key in tx.keys::<T>(prefix)? {
        tx.remove::<T>(&key)?;
    }
    Ok(())
}
