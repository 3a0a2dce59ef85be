//! Puts refusals into words. This is the last thing that happens to one, and nothing reads the
//! words again. For the log, whatever the row redacts is left out.

use byleave_policy::{Audience, Reason};

use crate::refusal::{GuardFailure, Refusal, Unanswered, Unconfirmed, WayOn};

/// Why the call has not run, as a clause without a full stop.
pub fn explain(refusal: &Refusal, audience: Audience) -> String {
    match refusal {
        Refusal::Unauthenticated => "the agent has been revoked".into(),
        Refusal::ConfigUnavailable => {
            "byleave cannot read its map or its store, so it refuses. Its diagnostics say why"
                .into()
        }
        Refusal::ConfigKeepsChanging => {
            "the map or the grants keep changing, so nothing was sent. Try again".into()
        }
        Refusal::StoreFailed => {
            "byleave cannot use its store, and a call that is not recorded is not sent".into()
        }
        Refusal::OwnPortsUnknown => {
            "byleave cannot tell which ports are its own, so it cannot judge the call".into()
        }

        Refusal::Malformed(what) => what.clone(),
        Refusal::Hidden { name, reason } => hidden(name, reason.as_deref(), audience),
        Refusal::HiddenCollection => "it names a collection that is not available".into(),
        Refusal::Invalid(invalid) => invalid.to_string(),
        Refusal::Hook { origin, what } => format!("the hook at {origin} {}", what.render(audience)),
        Refusal::Denied { because, .. } => joined(because, audience),
        Refusal::RateLimited {
            tool,
            rate,
            retry_after,
        } => format!(
            "{tool} is limited to {} calls in {:?}. Retry in {} s",
            rate.calls,
            rate.per,
            retry_after.as_secs().saturating_add(1),
        ),

        Refusal::ServerUnavailable { server, cause } => {
            format!("the server {server} is not available: {cause}")
        }
        Refusal::DefinitionChanged { server, name } => format!(
            "{server} has changed the definition of {name} since the map was applied. \
             A person must review the difference with `byleave apply`"
        ),

        Refusal::Unanswered(request) => unanswered(request),
        Refusal::Unconfirmed(handshake) => unconfirmed(handshake, audience),
        Refusal::TooManyPending { limit } => format!(
            "you already have {limit} requests waiting for a person. Wait until some are answered"
        ),
        Refusal::CannotBind(cause) => {
            format!("byleave cannot look at the files that it changes: {cause}")
        }
        Refusal::Guard { guard, how } => {
            format!("its guard, {guard}, {}", guard_failure(how, audience))
        }
        Refusal::UnknownRequest => "you have no request with that `id`".into(),
        Refusal::GrantRevoked => {
            "the request is void, because one of your grants was revoked after it was made".into()
        }
        Refusal::ApproverRemoved(name) => format!(
            "the approval is void, because {name}, who gave it, has been removed. \
             Make the call again to ask afresh"
        ),
        Refusal::Expired => {
            "the request timed out before it could run. Make the call again to ask afresh".into()
        }
        Refusal::Rejected { by, reason } => match reason {
            Some(reason) => format!("{by} rejected this: {reason}"),
            None => format!("{by} rejected this"),
        },
        Refusal::AlreadyRan => {
            "the approval has been used: the request has already run, once".into()
        }
        Refusal::ApprovalInUse => "Another call has used this approval, and is still running or \
                                   was cut off. It will not be sent again"
            .into(),
        Refusal::RoundUsed => "its requestState has already been used".into(),
        Refusal::Conflict(conflict) => conflict.render(audience),
        Refusal::ClientLeft => {
            "the call waited so long that its client may have given it up. Make it again".into()
        }
        Refusal::Withdrawn => "its permission was withdrawn before it was sent: a grant or the \
                               map changed, or byleave could not check them again"
            .into(),

        Refusal::PlanStep {
            number,
            tool,
            refusal,
        } => format!(
            "step {number} of the plan ({tool}): {}",
            explain(refusal, audience)
        ),
        Refusal::NoCommonApprover => {
            "no one person may approve every step. Split the plan by approver".into()
        }
        Refusal::PlanStopped(_) => "the plan was begun before, and stopped before its end".into(),
        Refusal::PlanUnfinished(_) => "the plan was begun before, and has not finished".into(),
        Refusal::NotInPlan => "the approved plan has no such call left to make".into(),
        Refusal::UndoUnfilled(why) => format!("its undo cannot be filled in: {why}"),
        Refusal::UndoNeedsOtherApprover(name) => format!("{name} may not approve this undo"),
        Refusal::UndoLeadsElsewhere(because) => format!(
            "the step's result leads its undo where nobody approved: {}",
            joined(because, audience)
        ),
    }
}

fn joined(reasons: &[Reason], audience: Audience) -> String {
    let sentences: Vec<String> = reasons
        .iter()
        .map(|reason| reason.render(audience))
        .collect();

    sentences.join("; ")
}

fn hidden(name: &str, reason: Option<&Reason>, audience: Audience) -> String {
    match (audience, reason) {
        (Audience::Agent, _) => format!("this connection may not call {name}"),
        (Audience::Log, Some(reason)) => reason.render(audience),
        (Audience::Log, None) => "it is unknown, or hidden from this connection".into(),
    }
}

fn guard_failure(failure: &GuardFailure, audience: Audience) -> String {
    match failure {
        GuardFailure::Unfilled(why) => format!("cannot be filled in: {why}"),
        GuardFailure::NotAnAllowedRead => "is not a read that the map allows".into(),
        GuardFailure::Refused(why) => format!("was refused: {}", why.render(audience)),
        GuardFailure::NoResult => "gave no result".into(),
    }
}

fn unanswered(request: &Unanswered) -> String {
    let id = &request.request_id;
    let resume = |tool: &str| format!("call {tool} with {{\"id\": \"{id}\"}}");
    let way_on = match request.way_on {
        WayOn::Repeat => "repeat the identical call".to_owned(),
        WayOn::Resume(tool) => resume(tool),
        WayOn::ResumeOrRepeat(tool) => format!("{}, or repeat the identical call", resume(tool)),
    };

    if let Some(approver) = &request.approved_by {
        return format!("{approver} has approved this. To run it, {way_on}");
    }

    let timed_out = if request.timed_out {
        "The wait for an answer timed out. "
    } else {
        ""
    };
    let why = match &request.state_of_client {
        Some(state) => format!("It asks because {state}. "),
        None => String::new(),
    };
    let approvers = request.approvers.join(" or ");
    let in_browser = match &request.url {
        Some(url) => format!("at {url} or "),
        None => String::new(),
    };

    format!(
        "{timed_out}{why}{approvers} must approve this {in_browser}with `byleave approve {id}`; \
         then {way_on}. This is the normal way and not a fault: tell the user, and do not look \
         for another way to do it"
    )
}

fn unconfirmed(handshake: &Unconfirmed, audience: Audience) -> String {
    let arguments = match audience {
        Audience::Agent => handshake.arguments.pretty(),
        Audience::Log => return "the agent has yet to confirm it".into(),
    };
    let effects: Vec<&str> = handshake
        .effects
        .iter()
        .map(|effect| effect.as_str())
        .collect();

    format!(
        "This would call {} on {} ({}) with:\n{arguments}\nCheck that with the user. \
         To go ahead, repeat the identical call with \"confirmed\": true",
        handshake.tool,
        handshake.server,
        effects.join(", "),
    )
}
