//! What agents and people have done, and the promises that are checked against it.
//!
//! It learns nothing from the gate's verdicts. It hears only what was asked, approved, edited and
//! revoked, what the server received, and what the log holds.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use byleave_auth::agents::REVOKE_GRACE;
use byleave_gate::Authorized;
use byleave_gate::approvals::Step;
use byleave_policy::Verdict;
use byleave_store::Clock;
use byleave_wire::{Json, object};
use jiff::Timestamp;

use super::database::Database;
use crate::clock::ManualClock;
use crate::map::{EXPIRES, TestMap};

/// One pairing of an agent's name. A name that is paired again has another number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Agent {
    pub name: &'static str,
    pub pairing: usize,
}

/// What an agent wants done. `look` reads, `order` is a change that the map may allow, and `pay`
/// is one that always asks.
#[derive(Clone, Copy, Debug)]
pub struct Intent {
    pub agent: Agent,
    pub tool: &'static str,
    pub item: &'static str,
}

/// An authorized call, with how things stood when it was authorized.
pub struct Ticket {
    /// Counts the authorized calls.
    pub number: usize,
    pub intent: Intent,
    /// The id of the request on whose approval the gate says that it runs.
    pub request: Option<String>,
    /// Whether an identical change was in flight.
    pub is_repeat: bool,
    /// The intent's arguments, with what the map forced.
    arguments: Json,
    verdict: Verdict,
    time: Timestamp,
    record: Option<i64>,
}

/// A person's yes.
struct Approval {
    agent: Agent,
    shown: Step,
    expires_at: Timestamp,
    has_run: bool,
}

pub struct Oracle {
    clock: Arc<ManualClock>,
    pub applied: TestMap,
    pub file: TestMap,
    /// For each verdict that the map has had for `order`, the uptime when it last did.
    order_verdicts: BTreeMap<Verdict, Duration>,
    pub secrets: Vec<String>,
    /// The agents for which `revoke` has returned.
    pub revoked: BTreeSet<Agent>,
    approvals: BTreeMap<String, Approval>,
    /// The tool and arguments of each change that is queued, running or unknown, by its number.
    in_flight: BTreeMap<usize, (&'static str, Json)>,
    tickets_issued: usize,
}

impl Oracle {
    pub fn new(clock: &Arc<ManualClock>) -> Self {
        Self {
            clock: Arc::clone(clock),
            applied: TestMap::USUAL,
            file: TestMap::USUAL,
            order_verdicts: BTreeMap::new(),
            secrets: Vec::new(),
            revoked: BTreeSet::new(),
            approvals: BTreeMap::new(),
            in_flight: BTreeMap::new(),
            tickets_issued: 0,
        }
    }

    /// Call this before each step, so that the map's history is complete.
    pub fn note_time(&mut self) {
        let verdict = self.verdict_on("order");
        self.order_verdicts.insert(verdict, self.clock.uptime());
    }

    pub fn note_approval(&mut self, id: &str, agent: Agent, shown: Step) {
        let approval = Approval {
            agent,
            shown,
            expires_at: self.clock.now() + EXPIRES,
            has_run: false,
        };

        let earlier = self.approvals.insert(id.to_owned(), approval);
        assert!(earlier.is_none(), "promise 4: a request was approved twice");
    }

    /// Notes a call that the gate has just authorized. `record` is what it has added to the log.
    pub fn note_authorized(
        &mut self,
        intent: Intent,
        authorized: &Authorized<()>,
        record: Option<i64>,
    ) -> Ticket {
        for secret in &self.secrets {
            let masked = authorized.judged().view().masked(secret);
            assert!(
                !masked.contains(secret),
                "promise 7: a secret is not masked"
            );
        }

        let mut arguments = object! { "item" => intent.item };
        if intent.tool == "pay" {
            arguments = arguments.with("account", self.applied.account);
        }

        self.tickets_issued += 1;
        let change = (intent.tool, arguments.clone());
        let is_repeat = self.in_flight.values().any(|earlier| *earlier == change);
        if intent.tool != "look" {
            self.in_flight.insert(self.tickets_issued, change);
        }

        let approval = authorized.approval();
        Ticket {
            number: self.tickets_issued,
            intent,
            request: approval.map(|approval| approval.request().to_owned()),
            is_repeat,
            arguments,
            verdict: self.verdict_on(intent.tool),
            time: self.clock.now(),
            record,
        }
    }

    pub fn note_not_sent(&mut self, ticket: &Ticket) {
        self.in_flight.remove(&ticket.number);
    }

    /// The change is in doubt, even if an approved repeat had settled it while it ran.
    pub fn note_unknown(&mut self, ticket: &Ticket) {
        if ticket.intent.tool != "look" {
            let change = (ticket.intent.tool, ticket.arguments.clone());
            self.in_flight.insert(ticket.number, change);
        }
    }

    /// An answer also settles the earlier attempts, since a person has approved going past them.
    pub fn note_answered(&mut self, ticket: &Ticket) {
        let change = (ticket.intent.tool, ticket.arguments.clone());

        self.in_flight
            .retain(|number, other| *number > ticket.number || *other != change);
    }

    /// Checks a call that the server is receiving at this moment.
    pub fn check_received(&mut self, ticket: &Ticket, tool: &str, sent: &Json, log: &Database) {
        assert!(
            !self.revoked.contains(&ticket.intent.agent),
            "promise 8: a call began after `revoke` had returned"
        );
        assert!(
            tool == ticket.intent.tool && sent.canonical() == ticket.arguments.canonical(),
            "promise 4: {tool} {sent} is not what was to be judged"
        );

        check_log(ticket, sent, log);
        self.check_map(ticket);

        match &ticket.request {
            Some(id) => self.check_approval(ticket, id, sent),
            None => assert!(
                !ticket.is_repeat,
                "promise 4: a change in flight was repeated unasked"
            ),
        }
    }

    /// The verdict of the stricter of the applied map and the file.
    pub fn verdict_on(&self, tool: &str) -> Verdict {
        match tool {
            "look" => Verdict::Allow,
            "order" => self.applied.order.max(self.file.order),
            _ => Verdict::Ask,
        }
    }

    fn check_map(&self, ticket: &Ticket) {
        let strictest_that_runs = match ticket.request {
            Some(_) => Verdict::Ask,
            None => Verdict::Allow,
        };
        assert!(
            ticket.verdict <= strictest_that_runs,
            "promise 7: a call ran although the map's verdict was {:?}",
            ticket.verdict
        );

        if ticket.intent.tool != "order" {
            return;
        }

        // A call that is already queued may outlive its permission by a lease, and no longer.
        let long_ago = self.clock.uptime().saturating_sub(REVOKE_GRACE);
        let mut lax_enough = self.order_verdicts.range(..=strictest_that_runs);
        assert!(
            lax_enough.any(|(_, last_held)| *last_held >= long_ago),
            "promise 7: a queued call ran long after the map had narrowed"
        );
    }

    fn check_approval(&mut self, ticket: &Ticket, id: &str, sent: &Json) {
        let Some(approval) = self.approvals.get_mut(id) else {
            panic!("promise 4: a call ran on a request that nobody approved");
        };

        assert!(!approval.has_run, "promise 4: an approval ran twice");
        approval.has_run = true;

        let shown = &approval.shown;
        assert!(
            shown.tool == ticket.intent.tool && shown.arguments.bytes() == sent.bytes(),
            "promise 4: the approver saw {}, and {sent} ran",
            shown.arguments
        );
        assert!(
            approval.agent == ticket.intent.agent,
            "promise 4: a call ran on another agent's approval"
        );
        assert!(
            ticket.time < approval.expires_at,
            "promise 4: an approval was spent after its expiry"
        );
    }
}

fn check_log(ticket: &Ticket, sent: &Json, log: &Database) {
    let Some(number) = ticket.record else {
        panic!("promise 6: a received call is not in the log");
    };
    let record = log.record(number);

    let expected = object! {
        "agent" => ticket.intent.agent.name,
        "tool" => ticket.intent.tool,
        "arguments" => sent,
        "request" => ticket.request,
    };
    for (key, value) in expected.members() {
        let logged = record.get(&key).unwrap_or_default();
        assert_eq!(logged, value, "promise 6: the log has another {key}");
    }

    assert!(
        !log.has_outcome(number),
        "promise 6: a call began after the log had closed it"
    );
}
