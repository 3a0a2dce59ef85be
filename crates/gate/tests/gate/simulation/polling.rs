//! Running a future up to a chosen await point, which is the same one on every run.

use std::future::poll_fn;
use std::pin::Pin;
use std::sync::mpsc;
use std::task::Poll;

use tokio::runtime::{Builder, Runtime};
use tokio::task::spawn_blocking;

/// A runtime with one thread for tasks, and one that does blocking work in the order given.
pub fn runtime() -> Runtime {
    let mut builder = Builder::new_current_thread();
    builder.max_blocking_threads(1).enable_all();
    builder.build().unwrap()
}

/// Waits for the blocking work that has been started, also by calls that were then cancelled.
pub async fn finish_blocking_work() {
    spawn_blocking(|| ()).await.unwrap();
}

/// Runs `future` until it has passed this many points, or has ended.
///
/// Each wait is two points: when it begins, and when its result is ready but not yet taken.
pub async fn run_for<F: Future + Unpin>(future: &mut F, points: usize) -> Option<F::Output> {
    let mut points_left = points;

    poll_fn(|context| {
        if points_left == 0 {
            return Poll::Ready(None);
        }

        // While the blocking thread is busy, no work can be over before the future waits for it.
        let (release, released) = mpsc::channel::<()>();
        spawn_blocking(move || released.recv());
        let polled = Pin::new(&mut *future).poll(context);
        drop(release);

        match polled {
            Poll::Ready(output) => Poll::Ready(Some(output)),
            Poll::Pending if points_left == 1 => Poll::Ready(None),
            Poll::Pending => {
                points_left -= 2;
                Poll::Pending
            }
        }
    })
    .await
}
