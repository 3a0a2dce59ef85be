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

/// The key of the checkpoint that says where a pruned log starts.
pub(super) const START_KEY: &str = "start";

/// The keys of all other checkpoints start with this.
pub(super) const HEAD_KEY_PREFIX: &str = "head/";

/// A signed statement that record `seq` had this hash, which depends on every record up to it.
///
/// It displays as one line of JSON.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "type", rename = "checkpoint")]
pub struct Checkpoint {
    pub seq: i64,
    pub hash: Digest,
    /// When it was signed.
    pub time: Timestamp,
    /// Whether the records up to this one were removed on purpose.
    pub pruned: bool,
    pub key: PublicKey,
    signature: String,
}

impl Entry for Checkpoint {
    const KIND: &'static str = "log checkpoint";
}

impl Checkpoint {
    /// Signs that `link` is in the log.
    pub(super) fn of_head(link: Link, key: &SigningKey, time: Timestamp) -> Self {
        Self::unsigned(link, key, time).signed(key)
    }

    /// Signs that the records up to and including `link` were pruned.
    pub(super) fn of_pruned(link: Link, key: &SigningKey, time: Timestamp) -> Self {
        let mut checkpoint = Self::unsigned(link, key, time);
        checkpoint.pruned = true;
        checkpoint.signed(key)
    }

    /// Whether the signature was made by the key that the checkpoint names.
    pub(super) fn is_authentic(&self) -> bool {
        self.key.verifies(&self.statement(), &self.signature)
    }

    pub(super) fn link(&self) -> Link {
        Link {
            seq: self.seq,
            hash: self.hash,
        }
    }

    /// The key under which the checkpoint of a record is stored. These sort as the numbers do.
    pub(super) fn entry_key(seq: i64) -> String {
        format!("{HEAD_KEY_PREFIX}{seq:020}")
    }

    fn unsigned(link: Link, key: &SigningKey, time: Timestamp) -> Self {
        Self {
            seq: link.seq,
            hash: link.hash,
            time,
            pruned: false,
            key: key.public,
            signature: String::new(),
        }
    }

    fn signed(mut self, key: &SigningKey) -> Self {
        self.signature = key.sign(&self.statement());
        self
    }

    /// The text that is signed. The manual specifies it, so that others can verify it.
    fn statement(&self) -> String {
        format!(
            "byleave checkpoint 1\n{}\n{}\n{:.9}\n{}\n",
            self.seq, self.hash, self.time, self.pruned
        )
    }
}

impl fmt::Display for Checkpoint {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let json = serde_json::to_string(self).map_err(|_| fmt::Error)?;
        formatter.write_str(&json)
    }
}

impl Store {
    /// Signs the newest record, unless this home has signed it already. Blocks.
    ///
    /// It refuses a log that has lost what this home last signed, so that a rewritten log never
    /// gains a signature.
    pub fn checkpoint(&self) -> Result<Checkpoint, StoreError> {
        let key = SigningKey::of(self.home())?;
        let last = self.last_checkpoint()?;

        let checkpoint = self.write(|tx| {
            let head = chain::head(tx.sql)?;

            if let Some(last) = &last {
                if !is_accounted_for(tx, last, key.public)? {
                    return Err(self.lost_checkpoint_error(last));
                }
                if last.link() == head && last.key == key.public {
                    return Ok(last.clone());
                }
            }

            let checkpoint = Checkpoint::of_head(head, &key, tx.now());
            tx.put(&Checkpoint::entry_key(head.seq), &checkpoint, None)?;
            Ok(checkpoint)
        })?;

        if last.as_ref() != Some(&checkpoint) {
            private_file::write(&self.last_checkpoint_file(), &format!("{checkpoint}\n"))?;
        }
        Ok(checkpoint)
    }

    /// The last checkpoint that this home signed. It is kept in a file, beyond the reach of someone
    /// who can only edit the database.
    pub fn last_checkpoint(&self) -> Result<Option<Checkpoint>, StoreError> {
        let path = self.last_checkpoint_file();
        let Some(text) = private_file::read(&path)? else {
            return Ok(None);
        };

        match serde_json::from_str(text.expose()) {
            Ok(checkpoint) => Ok(Some(checkpoint)),
            Err(error) => Err(StoreError::file(
                &path,
                format!("it is not a checkpoint: {error}"),
            )),
        }
    }

    fn last_checkpoint_file(&self) -> PathBuf {
        let label = self.database().location.label();
        self.home().join(format!("log-checkpoint-{label}.json"))
    }

    fn lost_checkpoint_error(&self, last: &Checkpoint) -> StoreError {
        StoreError::Altered(format!(
            "record {} is not the one that was signed at {:.0}. Run `byleave log verify`. If you \
             restored or replaced the database on purpose, move {} elsewhere",
            last.seq,
            last.time,
            self.last_checkpoint_file().display(),
        ))
    }
}

/// Whether the log still holds the record that `last` signed, or this home's key has pruned it.
fn is_accounted_for(
    tx: &mut Tx,
    last: &Checkpoint,
    own_key: PublicKey,
) -> Result<bool, StoreError> {
    const SELECT: &str = "SELECT hash FROM log WHERE seq = $1";

    let held_hash = tx.sql.optional(SELECT, &[Value::Int(last.seq)], |row| {
        Ok(chain::stored_hash(row.bytes(0)?))
    })?;
    if held_hash == Some(last.hash) {
        return Ok(true);
    }

    let Some(start) = tx.get::<Checkpoint>(START_KEY)? else {
        return Ok(false);
    };
    Ok(start.pruned && start.seq >= last.seq && start.key == own_key && start.is_authentic())
}
