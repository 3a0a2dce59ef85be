//! Opening a request for approval, and reading what has become of one.

use byleave_policy::BUILTIN;
use byleave_wire::{Digest, random_id};

use super::binding::refuse_for_conflict;
use super::offering::offer_for;
use crate::approvals::ledger::{self, Opened};
use crate::approvals::request::{Approval, Request, State, Step};
use crate::attempt::{Attempt, Interrupt};
use crate::config::view::View;
use crate::conflict::Conflict;
use crate::judged::JudgedCall;
use crate::pending::Prospect;
use crate::refusal::{Refusal, Unconfirmed};

/// What is asked. Asks that are equal in this are identical, and become one request.
pub struct Ask {
    content: Digest,
    handshake: bool,
    /// Whether it is of a client's own tool, whose arguments start from that client's project.
    is_run_by_client: bool,
    plan_reason: Option<String>,
}

/// Where a request stands, if it can still lead to a call.
pub enum Standing<'a> {
    /// A person has approved it.
    Approved(&'a Approval),
    /// It is a handshake, and this call confirms it.
    Confirmed,
    /// This call cannot use it yet.
    Waits(Prospect),
}

impl Ask {
    pub fn call(judged: &JudgedCall) -> Self {
        Self {
            content: digest_of(std::slice::from_ref(judged)),
            handshake: judged.is_handshake(),
            is_run_by_client: judged.call.server == BUILTIN,
            plan_reason: None,
        }
    }

    pub fn plan(reason: &str, steps: &[JudgedCall]) -> Self {
        Self {
            content: digest_of(steps),
            handshake: false,
            is_run_by_client: false,
            plan_reason: Some(reason.to_owned()),
        }
    }

    fn dedup_key(&self, attempt: &Attempt<'_>) -> Digest {
        let view = &attempt.view;
        let kind = [
            u8::from(self.handshake),
            u8::from(self.plan_reason.is_some()),
        ];

        let mut parts = vec![
            view.principal.as_ref(),
            view.identity.grant_generation.as_bytes(),
            self.content.as_ref(),
            &kind,
        ];

        // `make` in one project is not `make` in another.
        if self.is_run_by_client
            && let Some(project) = &attempt.client.session.project
        {
            parts.push(project.as_os_str().as_encoded_bytes());
        }
        Digest::of_parts(parts)
    }
}

/// The request that an identical ask has opened, if there is one.
pub async fn find_identical(
    attempt: &Attempt<'_>,
    ask: &Ask,
) -> Result<Option<Request>, Interrupt> {
    let dedup_key = ask.dedup_key(attempt);
    let finding = attempt.read(move |tx| ledger::find_duplicate(tx, dedup_key));

    finding.await
}

/// The request with this id. One that is another agent's or person's is as good as none.
pub async fn find_own(attempt: &Attempt<'_>, id: &str) -> Result<Request, Interrupt> {
    let id = id.to_owned();

    match attempt.read(move |tx| tx.get::<Request>(&id)).await? {
        Some(request) if request.principal == attempt.view.principal => Ok(request),
        _ => Err(Refusal::UnknownRequest.into()),
    }
}

/// Stores a new request, and tells its approvers. `replacing` is a void request for the same ask.
pub async fn open_request(
    attempt: &Attempt<'_>,
    judged: &JudgedCall,
    ask: Ask,
    steps: Vec<Step>,
    replacing: Option<Request>,
) -> Result<(Request, Prospect), Interrupt> {
    let request = new_request(attempt, judged, ask, steps);
    let limit = attempt.view.policy().map().approval.max_pending;

    let opening = attempt.write(move |tx| {
        let replaced_id = replacing.as_ref().map(|void| void.id.as_str());
        ledger::open(tx, request, replaced_id, limit)
    });

    let request = match opening.await? {
        Opened::New(request) => *request,
        Opened::Duplicate => return Err(Interrupt::Outdated),
        Opened::Full => return Err(Interrupt::refuse(judged, Refusal::TooManyPending { limit })),
    };

    if request.handshake {
        return Err(Interrupt::refuse(judged, unconfirmed(judged)).about(&request.id));
    }

    let prospect = if attempt.services.notifier.announce(&request).await {
        Prospect::AnswerLikely
    } else {
        Prospect::Unseen
    };

    Ok((request, prospect))
}

/// Reads a request's state. If it can never lead to this call, the call is refused.
pub async fn examine<'a>(
    attempt: &Attempt<'_>,
    judged: &JudgedCall,
    request: &'a Request,
) -> Result<Standing<'a>, Interrupt> {
    let refuse = |refusal: Refusal| Err(Interrupt::refuse(judged, refusal).about(&request.id));
    let view = &attempt.view;

    if request.is_open() && request.grant_generation != view.identity.grant_generation {
        return refuse(Refusal::GrantRevoked);
    }
    if request.is_expired(attempt.services.clock().now()) {
        return refuse(Refusal::Expired);
    }

    // The agent could approve such a request itself, by pressing the button in an open inbox.
    let takes_no_proof = request.is_open() && !request.handshake && !request.needs_fresh_proof;
    if takes_no_proof && drives_screen(view) {
        let conflict = Conflict::NowNeedsFreshProof;
        return Err(refuse_for_conflict(attempt, judged, &request.id, conflict).await);
    }

    match &request.state {
        State::Pending if !request.handshake => Ok(Standing::Waits(Prospect::AnswerLikely)),
        State::Pending if is_confirmed(judged) => Ok(Standing::Confirmed),
        State::Pending => refuse(unconfirmed(judged)),

        State::Approved(approval) => {
            if !approval.approver().exists_in(&view.config.directory) {
                return refuse(Refusal::ApproverRemoved(approval.by().to_owned()));
            }
            if had_to_wait(attempt, judged, approval) && attempt.client.gone.is_cancelled() {
                return Ok(Standing::Waits(Prospect::NotToBeHeld));
            }

            Ok(Standing::Approved(approval))
        }

        State::Rejected { by, reason } => {
            let id = request.id.clone();
            let noting = attempt.write(move |tx| ledger::note_rejection_delivered(tx, &id));
            noting.await?;

            refuse(Refusal::Rejected {
                by: by.clone(),
                reason: reason.clone(),
            })
        }

        State::Conflict(words) => refuse(Refusal::Conflict(Conflict::FoundEarlier(words.clone()))),
        State::Spent { finished: true, .. } => refuse(Refusal::AlreadyRan),
        State::Spent { .. } => refuse(Refusal::ApprovalInUse),
    }
}

/// Whether the call came before its approval did. Its client may have given it up since.
pub fn had_to_wait(attempt: &Attempt<'_>, judged: &JudgedCall, approval: &Approval) -> bool {
    judged.call.was_held || approval.at() > attempt.arrival.time
}

fn new_request(attempt: &Attempt<'_>, judged: &JudgedCall, ask: Ask, steps: Vec<Step>) -> Request {
    let view = &attempt.view;
    let map = view.policy().map();
    let now = attempt.services.clock().now();
    let lifetime = map.approval.expires;

    let approvers = if ask.handshake {
        Vec::new()
    } else {
        judged.decision.approvers.clone()
    };

    let offer = if ask.handshake || ask.plan_reason.is_some() {
        None
    } else {
        offer_for(attempt, judged)
    };

    Request {
        id: random_id(),
        agent: view.identity.agent.clone(),
        person: view.identity.person.clone(),
        person_id: view.identity.person_id.clone(),
        approvers,
        handshake: ask.handshake,
        steps,
        offer,
        is_remembered: false,
        needs_fresh_proof: drives_screen(view),
        created_at: now,
        expires_at: now.checked_add(lifetime).unwrap_or(jiff::Timestamp::MAX),
        state: State::Pending,
        lifetime,
        grant_generation: view.identity.grant_generation.clone(),
        principal: view.principal,
        dedup_key: ask.dedup_key(attempt),
        plan_reason: ask.plan_reason,
    }
}

fn drives_screen(view: &View) -> bool {
    let servers = &view.policy().map().servers;
    servers.values().any(|server| server.drives_screen())
}

/// It is the same for calls that differ only in key order, white space or the spelling of escapes.
fn digest_of(steps: &[JudgedCall]) -> Digest {
    let mut digests = Vec::new();

    for step in steps {
        let arguments = step.asked_arguments().canonical();
        let parts = [step.call.server.as_str(), &step.call.name, arguments.text()];
        digests.push(Digest::of_parts(parts));
    }

    Digest::of_parts(digests)
}

fn is_confirmed(judged: &JudgedCall) -> bool {
    judged
        .hooked
        .as_ref()
        .is_some_and(|hooked| hooked.confirmed)
}

fn unconfirmed(judged: &JudgedCall) -> Refusal {
    Refusal::Unconfirmed(Box::new(Unconfirmed {
        server: judged.call.server.clone(),
        tool: judged.call.name.clone(),
        effects: judged.decision.effects.clone(),
        arguments: judged.asked_arguments().clone(),
    }))
}
