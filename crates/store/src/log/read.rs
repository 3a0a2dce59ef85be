//! Reading calls and changes. Each query is short, so a slow reader holds nothing up.

use std::collections::HashMap;

use byleave_wire::Json;
use jiff::Timestamp;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize, Serializer};

use super::chain;
use super::index::{self, Block, Facets, Tag};
use super::record::format_time;
use crate::sql::{Batch, Connection, Value};
use crate::{CallId, PersonId, PersonIdentity, Store, StoreError};

const BLOCKS_A_QUERY: i64 = 64;
const RECORDS_A_QUERY: usize = 128;

/// What a call reads as while it runs, and for ever if its process died first.
const UNKNOWN: &str = crate::Outcome::Unknown.as_str();

/// Which calls to read. The default is all of them.
#[derive(Clone, Debug, Default)]
pub struct Filter {
    pub since: Option<Timestamp>,
    /// Not included.
    pub until: Option<Timestamp>,
    pub agent: Option<String>,
    pub person: Option<String>,
    /// Only one person's calls, and none of an earlier holder of their name.
    pub person_identity: Option<PersonIdentity>,
    pub method: Option<String>,
    pub server: Option<String>,
    pub tool: Option<String>,
    pub verdict: Option<String>,
    pub outcome: Option<String>,
    pub request: Option<String>,
    /// Only calls older than this one, for paging.
    pub before: Option<CallId>,
    /// Only the newest so many.
    pub last: Option<usize>,
}

/// A call, joined with its outcome.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LoggedCall {
    #[serde(default)]
    pub id: CallId,
    #[serde(serialize_with = "spelled")]
    pub time: Timestamp,
    pub agent: Option<String>,
    pub person: String,
    /// Records of format 1 have none.
    pub person_id: Option<PersonId>,
    pub method: String,
    pub server: String,
    pub tool: String,
    pub arguments: Json,
    pub verdict: String,
    pub because: Vec<String>,
    pub effects: Vec<String>,
    pub map: String,
    pub request: Option<String>,
    pub approver: Option<String>,
    pub approver_id: Option<PersonId>,
    pub approved_at: Option<Timestamp>,
    #[serde(default = "unknown")]
    pub outcome: String,
    /// The result's shape and size.
    pub result: Option<Json>,
    /// `None` if nothing was sent, or no outcome is recorded.
    pub finished_at: Option<Timestamp>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LoggedChange {
    #[serde(default)]
    pub id: i64,
    #[serde(serialize_with = "spelled")]
    pub time: Timestamp,
    pub by: String,
    pub action: String,
    pub details: Json,
}

#[derive(Deserialize)]
struct LoggedOutcome {
    time: Timestamp,
    outcome: String,
    result: Option<Json>,
}

/// How far a reader has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Position(i64);

/// The numbers of a record that may be wanted, and of its outcome.
#[derive(Clone, Copy)]
struct Candidate {
    seq: i64,
    outcome: Option<i64>,
}

fn unknown() -> String {
    UNKNOWN.to_owned()
}

fn spelled<S: Serializer>(time: &Timestamp, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(&format_time(*time))
}

impl Store {
    /// Gives `each` the calls that pass the filter, oldest first. Blocks.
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

    /// Gives `each` the changes, oldest first: all, or those since `position`. Of the filter, the times, `person` and
    /// `last` count. Blocks.
    pub fn each_change<E: From<StoreError>>(
        &self,
        position: Option<Position>,
        filter: &Filter,
        each: impl FnMut(LoggedChange) -> Result<(), E>,
    ) -> Result<Position, E> {
        self.each_item(filter, position, each)
    }

    /// The calls that pass the filter, oldest first. Blocks.
    pub fn calls(&self, filter: &Filter) -> Result<Vec<LoggedCall>, StoreError> {
        let mut calls = Vec::new();
        self.each_call(filter, |call| {
            calls.push(call);
            Ok::<_, StoreError>(())
        })?;
        Ok(calls)
    }

    /// One call. Blocks.
    pub fn call(&self, id: CallId) -> Result<Option<LoggedCall>, StoreError> {
        let filter = Filter {
            before: Some(CallId(id.0.saturating_add(1))),
            last: Some(1),
            ..Filter::default()
        };
        Ok(self.calls(&filter)?.pop().filter(|call| call.id == id))
    }

    fn each_item<T: Item, E: From<StoreError>>(
        &self,
        filter: &Filter,
        after: Option<Position>,
        mut each: impl FnMut(T) -> Result<(), E>,
    ) -> Result<Position, E> {
        let mut reader = self.0.database.reader()?;
        let sql = reader.connection()?;
        let head = chain::head_and_epoch(sql)?.0.seq;
        let mut search = Search::new(head, after);
        let sieve = T::sieve(filter);
        if let (Some(last), None) = (filter.last, after) {
            let mut newest = Vec::new();
            while newest.len() < last
                && let Some(candidates) = search.next_block(sql, filter, &sieve)?
            {
                for candidates in candidates.chunks(RECORDS_A_QUERY / 2) {
                    if newest.len() < last {
                        newest.extend(load::<T>(sql, candidates, filter)?);
                    }
                }
            }
            newest.into_iter().take(last).rev().try_for_each(each)?;
        } else {
            let mut all = Vec::new();
            while let Some(candidates) = search.next_block(sql, filter, &sieve)? {
                all.extend(candidates);
            }
            all.sort_unstable_by_key(|candidate| candidate.seq);
            for candidates in all.chunks(RECORDS_A_QUERY / 2) {
                load(sql, candidates, filter)?
                    .into_iter()
                    .try_for_each(&mut each)?;
            }
        }
        Ok(Position(head))
    }
}

/// Something that readers are given.
trait Item: Sized {
    /// A quick test of a record's tag and its outcome's. It may pass too much, but never too little.
    fn sieve(filter: &Filter) -> impl Fn(Tag, Option<Tag>) -> bool;
    fn read(candidate: Candidate, bodies: &Bodies) -> Result<Option<Self>, StoreError>;
    fn passes(&self, filter: &Filter) -> bool;
}

impl Item for LoggedCall {
    fn sieve(filter: &Filter) -> impl Fn(Tag, Option<Tag>) -> bool {
        let facets = Facets::of([
            &filter.agent,
            &filter.person,
            &filter.server,
            &filter.tool,
            &filter.verdict,
        ]);
        let (fits, ended_so) = (
            facets.sieve(),
            filter.outcome.as_deref().map(Tag::outcome_sieve),
        );
        let wants_unknown = filter.outcome.as_deref() == Some(UNKNOWN);
        move |call, outcome| {
            let ending = outcome.unwrap_or(call);
            fits(call)
                && ended_so
                    .as_ref()
                    .is_none_or(|test| test(ending) || wants_unknown && ending.lacks_outcome())
        }
    }

    fn read(candidate: Candidate, bodies: &Bodies) -> Result<Option<Self>, StoreError> {
        let Some(mut call) = bodies.parse::<Self>(candidate.seq)? else {
            return Ok(None);
        };
        call.id = CallId(candidate.seq);
        if let Some(seq) = candidate.outcome
            && let Some(LoggedOutcome {
                time,
                outcome,
                result,
            }) = bodies.parse(seq)?
        {
            (call.finished_at, call.outcome, call.result) = (Some(time), outcome, result);
        }
        Ok(Some(call))
    }

    fn passes(&self, filter: &Filter) -> bool {
        let fields = [
            (&filter.agent, self.agent.as_ref()),
            (&filter.person, Some(&self.person)),
            (&filter.method, Some(&self.method)),
            (&filter.server, Some(&self.server)),
            (&filter.tool, Some(&self.tool)),
            (&filter.verdict, Some(&self.verdict)),
            (&filter.outcome, Some(&self.outcome)),
            (&filter.request, self.request.as_ref()),
        ];
        filter.spans(self.time, self.time)
            && filter
                .person_identity
                .as_ref()
                .is_none_or(|person| person.owns(self))
            && fields
                .iter()
                .all(|(wanted, has)| wanted.is_none() || wanted.as_ref() == *has)
    }
}

impl Item for LoggedChange {
    fn sieve(_: &Filter) -> impl Fn(Tag, Option<Tag>) -> bool {
        |tag, _| tag == Tag::CHANGE
    }

    fn read(candidate: Candidate, bodies: &Bodies) -> Result<Option<Self>, StoreError> {
        Ok(bodies.parse(candidate.seq)?.map(|change| Self {
            id: candidate.seq,
            ..change
        }))
    }

    fn passes(&self, filter: &Filter) -> bool {
        filter.spans(self.time, self.time)
            && filter
                .person_identity
                .as_ref()
                .is_none_or(|person| person.name == self.by && person.existed_at(self.time))
            && filter
                .person
                .as_ref()
                .is_none_or(|person| *person == self.by)
    }
}

impl Filter {
    /// Whether any time from `earliest` to `latest` is wanted.
    fn spans(&self, earliest: Timestamp, latest: Timestamp) -> bool {
        self.since.is_none_or(|since| latest >= since)
            && self.until.is_none_or(|until| earliest < until)
    }
}

/// Walks the tags from the newest to the oldest, so that it meets each outcome before its call.
struct Search {
    head: i64,
    after: Option<Position>,
    /// The lowest block fetched so far.
    fetched: Option<i64>,
    blocks: std::vec::IntoIter<Block>,
    /// By call: the outcomes whose calls lie in blocks yet to come.
    outcomes: HashMap<i64, (i64, Tag)>,
}

impl Search {
    fn new(head: i64, after: Option<Position>) -> Self {
        Self {
            head,
            after,
            fetched: None,
            blocks: Vec::new().into_iter(),
            outcomes: HashMap::new(),
        }
    }

    /// One more block's candidates, newest first.
    fn next_block(
        &mut self,
        sql: &mut Connection,
        filter: &Filter,
        sieve: impl Fn(Tag, Option<Tag>) -> bool,
    ) -> Result<Option<Vec<Candidate>>, StoreError> {
        let Some(block) = self.fetch(sql)? else {
            return Ok(None);
        };
        let first = index::first_of(block.number);
        let [earliest, latest] =
            [block.times.start(), block.times.end()].map(|&time| Timestamp::from_microsecond(time));
        let is_timely = filter.spans(
            earliest.unwrap_or(Timestamp::MIN),
            latest.unwrap_or(Timestamp::MAX),
        );
        let before = filter.before.map_or(i64::MAX, |call| call.0);
        let seen = self.after.map_or(i64::MIN, |position| position.0);

        let mut endings = vec![None; block.tags.len()];
        let ending_of = |call: i64| usize::try_from(call.saturating_sub(first)).ok();
        for (call, ending) in self.outcomes.extract_if(|&call, _| call >= first) {
            if let Some(slot) = ending_of(call).and_then(|offset| endings.get_mut(offset)) {
                *slot = Some(ending);
            }
        }
        let mut candidates = Vec::new();
        for (seq, tag) in block.records().rev().filter(|&(seq, _)| seq <= self.head) {
            if let Some(call) = tag.outcome_of() {
                // Of two outcomes for one call, the later stands.
                match ending_of(call).and_then(|offset| endings.get_mut(offset)) {
                    Some(slot) => _ = slot.get_or_insert((seq, tag)),
                    None if seq > seen => _ = self.outcomes.entry(call).or_insert((seq, tag)),
                    None => {}
                }
                continue;
            }
            let (outcome, outcome_tag) = ending_of(seq)
                .and_then(|offset| *endings.get(offset)?)
                .unzip();
            let is_running = outcome.is_none() && tag.lacks_outcome() && tag != Tag::CHANGE;
            let is_news = self.after.is_none() || outcome.unwrap_or(seq) > seen && !is_running;
            if is_timely && seq < before && is_news && sieve(tag, outcome_tag) {
                candidates.push(Candidate { seq, outcome });
            }
        }
        Ok(Some(candidates))
    }

    fn fetch(&mut self, sql: &mut Connection) -> Result<Option<Block>, StoreError> {
        let is_caught_up =
            |below| self.after.is_some_and(|seen| seen.0 >= below) && self.outcomes.is_empty();
        let block = match self.fetched {
            None if is_caught_up(self.head) => None,
            None => Some(Block::gather(sql, index::block_of(self.head))?),
            Some(fetched) if is_caught_up(index::first_of(fetched)) => None,
            Some(fetched) => {
                if self.blocks.as_slice().is_empty() {
                    self.blocks = Block::sealed(sql, fetched, BLOCKS_A_QUERY)?.into_iter();
                }
                self.blocks.next()
            }
        };
        self.fetched = block.as_ref().map(|block| block.number).or(self.fetched);
        Ok(block)
    }
}

/// Records' bodies by number. One that has just been pruned is absent.
struct Bodies(HashMap<i64, Vec<u8>>);

impl Bodies {
    fn parse<T: DeserializeOwned>(&self, seq: i64) -> Result<Option<T>, StoreError> {
        let parsed = self
            .0
            .get(&seq)
            .map(|body| serde_json::from_slice(body))
            .transpose();
        parsed
            .map_err(|_| StoreError::Unreadable(format!("record {seq}; run `byleave log verify`")))
    }
}

fn load<T: Item>(
    sql: &mut Connection,
    candidates: &[Candidate],
    filter: &Filter,
) -> Result<Vec<T>, StoreError> {
    const SELECT: Batch = Batch {
        start: "SELECT seq, body FROM log WHERE seq IN (",
        item: "?",
        separator: ", ",
        end: ")",
    };
    let mut wanted = Vec::new();
    for candidate in candidates {
        wanted.push([Value::Int(candidate.seq)]);
        if let Some(outcome) = candidate.outcome {
            wanted.push([Value::Int(outcome)]);
        }
    }
    let mut bodies = Bodies(HashMap::new());
    sql.read_batch(&SELECT, &wanted, |row| {
        bodies.0.insert(row.int(0)?, row.bytes(1)?.to_vec());
        Ok(())
    })?;
    let items = candidates
        .iter()
        .filter_map(|&candidate| T::read(candidate, &bodies).transpose());
    items
        .filter(|item| item.as_ref().map_or(true, |item| item.passes(filter)))
        .collect()
}
