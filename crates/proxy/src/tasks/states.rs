//! What a server says about a task, as the client may see it.

use byleave_gate::{JudgedCall, View};
use byleave_wire::{Json, random_id};

use super::stored::{Task, client_follows_tasks};
use crate::hiding::without_hidden;
use crate::request::RequestContext;
use crate::results::questions::{check_questions, keys_of};
use crate::results::rejection::ResultRejection;
use crate::results::shape::{check_spelling, tool_result};

/// Takes over the task that a tool call has started, and gives it an id of byleave's.
pub async fn adopt(
    request: &RequestContext<'_>,
    judged: &JudgedCall,
    result: &Json,
) -> Result<Json, ResultRejection> {
    let server_id = match result.get("taskId") {
        Some(server_id) if client_follows_tasks(request) => server_id,
        _ => {
            return Err(ResultRejection::unusable(
                "it started a task that the client cannot follow",
            ));
        }
    };

    let view = judged.view();
    let call = judged.call();
    let task = Task {
        principal: view.principal,
        server: call.server.clone(),
        tool: call.name.clone(),
        server_id,
        asked: Vec::new(),
    };

    let id = random_id();
    save(request, &id, task).await?;

    let message = result.get("statusMessage");
    let message = message.and_then(|message| without_hidden(view, &call.server, &message));

    // Results and questions are given out only by `tasks/get`, which checks them.
    Ok(result
        .without(&["result", "inputRequests", "error"])
        .with("statusMessage", &message)
        .with("taskId", &id))
}

/// Filters the state of the task with this id, from `tasks/get` or from a notification.
pub async fn filter_state(
    request: &RequestContext<'_>,
    view: &View,
    id: &str,
    state: &Json,
) -> Result<Json, ResultRejection> {
    let not_yours = || ResultRejection::withheld("the task is no longer yours to follow");

    let Ok(Some(task)) = Task::find(request, view, id).await else {
        return Err(not_yours());
    };
    check_spelling(
        state,
        &["statusMessage", "error", "result", "inputRequests"],
    )?;

    let mut state = state.with("taskId", id);

    for key in ["statusMessage", "error"] {
        if let Some(value) = state.get(key) {
            state = state.with(key, &without_hidden(view, &task.server, &value));
        }
    }

    if let Some(result) = state.get("result") {
        let policy = view.policy();
        let tool = policy.tool(&view.caller, &task.server, &task.tool);
        let tool = tool.ok_or_else(not_yours)?;

        let filtered = policy.filter_result(&view.caller, &tool, tool_result(result)?)?;
        state = state.with("result", &filtered);
    }

    if let Some(questions) = state.get("inputRequests") {
        state = state.with(
            "inputRequests",
            &check_questions(view, &task.server, &questions)?,
        );

        let asked = keys_of(&questions);
        if asked != task.asked {
            save(request, id, Task { asked, ..task }).await?;
        }
    }

    Ok(state)
}

async fn save(request: &RequestContext<'_>, id: &str, task: Task) -> Result<(), ResultRejection> {
    let saved = task.save(request, id).await;
    saved.map_err(|_| ResultRejection::unusable("byleave could not store its task"))
}
