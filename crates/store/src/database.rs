//! A process's connections: one that writes, and a few that read.

use std::sync::Arc;

use parking_lot::{Condvar, Mutex, MutexGuard};

use crate::sql::{Begin, Connection, Location, TIMEOUT};
use crate::{Clock, StoreError, Tx, schema};

pub const MAX_READERS: usize = 6;

pub struct Database {
    pub location: Location,
    pub clock: Arc<dyn Clock>,
    writer: Mutex<Connection>,
    readers: Mutex<Readers>,
    reader_returned: Condvar,
}

#[derive(Default)]
struct Readers {
    idle: Vec<Connection>,
    lent: usize,
}

impl Database {
    pub fn open(location: Location, clock: Arc<dyn Clock>) -> Result<Self, StoreError> {
        let mut writer = location.connect()?;
        schema::migrate(&mut writer, &*clock)?;
        Ok(Self {
            location,
            clock,
            writer: writer.into(),
            readers: Mutex::default(),
            reader_returned: Condvar::new(),
        })
    }

    pub fn writer(&self) -> Result<MutexGuard<'_, Connection>, StoreError> {
        self.writer.try_lock_for(TIMEOUT).ok_or(StoreError::Busy)
    }

    pub fn writer_if_free(&self) -> Option<MutexGuard<'_, Connection>> {
        self.writer.try_lock()
    }

    pub fn write<T, E: From<StoreError>>(
        &self,
        work: impl FnOnce(&mut Tx) -> Result<T, E>,
    ) -> Result<T, E> {
        transact(
            &mut *self.writer()?,
            Begin::Write { sync: true },
            &*self.clock,
            work,
        )
    }

    pub fn read<T, E: From<StoreError>>(
        &self,
        work: impl FnOnce(&mut Tx) -> Result<T, E>,
    ) -> Result<T, E> {
        transact(
            self.reader()?.connection()?,
            Begin::Read,
            &*self.clock,
            work,
        )
    }

    pub fn reader(&self) -> Result<Reader<'_>, StoreError> {
        let mut readers = self.readers.lock();
        self.reader_returned.wait_while_for(
            &mut readers,
            |readers| readers.lent == MAX_READERS,
            TIMEOUT,
        );
        self.lend(&mut readers).ok_or(StoreError::Busy)
    }

    pub fn reader_if_free(&self) -> Option<Reader<'_>> {
        self.lend(&mut self.readers.lock())
    }

    fn lend(&self, readers: &mut Readers) -> Option<Reader<'_>> {
        (readers.lent < MAX_READERS).then(|| {
            readers.lent += 1;
            Reader {
                database: self,
                connection: readers.idle.pop(),
            }
        })
    }
}

fn transact<T, E: From<StoreError>>(
    connection: &mut Connection,
    begin: Begin,
    clock: &dyn Clock,
    work: impl FnOnce(&mut Tx) -> Result<T, E>,
) -> Result<T, E> {
    let mut transaction = connection.begin(begin)?;
    let value = work(&mut Tx::new(
        transaction.connection(),
        begin != Begin::Read,
        clock.now(),
    ))?;
    transaction.commit()?;
    Ok(value)
}

/// A place among the readers, given back when dropped.
pub struct Reader<'a> {
    database: &'a Database,
    connection: Option<Connection>,
}

impl Reader<'_> {
    pub fn connection(&mut self) -> Result<&mut Connection, StoreError> {
        let connection = self
            .connection
            .take()
            .map_or_else(|| self.database.location.connect(), Ok)?;
        Ok(self.connection.insert(connection))
    }
}

impl Drop for Reader<'_> {
    fn drop(&mut self) {
        let mut readers = self.database.readers.lock();
        readers.idle.extend(self.connection.take());
        readers.lent -= 1;
        self.database.reader_returned.notify_one();
    }
}
