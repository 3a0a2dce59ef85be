//! What this process keeps for each agent: its quota and its sessions.
//!
//! A session is filed under its agent, so another agent that learns its id cannot use it.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use byleave_gate::Session;
use byleave_wire::{Digest, random_id};
use parking_lot::Mutex;

use super::address::Address;
use crate::handshake::HandshakeSession;
use crate::in_flight::{InFlight, Quota};

const MAX_SESSIONS_PER_AGENT: usize = 10_000;
const MAX_SESSION_IDLE_TIME: Duration = Duration::from_hours(24);
const SWEEP_INTERVAL: Duration = Duration::from_mins(1);

/// Every agent that has a session or a request in flight.
pub struct Agents {
    agents: Mutex<BTreeMap<Digest, Agent>>,
    last_sweep: Mutex<Instant>,
}

#[derive(Default)]
struct Agent {
    quota: Quota,
    /// By session id.
    sessions: BTreeMap<String, SessionEntry>,
}

/// Dropping an entry ends its session.
struct SessionEntry {
    session: Arc<HttpSession>,
    last_used: Instant,
}

/// A session over HTTP, which spans many requests.
pub struct HttpSession {
    /// The address at which it was opened.
    pub address: Address,
    pub handshake: Arc<HandshakeSession>,
    pub in_flight: Arc<InFlight>,
    /// What the log calls it. The id that its client holds is a credential, and stays out of there.
    pub logged_as: Session,
}

impl HttpSession {
    /// A session with no request in flight.
    pub fn new(address: Address, handshake: Arc<HandshakeSession>) -> Arc<Self> {
        Arc::new(Self {
            address,
            handshake,
            in_flight: Arc::default(),
            logged_as: Session::for_connection(None),
        })
    }
}

impl Agents {
    /// No agent is known yet.
    pub fn new() -> Self {
        Self {
            agents: Mutex::default(),
            last_sweep: Mutex::new(Instant::now()),
        }
    }

    /// The quota that all of an agent's requests share.
    pub fn quota(&self, agent: Digest) -> Quota {
        let mut agents = self.agents.lock();
        agents.entry(agent).or_default().quota.clone()
    }

    /// Keeps a session, and returns its new id.
    ///
    /// Few clients end their own sessions, so at the limit an old one is ended to make room.
    pub fn add_session(&self, agent: Digest, session: Arc<HttpSession>) -> String {
        let id = random_id();
        let mut agents = self.agents.lock();
        let agent = agents.entry(agent).or_default();

        if agent.sessions.len() >= MAX_SESSIONS_PER_AGENT {
            agent.end_least_used_session();
        }

        let entry = SessionEntry {
            session,
            last_used: Instant::now(),
        };
        agent.sessions.insert(id.clone(), entry);
        id
    }

    /// The agent's session with this id, which counts as used from now.
    pub fn find_session(&self, agent: Digest, id: &str) -> Option<Arc<HttpSession>> {
        let mut agents = self.agents.lock();
        let entry = agents.get_mut(&agent)?.sessions.get_mut(id)?;

        entry.last_used = Instant::now();
        Some(Arc::clone(&entry.session))
    }

    /// Ends a session, and cancels its requests.
    pub fn end_session(&self, agent: Digest, id: &str) {
        if let Some(agent) = self.agents.lock().get_mut(&agent) {
            agent.sessions.remove(id);
        }
    }

    /// Ends the sessions that have long been idle. It does nothing if it ran a short while ago.
    pub fn end_idle_sessions(&self) {
        self.sweep(Instant::now());
    }

    fn sweep(&self, now: Instant) {
        let mut last_sweep = self.last_sweep.lock();
        if now - *last_sweep < SWEEP_INTERVAL {
            return;
        }
        *last_sweep = now;

        let mut agents = self.agents.lock();
        for agent in agents.values_mut() {
            agent.end_idle_sessions(now);
        }
        agents.retain(|_, agent| !agent.sessions.is_empty() || agent.quota.is_in_use());
    }
}

impl Agent {
    /// A busy session is ended only if all of them are busy.
    fn end_least_used_session(&mut self) {
        let entries = self.sessions.iter();
        let least_used = entries.min_by_key(|(_, entry)| (entry.is_busy(), entry.last_used));

        if let Some((id, _)) = least_used {
            let id = id.clone();
            self.sessions.remove(&id);
        }
    }

    fn end_idle_sessions(&mut self, now: Instant) {
        for entry in self.sessions.values_mut() {
            if entry.is_busy() {
                entry.last_used = now;
            }
        }

        self.sessions
            .retain(|_, entry| now - entry.last_used < MAX_SESSION_IDLE_TIME);
    }
}

impl SessionEntry {
    /// Each request in flight holds a reference to the handshake, and so does the event stream.
    fn is_busy(&self) -> bool {
        Arc::strong_count(&self.session.handshake) > 1
    }
}

impl Drop for SessionEntry {
    fn drop(&mut self) {
        self.session.in_flight.cancel_all();
        self.session.handshake.stop_listening();
    }
}

#[cfg(test)]
mod tests {
    use byleave_wire::{Json, Message, object};

    use super::*;

    fn open(agents: &Agents) -> String {
        let initialize = Message::Request {
            id: Json::of(&1),
            method: "initialize".into(),
            params: object! { "protocolVersion" => "2025-11-25" },
        };
        let handshake = HandshakeSession::opened_by(&initialize).unwrap().unwrap();

        let session = HttpSession::new(Address::default(), handshake);
        agents.add_session(Digest::default(), session)
    }

    fn find(agents: &Agents, id: &str) -> Option<Arc<HttpSession>> {
        agents.find_session(Digest::default(), id)
    }

    #[test]
    fn an_idle_session_expires_and_a_busy_one_stays() {
        let agents = Agents::new();
        let idle = open(&agents);
        let busy = open(&agents);
        let _stream = Arc::clone(&find(&agents, &busy).unwrap().handshake);

        agents.sweep(Instant::now() + MAX_SESSION_IDLE_TIME);

        assert!(find(&agents, &idle).is_none());
        assert!(find(&agents, &busy).is_some());
    }

    #[test]
    fn at_the_limit_the_least_recently_used_session_makes_room() {
        let agents = Agents::new();
        let ids: Vec<_> = (0..MAX_SESSIONS_PER_AGENT).map(|_| open(&agents)).collect();
        find(&agents, &ids[0]);

        let newest = open(&agents);

        let is_known = |id: &str| find(&agents, id).is_some();
        assert!(is_known(&ids[0]) && is_known(&newest));
        assert_eq!(ids.iter().filter(|id| !is_known(id)).count(), 1);
    }
}
