//! No record, no call.
//!
//! One transaction checks that the configuration is still the one that judged the call, uses up
//! its grounds, claims its row among the changes in flight, counts it against its rate, and
//! appends its record. Either all of that happens or none of it does.

use std::sync::Arc;

use byleave_store::{Admission, CallId, ChangeClaim, Outcome, RateLimit, RecordError, StoreError};
use byleave_wire::Digest;

use super::grounds::{Claim, Grounds, Permitted};
use super::repeats::is_overtaken;
use crate::approvals::request::Approval;
use crate::attempt::{Attempt, Interrupt};
use crate::audit::AuditEntry;
use crate::client::Client;
use crate::judged::JudgedCall;
use crate::lease::{Lease, Subject};
use crate::moment::Moment;
use crate::refusal::Refusal;
use crate::running::OpenRecord;
use crate::services::Services;

/// A call that is about to be recorded. It owns its data, so that it can move to another task.
struct Recording {
    services: Arc<Services>,
    client: Client,
    judged: Arc<JudgedCall>,
    admission: Admission,
    spent_request: Option<String>,
    arrival: Moment,
    /// The transaction's check of the epoch comes after this, so the first lease runs from here.
    started: Moment,
}

/// Puts the call in the log. `change_key` is its key among the changes in flight, if it is tracked.
pub async fn record(
    attempt: &Attempt<'_>,
    permitted: Permitted,
    change_key: Option<Digest>,
) -> Result<OpenRecord, Interrupt> {
    let Permitted {
        judged,
        grounds,
        had_to_wait,
    } = permitted;
    let started = Moment::now(attempt.services.clock());

    attempt.check_files()?;
    if had_to_wait && attempt.client.gone.is_cancelled() {
        return Err(Interrupt::Outdated);
    }

    let judged = Arc::new(judged);
    let recording = Recording {
        services: Arc::clone(attempt.services),
        client: attempt.client.clone(),
        judged: Arc::clone(&judged),
        admission: admission(&judged, &grounds, change_key),
        spent_request: grounds.spent_request().map(str::to_owned),
        arrival: attempt.arrival,
        started,
    };

    let refusal_if_gone = grounds.refusal_if_gone();
    let recorded = match grounds {
        Grounds::Map => recording.in_group_commit().await.map(Some),
        grounds => Box::pin(recording.with_claim(grounds)).await,
    };

    match (recorded, refusal_if_gone) {
        (Ok(Some(record)), _) => Ok(record),
        (Ok(None), Some(refusal)) => Err(Interrupt::refuse(&judged, refusal)),
        (Ok(None), None) => Err(Interrupt::Outdated),
        (Err(error), _) => Err(interrupt_for(error, &judged)),
    }
}

impl Recording {
    /// An allowed call has no grounds to use up, so it can share a commit with others.
    async fn in_group_commit(self) -> Result<OpenRecord, RecordError> {
        let entry = AuditEntry::judged(&self.judged);
        let record = entry.to_be_sent(&self.client.session, None);
        let id = self.services.store.record(&record, self.admission).await?;

        Ok(self.open(id, None))
    }

    /// A write that has begun runs to its end even if its call is cancelled. It has a task of its
    /// own, so that the record which it makes is still closed, as `not_sent`.
    async fn with_claim(self, grounds: Grounds) -> Result<Option<OpenRecord>, RecordError> {
        let tasks = self.services.background_tasks.clone();

        match tasks.spawn(self.claim_and_record(grounds)).await {
            Ok(recorded) => recorded,
            Err(error) => Err(StoreError::Database(error.to_string()).into()),
        }
    }

    /// It is `None` if the grounds are gone.
    async fn claim_and_record(self, grounds: Grounds) -> Result<Option<OpenRecord>, RecordError> {
        let entry = AuditEntry::judged(&self.judged);
        let session = self.client.session.clone();
        let admission = self.admission;
        let repeats = self.judged.repeats;

        // Any error rolls the claim back.
        let writing = self.services.store.write_async(move |tx| {
            let Claim::Granted(approval) = grounds.claim(tx)? else {
                return Ok(None);
            };

            if let Some(repeat) = repeats
                && let Some(change) = admission.change
                && is_overtaken(tx, change.key, repeat)?
            {
                return Err(RecordError::Stale);
            }

            let id = tx.record(&entry.to_be_sent(&session, approval.as_ref()), admission)?;
            Ok::<_, RecordError>(Some((id, approval)))
        });

        let recorded = writing.await?;
        Ok(recorded.map(|(id, approval)| self.open(id, approval)))
    }

    fn open(self, id: CallId, approval: Option<Approval>) -> OpenRecord {
        let subject = Subject::Call {
            judged: Arc::clone(&self.judged),
            approval: approval.clone(),
        };

        OpenRecord {
            lease: Lease::new(&self.services, self.client, subject, Some(self.started)),
            services: self.services,
            id,
            judged: self.judged,
            approval,
            arrival: self.arrival,
            spent_request: self.spent_request,
            change_key: self.admission.change.map(|change| change.key),
            outcome: Outcome::NotSent,
            result_shape: None,
        }
    }
}

fn admission(judged: &JudgedCall, grounds: &Grounds, change_key: Option<Digest>) -> Admission {
    // Only a person's yes lets a change run while an identical one is in flight. A call that is
    // known to be a repeat has no other grounds, and a plan is approved as a whole.
    let may_repeat = judged.repeats.is_some() || matches!(grounds, Grounds::Plan(..));
    let change = change_key.map(|key| ChangeClaim { key, may_repeat });

    Admission {
        epoch: judged.view.config.epoch,
        sync: judged.decision.changes_data(),
        rate: rate_limit(judged),
        change,
    }
}

fn rate_limit(judged: &JudgedCall) -> Option<RateLimit> {
    // A round is no new call, and a limit must not break off a plan that a person approved whole.
    if judged.call.has_begun() {
        return None;
    }

    let tool = judged.valid()?.tool();
    let key = Digest::of_parts([
        judged.view.principal.as_ref(),
        tool.server.as_bytes(),
        tool.name.as_bytes(),
    ]);

    Some(RateLimit {
        key,
        calls: tool.rate.calls,
        per: tool.rate.per,
    })
}

fn interrupt_for(error: RecordError, judged: &JudgedCall) -> Interrupt {
    let refusal = match (error, &judged.tool) {
        (RecordError::Store(error), _) => Refusal::store_failed(&error),

        (RecordError::RateLimited { retry_after }, Some(tool)) => Refusal::RateLimited {
            tool: tool.name.clone(),
            rate: tool.rate,
            retry_after,
        },

        // The next attempt sees the new configuration, or the identical change that came first.
        _ => return Interrupt::Outdated,
    };

    Interrupt::refuse(judged, refusal)
}
