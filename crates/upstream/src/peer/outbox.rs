//! The lines that wait for a server's standard input.
//!
//! A caller's line leaves only when the pipe has room for its first byte and its permission holds
//! at that moment. Callers' lines keep their order. byleave's own lines have a queue of their own,
//! so that a cancellation or a response never waits for somebody's permission to be renewed.

#[cfg(test)]
#[cfg(unix)]
mod tests;

use std::collections::VecDeque;
use std::future::poll_fn;
use std::io;
use std::task::{Context, Poll, Waker, ready};

use byleave_wire::{Json, MAX_MESSAGE_BYTES};
use parking_lot::Mutex;
use tokio::sync::oneshot;

use super::MAX_UNSENT_MESSAGES;
use super::stdin::Stdin;
use crate::error::Fault;
use crate::permission::{Origin, PermissionCheck};

const MAX_UNSENT_BYTES: usize = 2 * MAX_MESSAGE_BYTES;
const CLOSED: &str = "the server has stopped";

/// What waits to be written to one process.
#[derive(Default)]
pub struct Outbox(Mutex<Queues>);

#[derive(Default)]
struct Queues {
    own: VecDeque<Line>,
    for_callers: VecDeque<Line>,
    /// The size of the lines in both queues.
    bytes: usize,
    is_closed: bool,
    writer: Option<Waker>,
}

struct Line {
    bytes: Vec<u8>,
    check: PermissionCheck,
    waiter: Waiter,
}

/// Who must be told if a line is not written.
enum Waiter {
    Nobody,
    /// The line is the request with this id.
    Request(u64),
    /// A task that also waits to hear that the line has begun.
    Task(oneshot::Sender<Result<(), Fault>>),
}

/// The lines that go into one write, by the queue that they came from.
#[derive(Default)]
struct Batch {
    own: Vec<Line>,
    for_callers: Vec<Line>,
    bytes: usize,
}

/// What the writer does next.
enum Progress {
    /// A batch has begun. The bytes after the first `written` did not fit.
    Begun {
        bytes: Vec<u8>,
        written: usize,
    },
    /// A line lost its permission, and is never written.
    Refused(Waiter, Fault),
    Closed,
}

impl Outbox {
    /// Queues the request with this id.
    pub fn push_request(&self, id: u64, line: Vec<u8>, origin: Origin) -> Result<(), Fault> {
        self.0.lock().push(line, origin, Waiter::Request(id))
    }

    /// Queues a message of byleave's own, whose fate nobody learns.
    pub fn push_message(&self, message: &Json) {
        let line = line_of(message);

        // The queue is full only if the server reads nothing, and then it loses nothing by this.
        let _ = self.0.lock().push(line, Origin::Own, Waiter::Nobody);
    }

    /// Queues a message, and waits until its first byte is written.
    ///
    /// If the future is dropped before then, the message is never written.
    pub async fn send_message(&self, message: &Json, origin: Origin) -> Result<(), Fault> {
        let (sender, receiver) = oneshot::channel();
        let line = line_of(message);
        self.0.lock().push(line, origin, Waiter::Task(sender))?;

        match receiver.await {
            Ok(outcome) => outcome,
            Err(_closed) => Err(Fault::Expired(CLOSED.into())),
        }
    }

    /// Takes back a request. False if some of it has been written already.
    pub fn take_back(&self, id: u64) -> bool {
        let queues = &mut *self.0.lock();
        let removed = remove_request(&mut queues.for_callers, id)
            .or_else(|| remove_request(&mut queues.own, id));
        let Some(line) = removed else {
            return false;
        };

        queues.bytes -= line.bytes.len();
        // The writer may be waiting for this line's renewal.
        queues.wake_writer();
        true
    }

    /// Takes back every request, and returns their ids.
    ///
    /// byleave's own cancellations and responses are still written.
    pub fn close(&self) -> Vec<u64> {
        let mut queues = self.0.lock();
        let all_lines = queues.own.iter().chain(&queues.for_callers);
        let requests = all_lines.filter_map(Line::request_id).collect();

        queues.for_callers.clear();
        queues.own.retain(|line| line.request_id().is_none());
        queues.bytes = queues.own.iter().map(|line| line.bytes.len()).sum();
        queues.is_closed = true;
        queues.wake_writer();
        requests
    }

    /// Writes until the outbox is closed and empty, and then closes the pipe.
    ///
    /// `fail_request` gets the id of each request that lost its permission while it waited.
    pub async fn write_to(
        &self,
        mut stdin: Stdin,
        fail_request: impl Fn(u64, Fault),
    ) -> io::Result<()> {
        loop {
            // The lock is held from the check to the write, so a request that `take_back` finds
            // has certainly not begun.
            let progress = poll_fn(|context| self.0.lock().poll_write(context, &mut stdin)).await?;

            match progress {
                Progress::Begun { bytes, written } => stdin.write_all(&bytes[written..]).await?,
                Progress::Refused(Waiter::Request(id), fault) => fail_request(id, fault),
                Progress::Refused(waiter, fault) => waiter.report(Err(fault)),
                Progress::Closed => return Ok(()),
            }
        }
    }
}

impl Queues {
    fn push(&mut self, bytes: Vec<u8>, origin: Origin, waiter: Waiter) -> Result<(), Fault> {
        if self.is_closed {
            return Err(Fault::Expired(CLOSED.into()));
        }

        let lines = self.own.len() + self.for_callers.len();
        if self.bytes + bytes.len() > MAX_UNSENT_BYTES || lines >= MAX_UNSENT_MESSAGES {
            return Err(Fault::Refused(
                "the server is not reading its input, and too much is waiting for it".into(),
            ));
        }

        self.bytes += bytes.len();
        let queue = match origin {
            Origin::Own => &mut self.own,
            Origin::Caller(_) => &mut self.for_callers,
        };
        queue.push_back(Line {
            bytes,
            check: PermissionCheck::new(origin),
            waiter,
        });
        self.wake_writer();
        Ok(())
    }

    fn wake_writer(&mut self) {
        if let Some(writer) = self.writer.take() {
            writer.wake();
        }
    }

    /// Begins the next write, once there is a line that may leave and room for it.
    fn poll_write(
        &mut self,
        context: &mut Context<'_>,
        stdin: &mut Stdin,
    ) -> Poll<io::Result<Progress>> {
        self.writer = Some(context.waker().clone());

        loop {
            while let Some(line) = self.for_callers.pop_front_if(|line| line.is_abandoned()) {
                self.bytes -= line.bytes.len();
            }

            if self.own.is_empty() && self.for_callers.is_empty() {
                if self.is_closed {
                    return Poll::Ready(Ok(Progress::Closed));
                }
                return Poll::Pending;
            }

            ready!(stdin.poll_room(context))?;

            // Only the first line of a batch may wait for a renewal. A later one would keep the
            // lines before it waiting after their own checks.
            let mut batch = Batch::default();
            if self.own.is_empty()
                && let Some(mut line) = self.for_callers.pop_front()
            {
                match line.check.poll_begin(context) {
                    Poll::Ready(Ok(())) => batch.add_for_caller(line),
                    Poll::Ready(Err(fault)) => {
                        self.bytes -= line.bytes.len();
                        return Poll::Ready(Ok(Progress::Refused(line.waiter, fault)));
                    }
                    Poll::Pending => {
                        self.for_callers.push_front(line);
                        return Poll::Pending;
                    }
                }
            }
            self.fill(&mut batch);

            match self.try_write(batch, stdin) {
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
                outcome => return Poll::Ready(outcome),
            }
        }
    }

    /// Adds the lines that fit in the same write and may begin right now.
    fn fill(&mut self, batch: &mut Batch) {
        while let Some(line) = self.own.pop_front_if(|line| batch.has_room_for(line)) {
            batch.add_own(line);
        }

        // A caller's request must not overtake the handshake or an unsubscription.
        if !self.own.is_empty() {
            return;
        }

        while let Some(line) = self.for_callers.pop_front_if(|line| {
            batch.has_room_for(line) && !line.is_abandoned() && line.check.try_begin()
        }) {
            batch.add_for_caller(line);
        }
    }

    /// If the pipe takes nothing, the lines go back to their queues and are checked again later.
    fn try_write(&mut self, mut batch: Batch, stdin: &mut Stdin) -> io::Result<Progress> {
        match batch.try_write(stdin) {
            Ok(progress) => {
                self.bytes -= batch.bytes;
                for line in batch.own.into_iter().chain(batch.for_callers) {
                    line.waiter.report(Ok(()));
                }
                Ok(progress)
            }
            Err(error) => {
                put_back(batch.own, &mut self.own);
                put_back(batch.for_callers, &mut self.for_callers);
                Err(error)
            }
        }
    }
}

impl Batch {
    /// Several lines share a write only if the pipe takes it whole, so that all begin together.
    fn has_room_for(&self, line: &Line) -> bool {
        self.bytes == 0 || self.bytes + line.bytes.len() <= Stdin::ATOMIC_WRITE_BYTES
    }

    fn add_own(&mut self, line: Line) {
        self.bytes += line.bytes.len();
        self.own.push(line);
    }

    fn add_for_caller(&mut self, line: Line) {
        self.bytes += line.bytes.len();
        self.for_callers.push(line);
    }

    fn try_write(&mut self, stdin: &mut Stdin) -> io::Result<Progress> {
        // A line that is alone may be very large, so it is not copied.
        if let ([line], []) | ([], [line]) = (&mut self.own[..], &mut self.for_callers[..]) {
            let written = stdin.try_write(&line.bytes)?;
            let bytes = std::mem::take(&mut line.bytes);
            return Ok(Progress::Begun { bytes, written });
        }

        let mut bytes = Vec::with_capacity(self.bytes);
        for line in self.own.iter().chain(&self.for_callers) {
            bytes.extend_from_slice(&line.bytes);
        }
        let written = stdin.try_write(&bytes)?;
        Ok(Progress::Begun { bytes, written })
    }
}

impl Line {
    fn request_id(&self) -> Option<u64> {
        match self.waiter {
            Waiter::Request(id) => Some(id),
            Waiter::Nobody | Waiter::Task(_) => None,
        }
    }

    fn is_abandoned(&self) -> bool {
        matches!(&self.waiter, Waiter::Task(task) if task.is_closed())
    }
}

impl Waiter {
    fn report(self, outcome: Result<(), Fault>) {
        if let Self::Task(task) = self {
            // The task may have stopped waiting.
            let _ = task.send(outcome);
        }
    }
}

fn line_of(message: &Json) -> Vec<u8> {
    let mut line = Vec::new();
    message.write_line(&mut line);
    line
}

fn remove_request(queue: &mut VecDeque<Line>, id: u64) -> Option<Line> {
    let position = queue
        .iter()
        .position(|line| line.request_id() == Some(id))?;
    queue.remove(position)
}

fn put_back(lines: Vec<Line>, queue: &mut VecDeque<Line>) {
    for line in lines.into_iter().rev() {
        queue.push_front(line);
    }
}
