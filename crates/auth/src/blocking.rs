//! Running work that blocks, such as a transaction, off the thread that serves calls.

use crate::AuthError;

/// Runs `work` on a thread of the blocking pool. It finishes even if the caller stops waiting.
pub async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, AuthError> + Send + 'static,
) -> Result<T, AuthError> {
    let task = tokio::task::spawn_blocking(work);
    task.await.map_err(AuthError::internal)?
}
