//! The three kinds of record, as they are written: calls, their outcomes, and changes to the setup.

use std::path::Path;

use byleave_wire::{Json, ObjectWriter};
use jiff::Timestamp;
use jiff::fmt::temporal::DateTimePrinter;
use serde::{Deserialize, Serialize};

use super::chain;
use super::index::{Facets, Tag};
use crate::{Outcome, PersonId, StoreError, Tx};

/// The number of a call's record.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
pub struct CallId(pub i64);

/// What the log says of a call. The caller has already redacted and masked it.
#[derive(Clone, Copy)]
pub struct CallRecord<'a> {
    pub agent: Option<&'a str>,
    /// The name of the person for whom the call is made.
    pub person: &'a str,
    pub person_id: &'a PersonId,
    /// The client's session, or the MCP connection.
    pub session: Option<&'a str>,
    /// The folder in which the client works.
    pub project: Option<&'a Path>,
    pub method: &'a str,
    pub server: &'a str,
    /// The tool's name, or the resource's URI, or the prompt's name.
    pub tool: &'a str,
    pub arguments: &'a Json,
    pub verdict: &'a str,
    /// The reasons for the verdict.
    pub because: &'a [String],
    pub effects: &'a [&'a str],
    /// The version of the map that judged it.
    pub map: &'a str,
    /// The id of the request for approval.
    pub request: Option<&'a str>,
    pub approver: Option<&'a str>,
    /// `None` unless a person approved it.
    pub approver_id: Option<&'a PersonId>,
    pub approved_at: Option<Timestamp>,
    /// Given when nothing is sent, so that no ending will follow.
    pub outcome: Option<Outcome>,
}

/// A record that has no place in the chain yet.
pub(crate) struct Draft {
    pub(super) time: Timestamp,
    pub(super) tag: Tag,
    /// One line of JSON.
    pub body: Vec<u8>,
}

impl Draft {
    pub fn call(call: &CallRecord, time: Timestamp) -> Self {
        let outcome = call.outcome.map(Outcome::as_str);
        let project = call.project.map(Path::to_string_lossy);
        let facets = Facets {
            agent: call.agent,
            person: Some(call.person),
            server: Some(call.server),
            tool: Some(call.tool),
            verdict: Some(call.verdict),
        };

        let body = begin_body("call", time)
            .member("agent", &call.agent)
            .member("person", call.person)
            .member("person_id", call.person_id.as_str())
            .member("session", &call.session)
            .member("project", &project.as_deref())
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
            .member("approver_id", &call.approver_id.map(PersonId::as_str))
            .member("approved_at", &call.approved_at.map(format_time))
            .member("outcome", &outcome);

        Self {
            time,
            tag: Tag::call(&facets, outcome),
            body: body.into_line(),
        }
    }

    pub fn outcome(call: CallId, outcome: Outcome, result: Option<&Json>, time: Timestamp) -> Self {
        let body = begin_body("outcome", time)
            .member("call", &call.0)
            .member("outcome", outcome.as_str())
            .member("result", &result);

        Self {
            time,
            tag: Tag::outcome(call.0, outcome.as_str()),
            body: body.into_line(),
        }
    }

    fn change(by: &str, action: &str, details: &Json, time: Timestamp) -> Self {
        let body = begin_body("change", time)
            .member("by", by)
            .member("action", action)
            .member("details", details);

        Self {
            time,
            tag: Tag::CHANGE,
            body: body.into_line(),
        }
    }
}

/// Writes the members that every record starts with.
fn begin_body(kind: &str, time: Timestamp) -> ObjectWriter {
    ObjectWriter::new()
        .member("type", kind)
        .member("time", &format_time(time))
}

/// Always gives six decimals, so that times sort as text.
pub(super) fn format_time(time: Timestamp) -> String {
    const PRINTER: DateTimePrinter = DateTimePrinter::new().precision(Some(6));
    PRINTER.timestamp_to_string(&time)
}

impl Tx<'_> {
    /// Logs a change to the map, people, grants or the like, made by the person named `by`.
    pub fn log_change(&mut self, by: &str, action: &str, details: Json) -> Result<(), StoreError> {
        self.log_numbered_change(by, action, details)?;
        Ok(())
    }

    /// As [`Self::log_change`], and returns the record's number, which no call has.
    pub fn log_numbered_change(
        &mut self,
        by: &str,
        action: &str,
        details: Json,
    ) -> Result<CallId, StoreError> {
        let draft = Draft::change(by, action, &details, self.now());

        let sql = self.writing()?;
        let head = chain::head(sql)?;
        chain::append(sql, head, &[&draft])?;
        Ok(CallId(head.seq + 1))
    }
}
