//! Checking a run of records against their hashes and against checkpoints, whether they come from a
//! store or from an export.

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
    /// Checkpoints that were kept elsewhere, which the log must still agree with.
    pub checkpoints: Vec<Checkpoint>,
}

/// What verifying a log found.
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
    /// `None` if the log is intact.
    pub problem: Option<Problem>,
}

/// The first thing that is wrong with a log.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Problem {
    /// The first record that cannot be trusted.
    pub record: i64,
    pub cause: String,
}

/// What to do with a checkpoint that is soundly signed by a key that is not trusted.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum UnknownKeys {
    Refuse,
    /// Check the log against it, and name the key in the report.
    List,
}

/// What a checkpoint says of one record.
struct Expectation {
    hash: Digest,
    is_trusted: bool,
}

/// Takes checkpoints and then records in order, and stops at the first problem.
pub(super) struct Verifier {
    trusted_keys: Vec<PublicKey>,
    unknown_keys: UnknownKeys,
    /// The checkpoints of records that are still to come, by record.
    expected: BTreeMap<i64, Vec<Expectation>>,
    head: Link,
    report: Report,
}

impl Verifier {
    pub fn new(trusted_keys: Vec<PublicKey>, unknown_keys: UnknownKeys) -> Self {
        Self {
            trusted_keys,
            unknown_keys,
            expected: BTreeMap::new(),
            head: Link::default(),
            report: Report::default(),
        }
    }

    /// The last record that was accepted.
    pub fn head(&self) -> Link {
        self.head
    }

    /// Begins after the records that `start` says were pruned.
    pub fn start_after(&mut self, start: &Checkpoint) -> Result<(), Problem> {
        let Checkpoint { seq, key, .. } = *start;

        if !start.pruned {
            let cause = "records are missing, and no signed note says that they were pruned";
            return Err(self.problem_at_next(cause));
        }
        if !self.trusted_keys.contains(&key) {
            let cause =
                format!("records up to {seq} were pruned by {key}, which is not a trusted key");
            return Err(self.problem_at_next(cause));
        }
        self.expect(start)?;

        self.head = start.link();
        self.report.pruned_through = seq;

        // The records that older checkpoints speak of are gone.
        self.expected = self.expected.split_off(&seq);
        self.compare_head_with_checkpoints()
    }

    /// Takes a checkpoint of the latest record, or of one that is still to come.
    pub fn expect(&mut self, checkpoint: &Checkpoint) -> Result<(), Problem> {
        let Checkpoint { seq, key, hash, .. } = *checkpoint;

        if !checkpoint.is_authentic() {
            let cause = format!("the checkpoint of record {seq} has a false signature");
            return Err(self.problem_at_first_unsigned(cause));
        }

        let is_trusted = self.trusted_keys.contains(&key);
        if !is_trusted {
            if self.unknown_keys == UnknownKeys::Refuse {
                let cause = format!(
                    "the checkpoint of record {seq} is signed by {key}, which is not a trusted key"
                );
                return Err(self.problem_at_first_unsigned(cause));
            }
            self.report.unknown_keys.insert(key);
        }

        if seq >= self.head.seq {
            let expectations = self.expected.entry(seq).or_default();
            expectations.push(Expectation { hash, is_trusted });
        }
        self.compare_head_with_checkpoints()
    }

    /// Checks the number and hash of the next record, without moving on to it.
    pub fn check(&self, link: Link, body: &[u8]) -> Result<(), Problem> {
        let due = self.head.next(body);

        if link.seq != due.seq {
            let cause = format!(
                "it is missing or out of place: record {} stands there",
                link.seq
            );
            return Err(self.problem_at_next(cause));
        }
        if link.hash != due.hash {
            let cause = "it does not match its hash, so it was edited or moved";
            return Err(self.problem_at_next(cause));
        }
        Ok(())
    }

    /// Moves on to a record that has been checked.
    pub fn accept(&mut self, link: Link) -> Result<(), Problem> {
        self.head = link;
        self.compare_head_with_checkpoints()
    }

    /// Checks that nothing is missing, once there are no more records.
    pub fn check_end(&self) -> Result<(), Problem> {
        if let Some((seq, _)) = self.expected.last_key_value() {
            let cause = format!("it is missing: a checkpoint shows records up to {seq}");
            return Err(self.problem_at_next(cause));
        }
        if self.head.seq == self.report.pruned_through {
            return Err(self.problem_at_next("the log has no records"));
        }
        Ok(())
    }

    pub fn is_signed_to_the_end(&self) -> bool {
        self.report.signed_through == self.head.seq
    }

    pub fn into_report(self, problem: Option<Problem>) -> Report {
        let sound_through = match &problem {
            Some(problem) => problem.record - 1,
            None => self.head.seq,
        };

        Report {
            records: (sound_through - self.report.pruned_through).max(0),
            problem,
            ..self.report
        }
    }

    /// A problem with the record after the last that was accepted.
    pub fn problem_at_next(&self, cause: impl Into<String>) -> Problem {
        Problem {
            record: self.head.seq.saturating_add(1),
            cause: cause.into(),
        }
    }

    /// A problem that could lie in any record that no trusted checkpoint covers.
    pub fn problem_at_first_unsigned(&self, cause: impl Into<String>) -> Problem {
        let last_signed = self.report.signed_through.max(self.report.pruned_through);

        Problem {
            record: last_signed.saturating_add(1),
            cause: cause.into(),
        }
    }

    fn compare_head_with_checkpoints(&mut self) -> Result<(), Problem> {
        let Link { seq, hash } = self.head;
        let Some(expectations) = self.expected.remove(&seq) else {
            return Ok(());
        };

        if expectations.iter().any(|expected| expected.hash != hash) {
            let cause =
                format!("the records from there to {seq} are not the ones that were signed");
            return Err(self.problem_at_first_unsigned(cause));
        }

        if expectations.iter().any(|expected| expected.is_trusted) {
            self.report.signed_through = seq;
        }
        Ok(())
    }
}
