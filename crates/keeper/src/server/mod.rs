//! The keeper's own side: its start, its connections, and its end.

mod advice;
mod final_folder;
mod gates;
mod hosts;
mod judging;
mod keeper;
mod lifetime;
mod output;
mod private_folder;
mod running;
mod tickets;

use std::fmt::Display;
use std::fs::File;
use std::io::{self, Write};
use std::sync::Arc;

use tokio::net::{UnixListener, UnixStream};

pub use self::keeper::{KeeperError, Options};

use self::keeper::Keeper;
use crate::address::Address;
use crate::connection::Connection;
use crate::messages::{Request, StartReport};

/// Leaves the session of the hook that started this process. A client ends a hook's whole group.
pub fn detach() -> io::Result<()> {
    rustix::process::setsid()?;
    Ok(())
}

/// Tells the hook that started this process why there will be no keeper.
pub fn report_failure(error: &impl Display) -> io::Result<()> {
    report(&Err(format!("{error:#}")))
}

/// Runs the keeper until it has no more to do. It returns at once if another has come first.
pub async fn serve(options: Options) -> Result<(), KeeperError> {
    let address = Address::for_project(&options.dirs, options.agent.as_deref())?;

    let lock = address.lock()?;
    if address.connect().await.is_ok() {
        return Ok(report(&Ok(()))?);
    }

    let keeper = match Keeper::start(options, address.clone()).await {
        Ok(keeper) => keeper,
        Err(error) => {
            address.remove(&lock);
            return Err(error);
        }
    };
    let listener = address.listen(&lock)?;
    let socket = address.inode();
    drop(lock);

    report(&Ok(()))?;
    final_folder::prune(&keeper.dirs.byleave_home);

    tokio::select! {
        () = accept_forever(&keeper, listener) => {}
        () = lifetime::end_of(&keeper, socket) => {}
    }

    keeper.stop().await;

    // A keeper that started since has replaced the socket with its own.
    if let Ok(lock) = address.lock()
        && address.inode() == socket
        && address.connect().await.is_err()
    {
        address.remove(&lock);
    }

    Ok(())
}

/// Writes the one line for which the hook waits, and closes the pipe.
fn report(report: &StartReport) -> io::Result<()> {
    let line = serde_json::to_string(report)?;

    // The hook may have been ended meanwhile, and other hooks can still use this keeper.
    let _ = writeln!(io::stdout(), "{line}");

    Ok(rustix::stdio::dup2_stdout(File::create("/dev/null")?)?)
}

async fn accept_forever(keeper: &Arc<Keeper>, listener: UnixListener) {
    loop {
        match listener.accept().await {
            Ok((stream, _)) => {
                keeper.note_use();
                keeper.tasks.spawn(answer(Arc::clone(keeper), stream));
            }
            Err(error) => {
                // Descriptors have run out, until some command ends.
                tracing::error!("cannot accept a connection: {error}");
                tokio::time::sleep(lifetime::CHECK_INTERVAL).await;
            }
        }
    }
}

/// An error means that the other side has gone, so there is nobody to tell.
async fn answer(keeper: Arc<Keeper>, stream: UnixStream) -> io::Result<()> {
    let opening = async {
        let (mut connection, streams) = Connection::accept(stream).await?;
        let request = connection.receive().await?;
        Ok::<_, io::Error>((connection, streams, request))
    };

    let Some(opened) = keeper.stopping.run_until_cancelled(opening).await else {
        return Ok(());
    };

    match opened? {
        (connection, _, Request::Judge(line)) => judging::answer(&keeper, connection, *line).await,
        (connection, streams, Request::Run(redemption)) => {
            running::answer(&keeper, connection, redemption, streams).await
        }
    }
}
