//! The changes that have been sent and are not known to have ended.
//!
//! The table has one row for each such call, under a key that identical changes share. A row is
//! added in the transaction that records its call, so it outlives a process that is killed.

use std::collections::HashMap;
use std::time::Duration;

use byleave_wire::Digest;
use jiff::Timestamp;

use crate::sql::{Batch, Connection, Value};
use crate::{CallId, StoreError, Tx};

/// How long a change stays in the table if its outcome never becomes known.
pub(crate) const RETENTION: Duration = Duration::from_secs(24 * 3600);

/// A call's claim to make a change.
#[derive(Clone, Copy, Debug)]
pub struct ChangeClaim {
    /// The same for identical changes.
    pub key: Digest,
    /// Whether the call may go ahead while an identical change is in flight.
    pub may_repeat: bool,
}

/// The state of a change that is in flight.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum InFlight {
    /// No ending is recorded: the call is still running, or its process died.
    Running,
    /// The call has ended, and nobody knows whether it took effect.
    OutcomeUnknown,
}

/// What is known of a change when its call ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ChangeEnd {
    /// The server answered. This also settles the earlier attempts at the same change.
    Known,
    /// The call never left. Earlier attempts stay as they are.
    NotSent,
    /// The call may or may not have taken effect.
    Unknown,
}

/// The newest of the calls that have attempted one change.
#[derive(Clone, Copy, Debug)]
pub struct LastAttempt {
    pub call: CallId,
    /// How long ago it was recorded, or was found to have an unknown outcome.
    pub age: Duration,
}

impl Tx<'_> {
    /// The state of the change with this key, if it is in flight. Of several attempts, one whose
    /// outcome is unknown decides.
    pub fn in_flight(&mut self, key: Digest) -> Result<Option<InFlight>, StoreError> {
        let now = self.now();
        let mut states = read_states(self.sql, &[key], now)?;
        Ok(states.remove(&key))
    }

    /// The last attempt at the change with this key, if that is in flight.
    pub fn last_attempt(&mut self, key: Digest) -> Result<Option<LastAttempt>, StoreError> {
        let query = "SELECT call, expires FROM changes_in_flight WHERE key = $1 AND expires > $2
                     ORDER BY call DESC LIMIT 1";
        let now = self.now();
        let values = [Value::Bytes(&key.0), now.into()];

        let mut attempts = self.sql.all(query, &values, |row| {
            let age = expiry_from(now).abs_diff(row.int(1)?);

            Ok(LastAttempt {
                call: CallId(row.int(0)?),
                age: Duration::from_micros(age),
            })
        })?;
        Ok(attempts.pop())
    }
}

/// One row of the table.
pub(crate) struct Attempt {
    pub key: Digest,
    pub call: CallId,
    pub state: InFlight,
    /// Microseconds since 1970.
    pub expires: i64,
}

/// The end of one attempt.
#[derive(Clone, Copy)]
pub(super) struct Ended {
    pub key: Digest,
    pub call: CallId,
    pub end: ChangeEnd,
}

/// The part of the table that concerns one group of calls.
pub(super) struct Claims {
    states: HashMap<Digest, InFlight>,
    added: Vec<Attempt>,
    now: Timestamp,
}

impl Claims {
    /// Reads what could stand in the way of these claims.
    pub fn load(
        sql: &mut Connection,
        claims: impl Iterator<Item = ChangeClaim>,
        now: Timestamp,
    ) -> Result<Self, StoreError> {
        let exclusive = claims.filter(|claim| !claim.may_repeat);
        let mut keys: Vec<Digest> = exclusive.map(|claim| claim.key).collect();
        keys.sort_unstable();
        keys.dedup();

        Ok(Self {
            states: read_states(sql, &keys, now)?,
            added: Vec::new(),
            now,
        })
    }

    /// The state of the earlier change that keeps this claim from being granted, if there is one.
    pub fn obstacle_to(&self, claim: ChangeClaim) -> Option<InFlight> {
        if claim.may_repeat {
            return None;
        }
        self.states.get(&claim.key).copied()
    }

    /// Grants a claim.
    pub fn add(&mut self, key: Digest, call: CallId) {
        self.states.entry(key).or_insert(InFlight::Running);
        self.added.push(Attempt {
            key,
            call,
            state: InFlight::Running,
            expires: expiry_from(self.now),
        });
    }

    /// Writes the claims that were granted.
    pub fn save(&self, sql: &mut Connection) -> Result<(), StoreError> {
        insert(sql, &self.added)
    }
}

/// When the row of a change that was sent at `time` expires, in microseconds since 1970.
pub(crate) fn expiry_from(time: Timestamp) -> i64 {
    time.as_microsecond() + RETENTION.as_micros() as i64
}

/// Adds rows to the table, or replaces them.
pub(crate) fn insert(sql: &mut Connection, attempts: &[Attempt]) -> Result<(), StoreError> {
    const INSERT: Batch = Batch {
        start: "INSERT INTO changes_in_flight VALUES ",
        item: "(?, ?, ?, ?)",
        separator: ", ",
        end: " ON CONFLICT (key, call)
               DO UPDATE SET is_unknown = excluded.is_unknown, expires = excluded.expires",
    };

    let mut rows = Vec::with_capacity(attempts.len());
    for attempt in attempts {
        let is_unknown = attempt.state == InFlight::OutcomeUnknown;
        rows.push([
            Value::Bytes(&attempt.key.0),
            Value::Int(attempt.call.0),
            Value::Int(is_unknown.into()),
            Value::Int(attempt.expires),
        ]);
    }

    sql.write_batch(&INSERT, &rows)
}

/// Applies the endings of calls to the table.
pub(super) fn end(
    sql: &mut Connection,
    endings: impl Iterator<Item = Ended>,
    now: Timestamp,
) -> Result<(), StoreError> {
    const DELETE: Batch = Batch {
        start: "DELETE FROM changes_in_flight WHERE ",
        item: "(key = ? AND call BETWEEN ? AND ?)",
        separator: " OR ",
        end: "",
    };

    let endings: Vec<Ended> = endings.collect();
    let mut deleted = Vec::new();
    let mut unknown = Vec::new();
    for ended in &endings {
        let key = Value::Bytes(&ended.key.0);
        let call = Value::Int(ended.call.0);
        match ended.end {
            ChangeEnd::Known => deleted.push([key, Value::Int(i64::MIN), call]),
            ChangeEnd::NotSent => deleted.push([key, call, call]),
            // The row is written anew, since an approved repeat may have settled it meanwhile.
            ChangeEnd::Unknown => unknown.push(Attempt {
                key: ended.key,
                call: ended.call,
                state: InFlight::OutcomeUnknown,
                expires: expiry_from(now),
            }),
        }
    }

    sql.write_batch(&DELETE, &deleted)?;
    insert(sql, &unknown)
}

/// Deletes the rows that have expired.
pub(super) fn sweep(sql: &mut Connection, now: Timestamp) -> Result<(), StoreError> {
    sql.execute(
        "DELETE FROM changes_in_flight WHERE expires <= $1",
        &[now.into()],
    )
}

/// The states of those keys that are in flight.
fn read_states(
    sql: &mut Connection,
    keys: &[Digest],
    now: Timestamp,
) -> Result<HashMap<Digest, InFlight>, StoreError> {
    const SELECT: Batch = Batch {
        start: "SELECT key, is_unknown, expires FROM changes_in_flight WHERE key IN (",
        item: "?",
        separator: ", ",
        end: ")",
    };

    let rows: Vec<_> = keys.iter().map(|key| [Value::Bytes(&key.0)]).collect();
    let mut states = HashMap::new();
    sql.read_batch(&SELECT, &rows, |row| {
        let has_expired = row.int(2)? <= now.as_microsecond();
        if has_expired {
            return Ok(());
        }

        let state = states.entry(row.digest(0)?).or_insert(InFlight::Running);
        if row.int(1)? != 0 {
            *state = InFlight::OutcomeUnknown;
        }
        Ok(())
    })?;

    Ok(states)
}
