//! Noticing that the process has been asked to stop.

use std::io;

use tokio_util::sync::CancellationToken;

/// A token that is cancelled on Ctrl-C or SIGTERM. Call this inside the runtime.
pub fn shutdown_token() -> io::Result<CancellationToken> {
    let terminated = terminated()?;
    let token = CancellationToken::new();

    let to_cancel = token.clone();
    tokio::spawn(async move {
        tokio::select! {
            _ = tokio::signal::ctrl_c() => {}
            () = terminated => {}
        }
        to_cancel.cancel();
    });

    Ok(token)
}

#[cfg(unix)]
fn terminated() -> io::Result<impl Future<Output = ()>> {
    use tokio::signal::unix::{SignalKind, signal};

    let mut sigterm = signal(SignalKind::terminate())?;
    Ok(async move {
        sigterm.recv().await;
    })
}

#[cfg(not(unix))]
fn terminated() -> io::Result<impl Future<Output = ()>> {
    Ok(std::future::pending())
}
