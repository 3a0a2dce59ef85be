//! Walking a store's log, and checking everything that a reader relies on.

use std::borrow::Cow;
use std::ops::ControlFlow;

use jiff::Timestamp;
use serde::Deserialize;

use super::chain::{self, Link};
use super::checkpoint::{Checkpoint, HEAD_KEY_PREFIX, START_KEY};
use super::index::{self, Block, Facets, Tag};
use super::key::PublicKey;
use super::verifier::{Evidence, Problem, Report, UnknownKeys, Verifier};
use crate::sql::{Connection, Value};
use crate::{Store, StoreError, Tx};

/// A record as the database holds it.
pub(super) struct StoredRecord {
    pub link: Link,
    /// Microseconds since 1970.
    pub time: i64,
    tag: Tag,
    pub body: Vec<u8>,
}

/// What a walk over the log visits, in this order.
pub(super) enum Visited<'a> {
    /// The checkpoint that stands for the pruned records, if there are any.
    Start(&'a Checkpoint),
    /// A record, which has not been checked yet.
    Record(&'a StoredRecord),
}

/// The result of a walk.
pub(super) struct Walked {
    pub report: Report,
    /// The last record that was found sound.
    pub last_sound: Link,
}

impl Store {
    /// Checks the whole log, in one snapshot. Blocks.
    pub fn verify(&self, evidence: &Evidence) -> Result<Report, StoreError> {
        let walked = self.walk(evidence, |_| Ok::<_, StoreError>(ControlFlow::Continue(())))?;
        Ok(walked.report)
    }

    /// Visits and checks the records, oldest first, until `visit` breaks. After a problem it visits
    /// the rest unchecked.
    pub(super) fn walk<E: From<StoreError>>(
        &self,
        evidence: &Evidence,
        mut visit: impl FnMut(Visited) -> Result<ControlFlow<()>, E>,
    ) -> Result<Walked, E> {
        let mut verifier = self.verifier_for(evidence)?;

        // This is read before the snapshot is taken, so that it cannot be of a later record.
        let last_signed = self.last_checkpoint()?;

        let checked = self.read(|tx| {
            let start = tx.get::<Checkpoint>(START_KEY)?;
            let stored = tx.list::<Checkpoint>(HEAD_KEY_PREFIX)?;
            let stored = stored.iter().map(|(_, checkpoint)| checkpoint);
            let checkpoints = stored.chain(&evidence.checkpoints).chain(&last_signed);
            let checked = prepare(&mut verifier, start.as_ref(), checkpoints);

            if let Some(start) = &start
                && visit(Visited::Start(start))?.is_break()
            {
                return Ok(checked);
            }
            walk_records(tx, &mut verifier, checked, &mut visit)
        })?;

        Ok(Walked {
            last_sound: verifier.head(),
            report: verifier.into_report(checked.err()),
        })
    }

    fn verifier_for(&self, evidence: &Evidence) -> Result<Verifier, StoreError> {
        if !evidence.keys.is_empty() {
            return Ok(Verifier::new(evidence.keys.clone(), UnknownKeys::Refuse));
        }

        // Replicas on PostgreSQL may each have a key of their own.
        let unknown_keys = if self.database().location.is_local() {
            UnknownKeys::Refuse
        } else {
            UnknownKeys::List
        };
        let own_key = PublicKey::existing(self.home())?;
        Ok(Verifier::new(Vec::from_iter(own_key), unknown_keys))
    }
}

/// Tells the verifier where the log starts, and what it has to agree with.
fn prepare<'a>(
    verifier: &mut Verifier,
    start: Option<&Checkpoint>,
    checkpoints: impl Iterator<Item = &'a Checkpoint>,
) -> Result<(), Problem> {
    if let Some(start) = start {
        verifier.start_after(start)?;
    }
    for checkpoint in checkpoints {
        verifier.expect(checkpoint)?;
    }
    Ok(())
}

/// Visits the records, and checks them for as long as `checked` holds no problem. The inner result
/// is the first problem.
fn walk_records<E: From<StoreError>>(
    tx: &mut Tx,
    verifier: &mut Verifier,
    mut checked: Result<(), Problem>,
    visit: &mut impl FnMut(Visited) -> Result<ControlFlow<()>, E>,
) -> Result<Result<(), Problem>, E> {
    let mut sealed_blocks = SealedBlocks::new(tx.sql)?;

    let mut next_seq = Some(i64::MIN);
    while let Some(first) = next_seq {
        let page = read_page(tx.sql, first)?;
        next_seq = page.last().and_then(|last| last.link.seq.checked_add(1));

        for record in &page {
            if visit(Visited::Record(record))?.is_break() {
                return Ok(checked);
            }

            if checked.is_ok() {
                let is_indexed =
                    sealed_blocks.agree_with(tx.sql, record)? && record.agrees_with_its_body();
                checked = check_record(verifier, record, is_indexed);
            }
        }
    }

    Ok(checked.and_then(|()| verifier.check_end()))
}

fn check_record(
    verifier: &mut Verifier,
    record: &StoredRecord,
    is_indexed: bool,
) -> Result<(), Problem> {
    verifier.check(record.link, &record.body)?;

    if !is_indexed {
        let cause = "its entry in the index was changed, so filters would miss or misread it";
        return Err(verifier.problem_at_next(cause));
    }
    verifier.accept(record.link)
}

fn read_page(sql: &mut Connection, first_seq: i64) -> Result<Vec<StoredRecord>, StoreError> {
    const SELECT: &str = "
        SELECT seq, time, tag, hash, body FROM log
        WHERE seq >= $1 ORDER BY seq LIMIT 256";

    // A column of the wrong type reads as a wrong value, so that the report can name the record.
    sql.all(SELECT, &[Value::Int(first_seq)], |row| {
        Ok(StoredRecord {
            link: Link {
                seq: row.int(0)?,
                hash: chain::stored_hash(row.bytes(3).unwrap_or(b"")),
            },
            time: row.int(1).unwrap_or(0),
            tag: Tag(row.int(2).unwrap_or(0)),
            body: row.bytes(4).unwrap_or(b"").to_vec(),
        })
    })
}

impl StoredRecord {
    /// Whether the time and tag, which the hash does not cover, are the ones that the body gives.
    fn agrees_with_its_body(&self) -> bool {
        let Ok(members) = serde_json::from_slice::<IndexedMembers>(&self.body) else {
            return false;
        };
        members.time.as_microsecond() == self.time && members.tag() == Some(self.tag)
    }
}

/// The members from which a record's time and tag follow.
#[derive(Deserialize)]
struct IndexedMembers<'a> {
    #[serde(rename = "type", borrow)]
    kind: Cow<'a, str>,
    time: Timestamp,
    agent: Option<String>,
    person: Option<String>,
    server: Option<String>,
    tool: Option<String>,
    verdict: Option<String>,
    outcome: Option<String>,
    call: Option<i64>,
}

impl IndexedMembers<'_> {
    fn tag(&self) -> Option<Tag> {
        let outcome = self.outcome.as_deref();
        let facets = Facets {
            agent: self.agent.as_deref(),
            person: self.person.as_deref(),
            server: self.server.as_deref(),
            tool: self.tool.as_deref(),
            verdict: self.verdict.as_deref(),
        };

        match &*self.kind {
            "call" => Some(Tag::call(&facets, outcome)),
            "outcome" => Some(Tag::outcome(self.call?, outcome?)),
            "change" => Some(Tag::CHANGE),
            _ => None,
        }
    }
}

/// Reads the sealed blocks one at a time, as the walk reaches them.
struct SealedBlocks {
    first_unsealed: i64,
    current: Option<Block>,
}

impl SealedBlocks {
    fn new(sql: &mut Connection) -> Result<Self, StoreError> {
        Ok(Self {
            first_unsealed: index::block_of(chain::head(sql)?.seq),
            current: None,
        })
    }

    /// Whether the record's block, if it should be sealed, describes the record truly.
    fn agree_with(
        &mut self,
        sql: &mut Connection,
        record: &StoredRecord,
    ) -> Result<bool, StoreError> {
        let seq = record.link.seq;
        let number = index::block_of(seq);
        if number >= self.first_unsealed {
            return Ok(true);
        }

        if self
            .current
            .as_ref()
            .is_none_or(|block| block.number != number)
        {
            self.current = Block::sealed(sql, number + 1, 1)?.pop();
        }

        match &self.current {
            Some(block) => Ok(block.agrees_with(seq, record.tag, record.time)),
            None => Ok(false),
        }
    }
}
