//! Logs a call whose client gives it up while the gate is still deciding.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use byleave_store::Outcome;

use crate::audit::AuditEntry;
use crate::call::Call;
use crate::client::Client;
use crate::config::view::View;
use crate::services::Services;

/// Cancelling a call drops its future, and with it this, which then writes the call's record.
///
/// It is disarmed whenever something else takes over that duty, so each call has one record.
pub struct CancelLog<'a> {
    pub services: &'a Arc<Services>,
    pub client: &'a Client,
    pub call: &'a Call,
    is_armed: AtomicBool,
}

impl<'a> CancelLog<'a> {
    pub fn new(services: &'a Arc<Services>, client: &'a Client, call: &'a Call) -> Self {
        Self {
            services,
            client,
            call,
            is_armed: AtomicBool::new(true),
        }
    }

    pub fn arm(&self) {
        self.is_armed.store(true, Ordering::Relaxed);
    }

    pub fn disarm(&self) {
        self.is_armed.store(false, Ordering::Relaxed);
    }
}

impl Drop for CancelLog<'_> {
    fn drop(&mut self) {
        if !*self.is_armed.get_mut() {
            return;
        }

        if let Some(view) = self.services.config.cached_view(self.client) {
            record(self.services, &view, self.client, self.call);
            return;
        }

        // The call was cancelled during a reload, so the record must wait for its view.
        let services = Arc::clone(self.services);
        let client = self.client.clone();
        let call = self.call.clone();
        self.services.spawn(async move {
            if let Ok(view) = services.config.fresh_view(&client).await {
                record(&services, &view, &client, &call);
            }
        });
    }
}

fn record(services: &Services, view: &Arc<View>, client: &Client, call: &Call) {
    let entry = AuditEntry::cancelled(view, call);
    let record = entry.unsent(&client.session, Outcome::Cancelled, call.request_id());

    services.store.record_unsent(&record);
}
