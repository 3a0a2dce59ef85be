//! The verdict on a contained command's connection. Only `reach` allows one.

use crate::judge::LayerCall;
use crate::judge::analysis::CallAnalysis;
use crate::kinds::url::{self, Address, HostPattern};
use crate::{ArgumentProblem, Cause, Confirm, Confirmation, Decision, Reason};

pub(super) fn decide(
    call: LayerCall,
    analysis: &CallAnalysis,
    mut objections: Vec<Reason>,
) -> Decision {
    let effects = analysis.worst_effects();
    let [address] = analysis.addresses.as_slice() else {
        let cause = Cause::RefusedArgument {
            argument: "host".into(),
            problem: ArgumentProblem::WrongShape {
                kind: "host with its port".into(),
            },
        };
        objections.push(Reason::deny(cause));
        return Decision::from_objections(objections, &effects);
    };

    let reason = if is_in_reach(call, &address.value) {
        objections.retain(|objection| {
            let cause = &objection.cause;
            !matches!(cause, Cause::PrivateAddress(_) | Cause::HostOutsideScope(_))
        });
        Reason::allow(Cause::InReach)
    } else if call.applied_tool.server_config.confirmation == Confirmation::Disabled {
        Reason::allow(Cause::ConfirmationDisabled)
    } else {
        let host = format!("{}:{}", address.value.host(), address.value.port());
        Reason::ask(Cause::NewHost(address.logging.quote(host)))
    };

    if objections.is_empty() {
        return Decision::new(vec![reason], Confirm::PersonOnly, effects);
    }
    if matches!(reason.cause, Cause::NewHost(_)) {
        objections.insert(0, reason);
    }
    Decision::from_objections(objections, &effects)
}

/// Whether `reach` covers the address's host and port. A connection has no scheme, so a pattern
/// with no port stands for both 80 and 443.
pub(super) fn is_in_reach(call: LayerCall, address: &Address) -> bool {
    let with_scheme = |scheme| format!("{scheme}://{}:{}", address.host(), address.port());
    let spellings = ["http", "https"].map(|scheme| url::parse(&with_scheme(scheme)));

    let reach = call.tool.server_config.reach.iter();
    let mut patterns = reach.filter_map(|text| HostPattern::parse(text).ok());
    patterns.any(|pattern| {
        spellings
            .iter()
            .flatten()
            .any(|spelling| pattern.covers(spelling))
    })
}
