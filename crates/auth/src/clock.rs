//! Deadlines.

use jiff::{SignedDuration, Timestamp};

/// The moment that lies this far ahead, or the last that can be written.
pub fn after(duration: SignedDuration) -> Timestamp {
    Timestamp::now()
        .checked_add(duration)
        .unwrap_or(Timestamp::MAX)
}
