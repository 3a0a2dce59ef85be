//! Logging a refusal, which turns it into the gate's answer.

use byleave_store::{Admission, RecordError};

use crate::attempt::{Attempt, Interrupt, UnloggedRefusal};
use crate::audit::AuditEntry;
use crate::call::Call;
use crate::refused::Refused;
use crate::services::Ended;

/// Logs the refusal of `call`. If the configuration has changed, the refusal may no longer be
/// right, so nothing is logged and the attempt is outdated.
pub async fn log_refusal(
    attempt: &Attempt<'_>,
    call: &Call,
    unlogged: UnloggedRefusal,
) -> Result<Refused, Interrupt> {
    attempt.check_files()?;

    let call = unlogged.call.as_ref().unwrap_or(call);
    let decision = unlogged.decision.as_ref();
    let entry = AuditEntry::refused(&attempt.view, call, decision, &unlogged.refusal);

    let outcome = unlogged.refusal.status().outcome();
    let record = entry.unsent(
        &attempt.client.session,
        outcome,
        unlogged.request_id.as_deref(),
    );
    let admission = Admission {
        epoch: attempt.view.config.epoch,
        sync: false,
        rate: None,
        change: None,
    };

    match attempt.services.store.record(&record, admission).await {
        Ok(_) => {}
        Err(RecordError::Stale) => return Err(Interrupt::Outdated),
        // The call is refused all the same.
        Err(error) => tracing::error!("cannot record a refusal: {error}"),
    }

    attempt.services.observe(Ended {
        call,
        tool: entry.tool.as_deref(),
        verdict: entry.verdict,
        outcome,
        arrival: attempt.arrival,
    });

    Ok(Refused::new(
        unlogged.refusal,
        unlogged.request_id,
        &attempt.view,
    ))
}
