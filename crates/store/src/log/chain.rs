//! Linking records. The head is read in the transaction that extends it, so a failed commit leaves no trace.

use byleave_wire::Digest;

use super::index;
use super::record::Draft;
use crate::StoreError;
use crate::sql::{Connection, Value};

/// A record's number and hash. The default stands before the first record.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Link {
    pub seq: i64,
    pub hash: Digest,
}

impl Link {
    pub fn next(self, body: &[u8]) -> Self {
        let seq = self.seq.saturating_add(1);
        Self {
            seq,
            hash: Digest::of_parts([&self.hash.0[..], &seq.to_be_bytes(), body]),
        }
    }
}

/// Both in one query, because every call needs both.
pub(super) fn head_and_epoch(sql: &mut Connection) -> Result<(Link, Option<i64>), StoreError> {
    let query = "SELECT seq, hash, (SELECT value FROM counters WHERE name = 'epoch') FROM log ORDER BY seq DESC LIMIT 1";
    let mut found = (Link::default(), None);
    sql.each(query, &[], |row| {
        found = (
            Link {
                seq: row.int(0)?,
                hash: stored_hash(row.bytes(1)?),
            },
            Some(row.int(2)?),
        );
        Ok(())
    })?;
    Ok(found)
}

/// A hash of the wrong length reads as zeros, which no record hashes to.
pub(super) fn stored_hash(bytes: &[u8]) -> Digest {
    Digest(bytes.try_into().unwrap_or_default())
}

/// Numbers the drafts from `head.seq + 1`.
pub(super) fn append(
    sql: &mut Connection,
    head: Link,
    drafts: &[&Draft],
) -> Result<(), StoreError> {
    let mut last = head;
    let extend = |draft: &&Draft| {
        last = last.next(&draft.body);
        last
    };
    let links: Vec<Link> = drafts.iter().map(extend).collect();
    let rows = drafts.iter().zip(&links).map(|(draft, link)| {
        let [seq, time, tag] = [link.seq, draft.time, draft.tag.0].map(Value::Int);
        [
            seq,
            time,
            tag,
            Value::Bytes(&link.hash.0),
            Value::Text(&draft.body),
        ]
    });
    sql.insert(
        "INSERT INTO log VALUES ($1, $2, $3, $4, $5)",
        &rows.collect::<Vec<_>>(),
    )?;
    (index::block_of(head.seq)..index::block_of(last.seq))
        .try_for_each(|block| index::seal(sql, block))
}
