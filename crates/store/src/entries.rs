//! Typed entries, in which the other crates keep their state.

use jiff::Timestamp;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::sql::{Row, Value};
use crate::{StoreError, Tx};

/// A kind of value that is kept under text keys. Its JSON is part of the stored format.
pub trait Entry: Serialize + DeserializeOwned {
    /// The name under which entries of this type are stored. No other type may use it.
    const KIND: &'static str;
}

impl Tx<'_> {
    /// The entry with this key, if there is one.
    pub fn get<T: Entry>(&mut self, key: &str) -> Result<Option<T>, StoreError> {
        const SELECT: &str =
            "SELECT value FROM entries WHERE kind = $1 AND key = $2 AND expires > $3";

        let values = [
            T::KIND.into(),
            Value::Bytes(key.as_bytes()),
            self.now().into(),
        ];
        self.sql
            .optional(SELECT, &values, |row| decode(row.bytes(0)?))
    }

    /// Adds or replaces an entry. With `expires`, it is absent from that time on.
    pub fn put<T: Entry>(
        &mut self,
        key: &str,
        entry: &T,
        expires: Option<Timestamp>,
    ) -> Result<(), StoreError> {
        const UPSERT: &str = "
            INSERT INTO entries VALUES ($1, $2, $3, $4)
            ON CONFLICT (kind, key) DO UPDATE
            SET expires = excluded.expires, value = excluded.value";

        let json = serde_json::to_vec(entry).map_err(malformed::<T>)?;
        let values = [
            T::KIND.into(),
            Value::Bytes(key.as_bytes()),
            expires.map_or(Value::Int(i64::MAX), Value::from),
            Value::Text(&json),
        ];

        self.sweep_entries()?;
        self.writing()?.execute(UPSERT, &values)?;
        self.increment(&generation_counter::<T>())
    }

    /// Removes an entry, and says whether there was one.
    pub fn remove<T: Entry>(&mut self, key: &str) -> Result<bool, StoreError> {
        const DELETE: &str = "
            DELETE FROM entries WHERE kind = $1 AND key = $2 AND expires > $3
            RETURNING expires";

        let values = [
            T::KIND.into(),
            Value::Bytes(key.as_bytes()),
            self.now().into(),
        ];
        let deleted = self.writing()?.optional(DELETE, &values, |_| Ok(()))?;
        if deleted.is_none() {
            return Ok(false);
        }

        self.increment(&generation_counter::<T>())?;
        Ok(true)
    }

    /// The entries whose keys start with `prefix`, in the order of their keys' bytes.
    pub fn list<T: Entry>(&mut self, prefix: &str) -> Result<Vec<(String, T)>, StoreError> {
        let query = format!("SELECT key, value FROM {WITH_PREFIX} ORDER BY key");
        self.query_prefix(&query, T::KIND, prefix, |row| {
            Ok((row.text(0)?, decode(row.bytes(1)?)?))
        })
    }

    /// The keys that start with `prefix`, in the order of their bytes.
    pub fn keys<T: Entry>(&mut self, prefix: &str) -> Result<Vec<String>, StoreError> {
        let query = format!("SELECT key FROM {WITH_PREFIX} ORDER BY key");
        self.query_prefix(&query, T::KIND, prefix, |row| row.text(0))
    }

    /// How many keys start with `prefix`.
    pub fn count<T: Entry>(&mut self, prefix: &str) -> Result<usize, StoreError> {
        let query = format!("SELECT count(*) FROM {WITH_PREFIX}");
        let counts = self.query_prefix(&query, T::KIND, prefix, |row| row.int(0))?;
        Ok(counts.iter().sum::<i64>() as usize)
    }

    /// A number that changes whenever an entry of this kind is put or removed, but not when one
    /// expires.
    pub fn generation<T: Entry>(&mut self) -> Result<i64, StoreError> {
        self.counter(&generation_counter::<T>())
    }

    /// Deletes the entries that have expired.
    pub(crate) fn sweep_entries(&mut self) -> Result<(), StoreError> {
        let now = self.now();
        self.writing()?
            .execute("DELETE FROM entries WHERE expires <= $1", &[now.into()])
    }

    /// Runs a query that selects from [`WITH_PREFIX`].
    fn query_prefix<R>(
        &mut self,
        query: &str,
        kind: &str,
        prefix: &str,
        read: impl Fn(&dyn Row) -> Result<R, StoreError>,
    ) -> Result<Vec<R>, StoreError> {
        // No UTF-8 holds the byte 0xff, so every key with the prefix sorts before this.
        let end = [prefix.as_bytes(), &[0xff]].concat();

        let values = [
            kind.into(),
            Value::Bytes(prefix.as_bytes()),
            Value::Bytes(&end),
            self.now().into(),
        ];
        self.sql.all(query, &values, read)
    }
}

/// The live entries of one kind whose keys lie in a range.
const WITH_PREFIX: &str = "entries WHERE kind = $1 AND key >= $2 AND key < $3 AND expires > $4";

fn generation_counter<T: Entry>() -> String {
    format!("generation of {}", T::KIND)
}

fn decode<T: Entry>(json: &[u8]) -> Result<T, StoreError> {
    serde_json::from_slice(json).map_err(malformed::<T>)
}

/// Leaves out serde's own message, which may quote the value, and the value may be a secret.
fn malformed<T: Entry>(error: serde_json::Error) -> StoreError {
    let kind = T::KIND;
    let column = error.column();
    StoreError::Unreadable(format!(
        "an entry of kind {kind} is malformed at column {column}"
    ))
}
