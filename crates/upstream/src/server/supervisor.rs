//! Starts a server when it is needed, again with back-off when it fails, and stops it when idle.

#[cfg(test)]
#[cfg(unix)]
mod tests;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};
use std::time::Duration;

use tokio::sync::watch;
use tokio::time::{Instant, sleep, sleep_until, timeout};
use tokio_util::sync::CancellationToken;

use crate::error::Fault;
use crate::peer::{PeerContext, STOPPED};
use crate::session::{Connector, ServerSession};
use crate::{Diagnostics, Launch, Transport};

/// It is long because a first start may download the server.
const START_TIMEOUT: Duration = Duration::from_secs(120);
const TIMEOUTS: Timeouts = Timeouts {
    idle_server: Duration::from_hours(1),
    parked_call: Duration::from_mins(15),
    tick: Duration::from_secs(10),
};
/// A server is restarted without delay after this many failures in a row.
const FAILURES_WITHOUT_DELAY: u32 = 2;
const FIRST_RESTART_DELAY: Duration = Duration::from_millis(250);
/// The delay doubles with each failure, up to this.
pub const MAX_RESTART_DELAY: Duration = Duration::from_secs(30);
/// A caller waits out a delay of up to this long, and is otherwise told of the last failure.
const MAX_DELAY_TO_WAIT_OUT: Duration = Duration::from_secs(1);

/// Keeps at most one session with a server open at a time.
pub struct Supervisor {
    connector: Connector,
    timeouts: Timeouts,
    state: watch::Sender<State>,
    stopping: CancellationToken,
    /// How many sessions have ended since the server last answered a caller or outlived a tick.
    failures: AtomicU32,
    was_used_since_tick: AtomicBool,
    /// Each running request holds a clone, so the reference count says whether there is one.
    in_use: Arc<()>,
}

struct Timeouts {
    /// How long a server that nobody uses keeps running.
    idle_server: Duration,
    /// How long a call waits for the answer to its server's question.
    parked_call: Duration,
    /// How often both are checked. Setting a timer wakes the runtime only if it is the earliest,
    /// so having this one makes a call's own timeout cheap to set.
    tick: Duration,
}

#[derive(Clone)]
enum State {
    Down(Downtime),
    Starting,
    Running(Arc<ServerSession>),
}

#[derive(Clone)]
struct Downtime {
    why: String,
    is_failed_start: bool,
    /// The earliest time for the next start.
    until: Instant,
}

impl Supervisor {
    /// A supervisor whose server is down, and may be started at once.
    pub fn new(launch: Launch, diagnostics: Diagnostics) -> Self {
        let context = PeerContext::new(launch.capabilities, diagnostics);
        let not_started = Downtime {
            why: STOPPED.into(),
            is_failed_start: false,
            until: Instant::now(),
        };

        Self {
            connector: Connector::new(launch.transport, context),
            timeouts: TIMEOUTS,
            state: watch::Sender::new(State::Down(not_started)),
            stopping: CancellationToken::new(),
            failures: AtomicU32::new(0),
            was_used_since_tick: AtomicBool::new(false),
            in_use: Arc::new(()),
        }
    }

    /// The session that takes calls right now, if there is one.
    pub fn running_session(&self) -> Option<Arc<ServerSession>> {
        match &*self.state.borrow() {
            State::Running(session) if session.peer.is_open() => Some(Arc::clone(session)),
            _ => None,
        }
    }

    /// Starts the server in the background, if it is down and its restart delay is over.
    pub fn start(self: &Arc<Self>) {
        // Many callers may try at once, and only the one that changes the state goes on.
        let has_changed_state = self.state.send_if_modified(|state| {
            let is_due = matches!(state, State::Down(down) if down.until <= Instant::now());
            if !is_due || self.is_stopped() {
                return false;
            }

            *state = State::Starting;
            true
        });

        if has_changed_state {
            tokio::spawn(Arc::clone(self).run_once());
        }
    }

    /// The running session, or else the outcome of one start.
    pub async fn session(self: &Arc<Self>) -> Result<Arc<ServerSession>, Fault> {
        let mut states = self.state.subscribe();
        let mut has_waited = false;

        while !self.is_stopped() {
            // The reference to a session that is closing is not kept, so that it can wind down.
            let downtime = match &*states.borrow_and_update() {
                State::Running(session) if session.peer.is_open() => {
                    return Ok(Arc::clone(session));
                }
                State::Down(downtime) => Some(downtime.clone()),
                State::Starting | State::Running(_) => None,
            };

            if let Some(downtime) = downtime {
                let has_start_failed = has_waited && downtime.is_failed_start;
                if has_start_failed || downtime.until > Instant::now() + MAX_DELAY_TO_WAIT_OUT {
                    return Err(Fault::Unreachable(downtime.why));
                }

                if downtime.until > Instant::now() {
                    sleep_until(downtime.until).await;
                }
                self.start();
            }

            has_waited = true;
            self.stopping.run_until_cancelled(states.changed()).await;
        }

        Err(Fault::Unreachable(STOPPED.into()))
    }

    /// Resets the back-off.
    pub fn note_healthy(&self) {
        self.failures.store(0, Ordering::Relaxed);
    }

    /// The server does not count as idle while the result is kept.
    pub fn keep_in_use(&self) -> Arc<()> {
        self.was_used_since_tick.store(true, Ordering::Relaxed);
        Arc::clone(&self.in_use)
    }

    /// Ends the session, and prevents any further start.
    pub fn stop(&self) {
        self.stopping.cancel();
    }

    /// Whether `stop` has been called.
    pub fn is_stopped(&self) -> bool {
        self.stopping.is_cancelled()
    }

    /// Waits until there is no session, and the last one's process or stream has ended.
    pub async fn wait_until_down(&self) {
        let mut states = self.state.subscribe();

        // This fails only if the sender is gone, and the sender is part of `self`.
        let _ = states
            .wait_for(|state| matches!(state, State::Down(_)))
            .await;
        self.connector.context.tasks.wait().await;
    }

    /// One run of the server, from its start to its end.
    async fn run_once(self: Arc<Self>) {
        let opening = async { timeout(START_TIMEOUT, self.connector.open()).await? };
        let opened = self.stopping.run_until_cancelled(opening).await;

        let is_failed_start = matches!(opened, Some(Err(_)));
        let why = match opened {
            Some(Ok(session)) => self.supervise(Arc::new(session)).await,
            Some(Err(fault)) => self.explain_failed_start(&fault),
            None => STOPPED.into(),
        };

        let until = Instant::now() + self.count_failure();
        self.state.send_replace(State::Down(Downtime {
            why,
            is_failed_start,
            until,
        }));
    }

    /// Offers the session to callers until it ends, and returns why it ended.
    async fn supervise(&self, session: Arc<ServerSession>) -> String {
        self.state
            .send_replace(State::Running(Arc::clone(&session)));

        // The catalog is fetched now so that the first call need not wait. If that fails, whoever
        // needs it tries again and hears why.
        let following_lists =
            async { tokio::join!(biased; session.watch_lists(), session.catalog()) };

        tokio::select! {
            _ = session.peer.ended() => {}
            _ = following_lists => {}
            () = self.tick_until_idle(&session) => session.peer.end("the server was idle"),
            () = self.stopping.cancelled() => session.peer.end(STOPPED),
        }
        session.peer.ended().await.into()
    }

    /// Does the periodic checks, and returns when the server has been idle for too long.
    async fn tick_until_idle(&self, session: &ServerSession) {
        let mut last_used = Instant::now();

        while last_used.elapsed() < self.timeouts.idle_server {
            sleep(self.timeouts.tick).await;
            session.parked.abandon_older_than(self.timeouts.parked_call);
            self.note_healthy();

            let was_used = self.was_used_since_tick.swap(false, Ordering::Relaxed);
            let is_in_use = Arc::strong_count(&self.in_use) > 1;
            if was_used || is_in_use {
                last_used = Instant::now();
            }
        }
    }

    /// Counts the end of a run, and returns how long to wait before the next.
    fn count_failure(&self) -> Duration {
        let earlier_failures = self.failures.fetch_add(1, Ordering::Relaxed);
        let Some(doublings) = earlier_failures.checked_sub(FAILURES_WITHOUT_DELAY) else {
            return Duration::ZERO;
        };

        match self.connector.transport {
            // Trying a URL costs little, and a call must not be refused once its server is back.
            Transport::Http { .. } => FIRST_RESTART_DELAY,
            Transport::Stdio { .. } => {
                let factor = 2u32.saturating_pow(doublings);
                FIRST_RESTART_DELAY
                    .saturating_mul(factor)
                    .min(MAX_RESTART_DELAY)
            }
        }
    }

    /// A sandboxed process that dies or hangs as it starts may have been denied something.
    fn explain_failed_start(&self, fault: &Fault) -> String {
        let is_sandboxed = matches!(
            self.connector.transport,
            Transport::Stdio {
                profile: Some(_),
                ..
            }
        );
        let has_died_or_hung =
            matches!(fault, Fault::Lost(_) | Fault::Expired(_) | Fault::TimedOut);

        if is_sandboxed && has_died_or_hung {
            return format!("{fault}. {}", byleave_sandbox::ADVICE);
        }
        fault.to_string()
    }
}
