//! Starts a server when it is needed, again with back-off when it fails, and stops it when it is idle.

#[cfg(test)]
#[cfg(unix)]
mod tests;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};
use std::time::Duration;

use tokio::sync::watch;
use tokio::time::{Instant, sleep, sleep_until, timeout};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::error::Fault;
use crate::peer::Surroundings;
use crate::session::{Connector, Session};
use crate::{Diagnostics, Launch, Transport};

/// A first start may download the server.
const START_TIMEOUT: Duration = Duration::from_secs(120);
const LIFETIMES: Lifetimes = Lifetimes {
    idle: Duration::from_hours(1),
    parked: Duration::from_mins(15),
    tick: Duration::from_secs(10),
};
/// This many failures in a row are followed by no pause.
const FREE_FAILURES: u32 = 2;
const FIRST_PAUSE: Duration = Duration::from_millis(250);
pub const LONGEST_PAUSE: Duration = Duration::from_secs(30);
/// A caller waits out a pause up to this long, and is otherwise told of the last failure.
const PAUSE_WORTH_WAITING: Duration = Duration::from_secs(1);
const STOPPED: &str = "the server was stopped";

pub struct Supervisor {
    connector: Connector,
    lifetimes: Lifetimes,
    state: watch::Sender<State>,
    stopping: CancellationToken,
    /// Lives that ended since the server last answered a caller or outlived a tick.
    failures: AtomicU32,
    was_used: AtomicBool,
    /// Cloned by each request while it lasts.
    in_use: Arc<()>,
}

struct Lifetimes {
    /// Of a server that nobody uses.
    idle: Duration,
    /// Of a call whose question nobody answers.
    parked: Duration,
    /// How often both are looked at. Being sooner than a call's timeout, it spares each call a wake-up of the clock.
    tick: Duration,
}

#[derive(Clone)]
enum State {
    Down {
        why: String,
        failed_to_start: bool,
        until: Instant,
    },
    Starting,
    Running(Arc<Session>),
}

impl Supervisor {
    pub fn new(launch: Launch, diagnostics: Diagnostics) -> Self {
        let tasks = TaskTracker::new();
        tasks.close();
        let surroundings = Surroundings {
            capabilities: launch.capabilities,
            diagnostics,
            tasks,
        };
        Self {
            connector: Connector::new(launch.transport, surroundings),
            lifetimes: LIFETIMES,
            state: watch::Sender::new(State::Down {
                why: STOPPED.into(),
                failed_to_start: false,
                until: Instant::now(),
            }),
            stopping: CancellationToken::new(),
            failures: AtomicU32::new(0),
            was_used: AtomicBool::new(false),
            in_use: Arc::new(()),
        }
    }

    pub fn running(&self) -> Option<Arc<Session>> {
        match &*self.state.borrow() {
            State::Running(session) if session.peer.is_open() => Some(Arc::clone(session)),
            _ => None,
        }
    }

    pub fn start(self: &Arc<Self>) {
        let is_ours = self.state.send_if_modified(|state| {
            let is_due = matches!(state, State::Down { until, .. } if *until <= Instant::now())
                && !self.is_stopped();
            is_due.then(|| *state = State::Starting).is_some()
        });
        if is_ours {
            tokio::spawn(Arc::clone(self).live());
        }
    }

    /// The running session, or else the outcome of one start.
    pub async fn session(self: &Arc<Self>) -> Result<Arc<Session>, Fault> {
        let (mut states, mut has_waited) = (self.state.subscribe(), false);
        loop {
            let state = states.borrow_and_update().clone();
            match state {
                _ if self.is_stopped() => return Err(Fault::Unreachable(STOPPED.into())),
                State::Running(session) if session.peer.is_open() => return Ok(session),
                State::Down {
                    why,
                    failed_to_start,
                    until,
                } => {
                    if (has_waited && failed_to_start)
                        || until > Instant::now() + PAUSE_WORTH_WAITING
                    {
                        return Err(Fault::Unreachable(why));
                    }
                    if until > Instant::now() {
                        sleep_until(until).await;
                    }
                    self.start();
                }
                State::Starting | State::Running(_) => drop(state),
            }
            has_waited = true;
            tokio::select! {
                _ = states.changed() => {}
                () = self.stopping.cancelled() => {}
            }
        }
    }

    pub fn note_health(&self) {
        self.failures.store(0, Ordering::Relaxed);
    }

    /// The server is not idle while the result lives.
    pub fn keep_in_use(&self) -> Arc<()> {
        self.was_used.store(true, Ordering::Relaxed);
        Arc::clone(&self.in_use)
    }

    pub fn stop(&self) {
        self.stopping.cancel();
    }

    pub fn is_stopped(&self) -> bool {
        self.stopping.is_cancelled()
    }

    pub async fn wound_down(&self) {
        // The sender is ours, and so never gone.
        let _ = self
            .state
            .subscribe()
            .wait_for(|state| matches!(state, State::Down { .. }))
            .await;
        self.connector.surroundings.tasks.wait().await;
    }

    /// One life of the server, from its start to its end.
    async fn live(self: Arc<Self>) {
        let opened = self
            .stopping
            .run_until_cancelled(timeout(START_TIMEOUT, self.connector.open()))
            .await;
        let (why, failed_to_start) = match opened.map(|opened| opened?) {
            Some(Ok(session)) => (self.attend(session.into()).await, false),
            Some(Err(fault)) => (self.explain_failed_start(&fault), true),
            None => (STOPPED.into(), false),
        };
        let pause = pause_after(
            self.failures
                .fetch_add(1, Ordering::Relaxed)
                .saturating_add(1),
        );
        // Trying an address costs little, and a call must not be refused once its server is back.
        let is_remote = matches!(self.connector.transport, Transport::Http { .. });
        let until = Instant::now()
            + if is_remote {
                pause.min(FIRST_PAUSE)
            } else {
                pause
            };
        self.state.send_replace(State::Down {
            why,
            failed_to_start,
            until,
        });
    }

    /// Returns why the session ended.
    async fn attend(&self, session: Arc<Session>) -> String {
        self.state
            .send_replace(State::Running(Arc::clone(&session)));
        let prepare = async {
            // Fetched now so that the first call need not wait. Whoever needs it hears of a failure.
            tokio::join!(biased; session.watch_lists(), session.catalog())
        };
        tokio::select! {
            _ = session.peer.ended() => {}
            _ = prepare => {}
            () = self.until_idle(&session) => session.peer.end("the server was idle"),
            () = self.stopping.cancelled() => session.peer.end(STOPPED),
        }
        session.peer.ended().await.into()
    }

    async fn until_idle(&self, session: &Arc<Session>) {
        let mut last_used = Instant::now();
        while last_used.elapsed() < self.lifetimes.idle {
            sleep(self.lifetimes.tick).await;
            session.abandon_older_than(self.lifetimes.parked);
            self.note_health();
            if self.was_used.swap(false, Ordering::Relaxed) || Arc::strong_count(&self.in_use) > 1 {
                last_used = Instant::now();
            }
        }
    }

    fn explain_failed_start(&self, fault: &Fault) -> String {
        match (&self.connector.transport, fault) {
            (
                Transport::Stdio {
                    profile: Some(_), ..
                },
                Fault::Lost(_) | Fault::Expired(_) | Fault::TimedOut,
            ) => {
                format!("{fault}. {}", byleave_sandbox::ADVICE)
            }
            _ => fault.to_string(),
        }
    }
}

fn pause_after(failures: u32) -> Duration {
    let Some(doublings) = failures.checked_sub(FREE_FAILURES + 1) else {
        return Duration::ZERO;
    };
    FIRST_PAUSE
        .saturating_mul(2u32.saturating_pow(doublings))
        .min(LONGEST_PAUSE)
}
