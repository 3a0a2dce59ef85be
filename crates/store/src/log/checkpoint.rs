//! Signed statements of what the log held.

use std::fmt;
use std::path::PathBuf;

use byleave_wire::Digest;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::chain::{self, Link};
use super::key::{PublicKey, SigningKey};
use crate::sql::Value;
use crate::{Entry, Store, StoreError, Tx, private_file};

/// The entry that says where a pruned log starts, and the prefix of all other checkpoints.
pub(super) const START: &str = "start";
pub(super) const HEADS: &str = "head/";

/// Says that record `seq` had this hash, which depends on every record up to it. It displays as one line of JSON.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "type", rename = "checkpoint")]
pub struct Checkpoint {
    pub seq: i64,
    pub hash: Digest,
    pub time: Timestamp,
    /// The records up to this one were removed on purpose.
    pub pruned: bool,
    pub key: PublicKey,
    signature: String,
}

impl Entry for Checkpoint {
    const KIND: &'static str = "log checkpoint";
}

impl Checkpoint {
    pub(super) fn sign(
        key: &SigningKey,
        Link { seq, hash }: Link,
        pruned: bool,
        time: Timestamp,
    ) -> Self {
        let unsigned = Self {
            seq,
            hash,
            time,
            pruned,
            key: key.public,
            signature: String::new(),
        };
        Self {
            signature: key.sign(&unsigned.statement()),
            ..unsigned
        }
    }

    pub(super) fn is_authentic(&self) -> bool {
        self.key.signed(&self.statement(), &self.signature)
    }

    pub(super) fn link(&self) -> Link {
        Link {
            seq: self.seq,
            hash: self.hash,
        }
    }

    /// Sorts as `seq` does.
    pub(super) fn entry_key(seq: i64) -> String {
        format!("{HEADS}{seq:020}")
    }

    fn statement(&self) -> String {
        format!(
            "byleave checkpoint 1\n{}\n{}\n{:.9}\n{}\n",
            self.seq, self.hash, self.time, self.pruned
        )
    }
}

impl fmt::Display for Checkpoint {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&serde_json::to_string(self).map_err(|_| fmt::Error)?)
    }
}

impl Store {
    /// Signs the newest record, unless this home has signed it already. Blocks.
    ///
    /// Refuses a log that has lost what this home last signed, so that a rewritten log never gains a signature.
    pub fn checkpoint(&self) -> Result<Checkpoint, StoreError> {
        let (key, last) = (SigningKey::of(&self.0.home)?, self.last_checkpoint()?);
        let checkpoint = self.write(|tx| {
            let (head, _) = chain::head_and_epoch(tx.sql)?;
            if let Some(last) = &last {
                self.check_still_held(tx, last, key.public)?;
                if last.link() == head && last.key == key.public {
                    return Ok(last.clone());
                }
            }
            let checkpoint = Checkpoint::sign(&key, head, false, tx.now());
            tx.put(&Checkpoint::entry_key(head.seq), &checkpoint, None)
                .map(|()| checkpoint)
        })?;
        if last.as_ref() != Some(&checkpoint) {
            private_file::write(&self.last_checkpoint_file(), &format!("{checkpoint}\n"))?;
        }
        Ok(checkpoint)
    }

    /// The last one that this home signed. It is kept in a file, beyond the reach of whoever can edit the database.
    pub fn last_checkpoint(&self) -> Result<Option<Checkpoint>, StoreError> {
        let path = self.last_checkpoint_file();
        let parsed = private_file::read(&path)?
            .map(|text| serde_json::from_str(text.expose()))
            .transpose();
        parsed.map_err(|error| StoreError::file(&path, format!("it is not a checkpoint: {error}")))
    }

    fn last_checkpoint_file(&self) -> PathBuf {
        self.0.home.join(format!(
            "log-checkpoint-{}.json",
            self.0.database.location.label()
        ))
    }

    fn check_still_held(
        &self,
        tx: &mut Tx,
        last: &Checkpoint,
        own: PublicKey,
    ) -> Result<(), StoreError> {
        let query = "SELECT hash FROM log WHERE seq = $1";
        let held = tx.sql.all(query, &[Value::Int(last.seq)], |row| {
            row.bytes(0).map(chain::stored_hash)
        })?;
        let prunes_it = |start: Checkpoint| {
            start.pruned && start.seq >= last.seq && start.key == own && start.is_authentic()
        };
        if held == [last.hash] || tx.get(START)?.is_some_and(prunes_it) {
            return Ok(());
        }
        Err(StoreError::Altered(format!(
            "record {} is not the one that was signed at {:.0}. Run `byleave log verify`. If you restored or replaced \
             the database on purpose, move {} elsewhere",
            last.seq,
            last.time,
            self.last_checkpoint_file().display(),
        )))
    }
}
