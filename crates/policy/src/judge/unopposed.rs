//! The verdict on a call that nothing denies or asks about. Its effects and the allow rules decide.

use super::analysis::CallAnalysis;
use super::{LayerCall, allow};
use crate::{Cause, Confirm, Confirmation, Decision, Effect, Reason};

/// `hook_allow` is a hook's allow, which counts as one more allow rule.
pub(super) fn decide(
    call: LayerCall,
    analysis: &CallAnalysis,
    hook_allow: Option<&Reason>,
) -> Decision {
    let confirmation = call.applied_tool.server_config.confirmation;

    let reasons = reasons(call, analysis, hook_allow, confirmation);
    let confirm = who_confirms(analysis, confirmation);
    Decision::new(reasons, confirm, analysis.worst_effects())
}

fn reasons(
    call: LayerCall,
    analysis: &CallAnalysis,
    hook_allow: Option<&Reason>,
    confirmation: Confirmation,
) -> Vec<Reason> {
    let row_origin = &call.tool.row.origin;
    let ask = |cause| {
        let reason = match confirmation {
            Confirmation::Disabled => Reason::allow(Cause::ConfirmationDisabled),
            Confirmation::Handshake | Confirmation::Person => Reason::ask(cause),
        };
        vec![reason.at(row_origin)]
    };

    // INVARIANT: this comes before any allow is looked at, so no rule or hook lifts it.
    if let Some(effect) = analysis.effects.iter().find(|effect| effect.always_asks()) {
        return ask(Cause::AlwaysAsks(*effect));
    }

    if let Some(reasons) = allow::reasons(call, analysis) {
        return reasons;
    }
    if let Some(reason) = hook_allow {
        return vec![reason.clone()];
    }

    let effects = analysis.effects.iter().copied();
    let changes: Vec<Effect> = effects.filter(|effect| *effect != Effect::Read).collect();
    if !changes.is_empty() {
        return match allow::command_without_rule(call, analysis) {
            Some(command) => ask(Cause::NoRuleAllowsCommand {
                effects: changes,
                command,
            }),
            None => ask(Cause::NoRuleAllowsChange(changes)),
        };
    }
    if analysis.has_unbounded_address(call) {
        return ask(Cause::NoRuleAllowsAddress);
    }

    vec![Reason::allow(Cause::OnlyReads).at(row_origin)]
}

/// What can answer the call if it asks.
fn who_confirms(analysis: &CallAnalysis, confirmation: Confirmation) -> Confirm {
    let has_only = |effects: &[Effect]| analysis.effects.iter().all(|own| effects.contains(own));

    // A read asks only for its address, and neither a handshake nor a folder's approval covers one.
    if has_only(&[Effect::Read]) {
        return Confirm::PersonOnly;
    }
    if confirmation == Confirmation::Handshake
        && has_only(&[Effect::Read, Effect::Write, Effect::Delete])
    {
        return Confirm::Agent;
    }
    if has_only(&[Effect::Read, Effect::Write]) {
        return Confirm::Extendable;
    }

    Confirm::PersonOnly
}
