//! The little that differs between SQLite and PostgreSQL.
//!
//! Queries number their parameters `$1`, `$2`… in order of first appearance, which is how SQLite
//! counts them.

mod postgres;
mod sqlite;

use std::fmt::Write as _;
use std::path::{Path, PathBuf};
use std::time::Duration;

use byleave_wire::{Digest, Secret};
use jiff::Timestamp;

use crate::{StoreError, private_file};

/// How long anything waits for a lock or an answer before it fails.
pub const TIMEOUT: Duration = Duration::from_secs(10);

/// Where the database is.
pub enum Location {
    Sqlite(PathBuf),
    Postgres(postgres::Server),
}

impl Location {
    /// PostgreSQL at `url`, or else SQLite in `home`, whose file is created if it is missing.
    pub fn new(home: &Path, url: Option<&str>) -> Result<Self, StoreError> {
        if let Some(url) = url.map(str::trim)
            && !url.is_empty()
        {
            return Ok(Self::Postgres(postgres::Server::parse(url)?));
        }

        // SQLite would make the file readable by all. Its other files take this one's permissions.
        let path = home.join("byleave.db");
        private_file::write_once(&path, || Secret::new(""))?;
        Ok(Self::Sqlite(path))
    }

    /// Whether the database is a file on this machine.
    pub fn is_local(&self) -> bool {
        matches!(self, Self::Sqlite(_))
    }

    /// A name that tells this database from others that the same home may be used with.
    pub fn label(&self) -> String {
        match self {
            Self::Sqlite(_) => "sqlite".to_owned(),
            Self::Postgres(server) => server.label(),
        }
    }

    /// Opens a connection. PostgreSQL is not contacted until the first query.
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

/// The kinds of transaction.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Begin {
    /// Reads from one snapshot.
    Read,
    /// Waits until no other process writes. With `sync`, the commit reaches stable storage.
    Write { sync: bool },
    /// An unsynced write if it can start without any wait, and otherwise [`StoreError::Busy`].
    WriteIfFree,
}

/// A parameter of a query.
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

/// Times are stored as microseconds since 1970.
impl From<Timestamp> for Value<'_> {
    fn from(time: Timestamp) -> Self {
        Self::Int(time.as_microsecond())
    }
}

/// A statement that applies to any number of items.
///
/// Each driver chooses how many items to put in one statement. For PostgreSQL that is many, to save
/// round trips.
pub struct Batch {
    pub start: &'static str,
    /// The part that is repeated, with `?` for each parameter.
    pub item: &'static str,
    pub separator: &'static str,
    pub end: &'static str,
}

impl Batch {
    /// The statement for `count` items, with its parameters numbered.
    fn statement(&self, count: usize) -> String {
        let items = vec![self.item; count].join(self.separator);

        let mut statement = self.start.to_owned();
        for (number, text) in items.split('?').enumerate() {
            if number > 0 {
                // Writing to a string cannot fail.
                let _ = write!(statement, "${number}");
            }
            statement.push_str(text);
        }

        statement + self.end
    }
}

/// One row of a query's result.
pub trait Row {
    fn int(&self, column: usize) -> Result<i64, StoreError>;

    /// A column of text or of bytes.
    fn bytes(&self, column: usize) -> Result<&[u8], StoreError>;

    /// A column that holds UTF-8.
    fn text(&self, column: usize) -> Result<String, StoreError> {
        Ok(String::from_utf8_lossy(self.bytes(column)?).into_owned())
    }

    /// A column of exactly 32 bytes.
    fn digest(&self, column: usize) -> Result<Digest, StoreError> {
        match self.bytes(column)?.try_into() {
            Ok(bytes) => Ok(Digest(bytes)),
            Err(_) => Err(StoreError::Unreadable(
                "a key has the wrong length".to_owned(),
            )),
        }
    }
}

type EachRow<'a> = &'a mut dyn FnMut(&dyn Row) -> Result<(), StoreError>;

/// The parameters of a batch, one slice for each item.
type Items<'a> = std::slice::Chunks<'a, Value<'a>>;

/// What each database implements. [`Connection`] describes the methods.
trait Driver: Send {
    fn begin(&mut self, begin: Begin) -> Result<(), StoreError>;
    fn commit(&mut self) -> Result<(), StoreError>;
    fn roll_back(&mut self);
    fn query(&mut self, sql: &str, values: &[Value], each: EachRow) -> Result<(), StoreError>;
    fn read_batch(&mut self, batch: &Batch, items: Items, each: EachRow) -> Result<(), StoreError>;
    fn write_batch(&mut self, batch: &Batch, items: Items) -> Result<(), StoreError>;
    fn has_table(&mut self, name: &str) -> Result<bool, StoreError>;
    fn define(&mut self, statements: &str) -> Result<(), StoreError>;
    fn maintain(&mut self) -> Result<(), StoreError>;
}

/// A connection to either database.
pub struct Connection {
    driver: Box<dyn Driver>,
    in_transaction: bool,
    /// The first error in the open transaction. Either database may abandon a transaction on an
    /// error, so nothing more may run in it.
    failure: Option<StoreError>,
}

impl Connection {
    pub fn begin(&mut self, begin: Begin) -> Result<Transaction<'_>, StoreError> {
        self.driver.begin(begin)?;
        self.in_transaction = true;
        Ok(Transaction { connection: self })
    }

    /// Runs a statement that gives no rows.
    pub fn execute(&mut self, sql: &str, values: &[Value]) -> Result<(), StoreError> {
        self.each(sql, values, |_| Ok(()))
    }

    /// Runs a query, and gives each row to `each`.
    pub fn each(
        &mut self,
        sql: &str,
        values: &[Value],
        mut each: impl FnMut(&dyn Row) -> Result<(), StoreError>,
    ) -> Result<(), StoreError> {
        self.attempt(|driver| driver.query(sql, values, &mut each))
    }

    /// Runs a query, and collects what `read` makes of its rows.
    pub fn all<T>(
        &mut self,
        sql: &str,
        values: &[Value],
        read: impl Fn(&dyn Row) -> Result<T, StoreError>,
    ) -> Result<Vec<T>, StoreError> {
        let mut found = Vec::new();
        self.each(sql, values, |row| {
            found.push(read(row)?);
            Ok(())
        })?;
        Ok(found)
    }

    /// Runs a query that gives at most one row.
    pub fn optional<T>(
        &mut self,
        sql: &str,
        values: &[Value],
        read: impl Fn(&dyn Row) -> Result<T, StoreError>,
    ) -> Result<Option<T>, StoreError> {
        let mut found = None;
        self.each(sql, values, |row| {
            found = Some(read(row)?);
            Ok(())
        })?;
        Ok(found)
    }

    /// The first column of a query that gives at most one row, or 0 if it gives none.
    pub fn int(&mut self, sql: &str, values: &[Value]) -> Result<i64, StoreError> {
        let found = self.optional(sql, values, |row| row.int(0))?;
        Ok(found.unwrap_or(0))
    }

    /// Runs a query that selects rows by a list of distinct items, and gives each row to `each`.
    pub fn read_batch<const N: usize>(
        &mut self,
        batch: &Batch,
        items: &[[Value; N]],
        mut each: impl FnMut(&dyn Row) -> Result<(), StoreError>,
    ) -> Result<(), StoreError> {
        if items.is_empty() {
            return Ok(());
        }
        self.attempt(|driver| driver.read_batch(batch, items.as_flattened().chunks(N), &mut each))
    }

    /// Runs a statement for each of the items, inside a transaction. An error may be reported
    /// only by the transaction's next statement, or by its commit.
    pub fn write_batch<const N: usize>(
        &mut self,
        batch: &Batch,
        items: &[[Value; N]],
    ) -> Result<(), StoreError> {
        if items.is_empty() {
            return Ok(());
        }
        self.attempt(|driver| driver.write_batch(batch, items.as_flattened().chunks(N)))
    }

    pub fn has_table(&mut self, name: &str) -> Result<bool, StoreError> {
        self.attempt(|driver| driver.has_table(name))
    }

    /// Runs statements that define tables. In them, `BYTES` and `ROW_NUMBER` stand for each
    /// database's own types, and `WITHOUT ROWID` applies only to SQLite.
    pub fn define(&mut self, statements: &str) -> Result<(), StoreError> {
        self.attempt(|driver| driver.define(statements))
    }

    /// Does the upkeep that is too slow to do while a call waits.
    pub fn maintain(&mut self) -> Result<(), StoreError> {
        self.driver.maintain()
    }

    fn attempt<T>(
        &mut self,
        step: impl FnOnce(&mut dyn Driver) -> Result<T, StoreError>,
    ) -> Result<T, StoreError> {
        if let Some(failure) = &self.failure {
            return Err(failure.clone());
        }

        let result = step(&mut *self.driver);
        if let Err(error) = &result
            && self.in_transaction
        {
            self.failure = Some(error.clone());
        }
        result
    }
}

/// An open transaction. It rolls back unless it is committed.
pub struct Transaction<'a> {
    connection: &'a mut Connection,
}

impl Transaction<'_> {
    pub fn connection(&mut self) -> &mut Connection {
        self.connection
    }

    pub fn commit(self) -> Result<(), StoreError> {
        self.connection.attempt(|driver| driver.commit())?;
        self.connection.in_transaction = false;
        Ok(())
    }
}

impl Drop for Transaction<'_> {
    fn drop(&mut self) {
        if self.connection.in_transaction {
            self.connection.driver.roll_back();
        }

        self.connection.in_transaction = false;
        self.connection.failure = None;
    }
}
