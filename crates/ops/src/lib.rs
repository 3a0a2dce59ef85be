//! What an operator needs around the gateway: health checks, metrics, traces, and the upkeep and
//! reports of the log. Nothing here takes part in deciding a call.

mod environment;
mod health;
mod history;
mod metrics;
mod post;
mod spreadsheet;
mod traces;
mod upkeep;

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use byleave_gate::{Observation, Observer};
use byleave_policy::Dirs;
use byleave_store::Store;

pub use history::CallHistory;
use metrics::Metrics;
pub use post::PostError;
pub use spreadsheet::write_csv;
use traces::Traces;
pub use upkeep::{Upkeep, UpkeepError};

/// How long a stopping process waits for its last checkpoint and spans to be sent.
const SHUTDOWN_TIMEOUT: Duration = Duration::from_secs(3);

/// The operator's services of one serving process.
pub struct Operations {
    store: Store,
    upkeep: Upkeep,
    metrics: Option<Arc<Metrics>>,
    traces: Option<Traces>,
}

impl Operations {
    /// Metrics and traces are on only if the environment asks for them.
    pub fn new(store: &Store, dirs: &Dirs) -> Arc<Self> {
        Arc::new(Self {
            store: store.clone(),
            upkeep: Upkeep::new(store, dirs),
            metrics: Metrics::from_environment(store).map(Arc::new),
            traces: Traces::from_environment(),
        })
    }

    /// What should be told of each call. It is `None` when metrics and traces are both off, which
    /// spares each call the work.
    pub fn observer(self: &Arc<Self>) -> Option<Arc<dyn Observer>> {
        if self.metrics.is_none() && self.traces.is_none() {
            return None;
        }

        Some(self.clone())
    }

    /// The routes `/healthz`, `/readyz` and `/metrics`.
    pub fn router(&self) -> Router {
        let metrics = metrics::router(self.metrics.clone());
        health::router(&self.store).merge(metrics)
    }

    /// Does the background work for as long as `serving` runs, and then finishes that work.
    ///
    /// `serving` should shut the gateway down, so that the last checkpoint covers every outcome.
    pub async fn run_alongside<T>(&self, serving: impl Future<Output = T>) -> T {
        let served = tokio::select! {
            biased;
            served = serving => served,
            never = self.upkeep.run_forever() => match never {},
            never = self.export_traces_forever() => match never {},
        };

        let finished = tokio::time::timeout(SHUTDOWN_TIMEOUT, self.finish()).await;
        if finished.is_err() {
            tracing::warn!("gave up waiting to send the last checkpoint or traces");
        }

        served
    }

    async fn export_traces_forever(&self) -> Infallible {
        match &self.traces {
            Some(traces) => traces.export_forever().await,
            None => std::future::pending().await,
        }
    }

    async fn finish(&self) {
        let last_spans = async {
            if let Some(traces) = &self.traces {
                traces.export().await;
            }
        };

        tokio::join!(self.upkeep.finish(), last_spans);
    }
}

impl Observer for Operations {
    fn call_ended(&self, call: &Observation<'_>) {
        if let Some(metrics) = &self.metrics {
            metrics.count(call);
        }
        if let Some(traces) = &self.traces {
            traces.queue(call);
        }
    }
}
