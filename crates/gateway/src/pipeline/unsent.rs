//! The records of calls that go no further: refused, unreadable, cancelled before they left, or a revoked agent's.

use byleave_policy::Verdict;
use byleave_store::{CallRecord, RecordError};
use byleave_wire::{Json, Method};

use super::call::shortened;
use super::judge::Ruling;
use super::line::{Line, at_epoch};
use super::{Call, Outcome, Refusal, Stop, Turn};
use crate::gateway::{Connection, Gateway};

impl Turn<'_> {
    /// `Stop::Again` when the map or a grant has changed, so that the refusal may be out of date.
    pub async fn record_refusal(&self, refusal: &Refusal) -> Result<(), Stop> {
        let line = Line::new(&self.view, &refusal.call, &refusal.ruling_for_log());
        let record = line.unsent(refusal.status.outcome(), refusal.request.as_deref());
        match self
            .gateway
            .options
            .store
            .record(&record, at_epoch(self.view.snapshot.epoch, false))
            .await
        {
            Err(RecordError::Stale) => return Err(Stop::Again),
            Err(error) => tracing::error!("cannot record a refusal: {error}"),
            Ok(_) => {}
        }
        self.observe(&refusal.call, line.verdict, refusal.status.as_str());
        Ok(())
    }

    /// A message that never became a call.
    pub async fn record_unreadable(mut self, method: &str, why: &str) {
        loop {
            let call = Call::new(
                self.method,
                self.connection.server.as_deref().unwrap_or_default(),
                "",
                Json::default(),
            );
            let line = Line::new(&self.view, &call, &Ruling::new(Verdict::Deny, why))
                .named(shortened(method));
            let record = line.unsent(Outcome::Invalid, None);
            let written = self
                .gateway
                .options
                .store
                .record(&record, at_epoch(self.view.snapshot.epoch, false))
                .await;
            if !matches!(written, Err(RecordError::Stale))
                || self.start_over(&Json::default()).await.is_err()
            {
                return;
            }
        }
    }

    /// A call that its client cancels while it waits for a hook, a person or its server is logged too.
    pub(super) fn record_if_dropped<'a>(
        &'a self,
        call: &'a Call,
        ruling: &'a Ruling,
        request: Option<&'a str>,
    ) -> IfDropped<'a> {
        IfDropped {
            turn: self,
            call,
            ruling,
            request,
        }
    }
}

#[must_use]
pub struct IfDropped<'a> {
    turn: &'a Turn<'a>,
    call: &'a Call,
    ruling: &'a Ruling,
    request: Option<&'a str>,
}

impl IfDropped<'_> {
    pub fn disarm(self) {
        std::mem::forget(self);
    }
}

impl Drop for IfDropped<'_> {
    fn drop(&mut self) {
        let line = Line::new(&self.turn.view, self.call, self.ruling);
        self.turn
            .gateway
            .options
            .store
            .record_unsent(&line.unsent(Outcome::Cancelled, self.request));
    }
}

/// Logs an attempt by an agent that was revoked while it was connected. It has no view, so no arguments are kept.
pub async fn record_revoked(
    gateway: &Gateway,
    connection: &Connection,
    method: Method,
    params: &Json,
) {
    let (Some(caller), Ok(snapshot)) = (
        gateway.live.revoked_caller(&connection.credential),
        gateway.live.fresh().await,
    ) else {
        return;
    };
    let name = shortened(
        &method
            .named_by()
            .and_then(|key| params.get_str(key))
            .unwrap_or_default(),
    );
    let record = CallRecord {
        agent: caller.agent.as_deref(),
        person: &caller.person,
        person_id: &caller.person_id,
        approver_id: None,
        method: method.as_str(),
        server: connection.server.as_deref().unwrap_or_default(),
        tool: &snapshot.sanitiser.text(&name),
        arguments: &Json::default(),
        verdict: Verdict::Deny.as_str(),
        because: &["the agent has been revoked".to_owned()],
        effects: &[],
        map: &snapshot.applied().version,
        request: None,
        approver: None,
        approved_at: None,
        outcome: Some(Outcome::Denied),
    };
    if let Err(error) = gateway
        .options
        .store
        .record(&record, at_epoch(snapshot.epoch, false))
        .await
    {
        tracing::error!("cannot record a revoked agent's call: {error}");
    }
}
