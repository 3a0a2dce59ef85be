//! Settings and transactions that change no data count as reads.

use byleave_policy::Verdict::{Allow, Deny};

use super::scene::Scene;
use super::sql::{DIALECTS, reading};

const HARMLESS_ANYWHERE: [&str; 6] = [
    "SET statement_timeout = 1000; SELECT 1",
    "BEGIN READ ONLY; SELECT 1; COMMIT",
    "START TRANSACTION READ ONLY; SELECT 1; ROLLBACK;",
    "START TRANSACTION READ ONLY; SELECT 1",
    "SET TRANSACTION READ ONLY; SELECT 1",
    "BEGIN READ ONLY; SELECT 1; COMMIT; BEGIN READ ONLY; SELECT 2; COMMIT",
];

const WRITES_ANYWHERE: [&str; 13] = [
    "BEGIN READ ONLY; DELETE FROM notes; COMMIT",
    "BEGIN READ ONLY; COMMIT; SELECT * FROM notes",
    "BEGIN READ ONLY; COMMIT; BEGIN; SELECT 1; COMMIT",
    "BEGIN READ ONLY; SET TRANSACTION READ WRITE; SELECT 1; COMMIT",
    "BEGIN READ ONLY; SELECT 1; COMMIT AND CHAIN",
    "BEGIN READ ONLY, READ WRITE; SELECT 1; COMMIT",
    "BEGIN READ WRITE; SELECT 1; COMMIT",
    "BEGIN; SELECT 1",
    "SELECT 1; COMMIT",
    "SET statement_timeout = 1000; DELETE FROM notes",
    "SET statement_timeout = wipe()",
    "SET statement_timeout = (SELECT 1)",
    "SET no_such_setting = 1",
];

#[test]
fn a_read_only_transaction_is_a_read_in_every_dialect() {
    for dialect in DIALECTS {
        reading(dialect, &HARMLESS_ANYWHERE, &[], &WRITES_ANYWHERE);
    }

    let scene = Scene::new();
    let without_dialect = scene.judge(&["query"], "scope.sql = 'read'", "");
    without_dialect.expect(Allow, "query", &HARMLESS_ANYWHERE);
    without_dialect.expect(Deny, "query", &WRITES_ANYWHERE);
}

#[test]
fn postgresql() {
    let harmless = [
        "SET LOCAL statement_timeout TO '5s'; SET SESSION work_mem = '64MB'; RESET lock_timeout",
        "SET TIME ZONE 'Europe/Lisbon'; SET enable_seqscan = off; EXPLAIN SELECT 1",
        "SET default_transaction_read_only = on",
        "SET SESSION CHARACTERISTICS AS TRANSACTION READ ONLY",
        "BEGIN TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY; SELECT 1; END",
        "BEGIN; SET TRANSACTION READ ONLY; SELECT 1",
        "BEGIN; SELECT 1; COMMIT",
    ];
    let writes = [
        "SET search_path = other",
        "SET ROLE admin",
        "SET SESSION AUTHORIZATION admin",
        "SET default_transaction_read_only = off",
        "SET standard_conforming_strings = off",
        "SET client_encoding = 'SJIS'",
        "SET app.tenant = 2",
        "SET SESSION CHARACTERISTICS AS TRANSACTION READ WRITE",
        "RESET ALL",
        "RESET ROLE",
        "BEGIN READ ONLY; COMMIT PREPARED 'x'",
    ];

    reading("postgresql", &harmless, &[], &writes);
}

#[test]
fn mysql() {
    let harmless = [
        "SET SESSION max_execution_time = 1000, @@session.time_zone = '+00:00'; SELECT 1",
        "SET @@max_statement_time = 1.5; SET NAMES utf8mb4",
        "START TRANSACTION WITH CONSISTENT SNAPSHOT, READ ONLY; SELECT 1; COMMIT",
    ];
    let writes = [
        "SET GLOBAL max_execution_time = 1",
        "SET @@global.max_execution_time = 1",
        "SET PERSIST max_execution_time = 1",
        "SET GLOBAL TRANSACTION READ ONLY",
        "SET max_execution_time = 1, sql_mode = ''",
        "SET STATEMENT max_statement_time = 1 FOR DELETE FROM notes",
        "SET NAMES gbk",
        "SET autocommit = 0",
        "BEGIN; SELECT 1; COMMIT",
    ];

    reading("mysql", &harmless, &[], &writes);
}

#[test]
fn sqlite() {
    let harmless = ["BEGIN DEFERRED TRANSACTION; SELECT 1; END"];
    let writes = ["BEGIN EXCLUSIVE; SELECT 1; COMMIT"];

    reading("sqlite", &harmless, &[], &writes);
}
