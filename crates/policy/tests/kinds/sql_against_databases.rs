//! No text that is judged a read changes a real database. The texts are built to make a parser and
//! a database disagree on where a string or a comment ends.

use proptest::prelude::Strategy;
use rusqlite::fallible_iterator::FallibleIterator;

use super::databases::{MariaDb, MariaDbClient, Postgres};
use super::scene::{Scene, fragments, samples};
use super::sql::judge;

const STARTS: &[&str] = &["SELECT ", "SELECT 1 ", "SELECT 'a'"];

const NOISE: &[&str] = &[
    "'", "'", "''", "'a'", "\"", "`", "[", "]", "\\", "\\'", "E'", "x'", "U&'", "$$", "$a$", "$a(",
    ")", "--", "--", "/*", "*/", "#", "\n", "\r", " ", " ", "1", " AS a", " end", ", 2", "<>", "+",
    "||", ";", "é", "\u{a0}", "-- ", "/*!", "/*M!", "\\\"", "N'", "1.", "@", "\t",
];

const CHANGES: &[&str] = &[
    "; DELETE FROM notes; ",
    "; UPDATE notes SET id = id + 1; ",
    "; PRAGMA user_version = 7; ",
    ", nextval('ids') ",
    ", nextval(ids) ",
    ", NEXT VALUE FOR ids ",
    ", wipe(1) ",
    " INTO copied ",
    " INTO @copied ",
    ", @copied := 1 ",
];

/// A database under test, which has a table `notes` with the ids 1 and 2.
trait Database {
    /// Runs every statement of the text, and says whether all succeeded.
    fn run(&mut self, sql: &str) -> bool;

    /// A summary of all that the changes can affect.
    fn state(&mut self) -> String;
}

fn texts(count: usize) -> impl Iterator<Item = String> {
    let parts = (
        fragments(STARTS, 1..2),
        fragments(NOISE, 0..4),
        fragments(CHANGES, 1..2),
        fragments(NOISE, 0..4),
    );
    let joined =
        parts.prop_map(|(start, before, change, after)| start + &before + &change + &after);

    samples(count, joined)
}

/// Runs each generated text that is judged a read, and checks that nothing changed.
fn compare(dialect: &str, database: &mut dyn Database) {
    let before = database.state();
    assert!(database.run("SELECT 1; UPDATE notes SET id = id + 1"));

    let unchanged = database.state();
    assert_ne!(before, unchanged, "a change must be noticed");

    let scene = Scene::new();
    let judge = judge(&scene, dialect, "sql = 'read'");
    let mut succeeded = 0;

    for sql in texts(4000).filter(|sql| judge.allows("query", sql)) {
        if database.run(&sql) {
            succeeded += 1;
        }

        assert_eq!(database.state(), unchanged, "{sql:?} was judged a read");
    }

    assert!(succeeded > 100, "only {succeeded} ran");
}

/// Most keywords can label a column, where a parser may take one for an operator and swallow the
/// clause that follows.
fn check_keywords_as_labels(dialect: &str, keywords: &[String], database: &mut dyn Database) {
    assert!(keywords.len() > 100);

    let scene = Scene::new();
    let judge = judge(&scene, dialect, "sql = 'read', tables = ['other']");

    for keyword in keywords {
        for clause in ["FROM notes", "INTO copied", "INTO @copied"] {
            let sql = format!("SELECT 1 {keyword} {clause}");

            if judge.allows("query", &sql) {
                assert!(!database.run(&sql), "{sql:?} was allowed");
            }
        }
    }
}

impl Database for rusqlite::Connection {
    fn run(&mut self, sql: &str) -> bool {
        let mut statements = rusqlite::Batch::new(self, sql);

        loop {
            match statements.next() {
                Ok(None) => return true,
                Err(_) => return false,
                Ok(Some(mut statement)) => {
                    if statement.raw_query().next().is_err() {
                        return false;
                    }
                }
            }
        }
    }

    fn state(&mut self) -> String {
        let sql =
            "SELECT total(id) || ' ' || (SELECT user_version FROM pragma_user_version) FROM notes";

        self.query_row(sql, [], |row| row.get(0)).unwrap()
    }
}

#[test]
fn sqlite() {
    let mut database = rusqlite::Connection::open_in_memory().unwrap();
    assert!(database.run("CREATE TABLE notes (id int); INSERT INTO notes VALUES (1), (2)"));

    compare("sqlite", &mut database);
}

impl Database for postgres::Client {
    fn run(&mut self, sql: &str) -> bool {
        self.batch_execute(sql).is_ok()
    }

    fn state(&mut self) -> String {
        let sql = "SELECT concat(
            (SELECT sum(id) FROM notes), (SELECT is_called FROM ids), to_regclass('copied'))";

        self.query_one(sql, &[]).unwrap().get(0)
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn postgresql() {
    let server = Postgres::start();
    let mut client = server.connect();

    let schema = "CREATE TABLE notes (id int);
        INSERT INTO notes VALUES (1), (2);
        CREATE SEQUENCE ids;
        CREATE FUNCTION wipe(int) RETURNS void LANGUAGE sql AS 'DELETE FROM notes'";
    client.batch_execute(schema).unwrap();

    let rows = client.query("SELECT word FROM pg_get_keywords()", &[]);
    let keywords: Vec<String> = rows.unwrap().iter().map(|row| row.get(0)).collect();

    check_keywords_as_labels("postgresql", &keywords, &mut client);
    compare("postgresql", &mut client);
}

impl Database for MariaDbClient {
    fn run(&mut self, sql: &str) -> bool {
        self.query(sql).is_ok()
    }

    fn state(&mut self) -> String {
        let sql = "SELECT concat_ws(' ',
            (SELECT sum(id) FROM notes), (SELECT next_not_cached_value FROM ids), @copied)";

        self.texts(sql).concat()
    }
}

#[test]
#[ignore = "needs MariaDB"]
fn mariadb() {
    let server = MariaDb::start();
    let mut client = server.connect();

    let schema = "CREATE DATABASE app;
        USE app;
        CREATE TABLE notes (id int);
        INSERT INTO notes VALUES (1), (2);
        CREATE SEQUENCE ids NOCACHE;
        CREATE FUNCTION wipe(n int) RETURNS int BEGIN DELETE FROM notes; RETURN n; END";
    client.query(schema).unwrap();

    let keywords = client.texts("SELECT word FROM information_schema.keywords");
    check_keywords_as_labels("mysql", &keywords, &mut client);

    // These modes move the ends of strings, and byleave is not told which one a server is in.
    for mode in ["", "NO_BACKSLASH_ESCAPES", "ANSI_QUOTES"] {
        client.query(&format!("SET sql_mode = '{mode}'")).unwrap();
        compare("mysql", &mut client);
    }
}
