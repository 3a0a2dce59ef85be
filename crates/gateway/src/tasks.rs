//! Tasks. The caller gets an id of ours that only it can use, and a task's result passes the filters of its tool.

use std::time::Duration;

use byleave_store::Entry;
use byleave_wire::mcp::TASKS_EXTENSION;
use byleave_wire::rpc::MISSING_CAPABILITY;
use byleave_wire::{Digest, Json, Method, RpcError, object, random_id};
use serde::{Deserialize, Serialize};

use crate::approvals::ledger;
use crate::catalog::has_capability;
use crate::pipeline::{
    Call, Refusal, Status, Stop, Turn, Unfit, gate_questions, only_asked, spelled_as_read, swept,
    well_formed,
};

/// How long we remember a task, from its start or its last question.
const KEPT: Duration = Duration::from_secs(7 * 24 * 3600);

#[derive(Clone, Serialize, Deserialize)]
pub struct Task {
    owner: Digest,
    pub server: String,
    tool: String,
    pub server_id: Json,
    /// The keys of the questions that the caller was last shown.
    asked: Vec<String>,
}

impl Entry for Task {
    const KIND: &'static str = "task";
}

/// Takes over the task that a tool call has started.
pub async fn adopt(turn: &Turn<'_>, call: &Call, result: &Json) -> Result<Json, Unfit> {
    let server_id = result.get("taskId").filter(|_| is_declared(turn));
    let server_id = server_id.ok_or_else(|| {
        Unfit::Malformed("it started a task that the client cannot follow".into())
    })?;
    let id = random_id();
    save(
        turn,
        &id,
        Task {
            owner: turn.view.owner,
            server: call.server.clone(),
            tool: call.name.clone(),
            server_id,
            asked: Vec::new(),
        },
    )
    .await?;
    let message = result
        .get("statusMessage")
        .and_then(|message| swept(&turn.view, &call.server, &message));
    // Results and questions are given out only by `tasks/get`, which gates them.
    Ok(result
        .without(&["result", "inputRequests", "error"])
        .with("statusMessage", &message)
        .with("taskId", &id))
}

/// `tasks/get`, `tasks/update` or `tasks/cancel`. The call is named by our id.
pub async fn follow(turn: &Turn<'_>, asked: Call) -> Result<Json, Stop> {
    let Some((task, call)) = own_task(turn, &asked).await? else {
        let refusal = Refusal::new(Status::Denied, &asked, "it is unknown, or another caller's");
        return Err(refusal
            .answered_with(RpcError::invalid_params("Unknown task").into())
            .into());
    };
    let given = asked
        .arguments
        .get("inputResponses")
        .filter(|_| asked.method == Method::UpdateTask);
    let arguments = object! { "taskId" => task.server_id, "inputResponses" => given.map(|given| only_asked(&given, &task.asked)) };
    turn.pass(Call { arguments, ..call }, None)
        .await?
        .into_answer()
}

/// The task that `call.name` names, if it is this caller's and its tool is still in view, with `call` filled in from it.
pub async fn own_task(turn: &Turn<'_>, call: &Call) -> Result<Option<(Task, Call)>, Stop> {
    if !is_declared(turn) {
        let required = object! { "extensions" => object! { TASKS_EXTENSION => Json::default() } };
        let error = RpcError::new(
            MISSING_CAPABILITY,
            format!("The client must declare {TASKS_EXTENSION}"),
        );
        let error = error.with_data(object! { "requiredCapabilities" => required });
        return Err(Refusal::new(Status::Invalid, call, &error.message)
            .answered_with(error.into())
            .into());
    }
    let key = Digest::of(&call.name).to_string();
    let task = turn
        .read(call, move |tx| tx.get::<Task>(&key))
        .await?
        .filter(|task| task.owner == turn.view.owner);
    Ok(task.and_then(|task| {
        let tool = turn.view.real_tool(&task.server, &task.tool)?;
        Some((
            task.clone(),
            Call {
                server: task.server,
                tool: Some(tool),
                ..call.clone()
            },
        ))
    }))
}

/// A task's state, from `tasks/get` or a notification, as its owner may see it.
pub async fn fit_state(turn: &Turn<'_>, call: &Call, state: &Json) -> Result<Json, Unfit> {
    let gone = || Unfit::Withheld("the task is no longer yours to follow".into());
    let (task, call) = own_task(turn, call).await.ok().flatten().ok_or_else(gone)?;
    spelled_as_read(
        state,
        &["statusMessage", "error", "result", "inputRequests"],
    )?;
    let mut state = state.with("taskId", &call.name);
    for key in ["statusMessage", "error"] {
        if let Some(value) = state.get(key) {
            state = state.with(key, &swept(&turn.view, &task.server, &value));
        }
    }
    if let Some(result) = state.get("result") {
        let tool = call.tool.as_ref().ok_or_else(gone)?;
        state = state.with(
            "result",
            &turn
                .view
                .policy()
                .filter_result(&turn.view.caller, tool, well_formed(result)?)?,
        );
    }
    if let Some(questions) = state.get("inputRequests") {
        state = state.with(
            "inputRequests",
            &gate_questions(&turn.view, &task.server, &questions)?,
        );
        let asked: Vec<String> = questions.members().map(|(key, _)| key.into()).collect();
        if asked != task.asked {
            save(turn, &call.name, Task { asked, ..task }).await?;
        }
    }
    Ok(state)
}

fn is_declared(turn: &Turn<'_>) -> bool {
    has_capability(
        &turn.exchange.capabilities,
        &["extensions", TASKS_EXTENSION],
    )
}

async fn save(turn: &Turn<'_>, id: &str, task: Task) -> Result<(), Unfit> {
    let key = Digest::of(id).to_string();
    let saving = turn
        .gateway
        .options
        .store
        .write_async(move |tx| tx.put(&key, &task, Some(ledger::after(KEPT))));
    saving
        .await
        .map_err(|_| Unfit::Malformed("byleave could not store its task".into()))
}
