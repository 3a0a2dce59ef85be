//! What OAuth clients call themselves. They speak JSON, and need no session.

use axum::body::Bytes;
use axum::extract::{DefaultBodyLimit, State};
use axum::http::header::HOST;
use axum::http::{HeaderMap, StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use byleave_auth::issuer::{self, Refusal};
use byleave_auth::resource_metadata;
use serde_json::Value;

use super::policy;
use crate::Inbox;
use crate::page::{Page, blocking};

const RESOURCE: &str = "/.well-known/oauth-protected-resource";
const MAX_BODY_BYTES: usize = 32 * 1024;

/// Clients of 2025-03-26 guess `/token` and `/register`, so those are the paths.
pub(super) fn routes() -> Router<Inbox> {
    Router::new()
        .route(RESOURCE, get(resource))
        .route(&format!("{RESOURCE}/mcp"), get(resource))
        .route(&format!("{RESOURCE}/mcp/"), get(resource))
        .route(&format!("{RESOURCE}/mcp/{{*endpoint}}"), get(resource))
        .route(
            "/.well-known/oauth-authorization-server",
            get(authorization_server),
        )
        .route("/register", post(register))
        .route("/token", post(token))
        .route("/revoke", post(revoke))
        .layer(DefaultBodyLimit::max(MAX_BODY_BYTES))
}

async fn resource(State(inbox): State<Inbox>, headers: HeaderMap, uri: Uri) -> Page {
    let settings = inbox.settings().await?;
    let mut servers = Vec::new();
    if settings.oauth.token_provider().is_some() {
        let inbox = inbox.clone();
        servers =
            blocking(move || Ok(policy(&inbox)?.map().servers.keys().cloned().collect())).await?;
    }
    let host = headers
        .get(HOST)
        .and_then(|host| host.to_str().ok())
        .unwrap_or_default();
    let path = uri.path().strip_prefix(RESOURCE).unwrap_or_default();
    Ok(Json(resource_metadata(
        &inbox.base_url,
        host,
        path,
        &settings.oauth,
        &servers,
    ))
    .into_response())
}

async fn authorization_server(State(inbox): State<Inbox>) -> Json<Value> {
    Json(issuer::metadata(&inbox.base_url))
}

async fn register(body: Bytes) -> Response {
    reply(StatusCode::CREATED, issuer::register(&body))
}

async fn token(State(inbox): State<Inbox>, form: Bytes) -> Response {
    reply(
        StatusCode::OK,
        issuer::exchange(&inbox.store, &inbox.base_url, &form).await,
    )
}

async fn revoke(State(inbox): State<Inbox>, form: Bytes) -> Response {
    reply(StatusCode::OK, issuer::revoke(&inbox.store, &form).await)
}

fn reply(success: StatusCode, outcome: Result<Value, Refusal>) -> Response {
    match outcome {
        Ok(body) => (success, Json(body)).into_response(),
        Err(refusal) if refusal.is_passing() => {
            (StatusCode::SERVICE_UNAVAILABLE, Json(refusal)).into_response()
        }
        Err(refusal) => (StatusCode::BAD_REQUEST, Json(refusal)).into_response(),
    }
}
