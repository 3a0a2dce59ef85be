//! Finding records without a database index, which every write would pay for.
//!
//! Each record carries a 64-bit tag, made of short hashes of the fields that filters name. When a
//! block of records is full it is sealed: its tags are copied into one row. A search reads those
//! rows, and then only the records whose tags fit.

use jiff::Timestamp;

use crate::StoreError;
use crate::sql::{Connection, Value};

const RECORDS_PER_BLOCK: i64 = 1024;

/// Some of a tag's bits. Their layout is part of the stored format.
#[derive(Clone, Copy)]
struct Field {
    shift: u32,
    width: u32,
}

// The fields of every tag.
const KIND: Field = Field::new(61, 2);
const OUTCOME: Field = Field::new(53, 8);

// The rest of an outcome's tag.
const CALL: Field = Field::new(0, 53);

// The rest of a call's tag.
const TOOL: Field = Field::new(0, 16);
const AGENT: Field = Field::new(16, 12);
const PERSON: Field = Field::new(28, 11);
const SERVER: Field = Field::new(39, 10);
const VERDICT: Field = Field::new(49, 4);

// The values of `KIND`.
const KIND_CALL: i64 = 1;
const KIND_OUTCOME: i64 = 2;
const KIND_CHANGE: i64 = 3;

impl Field {
    const fn new(shift: u32, width: u32) -> Self {
        Self { shift, width }
    }

    const fn max_value(self) -> i64 {
        (1 << self.width) - 1
    }

    const fn mask(self) -> i64 {
        self.max_value() << self.shift
    }

    /// The bits of a tag that has this value here.
    const fn encode(self, value: i64) -> i64 {
        (value & self.max_value()) << self.shift
    }

    /// The bits of a tag that has this text here: its FNV-1a hash, reduced so that it is never
    /// zero. A collision costs only time, because readers check the record itself.
    fn encode_text(self, text: &str) -> i64 {
        let mut hash = 0x811c_9dc5_u32;
        for byte in text.bytes() {
            hash = (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193);
        }

        self.encode(1 + i64::from(hash) % self.max_value())
    }

    fn decode(self, tag: Tag) -> i64 {
        (tag.0 >> self.shift) & self.max_value()
    }
}

/// The indexed fields of a call, or the values that a filter wants them to have.
pub(super) struct Facets<'a> {
    pub agent: Option<&'a str>,
    pub person: Option<&'a str>,
    pub server: Option<&'a str>,
    pub tool: Option<&'a str>,
    pub verdict: Option<&'a str>,
}

/// A summary of one record. Zero stands for a record that was pruned.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Tag(pub i64);

impl Tag {
    pub const CHANGE: Self = Self(KIND.encode(KIND_CHANGE));

    pub fn call(facets: &Facets, outcome: Option<&str>) -> Self {
        let mut bits = TagPattern::call(facets).bits;
        if let Some(outcome) = outcome {
            bits |= OUTCOME.encode_text(outcome);
        }
        Self(bits)
    }

    pub fn outcome(call: i64, outcome: &str) -> Self {
        Self(KIND.encode(KIND_OUTCOME) | OUTCOME.encode_text(outcome) | CALL.encode(call))
    }

    /// If this is the tag of an outcome, the number of its call.
    pub fn ended_call(self) -> Option<i64> {
        if KIND.decode(self) != KIND_OUTCOME {
            return None;
        }
        Some(CALL.decode(self))
    }

    /// Whether this is the tag of a call whose outcome, if any, is in a later record.
    pub fn is_call_without_outcome(self) -> bool {
        KIND.decode(self) == KIND_CALL && OUTCOME.decode(self) == 0
    }
}

/// The values that some fields of a tag must have.
#[derive(Clone, Copy)]
pub(super) struct TagPattern {
    mask: i64,
    bits: i64,
}

impl TagPattern {
    /// Matches the tag of every call with these facets, and few others.
    pub fn call(facets: &Facets) -> Self {
        let fields = [
            (AGENT, facets.agent),
            (PERSON, facets.person),
            (SERVER, facets.server),
            (TOOL, facets.tool),
            (VERDICT, facets.verdict),
        ];

        let mut mask = KIND.mask();
        let mut bits = KIND.encode(KIND_CALL);
        for (field, text) in fields {
            if let Some(text) = text {
                mask |= field.mask();
                bits |= field.encode_text(text);
            }
        }
        Self { mask, bits }
    }

    /// Matches every tag with this outcome, and few others.
    pub fn outcome(outcome: &str) -> Self {
        Self {
            mask: OUTCOME.mask(),
            bits: OUTCOME.encode_text(outcome),
        }
    }

    pub fn matches(self, tag: Tag) -> bool {
        tag.0 & self.mask == self.bits
    }
}

/// The tags of one block's records, and the span of their times in microseconds since 1970.
pub(super) struct Block {
    pub number: i64,
    pub earliest: i64,
    pub latest: i64,
    pub tags: Vec<Tag>,
}

impl Block {
    /// Builds a block from the records themselves.
    pub fn from_records(sql: &mut Connection, number: i64) -> Result<Self, StoreError> {
        const SELECT: &str = "SELECT seq, time, tag FROM log WHERE seq >= $1 AND seq < $2";

        let mut block = Self {
            number,
            earliest: i64::MAX,
            latest: i64::MIN,
            tags: vec![Tag::default(); RECORDS_PER_BLOCK as usize],
        };

        let first = first_seq_of(number);
        let end = first.saturating_add(RECORDS_PER_BLOCK);
        sql.each(SELECT, &[Value::Int(first), Value::Int(end)], |row| {
            let time = row.int(1)?;
            block.earliest = block.earliest.min(time);
            block.latest = block.latest.max(time);

            if let Some(offset) = block.offset_of(row.int(0)?) {
                block.tags[offset] = Tag(row.int(2)?);
            }
            Ok(())
        })?;

        Ok(block)
    }

    /// Up to `count` sealed blocks that are numbered below `before`, newest first.
    pub fn sealed(sql: &mut Connection, before: i64, count: i64) -> Result<Vec<Self>, StoreError> {
        const SELECT: &str = "
            SELECT block, earliest, latest, tags FROM log_blocks
            WHERE block < $1 ORDER BY block DESC LIMIT $2";

        sql.all(SELECT, &[Value::Int(before), Value::Int(count)], |row| {
            let (stored_tags, _) = row.bytes(3)?.as_chunks();
            let stored_tags = stored_tags.iter().take(RECORDS_PER_BLOCK as usize);

            Ok(Self {
                number: row.int(0)?,
                earliest: row.int(1)?,
                latest: row.int(2)?,
                tags: stored_tags
                    .map(|&bytes| Tag(i64::from_le_bytes(bytes)))
                    .collect(),
            })
        })
    }

    /// Each record's number and tag, oldest first.
    pub fn records(&self) -> impl DoubleEndedIterator<Item = (i64, Tag)> + ExactSizeIterator {
        let first = first_seq_of(self.number);
        let tags = self.tags.iter().enumerate();
        tags.map(move |(offset, &tag)| (first.saturating_add(offset as i64), tag))
    }

    /// Where a record's tag is in `tags`, if the record belongs to this block.
    pub fn offset_of(&self, seq: i64) -> Option<usize> {
        let offset = seq.checked_sub(first_seq_of(self.number))?;
        let offset = usize::try_from(offset).ok()?;
        (offset < self.tags.len()).then_some(offset)
    }

    /// Whether this block has that tag for the record, and spans its time.
    pub fn agrees_with(&self, seq: i64, tag: Tag, time: i64) -> bool {
        let has_tag = self
            .offset_of(seq)
            .is_some_and(|offset| self.tags[offset] == tag);
        has_tag && (self.earliest..=self.latest).contains(&time)
    }
}

/// The number of the block that holds a record.
pub(crate) fn block_of(seq: i64) -> i64 {
    seq / RECORDS_PER_BLOCK
}

/// The number of a block's first record.
pub(super) fn first_seq_of(block: i64) -> i64 {
    block.saturating_mul(RECORDS_PER_BLOCK)
}

/// The number of the first sealed block that holds a record from `since` or later.
pub(super) fn first_sealed_block_since(
    sql: &mut Connection,
    since: Timestamp,
) -> Result<Option<i64>, StoreError> {
    const SELECT: &str = "SELECT block FROM log_blocks WHERE latest >= $1 ORDER BY block LIMIT 1";

    sql.optional(SELECT, &[since.into()], |row| row.int(0))
}

/// Seals a block that is full. Every block before the head's is sealed.
pub(super) fn seal(sql: &mut Connection, number: i64) -> Result<(), StoreError> {
    let block = Block::from_records(sql, number)?;
    let tags: Vec<u8> = block
        .tags
        .iter()
        .flat_map(|tag| tag.0.to_le_bytes())
        .collect();

    // If the end of the log was cut off, a row that is left from before must not stop it growing.
    sql.execute(
        "DELETE FROM log_blocks WHERE block = $1",
        &[Value::Int(number)],
    )?;

    let values = [
        Value::Int(number),
        Value::Int(block.earliest),
        Value::Int(block.latest),
        Value::Bytes(&tags),
    ];
    sql.execute("INSERT INTO log_blocks VALUES ($1, $2, $3, $4)", &values)
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    fn are_distinct(field: Field, words: &str) -> bool {
        let hashes: BTreeSet<_> = words
            .split(' ')
            .map(|word| field.encode_text(word))
            .collect();
        hashes.len() == words.split(' ').count()
    }

    #[test]
    fn verdicts_and_common_outcomes_have_distinct_hashes() {
        let outcomes = "ok tool_error failed outcome_unknown denied confirmation_required rejected";

        assert!(are_distinct(VERDICT, "allow ask deny"));
        assert!(are_distinct(OUTCOME, outcomes));
    }
}
