//! The second half of a call: from the gate's yes to the logged outcome.

use std::sync::Arc;

use byleave_gate::Authorized;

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
    call.finish(reply.outcome, &reply.answer).await;

    reply
}
