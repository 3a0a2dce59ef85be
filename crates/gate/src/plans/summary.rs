//! A plan as one call, which is how the log and the inbox's reply treat it.

use std::collections::BTreeSet;
use std::sync::Arc;

use byleave_policy::{Decision, Effect};
use byleave_wire::{Json, object};

use crate::attempt::Interrupt;
use crate::call::Call;
use crate::config::view::View;
use crate::judged::JudgedCall;
use crate::refusal::Refusal;

/// `plan` with its steps as arguments, each redacted as its own row says.
pub fn summarise(view: &View, plan: &Call, reason: &str, steps: &[Call]) -> Call {
    let mut calls = Vec::new();

    for step in steps {
        // Without a row, nothing says which arguments must stay out of the log.
        let tool = view.policy().tool(&view.caller, &step.server, &step.name);
        let arguments: Option<Json> = tool.map(|tool| tool.redacted(&step.arguments));

        calls.push(object! {
            "server" => step.server,
            "name" => step.name,
            "arguments" => arguments,
        });
    }

    Call {
        arguments: object! { "reason" => reason, "calls" => calls },
        ..plan.clone()
    }
}

/// A plan always asks, whatever its steps do.
pub fn judge_plan(
    view: &Arc<View>,
    summary: Call,
    approvers: Vec<String>,
    effects: BTreeSet<Effect>,
) -> JudgedCall {
    JudgedCall {
        view: Arc::clone(view),
        call: summary,
        decision: Decision::for_plan(approvers, effects),
        tool: None,
        hooked: None,
        repeats: None,
        unjournalled: None,
    }
}

/// One step's refusal refuses the whole plan. `position` counts from zero.
pub fn refuse_plan(
    interrupt: Interrupt,
    summary: &Call,
    position: usize,
    step: &Call,
) -> Interrupt {
    let Interrupt::Refuse(unlogged) = interrupt else {
        return interrupt;
    };

    let refusal = Refusal::PlanStep {
        number: position + 1,
        tool: step.name.clone(),
        refusal: Box::new(unlogged.refusal),
    };

    Interrupt::refuse_unjudged(summary.clone(), refusal)
}
