//! A command that has started.

use std::sync::{Arc, Weak};
use std::time::Duration;

use rustix::process::Signal;
use tokio::sync::{Notify, watch};

use super::processes::Processes;
use super::protocol::{Ending, Line};
use super::stops::{Stopped, Stops};
use crate::broker::Broker;

/// How long killed processes have to die before any that they forked meanwhile are looked for.
const KILL_INTERVAL: Duration = Duration::from_millis(20);

/// How a command's first process ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Exit {
    /// As a shell reports it: the exit code, or 128 plus the number of the signal.
    pub status: u8,
    pub signal: Option<i32>,
    /// Whether it left processes running, as `server &` does.
    pub left_processes: bool,
}

impl Exit {
    /// What becomes of a command when the whole sandbox ends.
    const WITH_THE_SANDBOX: Self = Self {
        status: 128 + libc::SIGKILL as u8,
        signal: Some(libc::SIGKILL),
        left_processes: false,
    };
}

/// A handle on a command. Dropping it leaves the command running.
#[derive(Clone)]
pub struct RunningCommand {
    /// These do not keep the command's mounts alive once it has gone.
    processes: Weak<Processes>,
    kill_order: Arc<Notify>,
    /// The channel closes once the command has gone.
    exit: watch::Receiver<Option<Exit>>,
    stops: Arc<Stops>,
}

impl RunningCommand {
    /// Follows a command until its last process has gone.
    pub(super) fn follow(
        replies: Line,
        processes: Processes,
        broker: Broker,
        stops: Arc<Stops>,
    ) -> Self {
        let processes = Arc::new(processes);
        let kill_order = Arc::new(Notify::new());
        let (report_exit, exit) = watch::channel(None);

        let running = Self {
            processes: Arc::downgrade(&processes),
            kill_order: Arc::clone(&kill_order),
            exit,
            stops,
        };

        tokio::spawn(async move {
            let whole_life = async {
                report_exit.send_replace(Some(wait_for_exit(&replies, &processes).await));
                broker.finished().await;
            };

            tokio::select! {
                () = whole_life => {}
                () = kill_when_ordered(&kill_order, &processes) => {}
            }

            drop(report_exit);
        });

        running
    }

    /// Waits for the command's first process to end.
    pub async fn wait(&self) -> Exit {
        let mut exit = self.exit.clone();
        let reported = exit.wait_for(Option::is_some).await;

        let reported = reported.ok().and_then(|exit| *exit);
        reported.unwrap_or(Exit::WITH_THE_SANDBOX)
    }

    /// Waits until its background jobs have ended too, and its recorder has been finished.
    pub async fn gone(&self) {
        let mut exit = self.exit.clone();

        while exit.changed().await.is_ok() {}
    }

    /// Sends a signal to the command's process group.
    pub fn signal(&self, signal: Signal) {
        if let Some(processes) = self.processes.upgrade() {
            processes.signal_group(signal);
        }
    }

    /// Kills every process of the command, also those that have left its group. [`Self::gone`]
    /// tells when they are dead.
    pub fn kill_all(&self) {
        self.kill_order.notify_one();
    }

    /// What the sandbox has kept this command from doing so far.
    pub fn stops(&self) -> Vec<Stopped> {
        self.stops.list()
    }

    pub(super) fn has_gone(&self) -> bool {
        self.exit.has_changed().is_err()
    }

    pub(super) fn kill_because(&self, reason: Stopped) {
        self.stops.add(reason);
        self.kill_all();
    }
}

async fn wait_for_exit(replies: &Line, processes: &Processes) -> Exit {
    let Ok((Ending { status, signal }, _)) = replies.reply().await else {
        return Exit::WITH_THE_SANDBOX;
    };

    Exit {
        status,
        signal,
        left_processes: processes.exist(),
    }
}

/// This never returns.
async fn kill_when_ordered(order: &Notify, processes: &Processes) {
    order.notified().await;

    loop {
        processes.kill();
        tokio::time::sleep(KILL_INTERVAL).await;
    }
}
