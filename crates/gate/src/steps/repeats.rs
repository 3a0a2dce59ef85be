//! Changes that might be made twice.
//!
//! The store has one table of the changes that are running or whose outcome is unknown. Recording
//! a change claims a row in it. While that row stands, an identical change asks a person, whatever
//! the rules allow and whichever process it comes to.

use byleave_policy::EarlierCall;
use byleave_store::{InFlight, StoreError, Tx};
use byleave_wire::Digest;

use crate::attempt::{Attempt, Interrupt};
use crate::judged::{JudgedCall, Repeat};

/// The key of the call in that table, or `None` if running it twice does no harm.
///
/// Identical changes by one person have the same key, whichever of their agents makes them.
pub fn change_key(judged: &JudgedCall) -> Option<Digest> {
    if !judged.decision.changes_data() || judged.is_idempotent() {
        return None;
    }

    let call = &judged.call;
    let arguments = call.arguments.canonical();

    Some(Digest::of_parts([
        judged.view.identity.storage_name.as_str(),
        &call.server,
        &call.name,
        arguments.text(),
    ]))
}

/// Makes the call ask if an identical change is in flight.
pub async fn ask_if_repeat(
    attempt: &Attempt<'_>,
    mut judged: JudgedCall,
) -> Result<JudgedCall, Interrupt> {
    let Some(key) = change_key(&judged) else {
        return Ok(judged);
    };

    if let Some(repeat) = attempt.read(move |tx| find_repeat(tx, key)).await? {
        judged.ask_about(repeat);
    }

    Ok(judged)
}

fn find_repeat(tx: &mut Tx, key: Digest) -> Result<Option<Repeat>, StoreError> {
    let state = match tx.in_flight(key)? {
        None => return Ok(None),
        Some(InFlight::Running) => EarlierCall::StillRunning,
        Some(InFlight::OutcomeUnknown) => EarlierCall::OutcomeUnknown,
    };

    Ok(tx.last_attempt(key)?.map(|call| Repeat { call, state }))
}
