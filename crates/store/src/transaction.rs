//! A transaction as callers see it, with its time and the store's counters.

use std::time::Duration;

use jiff::Timestamp;

use crate::sql::Connection;
use crate::{RateLimit, StoreError, admission};

/// One transaction. An entry that had expired when it began is absent.
pub struct Tx<'a> {
    pub(crate) sql: &'a mut Connection,
    may_write: bool,
    now: Timestamp,
    /// The rate that refused a call in this transaction, if one did.
    pub(crate) exceeded_rate: Option<RateLimit>,
}

impl<'a> Tx<'a> {
    pub(crate) fn reader(sql: &'a mut Connection, now: Timestamp) -> Self {
        Self {
            sql,
            may_write: false,
            now,
            exceeded_rate: None,
        }
    }

    pub(crate) fn writer(sql: &'a mut Connection, now: Timestamp) -> Self {
        Self {
            sql,
            may_write: true,
            now,
            exceeded_rate: None,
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

    /// The version of the configuration: the applied map, the people and their grants. A call is
    /// recorded only at the epoch at which it was judged.
    pub fn epoch(&mut self) -> Result<i64, StoreError> {
        self.counter("epoch")
    }

    /// Makes every process judge again before it records another call.
    pub fn advance_epoch(&mut self) -> Result<(), StoreError> {
        self.increment("epoch")
    }

    /// Deletes the entries, rate windows and changes in flight that have expired.
    pub fn sweep(&mut self) -> Result<(), StoreError> {
        self.sweep_entries()?;
        admission::sweep(self.sql, self.now)
    }

    /// The connection, if this transaction may write.
    pub(crate) fn writing(&mut self) -> Result<&mut Connection, StoreError> {
        if !self.may_write {
            return Err(StoreError::Database("a read tried to write".to_owned()));
        }
        Ok(self.sql)
    }

    /// A counter's value. One that has never been incremented is 0.
    pub(crate) fn counter(&mut self, name: &str) -> Result<i64, StoreError> {
        self.sql
            .int("SELECT value FROM counters WHERE name = $1", &[name.into()])
    }

    pub(crate) fn increment(&mut self, name: &str) -> Result<(), StoreError> {
        const UPSERT: &str = "
            INSERT INTO counters (name, value, format) VALUES ($1, 1, 2)
            ON CONFLICT (name) DO UPDATE SET value = counters.value + 1";

        self.writing()?.execute(UPSERT, &[name.into()])
    }
}
