//! Walking a store's log, checking everything that a reader relies on.

use std::borrow::Cow;
use std::ops::ControlFlow;

use jiff::Timestamp;
use serde::Deserialize;

use super::chain::{self, Link};
use super::checkpoint::{Checkpoint, HEADS, START};
use super::index::{self, Block, Facets, Tag};
use super::key::PublicKey;
use super::verifier::{Evidence, Problem, Report, Verifier};
use crate::sql::{Connection, Value};
use crate::{Store, StoreError, Tx};

/// A record as the database holds it.
pub(super) struct Stored {
    pub link: Link,
    pub time: i64,
    tag: Tag,
    pub body: Vec<u8>,
}

/// What a walk meets, in order.
pub(super) enum Step<'a> {
    Start(&'a Checkpoint),
    /// Given before it is checked.
    Record(&'a Stored),
}

impl Store {
    /// Checks the whole log, in one snapshot. Blocks.
    pub fn verify(&self, evidence: &Evidence) -> Result<Report, StoreError> {
        Ok(self
            .walk(evidence, |_| Ok::<_, StoreError>(ControlFlow::Continue(())))?
            .0)
    }

    /// Checks records, oldest first, until `visit` breaks. After a problem it visits the rest unchecked.
    /// Also gives the last sound link.
    pub(super) fn walk<E: From<StoreError>>(
        &self,
        evidence: &Evidence,
        mut visit: impl FnMut(Step) -> Result<ControlFlow<()>, E>,
    ) -> Result<(Report, Link), E> {
        let mut verifier = if evidence.keys.is_empty() {
            // Replicas on PostgreSQL may each have a key of their own.
            let own = PublicKey::existing(&self.0.home)?;
            Verifier::new(
                own.into_iter().collect(),
                !self.0.database.location.is_local(),
            )
        } else {
            Verifier::new(evidence.keys.clone(), false)
        };
        // Read before the snapshot is taken, so that it cannot be of a later record.
        let last_signed = self.last_checkpoint()?;
        let checked = self.read(|tx| {
            let (start, stored) = checkpoints(tx)?;
            let mut checkpoints = stored
                .iter()
                .chain(&evidence.checkpoints)
                .chain(&last_signed);
            let mut checked = start
                .iter()
                .try_for_each(|start| verifier.start_after(start));
            checked = checked
                .and_then(|()| checkpoints.try_for_each(|checkpoint| verifier.expect(checkpoint)));
            if let Some(start) = &start {
                _ = visit(Step::Start(start))?;
            }
            let mut summaries = Summaries::new(tx.sql)?;
            let mut from = Some(i64::MIN);
            while let Some(first) = from {
                let page = page(tx.sql, first)?;
                from = page.last().and_then(|last| last.link.seq.checked_add(1));
                for record in &page {
                    if visit(Step::Record(record))?.is_break() {
                        return Ok(checked);
                    }
                    let is_summarised = summaries.agree_with(tx.sql, record)?;
                    checked = checked.and_then(|()| check(&mut verifier, record, is_summarised));
                }
            }
            Ok::<_, E>(checked.and_then(|()| verifier.check_end()))
        })?;
        let head = verifier.head;
        Ok((verifier.report(checked.err()), head))
    }
}

fn checkpoints(tx: &mut Tx) -> Result<(Option<Checkpoint>, Vec<Checkpoint>), StoreError> {
    Ok((
        tx.get(START)?,
        tx.list(HEADS)?
            .into_iter()
            .map(|(_, checkpoint)| checkpoint)
            .collect(),
    ))
}

fn page(sql: &mut Connection, from: i64) -> Result<Vec<Stored>, StoreError> {
    let query = "SELECT seq, time, tag, hash, body FROM log WHERE seq >= $1 ORDER BY seq LIMIT 256";
    // A column of the wrong type reads as a wrong value, so that the record is named.
    sql.all(query, &[Value::Int(from)], |row| {
        Ok(Stored {
            link: Link {
                seq: row.int(0)?,
                hash: chain::stored_hash(row.bytes(3).unwrap_or_default()),
            },
            time: row.int(1).unwrap_or_default(),
            tag: Tag(row.int(2).unwrap_or_default()),
            body: row.bytes(4).unwrap_or_default().to_vec(),
        })
    })
}

fn check(verifier: &mut Verifier, record: &Stored, is_summarised: bool) -> Result<(), Problem> {
    verifier.check(record.link, &record.body)?;
    let indexed = serde_json::from_slice::<Indexed>(&record.body).ok();
    if indexed.and_then(|fields| fields.time_and_tag()) != Some((record.time, record.tag))
        || !is_summarised
    {
        return Err(verifier.next_is_bad(
            "its entry in the index was changed, so filters would miss or misread it",
        ));
    }
    verifier.accept(record.link)
}

/// The members from which a record's time and tag follow.
#[derive(Deserialize)]
struct Indexed<'a> {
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

impl Indexed<'_> {
    fn time_and_tag(&self) -> Option<(i64, Tag)> {
        let facets = Facets::of([
            &self.agent,
            &self.person,
            &self.server,
            &self.tool,
            &self.verdict,
        ]);
        let tag = match &*self.kind {
            "call" => Tag::call(&facets, self.outcome.as_deref()),
            "outcome" => Tag::outcome(self.call?, self.outcome.as_deref()?),
            "change" => Tag::CHANGE,
            _ => return None,
        };
        Some((self.time.as_microsecond(), tag))
    }
}

/// The sealed blocks, one at a time.
struct Summaries {
    unsealed: i64,
    current: Option<(i64, Option<Block>)>,
}

impl Summaries {
    fn new(sql: &mut Connection) -> Result<Self, StoreError> {
        Ok(Self {
            unsealed: index::block_of(chain::head_and_epoch(sql)?.0.seq),
            current: None,
        })
    }

    fn agree_with(&mut self, sql: &mut Connection, record: &Stored) -> Result<bool, StoreError> {
        let number = index::block_of(record.link.seq);
        if number >= self.unsealed {
            return Ok(true);
        }
        if self
            .current
            .as_ref()
            .is_none_or(|(loaded, _)| *loaded != number)
        {
            self.current = Some((number, Block::sealed(sql, number + 1, 1)?.pop()));
        }
        let block = self.current.as_ref().and_then(|(_, block)| block.as_ref());
        Ok(block.is_some_and(|block| {
            block.tag(record.link.seq) == Some(record.tag) && block.times.contains(&record.time)
        }))
    }
}
