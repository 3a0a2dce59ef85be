//! Calling a hook that is a URL.

use std::collections::BTreeMap;

use byleave_auth::{Vault, web};
use byleave_wire::{Json, MAX_MESSAGE_BYTES};
use reqwest::RequestBuilder;
use url::Url;

use super::error::HookError;

/// Posts `input`, and returns the body of the response.
pub async fn post(
    url: &str,
    headers: &BTreeMap<String, String>,
    input: &Json,
    vault: Vault,
) -> Result<Vec<u8>, HookError> {
    let url = url.to_owned();
    let headers = headers.clone();
    let building = tokio::task::spawn_blocking(move || build_request(&url, &headers, &vault));
    let request = building.await.map_err(not_called)??;

    let mut response = request
        .header("content-type", "application/json")
        .body(input.to_bytes())
        .send()
        .await
        .map_err(failed)?;

    if !response.status().is_success() {
        return Err(HookError::HttpStatus(response.status()));
    }

    // A body past the limit is cut short, and so fails to parse.
    let mut body = Vec::new();
    while body.len() <= MAX_MESSAGE_BYTES {
        match response.chunk().await.map_err(failed)? {
            Some(chunk) => body.extend(chunk),
            None => break,
        }
    }

    Ok(body)
}

/// Filling in secrets reads the store, so this blocks.
fn build_request(
    url: &str,
    headers: &BTreeMap<String, String>,
    vault: &Vault,
) -> Result<RequestBuilder, HookError> {
    let url = vault.expand(url).map_err(not_called)?.value;
    let url = Url::parse(url.expose()).map_err(not_called)?;
    let mut request = web::client_for(&url).map_err(not_called)?.post(url);

    for (name, value) in headers {
        let value = vault.expand(value).map_err(not_called)?.value;
        request = request.header(name, value.expose());
    }

    Ok(request)
}

fn not_called(cause: impl ToString) -> HookError {
    HookError::NotCalled(cause.to_string())
}

/// The URL may hold a secret, so it is kept out of the message.
fn failed(error: reqwest::Error) -> HookError {
    HookError::Http(error.without_url())
}
