//! Removing the oldest records. A signed checkpoint takes their place, so what remains still verifies.

use std::ops::ControlFlow;

use byleave_wire::object;
use jiff::Timestamp;

use super::chain::Link;
use super::checkpoint::{Checkpoint, HEADS, START};
use super::index;
use super::key::SigningKey;
use super::verifier::Evidence;
use super::verify::Step;
use crate::sql::Value;
use crate::{Store, StoreError, Tx};

/// Calls wait while a transaction deletes, so each deletes only so many records.
const RECORDS_A_TRANSACTION: i64 = 4096;

impl Store {
    /// Removes the records up to the first that is not older than `before`, and says how many. Blocks.
    ///
    /// Refuses if they do not verify, since removing them would hide that.
    pub fn prune(
        &self,
        before: Timestamp,
        by: &str,
        evidence: &Evidence,
    ) -> Result<i64, StoreError> {
        let mut cuts = Vec::new();
        let (report, last) = self.walk(evidence, |step| {
            if let Step::Record(record) = step {
                if record.time >= before.as_microsecond() {
                    return Ok(ControlFlow::Break(()));
                }
                cuts.extend((record.link.seq % RECORDS_A_TRANSACTION == 0).then_some(record.link));
            }
            Ok::<_, StoreError>(ControlFlow::Continue(()))
        })?;
        if let Some(problem) = report.problem {
            return Err(StoreError::Altered(format!(
                "record {}: {}",
                problem.record, problem.cause
            )));
        }
        if report.records > 0 {
            let key = SigningKey::of(&self.0.home)?;
            let details = object! { "before" => before.to_string(), "through" => last.seq, "records" => report.records };
            // Written first, it also keeps the log from ever being empty.
            self.write(|tx| tx.log_change(by, "log.prune", details))?;
            cuts.into_iter()
                .chain([last])
                .try_for_each(|cut| self.write(|tx| remove_through(tx, cut, &key)))?;
        }
        Ok(report.records)
    }

    /// The time of the oldest record. Blocks.
    pub fn log_begins(&self) -> Result<Timestamp, StoreError> {
        let time = self.read(|tx| tx.sql.int("SELECT time FROM log ORDER BY seq LIMIT 1", &[]))?;
        Ok(Timestamp::from_microsecond(time).unwrap_or_default())
    }
}

fn remove_through(tx: &mut Tx, cut: Link, key: &SigningKey) -> Result<(), StoreError> {
    let start = tx.get::<Checkpoint>(START)?.map_or(0, |start| start.seq);
    if start >= cut.seq {
        return Ok(());
    }
    tx.put(START, &Checkpoint::sign(key, cut, true, tx.now()), None)?;
    tx.sql.execute(
        "DELETE FROM log WHERE seq > $1 AND seq <= $2",
        &[start, cut.seq].map(Value::Int),
    )?;
    tx.sql.execute(
        "DELETE FROM log_blocks WHERE block < $1",
        &[Value::Int(index::block_of(cut.seq))],
    )?;
    let last_stale = Checkpoint::entry_key(cut.seq);
    for stale in tx
        .keys::<Checkpoint>(HEADS)?
        .iter()
        .take_while(|key| **key <= last_stale)
    {
        tx.remove::<Checkpoint>(stale)?;
    }
    Ok(())
}
