//! The stored format, and the steps that bring an older store up to it.

use byleave_wire::{object, random_id};

use crate::sql::{Begin, Connection, Value};
use crate::{Clock, StoreError, Tx};

/// Step n turns format n into format n + 1. A released step never changes.
///
/// `entries_by_key` lets live keys be counted and listed without reading their values.
const STEPS: [&str; 2] = ["
    CREATE TABLE counters (name TEXT PRIMARY KEY, value BIGINT NOT NULL);
    CREATE TABLE entries (
        kind TEXT NOT NULL, key BYTES NOT NULL, expires BIGINT NOT NULL, value TEXT NOT NULL, PRIMARY KEY (kind, key));
    CREATE INDEX entries_by_expiry ON entries (expires);
    CREATE INDEX entries_by_key ON entries (kind, key, expires);
    CREATE TABLE log (
        seq ROW_NUMBER PRIMARY KEY, time BIGINT NOT NULL, tag BIGINT NOT NULL, hash BYTES NOT NULL, body TEXT NOT NULL);
    CREATE TABLE log_blocks (
        block ROW_NUMBER PRIMARY KEY, earliest BIGINT NOT NULL, latest BIGINT NOT NULL, tags BYTES NOT NULL);
    INSERT INTO counters VALUES ('format', 0), ('epoch', 0);", "
    CREATE TABLE changes_in_flight (
        key BYTES NOT NULL, call BIGINT NOT NULL, is_unknown BIGINT NOT NULL, expires BIGINT NOT NULL,
        PRIMARY KEY (key, call)) WITHOUT ROWID;
    CREATE TABLE rate_windows (key BYTES PRIMARY KEY, expires BIGINT NOT NULL, slots BYTES NOT NULL) WITHOUT ROWID;"];

const FORMAT: i64 = STEPS.len() as i64;

pub fn migrate(sql: &mut Connection, clock: &dyn Clock) -> Result<(), StoreError> {
    if format(sql)? == FORMAT {
        return Ok(());
    }
    let mut transaction = sql.begin(Begin::Write { sync: true })?;
    // Another process may have got here first.
    let found = format(transaction.connection())?;
    for step in STEPS.iter().skip(found as usize) {
        transaction.connection().define(step)?;
    }
    transaction.connection().execute(
        "UPDATE counters SET value = $1 WHERE name = 'format'",
        &[Value::Int(FORMAT)],
    )?;
    if found == 0 {
        // The random name makes this chain unlike any other, so no other log's checkpoint fits it.
        Tx::new(transaction.connection(), true, clock.now()).log_change(
            "byleave",
            "log.create",
            object! { "log" => random_id() },
        )?;
    }
    transaction.commit()
}

fn format(sql: &mut Connection) -> Result<i64, StoreError> {
    if !sql.has_table("counters")? {
        return Ok(0);
    }
    match sql.int("SELECT value FROM counters WHERE name = 'format'", &[])? {
        found @ 1..=FORMAT => Ok(found),
        ..=0 => Err(StoreError::Unreadable(
            "it has no format number; is this another program's database?".to_owned(),
        )),
        found => Err(StoreError::TooNew {
            found,
            known: FORMAT,
        }),
    }
}
