//! What can happen in one step, and how often.

use fastrand::Rng;

/// One step. An action that finds nothing to act on does nothing.
#[derive(Clone, Copy, Debug)]
pub enum Action {
    /// An agent makes a call. There are few different ones, so many are identical repeats.
    Call,
    /// An agent comes back for one of its requests.
    Resume,
    /// Every replica judges the resumption of one request before any of them records it.
    ResumeEverywhere,
    /// A slow server has started, so the call that waited for it goes on.
    Unpause,
    Approve,
    Reject,

    /// A queued call is sent, if its lease allows.
    Send,
    /// A queued call renews its lease, and stays in the queue.
    Renew,
    /// A client gives up a queued call.
    GiveUp,
    /// A running call is answered, loses its server, or is cancelled.
    End,

    /// A replica dies without writing anything more. The next call for it starts a new one.
    Kill,
    /// A revocation commits. It returns in a later step, when enough time has passed.
    Revoke,
    /// The name of a revoked agent is paired again.
    Pair,
    EditMap,
    ApplyMap,
    SetSecret,
    /// The store or the key to the secrets breaks.
    Break,
    Mend,

    /// Time passes, by about as much as a lease lasts.
    Wait,
    /// The wall clock is set forwards or back.
    StepClock,
}

const WEIGHTS: [(Action, u32); 20] = [
    (Action::Call, 50),
    (Action::Resume, 10),
    (Action::ResumeEverywhere, 4),
    (Action::Unpause, 8),
    (Action::Approve, 14),
    (Action::Reject, 2),
    (Action::Send, 12),
    (Action::Renew, 4),
    (Action::GiveUp, 1),
    (Action::End, 24),
    (Action::Kill, 2),
    (Action::Revoke, 3),
    (Action::Pair, 12),
    (Action::EditMap, 8),
    (Action::ApplyMap, 3),
    (Action::SetSecret, 1),
    (Action::Break, 4),
    (Action::Mend, 16),
    (Action::Wait, 16),
    (Action::StepClock, 4),
];

impl Action {
    pub fn random(rng: &mut Rng) -> Self {
        let total = WEIGHTS.iter().map(|(_, weight)| weight).sum();
        let mut roll = rng.u32(0..total);

        for (action, weight) in WEIGHTS {
            if roll < weight {
                return action;
            }
            roll -= weight;
        }

        panic!("the roll is less than the total")
    }
}
