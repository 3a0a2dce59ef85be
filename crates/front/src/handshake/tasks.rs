//! The tasks of 2025-11-25, translated to and from the stateless revision's tasks extension.

use std::collections::HashSet;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use byleave_proxy::Failure;
use byleave_wire::mcp::{META_RELATED_TASK, TASKS_EXTENSION};
use byleave_wire::rpc::REFUSED;
use byleave_wire::{Exchange, Json, Method, ObjectWriter, RpcError, object};
use parking_lot::Mutex;

use super::downgrade::{OutputSchema, downgrade_tool_result};
use super::finished_tasks::FinishedTasks;
use super::rounds::{OpenedUrls, pause};
use super::{HandshakeSession, has_members};
use crate::link::Link;
use crate::meta::with_meta;

const DEFAULT_POLL_MS: i64 = 1_000;
const MIN_POLL_MS: i64 = 100;
const MAX_POLL_MS: i64 = 10_000;

/// What a session remembers about tasks.
#[derive(Default)]
pub struct Tasks {
    are_offered: AtomicBool,
    finished: FinishedTasks,
    /// In this revision a cancelled task stays cancelled, whereas the extension lets it finish.
    cancelled: Mutex<HashSet<String>>,
    /// The ids of the tasks of tools whose output schema was wrapped.
    wrapped: Mutex<HashSet<String>>,
}

impl Tasks {
    /// Lets the client ask for tasks from now on.
    pub fn offer(&self) {
        self.are_offered.store(true, Ordering::Relaxed);
    }

    /// Whether the client may ask for tasks.
    pub fn are_offered(&self) -> bool {
        self.are_offered.load(Ordering::Relaxed)
    }

    /// The `tasks` capability, if tasks are offered.
    ///
    /// It has no `list`, because the extension has nothing to answer that from.
    pub fn capability(&self) -> Option<Json> {
        if !self.are_offered() {
            return None;
        }

        let supported = Json::default();
        let requests = object! { "tools" => object! { "call" => supported } };
        Some(object! { "cancel" => supported, "requests" => requests })
    }
}

impl HandshakeSession {
    /// Answers a `tools/call` that asks for a task.
    pub(super) async fn start_task(&self, link: &Link, params: Json) -> Result<Json, Failure> {
        let call_params = params.without(&["task"]);
        let exchange = self.task_exchange(link);
        let result = self
            .run_rounds(link, Method::CallTool, call_params, exchange)
            .await?;

        let task = match result.get_str("resultType").as_deref() {
            Some("task") => result,
            _ => self.tasks.finished.add(&result),
        };

        if self.tool_list.output_schema(&params) == OutputSchema::Wrapped
            && let Some(id) = task.get_str("taskId")
        {
            self.tasks.wrapped.lock().insert(id.into());
        }

        Ok(object! { "task" => in_older_shape(&task).with("status", "working") })
    }

    /// Answers `tasks/get`.
    pub(super) async fn get_task(&self, link: &Link, id: &str) -> Result<Json, Failure> {
        let task = self.fetch_task(link, id).await?;
        Ok(in_older_shape(&task))
    }

    /// Answers `tasks/cancel`.
    pub(super) async fn cancel_task(&self, link: &Link, id: &str) -> Result<Json, Failure> {
        let task = self.fetch_task(link, id).await?;
        let status = task.get_str("status");
        if !matches!(status.as_deref(), Some("working" | "input_required")) {
            return Err(RpcError::invalid_params("The task has already ended").into());
        }

        self.task_request(link, Method::CancelTask, object! { "taskId" => id })
            .await?;
        self.tasks.cancelled.lock().insert(id.into());

        Ok(in_older_shape(&as_cancelled(&task)))
    }

    /// Answers `tasks/result`: waits for the task to end, and puts its questions to the client.
    pub(super) async fn task_result(&self, link: &Link, id: &str) -> Result<Json, Failure> {
        // A task may go on showing a question for a while after its answer was sent.
        let mut asked = HashSet::new();

        loop {
            let task = self.fetch_task(link, id).await?;
            if let Some(result) = task.get("result").filter(Json::is_object) {
                return Ok(self.downgrade_task_result(id, result));
            }
            if let Some(error) = error_of_ended(&task) {
                return Err(error.into());
            }

            let requests = new_questions(&task, &mut asked);
            if has_members(&requests) {
                self.answer_task_questions(link, id, &requests).await?;
            } else {
                pause(link, poll_interval(&task)).await?;
            }
        }
    }

    fn downgrade_task_result(&self, id: &str, result: Json) -> Json {
        let schema = if self.tasks.wrapped.lock().contains(id) {
            OutputSchema::Wrapped
        } else {
            OutputSchema::Unchanged
        };

        let result = downgrade_tool_result(self.revision, schema, result);
        with_meta(&result, META_RELATED_TASK, &object! { "taskId" => id })
    }

    async fn answer_task_questions(
        &self,
        link: &Link,
        id: &str,
        requests: &Json,
    ) -> Result<(), Failure> {
        let mut opened_urls = OpenedUrls::default();
        let responses = self
            .ask_all(link, requests, Some(id), &mut opened_urls)
            .await?;

        let update = object! { "taskId" => id, "inputResponses" => responses };
        self.task_request(link, Method::UpdateTask, update).await?;

        opened_urls.complete(link);
        Ok(())
    }

    /// The task's present state, in the shape of the extension.
    async fn fetch_task(&self, link: &Link, id: &str) -> Result<Json, Failure> {
        let task = match self.tasks.finished.find(id) {
            Some(task) => {
                // A revoked agent must not read a result that is kept here.
                link.proxy.identify(&link.connection).await?;
                task
            }
            None => {
                self.task_request(link, Method::GetTask, object! { "taskId" => id })
                    .await?
            }
        };

        if self.tasks.cancelled.lock().contains(id) {
            return Ok(as_cancelled(&task));
        }
        Ok(task)
    }

    async fn task_request(
        &self,
        link: &Link,
        method: Method,
        params: Json,
    ) -> Result<Json, Failure> {
        link.handle(method, params, &self.task_exchange(link)).await
    }

    /// As `exchange`, with the tasks extension declared.
    fn task_exchange(&self, link: &Link) -> Exchange {
        let declared = self.capabilities.get("extensions").unwrap_or_default();
        let extensions = declared.with(TASKS_EXTENSION, &Json::default());

        Exchange {
            capabilities: self.capabilities.with("extensions", &extensions),
            ..self.exchange(link)
        }
    }
}

/// The error for a task that has ended without a result. `None` while it is still running.
fn error_of_ended(task: &Json) -> Option<RpcError> {
    let status = task.get_str("status")?;
    if !matches!(&*status, "completed" | "failed" | "cancelled") {
        return None;
    }

    if let Some(error) = task.get("error").and_then(|error| RpcError::read(&error)) {
        return Some(error);
    }
    Some(RpcError::new(
        REFUSED,
        format!("The task is {status}, with no result"),
    ))
}

/// The task's questions whose keys are not yet in `asked`, to which they are added.
fn new_questions(task: &Json, asked: &mut HashSet<String>) -> Json {
    let requests = task.get("inputRequests").unwrap_or_default();

    let mut new = ObjectWriter::new();
    for (key, request) in requests.members() {
        if asked.insert(key.to_string()) {
            new = new.member(&key, &request);
        }
    }
    new.finish()
}

fn poll_interval(task: &Json) -> Duration {
    let suggested = task.get("pollIntervalMs").and_then(|value| value.as_i64());
    let milliseconds = suggested
        .unwrap_or(DEFAULT_POLL_MS)
        .clamp(MIN_POLL_MS, MAX_POLL_MS);
    Duration::from_millis(milliseconds.unsigned_abs())
}

fn as_cancelled(task: &Json) -> Json {
    task.without(&["statusMessage", "result", "error", "inputRequests"])
        .with("status", "cancelled")
}

/// The task as 2025-11-25 describes it.
///
/// A result with `isError` leaves its task `completed`, because clients fetch only such a task's
/// result.
fn in_older_shape(task: &Json) -> Json {
    let null = Json::of(&());

    object! {
        "taskId" => task.get("taskId"),
        "status" => task.get("status"),
        "statusMessage" => task.get("statusMessage"),
        "createdAt" => task.get("createdAt"),
        "lastUpdatedAt" => task.get("lastUpdatedAt"),
        "ttl" => task.get("ttlMs").unwrap_or(null),
        "pollInterval" => task.get("pollIntervalMs"),
    }
}
