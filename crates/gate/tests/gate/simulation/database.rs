//! The store's files as an outsider sees them: to read the log, and to cause real errors.

use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use byleave_wire::Json;
use rusqlite::{Connection, OptionalExtension};

use crate::site::{DATABASE_FILE, Site};

/// Something that breaks, until it is mended.
#[derive(Clone, Copy, Debug)]
pub enum Fault {
    /// Every insertion into this table fails.
    FullTable(&'static str),
    /// Every query of this table fails.
    MissingTable(&'static str),
    /// The key to the secrets cannot be read, which shows at the next reload.
    MissingKey,
}

pub const FAULTS: [Fault; 10] = [
    Fault::FullTable("log"),
    Fault::FullTable("entries"),
    Fault::FullTable("changes_in_flight"),
    Fault::FullTable("rate_windows"),
    Fault::MissingTable("counters"),
    Fault::MissingTable("entries"),
    Fault::MissingTable("changes_in_flight"),
    Fault::MissingKey,
    Fault::MissingKey,
    Fault::MissingKey,
];

/// A connection that shares no code with the store.
pub struct Database {
    connection: Connection,
    key_file: PathBuf,
}

impl Database {
    pub fn open(site: &Site) -> Self {
        let home = &site.dirs.byleave_home;
        let connection = Connection::open(home.join(DATABASE_FILE)).unwrap();
        connection.busy_timeout(Duration::from_secs(60)).unwrap();

        Self {
            connection,
            key_file: home.join("secrets.key"),
        }
    }

    pub fn cause(&self, fault: Fault) {
        match fault {
            Fault::FullTable(table) => self.execute(&format!(
                "CREATE TRIGGER fault BEFORE INSERT ON {table}
                 BEGIN SELECT RAISE(ABORT, 'the disk is full'); END"
            )),
            Fault::MissingTable(table) => {
                self.execute(&format!("ALTER TABLE {table} RENAME TO missing"));
            }
            Fault::MissingKey => fs::rename(&self.key_file, self.hidden_key_file()).unwrap(),
        }
    }

    pub fn mend(&self, fault: Fault) {
        match fault {
            Fault::FullTable(_) => self.execute("DROP TRIGGER fault"),
            Fault::MissingTable(table) => {
                self.execute(&format!("ALTER TABLE missing RENAME TO {table}"));
            }
            Fault::MissingKey => fs::rename(self.hidden_key_file(), &self.key_file).unwrap(),
        }
    }

    /// The number of the log's last record.
    pub fn head(&self) -> i64 {
        self.number("SELECT max(seq) FROM log", []).unwrap()
    }

    /// The number of a record, later than `head`, of a call that is to be sent.
    pub fn call_recorded_after(&self, head: i64) -> Option<i64> {
        const SELECT: &str = "
            SELECT seq FROM log
            WHERE seq > ? AND body ->> 'type' = 'call' AND body ->> 'outcome' IS NULL";

        self.number(SELECT, [head])
    }

    /// Whether the log has an outcome for the call with this record.
    pub fn has_outcome(&self, call: i64) -> bool {
        const SELECT: &str = "SELECT seq FROM log WHERE seq > ?1 AND body ->> 'call' = ?1";

        self.number(SELECT, [call]).is_some()
    }

    pub fn record(&self, number: i64) -> Json {
        const SELECT: &str = "SELECT body FROM log WHERE seq = ?";

        let body = self
            .connection
            .query_row(SELECT, [number], |row| row.get(0));
        let body: String = body.unwrap();
        Json::parse(body).unwrap()
    }

    fn number(&self, query: &str, values: impl rusqlite::Params) -> Option<i64> {
        let row = self.connection.query_row(query, values, |row| row.get(0));
        row.optional().unwrap()
    }

    fn execute(&self, statement: &str) {
        let transaction = format!("BEGIN IMMEDIATE; {statement}; COMMIT");
        self.connection.execute_batch(&transaction).unwrap();
    }

    fn hidden_key_file(&self) -> PathBuf {
        self.key_file.with_extension("hidden")
    }
}
