//! The calls that wait for an answer, and which of them a server's message may reach.
//!
//! Several agents can share a server, and an older server does not always say which call a message
//! belongs to. A message that could be for more than one agent is given to none.

use std::collections::{BTreeMap, HashMap};
use std::hash::{BuildHasher, RandomState};
use std::sync::LazyLock;
use std::task::Waker;
use std::time::{Duration, Instant};

use byleave_wire::rpc::Answer;
use byleave_wire::{Events, Json};

use super::{Question, QuestionRefusal};
use crate::error::Fault;

const MAX_CALLS: usize = 1024;
const MAX_QUESTIONS_PER_CALL: usize = 64;
/// How long a server may go on working, and asking, for a call that nobody waits for any more.
const ABANDONED_CALL_LIFETIME: Duration = Duration::from_mins(5);

/// One of the agents that share a server.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct CallerId(u64);

impl CallerId {
    /// The same name gives the same id for as long as this process runs.
    pub fn of(name: &str) -> Self {
        static KEY: LazyLock<RandomState> = LazyLock::new(RandomState::new);
        Self(KEY.hash_one(name))
    }
}

/// Whom a call is for, and what they take besides its answer.
#[derive(Clone, Default)]
pub struct Recipient {
    /// `None` for byleave's own calls.
    pub caller: Option<CallerId>,
    /// Where the call's notifications go.
    pub events: Option<Events>,
    /// The token that the caller chose. The server is given the call's id in its place.
    pub progress_token: Option<Json>,
    /// The least severe log message that the caller wants. `None` wants none.
    pub least_severity: Option<usize>,
    /// Whether the call is of a kind that can pass a server's questions on.
    pub takes_questions: bool,
    /// Whether the call is a `subscriptions/listen`.
    pub is_subscription: bool,
}

/// The 2025-11-25 task whose result a call waits for.
pub struct AwaitedTask {
    pub id: Json,
    /// The call that started the task, whose id the server keeps using as the progress token.
    pub started_by: u64,
}

/// What is known of one open call.
#[derive(Default)]
pub struct CallEntry {
    pub recipient: Recipient,
    pub task: Option<AwaitedTask>,
    /// Whether its caller is away, answering its questions.
    pub is_parked: bool,
    pub questions: Vec<Question>,
    pub outcome: Option<Result<Answer, Fault>>,
    pub waker: Option<Waker>,
}

/// The open calls of one peer.
#[derive(Default)]
pub struct CallTable {
    /// By id, and so oldest first.
    entries: BTreeMap<u64, Box<CallEntry>>,
    last_id: u64,
    first_caller: Option<CallerId>,
    /// Whether a second agent has ever used this peer.
    is_shared: bool,
    /// When each agent last gave up a call that the server may still be working on.
    abandoned: HashMap<CallerId, Instant>,
}

impl CallTable {
    /// An id that no request to this peer has had.
    pub fn next_id(&mut self) -> u64 {
        self.last_id += 1;
        self.last_id
    }

    /// Adds a call, and returns its id. Only callers' calls are refused at the limit.
    pub fn open(&mut self, recipient: Recipient) -> Result<u64, Fault> {
        if let Some(caller) = recipient.caller {
            if self.entries.len() >= MAX_CALLS {
                let why = format!("the server has {MAX_CALLS} calls in flight, which is the limit");
                return Err(Fault::Refused(why));
            }

            let first_caller = *self.first_caller.get_or_insert(caller);
            self.is_shared |= caller != first_caller;
        }

        let id = self.next_id();
        let entry = CallEntry {
            recipient,
            ..CallEntry::default()
        };
        self.entries.insert(id, Box::new(entry));
        Ok(id)
    }

    /// The open call with this id.
    pub fn entry(&mut self, id: u64) -> Option<&mut CallEntry> {
        self.entries.get_mut(&id).map(AsMut::as_mut)
    }

    /// Removes a call.
    pub fn close(&mut self, id: u64) -> Option<Box<CallEntry>> {
        self.entries.remove(&id)
    }

    /// Remembers for a while that the server may still ask questions that are this agent's.
    pub fn note_abandoned(&mut self, recipient: &Recipient) {
        if !recipient.is_subscription
            && let Some(caller) = recipient.caller
        {
            self.abandoned
                .retain(|_, since| since.elapsed() < ABANDONED_CALL_LIFETIME);
            self.abandoned.insert(caller, Instant::now());
        }
    }

    /// Gives a call its outcome, unless it has one.
    pub fn settle(&mut self, id: u64, outcome: Result<Answer, Fault>) {
        if let Some(entry) = self.entry(id) {
            entry.settle(outcome);
        }
    }

    /// Fails every call that has no outcome yet.
    pub fn fail_all(&mut self, fault: &Fault) {
        for entry in self.entries.values_mut() {
            entry.settle(Err(fault.clone()));
        }
    }

    /// The call that an error with no id must be for, if only one can be meant.
    pub fn only_waiting_call(&self) -> Option<u64> {
        let mut waiting = self.waiting();
        let (id, _) = waiting.next()?;
        if self.is_shared || waiting.next().is_some() {
            return None;
        }
        Some(id)
    }

    /// Who gets progress under this token: the call with that id, or the one that awaits its task.
    pub fn recipient_of_progress(&self, token: u64) -> Option<&Recipient> {
        if let Some(entry) = self.entries.get(&token) {
            return Some(&entry.recipient);
        }

        let mut entries = self.entries.values();
        let entry = entries.find(|entry| {
            entry
                .task
                .as_ref()
                .is_some_and(|task| task.started_by == token)
        })?;
        Some(&entry.recipient)
    }

    /// The call that waits for the result of this task.
    pub fn call_awaiting_task(&self, task_id: &Json) -> Option<u64> {
        for (id, entry) in self.waiting() {
            if entry.task.as_ref().is_some_and(|task| task.id == *task_id) {
                return Some(id);
            }
        }
        None
    }

    /// The call for a log message that names none: the newest that wants log messages.
    ///
    /// The message may concern a call long past, so on a shared server nobody gets it.
    pub fn call_for_log_message(&self) -> Option<u64> {
        if self.is_shared {
            return None;
        }

        let mut newest_first = self.waiting().rev();
        let (id, _) = newest_first
            .find(|(_, entry)| entry.recipient.least_severity.is_some() && !entry.is_parked)?;
        Some(id)
    }

    /// The call for a question that names none.
    ///
    /// Any call will do if everything that the server may be working on is one agent's. The newest
    /// that is not parked is chosen, since its caller can be asked at once.
    pub fn call_for_question(&self) -> Result<u64, QuestionRefusal> {
        let candidates = self
            .waiting()
            .filter(|(_, entry)| entry.recipient.takes_questions);
        let Some((id, chosen)) = candidates.max_by_key(|(_, entry)| !entry.is_parked) else {
            return Err(QuestionRefusal::NoCall);
        };

        if self
            .possible_askers()
            .any(|caller| Some(caller) != chosen.recipient.caller)
        {
            return Err(QuestionRefusal::Ambiguous);
        }
        Ok(id)
    }

    /// The agents for whom the server may be working.
    fn possible_askers(&self) -> impl Iterator<Item = CallerId> {
        let waiting = self
            .waiting()
            .filter_map(|(_, entry)| entry.recipient.caller);
        let recently_abandoned = self
            .abandoned
            .iter()
            .filter(|(_, since)| since.elapsed() < ABANDONED_CALL_LIFETIME)
            .map(|(caller, _)| *caller);

        waiting.chain(recently_abandoned)
    }

    /// The calls that have no outcome yet, without subscriptions, oldest first.
    fn waiting(&self) -> impl DoubleEndedIterator<Item = (u64, &CallEntry)> {
        self.entries
            .iter()
            .filter(|(_, entry)| entry.outcome.is_none() && !entry.recipient.is_subscription)
            .map(|(id, entry)| (*id, &**entry))
    }
}

impl CallEntry {
    /// Gives the call a question to pass on to its caller.
    pub fn ask(&mut self, question: Question) -> Result<(), QuestionRefusal> {
        if !self.recipient.takes_questions {
            return Err(QuestionRefusal::CallCannotAsk);
        }
        if self.questions.len() >= MAX_QUESTIONS_PER_CALL {
            return Err(QuestionRefusal::TooMany);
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
