//! Who gets each of a server's notifications.
//!
//! Throughout, `owner` is the call in whose own HTTP response the notification came.

use byleave_wire::Json;
use byleave_wire::mcp::{META, META_RELATED_TASK, META_SUBSCRIPTION_ID, severity};

use super::{Peer, Recipient, read_call_id, without_meta};

impl Peer {
    /// A notification that is unknown, or that has no certain recipient, is dropped.
    pub(super) fn receive_notification(&self, method: String, params: Json, owner: Option<u64>) {
        let Some(name) = method.strip_prefix("notifications/") else {
            return;
        };

        match name {
            "progress" => self.pass_progress(&method, &params, owner),
            "message" => self.pass_log_message(&method, params, owner),
            "cancelled" if self.is_stateless() => self.end_subscription(&params),
            "tools/list_changed" | "prompts/list_changed" | "resources/list_changed" => {
                self.invalidate_lists();
                self.pass_change(method, params, owner);
            }
            "resources/updated" => self.pass_change(method, params, owner),
            "subscriptions/acknowledged" | "tasks" if self.is_stateless() => {
                self.pass_change(method, params, owner);
            }
            _ => {}
        }
    }

    fn pass_progress(&self, method: &str, params: &Json, owner: Option<u64>) {
        let Some(token) = params
            .get("progressToken")
            .and_then(|token| read_call_id(&token))
        else {
            return;
        };
        let Some(recipient) = self.calls.lock().recipient_of_progress(token).cloned() else {
            return;
        };

        // One agent's response must not carry progress to another agent.
        if owner.is_some() && self.recipient_of(owner).caller != recipient.caller {
            return;
        }

        if let Some(events) = recipient.events
            && let Some(callers_token) = recipient.progress_token
        {
            let params = params.with("progressToken", &callers_token);
            events(method, without_meta(&params, META_RELATED_TASK));
        }
    }

    fn pass_log_message(&self, method: &str, params: Json, owner: Option<u64>) {
        let call = owner.or_else(|| self.calls.lock().call_for_log_message());
        let recipient = self.recipient_of(call);

        if let Some(events) = recipient.events
            && let Some(least) = recipient.least_severity
            && let Some(level) = params.get_str("level").and_then(|level| severity(&level))
            && level >= least
        {
            events(method, params);
        }
    }

    /// An older server tells everyone of a change. A stateless one tells each subscription.
    fn pass_change(&self, method: String, params: Json, owner: Option<u64>) {
        if !self.is_stateless() {
            // This fails only when there is no subscription.
            let _ = self.changes.send((method, params));
            return;
        }

        let recipient = self.recipient_of(owner.or_else(|| subscription_id(&params)));
        if recipient.is_subscription
            && let Some(events) = recipient.events
        {
            events(&method, without_meta(&params, META_SUBSCRIPTION_ID));
        }
    }

    /// A stateless server ends a subscription by cancelling it.
    fn end_subscription(&self, cancellation: &Json) {
        if let Some(id) = cancellation
            .get("requestId")
            .and_then(|id| read_call_id(&id))
            && self.recipient_of(Some(id)).is_subscription
        {
            self.calls.lock().settle(id, Ok(Ok(Json::default())));
        }
    }

    /// A copy, so that no lock is held while its callback runs.
    ///
    /// If there is no such call, it is the default recipient, which takes nothing.
    fn recipient_of(&self, call: Option<u64>) -> Recipient {
        if let Some(id) = call
            && let Some(entry) = self.calls.lock().entry(id)
        {
            return entry.recipient.clone();
        }
        Recipient::default()
    }
}

fn subscription_id(params: &Json) -> Option<u64> {
    read_call_id(&params.get(META)?.get(META_SUBSCRIPTION_ID)?)
}
