//! Whether a new request carries an offer.

use byleave_policy::Offer;

use crate::attempt::Attempt;
use crate::judged::JudgedCall;

/// The rules that could be put in force along with the approval of this single call.
pub fn offer_for(attempt: &Attempt<'_>, judged: &JudgedCall) -> Option<Offer> {
    let view = &judged.view;
    let hooked = judged.hooked.as_ref()?;
    let decision = &judged.decision;

    // An offer holds in one project, and a client on another machine has none here.
    attempt.client.session.project.as_ref()?;

    let mut approvers = decision.approvers.iter();
    if !approvers.any(|name| view.config.directory.is_admin(name)) {
        return None;
    }

    let facts = attempt.facts().ok()?;
    let policy = view.policy();
    let offer = policy.offer(
        &view.caller,
        &hooked.valid,
        &hooked.opinions,
        decision,
        &facts,
    )?;

    // An accepted offer is written to a file and to the log.
    let holds_secret = offer.rules().any(|(_, rule)| view.masked(rule) != rule);
    (!holds_secret).then_some(offer)
}
