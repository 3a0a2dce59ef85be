//! Prometheus metrics. They name servers and tools that an agent may not see, so reading them takes
//! a token.

use std::sync::Arc;

use axum::Router;
use axum::extract::State;
use axum::http::header::{AUTHORIZATION, CONTENT_TYPE, WWW_AUTHENTICATE};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use byleave_gate::Observation;
use byleave_gate::approvals::Approvals;
use byleave_store::Store;
use byleave_wire::Secret;
use prometheus_client::encoding::text::encode;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;

use crate::environment::variable;
use crate::health;

const TOKEN_VARIABLE: &str = "BYLEAVE_METRICS_TOKEN";
const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

type Labels<const N: usize> = [(&'static str, String); N];

/// The metrics of this process, and the token that reads them.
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
    /// Returns `None` if no token is set, which leaves metrics off.
    pub fn from_environment(store: &Store) -> Option<Self> {
        let token = Secret::new(variable(TOKEN_VARIABLE)?);

        let mut metrics = Self {
            token,
            store: store.clone(),
            registry: Registry::with_prefix("byleave"),
            calls: Family::default(),
            durations: Family::new_with_constructor(duration_histogram),
            pending: Gauge::default(),
            store_up: Gauge::default(),
        };
        metrics.register_all();

        Some(metrics)
    }

    /// Counts a call that has ended.
    pub fn count(&self, call: &Observation) {
        let labels = [
            ("method", call.method.to_owned()),
            ("server", call.server.to_owned()),
            ("tool", call.tool.to_owned()),
            ("verdict", call.verdict.to_owned()),
            ("outcome", call.outcome.to_owned()),
        ];
        self.calls.get_or_create(&labels).inc();

        let labels = [("server", call.server.to_owned())];
        let seconds = call.duration.as_secs_f64();
        self.durations.get_or_create(&labels).observe(seconds);
    }

    fn register_all(&mut self) {
        self.registry.register(
            "calls",
            "Calls that have ended on this replica",
            self.calls.clone(),
        );
        self.registry.register(
            "call_duration_seconds",
            "From a call's arrival to its end",
            self.durations.clone(),
        );
        self.registry.register(
            "pending_requests",
            "Requests that wait for a person, on any replica",
            self.pending.clone(),
        );
        self.registry.register(
            "store_up",
            "1 while the store can record calls",
            self.store_up.clone(),
        );
    }

    /// Reads the gauges from the store. One that cannot be read keeps its last value.
    async fn refresh_gauges(&self) {
        let is_up = health::is_ready(&self.store).await;
        self.store_up.set(is_up.into());
        if !is_up {
            return;
        }

        let approvals = Approvals::new(&self.store);
        let listed = tokio::task::spawn_blocking(move || approvals.pending()).await;
        if let Ok(Ok(pending)) = listed {
            let count = i64::try_from(pending.len()).unwrap_or(i64::MAX);
            self.pending.set(count);
        }
    }
}

/// The route `/metrics`. Without metrics, it says how to switch them on.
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

    if bearer_token(&headers).as_ref() != Some(&metrics.token) {
        return (StatusCode::UNAUTHORIZED, [(WWW_AUTHENTICATE, "Bearer")]).into_response();
    }

    metrics.refresh_gauges().await;

    let mut text = String::new();
    match encode(&mut text, &metrics.registry) {
        Ok(()) => ([(CONTENT_TYPE, OPEN_METRICS)], text).into_response(),
        Err(error) => (StatusCode::INTERNAL_SERVER_ERROR, error.to_string()).into_response(),
    }
}

fn bearer_token(headers: &HeaderMap) -> Option<Secret> {
    let authorization = headers.get(AUTHORIZATION)?.to_str().ok()?;
    let (scheme, token) = authorization.split_once(' ')?;

    if !scheme.eq_ignore_ascii_case("bearer") {
        return None;
    }
    Some(Secret::new(token))
}

/// The buckets run from a quarter of a millisecond to about four minutes.
fn duration_histogram() -> Histogram {
    Histogram::new(exponential_buckets(0.000_25, 4.0, 11))
}
