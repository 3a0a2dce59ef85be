//! Several calls under one approval, run once, and taken back if one fails.

mod account;
mod execution;
mod snapshots;

use byleave_policy::{Connection, Effect, Verdict};
use byleave_wire::{Exchange, Json, Kind, object};

pub use account::Progress;

use crate::approvals::{FileState, Request, State, Step, Undo};
use crate::own_tools;
use crate::pipeline::{Asked, Call, Judged, Refusal, Status, Stop, Turn};

const MAX_STEPS: usize = 1000;

/// `byleave_plan`: judges every step, stores the request, and runs nothing.
pub async fn submit(turn: &Turn<'_>, call: Call) -> Result<Json, Stop> {
    let (reason, calls) = look_up(turn, &call)?;
    let summary = summary(&call, &reason, calls.iter());
    let exchange = Exchange::default();
    let mut judged = Vec::new();
    for (position, step) in calls.into_iter().enumerate() {
        judged.push(
            turn.errand(&exchange)
                .decide(step)
                .await
                .map_err(|stop| of_step(stop, position, &summary))?,
        );
    }
    let approvers = common_approvers(turn, &judged).ok_or_else(|| {
        Refusal::new(
            Status::Invalid,
            &summary,
            "no one person may approve every step. Split the plan by approver",
        )
    })?;
    let (whole, asked) = (
        Judged::plan(summary, approvers, &judged),
        Asked::plan(&reason, &judged),
    );
    if let Some(request) = turn.find_request(&whole, &asked).await? {
        if !matches!(request.state, State::Pending | State::Approved(_)) {
            turn.await_answer(&whole, &request).await?;
        }
        return Err(turn.not_yet(&whole, &request).await.into());
    }
    let mut steps = Vec::new();
    for (position, judged) in judged.iter().enumerate() {
        let binding = async { turn.ready_to_ask(judged).await.and(turn.bind(judged).await) };
        let step = binding
            .await
            .map_err(|stop| of_step(stop, position, whole.call()))?;
        steps.push(Step {
            undo: way_back(turn, judged, &step, &whole.ruling().approvers),
            ..step
        });
    }
    Err(turn.open_request(&whole, asked, steps).await)
}

/// `byleave_resume` for a plan.
pub async fn resume(turn: &Turn<'_>, call: Call, request: Request) -> Result<Json, Stop> {
    if let State::Spent {
        finished: false, ..
    } = request.state
    {
        let id = request.id.clone();
        let progress = turn.read(&call, move |tx| Progress::load(tx, &id)).await?;
        let refusal = Refusal::new(
            Status::OutcomeUnknown,
            &call,
            "the plan was begun before, and has not finished",
        )
        .about(&request);
        return Err(refusal.answered_by(progress.cut_off(&request)).into());
    }
    let calls = request
        .steps
        .iter()
        .map(|step| turn.call_of_step(step))
        .collect::<Result<Vec<_>, _>>()?;
    let summary = summary(
        &call,
        request.plan_reason.as_deref().unwrap_or_default(),
        calls.iter(),
    );
    let permit = turn
        .permit_plan(
            Judged::plan(summary, request.approvers.clone(), &[]),
            &request,
        )
        .await?;
    execution::run(turn, permit, request).await
}

fn look_up(turn: &Turn<'_>, plan: &Call) -> Result<(String, Vec<Call>), Stop> {
    // Until the rows are known, nothing says which arguments must stay out of the log.
    let invalid = |why: String| {
        Stop::from(Refusal::new(
            Status::Invalid,
            &Call {
                arguments: Json::default(),
                ..plan.clone()
            },
            why,
        ))
    };
    let reason = plan
        .arguments
        .get_str("reason")
        .ok_or_else(|| invalid("a plan needs a `reason`".into()))?;
    let calls = plan.arguments.get("calls").filter(|calls| {
        calls.kind() == Kind::Array && (1..=MAX_STEPS).contains(&calls.items().count())
    });
    let calls = calls
        .ok_or_else(|| invalid(format!("`calls` must be a list of 1 to {MAX_STEPS} calls")))?;
    let calls = calls.items().zip(1..).map(|(call, number)| {
        let name = call.get_str("name").unwrap_or_default();
        let tool = turn
            .view
            .tool(&name)
            .ok_or_else(|| invalid(format!("step {number}: unknown tool {name:.100}")))?;
        let arguments = call.get("arguments").unwrap_or_default();
        if !arguments.is_object()
            || call
                .members()
                .any(|(key, _)| key != "name" && key != "arguments")
        {
            return Err(invalid(format!(
                "step {number} must have only a `name` and an object of `arguments`"
            )));
        }
        Ok(Call::of_tool(tool, arguments))
    });
    Ok((reason.into(), calls.collect::<Result<_, _>>()?))
}

/// The plan as the log holds it, with each row's redactions.
fn summary<'a>(call: &Call, reason: &str, steps: impl Iterator<Item = &'a Call>) -> Call {
    let logged = |step: &Call| {
        object! { "server" => step.server, "name" => step.name, "arguments" => step.tool.as_ref().map(|tool| tool.redacted(&step.arguments)) }
    };
    let arguments =
        object! { "reason" => reason, "calls" => steps.map(logged).collect::<Vec<_>>() };
    Call {
        name: own_tools::PLAN.to_owned(),
        arguments,
        ..call.clone()
    }
}

/// One step's refusal refuses the whole plan.
fn of_step(stop: Stop, position: usize, plan: &Call) -> Stop {
    let Stop::Refused(mut refusal) = stop else {
        return stop;
    };
    refusal.why = format!(
        "step {} of the plan ({}): {}",
        position + 1,
        refusal.call.name,
        refusal.why
    );
    refusal.ruling = None;
    // With a redacted argument, the step's own row must stay in charge of what the log keeps.
    if refusal
        .call
        .tool
        .as_ref()
        .is_none_or(|tool| tool.redacted(&refusal.call.arguments) == refusal.call.arguments)
    {
        refusal.call = plan.clone();
    }
    Stop::Refused(refusal)
}

/// Those who may approve every step that asks, or, if none does, every step.
fn common_approvers(turn: &Turn<'_>, steps: &[Judged]) -> Option<Vec<String>> {
    let asks = |step: &&Judged| step.ruling().verdict == Verdict::Ask;
    let lists: Vec<Vec<String>> = if steps.iter().any(|step| asks(&step)) {
        steps
            .iter()
            .filter(asks)
            .map(|step| step.ruling().approvers.clone())
            .collect()
    } else {
        steps
            .iter()
            .filter_map(|step| Some(turn.approvers(step.call().tool.as_ref()?)))
            .collect()
    };
    let common = lists.into_iter().reduce(|common, list| {
        common
            .into_iter()
            .filter(|person| list.contains(person))
            .collect()
    });
    common.filter(|common| !common.is_empty())
}

fn way_back(turn: &Turn<'_>, judged: &Judged, step: &Step, approvers: &[String]) -> Undo {
    if !judged.ruling().changes_data() {
        return Undo::NotNeeded;
    }
    if let Some(undo) = judged
        .call()
        .tool
        .as_ref()
        .and_then(|tool| tool.undo.as_ref())
    {
        let may_undo = |tool: &std::sync::Arc<_>| {
            approvers
                .iter()
                .all(|person| turn.approvers(tool).contains(person))
        };
        return match turn
            .view
            .real_tool(&step.server, &undo.tool)
            .filter(may_undo)
        {
            Some(_) => Undo::Call {
                tool: undo.tool.clone(),
                arguments: undo.arguments.clone(),
            },
            None => Undo::Impossible,
        };
    }
    let server = turn.view.policy().map().servers.get(&step.server);
    let is_local =
        server.is_some_and(|server| matches!(server.connection, Connection::Command { .. }));
    let only_touches_files = step
        .effects
        .iter()
        .all(|effect| matches!(effect, Effect::Read | Effect::Write | Effect::Delete));
    let has_snapshots = !step.files.is_empty()
        && step
            .files
            .iter()
            .all(|file| matches!(file.state, FileState::Absent | FileState::File(_)));
    if is_local && only_touches_files && has_snapshots {
        Undo::Files
    } else {
        Undo::Impossible
    }
}
