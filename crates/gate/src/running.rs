//! A call that is in the log and has no outcome yet.

use std::sync::Arc;

use byleave_store::{CallId, ChangeEnd, Ending, Outcome, StoreError};
use byleave_wire::rpc::Answer;
use byleave_wire::{Digest, Json, random_id};

use crate::approvals::ledger;
use crate::approvals::request::Approval;
use crate::approvals::round::{Questions, RoundBinding, StoredRound};
use crate::audit;
use crate::judged::JudgedCall;
use crate::lease::Lease;
use crate::moment::Moment;
use crate::refusal::Refusal;
use crate::refused::Refused;
use crate::services::{Ended, Services};

/// A call that has been handed to its executor. [`Self::finish`] closes it.
///
/// If it is dropped instead, it is logged as cancelled. For a change that had begun, that is an
/// unknown outcome, so an identical change then asks a person.
#[must_use = "dropping this logs the call as cancelled"]
pub struct RunningCall {
    pub(crate) record: OpenRecord,
}

/// Writes the call's outcome when it is dropped, so no path through the code can leave it out.
pub(crate) struct OpenRecord {
    pub services: Arc<Services>,
    pub id: CallId,
    pub judged: Arc<JudgedCall>,
    pub approval: Option<Approval>,
    pub lease: Lease,
    pub arrival: Moment,
    /// The id of the request that the call has used up.
    pub spent_request: Option<String>,
    /// The key of the row that the call has claimed among the changes in flight.
    pub change_key: Option<Digest>,
    /// The outcome to write, unless a later step knows better.
    pub outcome: Outcome,
    pub result_shape: Option<Json>,
}

impl RunningCall {
    /// The number of its record in the log.
    pub fn id(&self) -> CallId {
        self.record.id
    }

    /// The call, with the arguments to send.
    pub fn judged(&self) -> &JudgedCall {
        &self.record.judged
    }

    /// The approval on which it runs, if it needed one.
    pub fn approval(&self) -> Option<&Approval> {
        self.record.approval.as_ref()
    }

    /// The permission that an executor with a queue must ask before every write for this call.
    pub fn lease(&self) -> Lease {
        self.record.lease.clone()
    }

    /// What to tell the agent when the lease has said no. Finish with [`Outcome::NotSent`].
    pub fn withdrawn(&self) -> Refused {
        self.record.withdrawn()
    }

    /// Stores the questions that the server has asked, and returns the id of the new round.
    pub async fn open_round(
        &self,
        binding: &RoundBinding<'_>,
        questions: Questions,
    ) -> Result<String, StoreError> {
        let judged = self.judged();
        let round = StoredRound {
            binding: binding.digest(judged.view.principal),
            step: judged.to_step(),
            approval: self.record.approval.clone(),
            server_state: questions.server_state,
            asked: questions.keys,
        };

        let store = &self.record.services.store;
        let saving = store.write_async(move |tx| {
            let id = random_id();
            round.save(tx, &id)?;
            Ok(id)
        });

        saving.await
    }

    /// Logs how the call ended. Of `answer`, the log keeps only the size and the kinds of parts.
    ///
    /// For a change, this returns once every process can see that it has ended. Reply only then,
    /// or the client's next identical change may be taken for a repeat of one that still runs.
    pub async fn finish(self, outcome: Outcome, answer: &Answer) {
        self.finish_with_shape(outcome, audit::shape_of(answer))
            .await;
    }

    /// As [`Self::finish`], with what the log is to keep of the result.
    pub(crate) async fn finish_with_shape(self, outcome: Outcome, shape: Json) {
        let mut record = self.record;
        record.outcome = outcome;
        record.result_shape = Some(shape);

        let services = Arc::clone(&record.services);
        let spent_request = record.spent_request.take();
        let has_claim = record.change_key.is_some();
        drop(record);

        if has_claim {
            services.store.flush().await;
        }

        if let Some(id) = spent_request {
            Box::pin(close_request(&services, id, outcome)).await;
        }
    }
}

/// Notes in a request what has become of the call that used its approval.
async fn close_request(services: &Services, id: String, outcome: Outcome) {
    // Such a request stays unfinished, which is what resuming it then reports.
    if outcome == Outcome::Unknown {
        return;
    }

    let closing = services.store.write_async(move |tx| match outcome {
        Outcome::NotSent => ledger::mark_never_sent(tx, &id),
        _ => ledger::finish(tx, &id),
    });

    if let Err(error) = closing.await {
        tracing::error!("cannot store how a call ended: {error}");
    }
}

impl OpenRecord {
    pub fn withdrawn(&self) -> Refused {
        Refused::new(Refusal::Withdrawn, None, &self.judged.view)
    }
}

impl Drop for OpenRecord {
    fn drop(&mut self) {
        let has_begun = self.lease.end();

        let change_end = match self.outcome {
            Outcome::NotSent | Outcome::Failed => ChangeEnd::NotSent,
            Outcome::Cancelled if !has_begun => ChangeEnd::NotSent,
            // A client that gives a change up often sends it again, and the first may have run.
            Outcome::Cancelled | Outcome::Unknown => ChangeEnd::Unknown,
            _ => ChangeEnd::Known,
        };

        self.services.store.record_outcome(Ending {
            call: self.id,
            outcome: self.outcome,
            result: self.result_shape.take(),
            change: self.change_key.map(|key| (key, change_end)),
        });

        self.services.observe(Ended {
            call: &self.judged.call,
            tool: self.judged.tool.as_deref(),
            verdict: self.judged.decision.verdict,
            outcome: self.outcome,
            arrival: self.arrival,
        });
    }
}
