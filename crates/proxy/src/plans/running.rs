//! `byleave_resume` for a plan.

use std::sync::Arc;

use byleave_gate::approvals::Request;
use byleave_gate::{Authorization, Refusal};
use byleave_wire::rpc::INTERNAL_ERROR;
use byleave_wire::{Json, RpcError};
use tokio::sync::oneshot;

use super::execution::Execution;
use super::report;
use crate::executor::McpServers;
use crate::failure::{Failure, refusal_answer};
use crate::holding::ProgressHolder;
use crate::request::RequestContext;

/// Runs the plan of this request, once it is approved.
pub async fn run_plan(request: &RequestContext<'_>, stored: &Request) -> Result<Json, Failure> {
    let client = &request.connection.client;
    let executor = McpServers::of(request);
    let holder = ProgressHolder {
        request,
        link: None,
    };

    let beginning = request
        .gate()
        .begin_plan(client, &stored.id, &executor, &holder);
    let authorized = match beginning.await {
        Authorization::Authorized(authorized) => authorized,
        Authorization::Pending(pending) => return holder.answer(pending).await,
        Authorization::Refused(refused) => {
            return match refused.refusal() {
                Refusal::PlanUnfinished(progress) => Ok(report::unfinished(stored, progress)),
                Refusal::PlanStopped(progress) => Ok(report::stopped(stored, progress)),
                _ => refusal_answer(request.method, &refused),
            };
        }
    };

    // Nothing is sent for the plan as a whole. Each step's permission is checked in its turn.
    let (plan, whole) = authorized.dispatch();
    let execution = Execution::new(Arc::clone(request.shared), request.connection.clone(), plan);

    // The plan has a task of its own, so a client that cancels cannot leave it half taken back.
    let (reply_sender, reply) = oneshot::channel();
    request
        .shared
        .background_tasks
        .spawn(execution.run(reply_sender));

    let Ok(reply) = reply.await else {
        let message = "The plan was broken off. `byleave log` shows which steps ran.";
        return Err(RpcError::new(INTERNAL_ERROR, message).into());
    };

    whole.finish(reply.outcome, &reply.answer).await;
    Ok(reply.answer?)
}
