//! What an approval is bound to, and the check that none of it has changed.

use std::io;
use std::path::PathBuf;

use byleave_policy::{Audience, CallTemplate, Effect, ValidCall};
use byleave_wire::mcp::META;
use byleave_wire::{Digest, Json};

use super::executing::{check_ready, judge_for, prepare};
use super::grounds::{Grounds, Permitted};
use super::recording::record;
use super::refusing::log_refusal;
use crate::approvals::bound_file::{BoundFile, FolderBinding};
use crate::approvals::ledger;
use crate::approvals::request::{Approver, Guard, Step};
use crate::attempt::{Attempt, Interrupt};
use crate::authorized::Authorized;
use crate::call::Call;
use crate::conflict::Conflict;
use crate::excerpt::Excerpt;
use crate::executor::Executor;
use crate::judged::JudgedCall;
use crate::refusal::{GuardFailure, Refusal};
use crate::wording;

/// A stored step, and who has said yes to it.
pub struct Approved<'a> {
    pub request_id: &'a str,
    pub step: &'a Step,
    pub approver: Approver<'a>,
}

/// The call as the approver will see it, with the state of the world that it depends on.
pub async fn bind<E: Executor>(
    attempt: &Attempt<'_>,
    judged: &JudgedCall,
    executor: &E,
) -> Result<Step, Interrupt> {
    check_ready(judged, executor).await?;

    let files = observe_files(judged).await?;
    let guard = run_guard(attempt, judged, executor).await?;

    Ok(Step {
        files,
        guard,
        ..judged.to_step()
    })
}

/// Refuses the call unless it is still what was approved. A conflict voids the request for good.
pub async fn check_binding<E: Executor>(
    attempt: &Attempt<'_>,
    judged: &JudgedCall,
    approved: Approved<'_>,
    executor: &E,
) -> Result<(), Interrupt> {
    let Some(conflict) = find_conflict(attempt, judged, &approved, executor).await? else {
        return Ok(());
    };

    Err(refuse_for_conflict(attempt, judged, approved.request_id, conflict).await)
}

/// Stores that the request will never run, and gives the refusal of the call that came for it.
pub async fn refuse_for_conflict(
    attempt: &Attempt<'_>,
    judged: &JudgedCall,
    request_id: &str,
    conflict: Conflict,
) -> Interrupt {
    let id = request_id.to_owned();
    let words = conflict.render(Audience::Agent);
    let marking = attempt.write(move |tx| ledger::mark_conflict(tx, &id, &words));

    match marking.await {
        Ok(()) => Interrupt::refuse(judged, Refusal::Conflict(conflict)).about(request_id),
        Err(interrupt) => interrupt,
    }
}

async fn find_conflict<E: Executor>(
    attempt: &Attempt<'_>,
    judged: &JudgedCall,
    approved: &Approved<'_>,
    executor: &E,
) -> Result<Option<Conflict>, Interrupt> {
    let step = approved.step;

    if let Err(conflict) = judged.compare_with(step, approved.approver) {
        return Ok(Some(conflict));
    }

    // A server's slow start must not come between these checks and the call.
    check_ready(judged, executor).await?;

    let guard_now = run_guard(attempt, judged, executor).await?;
    let result_of = |guard: &Option<Guard>| guard.as_ref().map(|guard| guard.result);
    if result_of(&guard_now) != result_of(&step.guard) {
        let tool = step.tool.clone();
        return Ok(Some(Conflict::GuardChanged { tool }));
    }

    let files_now = observe_files(judged).await?;
    for (position, file) in files_now.iter().enumerate() {
        if step.files.get(position) != Some(file) {
            let path = Excerpt::derived_from(judged.valid(), file.path.display().to_string());
            return Ok(Some(Conflict::FileChanged(path)));
        }
    }

    Ok(None)
}

async fn observe_files(judged: &JudgedCall) -> Result<Vec<BoundFile>, Interrupt> {
    let paths: Vec<PathBuf> = judged
        .changed_paths()
        .into_iter()
        .map(PathBuf::from)
        .collect();
    if paths.is_empty() {
        return Ok(Vec::new());
    }

    let folders = if judged.decision.effects.contains(&Effect::Delete) {
        FolderBinding::Contents
    } else {
        FolderBinding::Existence
    };

    let observing = tokio::task::spawn_blocking(move || {
        let files = paths.iter().map(|path| BoundFile::observe(path, folders));
        files.collect::<io::Result<Vec<_>>>()
    });
    let observed = observing.await.map_err(io::Error::other).flatten();

    observed.map_err(|error| Interrupt::refuse(judged, Refusal::CannotBind(error.to_string())))
}

/// Runs the tool's guard, if it has one. The guard is a call like any other, and is logged.
async fn run_guard<E: Executor>(
    attempt: &Attempt<'_>,
    judged: &JudgedCall,
    executor: &E,
) -> Result<Option<Guard>, Interrupt> {
    let Some(guarded) = judged.valid() else {
        return Ok(None);
    };
    let Some(template) = &guarded.tool().guard else {
        return Ok(None);
    };

    let failed = |how: GuardFailure| {
        let guard = template.tool.clone();
        Interrupt::refuse(judged, Refusal::Guard { guard, how })
    };
    let call = guard_call(guarded, template).map_err(failed)?;

    let result = match Box::pin(read(attempt, &call, executor)).await {
        Ok(GuardRead::Result(result)) => result,
        Ok(GuardRead::Failed(how)) => return Err(failed(how)),
        Err(Interrupt::Outdated) => return Err(Interrupt::Outdated),
        Err(Interrupt::Refuse(unlogged)) => {
            let refused = log_refusal(attempt, &call, *unlogged).await?;
            return Err(failed(refusal_of_guard(guarded, refused.refusal())));
        }
    };

    Ok(Some(Guard {
        tool: call.name,
        arguments: call.arguments,
        result: Digest::of_json(&result.without(&[META])),
    }))
}

enum GuardRead {
    Result(Json),
    Failed(GuardFailure),
}

fn guard_call(guarded: &ValidCall, template: &CallTemplate) -> Result<Call, GuardFailure> {
    let arguments = template
        .fill(guarded.arguments(), None)
        .map_err(|why| GuardFailure::Unfilled(why.to_string()))?;

    Ok(Call {
        derived_from: Some(guarded.clone()),
        ..Call::tool(&guarded.tool().server, &template.tool, arguments)
    })
}

async fn read<E: Executor>(
    attempt: &Attempt<'_>,
    call: &Call,
    executor: &E,
) -> Result<GuardRead, Interrupt> {
    let judged = judge_for(attempt, call, executor).await?;
    if !judged.is_allowed() || judged.decision.changes_data() {
        return Ok(GuardRead::Failed(GuardFailure::NotAnAllowedRead));
    }

    let handle = prepare(&judged, executor).await?;
    let record = record(attempt, Permitted::new(judged, Grounds::Map), None).await?;

    Ok(
        match executor.read_guard(Authorized::new(handle, record)).await {
            Some(result) => GuardRead::Result(result),
            None => GuardRead::Failed(GuardFailure::NoResult),
        },
    )
}

/// The guard's reasons quote its arguments, which come from those of the guarded call.
fn refusal_of_guard(guarded: &ValidCall, refusal: &Refusal) -> GuardFailure {
    let for_agent = wording::explain(refusal, Audience::Agent);
    let for_log = Excerpt::derived_from(Some(guarded), wording::explain(refusal, Audience::Log));

    GuardFailure::Refused(Excerpt::new(
        for_agent,
        for_log.render(Audience::Log).to_owned(),
    ))
}
