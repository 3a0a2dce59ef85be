//! Finding the grounds on which a call may run: the map, an approval, an extension, a round or a
//! plan. A call that has none yet becomes a request.

use byleave_policy::Confirm;

use super::asking::{Ask, Standing, examine, find_identical, find_own, had_to_wait, open_request};
use super::binding::{Approved, bind, check_binding};
use super::continuing::{permit_plan_part, permit_round};
use super::grounds::{Grounds, Permitted};
use super::judging::judge_stored_arguments;
use crate::approvals::extension::Extension;
use crate::approvals::ledger;
use crate::approvals::request::{Approver, Request};
use crate::attempt::{Attempt, Interrupt};
use crate::call::Continuation;
use crate::executor::Executor;
use crate::judged::JudgedCall;
use crate::pending::Pending;
use crate::refusal::Refusal;

/// A call that is not refused either has grounds to run, or waits for them.
#[expect(
    clippy::large_enum_variant,
    reason = "the largest variant is the usual one, and boxing it would cost every call"
)]
pub enum Finding {
    Permitted(Permitted),
    Pending(Box<Pending>),
}

pub async fn find_grounds<E: Executor>(
    attempt: &Attempt<'_>,
    judged: JudgedCall,
    executor: &E,
) -> Result<Finding, Interrupt> {
    let permitted = match judged.call.continuation.clone() {
        Continuation::Round(round) => permit_round(attempt, judged, &round)?,
        Continuation::Plan(claim) => permit_plan_part(attempt, judged, *claim)?,
        Continuation::New if judged.is_allowed() => permit_by_map(attempt, judged)?,

        // Boxing keeps the future of an allowed call small.
        Continuation::New => return Box::pin(ask(attempt, judged, executor)).await,
        Continuation::Held(id) => {
            return Box::pin(after_hold(attempt, judged, &id, executor)).await;
        }
        Continuation::Resumed(id) => return Box::pin(resume(attempt, judged, &id, executor)).await,
    };

    Ok(Finding::Permitted(permitted))
}

fn permit_by_map(attempt: &Attempt<'_>, judged: JudgedCall) -> Result<Permitted, Interrupt> {
    if judged.call.was_held && attempt.client.gone.is_cancelled() {
        return Err(Interrupt::refuse(&judged, Refusal::ClientLeft));
    }

    Ok(Permitted::new(judged, Grounds::Map))
}

/// A new call that needs a yes. An identical request or an extension may already have it.
async fn ask<E: Executor>(
    attempt: &Attempt<'_>,
    judged: JudgedCall,
    executor: &E,
) -> Result<Finding, Interrupt> {
    let ask = Ask::call(&judged);

    let void_request = match find_identical(attempt, &ask).await? {
        Some(request) if request.has_lost_its_approver(&attempt.view.config.directory) => {
            Some(request)
        }
        Some(request) => return use_request(attempt, judged, request, executor).await,
        None => None,
    };

    if let Some(key) = find_extension(attempt, &judged).await? {
        if judged.call.was_held && attempt.client.gone.is_cancelled() {
            return Err(Interrupt::refuse(&judged, Refusal::ClientLeft));
        }

        let permitted = Permitted::new(judged, Grounds::Extension(key));
        return Ok(Finding::Permitted(permitted));
    }

    let step = bind(attempt, &judged, executor).await?;
    let (request, prospect) = open_request(attempt, &judged, ask, vec![step], void_request).await?;
    let pending = Pending::new(attempt, judged, request, prospect, E::RESUME_TOOL).await;

    Ok(Finding::Pending(pending))
}

/// A held call that has been woken. If nobody has answered and the map now allows it, it runs.
async fn after_hold<E: Executor>(
    attempt: &Attempt<'_>,
    judged: JudgedCall,
    request_id: &str,
    executor: &E,
) -> Result<Finding, Interrupt> {
    let request = find_own(attempt, request_id).await?;

    if judged.is_allowed() && request.is_pending(attempt.services.clock().now()) {
        return permit_by_map(attempt, judged).map(Finding::Permitted);
    }

    use_request(attempt, judged, request, executor).await
}

async fn resume<E: Executor>(
    attempt: &Attempt<'_>,
    judged: JudgedCall,
    request_id: &str,
    executor: &E,
) -> Result<Finding, Interrupt> {
    let request = find_own(attempt, request_id).await?;
    use_request(attempt, judged, request, executor).await
}

/// Permits the call if the request is approved, and the call is still what the approver saw.
async fn use_request<E: Executor>(
    attempt: &Attempt<'_>,
    judged: JudgedCall,
    request: Request,
    executor: &E,
) -> Result<Finding, Interrupt> {
    let step = match request.steps.as_slice() {
        [step] if !request.is_plan() && judged.names_same_tool(step) => step,
        _ => return Err(Interrupt::refuse(&judged, Refusal::UnknownRequest)),
    };

    let id = request.id.clone();
    let (approver, grounds, had_to_wait) = match examine(attempt, &judged, &request).await? {
        Standing::Approved(approval) => (
            approval.approver(),
            Grounds::Approval(id),
            had_to_wait(attempt, &judged, approval),
        ),
        Standing::Confirmed => (Approver::Agent, Grounds::Handshake(id), false),
        Standing::Waits(prospect) => {
            let pending = Pending::new(attempt, judged, request, prospect, E::RESUME_TOOL).await;
            return Ok(Finding::Pending(pending));
        }
    };

    let judged = judge_stored_arguments(attempt, judged, &step.arguments)?;
    let approved = Approved {
        request_id: &request.id,
        step,
        approver,
    };
    check_binding(attempt, &judged, approved, executor).await?;

    Ok(Finding::Permitted(Permitted {
        judged,
        grounds,
        had_to_wait,
    }))
}

/// The key of an extension that covers the call.
async fn find_extension(
    attempt: &Attempt<'_>,
    judged: &JudgedCall,
) -> Result<Option<String>, Interrupt> {
    if judged.decision.confirm != Some(Confirm::Extendable) {
        return Ok(None);
    }

    let prefix = ledger::principal_prefix(attempt.view.principal);
    let extensions = attempt.read(move |tx| tx.list::<Extension>(&prefix));

    for (key, extension) in extensions.await? {
        if covers(&extension, judged) {
            return Ok(Some(key));
        }
    }

    Ok(None)
}

fn covers(extension: &Extension, judged: &JudgedCall) -> bool {
    let view = &judged.view;
    let paths = judged.changed_paths();

    let is_same_tool = extension.server == judged.call.server && extension.tool == judged.call.name;
    let is_in_folder =
        !paths.is_empty() && paths.iter().all(|path| path.starts_with(&extension.folder));

    is_same_tool
        && is_in_folder
        && extension.grant_generation == view.identity.grant_generation
        && extension.is_in_force(&view.config.directory)
        && judged.may_be_approved_by(extension.approval.approver())
}
