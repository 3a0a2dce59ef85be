//! The stored format, and the migrations that bring an older store up to it.

mod format_1;
mod format_2;

use byleave_wire::{object, random_id};

use crate::sql::{Begin, Connection, Value};
use crate::{Clock, StoreError, Tx};

type Migration = fn(&mut Tx) -> Result<(), StoreError>;

/// Migration n turns format n into format n + 1, where an empty database has format 0. A released
/// migration never changes.
const MIGRATIONS: [Migration; 2] = [format_1::create, format_2::migrate];

const CURRENT_FORMAT: i64 = MIGRATIONS.len() as i64;

/// Brings the database up to the current format, in one transaction.
pub fn migrate(sql: &mut Connection, clock: &dyn Clock) -> Result<(), StoreError> {
    if stored_format(sql)? == CURRENT_FORMAT {
        return Ok(());
    }

    let mut transaction = sql.begin(Begin::Write { sync: true })?;
    let mut tx = Tx::writer(transaction.connection(), clock.now());

    // Another process may have migrated it while this one waited for the lock.
    let found = stored_format(tx.sql)?;
    for migration in MIGRATIONS.iter().skip(found as usize) {
        migration(&mut tx)?;
    }
    tx.sql.execute(
        "UPDATE counters SET value = $1 WHERE name = 'format'",
        &[Value::Int(CURRENT_FORMAT)],
    )?;

    if found == 0 {
        // The random name makes this chain unlike any other, so no other log's checkpoint fits it.
        tx.log_change("byleave", "log.create", object! { "log" => random_id() })?;
    }

    transaction.commit()
}

/// The database's format, if it is one that this version can open.
fn stored_format(sql: &mut Connection) -> Result<i64, StoreError> {
    if !sql.has_table("counters")? {
        return Ok(0);
    }

    let found = sql.int("SELECT value FROM counters WHERE name = 'format'", &[])?;
    if found <= 0 {
        let problem = "it has no format number; is this another program's database?";
        return Err(StoreError::Unreadable(problem.to_owned()));
    }
    if found > CURRENT_FORMAT {
        return Err(StoreError::TooNew {
            found,
            known: CURRENT_FORMAT,
        });
    }

    Ok(found)
}
