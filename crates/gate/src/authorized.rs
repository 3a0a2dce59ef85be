//! The gate's yes to one call.

use byleave_policy::Dirs;
use byleave_store::{CallId, Outcome};

use crate::approvals::request::Approval;
use crate::judged::JudgedCall;
use crate::refused::Refused;
use crate::running::{OpenRecord, RunningCall};

/// A call that is in the log, and may be sent once.
///
/// Only the gate makes one. `H` is the handle of the executor that it was authorized for, so it
/// cannot be given to another. Sending consumes it, and dropping it logs the call as `not_sent`.
#[must_use = "dropping this logs the call as not sent"]
pub struct Authorized<H> {
    handle: H,
    record: OpenRecord,
}

impl<H> Authorized<H> {
    pub(crate) fn new(handle: H, record: OpenRecord) -> Self {
        Self { handle, record }
    }

    /// The call, with the arguments to send.
    pub fn judged(&self) -> &JudgedCall {
        &self.record.judged
    }

    /// The number of its record in the log.
    pub fn id(&self) -> CallId {
        self.record.id
    }

    pub(crate) fn dirs(&self) -> &Dirs {
        &self.record.services.dirs
    }

    /// What the executor has prepared for this call.
    pub fn handle(&self) -> &H {
        &self.handle
    }

    /// The approval on which it runs, if it needed one.
    pub fn approval(&self) -> Option<&Approval> {
        self.record.approval.as_ref()
    }

    /// Checks the permission once more, for an executor that runs the call at once.
    pub async fn start(self) -> Result<(H, RunningCall), Refused> {
        if !self.record.lease.begin().await {
            return Err(self.record.withdrawn());
        }

        Ok(self.dispatch())
    }

    /// As [`Self::start`], but it judges the call again even while its lease is fresh. This is for a
    /// call that another process starts, perhaps right after it has changed the map.
    pub(crate) async fn start_after_checking(self) -> Result<(H, RunningCall), Refused> {
        if !self.record.lease.renew().await {
            return Err(self.record.withdrawn());
        }

        self.start().await
    }

    /// Hands the call to an executor that may have to queue it or connect first. That executor
    /// must ask [`RunningCall::lease`] immediately before each write.
    pub fn dispatch(self) -> (H, RunningCall) {
        let mut record = self.record;
        record.outcome = Outcome::Cancelled;

        (self.handle, RunningCall { record })
    }
}
