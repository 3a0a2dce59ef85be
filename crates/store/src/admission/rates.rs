//! Rate limits, counted in a sliding window that all processes share.
//!
//! A window is one row. Its calls are counted in slots, each dated by its latest call, so a call
//! is never forgotten early and the row's size does not depend on the limit.

use std::collections::BTreeMap;
use std::time::Duration;

use byleave_wire::Digest;
use jiff::Timestamp;

use crate::StoreError;
use crate::sql::{Batch, Connection, Value};

/// How many slots a period is divided into. With this many, a row needs no overflow page in SQLite.
const SLOTS_PER_PERIOD: i64 = 64;

/// A stored slot is its time and then its count, both little-endian.
const SLOT_BYTES: usize = size_of::<i64>() + size_of::<u32>();

/// Admits at most `calls` calls with this key in any stretch of time of length `per`.
#[derive(Clone, Copy, Debug)]
pub struct RateLimit {
    pub key: Digest,
    pub calls: u32,
    pub per: Duration,
}

impl RateLimit {
    /// The period in microseconds.
    fn period(&self) -> i64 {
        i64::try_from(self.per.as_micros()).unwrap_or(i64::MAX)
    }
}

/// The windows that concern one group of calls.
pub(super) struct Windows {
    by_key: BTreeMap<Digest, Window>,
    /// Microseconds since 1970.
    now: i64,
}

impl Windows {
    /// Reads the windows of these limits, each once.
    pub fn load(
        sql: &mut Connection,
        limits: impl Iterator<Item = RateLimit>,
        now: Timestamp,
    ) -> Result<Self, StoreError> {
        const SELECT: Batch = Batch {
            start: "SELECT key, slots FROM rate_windows WHERE key IN (",
            item: "?",
            separator: ", ",
            end: ")",
        };

        let mut keys: Vec<Digest> = limits.map(|limit| limit.key).collect();
        keys.sort_unstable();
        keys.dedup();

        let rows: Vec<_> = keys.iter().map(|key| [Value::Bytes(&key.0)]).collect();
        let mut by_key = BTreeMap::new();
        sql.read_batch(&SELECT, &rows, |row| {
            by_key.insert(row.digest(0)?, Window::decode(row.bytes(1)?));
            Ok(())
        })?;

        Ok(Self {
            by_key,
            now: now.as_microsecond(),
        })
    }

    /// Counts a call, or says how long it is until there is room for one.
    pub fn count_call(&mut self, limit: RateLimit) -> Result<(), Duration> {
        let window = self.by_key.entry(limit.key).or_default();
        window.count_call(limit, self.now)
    }

    /// Writes the windows that have changed, each once.
    pub fn save(&self, sql: &mut Connection) -> Result<(), StoreError> {
        const UPSERT: Batch = Batch {
            start: "INSERT INTO rate_windows VALUES ",
            item: "(?, ?, ?)",
            separator: ", ",
            end: " ON CONFLICT (key) DO UPDATE
                SET expires = excluded.expires, slots = excluded.slots",
        };

        let mut changed = Vec::new();
        for (key, window) in &self.by_key {
            if let Some(expires) = window.new_expiry {
                changed.push((key, expires, window.encode()));
            }
        }

        let mut rows = Vec::with_capacity(changed.len());
        for (key, expires, slots) in &changed {
            rows.push([
                Value::Bytes(&key.0),
                Value::Int(*expires),
                Value::Bytes(slots),
            ]);
        }

        sql.write_batch(&UPSERT, &rows)
    }
}

/// Corrects one window for a clock that has stepped back, without counting a call.
pub(crate) fn correct_for_clock(
    sql: &mut Connection,
    limit: RateLimit,
    now: Timestamp,
) -> Result<(), StoreError> {
    let mut windows = Windows::load(sql, std::iter::once(limit), now)?;
    for window in windows.by_key.values_mut() {
        window.correct_for_clock(limit.period(), windows.now);
    }
    windows.save(sql)
}

/// Deletes the windows that no longer count any call.
pub(super) fn sweep(sql: &mut Connection, now: Timestamp) -> Result<(), StoreError> {
    sql.execute(
        "DELETE FROM rate_windows WHERE expires <= $1",
        &[now.into()],
    )
}

/// The recent calls with one key. All times are microseconds since 1970.
#[derive(Default)]
struct Window {
    /// Oldest first.
    slots: Vec<Slot>,
    /// Set when the window has changed: the time from which its row can be deleted.
    new_expiry: Option<i64>,
}

#[derive(Clone, Copy)]
struct Slot {
    latest_call: i64,
    calls: u32,
}

impl Window {
    fn count_call(&mut self, limit: RateLimit, now: i64) -> Result<(), Duration> {
        let period = limit.period();
        self.correct_for_clock(period, now);

        self.slots.retain(|slot| slot.expiry(period) > now);
        if let Some(wait) = self.time_until_room(limit, now) {
            return Err(wait);
        }

        self.slots.push(Slot {
            latest_call: now,
            calls: 1,
        });
        self.merge_slots(period);
        self.new_expiry = Some(now.saturating_add(period));
        Ok(())
    }

    /// After the clock has stepped back, calls that seem to lie ahead count as made just now. That
    /// has to be saved even if no call is admitted, or a full window would stay full until the
    /// clock had caught up.
    fn correct_for_clock(&mut self, period: i64, now: i64) {
        for slot in &mut self.slots {
            if slot.latest_call > now {
                slot.latest_call = now;
                self.new_expiry = Some(now.saturating_add(period));
            }
        }
    }

    /// `None` if there is room now. After a limit was lowered, several slots may have to expire.
    fn time_until_room(&self, limit: RateLimit, now: i64) -> Option<Duration> {
        if limit.calls == 0 {
            return Some(limit.per);
        }

        let mut newer_calls: u32 = 0;
        for slot in self.slots.iter().rev() {
            newer_calls = newer_calls.saturating_add(slot.calls);
            if newer_calls >= limit.calls {
                let wait = slot.expiry(limit.period()).abs_diff(now);
                return Some(Duration::from_micros(wait));
            }
        }
        None
    }

    /// Merges the slots that fall in the same part of the period, which bounds their number even
    /// when the period changes.
    fn merge_slots(&mut self, period: i64) {
        let slot_length = period / SLOTS_PER_PERIOD + 1;
        let part_of = |slot: &Slot| slot.latest_call.div_euclid(slot_length);

        self.slots.dedup_by(|later, earlier| {
            let is_same_part = part_of(later) == part_of(earlier);
            if is_same_part {
                earlier.latest_call = later.latest_call;
                earlier.calls = earlier.calls.saturating_add(later.calls);
            }
            is_same_part
        });
    }

    fn decode(bytes: &[u8]) -> Self {
        let (stored_slots, _) = bytes.as_chunks::<SLOT_BYTES>();

        let mut slots = Vec::with_capacity(stored_slots.len() + 1);
        for &[time @ .., a, b, c, d] in stored_slots {
            slots.push(Slot {
                latest_call: i64::from_le_bytes(time),
                calls: u32::from_le_bytes([a, b, c, d]),
            });
        }

        Self {
            slots,
            new_expiry: None,
        }
    }

    fn encode(&self) -> Vec<u8> {
        let mut bytes = Vec::with_capacity(self.slots.len() * SLOT_BYTES);
        for slot in &self.slots {
            bytes.extend_from_slice(&slot.latest_call.to_le_bytes());
            bytes.extend_from_slice(&slot.calls.to_le_bytes());
        }
        bytes
    }
}

impl Slot {
    /// The time from which its calls no longer count.
    fn expiry(&self, period: i64) -> i64 {
        self.latest_call.saturating_add(period)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_window_stays_small_and_exact_under_a_stream_of_calls() {
        let limit = RateLimit {
            key: Digest::default(),
            calls: 500,
            per: Duration::from_secs(1),
        };
        let mut stored = Vec::new();
        let mut admitted = Vec::new();

        for now in (0..10_000_000).step_by(997) {
            let mut window = Window::decode(&stored);
            if window.count_call(limit, now).is_ok() {
                admitted.push(now);
                stored = window.encode();
            }
            assert!(stored.len() <= 65 * SLOT_BYTES);
        }

        assert!(admitted.len() > 4_800, "only {} passed", admitted.len());
        for calls in admitted.windows(501) {
            assert!(calls[500] - calls[0] >= 1_000_000);
        }
    }
}
