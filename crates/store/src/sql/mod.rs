//! The little that differs between the two databases.
//!
//! Queries number their parameters `$1`, `$2`… in order of first appearance, which is how SQLite counts them.

mod postgres;
mod sqlite;

use std::path::{Path, PathBuf};
use std::time::Duration;

use byleave_wire::Secret;

use crate::{StoreError, private_file};

/// How long anything waits for a lock or an answer before it fails.
pub const PATIENCE: Duration = Duration::from_secs(10);

/// Where the database is.
pub enum Location {
    Sqlite(PathBuf),
    Postgres(Box<postgres::Server>),
}

impl Location {
    pub fn new(home: &Path, url: Option<&str>) -> Result<Self, StoreError> {
        if let Some(url) = url.map(str::trim).filter(|url| !url.is_empty()) {
            return Ok(Self::Postgres(Box::new(postgres::Server::parse(url)?)));
        }
        let path = home.join("byleave.db");
        // SQLite would make it readable by all. Its other files take this one's permissions.
        private_file::write_once(&path, || Secret::new(""))?;
        Ok(Self::Sqlite(path))
    }

    pub fn is_local(&self) -> bool {
        matches!(self, Self::Sqlite(_))
    }

    /// Tells this database from others that the same home may be used with.
    pub fn label(&self) -> String {
        match self {
            Self::Sqlite(_) => "sqlite".to_owned(),
            Self::Postgres(server) => server.label(),
        }
    }

    pub fn connect(&self) -> Result<Connection, StoreError> {
        let driver: Box<dyn Driver> = match self {
            Self::Sqlite(path) => Box::new(sqlite::Sqlite::open(path)?),
            Self::Postgres(server) => Box::new(postgres::Postgres::new(server)),
        };
        Ok(Connection {
            driver,
            in_transaction: false,
            failure: None,
        })
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Begin {
    /// One snapshot.
    Read,
    /// Waits until no other process writes.
    Write { sync: bool },
    /// An unsynced write, or `StoreError::Busy` at once.
    WriteNow,
}

#[derive(Clone, Copy)]
pub enum Value<'a> {
    Int(i64),
    /// Always UTF-8.
    Text(&'a [u8]),
    Bytes(&'a [u8]),
}

impl<'a> From<&'a str> for Value<'a> {
    fn from(text: &'a str) -> Self {
        Self::Text(text.as_bytes())
    }
}

pub trait Row {
    fn int(&self, column: usize) -> Result<i64, StoreError>;
    /// A column of text or of bytes.
    fn bytes(&self, column: usize) -> Result<&[u8], StoreError>;
}

type EachRow<'a> = &'a mut dyn FnMut(&dyn Row) -> Result<(), StoreError>;

trait Driver: Send {
    fn begin(&mut self, begin: Begin) -> Result<(), StoreError>;
    fn commit(&mut self) -> Result<(), StoreError>;
    fn roll_back(&mut self);
    fn run(&mut self, sql: &str, values: &[Value], each: EachRow) -> Result<(), StoreError>;
    fn insert(
        &mut self,
        one_row: &str,
        rows: &mut dyn Iterator<Item = &[Value]>,
    ) -> Result<(), StoreError>;
    fn has_table(&mut self, name: &str) -> Result<bool, StoreError>;
    /// Runs statements that define tables, in which `BYTES` and `ROW_NUMBER` stand for each database's own types.
    fn define(&mut self, statements: &str) -> Result<(), StoreError>;
    /// Upkeep that is too slow to do while a call waits.
    fn tidy(&mut self) -> Result<(), StoreError>;
}

pub struct Connection {
    driver: Box<dyn Driver>,
    in_transaction: bool,
    /// Either database may abandon a transaction on an error, so nothing more may run in it.
    failure: Option<StoreError>,
}

impl Connection {
    pub fn begin(&mut self, begin: Begin) -> Result<Transaction<'_>, StoreError> {
        self.driver.begin(begin)?;
        self.in_transaction = true;
        Ok(Transaction(self))
    }

    pub fn execute(&mut self, sql: &str, values: &[Value]) -> Result<(), StoreError> {
        self.each(sql, values, |_| Ok(()))
    }

    pub fn each(
        &mut self,
        sql: &str,
        values: &[Value],
        mut each: impl FnMut(&dyn Row) -> Result<(), StoreError>,
    ) -> Result<(), StoreError> {
        self.attempt(|driver| driver.run(sql, values, &mut each))
    }

    pub fn all<T>(
        &mut self,
        sql: &str,
        values: &[Value],
        read: impl Fn(&dyn Row) -> Result<T, StoreError>,
    ) -> Result<Vec<T>, StoreError> {
        let mut found = Vec::new();
        self.each(sql, values, |row| read(row).map(|item| found.push(item)))?;
        Ok(found)
    }

    /// The first column of a query that gives at most one row, or 0 if it gives none.
    pub fn int(&mut self, sql: &str, values: &[Value]) -> Result<i64, StoreError> {
        let mut found = 0;
        self.each(sql, values, |row| row.int(0).map(|int| found = int))?;
        Ok(found)
    }

    /// Repeats an `INSERT … VALUES (…)` for each row, in as few round trips as the database needs.
    pub fn insert<const N: usize>(
        &mut self,
        one_row: &str,
        rows: &[[Value; N]],
    ) -> Result<(), StoreError> {
        self.attempt(|driver| driver.insert(one_row, &mut rows.iter().map(|row| row.as_slice())))
    }

    pub fn has_table(&mut self, name: &str) -> Result<bool, StoreError> {
        self.attempt(|driver| driver.has_table(name))
    }

    pub fn define(&mut self, statements: &str) -> Result<(), StoreError> {
        self.attempt(|driver| driver.define(statements))
    }

    pub fn tidy(&mut self) -> Result<(), StoreError> {
        self.driver.tidy()
    }

    fn attempt<T>(
        &mut self,
        step: impl FnOnce(&mut dyn Driver) -> Result<T, StoreError>,
    ) -> Result<T, StoreError> {
        if let Some(failure) = &self.failure {
            return Err(failure.clone());
        }
        step(&mut *self.driver)
            .inspect_err(|error| self.failure = self.in_transaction.then(|| error.clone()))
    }
}

/// Rolls back unless it is committed.
pub struct Transaction<'a>(pub &'a mut Connection);

impl Transaction<'_> {
    pub fn commit(self) -> Result<(), StoreError> {
        self.0.attempt(|driver| driver.commit())?;
        self.0.in_transaction = false;
        Ok(())
    }
}

impl Drop for Transaction<'_> {
    fn drop(&mut self) {
        if self.0.in_transaction {
            self.0.driver.roll_back();
        }
        (self.0.in_transaction, self.0.failure) = (false, None);
    }
}

/// `$first, …` for `count` parameters.
pub fn parameters(first: usize, count: usize) -> String {
    (first..first + count)
        .map(|number| format!("${number}"))
        .collect::<Vec<_>>()
        .join(", ")
}
