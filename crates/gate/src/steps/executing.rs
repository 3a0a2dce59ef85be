//! The steps that involve a call's executor.

use super::judging::judge_call;
use super::looking_up::hidden;
use crate::attempt::{Attempt, Interrupt};
use crate::call::Call;
use crate::executor::Executor;
use crate::journalling::ask_if_no_room;
use crate::judged::JudgedCall;

/// Judges a call that this executor is to run.
pub async fn judge_for<E: Executor>(
    attempt: &Attempt<'_>,
    call: &Call,
    executor: &E,
) -> Result<JudgedCall, Interrupt> {
    if !executor.serves(&attempt.view, &call.server) {
        return Err(hidden(call).into());
    }

    let mut judged = judge_call(attempt, call).await?;
    if judged.decision.changes_data() {
        Box::pin(ask_if_no_room(&attempt.services.dirs, &mut judged)).await;
    }
    Ok(judged)
}

pub async fn check_ready<E: Executor>(judged: &JudgedCall, executor: &E) -> Result<(), Interrupt> {
    let readiness = executor.check_ready(judged).await;
    readiness.map_err(|why| Interrupt::refuse(judged, why.into_refusal(judged)))
}

pub async fn prepare<E: Executor>(
    judged: &JudgedCall,
    executor: &E,
) -> Result<E::Handle, Interrupt> {
    let handle = executor.prepare(judged).await;
    handle.map_err(|why| Interrupt::refuse(judged, why.into_refusal(judged)))
}
