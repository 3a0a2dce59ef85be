//! The thread on which one connection to PostgreSQL lives.
//!
//! The client library is asynchronous and the store's transactions are not. With a thread and a
//! runtime for each connection, callers may be inside any runtime or none, and can give up on a
//! server that has stopped answering.

use std::collections::HashMap;
use std::sync::{Arc, mpsc};

use futures_util::FutureExt;
use tokio_postgres::types::ToSql;
use tokio_postgres::{Client, Row, Statement};

use super::Server;
use crate::StoreError;
use crate::sql::{TIMEOUT, Value};

/// The limit on threads for one server, which counts those that still wait for an answer that their
/// callers have given up on.
const MAX_THREADS: usize = 32;

type Parameter = Box<dyn ToSql + Send + Sync>;
type Rows = Result<Vec<Row>, StoreError>;

/// Something for the server to run.
pub enum Command {
    /// Any number of statements, with no parameters and no rows.
    Script(String),
    Query {
        sql: String,
        parameters: Vec<Parameter>,
    },
}

impl Command {
    pub fn query(sql: String, values: &[Value]) -> Self {
        Self::Query {
            sql,
            parameters: values.iter().map(to_parameter).collect(),
        }
    }
}

fn to_parameter(value: &Value) -> Parameter {
    match *value {
        Value::Int(int) => Box::new(int),
        Value::Text(text) => Box::new(String::from_utf8_lossy(text).into_owned()),
        Value::Bytes(bytes) => Box::new(bytes.to_vec()),
    }
}

/// The handle on a connection's thread. Dropping it closes the connection.
pub struct Worker {
    commands: mpsc::Sender<Arc<[Command]>>,
    results: mpsc::Receiver<Rows>,
}

impl Worker {
    /// Starts the thread. If it cannot connect, the first commands fail with the reason.
    pub fn start(server: &Server) -> Result<Self, StoreError> {
        // Each thread holds a clone of the server until it ends.
        if server.clone_count() > MAX_THREADS {
            return Err(no_answer());
        }

        let (commands, command_receiver) = mpsc::channel();
        let (result_sender, results) = mpsc::channel();
        let server = server.clone();
        let work = move || {
            if let Err(error) = serve(&server, &command_receiver, &result_sender) {
                // The caller may have given up already.
                let _ = result_sender.send(Err(error));
            }
        };

        let thread = std::thread::Builder::new().name("postgres".to_owned());
        thread.spawn(work).map_err(StoreError::database)?;
        Ok(Self { commands, results })
    }

    /// Runs the commands in order, and gives the last one's rows or the first error. Gives `None`
    /// if the server does not answer in time.
    pub fn run(&self, commands: &Arc<[Command]>) -> Option<Rows> {
        // This fails if the thread could not connect, and then its reason is waiting as the result.
        let _ = self.commands.send(Arc::clone(commands));
        self.results.recv_timeout(TIMEOUT).ok()
    }
}

pub fn no_answer() -> StoreError {
    StoreError::database("PostgreSQL does not answer")
}

/// Connects, and runs commands until the [`Worker`] is dropped.
fn serve(
    server: &Server,
    commands: &mpsc::Receiver<Arc<[Command]>>,
    results: &mpsc::Sender<Rows>,
) -> Result<(), StoreError> {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()
        .map_err(StoreError::database)?;

    let (client, connection_task) = runtime.block_on(server.connect())?;
    let mut pipeline = Pipeline {
        client,
        prepared: HashMap::new(),
    };

    for commands in commands {
        let result = runtime.block_on(pipeline.run(&commands));
        if results.send(result).is_err() {
            break;
        }
    }

    // Without its client, the task says goodbye to the server and ends. Nobody needs its result.
    drop(pipeline);
    let _ = runtime.block_on(connection_task);
    Ok(())
}

/// Sends several commands in one round trip.
struct Pipeline {
    client: Client,
    /// By their text.
    prepared: HashMap<String, Statement>,
}

impl Pipeline {
    /// If a statement of a transaction fails, the server refuses the rest and turns a `COMMIT` that
    /// follows into a rollback.
    async fn run(&mut self, commands: &[Command]) -> Rows {
        for command in commands {
            if let Command::Query { sql, .. } = command
                && !self.prepared.contains_key(sql)
            {
                let statement = self.client.prepare(sql).await?;
                self.prepared.insert(sql.clone(), statement);
            }
        }

        // The library sends a command when its future is first polled. One that ends at once was
        // not sent, and the server does not know of it, so nothing after it may be sent either.
        let mut replies = Vec::new();
        for command in commands {
            let mut reply = Box::pin(self.send(command));
            if let Some(result) = reply.as_mut().now_or_never() {
                result?;
                return Err(StoreError::database("a statement was not sent"));
            }
            replies.push(reply);
        }

        let mut rows = Vec::new();
        for reply in replies {
            rows = reply.await?;
        }
        Ok(rows)
    }

    async fn send(&self, command: &Command) -> Rows {
        match command {
            Command::Script(script) => {
                self.client.batch_execute(script).await?;
                Ok(Vec::new())
            }
            Command::Query { sql, parameters } => {
                let mut values: Vec<&(dyn ToSql + Sync)> = Vec::new();
                for parameter in parameters {
                    values.push(parameter.as_ref());
                }
                Ok(self.client.query(&self.prepared[sql], &values).await?)
            }
        }
    }
}
