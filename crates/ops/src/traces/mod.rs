//! One OpenTelemetry span for each call, sent as OTLP JSON over HTTP. Spans hold no arguments or
//! results.

mod otlp;
mod sampling;
mod settings;

use std::convert::Infallible;
use std::sync::atomic::{AtomicBool, Ordering};

use byleave_gate::Observation;
use byleave_wire::{Json, random_id};
use parking_lot::Mutex;
use tokio::sync::Notify;

use sampling::Parent;
use settings::Settings;

/// Further spans are dropped, so that a dead collector cannot use up the memory.
const MAX_QUEUED: usize = 8192;
const BATCH_SIZE: usize = 512;

/// A queue of spans, and their exporter.
pub struct Traces {
    settings: Settings,
    queued: Mutex<Vec<Json>>,
    batch_is_full: Notify,
    /// Whether the last export failed. Only the first failure in a row is reported.
    is_failing: AtomicBool,
}

impl Traces {
    /// Returns `None` unless the standard `OTEL_` variables switch traces on.
    pub fn from_environment() -> Option<Self> {
        Some(Self {
            settings: Settings::from_environment()?,
            queued: Mutex::default(),
            batch_is_full: Notify::new(),
            is_failing: AtomicBool::new(false),
        })
    }

    /// Queues a span for a call that has ended, if the sampler keeps it.
    pub fn queue(&self, call: &Observation) {
        let parent = call.traceparent.and_then(Parent::parse);
        let trace_id = match &parent {
            Some(parent) => parent.trace_id.to_owned(),
            None => random_id(),
        };
        if !self.settings.sampler.keeps(&trace_id, parent.as_ref()) {
            return;
        }

        let mut queued = self.queued.lock();
        if queued.len() >= MAX_QUEUED {
            return;
        }

        queued.push(otlp::span(call, &trace_id, parent.as_ref()));
        if queued.len() == BATCH_SIZE {
            self.batch_is_full.notify_one();
        }
    }

    /// Exports whenever a batch is full or the scheduled delay has passed.
    pub async fn export_forever(&self) -> Infallible {
        loop {
            tokio::select! {
                () = self.batch_is_full.notified() => {}
                () = tokio::time::sleep(self.settings.delay) => {}
            }

            self.export().await;
        }
    }

    /// Sends what is queued. If the collector fails, those spans are dropped.
    pub async fn export(&self) {
        let spans = std::mem::take(&mut *self.queued.lock());

        for batch in spans.chunks(BATCH_SIZE) {
            let body = otlp::export_request(&self.settings.resource, batch);
            let sent = self.settings.collector.post(body.to_string()).await;
            let was_failing = self.is_failing.swap(sent.is_err(), Ordering::Relaxed);

            let Err(error) = sent else {
                continue;
            };
            if !was_failing {
                tracing::warn!("traces are being dropped, because their collector fails: {error}");
            }
            return;
        }
    }
}
