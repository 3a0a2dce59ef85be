//! The tasks of 2025-11-25, told in terms of the tasks extension.

use std::collections::{HashSet, VecDeque};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use byleave_gateway::Failure;
use byleave_wire::mcp::{META_RELATED_TASK, TASKS_EXTENSION};
use byleave_wire::rpc::REFUSED;
use byleave_wire::{Exchange, Json, Method, ObjectWriter, RpcError, object, random_id};
use jiff::Timestamp;
use parking_lot::Mutex;
use tokio_util::task::AbortOnDropHandle;

use super::Session;
use super::rounds::{end_visits, pause};
use crate::link::{Link, with_meta};

const MAX_FINISHED: usize = 1_000;
const MAX_FINISHED_BYTES: usize = 32 << 20;
const FINISHED_TTL_MS: u64 = 300_000;
const FINISHED_POLL_MS: u32 = 50;

#[derive(Default)]
pub struct Tasks {
    are_offered: AtomicBool,
    finished: Finished,
    /// In this revision a cancelled task stays cancelled, whereas the extension lets it run to its end.
    cancelled: Mutex<HashSet<String>>,
    /// The tasks of tools whose output schema was wrapped.
    wrapped: Mutex<HashSet<String>>,
}

/// Calls that were asked for as tasks and answered at once, as a refusal is. The client expects a task all the same.
#[derive(Default)]
struct Finished(Arc<Mutex<VecDeque<Kept>>>);

struct Kept {
    task: Json,
    _expiry: AbortOnDropHandle<()>,
}

/// No `list`: the extension has nothing to answer it from.
pub fn capability() -> Json {
    let yes = Json::default();
    object! { "cancel" => yes, "requests" => object! { "tools" => object! { "call" => yes } } }
}

impl Tasks {
    pub fn offer(&self) {
        self.are_offered.store(true, Ordering::Relaxed);
    }

    pub fn are_offered(&self) -> bool {
        self.are_offered.load(Ordering::Relaxed)
    }
}

impl Session {
    pub(super) async fn start_task(&self, link: &Link, params: Json) -> Result<Json, Failure> {
        let result = self
            .rounds(
                link,
                Method::CallTool,
                params.without(&["task"]),
                self.task_exchange(link),
            )
            .await?;
        let task = match result.get_str("resultType").as_deref() {
            Some("task") => result,
            _ => self.tasks.finished.keep(&result),
        };
        if self.tools.is_wrapped(&params) {
            self.tasks
                .wrapped
                .lock()
                .extend(task.get_str("taskId").map(String::from));
        }
        Ok(object! { "task" => older_shape(&task).with("status", "working") })
    }

    pub(super) async fn get_task(&self, link: &Link, id: &str) -> Result<Json, Failure> {
        Ok(older_shape(&self.fetch_task(link, id).await?))
    }

    pub(super) async fn cancel_task(&self, link: &Link, id: &str) -> Result<Json, Failure> {
        let task = self.fetch_task(link, id).await?;
        if !matches!(
            task.get_str("status").as_deref(),
            Some("working" | "input_required")
        ) {
            return Err(RpcError::invalid_params("The task has already ended").into());
        }
        link.handle(
            Method::CancelTask,
            object! { "taskId" => id },
            &self.task_exchange(link),
        )
        .await?;
        self.tasks.cancelled.lock().insert(id.into());
        Ok(older_shape(&as_cancelled(&task)))
    }

    /// Waits for the task to end, and puts its questions to the client meanwhile.
    pub(super) async fn task_result(&self, link: &Link, id: &str) -> Result<Json, Failure> {
        // A task may go on showing a question for a while after its answer was sent.
        let mut answered = HashSet::new();
        loop {
            let task = self.fetch_task(link, id).await?;
            if let Some(result) = task.get("result").filter(Json::is_object) {
                let result =
                    self.downgrade_tool_result(self.tasks.wrapped.lock().contains(id), result);
                return Ok(with_meta(
                    &result,
                    META_RELATED_TASK,
                    &object! { "taskId" => id },
                ));
            }
            if let Some(ended @ ("completed" | "failed" | "cancelled")) =
                task.get_str("status").as_deref()
            {
                let error = task.get("error").and_then(|error| RpcError::read(&error));
                return Err(error
                    .unwrap_or_else(|| {
                        RpcError::new(REFUSED, format!("The task is {ended}, with no result"))
                    })
                    .into());
            }
            let requests = task.get("inputRequests").unwrap_or_default();
            let unanswered = requests
                .members()
                .filter(|(key, _)| answered.insert(key.to_string()));
            let requests = unanswered
                .fold(ObjectWriter::new(), |all, (key, request)| {
                    all.member(&key, &request)
                })
                .finish();
            if requests.members().next().is_some() {
                let mut visits = Vec::new();
                let responses = self.gather(link, &requests, Some(id), &mut visits).await?;
                let update = object! { "taskId" => id, "inputResponses" => responses };
                link.handle(Method::UpdateTask, update, &self.task_exchange(link))
                    .await?;
                end_visits(link, &mut visits);
            } else {
                let interval = task
                    .get("pollIntervalMs")
                    .and_then(|interval| interval.as_i64())
                    .unwrap_or(1_000);
                pause(
                    link,
                    Duration::from_millis(interval.clamp(100, 10_000).unsigned_abs()),
                )
                .await?;
            }
        }
    }

    async fn fetch_task(&self, link: &Link, id: &str) -> Result<Json, Failure> {
        let task = match self.tasks.finished.find(id) {
            Some(task) => link.gateway.identify(&link.connection).await.map(|_| task),
            None => {
                link.handle(
                    Method::GetTask,
                    object! { "taskId" => id },
                    &self.task_exchange(link),
                )
                .await
            }
        }?;
        Ok(if self.tasks.cancelled.lock().contains(id) {
            as_cancelled(&task)
        } else {
            task
        })
    }

    fn task_exchange(&self, link: &Link) -> Exchange {
        let extensions = self
            .capabilities
            .get("extensions")
            .unwrap_or_default()
            .with(TASKS_EXTENSION, &Json::default());
        Exchange {
            capabilities: self.capabilities.with("extensions", &extensions),
            ..self.exchange(link)
        }
    }
}

impl Finished {
    fn keep(&self, result: &Json) -> Json {
        let now = format!("{:.3}", Timestamp::now());
        let task = object! {
            "taskId" => random_id(), "status" => "completed", "createdAt" => now, "lastUpdatedAt" => now,
            "ttlMs" => FINISHED_TTL_MS, "pollIntervalMs" => FINISHED_POLL_MS, "result" => result,
        };
        let mut tasks = self.0.lock();
        while tasks.len() >= MAX_FINISHED
            || tasks
                .iter()
                .map(|kept| kept.task.bytes().len())
                .sum::<usize>()
                > MAX_FINISHED_BYTES
        {
            tasks.pop_front();
        }
        let all = Arc::downgrade(&self.0);
        let expiry = tokio::spawn(async move {
            tokio::time::sleep(Duration::from_millis(FINISHED_TTL_MS)).await;
            // All last equally long, so the one that expires is the oldest.
            all.upgrade().and_then(|all| all.lock().pop_front());
        });
        tasks.push_back(Kept {
            task: task.clone(),
            _expiry: AbortOnDropHandle::new(expiry),
        });
        task
    }

    fn find(&self, id: &str) -> Option<Json> {
        self.0
            .lock()
            .iter()
            .map(|kept| &kept.task)
            .find(|task| task.get_str("taskId").as_deref() == Some(id))
            .cloned()
    }
}

fn as_cancelled(task: &Json) -> Json {
    task.without(&["statusMessage", "result", "error", "inputRequests"])
        .with("status", "cancelled")
}

/// A result with `isError` leaves its task `completed`, because clients fetch the result only of such a task.
fn older_shape(task: &Json) -> Json {
    object! {
        "taskId" => task.get("taskId"),
        "status" => task.get("status"),
        "statusMessage" => task.get("statusMessage"),
        "createdAt" => task.get("createdAt"),
        "lastUpdatedAt" => task.get("lastUpdatedAt"),
        "ttl" => task.get("ttlMs").unwrap_or_else(|| Json::of(&())),
        "pollInterval" => task.get("pollIntervalMs"),
    }
}
