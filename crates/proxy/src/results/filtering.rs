//! From a server's answer to the client's reply.

use byleave_gate::{JudgedCall, Operation, Outcome, Questions, RunningCall, Status, TaskAction};
use byleave_upstream::UpstreamError;
use byleave_wire::rpc::{Answer, URL_ELICITATION_REQUIRED};
use byleave_wire::{Json, object};

use super::notifications::filtered_error;
use super::questions::{check_questions, keys_of};
use super::rejection::ResultRejection;
use super::reply::Reply;
use super::shape::{check_spelling, tool_result};
use crate::request::RequestContext;
use crate::resources::exposure::Exposure;
use crate::servers::running::RunningServer;
use crate::tasks::states;

/// Checks, filters and sanitises whatever has come back for a call.
pub async fn reply_to(
    request: &RequestContext<'_>,
    server: &RunningServer,
    call: &RunningCall,
    answer: Result<Answer, UpstreamError>,
) -> Reply {
    let judged = call.judged();

    let filtered = match answer {
        Ok(Ok(result)) => filter_result(request, server, call, result).await,

        Ok(Err(error)) if error.code == URL_ELICITATION_REQUIRED => Err(
            ResultRejection::ForbiddenQuestion("to send the user to a web page".to_owned()),
        ),
        Ok(Err(error)) => {
            let error = filtered_error(judged.view(), server, &error);
            Ok(Reply::new(Outcome::ProtocolError, Err(error)))
        }

        Err(UpstreamError::Withdrawn) => {
            let refused = call.withdrawn();
            Ok(Reply::own(
                judged,
                Outcome::NotSent,
                refused.status(),
                refused.message(),
            ))
        }
        Err(UpstreamError::NotSent(why)) => {
            let message = format!(
                "Nothing ran: the server {} is not available: {why}",
                server.name
            );
            Ok(Reply::own(
                judged,
                Outcome::Failed,
                Status::Failed,
                &message,
            ))
        }
        Err(lost) => Err(ResultRejection::unusable(lost.to_string())),
    };

    filtered.unwrap_or_else(|rejection| Reply::rejected(judged, rejection))
}

async fn filter_result(
    request: &RequestContext<'_>,
    server: &RunningServer,
    call: &RunningCall,
    result: Json,
) -> Result<Reply, ResultRejection> {
    if !result.is_object() {
        return Err(ResultRejection::unusable("its result is not an object"));
    }
    check_spelling(&result, &["resultType"])?;

    let judged = call.judged();
    let operation = &judged.call().operation;
    let has_rounds = matches!(
        operation,
        Operation::CallTool | Operation::GetPrompt | Operation::ReadResource
    );
    let may_be_task = *operation == Operation::CallTool && !server.is_for_one_call;

    // The rarer kinds are boxed, to keep the future of an ordinary call small.
    let (outcome, result) = match result.get_str("resultType").as_deref() {
        None | Some("complete") => filter_complete(request, judged, result.clone()).await?,
        Some("input_required") if has_rounds => {
            let round = Box::pin(open_round(request, server, call, &result)).await?;
            (Outcome::InputRequired, round)
        }
        Some("task") if may_be_task => {
            let task = Box::pin(states::adopt(request, judged, &result)).await?;
            (Outcome::Task, task)
        }
        Some(_) => {
            return Err(ResultRejection::unusable(
                "its result is of an unknown type",
            ));
        }
    };

    let sanitised = server.sanitised_result(judged, &result)?;
    Ok(Reply::new(outcome, Ok(sanitised)))
}

async fn filter_complete(
    request: &RequestContext<'_>,
    judged: &JudgedCall,
    result: Json,
) -> Result<(Outcome, Json), ResultRejection> {
    let view = judged.view();
    let call = judged.call();

    if let Some(valid) = judged.valid() {
        let is_error = result.get("isError").and_then(|flag| flag.as_bool()) == Some(true);
        let outcome = if is_error {
            Outcome::ToolError
        } else {
            Outcome::Ok
        };

        let result = tool_result(result)?;
        let filtered = view
            .policy()
            .filter_call_result(&view.caller, valid, result)?;
        return Ok((outcome, filtered));
    }

    if let Operation::Task {
        action: TaskAction::Get,
        ..
    } = call.operation
    {
        let state = Box::pin(states::filter_state(request, view, &call.name, &result)).await?;
        return Ok((Outcome::Ok, state));
    }

    let exposed = Exposure::new(request.gate(), view).filter_result(call, result)?;
    let filtered = view
        .policy()
        .filter_content(&view.caller, &call.server, exposed)?;
    Ok((Outcome::Ok, filtered))
}

/// Checks the questions of an `input_required` result, and stores what their answers will need.
///
/// The client gets the round's id as its `requestState`. The server's own state stays in the store.
async fn open_round(
    request: &RequestContext<'_>,
    server: &RunningServer,
    call: &RunningCall,
    result: &Json,
) -> Result<Json, ResultRejection> {
    let server_state = result.get("requestState");

    let mut checked = None;
    if let Some(asked) = result.get("inputRequests") {
        let checking = check_questions(call.judged().view(), &server.name, &asked);
        if checking.is_err() {
            server.abandon(server_state.as_ref());
        }
        checked = Some(checking?);
    }

    let questions = Questions {
        server_state,
        keys: checked.as_ref().map(keys_of).unwrap_or_default(),
    };
    let Ok(round_id) = call.open_round(&request.round_binding(), questions).await else {
        let why = "byleave could not store the question that it asked";
        return Err(ResultRejection::unusable(why));
    };

    Ok(object! {
        "resultType" => "input_required",
        "inputRequests" => checked,
        "requestState" => round_id,
    })
}
