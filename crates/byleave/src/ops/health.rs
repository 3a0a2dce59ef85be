//! Liveness and readiness. Neither needs a credential, so neither says why.

use std::time::Duration;

use axum::Router;
use axum::extract::State;
use axum::http::StatusCode;
use axum::routing::get;
use byleave_store::Store;

const READY_WITHIN: Duration = Duration::from_secs(2);

pub fn router(store: &Store) -> Router {
    Router::new()
        .route("/healthz", get("ok\n"))
        .route("/readyz", get(readiness))
        .with_state(store.clone())
}

pub async fn is_ready(store: &Store) -> bool {
    matches!(
        tokio::time::timeout(READY_WITHIN, store.check_health()).await,
        Ok(Ok(()))
    )
}

async fn readiness(State(store): State<Store>) -> (StatusCode, &'static str) {
    if is_ready(&store).await {
        (StatusCode::OK, "ready\n")
    } else {
        (
            StatusCode::SERVICE_UNAVAILABLE,
            "the store cannot record calls\n",
        )
    }
}
