//! The steps in which authorized calls reach the server, or do not, and end.

use byleave_gate::{Outcome, RunningCall};

use super::events::Event;
use super::oracle::Ticket;
use super::world::{World, take_any};
use crate::replica::finish;

/// A call that the gate has handed to its executor.
pub struct Dispatched {
    pub replica: usize,
    pub ticket: Ticket,
    pub running: RunningCall,
}

impl World {
    pub async fn send_any(&mut self) {
        if let Some(call) = take_any(&mut self.rng, &mut self.queued) {
            self.send(call).await;
        }
    }

    /// Sends a call as an executor does. Returns whether the server has received it.
    pub async fn send(&mut self, call: Dispatched) -> bool {
        let lease = call.running.lease();

        if !lease.try_begin() {
            if !lease.renew().await {
                self.withdraw(call).await;
                return false;
            }

            assert!(lease.try_begin(), "a lease ran out although no time passed");
            self.events.note(Event::SentAfterRenewal);
        }

        self.receive(call);
        true
    }

    pub async fn renew(&mut self) {
        let Some(call) = take_any(&mut self.rng, &mut self.queued) else {
            return;
        };

        if call.running.lease().renew().await {
            self.trace(format!("call {} renews its lease", call.ticket.number));
            self.queued.push(call);
        } else {
            self.withdraw(call).await;
        }
    }

    pub fn give_up(&mut self) {
        if let Some(call) = take_any(&mut self.rng, &mut self.queued) {
            self.trace(format!("call {} is given up unsent", call.ticket.number));
            self.oracle.note_not_sent(&call.ticket);
        }
    }

    pub async fn end(&mut self) {
        let Some(call) = take_any(&mut self.rng, &mut self.running) else {
            return;
        };
        let number = call.ticket.number;

        if !self.one_in(6) {
            self.trace(format!("call {number} is answered"));
            self.oracle.note_answered(&call.ticket);
            finish(call.running, Outcome::Ok).await;
            return;
        }

        // The endings that wait for a broken store reach it in any order, so the answer to an
        // approved repeat may still settle this one.
        if self.fault.is_none() {
            self.oracle.note_unknown(&call.ticket);
        }

        if self.one_in(2) {
            self.trace(format!("call {number} is cancelled while it runs"));
            drop(call);
        } else {
            self.trace(format!("call {number} loses its server"));
            finish(call.running, Outcome::Unknown).await;
        }
    }

    fn receive(&mut self, call: Dispatched) {
        let ticket = &call.ticket;
        let sent = call.running.judged().call();

        self.trace(format!("the server receives call {}", ticket.number));
        self.oracle
            .check_received(ticket, &sent.name, &sent.arguments, &self.database);

        self.events.note(kind_of(ticket));
        if self.revoking.contains_key(&ticket.intent.agent) {
            self.events.note(Event::SentWhileRevoking);
        }

        self.running.push(call);
    }

    async fn withdraw(&mut self, call: Dispatched) {
        self.trace(format!("call {} is withdrawn", call.ticket.number));
        if self.fault.is_some() {
            self.events.note(Event::WithdrawnDuringFault);
        }

        self.oracle.note_not_sent(&call.ticket);
        finish(call.running, Outcome::NotSent).await;
    }
}

fn kind_of(ticket: &Ticket) -> Event {
    if ticket.intent.tool == "look" {
        Event::ReadReceived
    } else if ticket.request.is_none() {
        Event::AllowedChangeReceived
    } else if ticket.is_repeat {
        Event::ApprovedRepeatReceived
    } else {
        Event::ApprovedChangeReceived
    }
}
