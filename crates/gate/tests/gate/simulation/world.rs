//! The state of one simulation, and its step.

use std::any::Any;
use std::collections::BTreeMap;

use byleave_gate::Client;
use fastrand::Rng;

use super::actions::Action;
use super::calling::{Authorizing, KnownRequest};
use super::database::{Database, Fault};
use super::events::Events;
use super::oracle::{Agent, Oracle};
use super::polling::finish_blocking_work;
use super::revocation::Revocation;
use super::sending::Dispatched;
use crate::replica::Replica;
use crate::site::Site;

pub const REPLICAS: usize = 3;
pub const AGENT_NAMES: [&str; 2] = ["ann", "bob"];

pub struct World {
    seed: u64,
    pub rng: Rng,
    /// What has happened, for the report of a failure.
    trace: Vec<String>,
    pub events: Events,
    pub oracle: Oracle,

    /// Every pairing that there has been, oldest first.
    pub agents: Vec<(Agent, Client)>,
    pub requests: Vec<KnownRequest>,
    /// The revocations that have committed and not returned.
    pub revoking: BTreeMap<Agent, Revocation>,
    pub fault: Option<Fault>,

    /// The calls that have been judged, and wait for a slow server before they are recorded.
    pub paused: Vec<Authorizing>,
    /// The calls that have been authorized, and not sent.
    pub queued: Vec<Dispatched>,
    /// The calls that the server has received, and not answered.
    pub running: Vec<Dispatched>,

    /// The replicas that are up, by their number.
    pub replicas: BTreeMap<usize, Replica>,
    pub killed_replicas: Vec<Replica>,
    /// The calls of killed replicas. Keeping them to the end keeps their destructors from writing.
    pub killed_calls: Vec<Box<dyn Any>>,

    pub database: Database,
    pub site: Site,
}

impl World {
    pub fn new(seed: u64) -> Self {
        let site = Site::new();

        let mut world = Self {
            seed,
            rng: Rng::with_seed(seed),
            trace: Vec::new(),
            events: Events::default(),
            oracle: Oracle::new(&site.clock),
            agents: Vec::new(),
            requests: Vec::new(),
            revoking: BTreeMap::new(),
            fault: None,
            paused: Vec::new(),
            queued: Vec::new(),
            running: Vec::new(),
            replicas: BTreeMap::new(),
            killed_replicas: Vec::new(),
            killed_calls: Vec::new(),
            database: Database::open(&site),
            site,
        };

        world.set_secret();
        for name in AGENT_NAMES {
            world.pair(name);
        }
        world
    }

    pub async fn step(&mut self) {
        let action = Action::random(&mut self.rng);
        self.oracle.note_time();

        match action {
            Action::Call => self.call().await,
            Action::Resume => self.resume().await,
            Action::ResumeEverywhere => self.resume_everywhere().await,
            Action::Unpause => self.unpause().await,
            Action::Approve => self.approve(),
            Action::Reject => self.reject(),
            Action::Send => self.send_any().await,
            Action::Renew => self.renew().await,
            Action::GiveUp => self.give_up(),
            Action::End => self.end().await,
            Action::Kill => self.kill(),
            Action::Revoke => self.revoke(),
            Action::Pair => self.pair_again(),
            Action::EditMap => self.edit_map(),
            Action::ApplyMap => self.apply_map(),
            Action::SetSecret => self.set_secret(),
            Action::Break => self.cause_fault(),
            Action::Mend => self.mend_fault(),
            Action::Wait => self.wait(),
            Action::StepClock => self.step_clock(),
        }

        self.oracle.note_time();
        self.finish_due_revocations().await;
        self.settle().await;
    }

    /// Waits for the writes that have been started, so that none falls into a later step.
    ///
    /// That includes what a killed replica had queued before it died.
    pub async fn settle(&self) {
        finish_blocking_work().await;

        for replica in self.replicas.values().chain(&self.killed_replicas) {
            replica.gate.shut_down().await;
        }
    }

    pub fn trace(&mut self, line: String) {
        self.trace.push(line);
    }

    /// Whether something happens, which it does once in this many times.
    pub fn one_in(&mut self, times: u32) -> bool {
        self.rng.u32(0..times) == 0
    }

    pub fn choose<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(0..choices.len())]
    }
}

/// Takes a random item out of a list.
pub fn take_any<T>(rng: &mut Rng, items: &mut Vec<T>) -> Option<T> {
    let position = rng.choice(0..items.len())?;
    Some(items.remove(position))
}

impl Drop for World {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let seed = self.seed;
            eprintln!("{}", self.trace.join("\n"));
            eprintln!("Seed {seed} failed after the steps above.");
            eprintln!(
                "To repeat it: {}={seed}..{}",
                super::SEEDS_VARIABLE,
                seed + 1
            );
        }
    }
}
