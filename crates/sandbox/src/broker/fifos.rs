//! Opens named pipes without blocking, so that the broker can serve the other end meanwhile.

use std::os::fd::OwnedFd;
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec};
use rustix::fs::OFlags;
use rustix::io::{Errno, Result};
use rustix::pipe::{PipeFlags, SpliceFlags};

use super::caller::Caller;
use super::listener::{Answer, Listener};
use super::view::View;

/// Nothing announces a process outside that opens the other end, or a signal for the caller. So
/// both are looked for, less often the longer the wait.
const SHORTEST_PAUSE: Duration = Duration::from_millis(5);
const LONGEST_PAUSE: Duration = Duration::from_millis(200);

/// The kernel turns this into a new attempt or into `EINTR`, as the signal's handler has asked.
const RESTART_AFTER_SIGNAL: i32 = 512;

/// The opens that wait for a pipe's other end.
#[derive(Default)]
pub(super) struct WaitingOpens(Vec<WaitingOpen>);

struct WaitingOpen {
    id: u64,
    caller: Caller,
    flags: OFlags,
    /// A reader's open end, or a writer's handle.
    pipe: OwnedFd,
    since: Instant,
    last_look_for_signals: Instant,
}

impl WaitingOpens {
    /// Whether opening a named pipe with these flags waits for the other end.
    pub fn would_wait(flags: OFlags) -> bool {
        !flags.contains(OFlags::NONBLOCK) && flags & OFlags::ACCMODE != OFlags::RDWR
    }

    pub fn add(
        &mut self,
        view: &View,
        id: u64,
        caller: Caller,
        handle: OwnedFd,
        flags: OFlags,
    ) -> Result<Answer> {
        // A waiting reader counts as one, so that a writer can open the pipe.
        let pipe = if is_reader(flags) {
            view.reopen(&handle, flags | OFlags::NONBLOCK)?
        } else {
            handle
        };

        self.0.push(WaitingOpen {
            id,
            caller,
            flags,
            pipe,
            since: Instant::now(),
            last_look_for_signals: Instant::now(),
        });

        Ok(Answer::Deferred)
    }

    /// How long the broker may sleep, if anything waits.
    pub fn pause(&self) -> Option<Duration> {
        let newest = self.0.last()?;

        Some((newest.since.elapsed() / 4).clamp(SHORTEST_PAUSE, LONGEST_PAUSE))
    }

    /// A reader that has been killed must not let a writer through.
    pub fn forget_the_dead(&mut self, listener: &Listener) {
        self.0.retain(|open| listener.is_waiting(open.id));
    }

    /// Answers each open that need wait no longer.
    pub fn answer_the_ready(&mut self, view: &View, listener: &Listener) {
        self.forget_the_dead(listener);

        // A writer that gets through may be what an earlier reader waits for.
        while let Some((index, outcome)) = self.first_ready(view) {
            let open = self.0.remove(index);
            let answer = outcome.map(|file| Answer::Opened {
                file,
                close_on_exec: open.flags.contains(OFlags::CLOEXEC),
            });

            listener.answer(open.id, answer);
        }
    }

    fn first_ready(&mut self, view: &View) -> Option<(usize, Result<OwnedFd>)> {
        let mut opens = self.0.iter_mut().enumerate();

        opens.find_map(|(index, open)| Some((index, open.attempt(view).transpose()?)))
    }
}

impl WaitingOpen {
    fn attempt(&mut self, view: &View) -> Result<Option<OwnedFd>> {
        let Some(file) = self.connected_end(view)? else {
            self.give_way_to_signals()?;
            return Ok(None);
        };

        let flags = rustix::fs::fcntl_getfl(&file)?;
        rustix::fs::fcntl_setfl(&file, flags - OFlags::NONBLOCK)?;

        Ok(Some(file))
    }

    fn connected_end(&self, view: &View) -> Result<Option<OwnedFd>> {
        if !is_reader(self.flags) {
            return match view.reopen(&self.pipe, self.flags | OFlags::NONBLOCK) {
                Err(Errno::NXIO) => Ok(None),
                outcome => outcome.map(Some),
            };
        }

        if !has_had_a_writer(&self.pipe)? {
            return Ok(None);
        }

        rustix::io::fcntl_dupfd_cloexec(&self.pipe, 0).map(Some)
    }

    /// The kernel holds back signals from a thread that waits for the broker, unless they kill it.
    fn give_way_to_signals(&mut self) -> Result<()> {
        if self.last_look_for_signals.elapsed() < SHORTEST_PAUSE {
            return Ok(());
        }
        self.last_look_for_signals = Instant::now();

        let status = self.caller.status()?;
        let unblocked = !status.number("SigBlk", 16)?;
        let for_thread = status.number("SigPnd", 16)? & unblocked != 0;
        let for_process = status.number("ShdPnd", 16)? & unblocked != 0;

        if for_thread || (for_process && status.number("Threads", 10)? == 1) {
            return Err(Errno::from_raw_os_error(RESTART_AFTER_SIGNAL));
        }

        // Another thread may take this signal, and then the kernel would restart nothing.
        if for_process {
            return Err(Errno::INTR);
        }

        Ok(())
    }
}

fn is_reader(flags: OFlags) -> bool {
    flags & OFlags::ACCMODE == OFlags::RDONLY
}

fn has_had_a_writer(reader: &OwnedFd) -> Result<bool> {
    // Copying from an empty pipe would block only while it has a writer, and it takes nothing out.
    let (_spare_reader, spare_writer) = rustix::pipe::pipe_with(PipeFlags::CLOEXEC)?;

    if rustix::pipe::tee(reader, spare_writer, 1, SpliceFlags::NONBLOCK) != Ok(0) {
        return Ok(true);
    }

    // A writer that has come and gone leaves a hang-up.
    let mut events = [PollFd::new(reader, PollFlags::IN)];
    Ok(rustix::event::poll(&mut events, Some(&Timespec::default()))? > 0)
}
