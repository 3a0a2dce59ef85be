//! What the log says of a call.

use std::borrow::Cow;
use std::sync::Arc;

use byleave_policy::{Sanitiser, Verdict};
use byleave_store::CallRecord;
use byleave_wire::{Json, object};

use super::Call;
use super::judge::Ruling;
use crate::approvals::Approval;
use crate::view::View;

pub fn at_epoch(epoch: i64, sync: bool) -> byleave_store::Admission {
    byleave_store::Admission {
        epoch,
        sync,
        rate: None,
        change: None,
    }
}

/// A call as the log may hold it: redacted and masked.
pub struct Line {
    pub view: Arc<View>,
    method: Cow<'static, str>,
    server: String,
    name: String,
    arguments: Json,
    pub verdict: Verdict,
    because: Vec<String>,
    effects: Vec<&'static str>,
}

impl Line {
    pub fn new(view: &Arc<View>, call: &Call, ruling: &Ruling) -> Self {
        let sanitiser: &Sanitiser = &view.snapshot.sanitiser;
        let redacted = call.tool.as_ref().map_or_else(
            || call.arguments.clone(),
            |tool| tool.redacted(&call.arguments),
        );
        let because = ruling
            .because
            .iter()
            .map(|reason| sanitiser.text(reason).into_owned())
            .collect();
        Self {
            view: Arc::clone(view),
            method: call.method.as_str().into(),
            server: call.server.clone(),
            name: if call.tool.is_some() {
                call.name.clone()
            } else {
                sanitiser.text(&call.name).into_owned()
            },
            arguments: sanitiser
                .secrets_only(&redacted)
                .unwrap_or_else(|_| object! { "withheld" => "masking made two keys equal" }),
            verdict: ruling.verdict,
            because,
            effects: ruling
                .effects
                .iter()
                .map(|effect| effect.as_str())
                .collect(),
        }
    }

    #[must_use]
    pub fn named(self, method: String) -> Self {
        Self {
            method: method.into(),
            ..self
        }
    }

    pub fn record<'a>(&'a self, approval: Option<&'a Approval>) -> CallRecord<'a> {
        CallRecord {
            agent: self.view.caller.agent.as_deref(),
            person: &self.view.caller.person,
            person_id: &self.view.identity.person_id,
            approver_id: approval.and_then(|approval| approval.by_id.as_ref()),
            method: &self.method,
            server: &self.server,
            tool: &self.name,
            arguments: &self.arguments,
            verdict: self.verdict.as_str(),
            because: &self.because,
            effects: &self.effects,
            map: &self.view.snapshot.applied().version,
            request: approval.map(|approval| approval.request.as_str()),
            approver: approval.map(|approval| approval.by.as_str()),
            approved_at: approval.map(|approval| approval.at),
            outcome: None,
        }
    }

    pub fn unsent<'a>(
        &'a self,
        outcome: super::Outcome,
        request: Option<&'a str>,
    ) -> CallRecord<'a> {
        CallRecord {
            outcome: Some(outcome),
            request,
            ..self.record(None)
        }
    }
}
