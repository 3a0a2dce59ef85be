//! The three kinds of record, as they are written.

use byleave_wire::{Json, ObjectWriter};
use jiff::Timestamp;
use jiff::fmt::temporal::DateTimePrinter;

use super::chain;
use super::index::{Facets, Tag};
use crate::{StoreError, Tx};

/// The number of a call's record.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    serde::Serialize,
    serde::Deserialize,
)]
pub struct CallId(pub i64);

#[derive(Clone, Copy)]
pub struct CallRecord<'a> {
    pub agent: Option<&'a str>,
    pub person: &'a str,
    pub method: &'a str,
    pub server: &'a str,
    /// Or the resource's URI, or the prompt's name.
    pub tool: &'a str,
    pub arguments: &'a Json,
    pub verdict: &'a str,
    pub because: &'a [String],
    pub effects: &'a [&'a str],
    /// The version of the map that judged it.
    pub map: &'a str,
    /// The id of the request for approval.
    pub request: Option<&'a str>,
    pub approver: Option<&'a str>,
    pub approved_at: Option<Timestamp>,
    /// Known already when nothing is sent.
    pub outcome: Option<&'a str>,
}

/// A record that has no place in the chain yet.
pub(super) struct Draft {
    /// Microseconds since 1970.
    pub time: i64,
    pub tag: Tag,
    /// One line of JSON.
    pub body: Vec<u8>,
}

impl Draft {
    pub fn call(call: &CallRecord, now: Timestamp) -> Self {
        let facets = Facets {
            agent: call.agent,
            person: Some(call.person),
            server: Some(call.server),
            tool: Some(call.tool),
            verdict: Some(call.verdict),
        };
        Self::new("call", Tag::call(&facets, call.outcome), now, |body| {
            body.member("agent", &call.agent)
                .member("person", call.person)
                .member("method", call.method)
                .member("server", call.server)
                .member("tool", call.tool)
                .member("arguments", call.arguments)
                .member("verdict", call.verdict)
                .member("because", call.because)
                .member("effects", call.effects)
                .member("map", call.map)
                .member("request", &call.request)
                .member("approver", &call.approver)
                .member("approved_at", &call.approved_at.map(spell))
                .member("outcome", &call.outcome)
        })
    }

    pub fn outcome(call: CallId, outcome: &str, result: Option<&Json>, now: Timestamp) -> Self {
        Self::new("outcome", Tag::outcome(call.0, outcome), now, |body| {
            body.member("call", &call.0)
                .member("outcome", outcome)
                .member("result", &result)
        })
    }

    fn change(by: &str, action: &str, details: &Json, now: Timestamp) -> Self {
        Self::new("change", Tag::CHANGE, now, |body| {
            body.member("by", by)
                .member("action", action)
                .member("details", details)
        })
    }

    fn new(
        kind: &str,
        tag: Tag,
        now: Timestamp,
        members: impl FnOnce(ObjectWriter) -> ObjectWriter,
    ) -> Self {
        let body = members(
            ObjectWriter::new()
                .member("type", kind)
                .member("time", &spell(now)),
        )
        .into_line();
        Self {
            time: now.as_microsecond(),
            tag,
            body,
        }
    }
}

/// Always six decimals, so that times sort as text.
pub(super) fn spell(time: Timestamp) -> String {
    const PRINTER: DateTimePrinter = DateTimePrinter::new().precision(Some(6));
    PRINTER.timestamp_to_string(&time)
}

impl Tx<'_> {
    /// Logs a change to the map, people, grants or the like.
    pub fn log_change(&mut self, by: &str, action: &str, details: Json) -> Result<(), StoreError> {
        self.append(&Draft::change(by, action, &details, self.now()))
            .map(drop)
    }

    /// Logs a call in the same transaction as other work, such as spending its approval.
    pub fn log_call(&mut self, call: &CallRecord) -> Result<CallId, StoreError> {
        self.append(&Draft::call(call, self.now())).map(CallId)
    }

    fn append(&mut self, draft: &Draft) -> Result<i64, StoreError> {
        let sql = self.writing()?;
        let (head, _) = chain::head_and_epoch(sql)?;
        chain::append(sql, head, &[draft]).map(|()| head.seq + 1)
    }
}
