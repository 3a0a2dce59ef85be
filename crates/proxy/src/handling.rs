//! One request's way through the proxy: resolve it, have the gate authorize it, and deliver it.

use std::sync::Arc;

use byleave_gate::{Authorization, Call, Client, Refusal};
use byleave_wire::rpc::INTERNAL_ERROR;
use byleave_wire::{Json, Method};
use tokio_util::sync::CancellationToken;

use crate::delivery::deliver;
use crate::executor::McpServers;
use crate::failure::{Failure, refusal_answer};
use crate::fingerprint::note_client;
use crate::holding::ProgressHolder;
use crate::listing::Listing;
use crate::plans::{running, submitting};
use crate::request::RequestContext;
use crate::resolving::{Unresolved, Wanted, as_meant, resolve, turn_away, unknown_error};
use crate::resources::list::list_resources;
use crate::rounds::{LinkAnswer, Repeat, read_repeat};
use crate::tasks::following::follow_task;

const MAX_REQUEST_ID_LENGTH: usize = 64;

/// Answers any request that may reach a server, other than `subscriptions/listen`.
pub async fn handle(request: &RequestContext<'_>) -> Result<Json, Failure> {
    let listing = match cached_listing(request) {
        Some(listing) => listing,
        None => Box::pin(fresh_listing(request)).await?,
    };
    note_client(request, &listing).await;

    let repeat = match read_repeat(request, &listing.view).await {
        Ok(repeat) => repeat,
        Err(error) => {
            let call = as_meant(request, Some(&listing));
            return refuse(request, &call, Refusal::store_failed(&error)).await;
        }
    };

    let resolved = match repeat {
        Repeat::Unknown => Err(Unresolved::Malformed(
            "The requestState is unknown, used or expired, or belongs to another call".to_owned(),
        )),
        _ => resolve(request, &listing).await,
    };

    // The rarer ways are boxed, to keep the future of an ordinary call small.
    match resolved {
        Ok(Wanted::Call(call)) => call_server(request, call, repeat, Origin::Client).await,
        Ok(Wanted::Resume(call)) => Box::pin(resume(request, &listing, &call, repeat)).await,
        Ok(Wanted::Plan(plan)) => Box::pin(submitting::submit(request, &listing, &plan)).await,
        Ok(Wanted::ResourceList) => Box::pin(list_resources(request, &listing)).await,
        Ok(Wanted::Task(action, id)) => {
            Box::pin(follow_task(request, &listing.view, action, &id)).await
        }
        Err(unresolved) => Err(Box::pin(turn_away(request, &listing, unresolved)).await),
    }
}

/// The listing as it is now. If there is none, the request is logged as refused.
pub async fn fresh_listing(request: &RequestContext<'_>) -> Result<Arc<Listing>, Failure> {
    let failure = match request.fresh_listing().await {
        Ok(listing) => return Ok(listing),
        Err(failure) => failure,
    };

    let refusal = match &failure {
        Failure::Rpc(error) if error.code == INTERNAL_ERROR => Refusal::ConfigUnavailable,
        Failure::Rpc(error) => Refusal::Malformed(error.message.clone()),
        Failure::Unauthenticated | Failure::InsufficientScope(_) => Refusal::Unauthenticated,
    };
    request.refuse(&as_meant(request, None), refusal).await;

    Err(failure)
}

/// A listed tool needs no look at the store here, since the gate checks the call for itself.
fn cached_listing(request: &RequestContext<'_>) -> Option<Arc<Listing>> {
    if request.method != Method::CallTool {
        return None;
    }

    let listing = request
        .shared
        .listings
        .cached(request.gate(), request.connection)?;
    let name = request.params.get_str("name")?;

    listing.tool(&name)?;
    Some(listing)
}

/// Where a call's names come from.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Origin {
    /// The client has named the tool, prompt or resource in this request.
    Client,
    /// The call is that of an earlier request for approval.
    StoredRequest,
}

async fn call_server(
    request: &RequestContext<'_>,
    mut call: Call,
    repeat: Repeat,
    origin: Origin,
) -> Result<Json, Failure> {
    call.traceparent = request.traceparent();

    let mut link = None;
    match repeat {
        Repeat::Round(round) => call = call.continuing(*round),
        Repeat::Link(answer) => link = Some(answer),
        Repeat::No | Repeat::Unknown => {}
    }

    // Nobody may be waiting for the answer to a late repeat, so it must not run.
    let departed;
    let mut client = &request.connection.client;
    if link == Some(LinkAnswer::Late) {
        call.was_held = true;
        departed = as_departed(client);
        client = &departed;
    }

    let executor = McpServers::of(request);
    let holder = ProgressHolder { request, link };
    let gate = request.gate();

    match gate
        .authorize_and_hold(client, call, &executor, &holder)
        .await
    {
        Authorization::Authorized(authorized) => Ok(deliver(request, authorized).await.answer?),
        Authorization::Pending(pending) => Box::pin(holder.answer(pending)).await,
        Authorization::Refused(refused) => match refused.refusal() {
            Refusal::Hidden { .. } if origin == Origin::Client => {
                Err(unknown_error(request).into())
            }
            _ => refusal_answer(request.method, &refused),
        },
    }
}

/// `byleave_resume`: goes on with the call or plan of the request that it names.
async fn resume(
    request: &RequestContext<'_>,
    listing: &Listing,
    resume_call: &Call,
    repeat: Repeat,
) -> Result<Json, Failure> {
    let given_id = resume_call.arguments.get_str("id").unwrap_or_default();
    let id = given_id.trim();

    if !is_request_id(id) {
        return refuse(request, resume_call, Refusal::UnknownRequest).await;
    }

    let stored = match request.gate().find_request(&listing.view, id).await {
        Ok(Some(stored)) => stored,
        Ok(None) => return refuse(request, resume_call, Refusal::UnknownRequest).await,
        Err(error) => return refuse(request, resume_call, Refusal::store_failed(&error)).await,
    };

    match stored.steps.as_slice() {
        [step] if !stored.is_plan() => {
            let call = Call::of_step(step).resuming(id);
            call_server(request, call, repeat, Origin::StoredRequest).await
        }
        _ => running::run_plan(request, &stored).await,
    }
}

async fn refuse(
    request: &RequestContext<'_>,
    call: &Call,
    refusal: Refusal,
) -> Result<Json, Failure> {
    refusal_answer(request.method, &request.refuse(call, refusal).await)
}

fn is_request_id(text: &str) -> bool {
    (1..=MAX_REQUEST_ID_LENGTH).contains(&text.len())
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric())
}

fn as_departed(client: &Client) -> Client {
    let gone = CancellationToken::new();
    gone.cancel();

    Client {
        gone,
        ..client.clone()
    }
}
