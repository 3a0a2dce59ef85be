//! From a call to its verdict. A denial stops here.

use std::sync::Arc;

use byleave_policy::{Decision, Facts, Tool, Verdict};
use byleave_wire::Json;

use super::consulting::{consult_hooks, validate};
use super::looking_up::{Found, look_up};
use crate::attempt::{Attempt, Interrupt};
use crate::call::Call;
use crate::config::view::View;
use crate::judged::{HookedCall, JudgedCall};
use crate::refusal::Refusal;

/// Looks the call up, validates it, consults its hooks and judges it.
pub async fn judge_call(attempt: &Attempt<'_>, call: &Call) -> Result<JudgedCall, Interrupt> {
    let view = &attempt.view;
    let facts = attempt.facts()?;

    let tool = match look_up(view, call, &facts)? {
        Found::Tool(tool) => tool,
        Found::Task(tool) => return Ok(exposed(view, call, Some(tool))),
        Found::Exposed => return Ok(exposed(view, call, None)),
    };

    let valid = validate(view, &tool, call.arguments.clone())?;
    let hooked = consult_hooks(attempt, call, valid).await?;

    judge_hooked(view, call.clone(), hooked, &facts)
}

/// Judges the call with the bytes that were stored for it, since those are what will be sent.
pub fn judge_stored_arguments(
    attempt: &Attempt<'_>,
    judged: JudgedCall,
    stored: &Json,
) -> Result<JudgedCall, Interrupt> {
    if judged.call.arguments.bytes() == stored.bytes() {
        return Ok(judged);
    }

    let call = Call {
        arguments: stored.clone(),
        ..judged.call.clone()
    };

    let mut again = judge_again(&attempt.view, &judged, call, &attempt.facts()?)?;

    // The policy knows nothing of changes in flight or the journal, so what was found must stay.
    if let Some(repeat) = judged.repeats {
        again.ask_about(repeat);
    }
    if let Some(why) = judged.unjournalled {
        again.ask_about_journal(why);
    }

    Ok(again)
}

/// Judges `call` under `view`, with the opinions that the hooks gave on `earlier`. No hook runs.
pub fn judge_again(
    view: &Arc<View>,
    earlier: &JudgedCall,
    call: Call,
    facts: &dyn Facts,
) -> Result<JudgedCall, Interrupt> {
    let tool = match look_up(view, &call, facts)? {
        Found::Tool(tool) => tool,
        Found::Task(tool) => return Ok(exposed(view, &call, Some(tool))),
        Found::Exposed => return Ok(exposed(view, &call, None)),
    };

    // INVARIANT: no tool call is judged unless its hooks have been consulted.
    let Some(hooked) = earlier.hooked.clone() else {
        return Err(Interrupt::Outdated);
    };

    let hooked = HookedCall {
        valid: validate(view, &tool, call.arguments.clone())?,
        ..hooked
    };
    judge_hooked(view, call, hooked, facts)
}

fn judge_hooked(
    view: &Arc<View>,
    mut call: Call,
    hooked: HookedCall,
    facts: &dyn Facts,
) -> Result<JudgedCall, Interrupt> {
    call.arguments = hooked.valid.arguments().clone();

    let policy = view.policy();
    let decision = match policy.judge(&view.caller, &hooked.valid, &hooked.opinions, facts) {
        Ok(decision) => decision,
        Err(invalid) => {
            return Err(Interrupt::refuse_unjudged(
                call,
                Refusal::Invalid(Box::new(invalid)),
            ));
        }
    };

    let judged = JudgedCall {
        view: Arc::clone(view),
        call,
        decision,
        tool: Some(Arc::clone(hooked.valid.tool())),
        hooked: Some(hooked),
        repeats: None,
        unjournalled: None,
    };

    if judged.decision.verdict == Verdict::Deny {
        return Err(Interrupt::refuse(&judged, denial(view, &judged.decision)));
    }

    Ok(judged)
}

fn denial(view: &View, decision: &Decision) -> Refusal {
    let obtainable_grants = if view.identity.can_step_up {
        decision.missing_grants.clone()
    } else {
        Vec::new()
    };

    Refusal::Denied {
        because: decision.because.clone(),
        obtainable_grants,
    }
}

fn exposed(view: &Arc<View>, call: &Call, tool: Option<Arc<Tool>>) -> JudgedCall {
    JudgedCall {
        view: Arc::clone(view),
        call: call.clone(),
        decision: Decision::exposed(),
        tool,
        hooked: None,
        repeats: None,
        unjournalled: None,
    }
}
