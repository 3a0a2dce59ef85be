//! The steps in which the configuration changes, time passes, and things break.
//!
//! A person's command may fail only while something is broken, and must then change nothing.

use std::fmt::Display;
use std::time::Duration;

use byleave_auth::Vault;
use byleave_policy::Verdict;
use byleave_store::Clock;
use byleave_wire::Secret;
use jiff::SignedDuration;

use super::database::FAULTS;
use super::events::Event;
use super::oracle::Agent;
use super::revocation::Revocation;
use super::sending::Dispatched;
use super::world::{AGENT_NAMES, REPLICAS, World};
use crate::map::TestMap;

/// The modes that `order` is given. It is allowed most of the time.
const MODES: [Verdict; 6] = [
    Verdict::Allow,
    Verdict::Allow,
    Verdict::Allow,
    Verdict::Allow,
    Verdict::Ask,
    Verdict::Deny,
];

/// Some steps are within a lease, and some go past the expiry of a request. Together they stay far
/// below the day after which a change in flight is forgotten.
const CLOCK_STEPS_IN_MILLISECONDS: [i64; 7] = [-700_000, -250, -100, 100, 70_000, 700_000, 700_000];

impl World {
    pub fn kill(&mut self) {
        let number = self.rng.usize(0..REPLICAS);
        let Some(replica) = self.replicas.remove(&number) else {
            return;
        };
        self.trace(format!("replica {number} is killed"));
        self.killed_replicas.push(replica);

        for call in self.paused.extract_if(.., |call| call.replica == number) {
            self.killed_calls.push(Box::new(call));
        }
        for call in self.queued.extract_if(.., |call| call.replica == number) {
            self.killed_calls.push(Box::new(call));
        }
        for call in self.running.extract_if(.., |call| call.replica == number) {
            self.events.note(Event::KilledWithCallRunning);
            self.killed_calls.push(Box::new(call));
        }
    }

    pub fn revoke(&mut self) {
        // A revocation matters most when its agent has a call on the way.
        let Some(call) = self.queued.last() else {
            return;
        };
        let agent = call.ticket.intent.agent;
        if self.has_lost_its_grants(agent) {
            return;
        }

        if let Some(revocation) = self.unless_broken(Revocation::start(&self.site, agent.name)) {
            self.trace(format!("the revocation of {agent:?} commits"));
            self.revoking.insert(agent, revocation);
        }
    }

    /// Lets each `revoke` return that has waited long enough. At that very moment, which is the
    /// worst one, every queued call of its agent tries to begin.
    pub async fn finish_due_revocations(&mut self) {
        let uptime = self.site.clock.uptime();
        let is_due = |_: &Agent, revocation: &mut Revocation| revocation.is_due(uptime);
        let due: Vec<_> = self.revoking.extract_if(.., is_due).collect();

        for (agent, revocation) in due {
            revocation.finish();
            self.oracle.revoked.insert(agent);
            self.trace(format!("the revocation of {agent:?} returns"));

            let is_its_call = |call: &mut Dispatched| call.ticket.intent.agent == agent;
            let calls: Vec<_> = self.queued.extract_if(.., is_its_call).collect();

            for call in calls {
                if !self.send(call).await {
                    self.events.note(Event::WithdrawnWhenRevokeReturned);
                }
            }
        }
    }

    pub fn pair_again(&mut self) {
        for name in AGENT_NAMES {
            let is_free = self.oracle.revoked.contains(&self.latest_pairing(name));

            if is_free && self.pair(name) {
                self.events.note(Event::PairedAgain);
            }
        }
    }

    /// Returns whether the agent has been paired.
    pub fn pair(&mut self, name: &'static str) -> bool {
        let Some(client) = self.unless_broken(self.site.pair(name)) else {
            return false;
        };

        let agent = Agent {
            name,
            pairing: self.agents.len(),
        };
        self.trace(format!("{agent:?} is paired"));
        self.agents.push((agent, client));
        true
    }

    pub fn latest_pairing(&self, name: &str) -> Agent {
        let latest = self.agents.iter().rfind(|(agent, _)| agent.name == name);
        latest.unwrap().0
    }

    /// Whether its revocation has committed.
    pub fn has_lost_its_grants(&self, agent: Agent) -> bool {
        self.revoking.contains_key(&agent) || self.oracle.revoked.contains(&agent)
    }

    pub fn edit_map(&mut self) {
        let map = TestMap {
            order: self.choose(&MODES),
            ..self.oracle.file
        };

        self.site.edit(map);
        self.oracle.file = map;
        self.trace(format!("the file is edited to {map:?}"));
    }

    pub fn apply_map(&mut self) {
        let map = TestMap {
            order: self.choose(&MODES),
            account: self.choose(&["main", "savings"]),
            ..TestMap::USUAL
        };

        // The file is saved even if applying it fails.
        self.oracle.file = map;
        self.trace(format!("the file is edited to {map:?}"));

        if self.unless_broken(self.site.apply(map)).is_some() {
            self.oracle.applied = map;
            self.trace("    it is applied".to_owned());
        }
    }

    pub fn set_secret(&mut self) {
        let name = format!("secret-{}", self.oracle.secrets.len());
        let value = format!("plain words {:x}", self.rng.u64(..));

        let vault = Vault::new(&self.site.store, &self.site.dirs.byleave_home);
        let setting = vault.set(&self.site.dana, &name, &Secret::new(value.clone()));

        if self.unless_broken(setting).is_some() {
            self.oracle.secrets.push(value);
            self.trace(format!("{name} is set"));
        }
    }

    pub fn cause_fault(&mut self) {
        if self.fault.is_some() {
            return;
        }

        let fault = self.choose(&FAULTS);
        self.database.cause(fault);
        self.fault = Some(fault);
        self.trace(format!("{fault:?} begins"));
    }

    pub fn mend_fault(&mut self) {
        if let Some(fault) = self.fault.take() {
            self.database.mend(fault);
            self.trace(format!("{fault:?} is mended"));
        }
    }

    pub fn wait(&mut self) {
        let duration = Duration::from_millis(self.choose(&[25, 50, 100, 125, 250]));

        self.site.clock.advance(duration);
        self.trace(format!("{duration:?} pass"));
    }

    pub fn step_clock(&mut self) {
        let step = SignedDuration::from_millis(self.choose(&CLOCK_STEPS_IN_MILLISECONDS));

        self.site.clock.step_wall_clock(step);
        self.trace(format!("the wall clock steps by {step:?}"));
    }

    /// What a person's command gave, or `None` if a fault made it fail.
    fn unless_broken<T>(&self, result: Result<T, impl Display>) -> Option<T> {
        match result {
            Ok(value) => Some(value),
            Err(error) => {
                assert!(self.fault.is_some(), "a command failed: {error}");
                None
            }
        }
    }
}
