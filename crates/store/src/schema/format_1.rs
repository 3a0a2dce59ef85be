//! Format 1: counters, entries and the log.

use crate::{StoreError, Tx};

/// `entries_by_key` lets live keys be counted and listed without reading their values.
const TABLES: &str = "
    CREATE TABLE counters (
        name TEXT PRIMARY KEY,
        value BIGINT NOT NULL
    );
    INSERT INTO counters VALUES ('format', 0), ('epoch', 0);

    CREATE TABLE entries (
        kind TEXT NOT NULL,
        key BYTES NOT NULL,
        expires BIGINT NOT NULL,
        value TEXT NOT NULL,
        PRIMARY KEY (kind, key)
    );
    CREATE INDEX entries_by_expiry ON entries (expires);
    CREATE INDEX entries_by_key ON entries (kind, key, expires);

    CREATE TABLE log (
        seq ROW_NUMBER PRIMARY KEY,
        time BIGINT NOT NULL,
        tag BIGINT NOT NULL,
        hash BYTES NOT NULL,
        body TEXT NOT NULL
    );
    CREATE TABLE log_blocks (
        block ROW_NUMBER PRIMARY KEY,
        earliest BIGINT NOT NULL,
        latest BIGINT NOT NULL,
        tags BYTES NOT NULL
    );";

pub fn create(tx: &mut Tx) -> Result<(), StoreError> {
    tx.sql.define(TABLES)
}
