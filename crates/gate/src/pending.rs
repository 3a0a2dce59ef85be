//! A call that waits for a person.

use std::sync::Arc;
use std::time::Duration;

use byleave_policy::{Audience, Cause, Decision, Reason};
use byleave_store::Outcome;

use crate::approvals::request::{Request, State};
use crate::attempt::Attempt;
use crate::audit::AuditEntry;
use crate::call::{Call, Continuation};
use crate::judged::JudgedCall;
use crate::moment::Moment;
use crate::refusal::{Refusal, Unanswered, WayOn};
use crate::refused::Refused;
use crate::services::{Ended, Services};
use crate::session::Session;
use crate::wording;

/// A call whose request waits for a person. Nothing has run.
///
/// Either wait for [`Self::answered`] and authorize [`Self::into_retry`], or tell the agent to come
/// back with [`Self::release`]. If it is dropped instead, the call is logged as cancelled.
#[must_use = "dropping this logs the call as cancelled"]
pub struct Pending {
    services: Arc<Services>,
    judged: JudgedCall,
    session: Session,
    request: Request,
    unanswered: Box<Unanswered>,
    prospect: Prospect,
    arrival: Moment,
    /// Whether the call's record is still this value's to write.
    owes_record: bool,
}

/// Whether holding the call is likely to be worth it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Prospect {
    /// An approver is in sight, or the agent has come back for its answer.
    AnswerLikely,
    /// The request is new, and no approver is known to have seen it.
    Unseen,
    /// The call must be answered at once: a hook deferred it, or its client may have left.
    NotToBeHeld,
}

impl Pending {
    pub(crate) async fn new(
        attempt: &Attempt<'_>,
        judged: JudgedCall,
        request: Request,
        prospect: Prospect,
        resume_tool: Option<&'static str>,
    ) -> Box<Self> {
        let way_on = match resume_tool {
            None => WayOn::Repeat,
            Some(tool) if request.is_plan() => WayOn::Resume(tool),
            Some(tool) => WayOn::ResumeOrRepeat(tool),
        };
        let approved_by = match &request.state {
            State::Approved(approval) => Some(approval.by().to_owned()),
            _ => None,
        };

        let unanswered = Unanswered {
            request_id: request.id.clone(),
            approvers: request.approvers.clone(),
            approved_by,
            url: attempt.services.notifier.link(&request.id).await,
            way_on,
            timed_out: false,
            state_of_client: state_of_client(&judged.decision),
        };

        let prospect = if judged.decision.hold {
            prospect
        } else {
            Prospect::NotToBeHeld
        };

        Box::new(Self {
            services: Arc::clone(attempt.services),
            judged,
            session: attempt.client.session.clone(),
            request,
            unanswered: Box::new(unanswered),
            prospect,
            arrival: attempt.arrival,
            owes_record: true,
        })
    }

    /// The call that waits.
    pub fn judged(&self) -> &JudgedCall {
        &self.judged
    }

    /// The request that waits.
    pub fn request(&self) -> &Request {
        &self.request
    }

    /// Whether holding the call is likely to be worth it.
    pub fn prospect(&self) -> Prospect {
        self.prospect
    }

    /// How long the map lets a call be held.
    pub fn max_wait(&self) -> Duration {
        self.judged.view.policy().map().approval.wait
    }

    /// The request's page in the inbox, if any process hosts the inbox.
    pub fn url(&self) -> Option<&str> {
        self.unanswered.url.as_deref()
    }

    /// Who must approve the call, and where.
    pub fn describe(&self) -> String {
        let refusal = Refusal::Unanswered(self.unanswered.clone());
        wording::explain(&refusal, Audience::Agent)
    }

    /// Returns when authorizing the call again may give another answer: the request has been
    /// answered or has expired, or the configuration has changed.
    pub async fn answered(&self) {
        let clock = self.services.clock();
        let time_left = self.request.expires_at.duration_since(clock.now());
        let time_left = Duration::try_from(time_left).unwrap_or(Duration::ZERO);

        tokio::select! {
            () = self.services.waiters.answered(&self.request) => {}
            () = self.services.config.replaced(&self.judged.view.config) => {}
            () = clock.sleep(time_left) => {}
        }
    }

    /// The call to authorize next. `original` is the one that gave this answer.
    pub fn into_retry(mut self: Box<Self>, original: Call) -> Call {
        self.owes_record = false;

        // A repeat asks although the map allows it, so the map must not release it either.
        let needs_approval = self.judged.repeats.is_some()
            || matches!(original.continuation, Continuation::Resumed(_));

        let id = self.request.id.clone();
        let continuation = if needs_approval {
            Continuation::Resumed(id)
        } else {
            Continuation::Held(id)
        };

        Call {
            was_held: true,
            arrival: Some(self.arrival),
            continuation,
            ..original
        }
    }

    /// Logs that the call has not run, and gives the reply that tells the agent how to go on.
    /// The request stays open.
    pub async fn release(mut self: Box<Self>) -> Refused {
        self.write_record(Outcome::ConfirmationRequired);
        self.services.store.flush().await;

        let refusal = Refusal::Unanswered(self.unanswered.clone());
        Refused::new(refusal, Some(self.request.id.clone()), &self.judged.view)
    }

    pub(crate) fn note_timeout(&mut self) {
        self.unanswered.timed_out = true;
    }

    fn write_record(&mut self, outcome: Outcome) {
        self.owes_record = false;

        let entry = AuditEntry::judged(&self.judged);
        let record = entry.unsent(&self.session, outcome, Some(&self.request.id));
        self.services.store.record_unsent(&record);

        self.services.observe(Ended {
            call: &self.judged.call,
            tool: self.judged.tool.as_deref(),
            verdict: entry.verdict,
            outcome,
            arrival: self.arrival,
        });
    }
}

impl Drop for Pending {
    fn drop(&mut self) {
        if self.owes_record {
            self.write_record(Outcome::Cancelled);
        }
    }
}

/// Such a cause stops line after line, so the agent is told of it and can tell the user.
fn state_of_client(decision: &Decision) -> Option<String> {
    let is_of_client = |reason: &&Reason| {
        matches!(
            reason.cause,
            Cause::UnreadableClientRules { .. } | Cause::ClientOnlyReads { .. }
        )
    };

    let reason = decision.because.iter().find(is_of_client)?;
    Some(reason.render(Audience::Agent))
}
