//! A point in time, by two clocks.

use std::time::Duration;

use byleave_store::Clock;
use jiff::Timestamp;

/// A moment by the wall clock and by the monotonic one.
#[derive(Clone, Copy, Debug)]
pub struct Moment {
    pub time: Timestamp,
    uptime: Duration,
}

impl Moment {
    pub fn now(clock: &dyn Clock) -> Self {
        Self {
            time: clock.now(),
            uptime: clock.uptime(),
        }
    }

    /// The time since this moment, by the monotonic clock.
    pub fn elapsed(self, clock: &dyn Clock) -> Duration {
        clock.uptime().saturating_sub(self.uptime)
    }

    /// Whether both clocks agree that at most `limit` has passed.
    ///
    /// Neither is enough by itself. The wall clock can be set back, and the monotonic one stands
    /// still while a machine is suspended.
    pub fn is_within(self, limit: Duration, clock: &dyn Clock) -> bool {
        let by_wall_clock = clock.now().duration_since(self.time).unsigned_abs();

        by_wall_clock <= limit && self.elapsed(clock) <= limit
    }
}
