//! The steps in which agents make calls, and people answer their requests.

use std::sync::Arc;

use byleave_gate::{Authorization, Refusal};
use byleave_policy::Verdict;
use futures_util::future::LocalBoxFuture;

use super::events::Event;
use super::oracle::{Agent, Intent};
use super::polling::run_for;
use super::sending::Dispatched;
use super::world::{AGENT_NAMES, REPLICAS, World, take_any};
use crate::map::shop;
use crate::replica::{Replica, Server, SlowStart};

/// Agents and people mostly attend to this many of the newest requests.
const RECENT_REQUESTS: usize = 4;

/// A cancelled call is stopped at one of this many first await points.
const CANCELLATION_POINTS: usize = 10;

/// A request that an agent has been told of.
pub struct KnownRequest {
    id: String,
    intent: Intent,
}

/// A call of `Gate::authorize` that has not returned.
pub struct Authorizing {
    pub replica: usize,
    intent: Intent,
    server_start: Arc<SlowStart>,
    future: LocalBoxFuture<'static, Authorization<()>>,
}

impl World {
    pub async fn call(&mut self) {
        let intent = Intent {
            agent: self.any_agent(),
            tool: self.choose(&["look", "order", "order", "pay"]),
            item: self.choose(&["tea", "jam", "rye"]),
        };
        let replica = self.rng.usize(0..REPLICAS);

        if let Some(call) = self.begin_call(replica, intent, None) {
            self.run_at_any_pace(call).await;
        }
    }

    pub async fn resume(&mut self) {
        let Some(request) = self.any_request() else {
            return;
        };

        let mut intent = self.requests[request].intent;
        if self.one_in(8) {
            intent.agent = self.any_agent();
        }
        let replica = self.rng.usize(0..REPLICAS);

        if let Some(call) = self.begin_call(replica, intent, Some(request)) {
            self.run_at_any_pace(call).await;
        }
    }

    pub async fn resume_everywhere(&mut self) {
        let Some(request) = self.any_request() else {
            return;
        };
        self.approve_request(request);
        let intent = self.requests[request].intent;

        let mut rivals = Vec::new();
        for replica in 0..REPLICAS {
            if let Some(call) = self.begin_call(replica, intent, Some(request))
                && let Some(paused) = self.run_until_paused(call).await
            {
                rivals.push(paused);
            }
        }

        let is_race = rivals.len() > 1;
        while let Some(call) = take_any(&mut self.rng, &mut rivals) {
            let is_authorized = self.run_to_end(call).await;
            if is_race && is_authorized {
                self.events.note(Event::RaceForApprovalWon);
            }
        }
    }

    pub async fn unpause(&mut self) {
        let Some(call) = take_any(&mut self.rng, &mut self.paused) else {
            return;
        };
        self.trace(format!(
            "replica {} goes on with {:?}",
            call.replica, call.intent
        ));

        if self.one_in(4) {
            self.run_and_cancel(call).await;
        } else {
            self.run_to_end(call).await;
        }
    }

    pub fn approve(&mut self) {
        if let Some(request) = self.any_request() {
            self.approve_request(request);
        }
    }

    pub fn reject(&mut self) {
        let Some(request) = self.any_request() else {
            return;
        };

        let id = &self.requests[request].id;
        if self.site.approvals.reject(id, "sam", None).is_ok() {
            self.trace(format!("sam rejects request {request}"));
        }
    }

    fn approve_request(&mut self, request: usize) {
        let KnownRequest { id, intent } = &self.requests[request];
        let approvals = &self.site.approvals;

        if let Ok(mut shown) = approvals.find(id)
            && approvals.approve(id, &self.site.sam, None, None).is_ok()
        {
            let step = shown.steps.remove(0);
            self.oracle.note_approval(id, intent.agent, step);
            self.trace(format!("sam approves request {request}"));
        }
    }

    /// Usually the latest pairing of a name, and sometimes any that there has been.
    fn any_agent(&mut self) -> Agent {
        if self.one_in(12) {
            let position = self.rng.usize(0..self.agents.len());
            return self.agents[position].0;
        }

        let name = self.choose(&AGENT_NAMES);
        self.latest_pairing(name)
    }

    fn any_request(&mut self) -> Option<usize> {
        let count = self.requests.len();
        let oldest = if self.one_in(5) {
            0
        } else {
            count.saturating_sub(RECENT_REQUESTS)
        };

        self.rng.choice(oldest..count)
    }

    /// The call, before its first poll. It is `None` if the replica is down and cannot start.
    fn begin_call(
        &mut self,
        replica: usize,
        intent: Intent,
        request: Option<usize>,
    ) -> Option<Authorizing> {
        let gate = self.running_replica(replica)?.gate;
        let client = self.agents[intent.agent.pairing].1.clone();
        self.trace(format!("replica {replica} gets {intent:?}"));

        let mut call = shop(intent.tool, intent.item);
        if let Some(request) = request {
            call = call.resuming(&self.requests[request].id);
            self.trace(format!("    it resumes request {request}"));
        }

        let server_start = Arc::new(SlowStart::default());
        let server = Server {
            slow_start: Some(Arc::clone(&server_start)),
        };

        Some(Authorizing {
            replica,
            intent,
            server_start,
            future: Box::pin(async move { gate.authorize(&client, &call, &server).await }),
        })
    }

    fn running_replica(&mut self, number: usize) -> Option<Replica> {
        if !self.replicas.contains_key(&number) {
            match Replica::open(&self.site) {
                Ok(replica) => self.replicas.insert(number, replica),
                Err(error) => {
                    assert!(self.fault.is_some(), "a replica cannot start: {error}");
                    return None;
                }
            };
            self.trace(format!("replica {number} starts"));
        }

        self.replicas.get(&number).cloned()
    }

    async fn run_at_any_pace(&mut self, call: Authorizing) {
        if self.one_in(6) {
            self.run_and_cancel(call).await;
        } else if self.one_in(5) {
            if let Some(paused) = self.run_until_paused(call).await {
                self.paused.push(paused);
            }
        } else {
            self.run_to_end(call).await;
        }
    }

    /// Returns whether the call was authorized.
    async fn run_to_end(&mut self, mut call: Authorizing) -> bool {
        let head = self.database.head();
        call.server_start.is_over.cancel();

        let answer = call.future.as_mut().await;
        self.take_answer(&call, answer, head).await
    }

    /// Returns the call if it has come as far as waiting for its server.
    async fn run_until_paused(&mut self, mut call: Authorizing) -> Option<Authorizing> {
        let head = self.database.head();

        let answer = tokio::select! {
            answer = &mut call.future => Some(answer),
            () = call.server_start.has_begun.notified() => None,
        };

        let Some(answer) = answer else {
            self.trace("    it waits for its server".to_owned());
            return Some(call);
        };

        self.take_answer(&call, answer, head).await;
        None
    }

    async fn run_and_cancel(&mut self, mut call: Authorizing) {
        let head = self.database.head();
        call.server_start.is_over.cancel();

        // The log's own thread can shorten a call by a wait. An answer that comes before the
        // cancellation is therefore dropped too, so that the later steps are the same either way.
        let points = self.rng.usize(1..=CANCELLATION_POINTS);
        let is_cut_short = run_for(&mut call.future, points).await.is_none();

        self.trace(format!("    it is cancelled at point {points}"));
        drop(call);
        self.settle().await;

        let record = self.database.call_recorded_after(head);
        if let Some(record) = record {
            assert!(
                self.database.has_outcome(record) || self.fault.is_some(),
                "a cancelled call was left open in the log"
            );
        }

        if is_cut_short {
            self.events.note(match record {
                Some(_) => Event::CancelledAfterRecord,
                None => Event::CancelledBeforeRecord,
            });
        }
    }

    /// Acts on the gate's answer, and returns whether it is a yes. `head` is the log's from before.
    async fn take_answer(
        &mut self,
        call: &Authorizing,
        answer: Authorization<()>,
        head: i64,
    ) -> bool {
        let authorized = match answer.or_release().await {
            Ok(authorized) => authorized,
            Err(refused) => {
                self.trace(format!("    it gets {:?}", refused.status()));
                self.note_refusal(call.intent, refused.refusal());
                return false;
            }
        };

        let record = self.database.call_recorded_after(head);
        let ticket = self
            .oracle
            .note_authorized(call.intent, &authorized, record);
        self.trace(format!("    it is authorized as call {}", ticket.number));

        let ((), running) = authorized.dispatch();
        let dispatched = Dispatched {
            replica: call.replica,
            ticket,
            running,
        };

        if self.one_in(2) {
            self.send(dispatched).await;
        } else {
            self.queued.push(dispatched);
        }
        true
    }

    fn note_refusal(&mut self, intent: Intent, refusal: &Refusal) {
        let event = match refusal {
            Refusal::Unanswered(request) => return self.note_request(intent, &request.request_id),
            Refusal::UnknownRequest => return,
            Refusal::AlreadyRan | Refusal::ApprovalInUse => Event::RefusedAsSpent,
            Refusal::Rejected { .. } => Event::RefusedAsRejected,
            Refusal::Expired => Event::RefusedAsExpired,
            Refusal::Conflict(_) => Event::RefusedAsConflict,
            Refusal::Hidden { .. } | Refusal::Denied { .. } => Event::RefusedByMap,
            Refusal::Unauthenticated => Event::RefusedAsRevoked,
            Refusal::StoreFailed => Event::RefusedForStore,
            Refusal::ConfigUnavailable => Event::RefusedForConfig,
            other => panic!("nothing in the simulation explains the refusal {other:?}"),
        };

        // A gate that refused everything would keep every promise.
        let has_cause = match event {
            Event::RefusedForStore | Event::RefusedForConfig => self.fault.is_some(),
            Event::RefusedByMap => self.oracle.verdict_on(intent.tool) == Verdict::Deny,
            Event::RefusedAsRevoked => self.has_lost_its_grants(intent.agent),
            _ => true,
        };
        assert!(has_cause, "a call was refused without cause: {refusal:?}");

        self.events.note(event);
    }

    fn note_request(&mut self, intent: Intent, id: &str) {
        if self.requests.iter().any(|known| known.id == id) {
            return;
        }

        if self.oracle.verdict_on(intent.tool) == Verdict::Allow {
            self.events.note(Event::RepeatAsked);
        }

        self.trace(format!("    that is request {}", self.requests.len()));
        self.requests.push(KnownRequest {
            id: id.to_owned(),
            intent,
        });
    }
}
