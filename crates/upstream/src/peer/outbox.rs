//! The lines that wait for a server's standard input.

use std::collections::VecDeque;
use std::io;

use byleave_wire::{Json, MAX_MESSAGE_BYTES};
use parking_lot::Mutex;
use tokio::io::{AsyncWrite, AsyncWriteExt};
use tokio::sync::Notify;

use super::MOST_UNSENT_MESSAGES;
use crate::error::Fault;

const MOST_UNSENT_BYTES: usize = 2 * MAX_MESSAGE_BYTES;
/// Lines that wait together are written together, up to this size.
const BATCH_BYTES: usize = 16 << 10;

#[derive(Default)]
pub struct Outbox {
    queue: Mutex<Queue>,
    changed: Notify,
}

#[derive(Default)]
struct Queue {
    /// Each line, with the id of its call if it is a request.
    lines: VecDeque<(Option<u64>, Vec<u8>)>,
    bytes: usize,
    is_closed: bool,
}

impl Outbox {
    pub fn push(&self, call: Option<u64>, line: Vec<u8>) -> Result<(), Fault> {
        let mut queue = self.queue.lock();
        if queue.is_closed {
            return Err(Fault::Expired("the server has stopped".into()));
        }
        if queue.bytes + line.len() > MOST_UNSENT_BYTES || queue.lines.len() >= MOST_UNSENT_MESSAGES
        {
            return Err(Fault::Refused(
                "the server is not reading its input, and too much is waiting for it".into(),
            ));
        }
        queue.bytes += line.len();
        queue.lines.push_back((call, line));
        self.changed.notify_one();
        Ok(())
    }

    pub fn push_message(&self, message: &Json) {
        let mut line = Vec::new();
        message.write_line(&mut line);
        // A server that reads nothing loses nothing by it.
        let _ = self.push(None, line);
    }

    /// Takes back a request, unless some of it has been written.
    pub fn withdraw(&self, call: u64) -> bool {
        let mut queue = self.queue.lock();
        let position = queue.lines.iter().position(|(id, _)| *id == Some(call));
        position
            .and_then(|position| queue.remove(position))
            .is_some()
    }

    /// Takes back every request, and returns their ids. Cancellations and responses are still written.
    pub fn close(&self) -> Vec<u64> {
        let mut queue = self.queue.lock();
        queue.is_closed = true;
        self.changed.notify_one();
        let calls = queue.lines.iter().filter_map(|(call, _)| *call).collect();
        queue.lines.retain(|(call, _)| call.is_none());
        calls
    }

    /// Writes until the outbox is closed and empty, and then closes the pipe.
    pub async fn write_to(&self, mut pipe: impl AsyncWrite + Unpin) -> io::Result<()> {
        loop {
            let (batch, is_closed) = {
                let mut queue = self.queue.lock();
                (queue.batch(), queue.is_closed)
            };
            match batch {
                Some(batch) => pipe.write_all(&batch).await?,
                None if is_closed => return Ok(()),
                None => self.changed.notified().await,
            }
        }
    }
}

impl Queue {
    fn remove(&mut self, position: usize) -> Option<Vec<u8>> {
        let (_, line) = self.lines.remove(position)?;
        self.bytes -= line.len();
        Some(line)
    }

    fn batch(&mut self) -> Option<Vec<u8>> {
        let mut batch = self.remove(0)?;
        while self
            .lines
            .front()
            .is_some_and(|(_, line)| batch.len() + line.len() <= BATCH_BYTES)
        {
            batch.extend(self.remove(0)?);
        }
        Some(batch)
    }
}
