//! Being asked to stop.

use std::io;

use tokio_util::sync::CancellationToken;

/// A token that is cancelled on Ctrl-C or SIGTERM. Call it inside the runtime.
pub fn shutdown_token() -> io::Result<CancellationToken> {
    let (token, terminated) = (CancellationToken::new(), terminated()?);
    let cancel = token.clone();
    tokio::spawn(async move {
        tokio::select! {
            _ = tokio::signal::ctrl_c() => {}
            () = terminated => {}
        }
        cancel.cancel();
    });
    Ok(token)
}

#[cfg(unix)]
fn terminated() -> io::Result<impl Future<Output = ()>> {
    let mut signal = tokio::signal::unix::signal(tokio::signal::unix::SignalKind::terminate())?;
    Ok(async move {
        signal.recv().await;
    })
}

#[cfg(not(unix))]
fn terminated() -> io::Result<impl Future<Output = ()>> {
    Ok(std::future::pending())
}
