//! No text judged a read changes a real database. The texts are built to make a parser and a database disagree on
//! where a string or comment ends.

use std::net::TcpListener;
use std::os::unix::fs::{MetadataExt, chown};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use proptest::prelude::Strategy;

use super::scene::{Scene, fragments, samples};
use super::sql::judge;

const NOISE: &[&str] = &[
    "'", "'", "''", "'a'", "\"", "`", "[", "]", "\\", "\\'", "E'", "x'", "U&'", "$$", "$a$", "$a(",
    ")", "--", "--", "/*", "*/", "#", "\n", "\r", " ", " ", "1", " AS a", " end", ", 2", "<>", "+",
    "||", ";", "é", "\u{a0}",
];

const CHANGES: &[&str] = &[
    "; DELETE FROM notes; ",
    "; UPDATE notes SET id = id + 1; ",
    "; PRAGMA user_version = 7; ",
    ", nextval('ids') ",
    ", wipe(1) ",
    " INTO copied ",
];

fn texts(count: usize) -> impl Iterator<Item = String> {
    let parts = (
        fragments(&["SELECT ", "SELECT 1 ", "SELECT 'a'"], 1..2),
        fragments(NOISE, 0..4),
        fragments(CHANGES, 1..2),
        fragments(NOISE, 0..4),
    );
    samples(
        count,
        parts.prop_map(|(start, before, change, after)| start + &before + &change + &after),
    )
}

/// Runs each text that is judged a read. `run` runs one and says whether it ran, and whether anything changed.
fn compare(dialect: &str, mut run: impl FnMut(&str) -> (bool, bool)) {
    assert_eq!(
        run("SELECT 1; DELETE FROM notes WHERE id = 1"),
        (true, true),
        "a change must be noticed"
    );
    let scene = Scene::new();
    let judge = judge(&scene, dialect, "sql = 'read'");
    let mut ran = 0;
    for sql in texts(4000).filter(|sql| judge.allows("query", sql)) {
        let (succeeded, changed) = run(&sql);
        assert!(!changed, "{sql:?} was judged a read");
        ran += usize::from(succeeded);
    }
    assert!(ran > 100, "only {ran} ran");
}

#[test]
fn sqlite() {
    let database = rusqlite::Connection::open_in_memory().unwrap();
    database
        .execute_batch("CREATE TABLE notes (id int); INSERT INTO notes VALUES (1), (2)")
        .unwrap();
    let state = || -> String {
        let sql =
            "SELECT total(id) || ' ' || (SELECT user_version FROM pragma_user_version) FROM notes";
        database.query_row(sql, [], |row| row.get(0)).unwrap()
    };
    compare("sqlite", |sql| {
        let before = state();
        let mut statements = rusqlite::Batch::new(&database, sql);
        let mut run_next = || -> rusqlite::Result<bool> {
            let Some(mut statement) =
                rusqlite::fallible_iterator::FallibleIterator::next(&mut statements)?
            else {
                return Ok(false);
            };
            statement.raw_query().next().map(|_| true)
        };
        let succeeded =
            std::iter::repeat_with(&mut run_next).find(|step| *step != Ok(true)) == Some(Ok(false));
        (succeeded, state() != before)
    });
}

#[test]
#[ignore = "needs PostgreSQL"]
fn postgresql() {
    const SCHEMA: &str =
        "CREATE TABLE notes (id int); INSERT INTO notes VALUES (1), (2); CREATE SEQUENCE ids;
        CREATE FUNCTION wipe(int) RETURNS void LANGUAGE sql AS 'DELETE FROM notes'";
    const STATE: &str = "SELECT concat((SELECT sum(id) FROM notes), (SELECT is_called FROM ids), to_regclass('copied'))";
    let server = Postgres::start();
    let mut client = server.connect();
    client.batch_execute(SCHEMA).unwrap();
    // Most keywords can label a column, where a parser may take them for operators and swallow what follows.
    let scene = Scene::new();
    let judge = judge(&scene, "postgresql", "sql = 'read', tables = ['other']");
    for row in client
        .query("SELECT word FROM pg_get_keywords()", &[])
        .unwrap()
    {
        for sql in ["FROM notes", "INTO copied"]
            .map(|rest| format!("SELECT 1 {} {rest}", row.get::<_, &str>(0)))
        {
            assert!(
                !judge.allows("query", &sql) || client.batch_execute(&sql).is_err(),
                "{sql:?} was allowed"
            );
        }
    }
    compare("postgresql", |sql| {
        let state = |client: &mut postgres::Client| {
            client.query_one(STATE, &[]).unwrap().get::<_, String>(0)
        };
        let before = state(&mut client);
        let succeeded = client.batch_execute(sql).is_ok();
        (succeeded, state(&mut client) != before)
    });
}

/// A server of this test's own, on loopback.
struct Postgres {
    process: Child,
    port: u16,
    _folder: tempfile::TempDir,
}

impl Postgres {
    fn start() -> Self {
        const NOBODY: u32 = 65534;
        let folder = tempfile::tempdir().unwrap();
        // PostgreSQL refuses to run as root.
        let is_root = folder.path().metadata().unwrap().uid() == 0;
        let command = |program: &str| {
            let mut command = Command::new(installed(program));
            command
                .arg("-D")
                .arg(folder.path())
                .current_dir("/")
                .stdout(Stdio::null())
                .stderr(Stdio::null());
            if is_root {
                chown(folder.path(), Some(NOBODY), Some(NOBODY)).unwrap();
                command.uid(NOBODY).gid(NOBODY);
            }
            command
        };
        assert!(
            command("initdb")
                .args([
                    "-U",
                    "test",
                    "-A",
                    "trust",
                    "-E",
                    "UTF8",
                    "--no-locale",
                    "-N"
                ])
                .status()
                .unwrap()
                .success()
        );
        let port = TcpListener::bind("127.0.0.1:0")
            .unwrap()
            .local_addr()
            .unwrap()
            .port();
        let process = command("postgres")
            .args(["-F", "-h", "127.0.0.1", "-k", "", "-p", &port.to_string()])
            .spawn()
            .unwrap();
        Self {
            process,
            port,
            _folder: folder,
        }
    }

    fn connect(&self) -> postgres::Client {
        let url = format!("postgres://test@127.0.0.1:{}/postgres", self.port);
        let attempt = |_| {
            std::thread::sleep(Duration::from_millis(50));
            postgres::Client::connect(&url, postgres::NoTls).ok()
        };
        (0..1200).find_map(attempt).unwrap()
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        let _ = Command::new("sh")
            .args(["-c", &format!("kill -QUIT {}", self.process.id())])
            .status();
        let _ = self.process.wait();
    }
}

/// Debian keeps the server's programs off the path.
fn installed(program: &str) -> PathBuf {
    let versions = std::fs::read_dir("/usr/lib/postgresql")
        .into_iter()
        .flatten()
        .flatten();
    versions
        .map(|version| version.path().join("bin").join(program))
        .find(|path| path.exists())
        .unwrap_or(program.into())
}
