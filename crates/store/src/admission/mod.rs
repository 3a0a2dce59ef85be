//! Admitting calls: the checks that are made in the transaction that records a call.
//!
//! A call is admitted if the epoch has not moved, no identical change is in flight, and its rate
//! has room, in that order. Only one process writes at a time, so the checks hold across all of
//! them. A refused call changes nothing.

pub(crate) mod in_flight;
pub(crate) mod rates;

use byleave_wire::{Digest, Json};
use jiff::Timestamp;

use self::in_flight::{ChangeClaim, ChangeEnd, Claims};
use self::rates::{RateLimit, Windows};
use crate::log::{CallId, CallRecord, Draft, chain, index};
use crate::sql::Connection;
use crate::{Outcome, RecordError, StoreError, Tx};

/// The conditions on which a call is recorded.
#[derive(Clone, Copy, Debug)]
pub struct Admission {
    /// The epoch at which the call was judged.
    pub epoch: i64,
    /// Whether the record must reach stable storage before the call is sent.
    pub sync: bool,
    /// The rate that the call counts towards.
    pub rate: Option<RateLimit>,
    /// The change that the call is about to make.
    pub change: Option<ChangeClaim>,
}

/// How a recorded call ended.
#[derive(Clone, Debug)]
pub struct Ending {
    pub call: CallId,
    pub outcome: Outcome,
    /// The result's shape and size.
    pub result: Option<Json>,
    /// The key that the call claimed, and what is known of that change now.
    pub change: Option<(Digest, ChangeEnd)>,
}

/// A call's record, which is written only if the call is admitted.
pub(crate) struct PendingCall {
    pub draft: Draft,
    pub admission: Admission,
    /// False for a record that already has its outcome.
    pub will_be_sent: bool,
}

impl PendingCall {
    pub fn new(call: &CallRecord, admission: Admission, now: Timestamp) -> Self {
        Self {
            draft: Draft::call(call, now),
            admission,
            will_be_sent: call.outcome.is_none(),
        }
    }
}

/// A record that is written without any check: an ending, or a call that was never sent.
pub(crate) struct PendingOutcome {
    pub draft: Draft,
    change: Option<in_flight::Ended>,
}

impl PendingOutcome {
    pub fn ending(ending: &Ending, now: Timestamp) -> Self {
        let call = ending.call;
        let change = ending.change;

        Self {
            draft: Draft::outcome(call, ending.outcome, ending.result.as_ref(), now),
            change: change.map(|(key, end)| in_flight::Ended { key, call, end }),
        }
    }

    pub fn unsent(call: &CallRecord, now: Timestamp) -> Self {
        Self {
            draft: Draft::call(call, now),
            change: None,
        }
    }
}

impl Tx<'_> {
    /// Records a call if it is admitted, together with the caller's other work, such as spending
    /// an approval. It is synced when this transaction is.
    pub fn record(
        &mut self,
        call: &CallRecord,
        admission: Admission,
    ) -> Result<CallId, RecordError> {
        let now = self.now();
        let call = PendingCall::new(call, admission, now);

        let mut results = write_group(self.writing()?, &[], &[call], now)?;
        // There is one result for each call.
        let result = results.remove(0);

        if matches!(result, Err(RecordError::RateLimited { .. })) {
            self.exceeded_rate = admission.rate;
        }
        result
    }
}

/// Writes the outcomes, and then the calls that are admitted. Gives one result for each call.
pub(crate) fn write_group(
    sql: &mut Connection,
    outcomes: &[PendingOutcome],
    calls: &[PendingCall],
    now: Timestamp,
) -> Result<Vec<Result<CallId, RecordError>>, StoreError> {
    // INVARIANT: the epoch is read in the transaction that records the call, so no revocation can
    // slip in between.
    let (head, Some(epoch)) = chain::head_and_epoch(sql)? else {
        return Err(StoreError::Altered("every record is gone".to_owned()));
    };

    // Endings come first, so that a change which has ended does not hold up its repeat.
    let endings = outcomes.iter().filter_map(|outcome| outcome.change);
    in_flight::end(sql, endings, now)?;
    let mut drafts: Vec<&Draft> = outcomes.iter().map(|outcome| &outcome.draft).collect();

    let claims = calls.iter().filter_map(|call| call.admission.change);
    let limits = calls.iter().filter_map(|call| call.admission.rate);
    let mut checks = Checks {
        epoch,
        claims: Claims::load(sql, claims, now)?,
        windows: Windows::load(sql, limits, now)?,
    };

    let mut results = Vec::with_capacity(calls.len());
    for call in calls {
        let id = CallId(head.seq + 1 + drafts.len() as i64);
        let admitted = checks.admit(call, id);
        if admitted.is_ok() {
            drafts.push(&call.draft);
        }
        results.push(admitted.map(|()| id));
    }

    checks.claims.save(sql)?;
    checks.windows.save(sql)?;
    chain::append(sql, head, &drafts)?;

    // Sweeping reads both tables whole, so it is done only once for each block of the log.
    if index::block_of(head.seq) != index::block_of(head.seq + drafts.len() as i64) {
        sweep(sql, now)?;
    }

    Ok(results)
}

/// Deletes the changes in flight and the rate windows that have expired.
pub(crate) fn sweep(sql: &mut Connection, now: Timestamp) -> Result<(), StoreError> {
    in_flight::sweep(sql, now)?;
    rates::sweep(sql, now)
}

/// What the calls of one group are checked against. Each sees the effect of those before it.
struct Checks {
    epoch: i64,
    claims: Claims,
    windows: Windows,
}

impl Checks {
    fn admit(&mut self, call: &PendingCall, id: CallId) -> Result<(), RecordError> {
        let admission = &call.admission;

        if admission.epoch != self.epoch {
            return Err(RecordError::Stale);
        }

        if let Some(claim) = admission.change
            && let Some(earlier) = self.claims.obstacle_to(claim)
        {
            return Err(RecordError::InFlight(earlier));
        }

        if let Some(limit) = admission.rate
            && let Err(retry_after) = self.windows.count_call(limit)
        {
            return Err(RecordError::RateLimited { retry_after });
        }

        // A call that already has its outcome gets no ending, so nothing would release its claim.
        if let Some(claim) = admission.change
            && call.will_be_sent
        {
            self.claims.add(claim.key, id);
        }

        Ok(())
    }
}
