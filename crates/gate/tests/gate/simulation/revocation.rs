//! A real `revoke`, stopped in its wait so that replicas can act between its commit and its return.

use std::pin::Pin;
use std::sync::{Arc, mpsc};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use byleave_auth::{AuthError, agents};
use byleave_store::{Clock, Store};
use jiff::Timestamp;

use crate::clock::ManualClock;
use crate::site::Site;

/// A revocation that has committed.
pub enum Revocation {
    Waiting(Wait, JoinHandle<Result<(), AuthError>>),
    /// `revoke` has returned without waiting at all.
    Returned,
}

/// A thread's wait for the simulated time. Dropping it lets the thread go on.
pub struct Wait {
    until: Duration,
    _release: mpsc::Sender<()>,
}

impl Revocation {
    /// Revokes all of an agent's grants on another thread, and waits for the commit.
    pub fn start(site: &Site, agent: &'static str) -> Result<Self, AuthError> {
        let (report_wait, waits) = mpsc::channel();
        let clock = Arc::new(StoppingClock {
            time: Arc::clone(&site.clock),
            report_wait,
        });
        let home = site.dirs.byleave_home.clone();

        let thread = thread::spawn(move || {
            let store = Store::open_with_clock(&home, None, clock)?;
            agents::revoke(&store, &home, "dana", agent, None, None)?;
            Ok(())
        });

        match waits.recv() {
            Ok(wait) => Ok(Self::Waiting(wait, thread)),
            Err(_) => {
                thread.join().unwrap()?;
                Ok(Self::Returned)
            }
        }
    }

    /// Whether `revoke` has waited for as long as it asked to.
    pub fn is_due(&self, uptime: Duration) -> bool {
        match self {
            Self::Waiting(wait, _) => uptime >= wait.until,
            Self::Returned => true,
        }
    }

    /// Lets `revoke` return.
    pub fn finish(self) {
        if let Self::Waiting(wait, thread) = self {
            drop(wait);
            thread.join().unwrap().unwrap();
        }
    }
}

/// Tells the site's time, and leaves it to the simulation to end each blocking wait.
struct StoppingClock {
    time: Arc<ManualClock>,
    report_wait: mpsc::Sender<Wait>,
}

impl Clock for StoppingClock {
    fn now(&self) -> Timestamp {
        self.time.now()
    }

    fn uptime(&self) -> Duration {
        self.time.uptime()
    }

    fn sleep(&self, duration: Duration) -> Pin<Box<dyn Future<Output = ()> + Send + '_>> {
        self.time.sleep(duration)
    }

    fn block_for(&self, duration: Duration) {
        let (release, released) = mpsc::channel();
        let wait = Wait {
            until: self.uptime() + duration,
            _release: release,
        };
        self.report_wait.send(wait).unwrap();

        // Nothing is ever sent, so this returns when the wait is dropped.
        released.recv().unwrap_err();
    }
}
