//! The second half of a call: from the gate's yes to the logged outcome.

use std::sync::Arc;

use byleave_gate::{Authorized, Outcome, Status, tool_error};
use byleave_journal::{JournalError, ToolCall};
use byleave_wire::object;
use tokio::task::spawn_blocking;

use crate::request::RequestContext;
use crate::results::filtering::reply_to;
use crate::results::notifications::exchange_for;
use crate::results::questions::responses_to;
use crate::results::reply::Reply;
use crate::servers::confinement::admit_hosts;
use crate::servers::running::{Extras, RunningServer, Sent, send};

/// Sends the call, filters its answer, and logs how it ended.
pub async fn deliver(
    request: &RequestContext<'_>,
    authorized: Authorized<Arc<RunningServer>>,
) -> Reply {
    let mut journalled = None;
    if let Some(journalling) = authorized.journal_server_call(&request.connection.client.session) {
        match Box::pin(journalling).await {
            Ok(tool_call) => journalled = Some(tool_call),
            Err(error) => return not_journalled(&error),
        }
    }

    let judged = authorized.judged();

    if authorized.approval().is_some() {
        admit_hosts(request.gate().dirs(), judged);
    }

    let mut responses = None;
    if let Some(round) = judged.call().round()
        && let Some(given) = request.params.get("inputResponses")
    {
        responses = Some(responses_to(round.question_keys(), &given));
    }

    let extras = Extras {
        meta: request.meta.as_ref(),
        responses,
        exchange: exchange_for(request, judged, authorized.handle()),
    };
    let Sent {
        server,
        call,
        answer,
    } = send(authorized, extras).await;

    let reply = reply_to(request, &server, &call, answer).await;
    if let Some(tool_call) = journalled {
        Box::pin(note_result(tool_call, reply.outcome)).await;
    }
    call.finish(reply.outcome, &reply.answer).await;

    reply
}

/// Tells the journal how the server has left the call's files, unless it may still be at them.
async fn note_result(tool_call: ToolCall, outcome: Outcome) {
    let may_go_on = matches!(outcome, Outcome::Unknown | Outcome::Task);
    let sealing = spawn_blocking(move || (!may_go_on).then(|| tool_call.finish()));

    // The client need not wait for this.
    if let Ok(Some(recorder)) = sealing.await {
        spawn_blocking(move || recorder.compact());
    }
}

fn not_journalled(error: &JournalError) -> Reply {
    let text = format!("The call was not sent: {error}.");
    let decision = object! { "status" => Status::Failed.as_str() };
    Reply::new(Outcome::NotSent, Ok(tool_error(&text, &decision)))
}
