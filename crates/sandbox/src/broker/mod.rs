//! Performs a confined process's file calls for it, so that each can be judged and journalled.
//!
//! [`install_filter`] takes from a process the right to write anywhere, and makes the kernel hand
//! its opens and changes to a listener. A [`Broker`] serves that listener on one thread. It copies
//! a call's arguments, finds the file beneath the process's own root, checks its real path against
//! the rules, saves its earlier state, and then acts on the very file that it checked.
//!
//! The mounts beneath that root decide what is visible and what is read-only. Without a broker,
//! every such call fails.

mod caller;
mod calls;
mod fifos;
mod filter;
mod guard;
mod handlers;
mod hard_links;
mod listener;
mod lock;
mod serving;
mod sockets;
mod view;
mod writers;

use std::io;
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::sync::{Arc, mpsc};

use byleave_journal::Recorder;
use byleave_policy::{FileRules, Stop};
use tokio::sync::watch;

pub use filter::{install_filter, probe};
pub use lock::TreeLock;
pub use sockets::SocketCalls;

/// Which calls a filter hands to the broker.
#[derive(Clone, Copy)]
pub enum Brokered {
    Files,
    /// Also connect(2) and listen(2), for [`BrokerSetup::sockets`].
    FilesAndSockets,
}

/// All that a broker needs to serve one command or server.
pub struct BrokerSetup {
    /// What [`install_filter`] returned.
    pub listener: OwnedFd,
    /// The root folder of the confined processes.
    pub root: OwnedFd,
    /// The real files and folders in which changes are judged and journalled. Each has the same
    /// path, with no link in it, inside the sandbox and outside.
    pub writable: Vec<PathBuf>,
    /// The places that hold only the sandbox's own files, to which no rule applies. One may lie
    /// beneath a writable folder. Other mounts beneath one are not part of it.
    pub temporary: Vec<PathBuf>,
    pub rules: FileRules,
    pub recorder: Option<Recorder>,
    pub lock: TreeLock,
    pub on_stop: OnStop,
    pub sockets: Option<Arc<dyn SocketCalls>>,
}

/// Hears of each call that the sandbox may have stopped. It runs while the caller waits.
pub type OnStop = Arc<dyn Fn(&Path, Obstacle) + Send + Sync>;

/// Why a call failed, where the sandbox may be the cause.
#[derive(Clone, Debug)]
pub enum Obstacle {
    Rule(Stop),
    /// The journal could not keep the earlier state, for this reason.
    Journal(String),
    /// The path is outside the writable folders, on a read-only mount.
    ReadOnly,
    /// The path is outside the writable folders, and the sandbox has nothing there. Most such
    /// paths do not exist outside either, and a program may try thousands.
    Missing,
}

/// A running broker. It serves until its last process has gone, even if this is dropped.
#[derive(Clone)]
pub struct Broker {
    /// Nothing is ever sent. The thread drops the sender when it is done.
    running: watch::Receiver<()>,
}

impl Broker {
    /// Starts the thread that serves the listener.
    pub fn start(setup: BrokerSetup) -> io::Result<Self> {
        let (still_running, running) = watch::channel(());
        let (report_start, start_report) = mpsc::channel();

        let serve = move || match serving::Service::new(setup) {
            Ok(mut service) => {
                let _ = report_start.send(Ok(()));
                service.run();

                // Dropping the service closes an inotify instance, which takes milliseconds.
                drop(still_running);
            }
            Err(error) => {
                let _ = report_start.send(Err(error));
            }
        };

        let thread = std::thread::Builder::new().name("byleave-broker".to_owned());
        thread.spawn(serve)?;
        start_report.recv().map_err(io::Error::other)??;

        Ok(Self { running })
    }

    /// Waits until no process uses the filter, and the recorder has been finished.
    pub async fn finished(&self) {
        let _closed = self.running.clone().changed().await;
    }
}

/// The number to answer with, for an error of the standard library.
fn errno_of(error: io::Error) -> rustix::io::Errno {
    rustix::io::Errno::from_io_error(&error).unwrap_or(rustix::io::Errno::IO)
}

/// The outcome of a call into libc, which reports failure as a negative number.
fn checked<T: Into<i64>>(returned: T) -> rustix::io::Result<i64> {
    let returned = returned.into();

    if returned < 0 {
        return Err(errno_of(io::Error::last_os_error()));
    }

    Ok(returned)
}
