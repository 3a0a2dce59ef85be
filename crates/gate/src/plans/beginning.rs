//! Beginning a plan. It must be approved, and every step, judged again, must still be what the
//! approver saw.

use std::collections::BTreeSet;

use super::approved::ApprovedPlan;
use super::summary::{judge_plan, summarise};
use crate::approvals::progress::Progress;
use crate::approvals::request::{Approval, Request, State};
use crate::attempt::{Attempt, Interrupt};
use crate::authorization::Authorization;
use crate::authorized::Authorized;
use crate::call::Call;
use crate::cancel_log::CancelLog;
use crate::executor::Executor;
use crate::judged::JudgedCall;
use crate::pending::Pending;
use crate::refusal::Refusal;
use crate::steps::asking::{Standing, examine, find_own, had_to_wait};
use crate::steps::binding::{Approved, check_binding};
use crate::steps::executing::judge_for;
use crate::steps::grounds::{Grounds, Permitted};
use crate::steps::judging::judge_stored_arguments;
use crate::steps::recording::record;

/// One attempt at beginning the plan with this request id.
pub(crate) async fn attempt_beginning<E: Executor>(
    attempt: Attempt<'_>,
    cancel_log: &CancelLog<'_>,
    request_id: &str,
    executor: &E,
) -> Result<Authorization<ApprovedPlan>, Interrupt> {
    let request = find_own(&attempt, request_id).await?;
    let whole = judge_whole(&attempt, cancel_log.call, &request)?;

    if let State::Spent { finished, .. } = request.state {
        let id = request.id.clone();
        let progress = attempt.read(move |tx| Progress::load(tx, &id)).await?;

        let refusal = if !finished {
            Refusal::PlanUnfinished(progress)
        } else if progress.has_stopped() {
            Refusal::PlanStopped(progress)
        } else {
            Refusal::AlreadyRan
        };
        return Err(Interrupt::refuse(&whole, refusal).about(&request.id));
    }

    let approval = match examine(&attempt, &whole, &request).await? {
        Standing::Approved(approval) => approval.clone(),
        Standing::Confirmed => return Err(Refusal::UnknownRequest.into()),
        Standing::Waits(prospect) => {
            let pending = Pending::new(&attempt, whole, request, prospect, E::RESUME_TOOL).await;
            return Ok(Authorization::Pending(pending));
        }
    };

    check_steps(&attempt, &request, &approval, executor).await?;

    let permitted = Permitted {
        had_to_wait: had_to_wait(&attempt, &whole, &approval),
        judged: whole,
        grounds: Grounds::Approval(request.id.clone()),
    };

    cancel_log.disarm();
    let record = record(&attempt, permitted, None).await?;

    let plan = ApprovedPlan::new(&attempt, request, approval);
    Ok(Authorization::Authorized(Authorized::new(plan, record)))
}

fn judge_whole(
    attempt: &Attempt<'_>,
    plan: &Call,
    request: &Request,
) -> Result<JudgedCall, Refusal> {
    let Some(reason) = &request.plan_reason else {
        return Err(Refusal::UnknownRequest);
    };

    let mut calls = Vec::new();
    let mut effects = BTreeSet::new();
    for step in &request.steps {
        calls.push(Call::of_step(step));
        effects.extend(&step.effects);
    }

    let view = &attempt.view;
    let summary = summarise(view, plan, reason, &calls);
    Ok(judge_plan(
        view,
        summary,
        request.approvers.clone(),
        effects,
    ))
}

async fn check_steps<E: Executor>(
    attempt: &Attempt<'_>,
    request: &Request,
    approval: &Approval,
    executor: &E,
) -> Result<(), Interrupt> {
    for step in &request.steps {
        let call = Call::of_step(step).resuming(&request.id);

        let judged = judge_for(attempt, &call, executor).await;
        let judged = judged.map_err(|interrupt| interrupt.of_call(&call))?;
        let judged = judge_stored_arguments(attempt, judged, &step.arguments)?;

        let approved = Approved {
            request_id: &request.id,
            step,
            approver: approval.approver(),
        };
        check_binding(attempt, &judged, approved, executor).await?;
    }

    Ok(())
}
