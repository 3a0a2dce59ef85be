//! An older server's log level, which all of its callers share.
//!
//! It is only ever lowered. Each caller's own level is applied to the messages that arrive.

use std::time::Duration;

use byleave_wire::mcp::severity;
use byleave_wire::object;
use tokio::time::timeout;

use super::ServerSession;
use crate::Outgoing;
use crate::error::Fault;
use crate::peer::Recipient;

/// A server that is slow to agree to a level holds up the call for no longer than this.
const SET_LEVEL_TIMEOUT: Duration = Duration::from_millis(200);

/// A lower log level that the server is about to be asked for.
pub struct LevelChange<'a> {
    level: &'a str,
    /// The least severity that it was asked for before.
    previous: Option<usize>,
}

impl ServerSession {
    /// The change that this request needs, if any. Other requests then count it as made.
    pub(super) fn claim_level_change<'a>(&self, request: &'a Outgoing) -> Option<LevelChange<'a>> {
        let level = request.exchange.log_level.as_deref()?;
        if !self.description.capabilities.has("logging") {
            return None;
        }
        let wanted = severity(level)?;

        let mut least = self.least_severity.lock();
        if least.is_some_and(|least| least <= wanted) {
            return None;
        }

        let previous = least.replace(wanted);
        Some(LevelChange { level, previous })
    }

    /// Asks the server for the level. The request goes on whatever the server answers.
    pub(super) async fn set_log_level(&self, change: LevelChange<'_>, request: &Outgoing<'_>) {
        let params = object! { "level" => change.level };
        let sent = self.send_unchanged(
            "logging/setLevel",
            &params,
            Recipient::default(),
            request.origin(),
        );
        let Ok(mut call) = sent else {
            return;
        };

        let answer = timeout(SET_LEVEL_TIMEOUT, call.answer()).await;
        let never_left = call.take_back() || matches!(answer, Ok(Err(Fault::Withdrawn)));
        call.forget();

        // The next caller that wants this level must ask for it again.
        let mut least = self.least_severity.lock();
        if never_left && *least == severity(change.level) {
            *least = change.previous;
        }
    }
}
