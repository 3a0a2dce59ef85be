//! Liveness and readiness checks. Anyone may call them, so they give no details of a failure.

use std::time::Duration;

use axum::Router;
use axum::extract::State;
use axum::http::StatusCode;
use axum::routing::get;
use byleave_store::Store;

const TIMEOUT: Duration = Duration::from_secs(2);

/// The routes `/healthz` and `/readyz`.
pub fn router(store: &Store) -> Router {
    Router::new()
        .route("/healthz", get("ok\n"))
        .route("/readyz", get(readiness))
        .with_state(store.clone())
}

/// Whether the store can record calls now.
pub async fn is_ready(store: &Store) -> bool {
    let checked = tokio::time::timeout(TIMEOUT, store.check_health()).await;
    matches!(checked, Ok(Ok(())))
}

async fn readiness(State(store): State<Store>) -> (StatusCode, &'static str) {
    if is_ready(&store).await {
        return (StatusCode::OK, "ready\n");
    }

    let reason = "the store cannot record calls\n";
    (StatusCode::SERVICE_UNAVAILABLE, reason)
}
