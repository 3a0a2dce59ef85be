//! Changes that might be made twice.
//!
//! The store has one table of the changes that are running or whose outcome is unknown. Recording
//! a change claims a row in it. While that row stands, no identical change runs without a person's
//! yes, whatever the rules allow and whichever process it comes to.

use std::time::Duration;

use byleave_policy::EarlierCall;
use byleave_store::{InFlight, LastAttempt, StoreError, Tx};
use byleave_wire::Digest;

use crate::attempt::{Attempt, Interrupt};
use crate::judged::{JudgedCall, Repeat};

/// A change waits for an identical one only while that has been running for less than this.
const LONGEST_TURN: Duration = Duration::from_secs(2);

/// However many identical changes take their turns before it, it waits no longer than this.
const LONGEST_WAIT: Duration = Duration::from_secs(30);

const POLL_INTERVAL: Duration = Duration::from_millis(5);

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

/// Makes the call ask if an identical change is in flight, unless it can simply take its turn.
pub async fn ask_if_repeat(
    attempt: &Attempt<'_>,
    mut judged: JudgedCall,
) -> Result<JudgedCall, Interrupt> {
    let Some(key) = change_key(&judged) else {
        return Ok(judged);
    };

    while let Some(repeat) = attempt.read(move |tx| find_repeat(tx, key)).await? {
        if !may_wait_for_turn(attempt, &judged, repeat) {
            judged.ask_about(repeat);
            break;
        }

        attempt.services.clock().sleep(POLL_INTERVAL).await;
    }

    Ok(judged)
}

/// Whether another attempt at the change has taken the place of `repeat` since the call was judged.
/// The approver has not been told of that one.
pub fn is_overtaken(tx: &mut Tx, key: Digest, repeat: Repeat) -> Result<bool, StoreError> {
    let last = tx.last_attempt(key)?;
    Ok(last.is_some_and(|last| last.call != repeat.call))
}

/// Identical changes that are made together are meant to be made that often, so each runs once the
/// one before has been answered. One that comes later is more likely a client's retry of a call
/// that it has given up on, and running that would make one change twice.
fn may_wait_for_turn(attempt: &Attempt<'_>, judged: &JudgedCall, repeat: Repeat) -> bool {
    let waited = attempt.arrival.elapsed(attempt.services.clock());

    judged.call.may_wait
        && judged.is_allowed()
        && repeat.state == EarlierCall::StillRunning
        && repeat.age < LONGEST_TURN
        && waited < LONGEST_WAIT
}

fn find_repeat(tx: &mut Tx, key: Digest) -> Result<Option<Repeat>, StoreError> {
    let state = match tx.in_flight(key)? {
        None => return Ok(None),
        Some(InFlight::Running) => EarlierCall::StillRunning,
        Some(InFlight::OutcomeUnknown) => EarlierCall::OutcomeUnknown,
    };

    let Some(LastAttempt { call, age }) = tx.last_attempt(key)? else {
        return Ok(None);
    };

    Ok(Some(Repeat { call, state, age }))
}
