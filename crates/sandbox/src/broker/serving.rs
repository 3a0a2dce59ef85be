//! The broker's thread: it waits for a call, performs it, and answers.

use std::collections::HashMap;
use std::io;
use std::sync::Arc;

use rustix::event::{PollFd, PollFlags, Timespec};
use rustix::io::{Errno, Result};
use rustix::thread::UnshareFlags;

use super::caller::Caller;
use super::calls::{Call, Place};
use super::fifos::WaitingOpens;
use super::guard::Guard;
use super::hard_links::HardLinks;
use super::listener::{Answer, Listener, Notification};
use super::lock::{Hold, TreeLock};
use super::view::View;
use super::writers::{Writers, Written};
use super::{BrokerSetup, Obstacle, SocketCalls, sockets};
use crate::confine::restrict::drop_capabilities;

/// One broker's state. Its methods for each kind of call are in `handlers`.
pub(super) struct Service {
    pub listener: Listener,
    pub view: View,
    pub guard: Guard,
    pub hard_links: HardLinks,
    pub writers: Writers,
    pub waiting_opens: WaitingOpens,
    /// The processes whose new program has yet to be checked, each with the thread that ran it.
    pub executing: HashMap<u32, u32>,
    lock: TreeLock,
    sockets: Option<Arc<dyn SocketCalls>>,
}

/// What woke the thread.
struct Readiness {
    listener: PollFlags,
    has_closed_files: bool,
}

impl Service {
    /// Also prepares the calling thread, which must do nothing but serve from then on.
    pub fn new(setup: BrokerSetup) -> io::Result<Self> {
        block_signals();
        take_own_umask()?;

        // The kernel then refuses the broker whatever it would refuse the command.
        drop_capabilities()?;

        Ok(Self {
            listener: Listener::new(setup.listener),
            view: View::new(setup.root, setup.writable, setup.temporary)?,
            guard: Guard::new(setup.rules, setup.recorder, setup.on_stop),
            hard_links: HardLinks::default(),
            writers: Writers::default(),
            waiting_opens: WaitingOpens::default(),
            executing: HashMap::new(),
            lock: setup.lock,
            sockets: setup.sockets,
        })
    }

    /// Serves until no process uses the filter.
    pub fn run(&mut self) {
        while let Ok(ready) = self.wait() {
            // A file that was closed before a call was made is dealt with before that call.
            if ready.has_closed_files {
                let closed = self.writers.take_closed();
                self.conclude(closed);
            }

            if ready.listener.contains(PollFlags::IN) {
                self.serve_one();
            } else if ready.listener.contains(PollFlags::HUP) {
                break;
            }

            let settled = self.writers.take_settled(&self.view);
            self.conclude(settled);
            self.waiting_opens
                .answer_the_ready(&self.view, &self.listener);
        }

        let remaining = self.writers.take_all();
        self.conclude(remaining);
        self.guard.finish();
    }

    fn wait(&self) -> Result<Readiness> {
        let pauses = [self.writers.pause(), self.waiting_opens.pause()];
        let pause = pauses.into_iter().flatten().min();
        let timeout = pause.and_then(|pause| Timespec::try_from(pause).ok());

        let mut sources = vec![PollFd::new(&self.listener, PollFlags::IN)];
        if let Some(events) = self.writers.events() {
            sources.push(PollFd::new(events, PollFlags::IN));
        }

        rustix::io::retry_on_intr(|| rustix::event::poll(&mut sources, timeout.as_ref()))?;

        Ok(Readiness {
            listener: sources[0].revents(),
            has_closed_files: sources
                .get(1)
                .is_some_and(|events| !events.revents().is_empty()),
        })
    }

    fn serve_one(&mut self) {
        if let Ok(notification) = self.listener.receive() {
            let outcome = self.serve(&notification);
            self.listener.answer(notification.id, outcome);
        }
    }

    fn serve(&mut self, notification: &Notification) -> Result<Answer> {
        let caller = Caller::new(notification.thread);

        self.view.prepare_for(caller)?;
        self.check_new_program(caller)?;

        let call = Call::read(notification)?;
        let hold = call.lock_needed();

        let outcome = self.with_lock(hold, |service| {
            // If the caller has died, what was read may have been another process's.
            if hold != Hold::Nothing && !service.listener.is_waiting(notification.id) {
                return Err(Errno::SRCH);
            }

            service.perform(notification.id, caller, &call)
        });

        if let (Err(errno), Some(place)) = (&outcome, call.place()) {
            self.report_if_outside(caller, place, *errno);
        }

        outcome
    }

    fn perform(&mut self, id: u64, caller: Caller, call: &Call) -> Result<Answer> {
        let done = |()| Answer::Done;

        match call {
            Call::Open(open) => self.open(id, caller, open),
            Call::Make(place, node) => self.make(caller, place, node).map(done),
            Call::Remove(place, flags) => self.remove(caller, place, *flags).map(done),
            Call::Rename(from, to, flags) => self.rename(caller, from, to, *flags).map(done),
            Call::Link(source, place) => self.link(caller, source, place).map(done),
            Call::Change(subject, change) => self.change(caller, subject, change).map(done),
            Call::Bind(socket, place) => self.bind(caller, *socket, place).map(done),
            Call::Execute(subject) => self.execute(caller, subject),
            // Landlock refuses this call if the address has become a path meanwhile.
            Call::BindElsewhere => Ok(Answer::LeftToKernel),
            Call::Socket(socket, call) => match &self.sockets {
                Some(network) => sockets::pass_on(network.as_ref(), caller, *socket, call),
                None => Ok(Answer::LeftToKernel),
            },
            Call::ChangeRoot => {
                self.view.expect_other_roots();
                Ok(Answer::LeftToKernel)
            }
        }
    }

    /// Deals with files that the command has finished writing.
    fn conclude(&mut self, files: Vec<Written>) {
        for Written { path, draft, .. } in files {
            match draft {
                // No call is left to fail. A refusal has been reported as a stop.
                Some(draft) => {
                    let _ = self.with_lock(Hold::Exclusive, |service| service.adopt(&draft, &path));
                }
                None => self.guard.closed(&path),
            }
        }
    }

    fn with_lock<T>(&mut self, hold: Hold, act: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.lock.take(hold)?;
        let outcome = act(self);
        self.lock.release(hold);

        outcome
    }

    fn report_if_outside(&self, caller: Caller, place: &Place, errno: Errno) {
        let obstacle = match errno {
            Errno::NOENT => Obstacle::Missing,
            Errno::ROFS => Obstacle::ReadOnly,
            _ => return,
        };

        if let Ok(path) = self.view.spelling(caller, place)
            && !self
                .view
                .writable()
                .iter()
                .any(|root| path.starts_with(root))
        {
            self.guard.report(&path, obstacle);
        }
    }
}

/// Gives this thread a umask and a working directory that the process's other threads do not share.
#[expect(unsafe_code, reason = "unshare(2) is unsafe with some flags")]
pub(super) fn take_own_umask() -> Result<()> {
    // SAFETY: this flag leaves the descriptors and the memory shared.
    unsafe { rustix::thread::unshare_unsafe(UnshareFlags::FS) }
}

/// A signal that interrupted the handing over of a descriptor would leave its call half answered.
#[expect(unsafe_code, reason = "a thread's signal mask has no safe wrapper")]
fn block_signals() {
    let mut signals = std::mem::MaybeUninit::uninit();

    // SAFETY: the first call fills the set, and the second only reads it.
    unsafe {
        libc::sigfillset(signals.as_mut_ptr());
        libc::pthread_sigmask(libc::SIG_BLOCK, signals.as_ptr(), std::ptr::null_mut());
    }
}
