//! One call's way through the gate, for every client, method and executor.

use crate::attempt::{Attempt, Interrupt};
use crate::authorization::Authorization;
use crate::authorized::Authorized;
use crate::cancel_log::CancelLog;
use crate::executor::Executor;
use crate::judged::JudgedCall;
use crate::steps::executing::{judge_for, prepare};
use crate::steps::finding_grounds::{Finding, find_grounds};
use crate::steps::recording::record;
use crate::steps::repeats::{ask_if_repeat, change_key};

/// One attempt at the call that `cancel_log` is for. `retrying.rs` has the loop around it.
pub async fn attempt_call<E: Executor>(
    attempt: Attempt<'_>,
    cancel_log: &CancelLog<'_>,
    executor: &E,
) -> Result<Authorization<E::Handle>, Interrupt> {
    // Look the call up, validate it, consult its hooks and judge it. A denial stops here.
    let mut judged = judge_for(&attempt, cancel_log.call, executor).await?;

    // A change that may already have been made needs a person, whatever the verdict.
    if E::TRACKS_CHANGES && must_look_for_repeat(&attempt, &judged) {
        judged = Box::pin(ask_if_repeat(&attempt, judged)).await?;
    }

    // Find the grounds on which it may run. Without any, it becomes a request and waits.
    let permitted = match find_grounds(&attempt, judged, executor).await? {
        Finding::Permitted(permitted) => permitted,
        Finding::Pending(pending) => return Ok(Authorization::Pending(pending)),
    };

    // Whatever is slow, such as starting a server, comes before the record.
    let handle = prepare(&permitted.judged, executor).await?;

    let change_key = if E::TRACKS_CHANGES {
        change_key(&permitted.judged)
    } else {
        None
    };

    // Use up the grounds and write the record, in one transaction.
    cancel_log.disarm();
    let record = record(&attempt, permitted, change_key).await?;

    Ok(Authorization::Authorized(Authorized::new(handle, record)))
}

/// An allowed change is first recorded without a look, which saves a query. Recording it checks
/// the same table, and makes the attempt outdated if an identical change is in flight.
fn must_look_for_repeat(attempt: &Attempt<'_>, judged: &JudgedCall) -> bool {
    // The plan's approver was told of any repeat when the plan was submitted.
    if judged.call.is_part_of_plan() {
        return false;
    }

    attempt.is_retry || judged.call.was_held || !judged.is_allowed()
}
