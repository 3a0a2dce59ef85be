//! Choosing which records to read.

use jiff::Timestamp;

use super::index::{Facets, Tag, TagPattern};
use crate::{CallId, LoggedCall, LoggedChange, Outcome, PersonIdentity};

/// Which calls to read. A call must meet every condition that is given, so the default is all.
#[derive(Clone, Debug, Default)]
pub struct Filter {
    /// The earliest time, which is included.
    pub since: Option<Timestamp>,
    /// The latest time, which is not included.
    pub until: Option<Timestamp>,
    pub agent: Option<String>,
    /// A name, whoever had it at the time.
    pub person: Option<String>,
    /// One person's calls, and none of an earlier holder of their name. The log's index knows only
    /// names, so giving `person` as well makes the search quicker.
    pub person_identity: Option<PersonIdentity>,
    pub method: Option<String>,
    pub server: Option<String>,
    pub tool: Option<String>,
    pub verdict: Option<String>,
    pub outcome: Option<String>,
    /// The id of a request for approval.
    pub request: Option<String>,
    /// Only calls older than this one, for paging.
    pub before: Option<CallId>,
    /// Only the newest so many.
    pub last: Option<usize>,
}

impl Filter {
    pub(super) fn matches_call(&self, call: &LoggedCall) -> bool {
        if let Some(person) = &self.person_identity
            && !person.owns(call)
        {
            return false;
        }

        self.overlaps(call.time, call.time)
            && matches(&self.agent, call.agent.as_ref())
            && matches(&self.person, Some(&call.person))
            && matches(&self.method, Some(&call.method))
            && matches(&self.server, Some(&call.server))
            && matches(&self.tool, Some(&call.tool))
            && matches(&self.verdict, Some(&call.verdict))
            && matches(&self.outcome, Some(&call.outcome))
            && matches(&self.request, call.request.as_ref())
    }

    pub(super) fn matches_change(&self, change: &LoggedChange) -> bool {
        if let Some(person) = &self.person_identity
            && !person.was_called(&change.by, change.time)
        {
            return false;
        }

        self.overlaps(change.time, change.time) && matches(&self.person, Some(&change.by))
    }

    /// Whether any time from `earliest` to `latest` is wanted.
    pub(super) fn overlaps(&self, earliest: Timestamp, latest: Timestamp) -> bool {
        let is_late_enough = self.since.is_none_or(|since| latest >= since);
        let is_early_enough = self.until.is_none_or(|until| earliest < until);
        is_late_enough && is_early_enough
    }

    /// A quick test of a record's tag and that of its outcome. It passes every call that matches
    /// the filter, and few other records.
    pub(super) fn call_tag_test(&self) -> impl Fn(Tag, Option<Tag>) -> bool + use<> {
        let call_pattern = TagPattern::call(&Facets {
            agent: self.agent.as_deref(),
            person: self.person.as_deref(),
            server: self.server.as_deref(),
            tool: self.tool.as_deref(),
            verdict: self.verdict.as_deref(),
        });
        let outcome_pattern = self.outcome.as_deref().map(TagPattern::outcome);
        let wants_unknown = self.outcome.as_deref() == Some(Outcome::Unknown.as_str());

        move |call, outcome| {
            if !call_pattern.matches(call) {
                return false;
            }
            let Some(outcome_pattern) = outcome_pattern else {
                return true;
            };

            // A call that was never sent has its outcome in its own record.
            let ending = outcome.unwrap_or(call);
            outcome_pattern.matches(ending) || (wants_unknown && ending.is_call_without_outcome())
        }
    }
}

/// Whether a field has the wanted value, if one is wanted.
fn matches(wanted: &Option<String>, actual: Option<&String>) -> bool {
    wanted.is_none() || wanted.as_ref() == actual
}
