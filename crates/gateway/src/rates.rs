//! Rate limits for each agent and tool, counted in this process.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::time::{Duration, Instant};

use byleave_policy::{Rate, Tool};
use byleave_wire::Digest;
use parking_lot::Mutex;

/// Calls within this fraction of a window are counted together, which bounds the memory of a high rate.
const SLOTS: u32 = 64;

#[derive(Default)]
pub struct Rates(Mutex<HashMap<Digest, Arc<Window>>>);

/// The calls of the last window: never more than the limit in any stretch of that length.
#[derive(Default)]
pub struct Window(Mutex<Counts>);

#[derive(Default)]
struct Counts {
    slots: VecDeque<Slot>,
    total: u32,
}

struct Slot {
    first: Instant,
    last: Instant,
    calls: u32,
}

impl Rates {
    /// It outlives reloads, and is shared by all of an agent's connections.
    pub fn window(&self, owner: Digest, tool: &Tool) -> Arc<Window> {
        let key = Digest::of_parts([owner.as_ref(), tool.server.as_bytes(), tool.name.as_bytes()]);
        Arc::clone(self.0.lock().entry(key).or_default())
    }
}

impl Window {
    /// Counts a call, or says how long until there is room for it.
    pub fn take(&self, rate: &Rate, now: Instant) -> Result<(), Duration> {
        let mut counts = self.0.lock();
        while let Some(old) = counts
            .slots
            .pop_front_if(|slot| now - slot.last >= rate.per)
        {
            counts.total -= old.calls;
        }
        if counts.total >= rate.calls {
            return Err(counts.slots.front().map_or(rate.per, |oldest| {
                rate.per.saturating_sub(now - oldest.last)
            }));
        }
        counts.total += 1;
        match counts
            .slots
            .back_mut()
            .filter(|slot| now - slot.first < rate.per / SLOTS)
        {
            Some(slot) => (slot.last, slot.calls) = (now, slot.calls + 1),
            None => counts.slots.push_back(Slot {
                first: now,
                last: now,
                calls: 1,
            }),
        }
        Ok(())
    }

    /// For a call that was counted and then not sent.
    pub fn give_back(&self) {
        let mut counts = self.0.lock();
        if let Some(slot) = counts.slots.back_mut().filter(|slot| slot.calls > 0) {
            slot.calls -= 1;
            counts.total -= 1;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_stretch_of_one_window_holds_more_than_the_limit() {
        let (window, start) = (Window::default(), Instant::now());
        let take = |second| {
            window.take(
                &Rate {
                    calls: 2,
                    per: Duration::from_secs(60),
                },
                start + Duration::from_secs(second),
            )
        };
        assert_eq!([take(0), take(30)], [Ok(()), Ok(())]);
        assert_eq!(take(45), Err(Duration::from_secs(15)));
        assert_eq!(take(60), Ok(()));
        assert_eq!(take(61), Err(Duration::from_secs(29)));
        window.give_back();
        assert_eq!(take(62), Ok(()));
    }
}
