//! Reading calls and changes. Each query is short, so a slow reader holds nothing up.

use std::collections::HashMap;

use jiff::Timestamp;
use serde::de::DeserializeOwned;

use super::index::Tag;
use super::logged::LoggedOutcome;
use super::search::{Candidate, Position, Search};
use crate::sql::{Batch, Connection, Value};
use crate::{CallId, Filter, LoggedCall, LoggedChange, Store, StoreError};

/// How many candidates' records are held in memory at once.
const CANDIDATES_PER_LOAD: usize = 64;

impl Store {
    /// Gives `each` the calls that match the filter, oldest first. Blocks.
    pub fn each_call<E: From<StoreError>>(
        &self,
        filter: &Filter,
        each: impl FnMut(LoggedCall) -> Result<(), E>,
    ) -> Result<Position, E> {
        self.each_item(filter, None, each)
    }

    /// As [`Self::each_call`], for the calls that have ended since `position`. Ignores `last`.
    pub fn each_call_after<E: From<StoreError>>(
        &self,
        position: Position,
        filter: &Filter,
        each: impl FnMut(LoggedCall) -> Result<(), E>,
    ) -> Result<Position, E> {
        self.each_item(filter, Some(position), each)
    }

    /// Gives `each` the changes, oldest first: all of them, or those since `position`. Of the
    /// filter, only the times, the person, `before` and `last` count. Blocks.
    pub fn each_change<E: From<StoreError>>(
        &self,
        position: Option<Position>,
        filter: &Filter,
        each: impl FnMut(LoggedChange) -> Result<(), E>,
    ) -> Result<Position, E> {
        self.each_item(filter, position, each)
    }

    /// The calls that match the filter, oldest first. Blocks.
    pub fn calls(&self, filter: &Filter) -> Result<Vec<LoggedCall>, StoreError> {
        let mut calls = Vec::new();
        self.each_call(filter, |call| {
            calls.push(call);
            Ok::<_, StoreError>(())
        })?;
        Ok(calls)
    }

    /// The call with this number, if there is one. Blocks.
    pub fn call(&self, id: CallId) -> Result<Option<LoggedCall>, StoreError> {
        let newest_up_to_it = Filter {
            before: Some(CallId(id.0.saturating_add(1))),
            last: Some(1),
            ..Filter::default()
        };

        let calls = self.calls(&newest_up_to_it)?;
        Ok(calls.into_iter().find(|call| call.id == id))
    }

    fn each_item<T: Item, E: From<StoreError>>(
        &self,
        filter: &Filter,
        after: Option<Position>,
        mut each: impl FnMut(T) -> Result<(), E>,
    ) -> Result<Position, E> {
        let mut reader = self.database().reader()?;
        let sql = reader.connection()?;
        let mut search = Search::begin(sql, filter, after, T::tag_test(filter))?;

        if let Some(count) = filter.last
            && after.is_none()
        {
            for item in load_newest(sql, &mut search, filter, count)? {
                each(item)?;
            }
        } else {
            for candidates in search.all(sql)?.chunks(CANDIDATES_PER_LOAD) {
                for item in load(sql, candidates, filter)? {
                    each(item)?;
                }
            }
        }

        Ok(search.position())
    }
}

/// Gives `each` the calls since that time for which no outcome is recorded. It skips records that
/// cannot be read, which `log verify` reports.
pub(crate) fn each_unfinished_call(
    sql: &mut Connection,
    since: Timestamp,
    mut each: impl FnMut(LoggedCall),
) -> Result<(), StoreError> {
    let filter = Filter {
        since: Some(since),
        ..Filter::default()
    };
    let is_unfinished =
        |call: Tag, outcome: Option<Tag>| call.is_call_without_outcome() && outcome.is_none();
    let unfinished = Search::begin(sql, &filter, None, is_unfinished)?.all(sql)?;

    for candidates in unfinished.chunks(CANDIDATES_PER_LOAD) {
        let bodies = Bodies::load(sql, candidates)?;
        for &candidate in candidates {
            if let Ok(Some(call)) = LoggedCall::read(candidate, &bodies)
                && filter.matches_call(&call)
            {
                each(call);
            }
        }
    }
    Ok(())
}

/// The newest `count` items that match the filter, oldest first.
fn load_newest<T: Item>(
    sql: &mut Connection,
    search: &mut Search<impl Fn(Tag, Option<Tag>) -> bool>,
    filter: &Filter,
    count: usize,
) -> Result<Vec<T>, StoreError> {
    let mut items = Vec::new();
    while items.len() < count
        && let Some(block) = search.next_block(sql)?
    {
        for candidates in block.chunks(CANDIDATES_PER_LOAD) {
            items.append(&mut load(sql, candidates, filter)?);
            if items.len() >= count {
                break;
            }
        }
    }

    items.truncate(count);
    items.reverse();
    Ok(items)
}

/// Reads the candidates, and keeps those that match the filter.
fn load<T: Item>(
    sql: &mut Connection,
    candidates: &[Candidate],
    filter: &Filter,
) -> Result<Vec<T>, StoreError> {
    let bodies = Bodies::load(sql, candidates)?;

    let mut items = Vec::new();
    for &candidate in candidates {
        if let Some(item) = T::read(candidate, &bodies)?
            && item.matches(filter)
        {
            items.push(item);
        }
    }
    Ok(items)
}

/// What readers are given: a call or a change.
trait Item: Sized {
    /// A quick test of a record's tag and that of its outcome. It may pass too much, but never too
    /// little.
    fn tag_test(filter: &Filter) -> impl Fn(Tag, Option<Tag>) -> bool;

    /// Gives `None` if the record has just been pruned.
    fn read(candidate: Candidate, bodies: &Bodies) -> Result<Option<Self>, StoreError>;

    fn matches(&self, filter: &Filter) -> bool;
}

impl Item for LoggedCall {
    fn tag_test(filter: &Filter) -> impl Fn(Tag, Option<Tag>) -> bool {
        filter.call_tag_test()
    }

    fn read(candidate: Candidate, bodies: &Bodies) -> Result<Option<Self>, StoreError> {
        let Some(mut call) = bodies.parse::<Self>(candidate.seq)? else {
            return Ok(None);
        };
        call.id = CallId(candidate.seq);

        if let Some(seq) = candidate.outcome_seq
            && let Some(ending) = bodies.parse::<LoggedOutcome>(seq)?
        {
            call.outcome = ending.outcome;
            call.result = ending.result;
            call.finished_at = Some(ending.time);
        }
        Ok(Some(call))
    }

    fn matches(&self, filter: &Filter) -> bool {
        filter.matches_call(self)
    }
}

impl Item for LoggedChange {
    fn tag_test(_filter: &Filter) -> impl Fn(Tag, Option<Tag>) -> bool {
        |tag, _outcome| tag == Tag::CHANGE
    }

    fn read(candidate: Candidate, bodies: &Bodies) -> Result<Option<Self>, StoreError> {
        let Some(mut change) = bodies.parse::<Self>(candidate.seq)? else {
            return Ok(None);
        };
        change.id = candidate.seq;
        Ok(Some(change))
    }

    fn matches(&self, filter: &Filter) -> bool {
        filter.matches_change(self)
    }
}

/// The text of some records, by number.
struct Bodies(HashMap<i64, Vec<u8>>);

impl Bodies {
    /// Reads the candidates' records and those of their outcomes.
    fn load(sql: &mut Connection, candidates: &[Candidate]) -> Result<Self, StoreError> {
        const SELECT: Batch = Batch {
            start: "SELECT seq, body FROM log WHERE seq IN (",
            item: "?",
            separator: ", ",
            end: ")",
        };

        let mut numbers = Vec::new();
        for candidate in candidates {
            numbers.push([Value::Int(candidate.seq)]);
            if let Some(seq) = candidate.outcome_seq {
                numbers.push([Value::Int(seq)]);
            }
        }

        let mut bodies = HashMap::new();
        sql.read_batch(&SELECT, &numbers, |row| {
            bodies.insert(row.int(0)?, row.bytes(1)?.to_vec());
            Ok(())
        })?;
        Ok(Self(bodies))
    }

    fn parse<T: DeserializeOwned>(&self, seq: i64) -> Result<Option<T>, StoreError> {
        let Some(body) = self.0.get(&seq) else {
            return Ok(None);
        };

        match serde_json::from_slice(body) {
            Ok(record) => Ok(Some(record)),
            Err(_) => Err(StoreError::Unreadable(format!(
                "record {seq}; run `byleave log verify`"
            ))),
        }
    }
}
