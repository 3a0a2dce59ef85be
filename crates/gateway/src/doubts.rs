//! Changes whose outcome is unknown. An identical repeat of one asks a person, whatever the rules allow.

use std::collections::HashSet;
use std::time::Duration;

use byleave_store::{Entry, StoreError, Tx};
use byleave_wire::Digest;
use serde::{Deserialize, Serialize};

use crate::approvals::ledger;
use crate::pipeline::Call;

const LASTS: Duration = Duration::from_secs(24 * 3600);

#[derive(Serialize, Deserialize)]
struct Doubt;

impl Entry for Doubt {
    const KIND: &'static str = "doubt";
}

/// They are part of the snapshot, so that an ordinary change costs no query.
pub struct Doubts(HashSet<String>);

impl Doubts {
    pub fn load(tx: &mut Tx) -> Result<Self, StoreError> {
        Ok(Self(tx.keys::<Doubt>("")?.into_iter().collect()))
    }

    pub fn cover(&self, person: &str, call: &Call) -> bool {
        !self.0.is_empty() && self.0.contains(&key(person, call))
    }
}

pub fn key(person: &str, call: &Call) -> String {
    Digest::of_parts([person, &call.server, &call.name, call.arguments.canonical().text()]).to_string()
}

pub fn raise(tx: &mut Tx, key: &str) -> Result<(), StoreError> {
    tx.put(key, &Doubt, Some(ledger::after(LASTS)))?;
    tx.advance_epoch()
}

pub fn clear(tx: &mut Tx, key: &str) -> Result<(), StoreError> {
    if tx.remove::<Doubt>(key)? { tx.advance_epoch() } else { Ok(()) }
}
