//! Prometheus metrics. They name servers and tools that an agent may not see, so reading them takes a token.

use std::sync::Arc;

use anyhow::Result;
use axum::Router;
use axum::extract::State;
use axum::http::header::{AUTHORIZATION, CONTENT_TYPE, WWW_AUTHENTICATE};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use byleave_gateway::Observation;
use byleave_gateway::approvals::Approvals;
use byleave_store::Store;
use byleave_wire::Secret;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;

use super::{health, variable};

const TOKEN_VARIABLE: &str = "BYLEAVE_METRICS_TOKEN";
const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

type Labels<const N: usize> = [(&'static str, String); N];

pub struct Metrics {
    token: Secret,
    store: Store,
    registry: Registry,
    calls: Family<Labels<5>, Counter>,
    durations: Family<Labels<1>, Histogram>,
    pending: Gauge,
    store_up: Gauge,
}

impl Metrics {
    pub fn from_environment(store: &Store) -> Option<Self> {
        let mut metrics = Self {
            token: Secret::new(variable(TOKEN_VARIABLE)?),
            store: store.clone(),
            registry: Registry::with_prefix("byleave"),
            calls: Family::default(),
            durations: Family::new_with_constructor(|| {
                Histogram::new(exponential_buckets(0.000_25, 4.0, 11))
            }),
            pending: Gauge::default(),
            store_up: Gauge::default(),
        };
        let registry = &mut metrics.registry;
        registry.register(
            "calls",
            "Calls that have ended on this replica",
            metrics.calls.clone(),
        );
        registry.register(
            "call_duration_seconds",
            "From a call's arrival to its end",
            metrics.durations.clone(),
        );
        registry.register(
            "pending_requests",
            "Requests that wait for a person, on any replica",
            metrics.pending.clone(),
        );
        registry.register(
            "store_up",
            "1 while the store can record calls",
            metrics.store_up.clone(),
        );
        Some(metrics)
    }

    pub fn count(&self, call: &Observation) {
        let Observation {
            method,
            server,
            tool,
            verdict,
            outcome,
            ..
        } = *call;
        let labels = [
            ("method", method),
            ("server", server),
            ("tool", tool),
            ("verdict", verdict),
            ("outcome", outcome),
        ];
        self.calls
            .get_or_create(&labels.map(|(name, value)| (name, value.to_owned())))
            .inc();
        self.durations
            .get_or_create(&[("server", server.to_owned())])
            .observe(call.duration.as_secs_f64());
    }

    async fn text(&self) -> Result<String> {
        let is_up = health::is_ready(&self.store).await;
        self.store_up.set(is_up.into());
        let approvals = Approvals::new(&self.store);
        if is_up
            && let Ok(pending) = tokio::task::spawn_blocking(move || approvals.pending()).await?
        {
            self.pending.set(pending.len().try_into()?);
        }
        let mut text = String::new();
        prometheus_client::encoding::text::encode(&mut text, &self.registry)?;
        Ok(text)
    }
}

pub fn router(metrics: Option<Arc<Metrics>>) -> Router {
    Router::new()
        .route("/metrics", get(scrape))
        .with_state(metrics)
}

async fn scrape(State(metrics): State<Option<Arc<Metrics>>>, headers: HeaderMap) -> Response {
    let Some(metrics) = metrics else {
        let hint = format!(
            "Metrics are off. Set {TOKEN_VARIABLE}, and send its value as a bearer token.\n"
        );
        return (StatusCode::NOT_FOUND, hint).into_response();
    };
    let bearer = headers
        .get(AUTHORIZATION)
        .and_then(|value| value.to_str().ok()?.split_once(' '));
    if !bearer.is_some_and(|(scheme, token)| {
        scheme.eq_ignore_ascii_case("bearer") && Secret::new(token) == metrics.token
    }) {
        return (StatusCode::UNAUTHORIZED, [(WWW_AUTHENTICATE, "Bearer")]).into_response();
    }
    match metrics.text().await {
        Ok(text) => ([(CONTENT_TYPE, OPEN_METRICS)], text).into_response(),
        Err(error) => (StatusCode::INTERNAL_SERVER_ERROR, error.to_string()).into_response(),
    }
}
