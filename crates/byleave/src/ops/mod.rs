//! What an operator needs around the gateway: health, metrics, traces, and the log's upkeep.

mod health;
mod metrics;
mod traces;
pub mod upkeep;

use std::sync::Arc;

use anyhow::Result;
use axum::Router;
use byleave_gateway::{Observation, Observer};
use byleave_policy::Dirs;
use byleave_store::Store;

use metrics::Metrics;
use traces::Traces;
use upkeep::Upkeep;

pub struct Operations {
    store: Store,
    upkeep: Upkeep,
    metrics: Option<Arc<Metrics>>,
    traces: Option<Traces>,
}

impl Operations {
    /// Metrics and traces are on only where the environment asks for them.
    pub fn new(store: &Store, dirs: &Dirs) -> Arc<Self> {
        Arc::new(Self {
            store: store.clone(),
            upkeep: Upkeep::new(store, dirs),
            metrics: Metrics::from_environment(store).map(Arc::new),
            traces: Traces::from_environment(),
        })
    }

    /// `None` when nothing watches, which spares each call the work.
    pub fn observer(self: &Arc<Self>) -> Option<Arc<dyn Observer>> {
        (self.metrics.is_some() || self.traces.is_some())
            .then(|| Arc::clone(self) as Arc<dyn Observer>)
    }

    /// `/healthz`, `/readyz` and `/metrics`.
    pub fn router(&self) -> Router {
        health::router(&self.store).merge(metrics::router(self.metrics.clone()))
    }

    /// Does the background work for as long as `serving` lasts, and then finishes it.
    /// `serving` should shut the gateway down, so that the last checkpoint covers the last outcomes.
    pub async fn accompany<T>(&self, serving: impl Future<Output = Result<T>>) -> Result<T> {
        let exporting = async {
            match &self.traces {
                Some(traces) => traces.export_for_ever().await,
                None => std::future::pending().await,
            }
        };
        let served = tokio::select! {
            biased;
            served = serving => served,
            never = self.upkeep.for_ever() => match never {},
            never = exporting => match never {},
        };
        let last_spans =
            futures_util::future::OptionFuture::from(self.traces.as_ref().map(Traces::export));
        let finishing = futures_util::future::join(self.upkeep.finish(), last_spans);
        if tokio::time::timeout(std::time::Duration::from_secs(3), finishing)
            .await
            .is_err()
        {
            tracing::warn!("gave up waiting to send the last checkpoint or traces");
        }
        served
    }
}

impl Observer for Operations {
    fn call_ended(&self, call: &Observation<'_>) {
        self.metrics.iter().for_each(|metrics| metrics.count(call));
        self.traces.iter().for_each(|traces| traces.queue(call));
    }
}

/// Posts JSON. An error never holds the address, which may hold a secret.
async fn post(url: &str, headers: &[(String, byleave_wire::Secret)], body: String) -> Result<()> {
    let url = url::Url::parse(url)?;
    let request = byleave_auth::web::client_for(&url)?
        .post(url)
        .header("content-type", "application/json")
        .body(body);
    let request = headers.iter().fold(request, |request, (name, value)| {
        request.header(name, value.expose())
    });
    let sent = request
        .timeout(std::time::Duration::from_secs(10))
        .send()
        .await;
    let status = sent.map_err(|error| error.without_url())?.status();
    anyhow::ensure!(status.is_success(), "it answered {status}");
    Ok(())
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name)
        .ok()
        .map(|value| value.trim().to_owned())
        .filter(|value| !value.is_empty())
}
