//! The queue of messages that wait to be written to one client.

use std::collections::VecDeque;
use std::future::poll_fn;
use std::task::{Poll, Waker};

use byleave_wire::Json;
use parking_lot::Mutex;

use crate::outbound::Outbound;

/// With this many bytes of notifications unread, progress and log messages are dropped.
const MAX_PROGRESS_BACKLOG: usize = 1 << 20;
/// With this many bytes of notifications unread, every notification is dropped.
const MAX_NOTIFICATION_BACKLOG: usize = 8 << 20;

/// Any task may add messages. One task, the transport's, takes them.
#[derive(Default)]
pub struct Outbox(Mutex<Queue>);

#[derive(Default)]
struct Queue {
    messages: VecDeque<Outbound>,
    bytes: usize,
    notification_bytes: usize,
    is_closed: bool,
    reader: Option<Waker>,
}

impl Outbox {
    /// Queues a response or a request, however much is unread.
    ///
    /// False if the client can no longer be reached.
    pub fn send(&self, message: Outbound) -> bool {
        self.0.lock().push(message)
    }

    /// Queues a notification, unless the client is too far behind.
    pub fn notify(&self, method: &str, params: Json) {
        let max_backlog = match method {
            "notifications/progress" | "notifications/message" => MAX_PROGRESS_BACKLOG,
            _ => MAX_NOTIFICATION_BACKLOG,
        };

        let mut queue = self.0.lock();
        if queue.notification_bytes >= max_backlog {
            return;
        }

        let message = Outbound::notification(method, params);
        queue.notification_bytes += message.size();
        queue.push(message);
    }

    /// Nothing more is queued. What is there can still be taken.
    pub fn close(&self) {
        let mut queue = self.0.lock();
        queue.is_closed = true;
        queue.wake_reader();
    }

    /// The size of everything that has not been taken.
    pub fn unread_bytes(&self) -> usize {
        self.0.lock().bytes
    }

    /// Waits until there is something to take. False once the outbox is closed and empty.
    pub async fn wait_for_messages(&self) -> bool {
        poll_fn(|context| {
            let mut queue = self.0.lock();
            if queue.messages.is_empty() && !queue.is_closed {
                queue.reader = Some(context.waker().clone());
                return Poll::Pending;
            }
            Poll::Ready(!queue.messages.is_empty())
        })
        .await
    }

    /// Takes everything that is queued, oldest first.
    pub fn take(&self) -> VecDeque<Outbound> {
        let mut queue = self.0.lock();
        queue.bytes = 0;
        queue.notification_bytes = 0;
        std::mem::take(&mut queue.messages)
    }
}

impl Queue {
    fn push(&mut self, message: Outbound) -> bool {
        if self.is_closed {
            return false;
        }

        self.bytes += message.size();
        self.messages.push_back(message);
        self.wake_reader();
        true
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
        let params = object! { "message" => "x".repeat(MAX_PROGRESS_BACKLOG / 4) };

        for _ in 0..100 {
            outbox.notify("notifications/progress", params.clone());
        }
        outbox.notify("notifications/tools/list_changed", Json::default());
        assert_eq!(outbox.take().len(), 5);

        for _ in 0..100 {
            outbox.notify("notifications/tasks", params.clone());
        }
        assert!(outbox.send(Outbound::result(&Json::of(&1), &params)));
        assert_eq!(outbox.take().len(), 33);
    }
}
