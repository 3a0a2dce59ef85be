//! Posting JSON to an operator's endpoint, such as a webhook or a trace collector.

use std::time::Duration;

use axum::http::StatusCode;
use byleave_auth::{AuthError, web};
use byleave_wire::Secret;
use url::Url;

const TIMEOUT: Duration = Duration::from_secs(10);

/// Why a post failed. No message holds the address, which may hold a secret.
#[derive(Debug, thiserror::Error)]
pub enum PostError {
    #[error(transparent)]
    InvalidUrl(#[from] url::ParseError),

    #[error(transparent)]
    NoClient(#[from] AuthError),

    #[error("{0}")]
    Unreachable(String),

    #[error("it answered {0}")]
    Status(StatusCode),
}

/// An address, with the headers that it needs.
pub struct Endpoint {
    pub url: Secret,
    pub headers: Vec<(String, Secret)>,
}

impl Endpoint {
    /// Posts the JSON text once.
    pub async fn post(&self, json: String) -> Result<(), PostError> {
        let url = Url::parse(self.url.expose())?;
        let client = web::client_for(&url)?;

        let mut request = client.post(url).header("content-type", "application/json");
        for (name, value) in &self.headers {
            request = request.header(name, value.expose());
        }

        let sent = request.body(json).timeout(TIMEOUT).send().await;
        let response = sent.map_err(|error| PostError::Unreachable(web::describe(error)))?;

        if !response.status().is_success() {
            return Err(PostError::Status(response.status()));
        }
        Ok(())
    }
}
