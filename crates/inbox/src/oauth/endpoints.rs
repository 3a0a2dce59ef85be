//! The endpoints that OAuth clients call directly. They answer in JSON, and need no session.

use axum::body::Bytes;
use axum::extract::{DefaultBodyLimit, State};
use axum::http::{HeaderMap, StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use byleave_auth::issuer::{self, OAuthError};
use byleave_auth::resource_metadata;
use serde_json::Value;

use super::{host_header, policy_in_force};
use crate::Inbox;
use crate::page::{Page, Problem, blocking};

const RESOURCE_METADATA: &str = "/.well-known/oauth-protected-resource";
const ISSUER_METADATA: &str = "/.well-known/oauth-authorization-server";
const MAX_BODY_BYTES: usize = 32 * 1024;

pub(super) fn routes() -> Router<Inbox> {
    Router::new()
        .route(RESOURCE_METADATA, get(describe_resource))
        .route(&format!("{RESOURCE_METADATA}/mcp"), get(describe_resource))
        .route(&format!("{RESOURCE_METADATA}/mcp/"), get(describe_resource))
        .route(
            &format!("{RESOURCE_METADATA}/mcp/{{*endpoint}}"),
            get(describe_resource),
        )
        .route(ISSUER_METADATA, get(describe_issuer))
        // Clients of MCP's revision 2025-03-26 assume these paths.
        .route("/register", post(register))
        .route("/token", post(token))
        .route("/revoke", post(revoke))
        .layer(DefaultBodyLimit::max(MAX_BODY_BYTES))
}

async fn describe_resource(State(inbox): State<Inbox>, headers: HeaderMap, uri: Uri) -> Page {
    let settings = inbox.settings().await?;

    // Only a provider's clients are told which servers there are.
    let servers = if settings.oauth.token_provider().is_some() {
        server_names(inbox.clone()).await?
    } else {
        Vec::new()
    };

    let host = host_header(&headers);
    let path = uri
        .path()
        .strip_prefix(RESOURCE_METADATA)
        .unwrap_or_default();
    let metadata = resource_metadata(&inbox.base_url, host, path, &settings.oauth, &servers);
    Ok(Json(metadata).into_response())
}

async fn describe_issuer(State(inbox): State<Inbox>) -> Json<Value> {
    Json(issuer::metadata(&inbox.base_url))
}

async fn register(State(inbox): State<Inbox>, body: Bytes) -> Response {
    let registered = issuer::register(&body, inbox.store.clock().now());
    respond(StatusCode::CREATED, registered)
}

async fn token(State(inbox): State<Inbox>, form: Bytes) -> Response {
    let issued = issuer::exchange(&inbox.store, &inbox.base_url, &form).await;
    respond(StatusCode::OK, issued)
}

async fn revoke(State(inbox): State<Inbox>, form: Bytes) -> Response {
    let revoked = issuer::revoke(&inbox.store, &form).await;
    respond(StatusCode::OK, revoked)
}

async fn server_names(inbox: Inbox) -> Result<Vec<String>, Problem> {
    blocking(move || {
        let policy = policy_in_force(&inbox)?;
        Ok(policy.map().servers.keys().cloned().collect())
    })
    .await
}

fn respond(success: StatusCode, outcome: Result<Value, OAuthError>) -> Response {
    match outcome {
        Ok(body) => (success, Json(body)).into_response(),
        Err(error) if error.is_transient() => {
            (StatusCode::SERVICE_UNAVAILABLE, Json(error)).into_response()
        }
        Err(error) => (StatusCode::BAD_REQUEST, Json(error)).into_response(),
    }
}
