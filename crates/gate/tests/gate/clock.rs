//! A clock that stands still until a test moves it.

use std::pin::Pin;
use std::time::Duration;

use byleave_store::Clock;
use jiff::{SignedDuration, Timestamp};
use parking_lot::Mutex;
use tokio::sync::watch;

pub const MILLISECOND: Duration = Duration::from_millis(1);
pub const SECOND: Duration = Duration::from_secs(1);
pub const MINUTE: Duration = Duration::from_secs(60);

/// A wall clock and a monotonic clock, which can be moved together or apart.
pub struct ManualClock {
    wall: Mutex<Timestamp>,
    uptime: watch::Sender<Duration>,
}

impl ManualClock {
    pub fn new() -> Self {
        Self {
            wall: Mutex::new("2030-01-01T00:00:00Z".parse().unwrap()),
            uptime: watch::Sender::new(Duration::ZERO),
        }
    }

    /// Lets time pass on both clocks, and wakes the sleepers whose time is up.
    pub fn advance(&self, duration: Duration) {
        *self.wall.lock() += duration;
        self.uptime.send_modify(|uptime| *uptime += duration);
    }

    /// Moves only the wall clock. A step forwards is also what a suspended machine wakes up to.
    pub fn step_wall_clock(&self, step: SignedDuration) {
        *self.wall.lock() += step;
    }
}

impl Clock for ManualClock {
    fn now(&self) -> Timestamp {
        *self.wall.lock()
    }

    fn uptime(&self) -> Duration {
        *self.uptime.borrow()
    }

    fn sleep(&self, duration: Duration) -> Pin<Box<dyn Future<Output = ()> + Send + '_>> {
        let deadline = self.uptime() + duration;
        let mut changes = self.uptime.subscribe();

        Box::pin(async move {
            let is_due = |uptime: &Duration| *uptime >= deadline;
            changes.wait_for(is_due).await.unwrap();
        })
    }

    fn block_for(&self, duration: Duration) {
        self.advance(duration);
    }
}
