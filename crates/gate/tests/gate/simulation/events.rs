//! What must have happened for a run without a failure to mean anything.

use std::collections::BTreeMap;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Event {
    ReadReceived,
    AllowedChangeReceived,
    ApprovedChangeReceived,
    ApprovedRepeatReceived,
    RepeatAsked,
    RaceForApprovalWon,
    RefusedAsSpent,
    RefusedAsRejected,
    RefusedAsExpired,
    RefusedAsConflict,
    RefusedByMap,
    RefusedAsRevoked,
    RefusedForStore,
    RefusedForConfig,
    CancelledBeforeRecord,
    CancelledAfterRecord,
    SentAfterRenewal,
    SentWhileRevoking,
    WithdrawnWhenRevokeReturned,
    WithdrawnDuringFault,
    KilledWithCallRunning,
    PairedAgain,
}

const REQUIRED: [Event; 22] = [
    Event::ReadReceived,
    Event::AllowedChangeReceived,
    Event::ApprovedChangeReceived,
    Event::ApprovedRepeatReceived,
    Event::RepeatAsked,
    Event::RaceForApprovalWon,
    Event::RefusedAsSpent,
    Event::RefusedAsRejected,
    Event::RefusedAsExpired,
    Event::RefusedAsConflict,
    Event::RefusedByMap,
    Event::RefusedAsRevoked,
    Event::RefusedForStore,
    Event::RefusedForConfig,
    Event::CancelledBeforeRecord,
    Event::CancelledAfterRecord,
    Event::SentAfterRenewal,
    Event::SentWhileRevoking,
    Event::WithdrawnWhenRevokeReturned,
    Event::WithdrawnDuringFault,
    Event::KilledWithCallRunning,
    Event::PairedAgain,
];

/// How often each event has happened.
#[derive(Clone, Debug, Default)]
pub struct Events(BTreeMap<Event, usize>);

impl Events {
    pub fn note(&mut self, event: Event) {
        *self.0.entry(event).or_default() += 1;
    }

    pub fn add(&mut self, other: &Self) {
        for (event, count) in &other.0 {
            *self.0.entry(*event).or_default() += count;
        }
    }

    pub fn missing(&self) -> Vec<Event> {
        let is_missing = |event: &Event| !self.0.contains_key(event);
        REQUIRED.into_iter().filter(is_missing).collect()
    }
}
