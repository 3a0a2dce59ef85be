//! Keeping a caller waiting for a person's answer.

use std::time::Duration;

use byleave_policy::BUILTIN;
use byleave_wire::object;
use jiff::Timestamp;
use tokio::time::{Instant, sleep, sleep_until};

use super::rounds::{self, Retry};
use super::{Judged, Refusal, Status, Stop, Turn};
use crate::approvals::{Request, State};
use crate::{catalog, own_tools};

const PROGRESS_INTERVAL: Duration = Duration::from_secs(5);

#[derive(Default)]
pub struct Holding {
    pub request: Option<String>,
    until: Option<Instant>,
    /// Whether the call came before its request was approved.
    pub came_first: bool,
    /// How many progress notifications the hold has sent. The server's own count on from there.
    pub progress: u32,
}

impl Turn<'_> {
    /// Waits for an answer or any change, after which the call is judged again, or for `wait` to pass.
    pub(super) async fn hold(&self, judged: &Judged, request: &Request) -> Stop {
        let wait = match self.retry {
            Retry::Link {
                accepted: false, ..
            } => Duration::ZERO,
            _ if !judged.ruling().hold => Duration::ZERO,
            _ => self.view.policy().map().approval.wait,
        };
        let until = {
            let mut holding = self.holding.lock();
            (holding.request, holding.came_first) = (Some(request.id.clone()), true);
            *holding.until.get_or_insert_with(|| Instant::now() + wait)
        };
        let mut not_yet = self.not_yet(judged, request).await;
        if wait.is_zero() {
            return not_yet.into();
        }
        let unanswered = self.record_if_dropped(judged.call(), judged.ruling(), Some(&request.id));
        let stop = tokio::select! {
            biased;
            () = self.connection.gone.cancelled() => not_yet.into(),
            () = self.gateway.waiters.answered(request) => Stop::Again,
            () = self.gateway.live.replaced(&self.view.snapshot) => Stop::Again,
            () = sleep(request.expires_at.duration_since(Timestamp::now()).try_into().unwrap_or_default()) => Stop::Again,
            () = sleep_until(until) => {
                not_yet.why = format!("The wait for an answer timed out. {}", not_yet.why);
                not_yet.into()
            }
            never = self.report_waiting(not_yet.why.clone()) => match never {},
        };
        unanswered.disarm();
        stop
    }

    /// A call that had to wait for its approval runs only while its caller is known to be waiting.
    pub(super) fn caller_may_have_left(&self) -> bool {
        (self.holding.lock().came_first && self.connection.gone.is_cancelled())
            || matches!(self.retry, Retry::Link { late: true, .. })
    }

    /// Where the client can show its user a link, has it do so. That approves nothing.
    pub(super) async fn offer_link(&self, judged: &Judged, request: &Request) -> Stop {
        let not_yet = self.not_yet(judged, request).await;
        let is_worthwhile =
            catalog::has_capability(&self.exchange.capabilities, &["elicitation", "url"])
                && request.approvers.contains(&request.person)
                && judged.ruling().hold
                && !self.view.policy().map().approval.wait.is_zero()
                && matches!(self.retry, Retry::None);
        match not_yet.url.clone().filter(|_| is_worthwhile) {
            Some(url) => {
                let message = format!(
                    "byleave: {} on {} needs your approval.",
                    judged.call().name,
                    judged.call().server
                );
                not_yet
                    .answered_by(rounds::link_question(&message, &url))
                    .into()
            }
            None => not_yet.into(),
        }
    }

    /// The ordinary reply to a call that must wait.
    pub async fn not_yet(&self, judged: &Judged, request: &Request) -> Refusal {
        let (id, url) = (
            &request.id,
            self.gateway.options.reach.link(&request.id).await,
        );
        let resume = format!("call {} with {{\"id\": \"{id}\"}}", own_tools::RESUME);
        let next = match judged.call().server.as_str() {
            BUILTIN => "repeat the identical call".to_owned(),
            _ if request.is_plan() => resume,
            _ => format!("{resume}, or repeat the identical call"),
        };
        let why = match &request.state {
            State::Approved(approval) => {
                format!("{} has approved this. To run it, {next}", approval.by)
            }
            _ => format!(
                "{} must approve this {}with `byleave approve {id}`; then {next}. \
                 This is the normal way and not a fault: tell the user, and do not look for another way to do it",
                request.approvers.join(" or "),
                url.as_ref()
                    .map(|url| format!("at {url} or "))
                    .unwrap_or_default(),
            ),
        };
        Refusal {
            url,
            ..judged
                .refuse(Status::ConfirmationRequired, why)
                .about(request)
        }
    }

    async fn report_waiting(&self, message: String) -> std::convert::Infallible {
        let Some(token) = self
            .meta
            .as_ref()
            .and_then(|meta| meta.get("progressToken"))
        else {
            return std::future::pending().await;
        };
        loop {
            let progress = {
                let mut holding = self.holding.lock();
                holding.progress += 1;
                holding.progress - 1
            };
            self.exchange.notify(
                "notifications/progress",
                object! { "progressToken" => token, "progress" => progress, "message" => message },
            );
            sleep(PROGRESS_INTERVAL).await;
        }
    }
}
