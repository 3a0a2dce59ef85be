//! Submitting a plan. Every step is judged and bound, and none of them runs.

use std::collections::BTreeSet;
use std::convert::Infallible;

use byleave_policy::{Connection, Effect, Tool};

use super::summary::{judge_plan, refuse_plan, summarise};
use crate::approvals::bound_file::BoundFile;
use crate::approvals::request::{Request, Step, Undo};
use crate::attempt::{Attempt, Interrupt};
use crate::authorization::Authorization;
use crate::call::Call;
use crate::config::view::View;
use crate::executor::Executor;
use crate::judged::JudgedCall;
use crate::pending::{Pending, Prospect};
use crate::refusal::Refusal;
use crate::steps::asking::{Ask, examine, find_identical, open_request};
use crate::steps::binding::bind;
use crate::steps::executing::judge_for;
use crate::steps::repeats::ask_if_repeat;

/// Several tool calls that an agent submits for one approval.
pub struct Proposal {
    /// What the plan is for, in the agent's own words.
    pub reason: String,
    pub steps: Vec<Call>,
}

/// One attempt at submitting a plan. The result is never authorized.
pub(crate) async fn attempt_proposal<E: Executor>(
    attempt: Attempt<'_>,
    plan: &Call,
    proposal: &Proposal,
    executor: &E,
) -> Result<Authorization<Infallible>, Interrupt> {
    let view = &attempt.view;
    let summary = summarise(view, plan, &proposal.reason, &proposal.steps);

    let mut steps = Vec::new();
    for (position, call) in proposal.steps.iter().enumerate() {
        let judged = judge_step(&attempt, call, executor).await;
        steps.push(judged.map_err(|stop| refuse_plan(stop, &summary, position, call))?);
    }

    let approvers = common_approvers(view, &steps);
    if approvers.is_empty() {
        return Err(Interrupt::refuse_unjudged(
            summary,
            Refusal::NoCommonApprover,
        ));
    }

    let whole = judge_plan(view, summary, approvers, all_effects(&steps));
    let ask = Ask::plan(&proposal.reason, &steps);
    let request = find_or_open(&attempt, &whole, ask, &steps, executor).await?;

    let prospect = Prospect::NotToBeHeld;
    let pending = Pending::new(&attempt, whole, request, prospect, E::RESUME_TOOL).await;
    Ok(Authorization::Pending(pending))
}

async fn judge_step<E: Executor>(
    attempt: &Attempt<'_>,
    call: &Call,
    executor: &E,
) -> Result<JudgedCall, Interrupt> {
    // A step is a new tool call, whatever else the given one claims to be.
    let call = Call::tool(&call.server, &call.name, call.arguments.clone());
    let judged = judge_for(attempt, &call, executor).await?;

    ask_if_repeat(attempt, judged).await
}

async fn find_or_open<E: Executor>(
    attempt: &Attempt<'_>,
    whole: &JudgedCall,
    ask: Ask,
    steps: &[JudgedCall],
    executor: &E,
) -> Result<Request, Interrupt> {
    let void_request = match find_identical(attempt, &ask).await? {
        Some(request) if request.has_lost_its_approver(&attempt.view.config.directory) => {
            Some(request)
        }
        Some(request) => {
            examine(attempt, whole, &request).await?;
            return Ok(request);
        }
        None => None,
    };

    let mut bound_steps = Vec::new();
    for (position, judged) in steps.iter().enumerate() {
        let binding = bind(attempt, judged, executor).await;
        let mut step =
            binding.map_err(|stop| refuse_plan(stop, &whole.call, position, &judged.call))?;

        step.undo = choose_undo(judged, &step, &whole.decision.approvers);
        bound_steps.push(step);
    }

    let (request, _) = open_request(attempt, whole, ask, bound_steps, void_request).await?;
    Ok(request)
}

fn all_effects(steps: &[JudgedCall]) -> BTreeSet<Effect> {
    let effects = steps.iter().flat_map(|step| &step.decision.effects);
    effects.copied().collect()
}

/// The people who may approve every step that asks, or every step if none of them asks.
fn common_approvers(view: &View, steps: &[JudgedCall]) -> Vec<String> {
    let mut lists = Vec::new();

    for step in steps {
        if !step.is_allowed() {
            lists.push(step.decision.approvers.clone());
        }
    }

    if lists.is_empty() {
        for tool in steps.iter().filter_map(JudgedCall::tool) {
            lists.push(approvers_of(view, tool));
        }
    }

    let mut common = lists.first().cloned().unwrap_or_default();
    common.retain(|person| lists.iter().all(|list| list.contains(person)));
    common
}

/// How the plan will take this step back if a later one fails.
fn choose_undo(judged: &JudgedCall, step: &Step, approvers: &[String]) -> Undo {
    let view = &judged.view;

    if !judged.decision.changes_data() {
        return Undo::NotNeeded;
    }

    if let Some(undo) = judged.tool().and_then(|tool| tool.undo.as_ref()) {
        let Some(undo_tool) = view.policy().tool(&view.caller, &step.server, &undo.tool) else {
            return Undo::Impossible;
        };

        // The plan's approval will answer for the undo, whichever of its approvers gives it.
        let may_undo = approvers_of(view, &undo_tool);
        if !approvers.iter().all(|person| may_undo.contains(person)) {
            return Undo::Impossible;
        }

        return Undo::Call {
            tool: undo.tool.clone(),
            arguments: undo.arguments.clone(),
        };
    }

    if changes_only_local_files(view, step) {
        Undo::Files
    } else {
        Undo::Impossible
    }
}

fn changes_only_local_files(view: &View, step: &Step) -> bool {
    let server = view.policy().map().servers.get(&step.server);
    let is_local =
        server.is_some_and(|server| matches!(server.connection, Connection::Command { .. }));

    let is_file_effect =
        |effect: &Effect| matches!(effect, Effect::Read | Effect::Write | Effect::Delete);

    is_local
        && !step.is_unjournalled
        && step.effects.iter().all(is_file_effect)
        && !step.files.is_empty()
        && step.files.iter().all(BoundFile::is_plain)
}

fn approvers_of(view: &View, tool: &Tool) -> Vec<String> {
    view.policy().approvers(&view.caller, tool)
}
