//! Removing the oldest records. A signed checkpoint takes their place, so the rest still verifies.

use std::ops::ControlFlow;

use byleave_wire::object;
use jiff::Timestamp;

use super::chain::Link;
use super::checkpoint::{Checkpoint, HEAD_KEY_PREFIX, START_KEY};
use super::index;
use super::key::SigningKey;
use super::verifier::{Evidence, Problem};
use super::verify::{Visited, Walked};
use crate::sql::Value;
use crate::{Store, StoreError, Tx};

/// Calls wait while a transaction deletes, so each one deletes only this many records.
const RECORDS_PER_TRANSACTION: i64 = 4096;

impl Store {
    /// Removes the records up to the first that is not older than `before`, on behalf of the person
    /// named `by`, and says how many it removed. Blocks.
    ///
    /// It refuses if they do not verify, since removing them would hide that.
    pub fn prune(
        &self,
        before: Timestamp,
        by: &str,
        evidence: &Evidence,
    ) -> Result<i64, StoreError> {
        // The last record that each transaction will remove.
        let mut cuts = Vec::new();
        let Walked { report, last_sound } = self.walk(evidence, |visited| {
            if let Visited::Record(record) = visited {
                if record.time >= before.as_microsecond() {
                    return Ok(ControlFlow::Break(()));
                }
                if record.link.seq % RECORDS_PER_TRANSACTION == 0 {
                    cuts.push(record.link);
                }
            }
            Ok::<_, StoreError>(ControlFlow::Continue(()))
        })?;
        cuts.push(last_sound);

        if let Some(Problem { record, cause }) = report.problem {
            return Err(StoreError::Altered(format!("record {record}: {cause}")));
        }
        if report.records == 0 {
            return Ok(0);
        }

        // Writing this record first also keeps the log from ever being empty.
        let key = SigningKey::of(self.home())?;
        let details = object! {
            "before" => before.to_string(),
            "through" => last_sound.seq,
            "records" => report.records,
        };
        self.write(|tx| tx.log_change(by, "log.prune", details))?;

        for cut in cuts {
            self.write(|tx| remove_through(tx, cut, &key))?;
        }
        Ok(report.records)
    }

    /// The time of the oldest record. Blocks.
    pub fn log_begins(&self) -> Result<Timestamp, StoreError> {
        let time = self.read(|tx| tx.sql.int("SELECT time FROM log ORDER BY seq LIMIT 1", &[]))?;
        Ok(Timestamp::from_microsecond(time).unwrap_or(Timestamp::UNIX_EPOCH))
    }
}

/// Removes the records up to and including `cut`, with their sealed blocks and checkpoints.
fn remove_through(tx: &mut Tx, cut: Link, key: &SigningKey) -> Result<(), StoreError> {
    let start = tx.get::<Checkpoint>(START_KEY)?;
    let pruned_through = start.map_or(0, |start| start.seq);
    if pruned_through >= cut.seq {
        return Ok(());
    }

    tx.put(START_KEY, &Checkpoint::of_pruned(cut, key, tx.now()), None)?;
    tx.sql.execute(
        "DELETE FROM log WHERE seq > $1 AND seq <= $2",
        &[Value::Int(pruned_through), Value::Int(cut.seq)],
    )?;
    tx.sql.execute(
        "DELETE FROM log_blocks WHERE block < $1",
        &[Value::Int(index::block_of(cut.seq))],
    )?;

    let last_stale_key = Checkpoint::entry_key(cut.seq);
    for entry_key in tx.keys::<Checkpoint>(HEAD_KEY_PREFIX)? {
        if entry_key > last_stale_key {
            break;
        }
        tx.remove::<Checkpoint>(&entry_key)?;
    }
    Ok(())
}
