//! A call that its server has answered with a question.
//!
//! The client repeats the call with the answers. That repeat is a further round of the same call,
//! so the first round's approval covers it. Each round is stored, so that any replica can take the
//! repeat, and it can be taken only once.

use std::time::Duration;

use byleave_store::{Entry, StoreError, Tx};
use byleave_wire::{Digest, Json, Method};
use serde::{Deserialize, Serialize};

use super::request::{Approval, Step};

/// How long a client has to answer.
const ROUND_LASTS: Duration = Duration::from_secs(3600);

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct StoredRound {
    /// See [`RoundBinding::digest`].
    pub binding: Digest,
    /// The call as it was sent in the round before.
    pub step: Step,
    pub approval: Option<Approval>,
    pub server_state: Option<Json>,
    pub asked: Vec<String>,
}

impl Entry for StoredRound {
    const KIND: &'static str = "round";
}

/// What the client's repeat must have in common with its first request.
pub struct RoundBinding<'a> {
    /// The server that the connection is limited to, or nothing.
    pub connection: &'a str,
    pub method: Method,
    /// The client's params, without the parts that differ between rounds.
    pub params: Json,
}

/// What a server has asked.
pub struct Questions {
    /// The server's own state, which goes back to it with the answers.
    pub server_state: Option<Json>,
    /// The key of each question.
    pub keys: Vec<String>,
}

/// A stored round that belongs to this client's request. Only the gate makes one.
#[derive(Clone)]
pub struct Round {
    pub(crate) id: String,
    pub(crate) principal: Digest,
    pub(crate) stored: StoredRound,
}

/// A round that will never be answered. Its server may still be holding the call open.
pub struct AbandonedRound {
    pub server: String,
    pub server_state: Option<Json>,
}

impl RoundBinding<'_> {
    pub(crate) fn digest(&self, principal: Digest) -> Digest {
        Digest::of_parts([
            principal.as_ref(),
            self.connection.as_bytes(),
            self.method.as_str().as_bytes(),
            self.params.canonical().bytes(),
        ])
    }
}

impl StoredRound {
    pub fn save(&self, tx: &mut Tx, id: &str) -> Result<(), StoreError> {
        let expires_at = tx.after(ROUND_LASTS);
        tx.put(id, self, Some(expires_at))
    }

    /// Removes a round, and returns it if it was there.
    pub fn take(tx: &mut Tx, id: &str) -> Result<Option<Self>, StoreError> {
        let round = tx.get(id)?;
        tx.remove::<Self>(id)?;

        Ok(round)
    }
}

impl Round {
    /// The server's own state, which goes back to it with the answers.
    pub fn server_state(&self) -> Option<&Json> {
        self.stored.server_state.as_ref()
    }

    /// The key of each question that the server asked.
    pub fn question_keys(&self) -> &[String] {
        &self.stored.asked
    }
}
