//! SQLite in write-ahead mode, shared by any number of processes.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use rusqlite::types::{Assign, ValueRef};
use rusqlite::{OpenFlags, ToSql, params_from_iter};

use super::{Batch, Begin, Driver, EachRow, Items, Row, TIMEOUT, Value};
use crate::StoreError;

/// `tidy` normally empties the write-ahead file long before the automatic limit, which would make a call wait.
/// The last line is a read, which opens that file and its index.
const SETTINGS: &str = "
    PRAGMA journal_mode = WAL;
    PRAGMA synchronous = FULL;
    PRAGMA fullfsync = ON;
    PRAGMA cache_size = -512;
    PRAGMA wal_autocheckpoint = 4000;
    PRAGMA journal_size_limit = 16777216;
    PRAGMA secure_delete = ON;
    PRAGMA trusted_schema = OFF;
    PRAGMA schema_version;";

pub struct Sqlite {
    connection: rusqlite::Connection,
    syncs: bool,
    /// The database, and the index through which processes find each other's writes, with their inodes.
    files: [(PathBuf, Option<u64>); 2],
}

impl Sqlite {
    pub fn open(path: &Path) -> Result<Self, StoreError> {
        let open = || {
            let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
            let connection = rusqlite::Connection::open_with_flags(path, flags)?;
            connection.busy_timeout(Duration::ZERO)?;
            connection.set_prepared_statement_cache_capacity(32);
            patiently(|| Ok(connection.execute_batch(SETTINGS)?))?;
            let files = ["db", "db-shm"].map(|extension| path.with_extension(extension));
            Ok(Self {
                connection,
                syncs: true,
                files: files.map(|file| (file.clone(), inode(&file))),
            })
        };
        open().map_err(|error| match error {
            StoreError::Database(cause) => StoreError::file(path, cause),
            other => other,
        })
    }

    fn command(&self, sql: &str) -> Result<(), StoreError> {
        self.connection.prepare_cached(sql)?.raw_execute()?;
        Ok(())
    }

    fn begin_writing(&mut self, sync: bool) -> Result<(), StoreError> {
        // SQLite would go on writing to a deleted file, where no record is kept and no revocation arrives.
        if let Some((file, _)) = self
            .files
            .iter()
            .find(|(file, opened)| inode(file) != *opened)
        {
            return Err(StoreError::file(
                file,
                "it was removed or replaced; restart byleave",
            ));
        }
        if sync != self.syncs {
            self.connection.pragma_update(
                None,
                "synchronous",
                if sync { "FULL" } else { "NORMAL" },
            )?;
            self.syncs = sync;
        }
        self.command("BEGIN IMMEDIATE")
    }
}

#[cfg(unix)]
fn inode(path: &Path) -> Option<u64> {
    path.metadata()
        .ok()
        .as_ref()
        .map(std::os::unix::fs::MetadataExt::ino)
}

/// Elsewhere an open file cannot be removed.
#[cfg(not(unix))]
fn inode(_: &Path) -> Option<u64> {
    None
}

/// SQLite's own waiting sleeps so long that a busy process starves the others, and it skips some locks.
fn patiently<T>(mut attempt: impl FnMut() -> Result<T, StoreError>) -> Result<T, StoreError> {
    let mut waiting_since = None;
    loop {
        let result = attempt();
        if !matches!(result, Err(StoreError::Busy)) {
            return result;
        }
        let waited = waiting_since.get_or_insert_with(Instant::now).elapsed();
        if waited > TIMEOUT {
            return result;
        }
        std::thread::sleep((waited / 8).clamp(Duration::from_micros(50), Duration::from_millis(2)));
    }
}

impl Driver for Sqlite {
    fn begin(&mut self, begin: Begin) -> Result<(), StoreError> {
        match begin {
            Begin::Read => self.command("BEGIN"),
            Begin::Write { sync } => patiently(|| self.begin_writing(sync)),
            Begin::WriteIfFree => self.begin_writing(false),
        }
    }

    fn commit(&mut self) -> Result<(), StoreError> {
        self.command("COMMIT")
    }

    fn roll_back(&mut self) {
        // This fails only when an error has already rolled the transaction back.
        let _ = self.command("ROLLBACK");
    }

    fn query(&mut self, sql: &str, values: &[Value], each: EachRow) -> Result<(), StoreError> {
        // A reader is kept out, before its first row, while another process recovers from a crash.
        patiently(|| {
            let mut statement = self.connection.prepare_cached(sql)?;
            let mut rows = statement.query(params_from_iter(values))?;
            while let Some(row) = rows.next()? {
                each(row)?;
            }
            Ok(())
        })
    }

    fn read_batch(&mut self, batch: &Batch, items: Items, each: EachRow) -> Result<(), StoreError> {
        let sql = batch.statement(1);
        for values in items {
            self.query(&sql, values, each)?;
        }
        Ok(())
    }

    fn write_batch(&mut self, batch: &Batch, items: Items) -> Result<(), StoreError> {
        let mut statement = self.connection.prepare_cached(&batch.statement(1))?;
        for values in items {
            statement.execute(params_from_iter(values))?;
        }
        Ok(())
    }

    fn has_table(&mut self, name: &str) -> Result<bool, StoreError> {
        patiently(|| {
            Ok(self
                .connection
                .prepare("SELECT 1 FROM sqlite_schema WHERE name = $1")?
                .exists([name])?)
        })
    }

    fn define(&mut self, statements: &str) -> Result<(), StoreError> {
        Ok(self.connection.execute_batch(
            &statements
                .replace("BYTES", "BLOB")
                .replace("ROW_NUMBER", "INTEGER"),
        )?)
    }

    fn maintain(&mut self) -> Result<(), StoreError> {
        Ok(self
            .connection
            .execute_batch("PRAGMA wal_checkpoint(PASSIVE)")?)
    }
}

impl ToSql for Value<'_> {
    fn to_sql(&self, parameter: Assign) -> rusqlite::Result<()> {
        let value = match *self {
            Self::Int(int) => ValueRef::Integer(int),
            Self::Text(text) => ValueRef::Text(text),
            Self::Bytes(bytes) => ValueRef::Blob(bytes),
        };
        value.to_sql(parameter)
    }
}

impl Row for rusqlite::Row<'_> {
    fn int(&self, column: usize) -> Result<i64, StoreError> {
        self.get_ref(column)?
            .as_i64()
            .map_err(|error| StoreError::Unreadable(error.to_string()))
    }

    fn bytes(&self, column: usize) -> Result<&[u8], StoreError> {
        self.get_ref(column)?
            .as_bytes()
            .map_err(|error| StoreError::Unreadable(error.to_string()))
    }
}
