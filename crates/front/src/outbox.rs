//! The queue between those who have something to tell a client and the stream that writes it.

use std::collections::VecDeque;
use std::future::poll_fn;
use std::task::{Poll, Waker};

use byleave_wire::Json;
use parking_lot::Mutex;

use crate::frame::Frame;

/// With this many bytes of notifications unread, progress and log messages are dropped.
const CHATTER_BACKLOG: usize = 1 << 20;
/// With this many, all notifications are.
const NOTIFICATION_BACKLOG: usize = 8 << 20;

#[derive(Default)]
pub struct Outbox(Mutex<Queue>);

#[derive(Default)]
struct Queue {
    frames: VecDeque<Frame>,
    bytes: usize,
    notification_bytes: usize,
    is_closed: bool,
    reader: Option<Waker>,
}

impl Outbox {
    /// Queues a reply or a question, however much is unread. False if the client can no longer be reached.
    pub fn send(&self, frame: Frame) -> bool {
        self.0.lock().push(frame)
    }

    pub fn notify(&self, method: &str, params: Json) {
        let is_chatter = matches!(method, "notifications/progress" | "notifications/message");
        let mut queue = self.0.lock();
        if queue.notification_bytes
            < if is_chatter {
                CHATTER_BACKLOG
            } else {
                NOTIFICATION_BACKLOG
            }
        {
            let frame = Frame::notification(method, params);
            queue.notification_bytes += frame.size();
            queue.push(frame);
        }
    }

    /// Nothing more is queued. What is there can still be taken.
    pub fn close(&self) {
        let mut queue = self.0.lock();
        queue.is_closed = true;
        queue.wake_reader();
    }

    pub fn unread_bytes(&self) -> usize {
        self.0.lock().bytes
    }

    /// Waits until there is something to take. False once it is closed and empty.
    pub async fn filled(&self) -> bool {
        poll_fn(|context| {
            let mut queue = self.0.lock();
            if queue.frames.is_empty() && !queue.is_closed {
                queue.reader = Some(context.waker().clone());
                return Poll::Pending;
            }
            Poll::Ready(!queue.frames.is_empty())
        })
        .await
    }

    pub fn take(&self) -> VecDeque<Frame> {
        let mut queue = self.0.lock();
        (queue.bytes, queue.notification_bytes) = (0, 0);
        std::mem::take(&mut queue.frames)
    }
}

impl Queue {
    fn push(&mut self, frame: Frame) -> bool {
        if !self.is_closed {
            self.bytes += frame.size();
            self.frames.push_back(frame);
            self.wake_reader();
        }
        !self.is_closed
    }

    fn wake_reader(&mut self) {
        if let Some(reader) = self.reader.take() {
            reader.wake();
        }
    }
}

#[cfg(test)]
mod tests {
    use byleave_wire::object;

    use super::*;

    #[test]
    fn a_slow_reader_loses_progress_before_anything_else() {
        let outbox = Outbox::default();
        let params = object! { "message" => "x".repeat(CHATTER_BACKLOG / 4) };
        (0..100).for_each(|_| outbox.notify("notifications/progress", params.clone()));
        outbox.notify("notifications/tools/list_changed", Json::default());
        assert_eq!(outbox.take().len(), 5);

        (0..100).for_each(|_| outbox.notify("notifications/tasks", params.clone()));
        assert!(outbox.send(Frame::result(&Json::of(&1), "", &params)));
        assert_eq!(outbox.take().len(), 33);
    }
}
