//! What a client hears while its call waits for a person.

use std::time::Duration;

use byleave_gate::{Holder, Pending, Prospect};
use byleave_wire::{Json, object};

use crate::capabilities::has_capability;
use crate::failure::{Failure, refusal_answer};
use crate::request::RequestContext;
use crate::rounds::{LinkAnswer, link_question};

const PROGRESS_INTERVAL: Duration = Duration::from_secs(5);

/// Keeps a held call alive with progress notifications, if its client has asked for them.
pub struct ProgressHolder<'a> {
    pub request: &'a RequestContext<'a>,
    /// How the client has answered, if it has been asked to show the link.
    pub link: Option<LinkAnswer>,
}

impl Holder for ProgressHolder<'_> {
    async fn while_held(&self, pending: &Pending) {
        // A user who has not opened the link is not about to answer.
        if matches!(self.link, Some(LinkAnswer::Declined | LinkAnswer::Late)) {
            return;
        }

        let Some(token) = self.request.progress_token() else {
            return std::future::pending().await;
        };
        let message = pending.describe();

        loop {
            let params = object! {
                "progressToken" => token,
                "progress" => self.request.next_progress(),
                "message" => message,
            };
            self.request
                .exchange
                .notify("notifications/progress", params);

            self.request
                .gate()
                .store()
                .clock()
                .sleep(PROGRESS_INTERVAL)
                .await;
        }
    }
}

impl ProgressHolder<'_> {
    /// Answers a call that is held no longer. Where the client can show its user a link, it is
    /// asked to. That approves nothing.
    pub async fn answer(&self, pending: Box<Pending>) -> Result<Json, Failure> {
        let question = self.link_question(&pending);
        let refused = pending.release().await;

        match question {
            Some(question) => Ok(question),
            None => refusal_answer(self.request.method, &refused),
        }
    }

    fn link_question(&self, pending: &Pending) -> Option<Json> {
        let request = pending.request();
        let can_show_link =
            has_capability(&self.request.exchange.capabilities, &["elicitation", "url"]);

        let is_worth_showing = pending.prospect() == Prospect::Unseen
            && self.link.is_none()
            && request.approvers.contains(&request.person)
            && !pending.max_wait().is_zero();

        if !can_show_link || !is_worth_showing {
            return None;
        }

        let call = pending.judged().call();
        let message = format!(
            "byleave: {} on {} needs your approval.",
            call.name, call.server
        );
        let now = self.request.gate().store().clock().now();

        Some(link_question(&message, pending.url()?, now))
    }
}
