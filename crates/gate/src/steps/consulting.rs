//! Validating a tool call, and letting the map's hooks have their say on it.

use std::sync::Arc;

use byleave_policy::{Hook, Tool, ValidCall, Verdict};
use byleave_wire::{Json, random_id};

use crate::attempt::{Attempt, Interrupt};
use crate::call::Call;
use crate::config::view::View;
use crate::excerpt::Excerpt;
use crate::hooks::output::HookOutput;
use crate::hooks::run::HookRunner;
use crate::judged::HookedCall;
use crate::refusal::Refusal;

/// Sets the forced arguments, and checks all of them against the pinned schema.
pub fn validate(view: &View, tool: &Arc<Tool>, arguments: Json) -> Result<ValidCall, Refusal> {
    let prepared = view.policy().prepare(&view.caller, tool, arguments);
    prepared.map_err(|invalid| Refusal::Invalid(Box::new(invalid)))
}

/// Asks every hook that matches the tool. Most tools have none.
pub async fn consult_hooks(
    attempt: &Attempt<'_>,
    call: &Call,
    valid: ValidCall,
) -> Result<HookedCall, Interrupt> {
    let tool = Arc::clone(valid.tool());
    let hooks = attempt.view.policy().hooks(&tool);

    let hooked = HookedCall {
        asked: valid.arguments().clone(),
        confirmed: valid.confirmed(),
        opinions: Vec::new(),
        valid,
    };

    if hooks.is_empty() {
        return Ok(hooked);
    }

    // A hook is a program, so one that has just been edited out of the map must not run.
    attempt.check_files()?;

    // Boxing keeps the future of a call without hooks small.
    Box::pin(consult_each(attempt, call, hooks, hooked)).await
}

/// Each hook may rewrite the arguments once, in the map's order. The hooks before the last rewrite
/// are then asked again, so that no rewrite slips past one of them or inherits its allow.
async fn consult_each(
    attempt: &Attempt<'_>,
    call: &Call,
    hooks: &[Hook],
    mut hooked: HookedCall,
) -> Result<HookedCall, Interrupt> {
    let runner = HookRunner {
        store: &attempt.services.store,
        dirs: &attempt.services.dirs,
        view: &attempt.view,
        use_id: random_id(),
    };

    let mut last_rewriter = 0;
    for (position, hook) in hooks.iter().enumerate() {
        let output = consult(&runner, hook, call, &hooked.valid).await?;

        let rewrite = other_arguments(&output, &hooked.valid).cloned();

        if rewrite.is_some() {
            hooked
                .opinions
                .retain(|opinion| opinion.verdict != Verdict::Allow);
            last_rewriter = position;
        }
        if let Some(opinion) = output.opinion {
            hooked.opinions.push(opinion);
        }
        if let Some(arguments) = rewrite {
            apply_rewrite(&attempt.view, call, &mut hooked, &arguments)?;
        }
    }

    for hook in &hooks[..last_rewriter] {
        let output = consult(&runner, hook, call, &hooked.valid).await?;
        let wants_other_arguments = other_arguments(&output, &hooked.valid).is_some();

        // An allow that comes with a rewrite is for a call that will not be sent.
        if let Some(opinion) = output.opinion
            && !(wants_other_arguments && opinion.verdict == Verdict::Allow)
        {
            hooked.opinions.push(opinion);
        }
    }

    Ok(hooked)
}

fn apply_rewrite(
    view: &View,
    call: &Call,
    hooked: &mut HookedCall,
    arguments: &Json,
) -> Result<(), Interrupt> {
    let tool = Arc::clone(hooked.valid.tool());

    // Reasons are redacted by the final arguments, which will no longer hold what these quote.
    for opinion in &mut hooked.opinions {
        opinion.reason = tool.text_for_log(hooked.valid.arguments(), &opinion.reason);
    }

    hooked.valid = validate(view, &tool, arguments.clone())
        .map_err(|refusal| refuse_with(call, arguments, refusal))?;

    Ok(())
}

async fn consult(
    runner: &HookRunner<'_>,
    hook: &Hook,
    call: &Call,
    valid: &ValidCall,
) -> Result<HookOutput, Interrupt> {
    runner.run(hook, valid).await.map_err(|error| {
        let refusal = Refusal::Hook {
            origin: hook.origin.clone(),
            what: Excerpt::about(valid, error.to_string()),
        };

        refuse_with(call, valid.arguments(), refusal)
    })
}

/// The hook's rewrite, if it changes anything.
fn other_arguments<'a>(output: &'a HookOutput, valid: &ValidCall) -> Option<&'a Json> {
    let rewrite = output.rewrite.as_ref()?;

    if rewrite == valid.arguments() {
        return None;
    }

    Some(rewrite)
}

/// Refuses the call, and logs it with the arguments that it had by then.
fn refuse_with(call: &Call, arguments: &Json, refusal: Refusal) -> Interrupt {
    let rewritten = Call {
        arguments: arguments.clone(),
        ..call.clone()
    };

    Interrupt::refuse_unjudged(rewritten, refusal)
}
