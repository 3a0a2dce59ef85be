//! Finding records without an index that every write would pay for.
//!
//! Each record carries a 64-bit tag of short hashes of the fields that filters name. When a block of records is full,
//! its tags are copied into one row. A filter reads those rows, and then only the records whose tags fit.

use std::ops::RangeInclusive;

use crate::StoreError;
use crate::sql::{Connection, Value};

const BLOCK: i64 = 1024;

/// A tag's fields, as shift and width. They are part of the stored format.
type Field = (u32, u32);
const KIND: Field = (61, 2);
const OUTCOME: Field = (53, 8);
/// In an outcome's tag.
const CALL: Field = (0, 53);
/// In a call's tag.
const TOOL: Field = (0, 16);
const AGENT: Field = (16, 12);
const PERSON: Field = (28, 11);
const SERVER: Field = (39, 10);
const VERDICT: Field = (49, 4);

const IS_CALL: i64 = 1;
const IS_OUTCOME: i64 = 2;
const IS_CHANGE: i64 = 3;

/// What a call has, or what a filter wants.
pub(super) struct Facets<'a> {
    pub agent: Option<&'a str>,
    pub person: Option<&'a str>,
    pub server: Option<&'a str>,
    pub tool: Option<&'a str>,
    pub verdict: Option<&'a str>,
}

impl<'a> Facets<'a> {
    pub fn of(fields: [&'a Option<String>; 5]) -> Self {
        let [agent, person, server, tool, verdict] = fields.map(Option::as_deref);
        Self {
            agent,
            person,
            server,
            tool,
            verdict,
        }
    }

    fn fields(&self) -> impl Iterator<Item = (Field, &str)> {
        [
            (AGENT, self.agent),
            (PERSON, self.person),
            (SERVER, self.server),
            (TOOL, self.tool),
            (VERDICT, self.verdict),
        ]
        .into_iter()
        .filter_map(|(field, text)| Some((field, text?)))
    }

    /// A test that passes the tag of every call with these facets, and few others.
    pub fn sieve(&self) -> impl Fn(Tag) -> bool + use<> {
        let mask = self
            .fields()
            .fold(place(KIND, -1), |mask, (field, _)| mask | place(field, -1));
        let wanted = Tag::call(self, None).0;
        move |tag| tag.0 & mask == wanted
    }
}

/// Zero stands for a record that was pruned.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Tag(pub i64);

impl Tag {
    pub const CHANGE: Self = Self(place(KIND, IS_CHANGE));

    pub fn call(facets: &Facets, outcome: Option<&str>) -> Self {
        let fields = facets
            .fields()
            .chain(outcome.map(|outcome| (OUTCOME, outcome)));
        Self(fields.fold(place(KIND, IS_CALL), |tag, (field, text)| {
            tag | place(field, short_hash(field, text))
        }))
    }

    pub fn outcome(call: i64, outcome: &str) -> Self {
        Self(
            place(KIND, IS_OUTCOME)
                | place(OUTCOME, short_hash(OUTCOME, outcome))
                | place(CALL, call),
        )
    }

    /// The call whose outcome this is.
    pub fn outcome_of(self) -> Option<i64> {
        self.holds(KIND, IS_OUTCOME)
            .then_some(self.0 & place(CALL, -1))
    }

    /// A test that passes every tag with this outcome, and few others.
    pub fn outcome_sieve(outcome: &str) -> impl Fn(Self) -> bool + use<> {
        let hash = short_hash(OUTCOME, outcome);
        move |tag| tag.holds(OUTCOME, hash)
    }

    pub fn lacks_outcome(self) -> bool {
        self.holds(OUTCOME, 0)
    }

    fn holds(self, field: Field, value: i64) -> bool {
        self.0 & place(field, -1) == place(field, value)
    }
}

const fn place((shift, width): Field, value: i64) -> i64 {
    (value & ((1 << width) - 1)) << shift
}

/// FNV-1a, never zero. A collision costs only time, because readers check the record itself.
fn short_hash((_, width): Field, text: &str) -> i64 {
    let hash = text.bytes().fold(0x811c_9dc5_u32, |hash, byte| {
        (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193)
    });
    1 + i64::from(hash) % ((1 << width) - 1)
}

/// The tags of one block's records, and the span of their times.
pub(super) struct Block {
    pub number: i64,
    pub times: RangeInclusive<i64>,
    pub tags: Vec<Tag>,
}

impl Block {
    pub fn records(&self) -> impl DoubleEndedIterator<Item = (i64, Tag)> {
        let first = first_of(self.number);
        self.tags
            .iter()
            .enumerate()
            .map(move |(offset, &tag)| (first.saturating_add(offset as i64), tag))
    }

    pub fn tag(&self, seq: i64) -> Option<Tag> {
        self.tags
            .get(usize::try_from(seq - first_of(self.number)).ok()?)
            .copied()
    }

    /// From the records themselves.
    pub fn gather(sql: &mut Connection, number: i64) -> Result<Self, StoreError> {
        let first = first_of(number);
        let (mut earliest, mut latest, mut tags) =
            (i64::MAX, i64::MIN, vec![Tag::default(); BLOCK as usize]);
        let query = "SELECT seq, time, tag FROM log WHERE seq >= $1 AND seq < $2";
        sql.each(
            query,
            &[first, first.saturating_add(BLOCK)].map(Value::Int),
            |row| {
                let time = row.int(1)?;
                (earliest, latest) = (earliest.min(time), latest.max(time));
                tags[(row.int(0)? - first) as usize] = Tag(row.int(2)?);
                Ok(())
            },
        )?;
        Ok(Self {
            number,
            times: earliest..=latest,
            tags,
        })
    }

    /// Up to `count` sealed blocks numbered below `before`, newest first.
    pub fn sealed(sql: &mut Connection, before: i64, count: i64) -> Result<Vec<Self>, StoreError> {
        let query = "SELECT block, earliest, latest, tags FROM log_blocks WHERE block < $1 ORDER BY block DESC LIMIT $2";
        sql.all(query, &[before, count].map(Value::Int), |row| {
            let tags = row.bytes(3)?.as_chunks().0.iter().take(BLOCK as usize);
            let tags = tags.map(|&bytes| Tag(i64::from_le_bytes(bytes))).collect();
            Ok(Self {
                number: row.int(0)?,
                times: row.int(1)?..=row.int(2)?,
                tags,
            })
        })
    }
}

pub(crate) fn block_of(seq: i64) -> i64 {
    seq / BLOCK
}

pub(super) fn first_of(block: i64) -> i64 {
    block.saturating_mul(BLOCK)
}

/// Every block before the head's is sealed.
pub(super) fn seal(sql: &mut Connection, number: i64) -> Result<(), StoreError> {
    let block = Block::gather(sql, number)?;
    let tags: Vec<u8> = block
        .tags
        .iter()
        .flat_map(|tag| tag.0.to_le_bytes())
        .collect();
    let [number, earliest, latest] =
        [number, *block.times.start(), *block.times.end()].map(Value::Int);
    // A row left behind by a cut tail must not stop the log from growing.
    sql.execute("DELETE FROM log_blocks WHERE block = $1", &[number])?;
    sql.execute(
        "INSERT INTO log_blocks VALUES ($1, $2, $3, $4)",
        &[number, earliest, latest, Value::Bytes(&tags)],
    )
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn verdicts_and_common_outcomes_have_distinct_hashes() {
        let distinct = |field, words: &str| {
            let hashes: BTreeSet<_> = words
                .split(' ')
                .map(|word| short_hash(field, word))
                .collect();
            hashes.len() == words.split(' ').count()
        };
        assert!(distinct(VERDICT, "allow ask deny"));
        assert!(distinct(
            OUTCOME,
            "ok tool_error failed outcome_unknown denied confirmation_required rejected"
        ));
    }
}
