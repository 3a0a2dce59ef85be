//! Changes whose outcome is unknown. An identical repeat of one asks a person, whatever the rules allow.

use std::collections::HashSet;
use std::time::Duration;

use byleave_store::{Entry, StoreError, Tx};
use byleave_wire::{Digest, Json};
use serde::{Deserialize, Serialize};
use tokio::task::JoinHandle;

use crate::approvals::ledger;
use crate::gateway::Gateway;
use crate::pipeline::Call;

pub const LASTS: Duration = Duration::from_secs(24 * 3600);

#[derive(Serialize, Deserialize)]
struct Doubt;

impl Entry for Doubt {
    const KIND: &'static str = "doubt";
}

/// The stored ones are part of the snapshot, so that an ordinary change costs no query.
#[derive(Default)]
pub struct Doubts(HashSet<String>);

impl Doubts {
    pub fn load(tx: &mut Tx) -> Result<Self, StoreError> {
        Ok(Self(tx.keys::<Doubt>("")?.into_iter().collect()))
    }

    pub fn cover(&self, person: &str, call: &Call) -> bool {
        !self.0.is_empty() && self.0.contains(&key(person, call))
    }

    pub fn add(&mut self, key: String) {
        self.0.insert(key);
    }

    pub fn forget(&mut self, key: &str) {
        self.0.remove(key);
    }
}

pub fn key(person: &str, call: &Call) -> String {
    key_of(person, &call.server, &call.name, &call.arguments)
}

pub fn key_of(person: &str, server: &str, tool: &str, arguments: &Json) -> String {
    Digest::of_parts([person, server, tool, arguments.canonical().text()]).to_string()
}

/// It holds in this process at once, even if the store fails, and in all of them when the task has ended.
pub fn raise(gateway: &Gateway, key: String) -> Option<JoinHandle<()>> {
    gateway.unstored_doubts.lock().add(key.clone());
    let (owner, stored) = (gateway.clone(), key.clone());
    let store = move |tx: &mut Tx| {
        tx.put(&stored, &Doubt, Some(ledger::after(LASTS)))
            .and_then(|()| tx.advance_epoch())
    };
    gateway.spawn_chore(async move {
        match owner.options.store.write_async(store).await {
            Ok(()) => owner.unstored_doubts.lock().forget(&key),
            Err(error) => {
                tracing::error!("cannot store that a change's outcome is unknown: {error}")
            }
        }
    })
}

pub fn clear(tx: &mut Tx, key: &str) -> Result<(), StoreError> {
    if tx.remove::<Doubt>(key)? {
        tx.advance_epoch()
    } else {
        Ok(())
    }
}
