//! A task as it is stored, so that any replica can follow it.

use std::time::Duration;

use byleave_gate::View;
use byleave_store::{Entry, StoreError};
use byleave_wire::{Digest, Json};
use serde::{Deserialize, Serialize};

use crate::capabilities::{TASKS, has_capability};
use crate::request::RequestContext;

/// How long a task is remembered, from its start or its last question.
const KEPT_FOR: Duration = Duration::from_secs(7 * 24 * 3600);

/// Its key is the digest of the id that the client was given.
#[derive(Clone, Serialize, Deserialize)]
pub struct Task {
    #[serde(rename = "owner")]
    pub principal: Digest,
    pub server: String,
    /// The tool that started it.
    pub tool: String,
    /// The server's own id for it.
    pub server_id: Json,
    /// The keys of the questions that the client was shown last.
    pub asked: Vec<String>,
}

impl Entry for Task {
    const KIND: &'static str = "task";
}

/// Whether the client has declared that it can follow tasks.
pub fn client_follows_tasks(request: &RequestContext<'_>) -> bool {
    has_capability(&request.exchange.capabilities, &TASKS)
}

impl Task {
    /// The task with this id, if it is this client's and the client can still see its tool.
    pub async fn find(
        request: &RequestContext<'_>,
        view: &View,
        id: &str,
    ) -> Result<Option<Self>, StoreError> {
        let key = key_of(id);
        let reading = request
            .gate()
            .store()
            .read_async(move |tx| tx.get::<Self>(&key));

        let Some(task) = reading.await? else {
            return Ok(None);
        };

        let is_visible = request.connection.includes(&task.server)
            && view
                .policy()
                .tool(&view.caller, &task.server, &task.tool)
                .is_some();
        if task.principal != view.principal || !is_visible {
            return Ok(None);
        }

        Ok(Some(task))
    }

    pub async fn save(self, request: &RequestContext<'_>, id: &str) -> Result<(), StoreError> {
        let key = key_of(id);

        let saving = request.gate().store().write_async(move |tx| {
            let kept_until = tx.after(KEPT_FOR);
            tx.put(&key, &self, Some(kept_until))
        });
        saving.await
    }
}

fn key_of(id: &str) -> String {
    Digest::of(id).to_string()
}
