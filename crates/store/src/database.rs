//! A process's connections: one that writes, and a small pool that reads.

use std::sync::Arc;

use parking_lot::{Condvar, Mutex, MutexGuard};

use crate::admission::rates;
use crate::sql::{Begin, Connection, Location, TIMEOUT};
use crate::{Clock, StoreError, Tx, schema};

/// The size of the pool.
pub const MAX_READERS: usize = 6;

/// An open database of the current format.
pub struct Database {
    pub location: Location,
    pub clock: Arc<dyn Clock>,
    writer: Mutex<Connection>,
    pool: Mutex<Pool>,
    reader_returned: Condvar,
}

#[derive(Default)]
struct Pool {
    idle: Vec<Connection>,
    in_use: usize,
}

impl Database {
    /// Connects, and creates or migrates the tables.
    pub fn open(location: Location, clock: Arc<dyn Clock>) -> Result<Self, StoreError> {
        let mut writer = location.connect()?;
        schema::migrate(&mut writer, &*clock)?;

        Ok(Self {
            location,
            clock,
            writer: Mutex::new(writer),
            pool: Mutex::default(),
            reader_returned: Condvar::new(),
        })
    }

    /// Runs `work` in a synced write transaction, which an error rolls back.
    pub fn write<T, E: From<StoreError>>(
        &self,
        work: impl FnOnce(&mut Tx) -> Result<T, E>,
    ) -> Result<T, E> {
        let mut writer = self.writer()?;
        let mut transaction = writer.begin(Begin::Write { sync: true })?;

        let mut tx = Tx::writer(transaction.connection(), self.clock.now());
        let result = work(&mut tx);
        let exceeded_rate = tx.exceeded_rate;

        if result.is_ok() {
            transaction.commit()?;
            return result;
        }
        drop(transaction);

        // The rollback has also undone any correction of that rate's window.
        if let Some(limit) = exceeded_rate {
            let mut transaction = writer.begin(Begin::Write { sync: false })?;
            rates::correct_for_clock(transaction.connection(), limit, self.clock.now())?;
            transaction.commit()?;
        }
        result
    }

    /// Runs `work` on one snapshot.
    pub fn read<T, E: From<StoreError>>(
        &self,
        work: impl FnOnce(&mut Tx) -> Result<T, E>,
    ) -> Result<T, E> {
        let mut reader = self.reader()?;
        let mut transaction = reader.connection()?.begin(Begin::Read)?;

        let value = work(&mut Tx::reader(transaction.connection(), self.clock.now()))?;
        transaction.commit()?;
        Ok(value)
    }

    /// Waits for the connection that writes.
    pub fn writer(&self) -> Result<MutexGuard<'_, Connection>, StoreError> {
        self.writer.try_lock_for(TIMEOUT).ok_or(StoreError::Busy)
    }

    pub fn writer_if_free(&self) -> Option<MutexGuard<'_, Connection>> {
        self.writer.try_lock()
    }

    /// Waits for a place in the pool.
    pub fn reader(&self) -> Result<Reader<'_>, StoreError> {
        let mut pool = self.pool.lock();
        let is_full = |pool: &mut Pool| pool.in_use == MAX_READERS;
        self.reader_returned
            .wait_while_for(&mut pool, is_full, TIMEOUT);

        self.take_reader(&mut pool).ok_or(StoreError::Busy)
    }

    pub fn reader_if_free(&self) -> Option<Reader<'_>> {
        self.take_reader(&mut self.pool.lock())
    }

    fn take_reader(&self, pool: &mut Pool) -> Option<Reader<'_>> {
        if pool.in_use == MAX_READERS {
            return None;
        }

        pool.in_use += 1;
        Some(Reader {
            database: self,
            connection: pool.idle.pop(),
        })
    }
}

/// A place in the pool, which is given back when this is dropped.
pub struct Reader<'a> {
    database: &'a Database,
    connection: Option<Connection>,
}

impl Reader<'_> {
    /// The connection, which is opened on first use.
    pub fn connection(&mut self) -> Result<&mut Connection, StoreError> {
        let connection = match self.connection.take() {
            Some(connection) => connection,
            None => self.database.location.connect()?,
        };
        Ok(self.connection.insert(connection))
    }

    /// Reads the epoch. One query needs no transaction around it.
    pub fn epoch(&mut self) -> Result<i64, StoreError> {
        let now = self.database.clock.now();
        Tx::reader(self.connection()?, now).epoch()
    }
}

impl Drop for Reader<'_> {
    fn drop(&mut self) {
        let mut pool = self.database.pool.lock();
        if let Some(connection) = self.connection.take() {
            pool.idle.push(connection);
        }
        pool.in_use -= 1;

        self.database.reader_returned.notify_one();
    }
}
