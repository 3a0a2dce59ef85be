//! The source of time, which tests replace with one that they control.

use std::pin::Pin;
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use jiff::Timestamp;

/// Tells the time and waits.
///
/// The expiry of entries, the times of records and the windows of rates all follow a store's
/// clock. Waiting for a lock does not: that is always done in real time.
pub trait Clock: Send + Sync {
    /// The time on the wall clock, which can step in either direction.
    fn now(&self) -> Timestamp;

    /// The time since an arbitrary start. It never decreases.
    fn uptime(&self) -> Duration;

    /// Waits for `duration` without blocking the thread.
    fn sleep(&self, duration: Duration) -> Pin<Box<dyn Future<Output = ()> + Send + '_>>;

    /// Blocks the thread for `duration`.
    fn block_for(&self, duration: Duration);
}

/// The operating system's clock.
#[derive(Clone, Copy, Debug, Default)]
pub struct SystemClock;

impl Clock for SystemClock {
    fn now(&self) -> Timestamp {
        Timestamp::now()
    }

    fn uptime(&self) -> Duration {
        static START: LazyLock<Instant> = LazyLock::new(Instant::now);
        START.elapsed()
    }

    fn sleep(&self, duration: Duration) -> Pin<Box<dyn Future<Output = ()> + Send + '_>> {
        Box::pin(tokio::time::sleep(duration))
    }

    fn block_for(&self, duration: Duration) {
        std::thread::sleep(duration);
    }
}
