//! `tasks/get`, `tasks/update` and `tasks/cancel`.

use byleave_gate::{Call, Operation, Refusal, TaskAction, View};
use byleave_wire::mcp::{META, TASKS_EXTENSION};
use byleave_wire::rpc::MISSING_CAPABILITY;
use byleave_wire::{Json, RpcError, object};

use super::stored::{Task, client_follows_tasks};
use crate::executor::forward;
use crate::failure::{Failure, refusal_answer, refusal_error};
use crate::request::RequestContext;
use crate::results::questions::responses_to;

/// Passes the request on under the server's own id for the task.
pub async fn follow_task(
    request: &RequestContext<'_>,
    view: &View,
    action: TaskAction,
    id: &str,
) -> Result<Json, Failure> {
    let Some(task) = find_task(request, view, id).await? else {
        let hidden = Refusal::Hidden {
            name: id.to_owned(),
            reason: None,
        };
        let refused = request.refuse(&unresolved(request, id), hidden).await;
        return Err(refusal_error(
            &refused,
            RpcError::invalid_params("Unknown task"),
        ));
    };

    let mut responses = None;
    if action == TaskAction::Update
        && let Some(given) = request.params.get("inputResponses")
    {
        responses = Some(responses_to(&task.asked, &given));
    }

    let params = object! { "taskId" => task.server_id, "inputResponses" => responses };
    let operation = Operation::Task {
        action,
        tool: task.tool,
    };

    match forward(request, Call::new(operation, &task.server, id, params)).await {
        Ok(reply) => Ok(reply.answer?),
        Err(refused) => refusal_answer(request.method, &refused),
    }
}

/// The client's task with this id. A client that has not declared tasks is refused, and logged.
pub async fn find_task(
    request: &RequestContext<'_>,
    view: &View,
    id: &str,
) -> Result<Option<Task>, Failure> {
    if !client_follows_tasks(request) {
        let error = missing_capability();
        let refusal = Refusal::Malformed(error.message.clone());
        let refused = request.refuse(&unresolved(request, id), refusal).await;
        return Err(refusal_error(&refused, error));
    }

    match Task::find(request, view, id).await {
        Ok(task) => Ok(task),
        Err(error) => {
            let refusal = Refusal::store_failed(&error);
            let refused = request.refuse(&unresolved(request, id), refusal).await;

            // These methods have no result that could carry a refusal, so this is an error.
            refusal_answer(request.method, &refused).map(|_| None)
        }
    }
}

fn unresolved(request: &RequestContext<'_>, id: &str) -> Call {
    let params = request.params.without(&[META]);
    Call::new(Operation::Unresolved(request.method), "", id, params)
}

fn missing_capability() -> RpcError {
    let required = object! { "extensions" => object! { TASKS_EXTENSION => Json::default() } };
    let message = format!("The client must declare {TASKS_EXTENSION}");

    RpcError::new(MISSING_CAPABILITY, message)
        .with_data(object! { "requiredCapabilities" => required })
}
