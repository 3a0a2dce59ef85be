//! Checks a run of records against their hashes and against checkpoints, wherever they come from.

use std::collections::{BTreeMap, BTreeSet};

use byleave_wire::Digest;
use serde::Serialize;

use super::chain::Link;
use super::checkpoint::Checkpoint;
use super::key::PublicKey;

/// What the person who verifies brings from outside the log.
#[derive(Clone, Debug, Default)]
pub struct Evidence {
    /// The keys that may sign. For a store, none means this home's.
    pub keys: Vec<PublicKey>,
    pub checkpoints: Vec<Checkpoint>,
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct Report {
    /// How many records were found sound.
    pub records: i64,
    /// The last record that was pruned, or 0.
    pub pruned_through: i64,
    /// The last record that a trusted key vouches for, or 0.
    pub signed_through: i64,
    /// Other replicas' keys. Their signatures are sound, but nothing says whose they are.
    pub unknown_keys: BTreeSet<PublicKey>,
    pub problem: Option<Problem>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Problem {
    /// The first record that cannot be trusted.
    pub record: i64,
    pub cause: String,
}

pub(super) struct Verifier {
    keys: Vec<PublicKey>,
    admits_unknown_keys: bool,
    /// By record: what checkpoints say its hash is, and whether their key is trusted.
    expected: BTreeMap<i64, Vec<(Digest, bool)>>,
    pub head: Link,
    report: Report,
}

impl Verifier {
    pub fn new(keys: Vec<PublicKey>, admits_unknown_keys: bool) -> Self {
        Self {
            keys,
            admits_unknown_keys,
            expected: BTreeMap::new(),
            head: Link::default(),
            report: Report::default(),
        }
    }

    /// Begins after the records that `start` says were pruned.
    pub fn start_after(&mut self, start: &Checkpoint) -> Result<(), Problem> {
        if !start.pruned {
            return Err(self.next_is_bad(
                "records are missing, and no signed note says that they were pruned",
            ));
        }
        if !self.keys.contains(&start.key) {
            let cause = format!(
                "records up to {} were pruned by {}, which is not a trusted key",
                start.seq, start.key
            );
            return Err(self.next_is_bad(&cause));
        }
        self.expect(start)?;
        (self.head, self.report.pruned_through) = (start.link(), start.seq);
        // Nothing is left to hold older checkpoints against.
        self.expected = self.expected.split_off(&start.seq);
        self.meet_checkpoints()
    }

    /// Takes a checkpoint of the latest record, or of one still to come.
    pub fn expect(&mut self, checkpoint: &Checkpoint) -> Result<(), Problem> {
        let Checkpoint { seq, key, hash, .. } = *checkpoint;
        let is_trusted = self.keys.contains(&key);
        if !checkpoint.is_authentic() {
            return Err(self.unsigned_are_bad(format!(
                "the checkpoint of record {seq} has a false signature"
            )));
        }
        if !is_trusted && !self.admits_unknown_keys {
            let cause = format!(
                "the checkpoint of record {seq} is signed by {key}, which is not a trusted key"
            );
            return Err(self.unsigned_are_bad(cause));
        }
        self.report
            .unknown_keys
            .extend((!is_trusted).then_some(key));
        if seq >= self.head.seq {
            self.expected
                .entry(seq)
                .or_default()
                .push((hash, is_trusted));
        }
        self.meet_checkpoints()
    }

    /// Checks the next record. `accept` counts it.
    pub fn check(&self, link: Link, body: &[u8]) -> Result<(), Problem> {
        let due = self.head.next(body);
        if link.seq != due.seq {
            return Err(self.next_is_bad(&format!(
                "it is missing or out of place: record {} stands there",
                link.seq
            )));
        }
        if link != due {
            return Err(self.next_is_bad("it does not match its hash, so it was edited or moved"));
        }
        Ok(())
    }

    pub fn accept(&mut self, link: Link) -> Result<(), Problem> {
        self.head = link;
        self.meet_checkpoints()
    }

    /// Called when there are no more records.
    pub fn check_end(&self) -> Result<(), Problem> {
        match self.expected.last_key_value() {
            Some((seq, _)) => Err(self.next_is_bad(&format!(
                "it is missing: a checkpoint shows records up to {seq}"
            ))),
            None if self.head.seq == self.report.pruned_through => {
                Err(self.next_is_bad("the log has no records"))
            }
            None => Ok(()),
        }
    }

    pub fn is_signed_to_the_end(&self) -> bool {
        self.report.signed_through == self.head.seq
    }

    pub fn report(self, problem: Option<Problem>) -> Report {
        let sound_through = problem
            .as_ref()
            .map_or(self.head.seq, |problem| problem.record - 1);
        Report {
            records: (sound_through - self.report.pruned_through).max(0),
            problem,
            ..self.report
        }
    }

    pub fn next_is_bad(&self, cause: &str) -> Problem {
        Problem {
            record: self.head.seq.saturating_add(1),
            cause: cause.to_owned(),
        }
    }

    pub fn unsigned_are_bad(&self, cause: String) -> Problem {
        Problem {
            record: self
                .report
                .signed_through
                .max(self.report.pruned_through)
                .saturating_add(1),
            cause,
        }
    }

    fn meet_checkpoints(&mut self) -> Result<(), Problem> {
        let Some(expected) = self.expected.remove(&self.head.seq) else {
            return Ok(());
        };
        if expected.iter().any(|(hash, _)| *hash != self.head.hash) {
            let cause = format!(
                "the records from there to {} are not the ones that were signed",
                self.head.seq
            );
            return Err(self.unsigned_are_bad(cause));
        }
        if expected.iter().any(|(_, is_trusted)| *is_trusted) {
            self.report.signed_through = self.head.seq;
        }
        Ok(())
    }
}
