//! Calls that go on with something which has already begun: a further round, or part of a plan.
//! Each is judged again, and runs only while it is still what was permitted.

use super::grounds::{Grounds, Permitted};
use super::judging::judge_stored_arguments;
use crate::approvals::request::{Approval, Step};
use crate::approvals::round::Round;
use crate::attempt::{Attempt, Interrupt};
use crate::call::{PlanClaim, PlanPart};
use crate::conflict::Conflict;
use crate::judged::JudgedCall;
use crate::refusal::Refusal;

/// One approval carries a call through all of its server's questions.
pub fn permit_round(
    attempt: &Attempt<'_>,
    judged: JudgedCall,
    round: &Round,
) -> Result<Permitted, Interrupt> {
    let step = &round.stored.step;
    if round.principal != attempt.view.principal || !judged.names_same_tool(step) {
        return Err(Interrupt::refuse(&judged, Refusal::UnknownRequest));
    }

    let judged = judge_stored_arguments(attempt, judged, &step.arguments)?;

    if !judged.is_allowed() {
        let checked = match &round.stored.approval {
            Some(approval) => check_step(&judged, step, approval),
            None => Err(Refusal::Conflict(Conflict::NowNeedsApproval)),
        };
        checked.map_err(|refusal| Interrupt::refuse(&judged, refusal))?;
    }

    Ok(Permitted::new(judged, Grounds::Round(round.id.clone())))
}

/// A step or an undo of a plan that has begun.
///
/// Earlier steps have changed the files, so those are not compared again. Where the call leads is.
pub fn permit_plan_part(
    attempt: &Attempt<'_>,
    mut judged: JudgedCall,
    claim: PlanClaim,
) -> Result<Permitted, Interrupt> {
    let checked = match &claim.part {
        PlanPart::Step(step) => {
            judged = judge_stored_arguments(attempt, judged, &step.arguments)?;
            check_step(&judged, step, &claim.approval)
        }
        PlanPart::Undo { uses_result } => check_undo(&judged, &claim.approval, *uses_result),
    };
    checked.map_err(|refusal| Interrupt::refuse(&judged, refusal))?;

    let grounds = Grounds::Plan(claim.approval, claim.progress);
    Ok(Permitted::new(judged, grounds))
}

fn check_step(judged: &JudgedCall, step: &Step, approval: &Approval) -> Result<(), Refusal> {
    check_approver_exists(judged, approval)?;

    let comparison = judged.compare_with(step, approval.approver());
    comparison.map_err(Refusal::Conflict)
}

/// The approver saw each undo with the plan, so the approval answers the undo's ask.
fn check_undo(judged: &JudgedCall, approval: &Approval, uses_result: bool) -> Result<(), Refusal> {
    check_approver_exists(judged, approval)?;

    if !judged.may_be_approved_by(approval.approver()) {
        return Err(Refusal::UndoNeedsOtherApprover(approval.by().to_owned()));
    }

    // Nobody saw what a result filled in, so it may not lead anywhere that a rule objects to.
    let decision = &judged.decision;
    if uses_result && decision.objected && !decision.subjects.is_empty() {
        return Err(Refusal::UndoLeadsElsewhere(decision.because.clone()));
    }

    Ok(())
}

fn check_approver_exists(judged: &JudgedCall, approval: &Approval) -> Result<(), Refusal> {
    if !approval.approver().exists_in(&judged.view.config.directory) {
        return Err(Refusal::ApproverRemoved(approval.by().to_owned()));
    }

    Ok(())
}
