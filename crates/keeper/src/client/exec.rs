//! Presents a ticket, and stands in for its line towards the client.

use std::io;
use std::os::fd::AsFd;
use std::path::Path;

use byleave_adapters::snapshot;
use futures_util::stream::{self, Stream, StreamExt};
use rustix::fs::Mode;
use tokio::signal::unix::{SignalKind, signal};

use crate::address::Address;
use crate::connection::Connection;
use crate::messages::{Ending, Redemption, Request};

/// The signals by which a client or a person ends a command. Each is passed on to the line.
const PASSED_ON: [SignalKind; 4] = [
    SignalKind::hangup(),
    SignalKind::interrupt(),
    SignalKind::quit(),
    SignalKind::terminate(),
];

/// Why a ticket's line has no exit status.
#[derive(Debug, thiserror::Error)]
pub enum ExecError {
    #[error("this is no ticket. Only byleave's hook makes them, for the lines that it has judged")]
    NotATicket,

    #[error("the ticket has been used, has lapsed or is void. Run the original line again")]
    NoKeeper,

    #[error(
        "cannot reach the process that holds the sandbox: {0}. If the client's own sandbox is in \
         the way, `byleave init --hooks` exempts `byleave exec` from it"
    )]
    Unreachable(io::Error),

    #[error("the process that holds the sandbox has ended, and the line with it: {0}")]
    Lost(#[from] io::Error),

    /// The keeper's own words.
    #[error("{0}")]
    Refused(String),
}

/// Runs the ticket's line on this process's standard streams, and returns its exit status.
///
/// If this process is killed, the keeper kills the line.
pub async fn exec(byleave_home: &Path, ticket: &str) -> Result<i32, ExecError> {
    let address = Address::named(byleave_home, ticket).ok_or(ExecError::NotATicket)?;
    let mut keeper = connect(&address).await?;

    let mut signals = std::pin::pin!(signals_to_pass_on()?);
    keeper.send(&Request::Run(redemption(ticket))).await?;

    loop {
        tokio::select! {
            ending = keeper.receive::<Ending>() => {
                let exited = ending?.map_err(ExecError::Refused)?;
                return Ok(exited.shell_line.status_for_client(exited.status.into()));
            }
            Some(number) = signals.next() => {
                // If the line has just ended, its status is waiting to be read.
                let _ = keeper.send(&number).await;
            }
        }
    }
}

async fn connect(address: &Address) -> Result<Connection, ExecError> {
    let (stdin, stdout, stderr) = (io::stdin(), io::stdout(), io::stderr());
    let streams = [stdin.as_fd(), stdout.as_fd(), stderr.as_fd()];

    let connection = Connection::open(address, &streams).await;
    connection.map_err(|error| match error.kind() {
        io::ErrorKind::NotFound
        | io::ErrorKind::ConnectionRefused
        | io::ErrorKind::ConnectionReset
        | io::ErrorKind::UnexpectedEof => ExecError::NoKeeper,
        _ => ExecError::Unreachable(error),
    })
}

fn redemption(ticket: &str) -> Redemption {
    let mut env = Vec::new();
    for (name, value) in std::env::vars_os() {
        if let (Ok(name), Ok(value)) = (name.into_string(), value.into_string()) {
            env.push((name, value));
        }
    }

    // The mask can be read only by setting it, and this process makes no file.
    let umask = rustix::process::umask(Mode::RWXG | Mode::RWXO);

    Redemption {
        ticket: ticket.to_owned(),
        env,
        umask: umask.bits(),
        snapshot: snapshot::of_parent(),
    }
}

/// The number of each such signal that this process gets from now on.
fn signals_to_pass_on() -> io::Result<impl Stream<Item = i32>> {
    let mut streams = Vec::new();

    for kind in PASSED_ON {
        let mut listener = signal(kind)?;
        let arrivals = stream::poll_fn(move |context| listener.poll_recv(context));
        streams.push(arrivals.map(move |()| kind.as_raw_value()));
    }

    Ok(stream::select_all(streams))
}
