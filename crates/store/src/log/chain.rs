//! Linking each record to the one before it.
//!
//! The head of the chain is read in the transaction that extends it, so a failed commit leaves no
//! trace.

use byleave_wire::Digest;

use super::index;
use super::record::Draft;
use crate::StoreError;
use crate::sql::{Batch, Connection, Value};

/// A record's number and hash. The default stands before the first record.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Link {
    pub seq: i64,
    pub hash: Digest,
}

impl Link {
    /// The link of a record with this body that follows this one.
    pub fn next(self, body: &[u8]) -> Self {
        let seq = self.seq.saturating_add(1);
        let hash = Digest::of_parts([&self.hash.0[..], &seq.to_be_bytes(), body]);
        Self { seq, hash }
    }
}

/// The link of the newest record.
pub(crate) fn head(sql: &mut Connection) -> Result<Link, StoreError> {
    let (head, _epoch) = head_and_epoch(sql)?;
    Ok(head)
}

/// Reads both in one query, because every call needs both. An empty log gives no epoch.
pub(crate) fn head_and_epoch(sql: &mut Connection) -> Result<(Link, Option<i64>), StoreError> {
    const QUERY: &str = "
        SELECT seq, hash, (SELECT value FROM counters WHERE name = 'epoch')
        FROM log ORDER BY seq DESC LIMIT 1";

    let newest = sql.optional(QUERY, &[], |row| {
        let link = Link {
            seq: row.int(0)?,
            hash: stored_hash(row.bytes(1)?),
        };
        Ok((link, Some(row.int(2)?)))
    })?;

    Ok(newest.unwrap_or((Link::default(), None)))
}

/// A hash of the wrong length reads as zeros, which no record hashes to.
pub(super) fn stored_hash(bytes: &[u8]) -> Digest {
    Digest(bytes.try_into().unwrap_or([0; 32]))
}

/// Adds the drafts to the log, numbered from `head.seq + 1`.
pub(crate) fn append(
    sql: &mut Connection,
    head: Link,
    drafts: &[&Draft],
) -> Result<(), StoreError> {
    const INSERT: Batch = Batch {
        start: "INSERT INTO log VALUES ",
        item: "(?, ?, ?, ?, ?)",
        separator: ", ",
        end: "",
    };

    let mut links = Vec::with_capacity(drafts.len());
    let mut new_head = head;
    for draft in drafts {
        new_head = new_head.next(&draft.body);
        links.push(new_head);
    }

    let mut rows = Vec::with_capacity(drafts.len());
    for (draft, link) in drafts.iter().zip(&links) {
        rows.push([
            Value::Int(link.seq),
            Value::from(draft.time),
            Value::Int(draft.tag.0),
            Value::Bytes(&link.hash.0),
            Value::Text(&draft.body),
        ]);
    }
    sql.write_batch(&INSERT, &rows)?;

    for full_block in index::block_of(head.seq)..index::block_of(new_head.seq) {
        index::seal(sql, full_block)?;
    }
    Ok(())
}
