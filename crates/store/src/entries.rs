//! Typed entries: where the other crates keep their state.

use std::time::Duration;

use jiff::Timestamp;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::StoreError;
use crate::sql::{Connection, Row, Value};

/// A kind of value kept under text keys. Its JSON is part of the stored format.
pub trait Entry: Serialize + DeserializeOwned {
    const KIND: &'static str;
}

/// One transaction. An entry that had expired when it began is absent.
pub struct Tx<'a> {
    pub(crate) sql: &'a mut Connection,
    may_write: bool,
    now: Timestamp,
}

impl<'a> Tx<'a> {
    pub(crate) fn new(sql: &'a mut Connection, may_write: bool, now: Timestamp) -> Self {
        Self {
            sql,
            may_write,
            now,
        }
    }

    /// The time on the store's clock when this transaction began.
    pub fn now(&self) -> Timestamp {
        self.now
    }

    /// The time `duration` after [`Self::now`], or the latest time there is.
    pub fn after(&self, duration: Duration) -> Timestamp {
        self.now.checked_add(duration).unwrap_or(Timestamp::MAX)
    }

    pub fn get<T: Entry>(&mut self, key: &str) -> Result<Option<T>, StoreError> {
        let sql = "SELECT value FROM entries WHERE kind = $1 AND key = $2 AND expires > $3";
        Ok(self
            .sql
            .all(
                sql,
                &[
                    T::KIND.into(),
                    Value::Bytes(key.as_bytes()),
                    Value::Int(self.now.as_microsecond()),
                ],
                |row| decode(row, 0),
            )?
            .pop())
    }

    pub fn put<T: Entry>(
        &mut self,
        key: &str,
        entry: &T,
        expires: Option<Timestamp>,
    ) -> Result<(), StoreError> {
        let json = serde_json::to_vec(entry).map_err(unreadable::<T>)?;
        let expires = Value::Int(expires.map_or(i64::MAX, Timestamp::as_microsecond));
        self.sweep_entries()?;
        self.sql.execute(
            "INSERT INTO entries VALUES ($1, $2, $3, $4)
             ON CONFLICT (kind, key) DO UPDATE SET expires = excluded.expires, value = excluded.value",
            &[T::KIND.into(), Value::Bytes(key.as_bytes()), expires, Value::Text(&json)],
        )?;
        self.advance(&generation_name::<T>())
    }

    /// Whether there was such an entry.
    pub fn remove<T: Entry>(&mut self, key: &str) -> Result<bool, StoreError> {
        let sql =
            "DELETE FROM entries WHERE kind = $1 AND key = $2 AND expires > $3 RETURNING expires";
        let values = [
            T::KIND.into(),
            Value::Bytes(key.as_bytes()),
            Value::Int(self.now.as_microsecond()),
        ];
        let removed = !self.writing()?.all(sql, &values, |_| Ok(()))?.is_empty();
        if removed {
            self.advance(&generation_name::<T>())?;
        }
        Ok(removed)
    }

    /// The entries whose keys start with `prefix`, in the order of their keys' bytes.
    pub fn list<T: Entry>(&mut self, prefix: &str) -> Result<Vec<(String, T)>, StoreError> {
        self.under::<T, _>(prefix, "key, value", "ORDER BY key", |row| {
            Ok((key(row)?, decode(row, 1)?))
        })
    }

    pub fn keys<T: Entry>(&mut self, prefix: &str) -> Result<Vec<String>, StoreError> {
        self.under::<T, _>(prefix, "key", "ORDER BY key", key)
    }

    pub fn count<T: Entry>(&mut self, prefix: &str) -> Result<usize, StoreError> {
        Ok(self
            .under::<T, _>(prefix, "count(*)", "", |row| row.int(0))?
            .pop()
            .unwrap_or(0) as usize)
    }

    /// Changes whenever an entry of this kind is put or removed, but not when one expires.
    pub fn generation<T: Entry>(&mut self) -> Result<i64, StoreError> {
        self.counter(&generation_name::<T>())
    }

    pub fn epoch(&mut self) -> Result<i64, StoreError> {
        self.counter("epoch")
    }

    /// Makes every process judge again before it records another call.
    pub fn advance_epoch(&mut self) -> Result<(), StoreError> {
        self.advance("epoch")
    }

    /// Deletes what has expired.
    pub fn sweep(&mut self) -> Result<(), StoreError> {
        self.sweep_entries()?;
        crate::admission::sweep(self.sql, self.now)
    }

    fn sweep_entries(&mut self) -> Result<(), StoreError> {
        let now = Value::Int(self.now.as_microsecond());
        self.writing()?
            .execute("DELETE FROM entries WHERE expires <= $1", &[now])
    }

    pub(crate) fn writing(&mut self) -> Result<&mut Connection, StoreError> {
        if self.may_write {
            Ok(self.sql)
        } else {
            Err(StoreError::Database("a read tried to write".to_owned()))
        }
    }

    fn counter(&mut self, name: &str) -> Result<i64, StoreError> {
        self.sql
            .int("SELECT value FROM counters WHERE name = $1", &[name.into()])
    }

    pub(crate) fn advance(&mut self, name: &str) -> Result<(), StoreError> {
        let sql = "INSERT INTO counters VALUES ($1, 1) ON CONFLICT (name) DO UPDATE SET value = counters.value + 1";
        self.writing()?.execute(sql, &[name.into()])
    }

    fn under<T: Entry, R>(
        &mut self,
        prefix: &str,
        columns: &str,
        order: &str,
        read: impl Fn(&dyn Row) -> Result<R, StoreError>,
    ) -> Result<Vec<R>, StoreError> {
        // No UTF-8 holds this byte.
        let end = [prefix.as_bytes(), &[0xff]].concat();
        let sql = format!(
            "SELECT {columns} FROM entries WHERE kind = $1 AND key >= $2 AND key < $3 AND expires > $4 {order}"
        );
        self.sql.all(
            &sql,
            &[
                T::KIND.into(),
                Value::Bytes(prefix.as_bytes()),
                Value::Bytes(&end),
                Value::Int(self.now.as_microsecond()),
            ],
            read,
        )
    }
}

fn generation_name<T: Entry>() -> String {
    format!("generation of {}", T::KIND)
}

fn key(row: &dyn Row) -> Result<String, StoreError> {
    Ok(String::from_utf8_lossy(row.bytes(0)?).into_owned())
}

fn decode<T: Entry>(row: &dyn Row, column: usize) -> Result<T, StoreError> {
    serde_json::from_slice(row.bytes(column)?).map_err(unreadable::<T>)
}

/// serde's own message may quote the value, which may be a secret.
fn unreadable<T: Entry>(error: serde_json::Error) -> StoreError {
    StoreError::Unreadable(format!(
        "an entry of kind {} is malformed at column {}",
        T::KIND,
        error.column()
    ))
}
