//! Joins the decisions of two modes, or of two layers. The second can only narrow the first.

use crate::{Decision, Placement, Verdict};

/// The stricter verdict, in a place that neither decision rules out.
pub(in crate::judge) fn merge(mut higher: Decision, mut lower: Decision) -> Decision {
    let placement = placement(&higher, &lower);
    let temporary = higher.temporary.clone();

    // Whichever is stricter, an approver must learn why the line would run where it does.
    if higher.verdict == Verdict::Ask && lower.verdict == Verdict::Ask {
        if higher.placement != placement {
            higher.because.splice(0..0, lower.because.clone());
        } else if lower.placement != placement {
            lower.because.splice(0..0, higher.because.clone());
        }
    }

    let mut merged = higher.stricter(lower);
    merged.placement = placement;
    merged.temporary = temporary;
    merged
}

fn placement(higher: &Decision, lower: &Decision) -> Placement {
    let asks = |decision: &Decision| decision.verdict != Verdict::Allow;

    match (&higher.placement, &lower.placement) {
        (Placement::Direct, _) | (_, Placement::LeftToClient) => higher.placement.clone(),

        // Only an approval takes a line further than the higher decision would let it go.
        (Placement::LeftToClient, Placement::Outside) if !asks(lower) => Placement::LeftToClient,
        (Placement::LeftToClient, _) => lower.placement.clone(),
        (Placement::Contained { .. }, Placement::Outside) if asks(lower) => Placement::Outside,
        (Placement::Contained { opened }, Placement::Contained { opened: more }) if asks(lower) => {
            let mut opened = opened.clone();
            opened.add(more);
            Placement::Contained { opened }
        }

        // The lower one has taken the line's pattern out of `unconfined`.
        (Placement::Outside, Placement::Contained { .. }) if !asks(higher) => {
            lower.placement.clone()
        }
        _ => higher.placement.clone(),
    }
}
