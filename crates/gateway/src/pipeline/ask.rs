//! Opening a request, and telling a caller where its request stands.

use byleave_policy::Confirm;
use byleave_wire::{Digest, random_id};
use jiff::Timestamp;

use super::{Judged, Status, Stop, Turn};
use crate::approvals::ledger::{self, Opened};
use crate::approvals::{Request, State, Step};
use crate::view::View;

/// What makes two asks identical, and so one request.
pub struct Asked {
    content: Digest,
    handshake: bool,
    plan_reason: Option<String>,
}

impl Asked {
    pub fn call(judged: &Judged) -> Self {
        Self {
            content: digest_of(std::slice::from_ref(judged)),
            handshake: judged.ruling().asks == Some(Confirm::Agent),
            plan_reason: None,
        }
    }

    pub fn plan(reason: &str, steps: &[Judged]) -> Self {
        Self {
            content: digest_of(steps),
            handshake: false,
            plan_reason: Some(reason.to_owned()),
        }
    }

    fn sameness(&self, view: &View) -> Digest {
        Digest::of_parts([
            view.owner.as_ref(),
            view.identity.grant_generation.as_bytes(),
            self.content.as_ref(),
            &[self.handshake.into(), self.plan_reason.is_some().into()],
        ])
    }
}

fn digest_of(steps: &[Judged]) -> Digest {
    Digest::of_parts(steps.iter().map(|step| {
        Digest::of_parts([
            &step.call().server,
            &step.call().name,
            step.asked().canonical().text(),
        ])
    }))
}

impl Turn<'_> {
    /// The request that this call is being held for, or else the one for an identical call.
    pub async fn find_request(
        &self,
        judged: &Judged,
        asked: &Asked,
    ) -> Result<Option<Request>, Stop> {
        let (held, sameness) = (
            self.holding.lock().request.clone(),
            asked.sameness(&self.view),
        );
        self.read(judged.call(), move |tx| match held {
            Some(id) => tx.get(&id),
            None => ledger::find_identical(tx, sameness),
        })
        .await
    }

    /// Stores a new request and announces it. The call is then held or told to come back, so this always stops it.
    pub async fn open_request(&self, judged: &Judged, asked: Asked, steps: Vec<Step>) -> Stop {
        let (view, map) = (&self.view, self.view.policy().map());
        let approvers = if asked.handshake {
            Vec::new()
        } else {
            judged.ruling().approvers.clone()
        };
        let request = Request {
            id: random_id(),
            agent: view.caller.agent.clone(),
            person: view.caller.person.clone(),
            person_id: view.identity.person_id.clone(),
            approvers,
            steps,
            needs_fresh_proof: map.servers.values().any(|server| server.drives_screen()),
            created_at: Timestamp::now(),
            expires_at: ledger::after(map.approval.expires),
            state: State::Pending,
            lifetime: map.approval.expires,
            pairing: view.identity.grant_generation.clone(),
            owner: view.owner,
            sameness: asked.sameness(view),
            plan_reason: asked.plan_reason,
        };
        let (epoch, most) = (view.snapshot.epoch, map.approval.max_pending);
        let opening = self.write(judged.call(), move |tx| {
            if tx.epoch()? == epoch {
                ledger::open(tx, request, most).map(Some)
            } else {
                Ok(None)
            }
        });
        match opening.await {
            Err(stop) => stop,
            Ok(None | Some(Opened::Merged)) => Stop::Again,
            Ok(Some(Opened::Full)) => {
                let why = format!(
                    "you already have {most} requests waiting for a person. Wait until some are answered"
                );
                judged.refuse(Status::RateLimited, why).into()
            }
            Ok(Some(Opened::New(request))) if request.is_handshake() => {
                self.describe_handshake(judged, &request)
            }
            Ok(Some(Opened::New(request))) => {
                let reachable = self.gateway.options.reach.announce(&request).await;
                match reachable {
                    _ if request.is_plan() => self.not_yet(judged, &request).await.into(),
                    true => self.hold(judged, &request).await,
                    false => self.offer_link(judged, &request).await,
                }
            }
        }
    }

    /// Returns only if the request may be spent now: with its approver, or `None` for a confirmed handshake.
    pub async fn await_answer<'r>(
        &self,
        judged: &Judged,
        request: &'r Request,
    ) -> Result<Option<&'r str>, Stop> {
        let refuse = |status, why: String| Err(judged.refuse(status, why).about(request).into());
        if let State::Approved(approval) = &request.state {
            self.holding.lock().came_first |=
                Timestamp::now().duration_since(approval.at).unsigned_abs()
                    < self.started.elapsed();
        }
        match &request.state {
            State::Pending | State::Approved(_)
                if request.pairing != self.view.identity.grant_generation =>
            {
                refuse(
                    Status::Denied,
                    "the request is void, because one of your grants was revoked after it was made"
                        .into(),
                )
            }
            _ if request.is_expired() => refuse(
                Status::Expired,
                "the request timed out before it could run. Make the call again to ask afresh"
                    .into(),
            ),
            State::Pending if request.is_handshake() && judged.confirmed() => Ok(None),
            State::Pending if request.is_handshake() => {
                Err(self.describe_handshake(judged, request))
            }
            State::Pending => Err(self.hold(judged, request).await),
            State::Approved(_) if self.caller_may_have_left() => {
                Err(self.not_yet(judged, request).await.into())
            }
            State::Approved(approval) => Ok(Some(&approval.by)),
            State::Rejected { by, reason } => {
                let told = request.clone();
                self.write(judged.call(), move |tx| {
                    ledger::note_rejection_told(tx, &told)
                })
                .await?;
                let reason = reason
                    .as_ref()
                    .map(|reason| format!(": {reason}"))
                    .unwrap_or_default();
                refuse(Status::Rejected, format!("{by} rejected this{reason}"))
            }
            State::Conflict(what) => refuse(Status::Conflict, what.clone()),
            State::Spent { finished: true, .. } => refuse(
                Status::Expired,
                "the approval has been used: the request has already run, once".into(),
            ),
            State::Spent {
                finished: false, ..
            } => {
                let why = "Another call has used this approval, and is still running or was cut off. It will not be sent again";
                refuse(Status::OutcomeUnknown, why.into())
            }
        }
    }

    fn describe_handshake(&self, judged: &Judged, request: &Request) -> Stop {
        let (call, ruling) = (judged.call(), judged.ruling());
        let effects: Vec<_> = ruling
            .effects
            .iter()
            .map(|effect| effect.as_str())
            .collect();
        let why = format!(
            "This would call {} on {} ({}) with:\n{}\nCheck that with the user. To go ahead, repeat the identical call with \"confirmed\": true",
            call.name,
            call.server,
            effects.join(", "),
            judged.asked().pretty(),
        );
        judged
            .refuse(Status::ConfirmationRequired, why)
            .about(request)
            .into()
    }
}
