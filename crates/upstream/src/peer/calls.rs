//! The calls that wait for an answer, and which of them a server's message may reach.

use std::collections::{BTreeMap, HashMap};
use std::hash::{BuildHasher, RandomState};
use std::sync::LazyLock;
use std::task::Waker;
use std::time::{Duration, Instant};

use byleave_wire::rpc::Answer;
use byleave_wire::{Events, Json};

use crate::error::Fault;

const MOST_CALLS: usize = 1024;
const MOST_QUESTIONS: usize = 64;
/// How long a server may go on working, and asking, for a call that nobody waits for any more.
const AFTERLIFE: Duration = Duration::from_secs(5 * 60);

/// One of the agents that share a server.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Caller(u64);

impl Caller {
    pub fn named(name: &str) -> Self {
        static KEY: LazyLock<RandomState> = LazyLock::new(RandomState::new);
        Self(KEY.hash_one(name))
    }
}

/// Whom a call is for, and what they take besides its answer.
#[derive(Clone, Default)]
pub struct Audience {
    /// `None` for the gateway's own calls.
    pub caller: Option<Caller>,
    pub events: Option<Events>,
    pub progress_token: Option<Json>,
    pub least_severity: Option<usize>,
    /// Whether the call is of a kind that can return questions.
    pub answers: bool,
    pub listens: bool,
}

/// An older server's own request.
pub struct Question {
    pub id: Json,
    pub method: String,
    pub params: Json,
}

/// The 2025-11-25 task whose result a call waits for.
pub struct Task {
    pub id: Json,
    /// The call that started it, whose progress token it keeps.
    pub started_by: u64,
}

#[derive(Default)]
pub struct Slot {
    pub audience: Audience,
    pub task: Option<Task>,
    pub is_parked: bool,
    pub questions: Vec<Question>,
    pub outcome: Option<Result<Answer, Fault>>,
    pub waker: Option<Waker>,
}

#[derive(Default)]
pub struct Calls {
    /// By id, and so oldest first.
    slots: BTreeMap<u64, Box<Slot>>,
    last_id: u64,
    first_caller: Option<Caller>,
    is_shared: bool,
    abandoned: HashMap<Caller, Instant>,
}

impl Calls {
    pub fn next_id(&mut self) -> u64 {
        self.last_id += 1;
        self.last_id
    }

    pub fn open(&mut self, audience: Audience) -> Result<u64, Fault> {
        if let Some(caller) = audience.caller {
            if self.slots.len() >= MOST_CALLS {
                return Err(Fault::Refused(format!(
                    "the server has {MOST_CALLS} calls in flight, which is the limit"
                )));
            }
            self.is_shared |= *self.first_caller.get_or_insert(caller) != caller;
        }
        let id = self.next_id();
        self.slots.insert(
            id,
            Box::new(Slot {
                audience,
                ..Slot::default()
            }),
        );
        Ok(id)
    }

    pub fn slot(&mut self, id: u64) -> Option<&mut Slot> {
        self.slots.get_mut(&id).map(AsMut::as_mut)
    }

    pub fn close(&mut self, id: u64, is_abandoned: bool) -> Option<Box<Slot>> {
        let slot = self.slots.remove(&id)?;
        if is_abandoned
            && !slot.audience.listens
            && let Some(caller) = slot.audience.caller
        {
            self.abandoned
                .retain(|_, since| since.elapsed() < AFTERLIFE);
            self.abandoned.insert(caller, Instant::now());
        }
        Some(slot)
    }

    pub fn settle(&mut self, id: u64, outcome: Result<Answer, Fault>) {
        if let Some(slot) = self.slot(id) {
            slot.settle(outcome);
        }
    }

    pub fn fail_all(&mut self, fault: &Fault) {
        self.slots
            .values_mut()
            .for_each(|slot| slot.settle(Err(fault.clone())));
    }

    /// The call that an error with no id must be for.
    pub fn only(&self) -> Option<u64> {
        let mut waiting = self.waiting().map(|(id, _)| id);
        waiting
            .next()
            .filter(|_| waiting.next().is_none() && !self.is_shared)
    }

    pub fn by_progress_token(&self, token: u64) -> Option<&Audience> {
        let continuing = || {
            self.slots.values().find(|slot| {
                slot.task
                    .as_ref()
                    .is_some_and(|task| task.started_by == token)
            })
        };
        self.slots
            .get(&token)
            .or_else(continuing)
            .map(|slot| &slot.audience)
    }

    pub fn by_task(&self, task: &Json) -> Option<u64> {
        self.waiting()
            .find(|(_, slot)| slot.task.as_ref().is_some_and(|own| own.id == *task))
            .map(|(id, _)| id)
    }

    /// The call for a log message that names none. It may concern a call long past, so a shared server's has no taker.
    pub fn taker_of_logs(&self) -> Option<u64> {
        let mut takers = self
            .waiting()
            .filter(|(_, slot)| slot.audience.least_severity.is_some() && !slot.is_parked);
        takers
            .next_back()
            .filter(|_| !self.is_shared)
            .map(|(id, _)| id)
    }

    /// The call for a question that names none. Any will do, if all that the server may be working on is one caller's.
    pub fn taker_of_questions(&self) -> Result<u64, &'static str> {
        let takers = self.waiting().filter(|(_, slot)| slot.audience.answers);
        let (id, taker) = takers
            .max_by_key(|(_, slot)| !slot.is_parked)
            .ok_or("no call is waiting")?;
        let abandoned = self
            .abandoned
            .iter()
            .filter(|(_, since)| since.elapsed() < AFTERLIFE)
            .map(|(caller, _)| *caller);
        let mut suspects = self
            .waiting()
            .filter_map(|(_, slot)| slot.audience.caller)
            .chain(abandoned);
        let is_certain = suspects.all(|caller| Some(caller) == taker.audience.caller);
        is_certain
            .then_some(id)
            .ok_or("several agents are using this server, and it does not say whose call asks")
    }

    fn waiting(&self) -> impl DoubleEndedIterator<Item = (u64, &Slot)> {
        let waiting = self
            .slots
            .iter()
            .filter(|(_, slot)| slot.outcome.is_none() && !slot.audience.listens);
        waiting.map(|(id, slot)| (*id, &**slot))
    }
}

impl Slot {
    pub fn ask(&mut self, question: Question) -> Result<(), &'static str> {
        if self.questions.len() >= MOST_QUESTIONS {
            return Err("too many questions are waiting");
        }
        self.questions.push(question);
        self.wake();
        Ok(())
    }

    fn settle(&mut self, outcome: Result<Answer, Fault>) {
        self.outcome.get_or_insert(outcome);
        self.wake();
    }

    fn wake(&mut self) {
        if let Some(waker) = self.waker.take() {
            waker.wake();
        }
    }
}
