//! Tasks that byleave makes up for calls that were answered at once.
//!
//! A client that asks for a task expects one, even if its call is refused or its server has none.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use byleave_wire::{Json, object, random_id};
use jiff::Timestamp;
use parking_lot::Mutex;
use tokio_util::task::AbortOnDropHandle;

const MAX_TASKS: usize = 1_000;
const MAX_TOTAL_BYTES: usize = 32 << 20;
const LIFETIME_MS: u64 = 300_000;
const POLL_INTERVAL_MS: u32 = 50;

/// One session's made-up tasks, oldest first.
#[derive(Default)]
pub struct FinishedTasks(Arc<Mutex<VecDeque<FinishedTask>>>);

struct FinishedTask {
    task: Json,
    /// Removes the task when its lifetime is over.
    _expiry: AbortOnDropHandle<()>,
}

impl FinishedTasks {
    /// Keeps a result for a while, and returns the completed task that stands for it.
    pub fn add(&self, result: &Json) -> Json {
        let now = format!("{:.3}", Timestamp::now());
        let task = object! {
            "taskId" => random_id(),
            "status" => "completed",
            "createdAt" => now,
            "lastUpdatedAt" => now,
            "ttlMs" => LIFETIME_MS,
            "pollIntervalMs" => POLL_INTERVAL_MS,
            "result" => result,
        };

        let mut tasks = self.0.lock();
        while tasks.len() >= MAX_TASKS || total_bytes(&tasks) > MAX_TOTAL_BYTES {
            tasks.pop_front();
        }

        tasks.push_back(FinishedTask {
            task: task.clone(),
            _expiry: self.start_expiry(),
        });
        task
    }

    /// The task with this id, unless it has expired or is a server's own.
    pub fn find(&self, id: &str) -> Option<Json> {
        let tasks = self.0.lock();
        let has_id =
            |finished: &&FinishedTask| finished.task.get_str("taskId").as_deref() == Some(id);
        tasks
            .iter()
            .find(has_id)
            .map(|finished| finished.task.clone())
    }

    fn start_expiry(&self) -> AbortOnDropHandle<()> {
        let tasks = Arc::downgrade(&self.0);

        AbortOnDropHandle::new(tokio::spawn(async move {
            tokio::time::sleep(Duration::from_millis(LIFETIME_MS)).await;

            // All tasks last equally long, so the one that expires is the oldest.
            if let Some(tasks) = tasks.upgrade() {
                tasks.lock().pop_front();
            }
        }))
    }
}

fn total_bytes(tasks: &VecDeque<FinishedTask>) -> usize {
    tasks
        .iter()
        .map(|finished| finished.task.bytes().len())
        .sum()
}
