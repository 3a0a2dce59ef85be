//! The driver for PostgreSQL.

mod server;
mod worker;

use std::mem;
use std::sync::Arc;

use tokio_postgres::types::Type;

pub use self::server::Server;
use self::worker::{Command, Worker};
use super::{Batch, Begin, Driver, EachRow, Items, Row, Value};
use crate::StoreError;

/// Limits how many variants of a batch's statement each connection has to prepare.
const ITEMS_PER_STATEMENT: usize = 64;

const BEGIN_READING: &str = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY";

/// One lock orders all writers, and a replica that freezes while holding it loses it. Every commit
/// is synced, because the server could otherwise lose records, and reuse their numbers, while
/// replicas run on.
const BEGIN_WRITING: &str = "
    BEGIN ISOLATION LEVEL READ COMMITTED;
    SET LOCAL synchronous_commit = on;
    SET LOCAL lock_timeout = '9s';
    SET LOCAL idle_in_transaction_session_timeout = '8s';
    SELECT pg_advisory_xact_lock(27717999487399525)";

/// A connection that is opened on first use, and again after any error.
pub struct Postgres {
    server: Server,
    worker: Option<Worker>,
    in_transaction: bool,
    /// Writes that will be sent together with the next command, to save their round trips.
    deferred: Vec<Command>,
}

impl Postgres {
    pub fn new(server: &Server) -> Self {
        Self {
            server: server.clone(),
            worker: None,
            in_transaction: false,
            deferred: Vec::new(),
        }
    }

    /// Runs the deferred writes and then `command`, and gives that one's rows. Any error closes the
    /// connection, which also ends its transaction.
    fn run(&mut self, command: Command) -> Result<Vec<tokio_postgres::Row>, StoreError> {
        let mut commands = mem::take(&mut self.deferred);
        commands.push(command);
        let commands: Arc<[Command]> = commands.into();

        loop {
            // The server may have restarted since an idle connection was last used.
            let may_retry = self.worker.is_some() && !self.in_transaction;
            let worker = match self.worker.take() {
                Some(worker) => worker,
                None => Worker::start(&self.server)?,
            };

            let Some(result) = worker.run(&commands) else {
                return Err(worker::no_answer());
            };
            if result.is_ok() {
                self.worker = Some(worker);
            }
            if result.is_ok() || !may_retry {
                return result;
            }
        }
    }

    fn run_script(&mut self, script: &str) -> Result<(), StoreError> {
        self.run(Command::Script(script.to_owned()))?;
        Ok(())
    }
}

impl Driver for Postgres {
    fn begin(&mut self, begin: Begin) -> Result<(), StoreError> {
        let script = match begin {
            Begin::Read => BEGIN_READING,
            Begin::Write { .. } => BEGIN_WRITING,
            // Even asking for the lock means waiting for the network.
            Begin::WriteIfFree => return Err(StoreError::Busy),
        };

        self.run_script(script)?;
        self.in_transaction = true;
        Ok(())
    }

    fn commit(&mut self) -> Result<(), StoreError> {
        self.run_script("COMMIT")?;
        self.in_transaction = false;
        Ok(())
    }

    fn roll_back(&mut self) {
        self.deferred.clear();
        if self.worker.is_some() {
            // If this fails the connection closes, which has the same effect.
            let _ = self.run_script("ROLLBACK");
        }
        self.in_transaction = false;
    }

    fn query(&mut self, sql: &str, values: &[Value], each: EachRow) -> Result<(), StoreError> {
        for row in self.run(Command::query(sql.to_owned(), values))? {
            each(&row)?;
        }
        Ok(())
    }

    fn read_batch(&mut self, batch: &Batch, items: Items, each: EachRow) -> Result<(), StoreError> {
        for command in batch_commands(batch, items) {
            for row in self.run(command)? {
                each(&row)?;
            }
        }
        Ok(())
    }

    fn write_batch(&mut self, batch: &Batch, items: Items) -> Result<(), StoreError> {
        self.deferred.append(&mut batch_commands(batch, items));
        Ok(())
    }

    fn has_table(&mut self, name: &str) -> Result<bool, StoreError> {
        const SELECT: &str = "
            SELECT 1 FROM pg_tables
            WHERE schemaname = current_schema() AND tablename::text = $1";

        let rows = self.run(Command::query(SELECT.to_owned(), &[name.into()]))?;
        Ok(!rows.is_empty())
    }

    fn define(&mut self, statements: &str) -> Result<(), StoreError> {
        let statements = statements
            .replace("BYTES", "BYTEA")
            .replace("ROW_NUMBER", "BIGINT")
            .replace("WITHOUT ROWID", "");
        self.run_script(&statements)
    }

    /// The server looks after itself.
    fn maintain(&mut self) -> Result<(), StoreError> {
        Ok(())
    }
}

fn batch_commands(batch: &Batch, items: Items) -> Vec<Command> {
    let items: Vec<&[Value]> = items.collect();

    let mut commands = Vec::new();
    for items in items.chunks(ITEMS_PER_STATEMENT) {
        commands.push(Command::query(
            batch.statement(items.len()),
            &items.concat(),
        ));
    }
    commands
}

impl Row for tokio_postgres::Row {
    fn int(&self, column: usize) -> Result<i64, StoreError> {
        Ok(self.try_get(column)?)
    }

    fn bytes(&self, column: usize) -> Result<&[u8], StoreError> {
        let column_type = self.columns().get(column).map(|column| column.type_());
        if column_type == Some(&Type::TEXT) {
            let text: &str = self.try_get(column)?;
            return Ok(text.as_bytes());
        }
        Ok(self.try_get(column)?)
    }
}
