//! What this process keeps for each agent. A session is filed under its agent, so its id alone finds nothing.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use byleave_wire::{Digest, random_id};
use parking_lot::Mutex;

use super::address::Address;
use crate::calls::{Allowance, Calls};
use crate::handshake::Session;

const MAX_SESSIONS: usize = 10_000;
const SESSION_IDLE: Duration = Duration::from_hours(24);
const SWEEP_INTERVAL: Duration = Duration::from_mins(1);

pub struct Agents {
    agents: Mutex<BTreeMap<Digest, Agent>>,
    swept: Mutex<Instant>,
}

#[derive(Default)]
struct Agent {
    allowance: Allowance,
    sessions: BTreeMap<String, Kept>,
}

struct Kept {
    session: Arc<HttpSession>,
    used: Instant,
}

pub struct HttpSession {
    pub address: Address,
    pub handshake: Arc<Session>,
    pub calls: Arc<Calls>,
}

impl Agents {
    pub fn new() -> Self {
        Self {
            agents: Mutex::default(),
            swept: Instant::now().into(),
        }
    }

    pub fn allowance(&self, agent: Digest) -> Allowance {
        self.agents
            .lock()
            .entry(agent)
            .or_default()
            .allowance
            .clone()
    }

    /// Returns the session's id. At the limit it ends the least recently used, since few clients end their own.
    pub fn add(&self, agent: Digest, session: Arc<HttpSession>) -> String {
        let id = random_id();
        let mut agents = self.agents.lock();
        let sessions = &mut agents.entry(agent).or_default().sessions;
        if sessions.len() >= MAX_SESSIONS
            && let Some((oldest, _)) = sessions
                .iter()
                .min_by_key(|(_, kept)| (kept.is_busy(), kept.used))
        {
            let oldest = oldest.clone();
            sessions.remove(&oldest);
        }
        sessions.insert(
            id.clone(),
            Kept {
                session,
                used: Instant::now(),
            },
        );
        id
    }

    pub fn find(&self, agent: Digest, id: &str) -> Option<Arc<HttpSession>> {
        let mut agents = self.agents.lock();
        let kept = agents.get_mut(&agent)?.sessions.get_mut(id)?;
        kept.used = Instant::now();
        Some(Arc::clone(&kept.session))
    }

    pub fn end(&self, agent: Digest, id: &str) {
        self.agents
            .lock()
            .get_mut(&agent)
            .and_then(|agent| agent.sessions.remove(id));
    }

    /// Ends idle sessions. It does nothing if it ran a short while ago.
    pub fn sweep(&self) {
        self.sweep_at(Instant::now());
    }

    fn sweep_at(&self, now: Instant) {
        let mut swept = self.swept.lock();
        if now - *swept < SWEEP_INTERVAL {
            return;
        }
        *swept = now;
        self.agents.lock().retain(|_, agent| {
            agent
                .sessions
                .values_mut()
                .filter(|kept| kept.is_busy())
                .for_each(|kept| kept.used = now);
            agent
                .sessions
                .retain(|_, kept| now - kept.used < SESSION_IDLE);
            !agent.sessions.is_empty() || agent.allowance.is_in_use()
        });
    }
}

impl Kept {
    /// Each request in flight, and the event stream, holds the handshake.
    fn is_busy(&self) -> bool {
        Arc::strong_count(&self.session.handshake) > 1
    }
}

impl Drop for Kept {
    fn drop(&mut self) {
        self.session.calls.cancel_all();
        self.session.handshake.stop_listening();
    }
}

#[cfg(test)]
mod tests {
    use byleave_wire::{Json, Message, object};

    use super::*;

    fn open(agents: &Agents) -> String {
        let params = object! { "protocolVersion" => "2025-11-25" };
        let initialize = Message::Request {
            id: Json::of(&1),
            method: "initialize".into(),
            params,
        };
        let handshake = Session::opened_by(&initialize).unwrap().unwrap();
        agents.add(
            Digest::default(),
            Arc::new(HttpSession {
                address: Address::default(),
                handshake,
                calls: Arc::default(),
            }),
        )
    }

    #[test]
    fn an_idle_session_expires_and_a_busy_one_stays() {
        let agents = Agents::new();
        let (idle, busy) = (open(&agents), open(&agents));
        let _stream = Arc::clone(&agents.find(Digest::default(), &busy).unwrap().handshake);
        agents.sweep_at(Instant::now() + SESSION_IDLE);
        assert!(
            agents.find(Digest::default(), &idle).is_none()
                && agents.find(Digest::default(), &busy).is_some()
        );
    }

    #[test]
    fn at_the_limit_the_least_recently_used_session_makes_room() {
        let agents = Agents::new();
        let ids: Vec<_> = (0..MAX_SESSIONS).map(|_| open(&agents)).collect();
        agents.find(Digest::default(), &ids[0]);
        let newest = open(&agents);
        let is_known = |id: &str| agents.find(Digest::default(), id).is_some();
        assert!(is_known(&ids[0]) && is_known(&newest));
        assert_eq!(ids.iter().filter(|id| !is_known(id)).count(), 1);
    }
}
