//! The driver for SQLite, in write-ahead mode, which any number of processes can share.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use rusqlite::types::{Assign, ValueRef};
use rusqlite::{OpenFlags, ToSql, params_from_iter};

use super::{Batch, Begin, Driver, EachRow, Items, Row, TIMEOUT, Value};
use crate::StoreError;

/// `maintain` normally empties the write-ahead file long before the automatic limit is reached,
/// which would make a call wait. The last line is a read, which opens that file and its index.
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

/// Enough for every statement that is run more than once.
const CACHED_STATEMENTS: usize = 40;

/// How many items of a long batch are read with one statement.
const LONG_LIST: usize = 32;

const SHORTEST_RETRY_DELAY: Duration = Duration::from_micros(50);
const LONGEST_RETRY_DELAY: Duration = Duration::from_millis(2);

/// One connection to the database's file.
pub struct Sqlite {
    connection: rusqlite::Connection,
    /// Whether commits are synced at present.
    syncs: bool,
    /// The database, and the index through which processes find each other's writes.
    files: [OpenFile; 2],
}

impl Sqlite {
    pub fn open(path: &Path) -> Result<Self, StoreError> {
        let connection = match connect(path) {
            Ok(connection) => connection,
            Err(StoreError::Database(cause)) => return Err(StoreError::file(path, cause)),
            Err(other) => return Err(other),
        };

        Ok(Self {
            connection,
            syncs: true,
            files: [
                OpenFile::at(path.to_owned()),
                OpenFile::at(path.with_extension("db-shm")),
            ],
        })
    }

    fn execute(&self, sql: &str) -> Result<(), StoreError> {
        self.connection.prepare_cached(sql)?.raw_execute()?;
        Ok(())
    }

    /// Takes the write lock, or fails with [`StoreError::Busy`] at once.
    fn try_begin_writing(&mut self, begin: Begin) -> Result<(), StoreError> {
        for file in &self.files {
            file.check_still_in_place()?;
        }

        let sync = begin == Begin::Write { sync: true };
        if sync != self.syncs {
            let level = if sync { "FULL" } else { "NORMAL" };
            self.connection.pragma_update(None, "synchronous", level)?;
            self.syncs = sync;
        }

        self.execute("BEGIN IMMEDIATE")
    }
}

fn connect(path: &Path) -> Result<rusqlite::Connection, StoreError> {
    let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
    let connection = rusqlite::Connection::open_with_flags(path, flags)?;

    connection.busy_timeout(Duration::ZERO)?;
    connection.set_prepared_statement_cache_capacity(CACHED_STATEMENTS);
    retry_while_busy(|| Ok(connection.execute_batch(SETTINGS)?))?;
    Ok(connection)
}

/// Used in place of SQLite's own waiting, which skips some locks, and sleeps for so long that a
/// busy process starves the others.
fn retry_while_busy<T>(
    mut attempt: impl FnMut() -> Result<T, StoreError>,
) -> Result<T, StoreError> {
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

        let delay = (waited / 8).clamp(SHORTEST_RETRY_DELAY, LONGEST_RETRY_DELAY);
        std::thread::sleep(delay);
    }
}

/// A file that SQLite has open.
struct OpenFile {
    path: PathBuf,
    inode: Option<u64>,
}

impl OpenFile {
    fn at(path: PathBuf) -> Self {
        Self {
            inode: inode(&path),
            path,
        }
    }

    /// SQLite would go on writing to a deleted file, where no record is kept and no revocation
    /// arrives.
    fn check_still_in_place(&self) -> Result<(), StoreError> {
        if inode(&self.path) != self.inode {
            let cause = "it was removed or replaced; restart byleave";
            return Err(StoreError::file(&self.path, cause));
        }
        Ok(())
    }
}

#[cfg(unix)]
fn inode(path: &Path) -> Option<u64> {
    use std::os::unix::fs::MetadataExt;

    let metadata = path.metadata().ok()?;
    Some(metadata.ino())
}

/// On other systems an open file cannot be removed.
#[cfg(not(unix))]
fn inode(_path: &Path) -> Option<u64> {
    None
}

impl Driver for Sqlite {
    fn begin(&mut self, begin: Begin) -> Result<(), StoreError> {
        match begin {
            Begin::Read => self.execute("BEGIN"),
            Begin::Write { .. } => retry_while_busy(|| self.try_begin_writing(begin)),
            Begin::WriteIfFree => self.try_begin_writing(begin),
        }
    }

    fn commit(&mut self) -> Result<(), StoreError> {
        self.execute("COMMIT")
    }

    fn roll_back(&mut self) {
        // This fails only when an error has already rolled the transaction back.
        let _ = self.execute("ROLLBACK");
    }

    fn query(&mut self, sql: &str, values: &[Value], each: EachRow) -> Result<(), StoreError> {
        // A reader is kept out while another process recovers from a crash. That happens before its
        // first row, so no row is given twice.
        retry_while_busy(|| {
            let mut statement = self.connection.prepare_cached(sql)?;
            let mut rows = statement.query(params_from_iter(values))?;

            while let Some(row) = rows.next()? {
                each(row)?;
            }
            Ok(())
        })
    }

    fn read_batch(&mut self, batch: &Batch, items: Items, each: EachRow) -> Result<(), StoreError> {
        // Outside a transaction each statement takes and releases file locks, so a long list is
        // read with few statements. They all have one length, so that only one is cached.
        let mut items: Vec<&[Value]> = items.collect();
        let items_per_statement = if items.len() < LONG_LIST {
            1
        } else {
            LONG_LIST
        };
        let sql = batch.statement(items_per_statement);

        // The last statement is filled up with copies of its last item, which select no more rows.
        if let Some(&last) = items.last() {
            items.resize(items.len().next_multiple_of(items_per_statement), last);
        }

        for items in items.chunks(items_per_statement) {
            self.query(&sql, &items.concat(), each)?;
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
        const SELECT: &str = "SELECT 1 FROM sqlite_schema WHERE name = $1";

        retry_while_busy(|| {
            let mut statement = self.connection.prepare(SELECT)?;
            Ok(statement.exists([name])?)
        })
    }

    fn define(&mut self, statements: &str) -> Result<(), StoreError> {
        let statements = statements
            .replace("BYTES", "BLOB")
            .replace("ROW_NUMBER", "INTEGER");
        Ok(self.connection.execute_batch(&statements)?)
    }

    fn maintain(&mut self) -> Result<(), StoreError> {
        self.connection
            .execute_batch("PRAGMA wal_checkpoint(PASSIVE)")?;
        Ok(())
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
        let value = self.get_ref(column)?;
        value.as_i64().map_err(wrong_type)
    }

    fn bytes(&self, column: usize) -> Result<&[u8], StoreError> {
        let value = self.get_ref(column)?;
        value.as_bytes().map_err(wrong_type)
    }
}

fn wrong_type(error: rusqlite::types::FromSqlError) -> StoreError {
    StoreError::Unreadable(error.to_string())
}
