//! PostgreSQL. The client library runs a runtime of its own and has no deadlines, so each connection lives on its own
//! thread: callers may be inside any runtime, and can give up on a server that has stopped answering.

use std::collections::HashMap;
use std::sync::{Arc, mpsc};
use std::time::Duration;

use byleave_wire::Digest;
use postgres::config::{Host, SslMode, TargetSessionAttrs};
use postgres::types::{ToSql, Type};
use postgres::{Client, Config, NoTls, Statement};
use rustls_platform_verifier::BuilderVerifierExt;
use tokio_postgres_rustls::MakeRustlsConnect;

use super::{Batch, Begin, Driver, EachRow, Items, Row, TIMEOUT, Value};
use crate::StoreError;
use crate::error::with_cause;

/// Counts the threads that still wait for a server that we gave up on.
const MAX_THREADS: usize = 32;
const ROWS_A_STATEMENT: usize = 64;

const BEGIN_READING: &str = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY";
/// One lock orders all writers, and a replica that freezes while holding it loses it. Every commit is synced,
/// because the server could otherwise lose records, and reuse their numbers, while replicas run on.
const BEGIN_WRITING: &str = "BEGIN ISOLATION LEVEL READ COMMITTED;
    SET LOCAL synchronous_commit = on;
    SET LOCAL lock_timeout = '9s';
    SET LOCAL idle_in_transaction_session_timeout = '8s';
    SELECT pg_advisory_xact_lock(27717999487399525)";

#[derive(Clone)]
pub struct Server(Arc<Config>);

impl Server {
    pub fn parse(url: &str) -> Result<Self, StoreError> {
        if !url.starts_with("postgres://") && !url.starts_with("postgresql://") {
            return Err(StoreError::Url(
                "unset it to use SQLite in BYLEAVE_HOME".to_owned(),
            ));
        }
        // Here `require` always verifies the certificate and the name.
        let url = url.replace("sslmode=verify-full", "sslmode=require");
        let mut config: Config = url
            .parse()
            .map_err(|error| StoreError::Url(with_cause(&error)))?;
        if config.get_ssl_mode() == SslMode::Prefer {
            config.ssl_mode(if is_this_machine(&config) {
                SslMode::Disable
            } else {
                SslMode::Require
            });
        }
        config
            .connect_timeout(Duration::from_secs(5))
            .tcp_user_timeout(TIMEOUT)
            .keepalives_idle(TIMEOUT);
        if config.get_application_name().is_none() {
            config.application_name("byleave");
        }
        // Of several hosts, a standby would refuse records and give an old epoch.
        config
            .target_session_attrs(TargetSessionAttrs::ReadWrite)
            .notice_callback(drop);
        Ok(Self(Arc::new(config)))
    }

    pub fn label(&self) -> String {
        let database = self.0.get_dbname().or(self.0.get_user());
        let place = format!(
            "{:?} {:?} {database:?}",
            self.0.get_hosts(),
            self.0.get_ports()
        );
        format!("postgres-{:.12}", Digest::of(place))
    }

    fn connect(&self) -> Result<Session, StoreError> {
        let mut client = if self.0.get_ssl_mode() == SslMode::Disable {
            self.0.connect(NoTls)?
        } else {
            let tls = rustls::ClientConfig::builder_with_provider(
                rustls::crypto::aws_lc_rs::default_provider().into(),
            )
            .with_safe_default_protocol_versions()
            .and_then(BuilderVerifierExt::with_platform_verifier)
            .map_err(|error| StoreError::Database(error.to_string()))?;
            self.0
                .connect(MakeRustlsConnect::new(tls.with_no_client_auth()))?
        };
        // In any other, one call with text that cannot be converted would fail the commit of all beside it.
        let encoding: String = client.query_one("SHOW server_encoding", &[])?.try_get(0)?;
        if !matches!(&*encoding, "UTF8" | "SQL_ASCII") {
            return Err(StoreError::Database(format!(
                "its encoding is {encoding}; create it with ENCODING 'UTF8'"
            )));
        }
        Ok(Session {
            client,
            statements: HashMap::new(),
        })
    }
}

fn is_this_machine(config: &Config) -> bool {
    let is_local = |host: &Host| match host {
        Host::Tcp(name) => {
            name == "localhost"
                || name
                    .parse()
                    .is_ok_and(|ip: std::net::IpAddr| ip.is_loopback())
        }
        #[cfg(unix)]
        Host::Unix(_) => true,
    };
    config.get_hosts().iter().all(is_local)
        && config.get_hostaddrs().iter().all(|ip| ip.is_loopback())
}

struct Session {
    client: Client,
    statements: HashMap<String, Statement>,
}

type Parameter = Box<dyn ToSql + Send + Sync>;
type Answer = Result<Vec<postgres::Row>, StoreError>;

enum Request {
    Script(String),
    Query(String, Vec<Parameter>),
}

impl Session {
    fn answer(&mut self, request: &Request) -> Answer {
        match request {
            Request::Script(script) => {
                Ok(self.client.batch_execute(script).map(|()| Vec::new())?)
            }
            Request::Query(sql, values) => {
                if !self.statements.contains_key(sql) {
                    self.statements
                        .insert(sql.clone(), self.client.prepare(sql)?);
                }
                let values: Vec<_> = values
                    .iter()
                    .map(|value| &**value as &(dyn ToSql + Sync))
                    .collect();
                Ok(self.client.query(&self.statements[sql], &values)?)
            }
        }
    }
}

/// The way to one connection's thread. Dropping it closes the connection.
struct Line {
    requests: mpsc::Sender<Arc<Request>>,
    answers: mpsc::Receiver<Answer>,
}

impl Line {
    fn open(server: &Server) -> Result<Self, StoreError> {
        if Arc::strong_count(&server.0) > MAX_THREADS {
            return Err(no_answer());
        }
        let ((requests, inbox), (outbox, answers)) =
            (mpsc::channel::<Arc<Request>>(), mpsc::channel());
        let server = server.clone();
        let serve = move || match server.connect() {
            Ok(mut session) => inbox
                .iter()
                .try_for_each(|request| outbox.send(session.answer(&request))),
            Err(error) => outbox.send(Err(error)),
        };
        let started = std::thread::Builder::new()
            .name("postgres".to_owned())
            .spawn(serve);
        started
            .map(|_| Self { requests, answers })
            .map_err(|error| StoreError::Database(error.to_string()))
    }

    /// `None` when the server is silent.
    fn ask(&self, request: &Arc<Request>) -> Option<Answer> {
        // A thread that could not connect has ended, and left its reason as the answer.
        let _ = self.requests.send(Arc::clone(request));
        self.answers.recv_timeout(TIMEOUT).ok()
    }
}

fn no_answer() -> StoreError {
    StoreError::Database("PostgreSQL does not answer".to_owned())
}

pub struct Postgres {
    server: Server,
    line: Option<Line>,
    in_transaction: bool,
}

impl Postgres {
    pub fn new(server: &Server) -> Self {
        Self {
            server: server.clone(),
            line: None,
            in_transaction: false,
        }
    }

    /// Any error closes the connection, which also ends its transaction.
    fn ask(&mut self, request: Request) -> Answer {
        let request = Arc::new(request);
        loop {
            // The server may have restarted since an idle connection was last used.
            let may_retry = self.line.is_some() && !self.in_transaction;
            let line = self
                .line
                .take()
                .map_or_else(|| Line::open(&self.server), Ok)?;
            match line.ask(&request).ok_or_else(no_answer)? {
                Ok(rows) => {
                    self.line = Some(line);
                    return Ok(rows);
                }
                Err(_) if may_retry => {}
                Err(error) => return Err(error),
            }
        }
    }

    fn script(&mut self, script: &str) -> Result<(), StoreError> {
        self.ask(Request::Script(script.to_owned())).map(drop)
    }
}

impl Driver for Postgres {
    fn begin(&mut self, begin: Begin) -> Result<(), StoreError> {
        self.script(match begin {
            Begin::Read => BEGIN_READING,
            Begin::Write { .. } => BEGIN_WRITING,
            Begin::WriteIfFree => return Err(StoreError::Busy),
        })?;
        self.in_transaction = true;
        Ok(())
    }

    fn commit(&mut self) -> Result<(), StoreError> {
        self.script("COMMIT")?;
        self.in_transaction = false;
        Ok(())
    }

    fn roll_back(&mut self) {
        if self.line.is_some() {
            // If this fails, the connection closes, to the same effect.
            let _ = self.script("ROLLBACK");
        }
        self.in_transaction = false;
    }

    fn query(&mut self, sql: &str, values: &[Value], each: EachRow) -> Result<(), StoreError> {
        let rows = self.ask(Request::Query(
            sql.to_owned(),
            values.iter().map(parameter).collect(),
        ))?;
        rows.iter().try_for_each(|row| each(row))
    }

    fn read_batch(&mut self, batch: &Batch, items: Items, each: EachRow) -> Result<(), StoreError> {
        for items in items.collect::<Vec<_>>().chunks(ROWS_A_STATEMENT) {
            self.query(&batch.statement(items.len()), &items.concat(), each)?;
        }
        Ok(())
    }

    fn write_batch(&mut self, batch: &Batch, items: Items) -> Result<(), StoreError> {
        self.read_batch(batch, items, &mut |_| Ok(()))
    }

    fn has_table(&mut self, name: &str) -> Result<bool, StoreError> {
        let sql =
            "SELECT 1 FROM pg_tables WHERE schemaname = current_schema() AND tablename::text = $1";
        Ok(!self
            .ask(Request::Query(
                sql.to_owned(),
                vec![parameter(&name.into())],
            ))?
            .is_empty())
    }

    fn define(&mut self, statements: &str) -> Result<(), StoreError> {
        self.script(
            &statements
                .replace("BYTES", "BYTEA")
                .replace("WITHOUT ROWID", "")
                .replace("ROW_NUMBER", "BIGINT"),
        )
    }

    /// The server looks after itself.
    fn maintain(&mut self) -> Result<(), StoreError> {
        Ok(())
    }
}

fn parameter(value: &Value) -> Parameter {
    match *value {
        Value::Int(int) => Box::new(int),
        Value::Text(text) => Box::new(String::from_utf8_lossy(text).into_owned()),
        Value::Bytes(bytes) => Box::new(bytes.to_vec()),
    }
}

impl Row for postgres::Row {
    fn int(&self, column: usize) -> Result<i64, StoreError> {
        Ok(self.try_get(column)?)
    }

    fn bytes(&self, column: usize) -> Result<&[u8], StoreError> {
        let is_text = self
            .columns()
            .get(column)
            .is_some_and(|column| *column.type_() == Type::TEXT);
        Ok(if is_text {
            self.try_get::<_, &str>(column)?.as_bytes()
        } else {
            self.try_get(column)?
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn another_machine_is_reached_by_tls_unless_the_url_says_otherwise() {
        let mode = |url| Server::parse(url).unwrap().0.get_ssl_mode();
        assert_eq!(mode("postgres://u@db.example.com/d"), SslMode::Require);
        assert_eq!(
            mode("postgres://u@localhost/d?hostaddr=192.0.2.1"),
            SslMode::Require
        );
        assert_eq!(
            mode("postgres://u@localhost/d?sslmode=verify-full"),
            SslMode::Require
        );
        assert_eq!(
            mode("postgres://u@db.example.com/d?sslmode=disable"),
            SslMode::Disable
        );
        assert_eq!(mode("postgresql://u@127.0.0.1:5433/d"), SslMode::Disable);
    }
}
