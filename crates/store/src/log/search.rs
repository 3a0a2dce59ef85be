//! Finding the numbers of the records that a filter may want, from their tags alone.

use std::collections::HashMap;

use jiff::Timestamp;

use super::index::{self, Block, Tag};
use super::{Filter, chain};
use crate::StoreError;
use crate::sql::Connection;

const BLOCKS_PER_QUERY: i64 = 64;

/// How far a reader has come in the log.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Position(i64);

/// The numbers of a record that may be wanted, and of its outcome.
#[derive(Clone, Copy)]
pub(super) struct Candidate {
    pub seq: i64,
    pub outcome_seq: Option<i64>,
}

#[derive(Clone, Copy)]
struct OutcomeRecord {
    seq: i64,
    tag: Tag,
}

/// Walks the tags from the newest to the oldest, so that it meets each outcome before its call.
pub(super) struct Search<'a, TagTest> {
    filter: &'a Filter,
    /// Takes the tags of a record and of its outcome, and says whether the record may be wanted.
    tag_test: TagTest,
    /// The newest record when the search began. Later ones are ignored.
    head: i64,
    /// If given, only what has ended since then is wanted.
    after: Option<Position>,
    /// No older block holds a record as recent as the filter wants.
    oldest_wanted_block: i64,
    /// The number of the block that was searched last.
    current_block: Option<i64>,
    /// The blocks that have been read and not yet searched, newest first.
    blocks_ahead: std::vec::IntoIter<Block>,
    /// The outcomes whose calls lie in blocks that are yet to be searched, by call.
    unjoined_outcomes: HashMap<i64, OutcomeRecord>,
}

impl<'a, TagTest: Fn(Tag, Option<Tag>) -> bool> Search<'a, TagTest> {
    pub fn begin(
        sql: &mut Connection,
        filter: &'a Filter,
        after: Option<Position>,
        tag_test: TagTest,
    ) -> Result<Self, StoreError> {
        let head = chain::head(sql)?.seq;

        // A follower stops at its position anyway.
        let mut oldest_wanted_block = 0;
        if let Some(since) = filter.since
            && after.is_none()
        {
            let sealed = index::first_sealed_block_since(sql, since)?;
            oldest_wanted_block = sealed.unwrap_or(index::block_of(head));
        }

        Ok(Self {
            filter,
            tag_test,
            head,
            after,
            oldest_wanted_block,
            current_block: None,
            blocks_ahead: Vec::new().into_iter(),
            unjoined_outcomes: HashMap::new(),
        })
    }

    /// Where a later search can go on from.
    pub fn position(&self) -> Position {
        Position(self.head)
    }

    /// All the candidates that are left, oldest first.
    pub fn all(&mut self, sql: &mut Connection) -> Result<Vec<Candidate>, StoreError> {
        let mut all = Vec::new();
        while let Some(mut candidates) = self.next_block(sql)? {
            all.append(&mut candidates);
        }

        all.reverse();
        Ok(all)
    }

    /// The candidates of one more block, newest first. Gives `None` when no block is left.
    pub fn next_block(
        &mut self,
        sql: &mut Connection,
    ) -> Result<Option<Vec<Candidate>>, StoreError> {
        let Some(block) = self.read_next_block(sql)? else {
            return Ok(None);
        };
        self.current_block = Some(block.number);

        // Even a block from the wrong time may hold the outcomes of calls that are wanted.
        let outcomes = self.join_outcomes(&block);
        let earliest = Timestamp::from_microsecond(block.earliest).unwrap_or(Timestamp::MIN);
        let latest = Timestamp::from_microsecond(block.latest).unwrap_or(Timestamp::MAX);
        if !self.filter.overlaps(earliest, latest) {
            return Ok(Some(Vec::new()));
        }

        let mut candidates = Vec::new();
        for ((seq, tag), outcome) in block.records().zip(outcomes).rev() {
            if self.is_candidate(seq, tag, outcome) {
                candidates.push(Candidate {
                    seq,
                    outcome_seq: outcome.map(|outcome| outcome.seq),
                });
            }
        }
        Ok(Some(candidates))
    }

    /// Gives the outcome of each record in the block, and keeps the block's other outcomes for the
    /// older blocks that hold their calls. Of two outcomes for one call, the later counts.
    fn join_outcomes(&mut self, block: &Block) -> Vec<Option<OutcomeRecord>> {
        let mut outcomes = vec![None; block.tags.len()];

        let first = index::first_seq_of(block.number);
        for (call, outcome) in self.unjoined_outcomes.extract_if(|&call, _| call >= first) {
            if let Some(offset) = block.offset_of(call) {
                outcomes[offset] = Some(outcome);
            }
        }

        for (seq, tag) in block.records().rev() {
            let Some(call) = tag.ended_call() else {
                continue;
            };
            if seq > self.head {
                continue;
            }

            let outcome = OutcomeRecord { seq, tag };
            if let Some(offset) = block.offset_of(call) {
                outcomes[offset].get_or_insert(outcome);
            } else if self.is_new(seq) {
                self.unjoined_outcomes.entry(call).or_insert(outcome);
            }
        }

        outcomes
    }

    fn is_candidate(&self, seq: i64, tag: Tag, outcome: Option<OutcomeRecord>) -> bool {
        let is_past_page = self.filter.before.is_some_and(|before| seq >= before.0);
        if seq > self.head || is_past_page {
            return false;
        }

        // A follower is given each call once, when it has ended.
        if self.after.is_some() {
            let has_just_ended = match outcome {
                Some(outcome) => self.is_new(outcome.seq),
                None => self.is_new(seq) && !tag.is_call_without_outcome(),
            };
            if !has_just_ended {
                return false;
            }
        }

        (self.tag_test)(tag, outcome.map(|outcome| outcome.tag))
    }

    /// Whether the reader has yet to see this record.
    fn is_new(&self, seq: i64) -> bool {
        self.after.is_none_or(|Position(seen)| seq > seen)
    }

    fn read_next_block(&mut self, sql: &mut Connection) -> Result<Option<Block>, StoreError> {
        let Some(current) = self.current_block else {
            if !self.is_new(self.head) {
                return Ok(None);
            }
            // The head's block is never sealed.
            return Block::from_records(sql, index::block_of(self.head)).map(Some);
        };

        let is_caught_up =
            !self.is_new(index::first_seq_of(current)) && self.unjoined_outcomes.is_empty();
        if is_caught_up || current <= self.oldest_wanted_block {
            return Ok(None);
        }

        if self.blocks_ahead.as_slice().is_empty() {
            self.blocks_ahead = Block::sealed(sql, current, BLOCKS_PER_QUERY)?.into_iter();
        }
        Ok(self.blocks_ahead.next())
    }
}
