//! Format 2: changes in flight and rates get tables, and entries refer to people by id.
//!
//! The log is not touched. Entries are edited as [`Json`], so the arguments that they hold keep
//! their bytes, and so this code does not depend on the types that other crates have today. A
//! malformed entry or record is left as it is: it must not keep the rest of the store from opening.

use std::collections::{HashMap, HashSet};

use byleave_wire::{Digest, Json};
use jiff::Timestamp;

use crate::admission::in_flight::{self, Attempt};
use crate::sql::Value;
use crate::{CallId, InFlight, PersonId, StoreError, Tx, log};

/// `rate_windows` has no index on `expires`, which every call would have to update.
const TABLES: &str = "
    CREATE TABLE changes_in_flight (
        key BYTES NOT NULL,
        call BIGINT NOT NULL,
        is_unknown BIGINT NOT NULL,
        expires BIGINT NOT NULL,
        PRIMARY KEY (key, call)
    ) WITHOUT ROWID;

    CREATE TABLE rate_windows (
        key BYTES PRIMARY KEY,
        expires BIGINT NOT NULL,
        slots BYTES NOT NULL
    ) WITHOUT ROWID;";

/// A process that opened the store at format 1 may still be running, and would write entries that
/// lack the new fields. Every write of an entry also writes a counter, so a required column that
/// such a process does not know makes those writes fail.
const LOCK_OUT_FORMAT_1: &str = "
    CREATE TABLE new_counters (
        name TEXT PRIMARY KEY,
        value BIGINT NOT NULL,
        format BIGINT NOT NULL
    );
    INSERT INTO new_counters SELECT name, value, 2 FROM counters;
    DROP TABLE counters;
    ALTER TABLE new_counters RENAME TO counters;";

/// The approver's name in an approval that the agent gave itself.
const HANDSHAKE_APPROVER: &str = "the agent (handshake)";

pub fn migrate(tx: &mut Tx) -> Result<(), StoreError> {
    tx.sql.define(TABLES)?;
    tx.sql.define(LOCK_OUT_FORMAT_1)?;

    let mut attempts = doubted_changes(tx)?;
    attempts.append(&mut unfinished_changes(tx)?);
    in_flight::insert(tx.sql, &attempts)?;
    tx.sql.execute(
        "DELETE FROM entries WHERE kind IN ('doubt', 'repeated')",
        &[],
    )?;

    let mut people = People::default();
    rewrite(tx, "person", |name, person| people.add(name, person))?;
    rewrite(tx, "request", |_, request| {
        people.add_ids_to_request(request)
    })?;
    rewrite(tx, "extension", |_, extension| {
        people.add_ids_to_extension(extension)
    })?;
    rewrite(tx, "round", |_, round| {
        people.add_approver_id(round, "approval")
    })
}

/// The changes whose outcome format 1 had noted as unknown.
fn doubted_changes(tx: &mut Tx) -> Result<Vec<Attempt>, StoreError> {
    let mut attempts = Vec::new();
    for (key, expires) in keys_and_expiries(tx, "doubt")? {
        if let Ok(key) = key.parse() {
            attempts.push(Attempt {
                key,
                // The call is not known. Any call that settles the change has a higher number.
                call: CallId(0),
                state: InFlight::OutcomeUnknown,
                expires,
            });
        }
    }
    Ok(attempts)
}

/// The recent changes that a killed process left without an outcome, and that nobody has since
/// approved repeating.
fn unfinished_changes(tx: &mut Tx) -> Result<Vec<Attempt>, StoreError> {
    let repeated = keys_and_expiries(tx, "repeated")?;
    let repeated: HashSet<String> = repeated.into_iter().map(|(call, _)| call).collect();
    let since = tx
        .now()
        .checked_sub(in_flight::RETENTION)
        .unwrap_or(Timestamp::MIN);

    let mut attempts = Vec::new();
    log::each_unfinished_call(tx.sql, since, |call| {
        let is_change = call.effects.iter().any(|effect| effect != "read");
        if !is_change || repeated.contains(&call.id.0.to_string()) {
            return;
        }

        let arguments = call.arguments.canonical();
        attempts.push(Attempt {
            key: Digest::of_parts([&call.person, &call.server, &call.tool, arguments.text()]),
            call: call.id,
            state: InFlight::OutcomeUnknown,
            expires: in_flight::expiry_from(call.time),
        });
    })?;
    Ok(attempts)
}

/// Lists the entries of one kind, including those that have expired.
fn keys_and_expiries(tx: &mut Tx, kind: &str) -> Result<Vec<(String, i64)>, StoreError> {
    let query = "SELECT key, expires FROM entries WHERE kind = $1";
    tx.sql
        .all(query, &[kind.into()], |row| Ok((row.text(0)?, row.int(1)?)))
}

/// Replaces each entry of one kind by what `edit` makes of its key and value, unless that is
/// `None`. Entries can be large, so only one is held at a time.
fn rewrite(
    tx: &mut Tx,
    kind: &str,
    mut edit: impl FnMut(&str, &Json) -> Option<Json>,
) -> Result<(), StoreError> {
    const SELECT: &str = "SELECT value FROM entries WHERE kind = $1 AND key = $2";
    const UPDATE: &str = "UPDATE entries SET value = $1 WHERE kind = $2 AND key = $3";

    for (key, _) in keys_and_expiries(tx, kind)? {
        let stored_key = Value::Bytes(key.as_bytes());
        let stored = tx.sql.optional(SELECT, &[kind.into(), stored_key], |row| {
            Ok(Json::parse_stored(row.bytes(0)?.to_vec()))
        })?;

        if let Some(Ok(old)) = stored
            && let Some(new) = edit(&key, &old)
        {
            tx.sql
                .execute(UPDATE, &[Value::Text(new.bytes()), kind.into(), stored_key])?;
        }
    }
    Ok(())
}

/// The people of the store, by name.
#[derive(Default)]
struct People(HashMap<String, Person>);

struct Person {
    id: String,
    added_at: Timestamp,
}

impl People {
    /// Notes a person, and gives their entry with its new field.
    fn add(&mut self, name: &str, entry: &Json) -> Option<Json> {
        let person = Person {
            id: entry.get_str("id")?.into_owned(),
            added_at: time_in(entry, "added_at")?,
        };
        self.0.insert(name.to_owned(), person);

        // What was stored under a person's name cannot be moved, so the name remains its key.
        Some(entry.with("storage_name", name))
    }

    /// The id of whoever had this name at that time. One who has since been removed gets an id that
    /// nobody has, so that a later holder of the name inherits nothing.
    fn id_at(&self, name: &str, time: Timestamp) -> String {
        match self.0.get(name) {
            Some(person) if person.added_at <= time => person.id.clone(),
            _ => PersonId::random().to_string(),
        }
    }

    fn add_ids_to_request(&self, request: &Json) -> Option<Json> {
        let person_id = self.id_at(&request.get_str("person")?, time_in(request, "created_at")?);
        let is_handshake = request.get("approvers")?.items().next().is_none();

        let mut state = request.get("state")?;
        if state.has("approved") {
            state = self.add_approver_id(&state, "approved")?;
        } else if let Some(spent) = state.get("spent") {
            state = state.with("spent", &self.add_approver_id(&spent, "approval")?);
        }

        let request = request.with("state", &state);
        let request = request.with("handshake", &is_handshake);
        Some(request.with("person_id", &person_id))
    }

    fn add_ids_to_extension(&self, extension: &Json) -> Option<Json> {
        let approved_at = time_in(&extension.get("approval")?, "at")?;
        let person_id = self.id_at(&extension.get_str("person")?, approved_at);

        let extension = self.add_approver_id(extension, "approval")?;
        Some(extension.with("person_id", &person_id))
    }

    /// Adds `by_id` to the approval that `holder` has under `key`. Gives `None` if it has none.
    fn add_approver_id(&self, holder: &Json, key: &str) -> Option<Json> {
        let approval = holder.get(key)?;
        let approver = approval.get_str("by")?;

        let approver_id = if approver == HANDSHAKE_APPROVER {
            Json::of(&())
        } else {
            Json::of(&self.id_at(&approver, time_in(&approval, "at")?))
        };
        Some(holder.with(key, &approval.with("by_id", &approver_id)))
    }
}

fn time_in(object: &Json, key: &str) -> Option<Timestamp> {
    object.get_str(key)?.parse().ok()
}
